/**
 * Turns the text of one value into the text of another, keeping every character that need not change.
 * Printing the parsed document again would not: it wraps, spaces and indents in its own way.
 */

import { isAlias, isCollection, isMap, isNode, isPair, isScalar, isSeq, type YAMLMap, type YAMLSeq } from "yaml";
import { asList, asMapping, equal, getIn, has, isMapping, type Mapping } from "./data";
import { afterColon, afterDash, inline } from "./fresh";

type Collection = YAMLMap | YAMLSeq;

/** A key with its value, or an item with its dash, as offsets in the text. */
interface Entry {
  /** What stands between it and the one before: commas, blank lines, comments. */
  lead: string;
  start: number;
  keyEnd: number;
  /** Just after the colon or the dash. */
  body: number;
  valueEnd: number;
  /** With the comment on its last line. */
  end: number;
  key?: string;
  node: unknown;
}

/** An entry of the result, and the one that it comes from. */
interface Wanted {
  entry?: Entry;
  key?: string;
  before?: unknown;
  after: unknown;
}

const GAP = /(?:[\s,]|#.*)*/y;
const COMMENT = /(?:[ \t]+#.*|[ \t]+(?=\n))?/y;
const isBlock = (node: unknown): node is Collection => isCollection(node) && !node.flow;
const isEmpty = (value: unknown) => Object.keys(value as object).length === 0;

export class Splicer {
  readonly text: string;
  /** Whether to change what comes from an alias. If not, it is left to follow its anchor. */
  readonly detach: boolean;

  constructor(text: string, detach: boolean) {
    this.text = text;
    this.detach = detach;
  }

  /** The text from `from` to `to`, with the collection inside it changed. */
  within(from: number, to: number, node: Collection, before: unknown, after: unknown): string {
    const entries = this.entries(node);
    const [first, last] = [entries[0] as Entry, entries.at(-1) as Entry];
    const indent = " ".repeat(first.start - this.text.lastIndexOf("\n", first.start - 1) - 1);
    const wanted = isMap(node)
      ? this.matchKeys(entries, asMapping(before), asMapping(after))
      : matchItems(entries, asList(before), asList(after));
    const texts = wanted.map((each) => this.entry(each, Boolean(node.flow), indent));
    const middle = node.flow ? joinFlow(entries, texts) : joinBlock(entries, wanted, texts, indent);
    return this.text.slice(from, first.start - first.lead.length) + middle + this.text.slice(last.end, to);
  }

  private skip(pattern: RegExp, from: number): number {
    pattern.lastIndex = from;
    return from + (pattern.exec(this.text)?.[0].length ?? 0);
  }

  private entries(node: Collection): Entry[] {
    const { text } = this;
    let at = (node.range?.[0] ?? 0) + (node.flow ? 1 : 0);
    return node.items.map((item, index) => {
      const start = this.skip(GAP, at);
      const lead = index ? text.slice(at, start) : node.flow ? "" : this.above(start);
      const [key, value] = isPair(item) ? [item.key, item.value] : [undefined, item];
      const keyEnd = isNode(key) ? (key.range?.[1] ?? start) : start;
      const body = key ? this.skip(/(?:[ \t]*:)?/y, keyEnd) : start + (node.flow ? 0 : 1);
      const valueEnd = this.endOf(value) ?? body;
      at = node.flow ? valueEnd : this.skip(COMMENT, valueEnd);
      const name = isScalar(key) ? (typeof key.value === "symbol" ? "<<" : String(key.value ?? "")) : undefined;
      return { lead, start, keyEnd, body, valueEnd, end: at, key: name, node: value };
    });
  }

  /** The comments above a block's first entry, from the end of the line that opens the block. */
  private above(start: number): string {
    let lead = "";
    for (let end = start; end > 0; ) {
      const from = this.text.lastIndexOf("\n", end - 1);
      if (from < 0 || !/^\s*(#.*)?$/.test(this.text.slice(from, end))) break;
      lead = this.text.slice(from, start);
      end = from;
    }
    return lead;
  }

  private endOf(node: unknown): number | undefined {
    if (isBlock(node)) return this.entries(node).at(-1)?.end;
    if (!isNode(node) || !node.range || node.range[0] === node.range[1]) return undefined;
    const written = this.text.slice(node.range[0], node.range[1]);
    return node.range[0] + written.replace(/^[|>]\d?\+/.test(written) ? /\n$/ : /(\n *)+$/, "").length;
  }

  private matchKeys(entries: Entry[], before: Mapping, after: Mapping): Wanted[] {
    const own = new Map(entries.map((entry) => [entry.key, entry]));
    const [oldKeys, newKeys] = [Object.keys(before), Object.keys(after)];
    const gone = new Set(oldKeys.filter((key) => !has(after, key)));
    const wanted: Wanted[] = [];
    for (const [at, key] of newKeys.entries()) {
      // A new key in the place of one that has gone is a renaming, and keeps its text.
      const renamed = oldKeys[at] as string;
      const old = !has(before, key) && own.has(renamed) && gone.delete(renamed) ? renamed : key;
      const change = { entry: own.get(old), key, before: getIn(before, [old]), after: after[key] };
      const isInherited = !change.entry && has(before, key);
      if (!isInherited || (this.detach && !equal(change.before, change.after))) wanted.push(change);
    }
    // What `<<` brings in can only be overridden.
    if (this.detach) wanted.push(...[...gone].filter((key) => !own.has(key)).map((key) => ({ key, after: null })));
    const kept = (keys: string[], other: Mapping) => keys.filter((key) => has(other, key));
    if (equal(kept(oldKeys, after), kept(newKeys, before))) {
      // Objects put numeric and merged keys in an order of their own, so the text's order is the true one.
      const old = wanted.filter((each) => each.entry).sort((a, b) => Number(a.entry?.start) - Number(b.entry?.start));
      for (const [at, each] of wanted.entries()) if (each.entry) wanted[at] = old.shift() as Wanted;
    }
    const merge = own.get("<<");
    if (merge) wanted.splice(entries.indexOf(merge), 0, { entry: merge, key: "<<", after: undefined });
    return wanted;
  }

  private entry({ entry, key, before, after }: Wanted, flow: boolean, indent: string): string {
    const { text } = this;
    const fresh = (like?: unknown) =>
      flow
        ? (key === undefined ? "" : " ") + inline(after, like)
        : (key === undefined ? afterDash : afterColon)(after, indent, like);
    if (!entry) return (key === undefined ? (flow ? "" : "-") : `${inline(key)}:`) + fresh();

    const { node, start, keyEnd, body, valueEnd, end } = entry;
    const name = key === entry.key ? text.slice(start, keyEnd) : inline(key);
    if (equal(before, after) || (isAlias(node) && !this.detach)) return name + text.slice(keyEnd, end);
    const head = name + (key !== undefined && body === keyEnd ? ":" : text.slice(keyEnd, body));
    const sameKind = isMap(node) ? isMapping(after) : isSeq(node) && Array.isArray(after);
    if (isCollection(node) && sameKind && node.items.length && !isEmpty(after)) {
      return head + this.within(body, end, node, before, after);
    }

    const valueStart = valueEnd > body && isNode(node) ? (node.range?.[0] ?? body) : body;
    const opening = text.slice(body, valueStart);
    const blockHeader = /^[|>].*/.exec(text.slice(valueStart, valueEnd))?.[0] ?? "";
    const comments = [opening, blockHeader, text.slice(valueEnd, end)].flatMap(
      (part) => part.match(/[ \t]*#.*/g) ?? [],
    );
    const anchor = isNode(node) && !isAlias(node) && node.anchor ? ` &${node.anchor}` : "";
    let value = fresh(node);
    if (isAlias(node) && isMapping(before) && isMapping(after) && Object.keys(before).every((k) => has(after, k))) {
      const changes = Object.entries(after).filter(([k, item]) => !equal(getIn(before, [k]), item));
      value = ` {<<: *${node.source}, ${inline(Object.fromEntries(changes)).slice(1)}`;
    } else if (anchor && !flow) value = afterColon(after, indent, node);
    else if (anchor) value = ` ${value.trimStart()}`;
    const [firstLine, ...lines] = value.split("\n");
    const comment = flow ? "" : comments.map((each) => each.replace(/^#/, " #")).join("");
    return [head + anchor + firstLine + comment, ...lines].join("\n");
  }
}

/** Each item keeps the text of an equal one; what is left over pairs up in order. */
function matchItems(entries: Entry[], before: unknown[], after: unknown[]): Wanted[] {
  const free = new Set(before.keys());
  const take = (index?: number) => (index !== undefined && free.delete(index) ? index : undefined);
  return after
    .map((item, at) => (equal(before[at], item) ? take(at) : undefined))
    .map((index, at) => index ?? take([...free].find((each) => equal(before[each], after[at]))))
    .map((index) => index ?? take([...free][0]))
    .map((index, at) => ({ entry: entries[index ?? -1], before: before[index ?? -1], after: after[at] }));
}

function joinBlock(entries: Entry[], wanted: Wanted[], texts: string[], indent: string): string {
  const line = `\n${indent}`;
  const usual = entries.length > 1 && entries.at(-1)?.lead.startsWith("\n\n") ? `\n${line}` : line;
  const kept = new Set(wanted.map((each) => each.entry));
  // Comments above a removed entry may be about more than that entry, so they pass to the next.
  const leads = new Map<Entry | undefined, string>();
  let orphans = "";
  for (const entry of entries) {
    if (kept.has(entry)) {
      leads.set(entry, orphans + (entry.lead || line));
      orphans = "";
    } else if (entry.lead.includes("#")) orphans += entry.lead.trimEnd();
  }
  const joined = wanted.map(({ entry }, at) => (leads.get(entry) ?? usual) + texts[at]).join("") + orphans;
  const opening = entries[0]?.lead;
  return !opening ? joined.trimStart() : opening.startsWith("\n\n") ? joined : joined.replace(/^\n+/, "\n");
}

function joinFlow(entries: Entry[], texts: string[]): string {
  const commas = entries.slice(1).map((entry) => entry.lead);
  const usual = commas.at(-1)?.replace(/[ \t]*#.*/g, "") ?? ", ";
  const spare = commas.slice(texts.length - 1).filter((comma) => comma.includes("#"));
  const joined = texts.map((text, at) => (at ? (commas[at - 1] ?? usual) : "") + text).join("");
  return joined + spare.map((comma) => comma.replace(/^(\s*),/, "$1 ")).join("");
}
