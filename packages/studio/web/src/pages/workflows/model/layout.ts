/** Where each box stands: left to right by itself, or where the user has put it. */

import { Graph, layout } from "@dagrejs/dagre";
import type { Box, Diagram, Wire } from "./diagram";

export interface Point {
  x: number;
  y: number;
}

/** The top left corner of each box. */
export type Positions = Record<string, Point>;

export interface Layout {
  positions: Map<string, Point>;
  /** The points that a wire passes on its way round other boxes. */
  routes: Map<string, Point[]>;
}

const GAP = { x: 40, y: 48 };
export const LABEL_WIDTH = 150;

export function sizeOf({ kind, optional }: Box): { width: number; height: number } {
  if (kind === "start" || kind === "end") return { width: 72, height: 32 };
  return kind === "empty" && optional ? { width: 136, height: 32 } : { width: 172, height: 60 };
}

/** The wires that close a loop. They are drawn round the boxes, and have no say in where those go. */
function loops({ boxes, wires }: Diagram): Set<Wire> {
  const from = new Map(boxes.map((box) => [box.id, [] as Wire[]]));
  for (const wire of wires) from.get(wire.source)?.push(wire);
  const [found, open, seen] = [new Set<Wire>(), new Set<string>(), new Set<string>()];
  function visit(id: string) {
    seen.add(id);
    open.add(id);
    for (const wire of from.get(id) ?? []) {
      if (wire.back || open.has(wire.target)) found.add(wire);
      else if (!seen.has(wire.target)) visit(wire.target);
    }
    open.delete(id);
  }
  for (const { id } of boxes) if (!seen.has(id)) visit(id);
  return found;
}

function automatic(diagram: Diagram): Layout {
  const graph = new Graph({ multigraph: true });
  graph.setGraph({ rankdir: "LR", ranksep: GAP.x, nodesep: GAP.y, edgesep: 36 });
  // Numbered, since the library keeps ids as an object's keys, and a node may be called `constructor`.
  const keys = new Map(diagram.boxes.map((box, at) => [box.id, `n${at}`]));
  const key = (id: string) => keys.get(id) as string;
  const ends = ({ source, target, id }: Wire) => ({ v: key(source), w: key(target), name: id });
  for (const box of diagram.boxes) graph.setNode(key(box.id), sizeOf(box));
  const backward = loops(diagram);
  const forward = diagram.wires.filter((wire) => !backward.has(wire));
  for (const wire of forward) {
    const size = wire.label ? { width: Math.min(LABEL_WIDTH, wire.label.length * 6.7 + 14), height: 20 } : {};
    graph.setEdge(ends(wire), { ...size, labelpos: "c" });
  }
  // A pattern's members stay in their written order, which crossings could not improve on.
  layout(graph, { disableOptimalOrderHeuristic: !diagram.free });
  // Branches are tried in order, so they should read from the top down. The library may give the mirror image.
  const top = (wire: Wire): number => graph.node(key(wire.target)).y;
  const descent = forward.reduce((sum, wire, at) => {
    const before = forward[at - 1];
    return before?.source === wire.source ? sum + Math.sign(top(wire) - top(before)) : sum;
  }, 0);
  const upright = (y: number) => (diagram.free && descent < 0 ? (graph.graph().height ?? 0) - y : y);
  const positions = diagram.boxes.map(({ id }): [string, Point] => {
    const { x, y, width, height } = graph.node(key(id));
    return [id, { x: Math.round(x - width / 2), y: Math.round(upright(y) - height / 2) }];
  });
  const routes = forward.map((wire): [string, Point[]] => {
    const via: Point[] = graph.edge(ends(wire)).points.slice(1, -1);
    return [wire.id, via.length > 1 ? via.map(({ x, y }) => ({ x, y: upright(y) })) : []];
  });
  return { positions: new Map(positions), routes: new Map(routes) };
}

// Typing in a prompt changes the diagram, but not its shape.
let latest: { shape: string; layout: Layout } | undefined;

export function arrange(diagram: Diagram, saved: Positions = {}): Layout {
  const known = diagram.boxes.filter((box) => Object.hasOwn(saved, box.id));
  if (known.length) return around(diagram, new Map(known.map(({ id }) => [id, saved[id] as Point])));
  const shape = JSON.stringify([
    diagram.boxes.map((box) => [box.id, sizeOf(box).width]),
    diagram.wires.map((wire) => [wire.id, Math.min(wire.label?.length ?? 0, 21)]),
  ]);
  if (latest?.shape !== shape) latest = { shape, layout: automatic(diagram) };
  return latest.layout;
}

/** Puts each box that has no place yet after the one that leads to it, and makes room there. */
function around({ boxes, wires }: Diagram, positions: Map<string, Point>): Layout {
  const sizes = new Map(boxes.map((box) => [box.id, sizeOf(box)]));
  const rect = (id: string) => ({ x: 0, y: 0, width: 0, height: 0, ...sizes.get(id), ...positions.get(id) });
  for (const box of boxes.filter(({ id }) => !positions.has(id))) {
    const { width, height } = sizeOf(box);
    const before = wires.find((wire) => wire.target === box.id && positions.has(wire.source));
    const from = rect(before?.source ?? ([...positions.keys()][0] as string));
    const spot = { x: from.x + from.width + GAP.x, y: from.y + (from.height - height) / 2 };
    const onward = wires.filter((wire) => wire.source === box.id && positions.has(wire.target));
    const nearest = Math.min(...onward.map((wire) => rect(wire.target).x).filter((x) => x > from.x));
    const shift = before ? spot.x + width + GAP.x - nearest : 0;
    for (const [id, { x, y }] of positions) if (shift > 0 && x >= nearest) positions.set(id, { x: x + shift, y });
    const isInTheWay = (other: Rect) =>
      other.x < spot.x + width && spot.x < other.x + other.width && Math.abs(other.y - spot.y) < 76;
    while ([...positions.keys()].map(rect).some(isInTheWay)) spot.y += 52;
    positions.set(box.id, spot);
  }
  const rects = boxes.map(({ id }) => rect(id));
  return {
    positions,
    routes: new Map(wires.map((wire) => [wire.id, detour(rect(wire.source), rect(wire.target), rects)])),
  };
}

type Rect = Point & ReturnType<typeof sizeOf>;

/** A way over or under the boxes that stand between the ends of a wire. */
function detour(source: Rect, target: Rect, rects: Rect[]): Point[] {
  const [left, from, to] = [source.x + source.width, source.y + source.height / 2, target.y + target.height / 2];
  const heightAt = (x: number) => from + ((to - from) * (1 - Math.cos((Math.PI * (x - left)) / (target.x - left)))) / 2;
  const blocking = rects.filter(({ x, y, width, height }) => {
    if (x <= left || x + width >= target.x) return false;
    const passes = [heightAt(x), heightAt(x + width)];
    return Math.max(...passes) > y - 20 && Math.min(...passes) < y + height + 10;
  });
  if (!blocking.length) return [];
  const over = Math.min(...blocking.map(({ y }) => y)) - 26;
  const under = Math.max(...blocking.map(({ y, height }) => y + height)) + 18;
  const y = from + to < over + under ? over : under;
  const xs = blocking.flatMap(({ x, width }) => [x, x + width]);
  return [
    { x: Math.min(...xs), y },
    { x: Math.max(...xs), y },
  ];
}
