/** Reading YAML text, and finding places in it. */

import { type Document, isAlias, isMap, isNode, isScalar, isSeq, parseDocument } from "yaml";
import { isMapping, type Mapping, type Path } from "./data";

export interface Source {
  text: string;
  document: Document;
  /** Absent if the text does not parse; `problem` then says why. */
  data?: Mapping;
  problem?: { message: string; line: number; column: number };
}

// An edit reads the text that the page has just read, and the page then reads the edit's result.
let latest: Source | undefined;

export function read(text: string): Source {
  if (latest?.text !== text) latest = parse(text);
  return latest;
}

function parse(text: string): Source {
  const document = parseDocument(text, { merge: true, prettyErrors: false });
  const failed = (message: string, offset = 0): Source => {
    const lines = text.slice(0, offset).split("\n");
    return { text, document, problem: { message, line: lines.length, column: (lines.at(-1) ?? "").length + 1 } };
  };
  const [error] = document.errors;
  if (error) return failed(error.message, error.pos[0]);
  try {
    // Copied through JSON, which refuses a value that contains itself.
    const data: unknown = JSON.parse(JSON.stringify(document.toJS({ maxAliasCount: 10_000 })));
    return isMapping(data) ? { text, document, data } : failed("A blueprint is a mapping of sections.");
  } catch (thrown) {
    return failed(thrown instanceof TypeError ? "An alias is used inside its own anchor." : (thrown as Error).message);
  }
}

/** The nodes on the way to `path`, as far as the text has them, each with the offset at which its entry begins. */
function walk({ document }: Source, path: Path): { node: unknown; offset: number }[] {
  const steps = [];
  let node: unknown = document.contents;
  for (const key of path) {
    const pair = isMap(node) && node.items.find((item) => isScalar(item.key) && String(item.key.value) === String(key));
    node = pair ? pair.value : isSeq(node) ? node.items[Number(key)] : undefined;
    const first = pair ? pair.key : node;
    if (!isNode(first)) break;
    steps.push({ node, offset: first.range?.[0] ?? 0 });
  }
  return steps;
}

export const offsetOf = (source: Source, path: Path): number | undefined => walk(source, path).at(-1)?.offset;

/** The anchors at or directly under `path`. An edit to one of them also reaches its aliases. */
export function anchorsAt(source: Source, path: Path): string[] {
  const node = walk(source, path)[path.length - 1]?.node;
  const nodes = [node, ...(isMap(node) ? node.items.map((item) => item.value) : [])];
  return nodes.flatMap((each) => (isNode(each) && !isAlias(each) && each.anchor ? [each.anchor] : []));
}
