/** What the canvas draws. */

import { asText, getIn, has, type Mapping, type Path } from "./data";

export const START = "START";
export const END = "END";

/** Members of one role, in order. */
export interface Group {
  path: Path;
  keys: (string | number)[];
  /** Whether a member is a mapping's value, under a key of its own. */
  keyed: boolean;
  /** What one member is called. */
  noun: string;
  /** Makes the record that holds a new member, where members are not bare names. */
  record?: (member: string, number: number) => Mapping;
}

export interface Place {
  group: Group;
  index: number;
}

export interface Box {
  id: string;
  /** An `empty` box is a role to fill, or the offer of one more; a `step` is the pattern's own work. */
  kind: "start" | "end" | "agent" | "tool" | "workflow" | "unknown" | "empty" | "step";
  title: string;
  role?: string;
  detail?: string;
  /** The agent, workflow or tool that it runs. */
  member?: string;
  /** Where it is written: a graph's node, or the name in a role. */
  path?: Path;
  /** Its place among its peers. An empty box's index is one past the last. */
  place?: Place;
  /** The team, layer or board entry that it belongs to. */
  record?: Place;
  /** The workflow runs without it. */
  optional?: boolean;
  approval?: boolean;
  over?: string;
}

export interface Wire {
  id: string;
  source: string;
  target: string;
  label?: string;
  /** Taken only sometimes. */
  dashed?: boolean;
  /** It returns to an earlier stage. */
  back?: boolean;
  /** The index of its branch, in a graph. */
  branch?: number;
}

export interface Diagram {
  /** Whether it is wired freely, or has its pattern's shape. */
  free: boolean;
  boxes: Box[];
  wires: Wire[];
}

export const terminals = (): [Box, Box] => [
  { id: START, kind: "start", title: "Start" },
  { id: END, kind: "end", title: "End" },
];

/** A name means the agent, or else the workflow. */
export function describeMember(data: Mapping, member: string): Pick<Box, "kind" | "member" | "detail"> {
  if (has(data.agents, member)) {
    const field = (key: string) => asText(getIn(data, ["agents", member, key]));
    return { kind: "agent", member, detail: (field("description") || field("prompt")).slice(0, 120) };
  }
  if (!has(data.workflows, member)) return { kind: "unknown", member, detail: "Not defined" };
  return { kind: "workflow", member, detail: patternTitle(asText(getIn(data, ["workflows", member, "pattern"]))) };
}

export function patternTitle(pattern: string): string {
  const special = new Map([
    ["react", "ReAct"],
    ["fan_out_fan_in", "Fan-out, fan-in"],
  ]);
  return special.get(pattern) ?? pattern.charAt(0).toUpperCase() + pattern.slice(1).replaceAll("_", " ");
}
