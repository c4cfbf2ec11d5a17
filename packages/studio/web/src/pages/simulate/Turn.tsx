import { ArrowUpRight, LoaderCircle } from "lucide-react";
import { memo, useState } from "react";
import { Link } from "react-router";
import { formatDollars, formatDuration, plural } from "@/lib/format";
import { useProject } from "@/lib/project";
import { CopyButton, ErrorNotice, Loaded, Notice, StatusBadge } from "@/ui";
import { QuestionCard } from "../inbox/QuestionCard";
import { useFeed } from "../runs/feed";
import { LiveText } from "../runs/LiveText";
import { Connection, MockBadge } from "../runs/RunBadges";
import { RunComponents } from "../runs/RunComponents";
import { Decision } from "../runs/RunOverview";
import { isMoving, isOver, type Run, type RunStep, runPage, tokensOf, useRun, useStep } from "../runs/run";
import { Conversation, Value } from "../runs/steps/Conversation";
import { KindIcon } from "../runs/steps/KindIcon";
import styles from "./simulate.module.css";

const MOST_CALLS = 30;
/** What these do shows as a component. */
const UI_TOOLS = ["show_component", "update_component", "remove_component"];

function ToolOutcome({ runId, seq }: { runId: string; seq: number }) {
  return (
    <div className="stack tight">
      <Loaded query={useStep(runId, seq)}>
        {(step) => (
          <>
            <Conversation title="Arguments" value={step.input} />
            <Conversation title={step.error ? "Error" : "Result"} value={step.error ?? step.output} />
          </>
        )}
      </Loaded>
    </div>
  );
}

function ToolCall({ run, step }: { run: Run; step: RunStep }) {
  const [open, setOpen] = useState(false);
  const unfinished = isMoving(run) ? "running" : isOver(run) ? "unfinished" : "waiting";
  return (
    <details className={styles.call} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary className="row">
        <KindIcon kind="tool" />
        <code>{step.name}</code>
        <span className="mono muted truncate grow">{step.arguments}</span>
        <StatusBadge status={step.status === "started" ? unfinished : step.error ? "failed" : step.status} />
      </summary>
      {open && <ToolOutcome runId={run.id} seq={step.seq} />}
    </details>
  );
}

interface TurnProps {
  id: string;
  /** Sends a component's action as the next message. */
  onAction?: (action: string) => void;
}

function Answer({ run, onAction }: { run: Run } & Pick<TurnProps, "onAction">) {
  const project = useProject();
  const feed = useFeed(run);
  const calls = feed.steps.filter((step) => step.kind === "tool" && (step.error || !UI_TOOLS.includes(step.name)));
  const speech = run.status === "completed" ? [] : feed.speech;
  const happenings = [
    ...calls
      .slice(-MOST_CALLS)
      .map((step) => ({ at: step.seq, shown: <ToolCall key={step.id} run={run} step={step} /> })),
    ...speech.map((each) => ({ at: each.after + 0.5, shown: <LiveText key={each.id} speech={each} /> })),
  ].sort((a, b) => a.at - b.at);
  const busyWith = feed.active.findLast((each) => each.kind === "agent" || each.kind === "tool")?.name;
  const cost = run.simulated ? [] : [`${run.usage.cost === null ? "cost " : ""}${formatDollars(run.usage.cost)}`];

  return (
    <div className={styles.answer} aria-busy={isMoving(run)}>
      {calls.length > MOST_CALLS && (
        <p className="muted small">The run’s page has {plural(calls.length - MOST_CALLS, "earlier tool call")}.</p>
      )}
      {run.answered.map((each) => (
        <div key={each.id} className="small">
          <Decision question={each} />
        </div>
      ))}
      {happenings.map((each) => each.shown)}
      <RunComponents shown={feed.components} pending={run.pending} onAction={onAction} />
      {run.pending.slice(0, MOST_CALLS).map((question) => (
        <QuestionCard key={question.id} question={question} />
      ))}
      <div aria-live="polite" className={styles.output}>
        {run.output && <Value value={run.output} prose />}
      </div>
      {run.status === "failed" && (
        <Notice tone="danger">
          <span className="prewrap">{run.error}</span>
        </Notice>
      )}
      <ErrorNotice error={feed.error} />
      <footer className="row wrap muted small">
        {isMoving(run) && (
          <span className="row">
            <LoaderCircle className="spin" />
            {run.status === "queued" ? "Queued…" : busyWith ? `${busyWith} is working…` : "Working…"}
          </span>
        )}
        {run.status === "cancelled" && <StatusBadge status="cancelled" />}
        {run.simulated && <MockBadge />}
        {isOver(run) && (
          <span className="number">
            {[formatDuration(run.duration_seconds), plural(tokensOf(run.usage), "token"), ...cost].join(" · ")}
          </span>
        )}
        <Link to={project.path(runPage(run.id))}>
          Open run
          <ArrowUpRight />
        </Link>
        {run.output && <CopyButton text={run.output} label="Copy the answer" />}
        <Connection connected={feed.connected} />
      </footer>
    </div>
  );
}

export const Turn = memo(function Turn({ id, onAction }: TurnProps) {
  return (
    <Loaded query={useRun(id)}>
      {(run) => (
        <article className="stack" aria-label={run.title}>
          <div className={`${styles.said} prewrap`}>{run.input}</div>
          <Answer run={run} onAction={onAction} />
        </article>
      )}
    </Loaded>
  );
});
