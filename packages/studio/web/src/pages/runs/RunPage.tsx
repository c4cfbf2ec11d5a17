import { lazy, Suspense, useMemo } from "react";
import { Link, Navigate, useLocation, useParams } from "react-router";
import { formatDollars, formatDuration, formatNumber, formatTime, plural } from "@/lib/format";
import { projectPath, useProject } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import { Button, ErrorNotice, JsonView, Loaded, Loading, Page, Split, Tabs } from "@/ui";
import { QuestionCard } from "../inbox/QuestionCard";
import { type Feed, useFeed } from "./feed";
import { LiveText } from "./LiveText";
import { RunActions } from "./RunActions";
import { Connection, RunMarks, RunStatus } from "./RunBadges";
import { RunOverview, RunPinned } from "./RunOverview";
import { RunStepDetail } from "./RunStepDetail";
import { isMoving, type Run, runPage, tokensOf, useRun } from "./run";
import styles from "./runs.module.css";
import { ROOT, type RunSpan, spansOf } from "./spans";
import { Figures } from "./steps/StepDetail";
import { StepTree } from "./steps/StepTree";
import { type Branch, buildTree, secondsOf } from "./steps/tree";

const RunGraph = lazy(() => import("./RunGraph"));
const MOST_QUESTIONS = 20;

export default function RunPage() {
  const { id = "" } = useParams();
  const { search } = useLocation();
  const project = useProject();
  const query = useRun(id);
  const run = query.data;
  if (run && run.project_id !== project.id)
    return <Navigate replace to={projectPath(run.project_id, runPage(id)) + search} />;
  return (
    <Page
      title={run?.title.slice(0, 60) || "Run"}
      breadcrumbs={[{ label: "Runs", to: project.path("runs") }]}
      layout="flush"
      meta={
        run && (
          <>
            <RunStatus run={run} />
            <RunMarks run={run} />
          </>
        )
      }
      actions={run && <RunActions key={id} run={run} />}
    >
      <Loaded query={query}>{(run) => <RunView key={run.id} run={run} />}</Loaded>
    </Page>
  );
}

function Head({ run, root, feed, onOverview }: { run: Run; root: Branch; feed: Feed; onOverview?: () => void }) {
  const project = useProject();
  // The record's totals are written when the run pauses or ends.
  const [tokens, cost] = isMoving(run) ? [root.tokens, root.cost] : [tokensOf(run.usage), run.usage.cost];
  const links = (...ids: (string | null)[]) =>
    ids[0] && (
      <span className="row">
        {ids.slice(0, 5).map((id) => (
          <Link key={id} className="mono" to={project.path(runPage(id ?? ""))}>
            {id?.slice(0, 12)}
          </Link>
        ))}
        {ids.length > 5 && `and ${ids.length - 5} more`}
      </span>
    );
  const name = run.version ? `${run.workflow} v${run.version}` : run.workflow;
  return (
    <div className={`${styles.head} row wrap`}>
      <Figures
        figures={{
          Workflow: run.workflow_id ? <Link to={project.path(`workflows/${run.workflow_id}`)}>{name}</Link> : name,
          Cost: run.simulated ? "None" : formatDollars(cost),
          Tokens: formatNumber(tokens),
          Latency: formatDuration(run.duration_seconds ?? secondsOf(root)),
          Started: formatTime(run.started ?? run.created),
          "Forked from": !run.retry_of && links(run.fork_of),
          "Retry of": links(run.retry_of),
          Forks: links(...run.forks),
          Retries: links(...run.retries),
        }}
      />
      <span className="row push">
        <Connection connected={feed.connected} />
        {onOverview && (
          <Button size="sm" variant={run.pending.length ? "primary" : "default"} onClick={onOverview}>
            {run.pending.length ? `See ${plural(run.pending.length, "open question")}` : "Run overview"}
          </Button>
        )}
      </span>
    </div>
  );
}

function WholeRun({ run, feed }: { run: Run; feed: Feed }) {
  const [{ tab }, change] = useFilters({ tab: "overview" });
  const { steps: _steps, steps_next: _next, ...record } = run;
  const tabs = [
    { id: "overview", label: "Overview" },
    { id: "pins", label: "Pins" },
    { id: "json", label: "Raw JSON" },
  ];
  return (
    <section className={`${styles.whole} stack`} aria-label="The run" tabIndex={0}>
      <Tabs label="About the run" tabs={tabs} value={tab} onChange={(to) => change({ tab: to })}>
        {tab === "pins" ? (
          <RunPinned run={run} />
        ) : tab === "json" ? (
          <JsonView value={record} maxHeight="none" />
        ) : (
          <>
            {run.pending.slice(0, MOST_QUESTIONS).map((question) => (
              <QuestionCard key={question.id} question={question} />
            ))}
            {run.pending.length > MOST_QUESTIONS && (
              <p className="muted">{plural(run.pending.length - MOST_QUESTIONS, "more question")} will follow.</p>
            )}
            <RunOverview run={run} feed={feed} />
          </>
        )}
      </Tabs>
    </section>
  );
}

function RunView({ run }: { run: Run }) {
  const feed = useFeed(run);
  const { steps, active } = feed;
  const [{ step, view }, change] = useFilters({ step: ROOT, view: "steps", tab: "overview" });
  const tree = useMemo(() => buildTree(spansOf(run, { steps, active, pending: run.pending })), [run, steps, active]);
  const root = tree.roots[0] as Branch<RunSpan>;
  // A link may give a step's number in the journal, in place of its address.
  const address = /^\d+$/.test(step) && steps.find(({ seq }) => seq === Number(step))?.id;
  const selected = tree.byId.get(address || step) ?? (feed.loading ? undefined : root);
  const speaker = selected?.span.kind === "model" ? selected.parent?.span.name : selected?.span.name;
  const speech = selected?.span.status === "running" && feed.speech.findLast((each) => each.agent === speaker);
  const views = [
    { id: "steps", label: "Steps" },
    { id: "graph", label: "Graph" },
  ];
  const pane =
    view === "graph" && run.pins.version_id ? (
      <Suspense fallback={<Loading />}>
        <RunGraph run={run} tree={tree} selected={selected?.span.name} onSelect={(id) => change({ step: id })} />
      </Suspense>
    ) : (
      <StepTree
        tree={tree}
        selected={selected?.span.id}
        onSelect={(id) => change({ step: id })}
        note={plural(steps.length, "step") + (feed.loading ? ", loading more…" : "")}
      />
    );
  return (
    <>
      <Head
        {...{ run, root, feed }}
        onOverview={selected === root ? undefined : () => change({ step: ROOT, tab: "overview" })}
      />
      <ErrorNotice error={feed.error} />
      <Split {...(view === "graph" ? { name: "run.graph", initial: 66 } : { name: "run", initial: 46 })}>
        <div className={styles.left} data-loading={feed.loading}>
          {run.pins.version_id ? (
            <Tabs label="View" tabs={views} value={view} onChange={(to) => change({ view: to })}>
              {pane}
            </Tabs>
          ) : (
            pane
          )}
        </div>
        {selected === root ? (
          <WholeRun run={run} feed={feed} />
        ) : selected ? (
          <RunStepDetail branch={selected}>{speech && <LiveText speech={speech} />}</RunStepDetail>
        ) : (
          <Loading />
        )}
      </Split>
    </>
  );
}
