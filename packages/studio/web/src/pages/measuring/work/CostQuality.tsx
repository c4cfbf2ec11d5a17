import type { Schemas } from "@/api/client";
import { formatDollars, formatPercent, formatTokens } from "@/lib/format";
import { Card } from "@/ui";
import { type Point, ScatterChart } from "@/ui/charts";

type Entry = Omit<Point, "x" | "y"> & { metrics: Schemas["Metrics"] | null };

/** Plots tokens in place of dollars if a price is unknown, so that nothing looks free. */
export function CostQuality({
  entries,
  note,
  onSelect,
}: {
  entries: Entry[];
  note?: string;
  onSelect: (id: string) => void;
}) {
  // Groups take their colours in order, so the baseline and the best come first and always look the same.
  const rank = ({ group, marked }: Entry) => (group === "Baseline" ? 0 : marked ? 1 : 2);
  const scored = entries.filter(({ metrics }) => metrics?.score != null).sort((a, b) => rank(a) - rank(b));
  const isPriced = scored.every(({ metrics }) => metrics?.cost != null);
  const points = scored.flatMap(({ metrics, ...point }) => {
    const [x, y] = [isPriced ? metrics?.cost : metrics?.tokens, metrics?.score];
    return x == null || y == null ? [] : { ...point, x, y };
  });
  if (points.length === 0) return null;
  const front: Point[] = [];
  for (const point of points.toSorted((a, b) => a.x - b.x || b.y - a.y)) {
    if (point.y > (front.at(-1)?.y ?? -1)) front.push(point);
  }
  const notes = [
    front.length > 1 && "The line joins those that nothing cheaper beats.",
    !isPriced && "A model has no price, so tokens stand for cost.",
    note,
  ];
  return (
    <Card title="Cost against quality">
      <ScatterChart
        label="Cost against quality"
        points={points}
        line={front}
        x={
          isPriced
            ? { title: "Cost per case", format: formatDollars }
            : { title: "Tokens per case", format: formatTokens }
        }
        y={{ title: "Score", format: formatPercent }}
        onSelect={({ id }) => onSelect(id)}
      />
      {notes.some(Boolean) && <p className="muted small">{notes.filter(Boolean).join(" ")}</p>}
    </Card>
  );
}
