import { SearchX } from "lucide-react";
import { Link, NavLink, useParams } from "react-router";
import type { Schemas } from "@/api/client";
import { useFilters } from "@/lib/useFilters";
import { EmptyState, Loaded, Page, SearchInput } from "@/ui";
import { Article } from "./Article";
import styles from "./Docs.module.css";
import { addressOf, contents, FRONT_PAGE, useDoc, useDocs } from "./manual";

export default function DocsPage() {
  return <Loaded query={useDocs()}>{({ pages }) => <Manual pages={pages} />}</Loaded>;
}

function Manual({ pages }: Schemas["DocIndex"]) {
  const [{ q }, setFilters] = useFilters({ q: "" });
  const hasFront = pages.some(({ path }) => path === FRONT_PAGE);
  const front = useDoc(FRONT_PAGE, hasFront);
  const named = useParams()["*"];
  const doc = useDoc(named || (hasFront ? FRONT_PAGE : (pages[0]?.path ?? "")));
  const searching = q.trim() !== "";
  return (
    <Page
      layout="flush"
      title={searching ? "Search" : named ? (doc.data?.title ?? named) : "Docs"}
      breadcrumbs={named || searching ? [{ label: "Docs", to: "/docs" }] : undefined}
      actions={<SearchInput label="Search the docs" value={q} onChange={(q) => setFilters({ q })} />}
    >
      <div className={styles.manual}>
        <nav className={styles.contents} aria-label="Docs">
          {!front.isLoading &&
            contents(front.data?.markdown ?? "", pages).map(({ name, links }) => (
              <div key={name}>
                <strong>{name}</strong>
                {links.map(({ path, title }) => (
                  <NavLink key={path} to={addressOf(path)} end>
                    {title}
                  </NavLink>
                ))}
              </div>
            ))}
        </nav>
        {searching ? (
          <Results q={q.slice(0, 200)} />
        ) : (
          <div className="grow">
            <Loaded query={doc}>{(found) => <Article key={found.path} doc={found} />}</Loaded>
          </div>
        )}
      </div>
    </Page>
  );
}

/** Without Markdown's marks, or the words that were cut at either end. */
const plain = (snippet: string) => snippet.replace(/^\S*\s|\s\S*$|\]\([^)]*\)|[`#|*[]/g, "");

function Results({ q }: { q: string }) {
  return (
    <div className={`grow ${styles.reader}`}>
      <Loaded query={useDocs(q)}>
        {({ pages }) =>
          pages.length === 0 ? (
            <EmptyState icon={SearchX} tone="neutral" title="No page has all those words" />
          ) : (
            <ul className={`${styles.text} ${styles.results}`} aria-label="Results">
              {pages.map(({ path, title, snippet }) => (
                <li key={path}>
                  <Link to={addressOf(path)}>{title}</Link>
                  <p className="muted">…{plain(snippet)}…</p>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </div>
  );
}
