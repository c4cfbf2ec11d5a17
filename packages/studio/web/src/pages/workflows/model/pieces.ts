/** What the library holds, and what becomes of each piece on the canvas. */

import { asMapping, asNames, EditError, equal, freeName, getIn, has, type Mapping, setIn } from "./data";
import { type Box, type Diagram, END, START } from "./diagram";
import * as graphs from "./graph";
import { reach } from "./members";
import { diagramOf } from "./shapes";
import { addMember, emptySlot, fillSlot } from "./slots";

export type Piece =
  | { kind: "agent" | "workflow" | "tool"; name: string }
  | { kind: "new" | "each" | "approval" | "branch"; name?: undefined };

/** Where a piece goes: by a click, next to what is selected; by a drop, onto what is under the pointer. */
export interface Aim {
  id?: string;
  dropped?: boolean;
}

interface Placed {
  data: Mapping;
  /** The box or wire to select. */
  id?: string;
}

const BLANK_AGENT = { prompt: "You are a helpful assistant." };

export const graphPath = (workflow: string) => ["workflows", workflow, "graph"];

export function editGraph(data: Mapping, workflow: string, change: (graph: Mapping) => Mapping): Mapping {
  return setIn(data, graphPath(workflow), change(asMapping(getIn(data, graphPath(workflow)))));
}

/** A new agent, under a name that neither the draft nor its project has. */
function newAgent(data: Mapping, project: Mapping, wanted = "agent"): { data: Mapping; name: string } {
  const isTaken = (name: string) => [data, project].some((each) => has(each.agents, name) || has(each.workflows, name));
  const name = freeName(wanted.replace(/\W+/g, "_"), isTaken);
  return { name, data: setIn(data, ["agents", name], BLANK_AGENT) };
}

export function place(data: Mapping, project: Mapping, workflow: string, piece: Piece, aim: Aim): Placed {
  const diagram = diagramOf(data, workflow, true);
  return (diagram.free ? placeInGraph : placeInSlot)(data, project, workflow, diagram, piece, aim);
}

type Placing = (data: Mapping, project: Mapping, workflow: string, diagram: Diagram, piece: Piece, aim: Aim) => Placed;

const placeInGraph: Placing = (data, project, workflow, { boxes, wires }, piece, aim) => {
  const graph = asMapping(getIn(data, graphPath(workflow)));
  const box = boxes.find(({ id }) => id === aim.id);
  const wire = wires.find(({ id }) => id === aim.id);
  const result = (next: Mapping, id: string, of = data) => ({ data: setIn(of, graphPath(workflow), next), id });

  if (piece.kind === "branch") {
    const source = box?.path ? box.id : wire?.source;
    if (!source || source === START) throw new EditError("Choose the node to branch from first.");
    const link = { source, branch: graphs.branchesOf(graph, source).length, target: wire?.target ?? END };
    const when = `${source} != null`;
    const isPlain = wire && wire.branch === undefined;
    const next = isPlain
      ? graphs.makeConditional(graph, wire, when)
      : graphs.addBranch(graph, source, when, link.target);
    return result(next, graphs.wireId(link));
  }
  const extra =
    piece.kind === "each" ? { over: "input.split(',')" } : piece.kind === "approval" ? { approval: true } : {};
  if (box?.path && Object.keys(extra).length) {
    const node = asMapping(getIn(data, box.path));
    return result(
      setIn(graph, ["nodes", box.id], { ...node, ...extra, ...(node.over ? { over: node.over } : {}) }),
      box.id,
    );
  }

  const member = piece.name === undefined ? newAgent(data, project) : { data, name: piece.name };
  const name = graphs.nodeNameFor(graph, member.name);
  const runs = piece.kind === "tool" ? { tool: member.name } : name === member.name ? {} : { run: member.name };
  const last = wires.findLast(({ target, branch }) => target === END && branch === undefined);
  const at = wire ?? (box && box.id !== END ? { source: box.id } : aim.dropped && !box ? undefined : last);
  return result(graphs.addNode(graph, name, { ...runs, ...extra }, at), name, member.data);
};

const placeInSlot: Placing = (data, project, workflow, { boxes }, piece, aim) => {
  const aimed = boxes.find((box) => box.id === aim.id && (box.path || box.place));
  if (piece.kind === "tool") {
    if (aimed?.kind !== "agent") throw new EditError("Choose the agent that gets this tool first.");
    const path = ["agents", aimed.title, "tools"];
    return { data: setIn(data, path, [...new Set([...asNames(getIn(data, path)), piece.name])]), id: aimed.id };
  }
  const empty = boxes.filter((box) => box.kind === "empty");
  const slot = aimed ?? empty.find((box) => !box.optional) ?? empty.find((box) => box.place) ?? empty[0];
  if (!slot) throw new EditError("Every role is filled. Choose the one to replace first.");
  const member = piece.name === undefined ? newAgent(data, project, slot.role) : { data, name: piece.name };
  const next =
    slot.member && slot.place && !aim.dropped
      ? addMember(member.data, slot.place.group, member.name, slot.place.index + 1)
      : fillSlot(member.data, slot, member.name);
  const isNew = ({ id, member: name }: Box) => !boxes.some((box) => box.id === id && box.member === name);
  const filled = diagramOf(next, workflow, true).boxes.find((box) => box.member === member.name && isNew(box));
  return { data: next, id: filled?.id ?? slot.id };
};

/** Removes the boxes and wires with these ids. A new agent that was never edited goes with its last box. */
export function remove(data: Mapping, workflow: string, ids: string[]): Mapping {
  const result = removeParts(data, workflow, ids);
  const used = new Set(Object.keys(asMapping(result.workflows)).flatMap((each) => [...reach(result, each)]));
  return diagramOf(data, workflow)
    .boxes.filter(({ id, member }) => ids.includes(id) && !used.has(`agents/${member}`))
    .map(({ member = "" }) => ["agents", member])
    .filter((path) => equal(getIn(data, path), BLANK_AGENT))
    .reduce((rest, path) => setIn(rest, path, undefined), result);
}

function removeParts(data: Mapping, workflow: string, ids: string[]): Mapping {
  const { free, boxes, wires } = diagramOf(data, workflow, true);
  // From the back, so that no index moves before its turn.
  const chosen = boxes.filter((box) => box.path && ids.includes(box.id)).reverse();
  if (!free) return [...new Map(chosen.map((box) => [String(box.path), box])).values()].reduce(emptySlot, data);
  const cut = wires.filter((wire) => ids.includes(wire.id) && !ids.includes(wire.source) && !ids.includes(wire.target));
  return editGraph(data, workflow, (graph) =>
    chosen.reduce((rest, box) => graphs.removeNode(rest, box.id), cut.reverse().reduce(graphs.disconnect, graph)),
  );
}
