/** `pattern: graph`: its diagram, and the edits to its `graph` key. */

import {
  asList,
  asMapping,
  asNames,
  asText,
  EditError,
  equal,
  freeName,
  getIn,
  has,
  type Mapping,
  mapValues,
  moved,
  renameKey,
  setIn,
} from "./data";
import { type Box, type Diagram, describeMember, END, START, terminals, type Wire } from "./diagram";
import { renameInExpression, renameInTemplates } from "./expressions";

type Way = Pick<Wire, "source" | "branch">;
export type Link = Way & Pick<Wire, "target">;

const RESERVED = new Set(
  `START END input item visits as break const continue else false for function if import in let loop namespace null
  package return true var void while bool bytes double int list map null_type string type uint`.split(/\s+/),
);

const nodeNames = (graph: Mapping) => Object.keys(asMapping(graph.nodes));
export const branchesOf = (graph: Mapping, name: string) => asList(getIn(graph, ["nodes", name, "branches"]));
export const wireId = ({ source, branch, target }: Link) => `${source}>${branch ?? ""}>${target}`;

const wayPath = ({ source, branch }: Way) =>
  source === START ? ["start"] : ["nodes", source, ...(branch === undefined ? [] : ["branches", branch]), "next"];

export function targetsOf(graph: Mapping, way: Way): string[] {
  const written = [...new Set(asNames(getIn(graph, wayPath(way))))];
  return written.length ? written : [(way.source === START && nodeNames(graph)[0]) || END];
}

function waysFrom(graph: Mapping, source: string): Way[] {
  return [...branchesOf(graph, source).map((_, branch) => ({ source, branch })), { source }];
}

export function linksOf(graph: Mapping): Link[] {
  const ways = [START, ...nodeNames(graph)].flatMap((source) => waysFrom(graph, source));
  return ways.flatMap((way) => targetsOf(graph, way).map((target) => ({ ...way, target })));
}

export function graphDiagram(data: Mapping, workflow: string): Diagram {
  const at = ["workflows", workflow, "graph"];
  const graph = asMapping(getIn(data, at));
  const names = nodeNames(graph).filter((name) => name !== START && name !== END);
  const boxes = names.map((name): Box => {
    const node = asMapping(getIn(graph, ["nodes", name]));
    const tool = asText(node.tool);
    const runs = tool
      ? { kind: "tool" as const, member: tool, detail: asText(getIn(data, ["tools", tool, "description"])) }
      : describeMember(data, asText(node.run) || name);
    const role = runs.member === name ? undefined : runs.member;
    const path = [...at, "nodes", name];
    return { id: name, title: name, role, ...runs, path, approval: node.approval === true, over: asText(node.over) };
  });
  const known = new Set([END, ...names]);
  const wires = linksOf(graph)
    .filter((link) => known.has(link.target) && link.source !== END)
    .map((link): Wire => {
      const branches = branchesOf(graph, link.source);
      const label = link.branch === undefined ? "otherwise" : asText(getIn(branches, [link.branch, "when"])) || "?";
      return { id: wireId(link), ...link, ...(branches.length ? { label, dashed: link.branch !== undefined } : {}) };
    });
  const [start, end] = terminals();
  return { free: true, boxes: [start, ...boxes, end], wires: [...new Map(wires.map((w) => [w.id, w])).values()] };
}

/** Sends a way to these nodes, in the form in which it was written. A branch to nowhere is removed. */
export function setTargets(graph: Mapping, way: Way, wanted: string[]): Mapping {
  const [path, targets] = [wayPath(way), [...new Set(wanted)]];
  if (equal(targets, targetsOf(graph, way))) return graph;
  if (way.branch !== undefined && !targets.length) return removeBranch(graph, way.source, way.branch);
  const isDefault = way.branch === undefined && targets.every((target) => target === END);
  if (isDefault) return setIn(graph, path, undefined);
  const names = way.source === START ? targets.filter((target) => target !== END) : targets;
  return setIn(graph, path, names.length > 1 || Array.isArray(getIn(graph, path)) ? names : names[0]);
}

function leadsTo(graph: Mapping, from: string, to: string): boolean {
  const reached = new Set([from]);
  for (const name of reached) {
    for (const way of waysFrom(graph, name)) for (const target of targetsOf(graph, way)) reached.add(target);
  }
  return reached.has(to);
}

/** A wire that closes a loop gets a condition, since a loop needs a way out. */
export function connect(graph: Mapping, source: string, target: string): Mapping {
  if (source === START && target === END) throw new EditError("Start must lead to a node.");
  if (waysFrom(graph, source).some((way) => targetsOf(graph, way).includes(target))) return graph;
  if (source !== START && target !== END && leadsTo(graph, target, source)) {
    return addBranch(graph, source, `visits.${source} < 3`, target);
  }
  const others = targetsOf(graph, { source }).filter((each) => each !== END);
  return setTargets(graph, { source }, [...others, target]);
}

export function disconnect(graph: Mapping, link: Link): Mapping {
  const rest = targetsOf(graph, link).filter((target) => target !== link.target);
  if (!rest.length && link.source === START) {
    throw new EditError("Start must lead somewhere. Wire it to another node first.");
  }
  if (!rest.length && link.branch === undefined && link.target === END) {
    throw new EditError("A node that leads nowhere else leads to End. Wire it to another node instead.");
  }
  return setTargets(graph, link, rest);
}

export function retarget(graph: Mapping, link: Link, target: string): Mapping {
  const targets = targetsOf(graph, link).map((each) => (each === link.target ? target : each));
  return setTargets(graph, link, targets);
}

export function addBranch(graph: Mapping, source: string, when: string, next: string): Mapping {
  return setIn(graph, ["nodes", source, "branches"], [...branchesOf(graph, source), { when, next }]);
}

export function removeBranch(graph: Mapping, source: string, branch: number): Mapping {
  const rest = branchesOf(graph, source).filter((_, at) => at !== branch);
  return setIn(graph, ["nodes", source, "branches"], rest.length ? rest : undefined);
}

export function moveBranch(graph: Mapping, source: string, from: number, to: number): Mapping {
  return setIn(graph, ["nodes", source, "branches"], moved(branchesOf(graph, source), from, to));
}

/** Turns a plain wire into the node's last branch. */
export function makeConditional(graph: Mapping, link: Link, when: string): Mapping {
  const rest = targetsOf(graph, link).filter((target) => target !== link.target);
  return addBranch(setTargets(graph, link, rest), link.source, when, link.target);
}

export function nodeNameFor(graph: Mapping, member: string): string {
  const name = member.replace(/\W/g, "_").replace(/^(?![A-Za-z])/, "n");
  return freeName(name, (each) => RESERVED.has(each) || has(graph.nodes, each));
}

/** Adds a node: on a wire, after a node, or unwired. */
export function addNode(graph: Mapping, name: string, node: Mapping, at?: Way & { target?: string }): Mapping {
  const added = setIn(graph, ["nodes", name], Object.keys(node).length ? node : null);
  if (!at || !nodeNames(graph).length) return added;
  const onward = at.target ? [at.target] : targetsOf(graph, at);
  const kept = targetsOf(graph, at).filter((target) => !onward.includes(target));
  return setTargets(setTargets(added, { source: name }, onward), at, [...kept, name]);
}

/** Removes a node, and joins what led to it to what it led to. */
export function removeNode(graph: Mapping, name: string): Mapping {
  const onward = targetsOf(graph, { source: name }).filter((target) => target !== name);
  let result = setIn(graph, ["nodes", name], undefined);
  // Last branch first, so that removing one does not renumber those still to come.
  for (const link of linksOf(graph).reverse()) {
    if (link.target !== name || link.source === name) continue;
    const others = targetsOf(graph, link).filter((target) => target !== name);
    const joined = onward.filter((target) => target !== link.source && !(others.length && target === END));
    result = setTargets(result, link, [...others, ...joined]);
  }
  return result;
}

/** Renames a node wherever a wire, a condition or a template names it. */
export function renameNode(graph: Mapping, from: string, to: string): Mapping {
  if (from === to) return graph;
  if (!/^[A-Za-z]\w*$/.test(to)) throw new EditError("A node's name is a letter, then letters, digits and _.");
  if (RESERVED.has(to)) throw new EditError(`'${to}' is a reserved word in expressions.`);
  if (has(graph.nodes, to)) throw new EditError(`There is already a node '${to}'.`);
  const wires = (value: unknown): unknown => (Array.isArray(value) ? value.map(wires) : value === from ? to : value);
  const renamed = (part: unknown): Mapping =>
    mapValues(part, (value, key) => {
      if (key === "start" || key === "next") return wires(value);
      if (key === "output" || key === "input" || key === "arguments") return renameInTemplates(value, from, to);
      if ((key === "when" || key === "over") && typeof value === "string") return renameInExpression(value, from, to);
      if (key === "branches" && Array.isArray(value)) return value.map(renamed);
      if (key === "nodes") return mapValues(renameKey(value, from, to), (node) => node && renamed(node));
      return value;
    });
  const result = renamed(graph);
  const node = asMapping(getIn(result, ["nodes", to]));
  if (node.run === to) return setIn(result, ["nodes", to, "run"], undefined);
  return node.run || node.tool ? result : setIn(result, ["nodes", to], setIn({ run: "", ...node }, ["run"], from));
}
