/** The agents and workflows that a blueprint defines, and the references to them. */

import { asMapping, asNames, EditError, getIn, has, type Mapping, renameKey, setIn } from "./data";
import { nodeNameFor, renameNode } from "./graph";
import { diagramOf } from "./shapes";

const isDefined = (data: Mapping, name: string) => has(data.agents, name) || has(data.workflows, name);

/** Renames an agent in every workflow. A graph's node of the same name is renamed with it, if it can be. */
export function renameAgent(data: Mapping, from: string, to: string): Mapping {
  if (from === to) return data;
  if (!to) throw new EditError("An agent needs a name.");
  if (isDefined(data, to)) throw new EditError(`There is already an agent or a workflow '${to}'.`);
  let result = setIn(data, ["agents"], renameKey(data.agents, from, to));
  for (const workflow of Object.keys(asMapping(data.workflows))) {
    const { boxes, free } = diagramOf(data, workflow);
    for (const { id, kind, member, path } of boxes) {
      if (kind !== "agent" || member !== from || !path) continue;
      result = setIn(result, free ? [...path, "run"] : path, to);
      const at = path.slice(0, 3);
      const graph = asMapping(getIn(result, at));
      if (free && id === from && nodeNameFor(graph, to) === to) result = setIn(result, at, renameNode(graph, from, to));
    }
  }
  return result;
}

/** The agents, workflows and tools that a run of `workflow` can reach, as `section/name`. */
export function reach(data: Mapping, workflow: string): Set<string> {
  const reached = new Set([`workflows/${workflow}`]);
  for (const each of reached) {
    const [section, name] = split(each);
    const uses = (to: string, ...key: string[]) => {
      for (const used of asNames(getIn(data, [section, name, ...key]))) reached.add(`${to}/${used}`);
    };
    if (section === "workflows") {
      for (const box of diagramOf(data, name).boxes) if (box.member) reached.add(`${box.kind}s/${box.member}`);
      reached.add(`contracts/${name}`);
    }
    uses("tools", "tools");
    uses("guardrails", "guardrails");
    if (section === "agents") uses("providers", "provider");
    uses("providers", "fallback_ref");
    uses("providers", "routing", "models");
    uses("providers", "recovery", "fallback_provider");
  }
  return reached;
}

function split(reference: string): [string, string] {
  const at = reference.indexOf("/");
  return [reference.slice(0, at), reference.slice(at + 1)];
}

/** Copies from the project whatever `workflow` has come to use since `before`. What is already defined stays. */
export function adopt(before: Mapping, data: Mapping, project: Mapping, workflow: string): Mapping {
  const sections = ["providers", "tools", "guardrails", "agents", "workflows", "contracts"];
  const both = (own: Mapping) =>
    Object.fromEntries(sections.map((key) => [key, { ...asMapping(project[key]), ...asMapping(own[key]) }]));
  const known = reach(both(before), workflow);
  const added = [...reach(both(data), workflow)].filter((each) => !known.has(each)).map(split);
  return added.reduce((result, path) => {
    const definition = getIn(project, path);
    return definition === undefined || getIn(result, path) !== undefined ? result : setIn(result, path, definition);
  }, data);
}

/** `name`, or else the workflow that no other contains: an old version has the name that it had then. */
export function mainWorkflow(data: Mapping, name: string): string {
  if (has(data.workflows, name)) return name;
  const sizes = Object.keys(asMapping(data.workflows)).map((each) => ({ each, size: reach(data, each).size }));
  return sizes.sort((a, b) => b.size - a.size)[0]?.each ?? name;
}
