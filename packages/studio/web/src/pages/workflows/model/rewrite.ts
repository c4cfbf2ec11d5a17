/** Every edit is a function of plain data. This writes its result back into the user's own text. */

import { type Alias, isAlias, isMap, visit } from "yaml";
import { EditError, equal, getIn, has, isMapping, type Mapping, mapValues } from "./data";
import { inline } from "./fresh";
import { read, type Source } from "./source";
import { Splicer } from "./splice";

const REFUSAL = "The YAML is written in a way that this change would disturb. Make it in the YAML instead.";

/** The text of `after`. An edit to an anchor reaches its aliases; an edit to an alias changes that place alone. */
export function rewrite(text: string, after: Mapping): string {
  if (text.includes("\r\n")) return rewrite(text.replaceAll("\r\n", "\n"), after).replaceAll("\n", "\r\n");
  let source = read(text);
  const before = source.data;
  if (!before) throw new EditError("Fix the YAML first: it does not parse.");
  const shares = aliases(source).length > 0;
  // The second round detaches aliases that did not follow their anchors; the third overrides what `<<` uncovered.
  for (let round = 0; source.data; round++) {
    const goal = shares ? rebased(before, after, source.data) : after;
    if (sameContent(source.data, goal) && (round > 0 || equal(source.data, goal))) return source.text;
    const root = source.document.contents;
    if (round === (shares ? 3 : 1) || !isMap(root) || !root.items.length) break;
    const spliced = new Splicer(source.text, round > 0).within(0, source.text.length, root, source.data, goal);
    source = rescueAnchors(source, read(spliced));
  }
  throw new EditError(REFUSAL);
}

/** `current`, with the changes that lead from `before` to `after`. */
function rebased(before: unknown, after: unknown, current: unknown): unknown {
  if (equal(before, after) && current !== undefined) return current;
  if (Array.isArray(before) && Array.isArray(after) && Array.isArray(current)) {
    const inStep = before.length === after.length && after.length === current.length;
    return inStep ? after.map((item, at) => rebased(before[at], item, current[at])) : after;
  }
  if (!isMapping(before) || !isMapping(after) || !isMapping(current)) return after;
  // A merged key cannot be removed, so null stands for its absence.
  const overridden = Object.entries(current).filter(
    ([key, item]) => item === null && before[key] !== null && !has(after, key),
  );
  return {
    ...mapValues(after, (item, key) => rebased(getIn(before, [key]), item, getIn(current, [key]))),
    ...Object.fromEntries(overridden),
  };
}

function sameContent(a: unknown, b: unknown): boolean {
  if (typeof a !== "object" || !a || typeof b !== "object" || !b) return Object.is(a, b);
  const keys = Object.keys(a);
  const sameShape = Array.isArray(a) === Array.isArray(b) && keys.length === Object.keys(b).length;
  return sameShape && keys.every((key) => sameContent(getIn(a, [key]), getIn(b, [key])));
}

function aliases({ document, text }: Source): Alias[] {
  const found: Alias[] = [];
  if (!text.includes("*")) return found;
  visit(document, (_, node) => {
    if (isAlias(node)) found.push(node);
  });
  return found;
}

/** When an anchor goes with what was removed, its first alias takes it over. */
function rescueAnchors(old: Source, next: Source): Source {
  const orphan = next.problem && aliases(next).find((alias) => !alias.resolve(next.document));
  const anchored = orphan && aliases(old).find((alias) => alias.source === orphan.source);
  const value = anchored?.resolve(old.document)?.toJS(old.document);
  if (!orphan?.range || value === undefined) return next;
  const [start, end] = orphan.range;
  const text = `${next.text.slice(0, start)}&${orphan.source} ${inline(value)}${next.text.slice(end)}`;
  return rescueAnchors(old, read(text));
}
