import { Columns2, TrendingUp } from "lucide-react";
import { api, unwrap } from "@/api/client";
import { useProject } from "@/lib/project";
import { Card, EmptyState, LinkButton } from "@/ui";
import { Changes } from "../evaluations/Verdict";
import { OptimizationPlan } from "../setup/Plans";
import { CostQuality } from "../work/CostQuality";
import { PromotionCard } from "../work/PromotionCard";
import { comparePage } from "../work/work";
import { CandidateDiff } from "./CandidateDialog";
import { BASELINE, FATES, type Optimization } from "./looks";

export function Overview({ work, onOpen }: { work: Optimization; onOpen: (candidate: string) => void }) {
  const project = useProject();
  const { candidates, confirmation, plan } = work;
  if (!candidates.some(({ metrics }) => metrics) && work.status !== "completed")
    return plan ? (
      <section className="stack tight">
        <h2>The plan</h2>
        <OptimizationPlan plan={plan} />
      </section>
    ) : (
      <EmptyState icon={TrendingUp} tone="neutral" title="Nothing has been measured yet" />
    );
  const leader = candidates.find(({ id, leader }) => leader && id !== BASELINE);
  const entries = candidates.map(({ id, summary, metrics, status, leader }) => ({
    id,
    metrics,
    label: id === BASELINE ? "Baseline" : `${id}: ${summary}`,
    group: id === BASELINE ? "Baseline" : leader ? "Leader" : FATES[status][1],
    marked: leader,
  }));
  const params = { path: { optimization_id: work.id } };
  return (
    <>
      {confirmation && (
        <section className="stack tight">
          <div className="row">
            <h2>The leader on held-out cases</h2>
            <LinkButton
              size="sm"
              className="push"
              icon={Columns2}
              to={project.path(comparePage(confirmation.baseline, confirmation.candidate))}
            >
              Compare the answers
            </LinkButton>
          </div>
          <Changes comparison={confirmation} />
        </section>
      )}
      {work.status === "completed" && (
        <PromotionCard
          work={work}
          subject="the leader"
          cautions={work.cautions}
          promote={(body) => unwrap(api.POST("/api/optimizations/{optimization_id}/promote", { params, body }))}
        />
      )}
      <CostQuality
        entries={entries}
        onSelect={onOpen}
        note="Scores are on the validation cases that each got to run."
      />
      {leader && (
        <Card flush title={`What the leader changes: ${work.changes.join(", ") || leader.summary}`}>
          <CandidateDiff work={work} candidate={leader} />
        </Card>
      )}
    </>
  );
}
