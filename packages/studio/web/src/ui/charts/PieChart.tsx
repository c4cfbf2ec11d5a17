import { formatPercent } from "@/lib/format";
import styles from "./charts.module.css";
import { Legend, seriesColor } from "./Plot";
import { formatValue } from "./scale";

/** There are six colours, so further slices are summed. */
const MOST_SLICES = 6;

export function PieChart({ label, slices }: { label: string; slices: readonly { name: string; value: number }[] }) {
  const sum = (some: typeof slices) => some.reduce((total, slice) => total + slice.value, 0);
  const sorted = slices.filter((slice) => slice.value > 0).sort((a, b) => b.value - a.value);
  const rest = sorted.length > MOST_SLICES ? sorted.splice(MOST_SLICES - 1) : [];
  const shown = rest.length ? [...sorted, { name: `${rest.length} others`, value: sum(rest) }] : sorted;
  const total = sum(shown);
  return (
    <div className={styles.pie}>
      <svg viewBox="-50 -50 100 100" role="img" aria-label={label}>
        {shown.map(({ name, value }, index) => (
          <circle
            key={name}
            r={39}
            fill="none"
            stroke={seriesColor(index)}
            strokeWidth={20}
            pathLength={1}
            strokeDasharray={`${value / total} 1`}
            transform={`rotate(${(sum(shown.slice(0, index)) / total) * 360 - 90})`}
          />
        ))}
      </svg>
      <Legend
        keys={shown.map(({ name, value }, index) => ({
          name,
          color: seriesColor(index),
          value: `${formatValue(value)} (${formatPercent(value / total)})`,
        }))}
      />
    </div>
  );
}
