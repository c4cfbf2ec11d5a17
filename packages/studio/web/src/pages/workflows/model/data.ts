/** Plain data as YAML gives it. A draft may hold anything anywhere, so every reader takes `unknown`. */

export type Mapping = Record<string, unknown>;
export type Path = readonly (string | number)[];

/** An edit that cannot be made. Its message is for the user. */
export class EditError extends Error {}

export function isMapping(value: unknown): value is Mapping {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export const asMapping = (value: unknown): Mapping => (isMapping(value) ? value : {});
export const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const asText = (value: unknown): string => (value == null || typeof value === "object" ? "" : String(value));

/** One name or a list of names, as a list. */
export const asNames = (value: unknown): string[] =>
  (Array.isArray(value) ? value : [value]).map(asText).filter(Boolean);

export const has = (value: unknown, key: string | number): boolean =>
  typeof value === "object" && value !== null && Object.hasOwn(value, key);

export function getIn(value: unknown, path: Path): unknown {
  return path.reduce((inner, key) => (has(inner, key) ? (inner as Mapping)[key] : undefined), value);
}

/** A copy with `value` at `path`. `undefined` removes the key or the item. */
export function setIn<T>(root: T, path: Path, value: unknown): T {
  const [key, ...rest] = path;
  if (key === undefined) return value as T;
  if (value === undefined && !has(root, key)) return root;
  const inner = setIn(getIn(root, [key]), rest, value);
  if (typeof key === "number") {
    const items = [...asList(root)];
    items.splice(key, 1, ...(inner === undefined ? [] : [inner]));
    return items as T;
  }
  const copy = { ...asMapping(root), [key]: inner };
  if (inner === undefined) delete copy[key];
  return copy as T;
}

export function renameKey(value: unknown, from: string, to: string): Mapping {
  return Object.fromEntries(Object.entries(asMapping(value)).map(([key, item]) => [key === from ? to : key, item]));
}

export function mapValues(value: unknown, change: (item: unknown, key: string) => unknown): Mapping {
  return Object.fromEntries(Object.entries(asMapping(value)).map(([key, item]) => [key, change(item, key)]));
}

/** Deep equality, in which the order of keys counts: it is the order of a pipeline's stages. */
export function equal(a: unknown, b: unknown): boolean {
  if (Object.is(a, b)) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  if (Array.isArray(a) !== Array.isArray(b)) return false;
  const [left, right] = [Object.entries(a), Object.entries(b)];
  return (
    left.length === right.length && left.every(([key, item], at) => key === right[at]?.[0] && equal(item, right[at][1]))
  );
}

export function moved<T>(items: readonly T[], from: number, to: number): T[] {
  const copy = [...items];
  if (to >= 0 && to < items.length) copy.splice(to, 0, ...copy.splice(from, 1));
  return copy;
}

export function freeName(wanted: string, taken: (name: string) => boolean): string {
  let name = wanted;
  for (let number = 2; taken(name); number++) name = `${wanted}_${number}`;
  return name;
}
