/** Generative UI components as data, and the events that show, change and remove them. */

export type Data = Record<string, unknown>;

export interface UIComponent {
  component_id: string;
  component_type: string;
  data: Data;
}

export type Shown = ReadonlyMap<string, UIComponent>;

export const isRecord = (value: unknown): value is Data =>
  typeof value === "object" && value !== null && !Array.isArray(value);

// Components also come from files, which nothing has validated, so every field is read through these.
export const asRecord = (value: unknown): Data => (isRecord(value) ? value : {});
export const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const asText = (value: unknown): string =>
  typeof value === "string" ? value : value == null ? "" : JSON.stringify(value);

export function asComponent(value: unknown): UIComponent | undefined {
  const { component_id, component_type, data } = asRecord(value);
  if (typeof component_id !== "string" || typeof component_type !== "string") return undefined;
  return { component_id, component_type, data: asRecord(data) };
}

/** Applies a `ui_init`, `ui_delta` or `ui_remove` event. One that does not fit changes nothing. */
export function applyEvent(shown: Map<string, UIComponent>, type: string, payload: Data): void {
  const id = asText(payload.component_id);
  const old = shown.get(id);
  if (type === "ui_init") {
    const component = asComponent(payload);
    if (component) shown.set(id, component);
  } else if (type === "ui_remove") {
    shown.delete(id);
  } else if (type === "ui_delta" && old) {
    const [first, ...keys] = asText(payload.path).split(".");
    if (first !== "data") return;
    shown.set(id, { ...old, data: asRecord(changed(old.data, keys, asText(payload.op), payload.value)) });
  }
}

function changed(target: unknown, [key, ...rest]: string[], op: string, value: unknown): unknown {
  if (key === undefined) return combined(target, op, value);
  const removes = op === "remove" && rest.length === 0;
  if (Array.isArray(target)) {
    const at = Number(key);
    if (removes) return target.filter((_, index) => index !== at);
    return target.map((item, index) => (index === at ? changed(item, rest, op, value) : item));
  }
  if (!isRecord(target)) return target;
  if (removes) return Object.fromEntries(Object.entries(target).filter(([name]) => name !== key));
  const adds = op === "replace" && rest.length === 0;
  if (!adds && !Object.hasOwn(target, key)) return target;
  return { ...target, [key]: changed(target[key], rest, op, value) };
}

function combined(target: unknown, op: string, value: unknown): unknown {
  if (op === "replace") return value;
  if (op === "merge" && isRecord(target) && isRecord(value)) return { ...target, ...value };
  if (op === "append" && Array.isArray(target)) return [...target, value];
  if (op === "append" && typeof target === "string" && typeof value === "string") return target + value;
  return target;
}

export interface Placement {
  roots: string[];
  children: ReadonlyMap<string, string[]>;
}

/** Gives each component one place: in the first layout that names it, unless that would make a loop. */
export function place(shown: Shown): Placement {
  const parents = new Map<string, string>();
  const children = new Map<string, string[]>();
  const holds = (outer: string, inner: string | undefined): boolean =>
    inner !== undefined && (inner === outer || holds(outer, parents.get(inner)));
  for (const [id, { component_type, data }] of shown) {
    if (component_type !== "layout") continue;
    const own: string[] = [];
    for (const child of asList(data.children).map(asText)) {
      if (!shown.has(child) || parents.has(child) || holds(child, id)) continue;
      parents.set(child, id);
      own.push(child);
    }
    children.set(id, own);
  }
  return { roots: [...shown.keys()].filter((id) => !parents.has(id)), children };
}
