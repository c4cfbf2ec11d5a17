import type { ReactNode } from "react";
import { asRecord } from "@/generative/components";
import { formatDollars, formatDuration, formatNumber, formatTime, sentenceCase } from "@/lib/format";
import { useFilters } from "@/lib/useFilters";
import { JsonView, Notice, StatusBadge, Tabs } from "@/ui";
import { Conversation } from "./Conversation";
import { KindIcon } from "./KindIcon";
import styles from "./steps.module.css";
import { type Branch, secondsOf } from "./tree";

export interface StepContent {
  input?: unknown;
  output?: unknown;
  error?: string | null;
  usage?: unknown;
  /** All that is known of the step. */
  raw: unknown;
}

const TITLES: Record<string, [string, string]> = {
  model: ["Request", "Reply"],
  tool: ["Arguments", "Result"],
  question: ["Question", "Answer"],
};
const COUNTS = {
  input_tokens: "Tokens in",
  output_tokens: "Tokens out",
  cache_read_tokens: "From cache",
  cache_write_tokens: "To cache",
  reasoning_tokens: "Reasoning",
};

/** A line of small labelled figures. Those without a value are left out. */
export function Figures({ figures }: { figures: Record<string, ReactNode> }) {
  return (
    <dl className={styles.figures}>
      {Object.entries(figures).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt className="muted small">{name}</dt>
              <dd className="number truncate">{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

function figuresOf(branch: Branch, usage: Record<string, unknown>) {
  const own = branch.span.kind === "model";
  const count = (value: unknown) => (value ? `${usage.estimated ? "≈ " : ""}${formatNumber(Number(value))}` : "");
  const counts = Object.entries(COUNTS).map(([key, name]) => [name, own && count(usage[key])]);
  return {
    Latency: formatDuration(secondsOf(branch)),
    "Model calls": !own && count(branch.calls),
    Tokens: !own && count(branch.tokens),
    ...Object.fromEntries(counts),
    Cost: branch.tokens > 0 && formatDollars(branch.cost),
    Started: formatTime(branch.start),
  };
}

interface StepDetailProps {
  branch: Branch;
  /** Missing while it loads. */
  content?: StepContent;
  actions?: ReactNode;
  /** Follows the output. */
  children?: ReactNode;
}

export function StepDetail({ branch, content, actions, children }: StepDetailProps) {
  const [{ format }, change] = useFilters({ format: "readable" });
  const { id, kind, name, status } = branch.span;
  const [asked, answered] = TITLES[kind] ?? ["Input", "Output"];
  const tabs = [
    { id: "readable", label: kind === "model" ? "Conversation" : "Details" },
    { id: "json", label: "Raw JSON" },
  ];
  return (
    <section className={`${styles.detail} stack`} aria-label="Selected step" tabIndex={0}>
      <div className="row wrap">
        <KindIcon kind={kind} />
        <h2 className="truncate">{name}</h2>
        <span className="muted">{kind === "model" ? "Model call" : sentenceCase(kind)}</span>
        <StatusBadge status={status} />
        <div className="row wrap push">{actions}</div>
      </div>
      <Figures figures={figuresOf(branch, asRecord(content?.usage))} />
      <Tabs
        label="Format"
        tabs={tabs}
        value={format === "json" ? format : "readable"}
        onChange={(to) => change({ format: to })}
      >
        {format === "json" ? (
          content && <JsonView value={content.raw} maxHeight="none" />
        ) : (
          <div key={id} className="stack">
            {content?.error && (
              <Notice tone="danger">
                <span className="prewrap">{content.error}</span>
              </Notice>
            )}
            <Conversation title={asked} value={content?.input} />
            <Conversation title={answered} value={content?.output} prose={kind !== "tool"} />
            {children}
          </div>
        )}
      </Tabs>
    </section>
  );
}
