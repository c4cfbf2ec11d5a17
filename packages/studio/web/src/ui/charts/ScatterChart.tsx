import { Facts } from "../Card";
import styles from "./charts.module.css";
import { type Area, Legend, Plot, seriesColor } from "./Plot";
import { formatValue, scaleOf } from "./scale";

export interface Point {
  id: string;
  label: string;
  x: number;
  y: number;
  /** Points of one group share a colour, and a line in the legend. */
  group?: string;
  /** Drawn larger, with a ring and its label. */
  marked?: boolean;
}

const MOST_LETTERS = 32;

interface Axis {
  title: string;
  format?: (value: number) => string;
}

interface ScatterChartProps {
  label: string;
  points: readonly Point[];
  x: Axis;
  y: Axis;
  /** Joined by a dashed line, such as a Pareto front. */
  line?: readonly { x: number; y: number }[];
  onSelect?: (point: Point) => void;
  height?: number;
}

export function ScatterChart({ label, x, y, line, onSelect, height = 280, ...props }: ScatterChartProps) {
  const groups = [...new Set(props.points.flatMap((point) => point.group ?? []))];
  const points = props.points.toSorted((a, b) => a.x - b.x);
  const [formatX, formatY] = [x.format ?? formatValue, y.format ?? formatValue];
  const across = scaleOf(points.map((point) => point.x));
  const left = (area: Area, value: number) => area.left + across.share(value) * area.width;

  function nearest(area: Area, atX: number, atY: number) {
    const distances = points.map((point) => Math.hypot(left(area, point.x) - atX, area.y(point.y) - atY));
    const least = distances.reduce((a, b) => Math.min(a, b), 32);
    return least < 32 ? distances.indexOf(least) : undefined;
  }

  function tip(area: Area, index: number) {
    const point = points[index] as Point;
    const content = <Facts facts={{ [x.title]: formatX(point.x), [y.title]: formatY(point.y) }} />;
    return { x: left(area, point.x), title: point.label, content };
  }

  return (
    <div className="stack tight">
      <Plot
        label={label}
        height={height}
        y={scaleOf(points.map((point) => point.y))}
        formatY={formatY}
        titles={{ x: x.title, y: y.title }}
        count={points.length}
        itemAt={nearest}
        tip={tip}
        onChoose={onSelect && ((index) => onSelect(points[index] as Point))}
      >
        {(area, active) => (
          <>
            {across.ticks.map((tick) => (
              <text key={tick} x={left(area, tick)} y={area.bottom + 18} textAnchor="middle">
                {formatX(tick)}
              </text>
            ))}
            {line && (
              <polyline
                className={styles.front}
                points={line.map((at) => `${left(area, at.x)},${area.y(at.y)}`).join(" ")}
              />
            )}
            {points.map((point, index) => (
              <circle
                key={point.id}
                cx={left(area, point.x)}
                cy={area.y(point.y)}
                r={point.marked || index === active ? 7 : 5}
                fill={seriesColor(Math.max(0, groups.indexOf(point.group ?? "")))}
                stroke={point.marked ? "var(--text)" : "var(--surface)"}
                strokeWidth={1.5}
              />
            ))}
            {points
              .filter((point) => point.marked)
              .map((point) => {
                const side = across.share(point.x) > 0.5 ? -1 : 1;
                return (
                  <text
                    key={point.id}
                    x={left(area, point.x) + side * 12}
                    y={area.y(point.y) - 7}
                    textAnchor={side < 0 ? "end" : "start"}
                  >
                    {point.label.length > MOST_LETTERS ? `${point.label.slice(0, MOST_LETTERS)}…` : point.label}
                  </text>
                );
              })}
          </>
        )}
      </Plot>
      {groups.length > 1 && <Legend keys={groups.map((name, index) => ({ name, color: seriesColor(index) }))} />}
    </div>
  );
}
