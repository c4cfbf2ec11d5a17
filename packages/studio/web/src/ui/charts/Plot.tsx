import { type KeyboardEvent, type ReactNode, useLayoutEffect, useRef, useState } from "react";
import styles from "./charts.module.css";
import type { Scale } from "./scale";

export const seriesColor = (index: number) => `var(--series-${(index % 6) + 1})`;

export interface Key {
  name: string;
  color: string;
  value?: string;
}

export function Legend({ keys }: { keys: Key[] }) {
  return (
    <ul className={styles.legend}>
      {keys.map(({ name, color, value }) => (
        <li key={name}>
          <i style={{ background: color }} />
          <span className="truncate">{name}</span>
          {value && <b className="number">{value}</b>}
        </li>
      ))}
    </ul>
  );
}

/** The area inside the axes, in pixels. */
export interface Area {
  left: number;
  width: number;
  top: number;
  bottom: number;
  y: (value: number) => number;
}

interface PlotProps {
  label: string;
  height: number;
  y: Scale;
  formatY: (value: number) => string;
  titles?: { x: string; y: string };
  /** How many items the arrow keys move through. */
  count: number;
  /** The item under the pointer. */
  itemAt: (area: Area, x: number, y: number) => number | undefined;
  tip: (area: Area, item: number) => { x: number; title: string; content: ReactNode };
  onChoose?: (item: number) => void;
  children: (area: Area, active: number | undefined) => ReactNode;
}

/** Axes, and a tooltip that follows the pointer or the arrow keys and is read out. */
export function Plot({ label, height, y, formatY, titles, count, itemAt, tip, onChoose, children }: PlotProps) {
  const box = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  const [chosen, setActive] = useState<number>();
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);

  const left = 14 + 6.6 * Math.max(...y.ticks.map((tick) => formatY(tick).length));
  const [top, bottom] = titles ? [28, height - 42] : [10, height - 24];
  const area: Area = {
    left,
    width: Math.max(width - left - 20, 1),
    top,
    bottom,
    y: (value) => bottom - y.share(value) * (bottom - top),
  };
  const active = chosen !== undefined && chosen < count ? chosen : undefined;
  const shown = active === undefined ? undefined : tip(area, active);

  function move(event: KeyboardEvent) {
    if (event.key === "Enter" && active !== undefined) onChoose?.(active);
    const to = { ArrowRight: (active ?? -1) + 1, ArrowLeft: (active ?? count) - 1, Home: 0, End: count - 1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    setActive(Math.max(0, Math.min(count - 1, to)));
  }
  return (
    <div ref={box} className={styles.plot} style={{ height }}>
      <svg
        width={width}
        height={height}
        role="img"
        aria-label={`${label}. The arrow keys read its values.`}
        tabIndex={0}
        style={{ cursor: onChoose && shown ? "pointer" : undefined }}
        onKeyDown={move}
        onClick={() => active !== undefined && onChoose?.(active)}
        onBlur={() => setActive(undefined)}
        onPointerLeave={() => setActive(undefined)}
        onPointerMove={(event) => {
          const corner = event.currentTarget.getBoundingClientRect();
          setActive(itemAt(area, event.clientX - corner.left, event.clientY - corner.top));
        }}
      >
        {y.ticks.map((tick) => (
          <g key={tick} transform={`translate(${left} ${Math.round(area.y(tick)) + 0.5})`}>
            <line x2={area.width} className={styles.rule} />
            <text x={-8} dy="0.32em" textAnchor="end">
              {formatY(tick)}
            </text>
          </g>
        ))}
        {titles && (
          <>
            <text y={12}>{titles.y}</text>
            <text x={left + area.width / 2} y={height - 4} textAnchor="middle">
              {titles.x}
            </text>
          </>
        )}
        {children(area, active)}
      </svg>
      <div aria-live="polite">
        {shown && (
          <div
            className={styles.tip}
            style={shown.x > width / 2 ? { right: width - shown.x + 14 } : { left: shown.x + 14 }}
          >
            <strong>{shown.title}</strong>
            {shown.content}
          </div>
        )}
      </div>
    </div>
  );
}
