// What an optimization keeps: its candidates, its findings and its timeline.
import {
  Ban,
  Check,
  CirclePause,
  Dot,
  Flag,
  History,
  Lightbulb,
  type LucideIcon,
  Microscope,
  Play,
  Sparkles,
  TriangleAlert,
} from "lucide-react";
import { Link } from "react-router";
import type { Schemas } from "@/api/client";
import { formatDollars, formatTime, plural, sentenceCase } from "@/lib/format";
import { useProject } from "@/lib/project";
import { Badge, Button, Card, EmptyState, Table, type Tone } from "@/ui";
import styles from "../measuring.module.css";
import { Score } from "../parts";
import { BASELINE, Fate, type Optimization } from "./looks";

interface Props {
  work: Optimization;
  onOpen: (candidate: string) => void;
}

export function Candidates({ work, onOpen }: Props) {
  return (
    <Table
      label="Candidates"
      rows={work.candidates}
      rowKey={(row) => row.id}
      onRowClick={(row) => onOpen(row.id)}
      columns={[
        {
          header: "Candidate",
          cell: (row) =>
            row.id === BASELINE ? (
              "The workflow as it is"
            ) : (
              <>
                <span className="muted">{row.id}</span> {sentenceCase(row.summary)}
              </>
            ),
        },
        { header: "Fate", width: 140, cell: (row) => <Fate candidate={row} /> },
        { header: "Why", minor: true, cell: (row) => <span className="muted">{sentenceCase(row.decision)}</span> },
        { header: "Validation score", width: 136, cell: (row) => <Score value={row.metrics?.score} /> },
        {
          header: "Runs",
          minor: true,
          width: 70,
          align: "right",
          cell: ({ metrics }) => (metrics ? metrics.passed + metrics.failed : "–"),
        },
        {
          header: "Cost per case",
          minor: true,
          width: 110,
          align: "right",
          cell: ({ metrics }) => (metrics ? formatDollars(metrics.cost) : "–"),
        },
      ]}
      empty={
        <EmptyState icon={Lightbulb} tone="neutral" title="No candidates yet">
          The strategies propose them once the baseline has been measured.
        </EmptyState>
      }
    />
  );
}

export function Findings({ findings }: { findings: Schemas["FailureFinding"][] }) {
  const project = useProject();
  if (findings.length === 0)
    return (
      <EmptyState icon={Microscope} tone="neutral" title="No findings">
        If the baseline fails cases, they are sorted here by cause.
      </EmptyState>
    );
  return findings.map(({ rule, summary, count, source, hypothesis, evidence }) => (
    <Card
      key={rule + summary + hypothesis}
      title={sentenceCase(summary)}
      actions={
        <>
          {source === "llm" && (
            <Badge tone="warning" icon={Sparkles}>
              A model’s guess
            </Badge>
          )}
          <Badge>{plural(count, "case")}</Badge>
        </>
      }
    >
      {hypothesis && <p className="prewrap">{hypothesis}</p>}
      <div className="row wrap">
        <span className="muted">{evidence.length < count ? "Some of the runs" : "The runs"}</span>
        {evidence.map(({ case: key, run_id, steps = [] }) =>
          run_id ? (
            <Link
              key={run_id}
              className="button sm mono"
              aria-label={`Open the run of case ${key}`}
              to={project.path(`runs/${encodeURIComponent(run_id)}${steps.length ? `?step=${steps[0]}` : ""}`)}
            >
              {key}
            </Link>
          ) : (
            <code key={key}>{key}</code>
          ),
        )}
      </div>
    </Card>
  ));
}

const EVENTS: Record<string, [Tone, LucideIcon]> = {
  started: ["info", Play],
  resumed: ["info", Play],
  analysed: ["info", Microscope],
  proposed: ["accent", Lightbulb],
  accepted: ["success", Check],
  rejected: ["neutral", Ban],
  invalid: ["warning", TriangleAlert],
  parked: ["warning", CirclePause],
  stopped: ["warning", CirclePause],
  concluded: ["accent", Flag],
};
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

export function Timeline({ work, onOpen }: Props) {
  if (work.timeline.length === 0) return <EmptyState icon={History} tone="neutral" title="Nothing has happened yet" />;
  return (
    <ol className={styles.timeline} aria-label="Timeline">
      {work.timeline.map(({ time, kind, message, candidate, detail }) => {
        const [tone, Icon] = EVENTS[kind] ?? ["neutral", Dot];
        return (
          <li key={time + message}>
            <time className="muted small number" dateTime={time} title={formatTime(time)}>
              {clock.format(new Date(time))}
            </time>
            <span className={styles.dot} data-tone={tone}>
              <Icon />
            </span>
            <div>
              {message}{" "}
              {kind === "proposed" && (
                <Button size="sm" variant="ghost" onClick={() => onOpen(candidate)}>
                  Show {candidate}
                </Button>
              )}
              {detail && <div className="muted small prewrap">{detail}</div>}
            </div>
          </li>
        );
      })}
    </ol>
  );
}
