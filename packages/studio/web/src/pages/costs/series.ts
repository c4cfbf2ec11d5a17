import type { Schemas } from "@/api/client";
import { formatDollars } from "@/lib/format";
import type { Series } from "@/ui/charts";

type Report = Schemas["UsageReport"];
type Spend = Report["total"];

const MOST_SERIES = 5;
const hours = new Intl.DateTimeFormat(undefined, { weekday: "short", hour: "numeric" });
const days = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

export const MEASURES = {
  cost: (spend: Spend) => spend.cost,
  tokens: (spend: Spend) => spend.input_tokens + spend.output_tokens,
  calls: (spend: Spend) => spend.calls,
};
export type Measure = keyof typeof MEASURES;

/** A sum that leaves out calls with no price says so. */
export function formatSpend({ cost, calls, unpriced_calls }: Spend): string {
  if (unpriced_calls === 0) return formatDollars(cost);
  return unpriced_calls === calls ? formatDollars(null) : `${formatDollars(cost)} + unknown`;
}

/** Every hour or day of the report, with a series for each of the largest agents or models. */
export function overTime(report: Report, by: "agent" | "model", measure: Measure) {
  const step = report.interval === "hour" ? 3_600_000 : 86_400_000;
  const first = Math.floor(Date.parse(report.since) / step);
  const length = Math.ceil(Date.parse(report.until) / step) - first;
  const amount = MEASURES[measure];
  const ranked = report[`by_${by}`].filter(amount).sort((a, b) => amount(b) - amount(a));
  const named = ranked.slice(0, ranked.length > MOST_SERIES + 1 ? MOST_SERIES : undefined).map((each) => each.name);
  const zeros = () => Array<number>(length).fill(0);
  const [values, others, unpriced] = [new Map(named.map((name) => [name, zeros()])), zeros(), zeros()];
  for (const bucket of report.buckets) {
    const index = Math.floor(Date.parse(bucket.start) / step) - first;
    const sums = values.get(bucket[by]) ?? others;
    sums[index] = (sums[index] ?? 0) + amount(bucket);
    unpriced[index] = (unpriced[index] ?? 0) + bucket.unpriced_calls;
  }
  const series: Series[] = [...values].map(([name, values]) => ({ name, values }));
  if (others.some(Boolean)) series.push({ name: "All others", values: others, color: "var(--border-strong)" });
  const format = report.interval === "hour" ? hours : days;
  return { series, unpriced, categories: zeros().map((_, index) => format.format((first + index) * step)) };
}
