import { ChevronRight } from "lucide-react";
import { Fragment, type ReactNode, use } from "react";
import { Link } from "react-router";
import { ProjectContext } from "@/lib/project";

interface PageProps {
  title: string;
  /** The pages above this one. */
  breadcrumbs?: { label: string; to: string }[];
  /** Beside the title: a status, a version. */
  meta?: ReactNode;
  actions?: ReactNode;
  description?: ReactNode;
  /** `scroll`: a document. `fill`: children share the height, for a long table. `flush`: the same without padding. */
  layout?: "scroll" | "fill" | "flush";
  children?: ReactNode;
}

export function Page({ title, breadcrumbs, meta, actions, description, layout = "scroll", children }: PageProps) {
  const project = use(ProjectContext);
  return (
    <div className="page">
      <title>{[title, project?.name, "Stretto"].filter(Boolean).join(" · ")}</title>
      <header className="page-head">
        {breadcrumbs && (
          <nav className="breadcrumbs row" aria-label="Breadcrumbs">
            {breadcrumbs.map(({ label, to }) => (
              <Fragment key={to}>
                <Link to={to} className="truncate">
                  {label}
                </Link>
                <ChevronRight />
              </Fragment>
            ))}
          </nav>
        )}
        <h1 className="truncate">{title}</h1>
        {meta}
        {actions && <div className="row wrap push">{actions}</div>}
      </header>
      <div className={`page-body stack ${layout}`} tabIndex={layout === "scroll" ? 0 : undefined}>
        {description && <p className="muted">{description}</p>}
        {children}
      </div>
    </div>
  );
}
