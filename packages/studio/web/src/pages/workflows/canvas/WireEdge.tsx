import { BaseEdge, type Edge, type EdgeProps, getSmoothStepPath, Position } from "@xyflow/react";
import { memo } from "react";
import type { Wire } from "../model/diagram";
import { LABEL_WIDTH, type Point } from "../model/layout";
import type { Mark } from "./BoxNode";
import styles from "./canvas.module.css";

export type WireEdgeType = Edge<{ wire: Wire; via?: Point[]; mark?: Mark }, "wire">;

const LETTER = 6.7;

function forward(points: Point[]): [string, number, number] {
  const curves = points.map(({ x, y }, at) => {
    const from = points[at - 1];
    return from ? `C${(from.x + x) / 2},${from.y} ${(from.x + x) / 2},${y} ${x},${y}` : `M${x},${y}`;
  });
  const [a, b] = [points[(points.length - 1) >> 1], points[points.length >> 1]] as [Point, Point];
  return [curves.join(" "), (a.x + b.x) / 2, (a.y + b.y) / 2];
}

export const WireEdge = memo(function WireEdge({ data, ...edge }: EdgeProps<WireEdgeType>) {
  const { sourceX, sourceY, targetX, targetY } = edge;
  const ends = { sourceX, sourceY, targetX, targetY, sourcePosition: Position.Right, targetPosition: Position.Left };
  const via = data?.via?.filter(({ x }) => x > sourceX && x < targetX) ?? [];
  // A wire that goes back runs in the lane below the box that it returns to.
  const [path, x, y] =
    targetX < sourceX
      ? getSmoothStepPath({ ...ends, centerY: targetY + 52, offset: 14, borderRadius: 10 })
      : forward([{ x: sourceX, y: sourceY }, ...via, { x: targetX - 8, y: targetY }]);
  const label = data?.wire.label?.replace(/\s+/g, " ") ?? "";
  const room = Math.floor(((targetX < sourceX ? sourceX - targetX : LABEL_WIDTH) - 14) / LETTER);
  const shown = label.length > room ? `${label.slice(0, Math.max(room - 1, 6))}…` : label;
  const width = shown.length * LETTER + 12;
  return (
    <g className={styles.wire} data-dashed={data?.wire.dashed || undefined} data-status={data?.mark?.status}>
      {(label || data?.mark) && <title>{data?.mark?.note ?? label}</title>}
      <BaseEdge path={path} />
      <polygon points={`${targetX - 8},${targetY - 4} ${targetX},${targetY} ${targetX - 8},${targetY + 4}`} />
      {label && (
        <g transform={`translate(${x} ${y})`} className={styles.label}>
          <rect x={-width / 2} y={-10} width={width} height={20} rx={5} />
          <text>{shown}</text>
        </g>
      )}
    </g>
  );
});
