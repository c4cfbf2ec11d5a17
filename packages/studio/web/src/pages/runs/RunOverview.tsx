import { Link } from "react-router";
import { formatDollars, formatDuration, formatNumber, formatTime, plural, sentenceCase } from "@/lib/format";
import { useProject } from "@/lib/project";
import { CopyButton, Facts, Notice } from "@/ui";
import type { Feed } from "./feed";
import { LiveText } from "./LiveText";
import { RunComponents } from "./RunComponents";
import { isOver, type Run, runPage } from "./run";
import { Block, Value } from "./steps/Conversation";

/** What went in, and what has come out so far. */
export function RunOverview({ run, feed }: { run: Run; feed: Feed }) {
  const project = useProject();
  const speech = isOver(run) ? [] : feed.speech.slice(-5);
  return (
    <>
      {run.error && (
        <Notice tone={run.status === "failed" ? "danger" : "neutral"}>
          <span className="prewrap">{run.error}</span>
        </Notice>
      )}
      {run.behind && (
        <Notice>
          <p>
            It waits for <Link to={project.path(runPage(run.behind))}>another run</Link> on its thread.
          </p>
        </Notice>
      )}
      <Block title="Input" tone="info" copy={run.input}>
        <Value value={run.input} />
      </Block>
      {speech.length > 0 && (
        <Block title="So far" tone="accent">
          {speech.map((each) => (
            <LiveText key={each.id} speech={each} />
          ))}
        </Block>
      )}
      {run.output !== null && (
        <Block title="Output" tone="accent" copy={run.output}>
          <Value value={run.output} prose />
        </Block>
      )}
      <RunComponents shown={feed.components} pending={run.pending} />
      {run.answered.length > 0 && (
        <Block title="Decisions">
          {run.answered.map((each) => (
            <Decision key={each.id} question={each} />
          ))}
        </Block>
      )}
    </>
  );
}

const DECIDED: Record<string, string> = { approve: "Approved", reject: "Rejected", result: "Gave a result for" };

export function Decision({ question }: { question: Run["answered"][number] }) {
  return (
    <div className="truncate" title={question.prompt}>
      {DECIDED[question.decision ?? ""] ?? "Answered"}{" "}
      {question.tool ? <code>{question.tool}</code> : `“${question.prompt.split("\n")[0]}”`}
      <span className="muted">
        {" "}
        · {[question.answered_by, formatTime(question.answered)].filter(Boolean).join(", ")}
      </span>
    </div>
  );
}

/** What the run is fixed to, whatever has changed since. */
export function RunPinned({ run }: { run: Run }) {
  const project = useProject();
  const { pins, thread } = run;
  const models = Object.entries(pins.models).map(([agent, model]) => [
    `Model of ${agent}`,
    <code key={agent}>{model}</code>,
  ]);
  const limits = pins.limits && [
    formatDuration(pins.limits.max_seconds),
    plural(pins.limits.max_steps, "step"),
    plural(pins.limits.max_model_calls, "model call"),
    plural(pins.limits.max_tool_calls, "tool call"),
  ];
  return (
    <Facts
      facts={{
        Run: (
          <span className="row" style={{ marginBlock: -4 }}>
            <code>{run.id}</code>
            <CopyButton text={run.id} label="Copy the id" />
          </span>
        ),
        Version: pins.version ? formatNumber(pins.version) : pins.version_id && "Unpublished",
        Hash: pins.hash && <code>{pins.hash}</code>,
        ...Object.fromEntries(models),
        Budget: pins.limits?.budget && formatDollars(pins.limits.budget),
        Limits: limits?.join(", "),
        Engine: pins.engine,
        Source: run.source.length === 3 ? run.source.toUpperCase() : sentenceCase(run.source),
        "Started by": run.created_by,
        User: run.user,
        Thread: thread && <Link to={project.path(`runs?${new URLSearchParams({ thread })}`)}>{thread}</Link>,
      }}
    />
  );
}
