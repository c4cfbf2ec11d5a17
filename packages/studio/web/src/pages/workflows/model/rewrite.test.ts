import { expect, test } from "vitest";
import { parse } from "yaml";
import { asList, EditError, getIn, isMapping, type Mapping, moved, type Path, renameKey, setIn } from "./data";
import { type Random, random } from "./random.test-support";
import { rewrite } from "./rewrite";
import { read } from "./source";

const TEXT = `# The desk
metadata:   {name: 'desk', version: 1.10}   # odd spacing

agents:
    # first of all
    triage:
        prompt: >-   # folded
          Sort the
          ticket.
        tools:
        - a   # tool a
        # about b
        - "b"
        x-unknown: [ 1,2 , 0x10 ]

    writer:
        prompt: |
          Write.
          # not a comment
        empty:
        none: {}
        spread: [
          one,   # the first
          two,
          {k: v, bare},
        ]
list:
  - when: a > 1 # why
    next: [x, z]
  -   - nested
      - deeper
  -
    late: true
# The end
`;

const SHARED = `base: &base {max: 1, stop: [a]}  # shared
one:
  settings: *base
two:
  <<: *base
  own: &word hello
three: [*word, *base]
`;

const data = (text: string) => read(text).data as Mapping;
const set = (text: string, path: Path, value: unknown) => rewrite(text, setIn(data(text), path, value));

const WORDS = ["a", "", " x", "x ", "no", "1.10", "null", "a: b", "a # b", "{{ x }}", "it's", '"', "- x", "*a", "é🙂"];
const LINES = ["a\nb", "a\n", "a\n\n", "\na", " a\nb", "a\n  b\n", "a\n# b", "a\tb", "<<", "a, b", "word ".repeat(40)];

function someValue(choose: Random, depth = 0): unknown {
  const some = () => Array.from({ length: choose.below(3) }, () => someValue(choose, depth + 1));
  const kind = choose.below(depth < 2 ? 6 : 4);
  if (kind === 4) return some();
  if (kind === 5) return Object.fromEntries(some().map((value) => [choose.pick(WORDS), value]));
  return choose.pick<unknown>([WORDS, WORDS, LINES, [1, 0.5, true, null]][kind] ?? []);
}

function paths(value: unknown, at: Path = []): Path[] {
  const keys = isMapping(value) ? Object.keys(value) : [...asList(value).keys()];
  return keys.flatMap((key) => [[...at, key], ...paths(getIn(value, [key]), [...at, key])]);
}

function someEdit(choose: Random, before: Mapping): Mapping {
  const path = choose.pick(paths(before));
  const [parent, key, kind] = [path.slice(0, -1), path.at(-1), choose.below(4)];
  const holder = getIn(before, parent);
  if (kind === 0 && parent.length) return setIn(before, path, undefined);
  if (kind === 1) return setIn(before, path, someValue(choose));
  const name = `key${choose.below(1e6)}`;
  if (kind === 2) return setIn(before, [...parent, Array.isArray(holder) ? holder.length : name], someValue(choose));
  const changed = Array.isArray(holder) ? moved(holder, Number(key), 0) : renameKey(holder, String(key), name);
  return setIn(before, parent, changed);
}

test("any series of edits gives text that means exactly the edited data", () => {
  for (let seed = 0; seed < 150; seed++) {
    const choose = random(seed);
    for (let [text, step] = [TEXT, 0]; step < 10; step++) {
      const after = someEdit(choose, data(text));
      const about = `seed ${seed}\n${text}\n${JSON.stringify(after)}`;
      expect(() => {
        text = rewrite(text, after);
      }, about).not.toThrow();
      expect(JSON.stringify(parse(text)), about).toBe(JSON.stringify(after));
      expect(text).toMatch(/^# The desk\n.*# The end\n/s);
    }
  }
});

test("edits among anchors never leave an alias dangling", () => {
  for (let seed = 0; seed < 300; seed++) {
    const after = someEdit(random(seed), data(SHARED));
    // `<<` can only merge a mapping, so that edit is refused.
    if (!isMapping(after.base) && "base" in after) continue;
    let text = "";
    expect(() => {
      text = rewrite(SHARED, after);
    }, JSON.stringify(after)).not.toThrow();
    expect(read(text).problem).toBeUndefined();
    expect(data(text).base).toEqual(after.base);
  }
});

test("changing any one word changes one line, keeps every comment, and can be taken back exactly", () => {
  const words = paths(data(TEXT)).filter((path) => /^[a-z]+$/.test(getIn(data(TEXT), path) as string));
  for (const path of words.filter((each) => typeof getIn(data(TEXT), each) === "string")) {
    const text = set(TEXT, path, "changed");
    expect(text.split("\n").filter((line, at) => line !== TEXT.split("\n")[at])).toHaveLength(1);
    expect(text.match(/#.*/g)).toEqual(TEXT.match(/#.*/g));
    expect(set(text, path, getIn(data(TEXT), path))).toBe(TEXT);
  }
});

test("a key that is added and removed again leaves no trace", () => {
  const mappings = paths(data(TEXT)).filter((path) => isMapping(getIn(data(TEXT), path)));
  for (const [seed, path] of mappings.entries()) {
    const key = [...path, "added"];
    expect(set(set(TEXT, key, someValue(random(seed))), key, undefined)).toBe(TEXT);
  }
});

test("a moved item takes its comments with it", () => {
  const text = set(TEXT, ["agents", "triage", "tools"], ["b", "a"]);
  expect(text).toContain('tools:\n        # about b\n        - "b"\n        - a   # tool a\n');
});

test("a folded prompt stays folded, with its comment", () => {
  expect(set(TEXT, ["agents", "triage", "prompt"], "New.")).toContain("prompt: >-   # folded\n          New.\n");
});

test("an edit to an anchor reaches its aliases, and an edit to an alias stays there", () => {
  expect(set(SHARED, ["base", "max"], 2)).toBe(SHARED.replace("max: 1", "max: 2"));
  expect(set(SHARED, ["one", "settings", "max"], 2)).toBe(SHARED.replace("*base", "{<<: *base, max: 2}"));
  expect(data(set(SHARED, ["two", "max"], 3))).toEqual(setIn(data(SHARED), ["two", "max"], 3));
});

test("removing an anchor hands it to its first alias", () => {
  expect(data(set(SHARED, ["base"], undefined))).toEqual(setIn(data(SHARED), ["base"], undefined));
});

test("Windows line ends and JSON stay as they are", () => {
  expect(set("a: 1\r\nb: 2\r\n", ["c"], 3)).toBe("a: 1\r\nb: 2\r\nc: 3\r\n");
  expect(set('{"a": "x", "b": [1]}', ["a"], "y")).toBe('{"a": "y", "b": [1]}');
});

test.each(["a: [1", "a: 1\na: 2", "a: *missing", "a: &a [*a]", "- 1", ""])("%j is refused, with a reason", (text) => {
  expect(read(text).problem?.message).toBeTruthy();
  expect(() => rewrite(text, { a: 1 })).toThrow(EditError);
});
