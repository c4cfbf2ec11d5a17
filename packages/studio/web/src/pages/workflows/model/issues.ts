/** Which part of a diagram each of the compiler's issues is about. */

import type { Path } from "./data";
import type { Diagram } from "./diagram";

interface Located {
  path: string;
}

const dotted = (path: Path) =>
  path.map((key, at) => (typeof key === "number" ? `[${key}]` : at ? `.${key}` : key)).join("");

/** The issues at or under `path`, with their paths made relative to it. */
export function issuesAt<Issue extends Located>(issues: Issue[], path: Path): Issue[] {
  const prefix = dotted(path);
  return issues
    .filter((issue) => issue.path.startsWith(prefix) && /^($|[.[])/.test(issue.path.slice(prefix.length)))
    .map((issue) => ({ ...issue, path: issue.path.slice(prefix.length).replace(/^\./, "") }));
}

/** The ids of the boxes and wires that show an issue, the most exact first. */
export function subjectsOf(issue: Located, { boxes, wires }: Diagram, workflow: string): string[] {
  const isAt = (path?: Path) => path !== undefined && issuesAt([issue], path).length > 0;
  const graph = ["workflows", workflow, "graph"];
  const ends: Record<string, Path> = { start: [...graph, "start"], end: [...graph, "output"] };
  return [
    ...wires.filter(
      ({ source, branch }) => branch !== undefined && isAt([...graph, "nodes", source, "branches", branch]),
    ),
    ...boxes.filter(({ path, kind }) => isAt(path ?? ends[kind])),
    ...boxes.filter(({ kind, member }) => member && isAt([`${kind}s`, member])),
  ].map(({ id }) => id);
}
