import { Fragment, type ReactNode } from "react";
import { classes } from "@/lib/classes";
import type { Tone } from "./Badge";

interface CardProps {
  title?: ReactNode;
  actions?: ReactNode;
  /** Without padding, for a table. */
  flush?: boolean;
  className?: string;
  children: ReactNode;
}

export function Card({ title, actions, flush, className, children }: CardProps) {
  return (
    <section className={classes("card", className)}>
      {title && (
        <div className="card-head row">
          <h2>{title}</h2>
          {actions && <div className="row wrap push">{actions}</div>}
        </div>
      )}
      <div className={classes("card-body stack", flush && "flush")}>{children}</div>
    </section>
  );
}

/** A strip of `Stat`s. */
export function Stats({ children }: { children: ReactNode }) {
  return <dl className="stats">{children}</dl>;
}

export function Stat({ label, value, hint, tone }: { label: string; value: ReactNode; hint?: ReactNode; tone?: Tone }) {
  return (
    <div className="stat" data-tone={tone}>
      <dt className="muted small">{label}</dt>
      <dd className="stat-value number truncate">{value}</dd>
      {hint && <dd className="muted small">{hint}</dd>}
    </div>
  );
}

/** Names and values in two columns. Those without a value are left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  const known = Object.entries(facts).filter(([, value]) => value || value === 0);
  return (
    <dl className="facts">
      {known.map(([name, value]) => (
        <Fragment key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </Fragment>
      ))}
    </dl>
  );
}
