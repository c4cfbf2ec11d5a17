import type { ReactNode } from "react";
import styles from "./charts.module.css";
import { type Area, Legend, Plot, seriesColor } from "./Plot";
import { formatValue, scaleOf } from "./scale";

export interface Series {
  name: string;
  /** One for each category. `null` is unknown, and is not drawn. */
  values: readonly (number | null)[];
  color?: string;
}

interface SeriesChartProps {
  label: string;
  /** Along the x axis: days, names. */
  categories: readonly string[];
  series: readonly Series[];
  kind?: "bar" | "stacked" | "line" | "area" | "dots";
  format?: (value: number) => string;
  /** A further line in a category's tooltip. */
  note?: (index: number) => ReactNode;
  height?: number;
}

/** Bars, stacked bars or lines over categories. */
export function SeriesChart(props: SeriesChartProps) {
  const { label, categories, kind = "bar", format = formatValue, note, height = 220 } = props;
  const series = props.series.map((each, index) => ({ ...each, color: each.color ?? seriesColor(index) }));
  const count = categories.length;
  const below = (layer: number, index: number) =>
    kind === "stacked" ? series.slice(0, layer).reduce((sum, each) => sum + (each.values[index] ?? 0), 0) : 0;
  const tops = series.flatMap((each, layer) => each.values.map((value, index) => below(layer, index) + (value ?? 0)));
  const band = (area: Area) => area.width / Math.max(count, 1);
  const centre = (area: Area, index: number) => area.left + band(area) * (index + 0.5);

  // One path for each series, so that thousands of values stay cheap.
  function bars(area: Area, { values }: Series, layer: number) {
    const lanes = kind === "stacked" ? 1 : series.length;
    const width = Math.min((band(area) * 0.72) / lanes, 44);
    const shift = ((layer % lanes) - lanes / 2) * width;
    const bar = (value: number | null, index: number) => {
      if (!value) return "";
      const base = below(layer, index);
      return `M${centre(area, index) + shift} ${area.y(base)}V${area.y(base + value)}h${width}V${area.y(base)}z`;
    };
    return values.map(bar).join("");
  }

  function line(area: Area, { values, color }: Series) {
    const known = values.flatMap((value, index) =>
      value === null ? [] : [{ x: centre(area, index), y: area.y(value) }],
    );
    const points = known.map(({ x, y }) => `${x} ${y}`);
    if (points.length === 0) return null;
    const under = `M${known[0]?.x} ${area.y(0)}L${points.join("L")}V${area.y(0)}z`;
    return (
      <g strokeLinecap="round" strokeLinejoin="round">
        {kind === "area" && <path d={under} fill={color} opacity={0.16} />}
        {kind !== "dots" && <path d={`M${points.join("L")}`} fill="none" stroke={color} strokeWidth={2} />}
        {(kind === "dots" || points.length <= 40) && (
          <path d={`M${points.join("h0M")}h0`} stroke={color} strokeWidth={6} />
        )}
      </g>
    );
  }

  function names(area: Area) {
    const longest = Math.min(
      16,
      categories.reduce((most, name) => Math.max(most, name.length), 1),
    );
    const every = Math.ceil((longest * 6.6 + 16) / band(area));
    return categories.map(
      (name, index) =>
        index % every === 0 && (
          <text key={centre(area, index)} x={centre(area, index)} y={area.bottom + 17} textAnchor="middle">
            {name.length > 16 ? `${name.slice(0, 15)}…` : name}
          </text>
        ),
    );
  }

  function tip(area: Area, index: number) {
    const keys = series.flatMap(({ name, color, values: { [index]: value } }) =>
      kind === "stacked" && value === 0 ? [] : [{ name, color, value: value == null ? "unknown" : format(value) }],
    );
    const content = (
      <>
        <Legend keys={keys} />
        {note?.(index)}
      </>
    );
    return { x: centre(area, index), title: categories[index] ?? "", content };
  }

  return (
    <div className="stack tight">
      <Plot
        label={label}
        height={height}
        y={scaleOf([0, ...tops])}
        formatY={format}
        count={count}
        itemAt={(area, x) => (x < area.left ? undefined : Math.floor((x - area.left) / band(area)))}
        tip={tip}
      >
        {(area, active) => (
          <>
            {active !== undefined && (
              <rect
                className={styles.band}
                x={area.left + band(area) * active}
                y={area.top}
                width={band(area)}
                height={area.bottom - area.top}
              />
            )}
            {series.map((each, layer) => (
              <g key={each.name}>
                {kind !== "bar" && kind !== "stacked" ? (
                  line(area, each)
                ) : (
                  <path d={bars(area, each, layer)} fill={each.color} />
                )}
              </g>
            ))}
            {names(area)}
          </>
        )}
      </Plot>
      <Legend keys={series} />
    </div>
  );
}
