import { useQuery } from "@tanstack/react-query";
import { Columns2, FlaskConical, RotateCw, TrendingUp } from "lucide-react";
import { Link, useNavigate, useParams } from "react-router";
import { api, type Schemas, unwrap } from "@/api/client";
import { formatDollars, formatDuration, formatPercent, formatTokens, plural } from "@/lib/format";
import { useProject } from "@/lib/project";
import { useFilters } from "@/lib/useFilters";
import { LinkButton, Notice, Stat, Stats, Tabs } from "@/ui";
import { Score } from "../parts";
import { SPLITS } from "../values";
import { WorkActions } from "../work/WorkActions";
import { WorkDetails, WorkPage } from "../work/WorkPage";
import { describeRuns, evaluationControls, isActive, whileActive } from "../work/work";
import { CaseResults } from "./CaseResults";

const TABS = [
  { id: "cases", label: "Cases" },
  { id: "details", label: "Details" },
];

export default function EvaluationPage() {
  const project = useProject();
  const navigate = useNavigate();
  const evaluation_id = useParams().id ?? "";
  const [{ tab }, setFilters] = useFilters({ tab: "cases" });
  const query = useQuery({
    queryKey: ["evaluation", evaluation_id],
    queryFn: () => unwrap(api.GET("/api/evaluations/{evaluation_id}", { params: { path: { evaluation_id } } })),
    refetchInterval: whileActive,
  });
  const begin = (list: string) => () => navigate(project.path(`${list}/new?from=${evaluation_id}`));
  return (
    <WorkPage
      noun="evaluation"
      query={query}
      actions={(work) => (
        <WorkActions
          work={work}
          controls={evaluationControls(work.id)}
          more={[
            { label: "Evaluate again", icon: RotateCw, onSelect: begin("evaluations") },
            { label: "Experiment on these cases", icon: FlaskConical, onSelect: begin("experiments") },
            { label: "Optimize on these cases", icon: TrendingUp, onSelect: begin("optimizations") },
          ]}
        >
          {work.metrics && (
            <LinkButton icon={Columns2} to={project.path(`evaluations/compare?candidate=${work.id}`)}>
              Compare
            </LinkButton>
          )}
        </WorkActions>
      )}
    >
      {(work) => (
        <>
          {work.metrics && !isActive(work) && (
            <>
              <Unscored id={work.id} status="error" count={work.metrics.errors} />
              <Unscored id={work.id} status="skipped" count={work.metrics.skipped} />
              <Metrics metrics={work.metrics} />
            </>
          )}
          <Tabs label="Evaluation" tabs={TABS} value={tab} onChange={(tab) => setFilters({ tab })}>
            {tab === "details" ? (
              <WorkDetails work={work} facts={{ Split: work.request.split && SPLITS[work.request.split] }} />
            ) : (
              <CaseResults
                evaluation_id={work.id}
                counts={(!isActive(work) && work.metrics) || work.progress}
                isLive={isActive(work)}
              />
            )}
          </Tabs>
        </>
      )}
    </WorkPage>
  );
}

/** Says that the score leaves these runs out, and why the first of them has none. */
function Unscored({ id, status, count }: { id: string; status: "error" | "skipped"; count: number }) {
  const project = useProject();
  const params = { path: { evaluation_id: id }, query: { status, limit: 1 } };
  const first = useQuery({
    queryKey: ["evaluation", id, "first", status, count],
    queryFn: () => unwrap(api.GET("/api/evaluations/{evaluation_id}/cases", { params })),
    enabled: count > 0,
  }).data?.items[0];
  if (count === 0) return null;
  return (
    <Notice tone="warning">
      <p>
        <strong>
          The score leaves out {plural(count, "run")} that{" "}
          {status === "error" ? "ended in an error" : count === 1 ? "was skipped" : "were skipped"}.
        </strong>{" "}
        {first && `${count > 1 ? "The first: " : ""}${first.reason}`}{" "}
        {status === "skipped" && project.canRun && (
          <Link to={project.path(`evaluations/new?from=${id}`)}>Evaluate again with other settings</Link>
        )}
      </p>
    </Notice>
  );
}

function Metrics({ metrics }: { metrics: Schemas["Metrics"] }) {
  const { score, score_interval: interval, unpriced, seconds_p95 } = metrics;
  const byEvaluator = Object.entries(metrics.evaluator_scores);
  return (
    <>
      <Stats>
        <Stat
          label="Score"
          value={formatPercent(score)}
          hint={
            score === null ? "No case was scored" : interval && `Likely ${interval.map(formatPercent).join(" to ")}`
          }
        />
        <Stat label="Pass rate" value={formatPercent(metrics.pass_rate)} hint={describeRuns(metrics)} />
        <Stat
          label="Cost per case"
          value={score === null ? "–" : formatDollars(metrics.cost)}
          hint={unpriced.length > 0 && `No price for ${unpriced.join(", ")}`}
        />
        <Stat label="Tokens per case" value={formatTokens(metrics.tokens && Math.round(metrics.tokens))} />
        <Stat
          label="Latency per case"
          value={formatDuration(metrics.seconds)}
          hint={seconds_p95 !== null && `95% within ${formatDuration(seconds_p95)}`}
        />
      </Stats>
      {byEvaluator.length > 1 && (
        <dl className="row wrap" style={{ columnGap: 28 }}>
          {byEvaluator.map(([name, value]) => (
            <div key={name} className="row">
              <dt className="muted">{name}</dt>
              <dd>
                <Score value={value} />
              </dd>
            </div>
          ))}
        </dl>
      )}
    </>
  );
}
