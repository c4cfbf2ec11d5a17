import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "react-router";
import type { Schemas } from "@/api/client";
import { classes } from "@/lib/classes";
import { formatDollars, formatDuration, formatNumber, formatTokens, plural, sentenceCase } from "@/lib/format";
import { useProject } from "@/lib/project";
import { Card, Facts, Loaded, Notice, Page, StatusBadge, Time } from "@/ui";
import { MockBadge } from "../../runs/RunBadges";
import styles from "../measuring.module.css";
import { describeLimits } from "../setup/describe";
import { type Controls, datasetLabel, describeRuns, isActive, type Work, workflowLabel } from "./work";

interface Props<T> {
  noun: Controls["noun"];
  query: UseQueryResult<T>;
  actions: (work: T) => ReactNode;
  children: (work: T) => ReactNode;
}

export function WorkStatus({ work }: { work: Work }) {
  return <StatusBadge status={work.status} label={work.status === "waiting" ? "Needs review" : undefined} />;
}

/** The frame of one evaluation, experiment or optimization: what it is sealed to, and how far it is. */
export function WorkPage<T extends Work>({ noun, query, actions, children }: Props<T>) {
  const project = useProject();
  const work = query.data;
  return (
    <Page
      title={work?.name ?? sentenceCase(noun)}
      breadcrumbs={[{ label: sentenceCase(`${noun}s`), to: project.path(`${noun}s`) }]}
      meta={
        work && (
          <>
            <WorkStatus work={work} />
            {work.simulated && <MockBadge />}
          </>
        )
      }
      actions={work && actions(work)}
    >
      <Loaded query={query}>
        {(work) => (
          <>
            <Pins pins={work.pins} />
            {work.simulated && (
              <Notice tone="warning">
                Stand-ins answered in place of models and tools, so the scores say nothing about quality.
              </Notice>
            )}
            {work.reason && !isActive(work) && work.status !== "waiting" && (
              <Notice tone={work.status === "failed" ? "danger" : "warning"}>{work.reason}</Notice>
            )}
            {isActive(work) && <Progress work={work} isExact={noun === "evaluation"} />}
            {children(work)}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Pins({ pins: { workflow, dataset, evaluators } }: { pins: Work["pins"] }) {
  const { path } = useProject();
  return (
    <p className="muted">
      <Link to={path(`workflows/${workflow.id}`)}>{workflowLabel(workflow)}</Link> on{" "}
      <Link to={path(`datasets/${dataset.id}${dataset.version ? `?version=${dataset.version}` : ""}`)}>
        {datasetLabel(dataset)}
      </Link>{" "}
      ({plural(dataset.cases, "case")}), scored by{" "}
      {evaluators.map(({ id, name }, index) => (
        <span key={name}>
          {index > 0 && ", "}
          <Link to={path(`evaluators?evaluator=${id}`)}>{name}</Link>
        </span>
      ))}
    </p>
  );
}

function Progress({ work: { progress, status }, isExact }: { work: Work; isExact: boolean }) {
  const { done, total, passed, failed, errors, current } = progress;
  const parts = {
    success: passed,
    danger: failed,
    warning: errors,
    neutral: Math.max(0, done - passed - failed - errors),
  };
  const text = `${formatNumber(done)} of ${isExact ? "" : "at most "}${plural(total, "run")}`;
  return (
    <Card>
      <div className="stack tight">
        <div className="row wrap">
          <strong>{status === "queued" ? "Waiting for a worker" : total ? text : "Starting"}</strong>
          {current && !isExact && <span className="muted">Running {current}</span>}
          {done > 0 && <span className="muted push">{describeRuns(progress)}</span>}
        </div>
        <div
          className={classes(styles.bar, styles.wide)}
          role="progressbar"
          aria-label="Progress"
          aria-valuenow={done}
          aria-valuemax={total}
          aria-valuetext={text}
        >
          {Object.entries(parts).map(([tone, count]) => (
            <span key={tone} data-tone={tone} style={{ width: `${total && (count / total) * 100}%` }} />
          ))}
        </div>
      </div>
    </Card>
  );
}

/** How it was set up, and what it has used. `facts` are this kind's own settings. */
export function WorkDetails({
  work,
  facts,
}: {
  work: Work & { request: Schemas["NewEvaluation"] };
  facts?: Record<string, ReactNode>;
}) {
  const { path } = useProject();
  const { pins, spent } = work;
  const pin = (label: string, hash: string) => (
    <div key={label}>
      {label} · <code className="muted">{hash.slice(0, 12)}</code>
    </div>
  );
  return (
    <div className="grid">
      <Card title="Setup">
        <Facts
          facts={{
            Workflow: pin(workflowLabel(pins.workflow), pins.workflow.hash),
            Dataset: pin(datasetLabel(pins.dataset), pins.dataset.hash),
            Evaluators: pins.evaluators.map(({ name, revision, hash }) => pin(`${name}, revision ${revision}`, hash)),
            ...facts,
            ...describeLimits(work.request),
          }}
        />
      </Card>
      <Card title="Usage">
        <Facts
          facts={{
            Created: (
              <>
                <Time value={work.created} /> by {work.created_by}
              </>
            ),
            Ended: work.ended && <Time value={work.ended} />,
            ...(spent && {
              Runs: <Link to={path(`runs?evaluation=${work.id}`)}>{formatNumber(spent.runs)}</Link>,
              "Model calls": formatNumber(spent.calls),
              Tokens:
                formatTokens(spent.tokens) +
                (spent.helper_tokens ? ` (${formatTokens(spent.helper_tokens)} for judges and proposers)` : ""),
              Cost: formatDollars(spent.cost),
              Time: formatDuration(spent.seconds),
            }),
          }}
        />
      </Card>
    </div>
  );
}
