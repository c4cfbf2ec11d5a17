import type { Schemas } from "@/api/client";
import { formatNumber } from "@/lib/format";
import { Stat, Stats } from "@/ui";
import { Issues } from "../parts";

function Gain({ share }: { share: number | null }) {
  const value = share === null ? "–" : `${Math.round(share * 100)} points`;
  return (
    <Stat
      label="Detectable gain"
      value={value}
      hint={share === null ? "Not known for these cases" : "Smaller ones are often missed"}
    />
  );
}

export function ExperimentPlan({ plan }: { plan: Schemas["ExperimentPlan"] }) {
  return (
    <>
      {plan.most_runs > 0 && (
        <Stats>
          <Stat label="Candidates" value={plan.candidates.length} hint="Beside the baseline" />
          <Stat label="Cases" value={formatNumber(plan.cases)} />
          <Stat label="Runs, at most" value={formatNumber(plan.most_runs)} />
          <Gain share={plan.detectable_gain} />
        </Stats>
      )}
      <Issues issues={plan.issues} />
    </>
  );
}

export function OptimizationPlan({ plan }: { plan: Schemas["OptimizationPlan"] }) {
  return (
    <>
      {plan.most_runs > 0 && (
        <Stats>
          <Stat label="Training cases" value={formatNumber(plan.train)} hint="To learn from" />
          <Stat label="Validation cases" value={formatNumber(plan.validation)} hint="To pick a leader" />
          <Stat label="Held-out cases" value={formatNumber(plan.held_out)} hint="To confirm it" />
          <Stat
            label="Runs, at most"
            value={formatNumber(plan.most_runs)}
            hint={`${formatNumber(plan.confirmation_runs)} to confirm`}
          />
          <Gain share={plan.detectable_gain} />
        </Stats>
      )}
      <Issues issues={plan.issues} />
    </>
  );
}
