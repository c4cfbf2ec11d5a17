/** The roles of a pattern as slots: reading them into boxes, and the edits to them. */

import {
  asList,
  asMapping,
  asText,
  EditError,
  freeName,
  getIn,
  has,
  isMapping,
  type Mapping,
  moved,
  type Path,
  renameKey,
  setIn,
} from "./data";
import { type Box, type Diagram, describeMember, type Group, type Place, terminals, type Wire } from "./diagram";

type Boxes = Box | Box[];

/** Collects a pattern's diagram. Paths are relative to the workflow's `agents`. */
export class Sketch {
  readonly diagram: Diagram = { free: false, boxes: [], wires: [] };
  readonly start: Box;
  readonly end: Box;
  readonly config: Mapping;
  readonly data: Mapping;
  private readonly root: Path;
  /** Whether to show the slots that may stay empty. */
  private readonly editing: boolean;

  constructor(data: Mapping, workflow: string, editing: boolean) {
    this.data = data;
    this.editing = editing;
    this.root = ["workflows", workflow, "agents"];
    this.config = asMapping(getIn(data, ["workflows", workflow, "config"]));
    [this.start, this.end] = terminals();
    this.diagram.boxes.push(this.start, this.end);
  }

  at(...path: Path): unknown {
    return getIn(this.data, [...this.root, ...path]);
  }

  private add(box: Box): Box {
    this.diagram.boxes.splice(-1, 0, box);
    return box;
  }

  one(path: Path, role = String(path.at(-1)), extra: Partial<Box> = {}): Box {
    const member = asText(this.at(...path));
    const shown = member ? describeMember(this.data, member) : { kind: "empty" as const };
    const title = member || `${extra.optional ? "Add" : "Choose"} ${role}`;
    return this.add({ id: `/${path.join("/")}`, path: [...this.root, ...path], role, title, ...shown, ...extra });
  }

  optional(role: string): Box[] {
    return this.editing || this.at(role) ? [this.one([role], role, { optional: true })] : [];
  }

  /** The same member again, where it has a second turn. */
  again(box: Box, role: string): Box {
    return this.add({ ...box, id: `${box.id}/again`, role });
  }

  step(title: string, detail?: string): Box {
    return this.add({ id: `#${title}`, kind: "step", title, detail });
  }

  many(path: Path, noun: string, { keyed = false, record }: { keyed?: boolean; record?: Place } = {}): Box[] {
    const value = this.at(...path);
    const keys = isMapping(value) ? Object.keys(value) : [...asList(value).keys()];
    return this.members(path, { path: [...this.root, ...path], keys, noun, keyed: keyed || isMapping(value) }, record);
  }

  /** A role whose key may be left out: all keys but `others` are then its members. */
  flat(role: string, noun: string, ...others: string[]): Box[] {
    const keys = Object.keys(asMapping(this.at())).filter((key) => !others.includes(key));
    if (keys.includes(role) || !keys.length) return this.many([role], noun);
    return this.members([], { path: this.root, keys, noun, keyed: true });
  }

  private members(path: Path, group: Group, record?: Place): Box[] {
    const boxes = group.keys.map((key, index) =>
      this.one([...path, key], group.noun, { place: { group, index }, record }),
    );
    return [...boxes, ...this.offer(group)];
  }

  records(role: string, noun: string, record: Group["record"]): { places: Place[]; offer: () => Box[] } {
    const keys = [...asList(this.at(role)).keys()];
    const group = { path: [...this.root, role], keys, noun, keyed: false, record };
    return { places: keys.map((index) => ({ group, index })), offer: () => this.offer(group) };
  }

  private offer(group: Group): Box[] {
    if (!this.editing) return [];
    const [id, index] = [`+${group.path.slice(this.root.length).join("/")}`, group.keys.length];
    const title = `Add ${group.noun}`;
    return [this.add({ id, kind: "empty", title, role: group.noun, place: { group, index }, optional: index > 0 })];
  }

  wire(from: Boxes, to: Boxes, label?: string, dashed = false): void {
    for (const source of [from].flat()) {
      for (const target of [to].flat()) {
        const isOffer = source.kind === "empty" || target.kind === "empty";
        const wire: Wire = { id: `${source.id}>${target.id}`, source: source.id, target: target.id };
        this.diagram.wires.push({ ...wire, label: isOffer ? undefined : label, dashed: dashed || isOffer });
      }
    }
  }

  /** A way back, for another round. */
  loop(from: Boxes, to: Boxes, label?: string): void {
    const first = this.diagram.wires.length;
    this.wire(from, to, label, true);
    for (const wire of this.diagram.wires.slice(first)) wire.back = true;
  }

  /** Each stage leads to the next. An empty stage is passed over. */
  chain(...stages: Boxes[]): void {
    const present = stages.filter((stage) => [stage].flat().length);
    for (const [at, stage] of present.slice(1).entries()) this.wire(present[at] as Boxes, stage);
  }
}

export const placePath = ({ group, index }: Place): Path => [...group.path, group.keys[index] ?? index];

/** Adds a member to a group, at the end unless `index` says where. */
export function addMember(data: Mapping, group: Group, member: string, index = group.keys.length): Mapping {
  const [current, last] = [getIn(data, group.path), group.keys.length];
  const key = group.keyed ? freeName(member, (name) => has(current, name)) : last;
  const added = setIn(data, [...group.path, key], group.record?.(member, last + 1) ?? member);
  return moveMember(added, { group: { ...group, keys: [...group.keys, key] }, index: last }, index);
}

export function fillSlot(data: Mapping, box: Box, member: string): Mapping {
  if (box.path) return setIn(data, box.path, member);
  if (box.place) return addMember(data, box.place.group, member);
  throw new EditError(`${box.title} cannot hold an agent.`);
}

export function emptySlot(data: Mapping, box: Box): Mapping {
  // A board entry is nothing without its agent, nor a layer without any; a team is removed with its lead.
  const takesRecord = box.record && (!box.place || (box.place.group.keys.length === 1 && box.role !== "worker"));
  const path = takesRecord && box.record ? placePath(box.record) : box.path;
  return path ? setIn(data, path, undefined) : data;
}

export function moveMember(data: Mapping, { group, index }: Place, to: number): Mapping {
  const current = getIn(data, group.path);
  if (!isMapping(current)) return setIn(data, group.path, moved(asList(current), index, to));
  const order = moved(group.keys, index, to);
  const keys = Object.keys(current).map((key) => (group.keys.includes(key) ? String(order.shift()) : key));
  return setIn(data, group.path, Object.fromEntries(keys.map((key) => [key, current[key]])));
}

/** Changes the key of a member: a route's label. The default route follows it. */
export function relabel(data: Mapping, { group, index }: Place, label: string): Mapping {
  const [current, old] = [getIn(data, group.path), String(group.keys[index])];
  if (label === old) return data;
  if (!label) throw new EditError("A label cannot be empty.");
  if (has(current, label)) throw new EditError(`There is already a label '${label}'.`);
  const result = setIn(data, group.path, renameKey(current, old, label));
  const fallback = [...group.path.slice(0, 2), "config", "default_route"];
  return getIn(data, fallback) === old ? setIn(result, fallback, label) : result;
}
