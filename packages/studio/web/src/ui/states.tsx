import type { UseQueryResult } from "@tanstack/react-query";
import {
  CircleAlert,
  CircleCheck,
  Info,
  LoaderCircle,
  Lock,
  type LucideIcon,
  RotateCw,
  SearchX,
  TriangleAlert,
} from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { ApiError } from "@/api/client";
import type { Tone } from "./Badge";
import { Button } from "./Button";

interface EmptyStateProps {
  icon: LucideIcon;
  title: string;
  tone?: Tone;
  /** What belongs here, in a sentence or two. */
  children?: ReactNode;
  /** The next step. */
  actions?: ReactNode;
}

export function EmptyState({ icon: Icon, title, tone = "accent", children, actions }: EmptyStateProps) {
  return (
    <div className="empty">
      <div className="empty-icon" data-tone={tone}>
        <Icon />
      </div>
      <h2>{title}</h2>
      {children && <p className="muted">{children}</p>}
      {actions && <div className="empty-actions row wrap">{actions}</div>}
    </div>
  );
}

export function Loading({ label = "Loading" }: { label?: string }) {
  return (
    <div className="loading row muted" role="status">
      <LoaderCircle className="spin" />
      {label}…
    </div>
  );
}

export function ErrorState({ error, retry }: { error: Error; retry?: () => unknown }) {
  const missing = error instanceof ApiError && error.status === 404;
  const refused = error instanceof ApiError && error.status === 403;
  return (
    <div role="alert">
      <EmptyState
        icon={missing ? SearchX : refused ? Lock : CircleAlert}
        tone={missing || refused ? "neutral" : "danger"}
        title={missing ? "Not found" : refused ? "Not open to you" : "This did not load"}
        actions={
          retry &&
          !missing &&
          !refused && (
            <Button icon={RotateCw} onClick={() => retry()}>
              Try again
            </Button>
          )
        }
      >
        {error.message}
      </EmptyState>
    </div>
  );
}

/** Shows a query's loading and error states, then `children(data)`. */
export function Loaded<T>({ query, children }: { query: UseQueryResult<T>; children: (data: T) => ReactNode }) {
  if (query.data !== undefined) return children(query.data);
  return query.error ? <ErrorState error={query.error} retry={query.refetch} /> : <Loading />;
}

const NOTICE_ICONS: Partial<Record<Tone, LucideIcon>> = {
  danger: CircleAlert,
  warning: TriangleAlert,
  success: CircleCheck,
};

export function Notice({ tone = "info", children }: { tone?: Tone; children: ReactNode }) {
  const Icon = NOTICE_ICONS[tone] ?? Info;
  return (
    <div className="notice" data-tone={tone} role={tone === "danger" ? "alert" : undefined}>
      <Icon />
      <div className="grow">{children}</div>
    </div>
  );
}

export function ErrorNotice({ error }: { error?: Error | null }) {
  // The button that led to it may be pinned to the edge of a long form, far from here.
  const text = useRef<HTMLSpanElement>(null);
  useEffect(() => {
    if (error) text.current?.scrollIntoView({ block: "nearest" });
  }, [error]);
  return (
    error && (
      <Notice tone="danger">
        <span ref={text} className="prewrap" style={{ scrollMargin: 96 }}>
          {error.message}
        </span>
      </Notice>
    )
  );
}
