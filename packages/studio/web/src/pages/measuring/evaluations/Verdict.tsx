import type { Schemas } from "@/api/client";
import { formatDollars, formatDuration, formatPercent, formatTokens, plural } from "@/lib/format";
import { Notice, Stat, Stats, type Tone } from "@/ui";
import { formatP, points, signed } from "../values";
import type { Comparison } from "../work/work";

const LOOKS: Record<Comparison["verdict"], [Tone, string]> = {
  better: ["success", "The candidate is better."],
  worse: ["danger", "The candidate is worse."],
  inconclusive: ["info", "Neither is clearly better."],
};

export function describeInterval({ interval }: Schemas["MetricChange"]): string {
  return `${interval.map(points).join(" to ")} points`;
}

/** The paired test, in plain words. */
export function Verdict({ comparison }: { comparison: Comparison }) {
  const { verdict, score, cases, improvements, regressions, unpaired, alpha } = comparison;
  if (!score) return <Notice tone="warning">No case has a score in both, so there is nothing to compare.</Notice>;
  const [tone, headline] = LOOKS[verdict];
  const p = formatP(Math.min(1, 2 * Math.min(score.p_higher, score.p_lower)));
  const evidence =
    improvements + regressions === 0
      ? `All ${plural(cases, "case")} scored the same.`
      : `Of ${plural(cases, "case")}, ${improvements} improved and ${regressions} regressed, which ${verdict === "inconclusive" ? "could be chance" : "is unlikely to be chance"} (${p}).`;
  return (
    <Notice tone={tone}>
      <strong>{headline}</strong> {evidence} The true change in score is probably {describeInterval(score)} (
      {formatPercent(1 - alpha)} interval).
      {unpaired > 0 && ` ${plural(unpaired, "case")} could not be paired.`}
    </Notice>
  );
}

function Change({
  label,
  change,
  format,
  missing = "–",
}: {
  label: string;
  change: Schemas["MetricChange"] | null;
  format: (value: number) => string;
  missing?: string;
}) {
  if (!change) return <Stat label={label} value={missing} />;
  const { baseline, candidate, difference } = change;
  const relative = baseline ? ` (${signed(difference / baseline, formatPercent)})` : "";
  return (
    <Stat
      label={label}
      value={format(candidate)}
      hint={format(baseline) === format(candidate) ? "No change" : `Was ${format(baseline)}${relative}`}
    />
  );
}

/** The candidate's figures, each beside the baseline's. */
export function Changes({ comparison }: { comparison: Comparison }) {
  const { score, improvements, regressions } = comparison;
  if (!score) return null;
  return (
    <Stats>
      <Stat
        label="Score"
        value={formatPercent(score.candidate)}
        hint={`Was ${formatPercent(score.baseline)} (${points(score.difference)} points)`}
      />
      <Stat
        label="Improved"
        value={improvements}
        tone={improvements ? "success" : undefined}
        hint={`Of ${plural(comparison.cases, "case")}`}
      />
      <Stat
        label="Regressed"
        value={regressions}
        tone={regressions ? "danger" : undefined}
        hint={`Of ${plural(comparison.cases, "case")}`}
      />
      <Change label="Cost per case" change={comparison.cost} format={formatDollars} missing="unknown" />
      <Change label="Tokens per case" change={comparison.tokens} format={(count) => formatTokens(Math.round(count))} />
      <Change label="Latency per case" change={comparison.seconds} format={formatDuration} />
    </Stats>
  );
}
