import { isValidElement, memo, type ReactNode, useEffect, useRef, useState } from "react";
import type { Components } from "react-markdown";
import { Link, useLocation } from "react-router";
import rehypeSlug from "rehype-slug";
import type { Schemas } from "@/api/client";
import { Code } from "@/ui";
import { Markdown } from "@/ui/Markdown";
import styles from "./Docs.module.css";
import { highlight } from "./highlight";
import { addressOf, follow } from "./manual";

/** Keeps a heading such as "Main" from taking an id that the app uses. */
const ID_PREFIX = "doc-";
const isRemote = (link: string) => /^([a-z]+:|\/\/)/i.test(link);

function CodeBlock({ children }: { children?: ReactNode }) {
  const { children: content = "", className = "" } = isValidElement<{ children?: string; className?: string }>(children)
    ? children.props
    : {};
  const text = content.trimEnd();
  return (
    <Code text={text} wrap={false} maxHeight="none">
      {highlight(text, className.replace("language-", ""))}
    </Code>
  );
}

const Text = memo(({ path, markdown }: Schemas["DocPage"]) => {
  const components: Components = {
    // The page's header has the h1.
    h1: ({ id, children }) => (
      <p id={id} className={styles.title}>
        {children}
      </p>
    ),
    pre: CodeBlock,
    a: ({ href = "", children }) => {
      if (isRemote(href))
        return (
          <a href={href} target="_blank" rel="noreferrer">
            {children}
          </a>
        );
      const target = follow(path, href);
      return target ? <Link to={addressOf(target.path) + target.hash}>{children}</Link> : children;
    },
    img: ({ src = "", alt }) => {
      const target = !isRemote(src) && follow(path, src);
      return target ? <img src={`/api/docs/image?${new URLSearchParams({ path: target.path })}`} alt={alt} /> : alt;
    },
  };
  return (
    <Markdown skipHtml rehypePlugins={[[rehypeSlug, { prefix: ID_PREFIX }]]} components={components}>
      {markdown}
    </Markdown>
  );
});

export function Article({ doc }: { doc: Schemas["DocPage"] }) {
  const location = useLocation();
  const article = useRef<HTMLElement>(null);
  const [headings, setHeadings] = useState<HTMLElement[]>([]);
  useEffect(() => setHeadings([...(article.current?.querySelectorAll("h2") ?? [])]), []);
  useEffect(() => {
    document.getElementById(ID_PREFIX + location.hash.slice(1))?.scrollIntoView();
  }, [location]);
  return (
    <div className={styles.reader} tabIndex={0}>
      <article ref={article} className={styles.text}>
        <Text {...doc} />
      </article>
      <nav className={styles.outline} aria-label="On this page">
        {headings.length > 1 && <strong>On this page</strong>}
        {headings.length > 1 &&
          headings.map(({ id, textContent }) => (
            <Link key={id} to={`#${id.slice(ID_PREFIX.length)}`}>
              {textContent}
            </Link>
          ))}
      </nav>
    </div>
  );
}
