/** The journal records calls. The agents and patterns around them are worked out from their ids and paths. */

import type { Schemas } from "@/api/client";
import { isMoving, type RunStep, type RunSummary, tokensOf } from "./run";
import type { Span } from "./steps/tree";

export interface RunSpan extends Span {
  run: RunSummary;
  step?: RunStep;
  question?: Schemas["RunQuestion"];
}

interface Happenings {
  steps: readonly RunStep[];
  active?: readonly Schemas["Activity"][];
  pending?: readonly Schemas["RunQuestion"][];
}

export const ROOT = "run";
const above = (address: string) => address.slice(0, Math.max(0, address.lastIndexOf("/")));

/** `prefix` keeps the ids of several runs apart in one tree. */
export function spansOf(run: RunSummary, { steps, active = [], pending = [] }: Happenings, prefix = ""): RunSpan[] {
  const spans = new Map<string, RunSpan>();
  const start = Date.parse(run.started ?? run.created);
  const end = run.ended ? Date.parse(run.ended) : undefined;
  const root = {
    id: prefix + ROOT,
    parent: null,
    kind: "run",
    name: run.workflow,
    status: run.status,
    start,
    end,
    run,
  };
  spans.set(root.id, root);

  /** The scopes whose ids are known, with how many names their paths have, their own included. */
  const depths = new Map<string, number>();
  const places: { span: RunSpan; address: string; path: readonly string[] }[] = [];
  const groups = new Set<RunSpan>();
  const latestAgent = new Map<string, string>();
  function add(address: string, path: readonly string[], own: Omit<RunSpan, "id" | "parent" | "run">) {
    const span: RunSpan = { id: prefix + address, parent: root.id, run, ...own };
    spans.set(span.id, span);
    depths.set(address, path.length + (own.kind === "attempt" ? 0 : 1));
    places.push({ span, address, path });
    return span;
  }
  function addAgent(address: string, path: readonly string[], start: number) {
    if (depths.has(address) || path.length === 0) return;
    groups.add(add(address, path.slice(0, -1), { kind: "agent", name: path.at(-1) ?? "", status: "done", start }));
    latestAgent.set(path.join("\n"), address);
  }

  const moving = isMoving(run);
  for (const step of steps) {
    const start = Date.parse(step.started);
    const usage = step.kind === "model" ? step.usage : null;
    const unfinished = moving ? "running" : "unfinished";
    const status = step.status === "started" ? unfinished : step.error ? "failed" : step.status;
    const end = start + step.duration_seconds * 1000;
    const tokens = usage ? tokensOf(usage) : 0;
    add(step.id, step.path, {
      kind: step.kind,
      name: step.name,
      status,
      start,
      end,
      tokens,
      cost: run.simulated ? 0 : usage?.cost,
      step,
    });
  }
  const calls = moving ? active.filter((each) => each.kind !== "pattern" && each.kind !== "agent") : [];
  for (const { id, path, kind, name, started } of calls)
    if (!depths.has(id)) add(id, path, { kind, name, status: "running", start: Date.parse(started), end: Date.now() });
  for (const { span, address, path } of [...places])
    if (span.kind === "model") addAgent(above(address), path, span.start);
  for (const question of pending) {
    const { id, path, tool, kind, asked } = question;
    const agent = latestAgent.get(path.join("\n")) ?? latestAgent.get(path.slice(0, -1).join("\n"));
    const own = { kind: "question", name: tool ?? kind, status: "waiting", start: Date.parse(asked), question };
    add(`${agent ?? ""}/${id}`, tool && path.at(-1) === tool ? path.slice(0, -1) : path, own);
  }

  for (const { span, address, path } of places) {
    let scope = above(address);
    while (scope && !depths.has(scope)) scope = above(scope);
    let parent = scope ? prefix + scope : root.id;
    // The outermost pattern is the run itself.
    for (const name of path.slice(depths.get(scope) ?? (path[0] === run.workflow ? 1 : 0))) {
      const id = `${parent}/${name}`;
      const group = spans.get(id) ?? { id, parent, kind: "pattern", name, status: "done", start: span.start, run };
      group.start = Math.min(group.start, span.start);
      spans.set(id, group);
      groups.add(group);
      parent = id;
    }
    span.parent = parent;
  }

  // A group is under way while anything in it is, and otherwise ended as its last step did.
  const ended = places.map((place) => place.span).filter((span) => !groups.has(span));
  for (const { status, parent } of ended) {
    for (let group = spans.get(parent ?? ""); group && groups.has(group); group = spans.get(group.parent ?? ""))
      if (group.status !== "running") group.status = status === "inherited" ? "done" : status;
  }
  return [...spans.values()];
}
