import { expect, test } from "vitest";
import { asMapping, EditError, getIn, type Mapping, setIn } from "./data";
import { END, START } from "./diagram";
import { renameInExpression, renameInTemplates } from "./expressions";
import * as graphs from "./graph";
import { arrange, sizeOf } from "./layout";
import { adopt, mainWorkflow, renameAgent } from "./members";
import { place, remove } from "./pieces";
import { type Random, random } from "./random.test-support";
import { rewrite } from "./rewrite";
import { diagramOf } from "./shapes";
import { addMember, emptySlot, fillSlot, moveMember, relabel } from "./slots";
import { read } from "./source";

const HEAD = `# Keep me
x-notes: {theirs: 'yes'}
agents:
  writer: {prompt: Write., settings: &brief {max_tokens: 9}}   # and me
  critic: {prompt: "Score.", settings: *brief}
workflows:
`;
const TEXT = `${HEAD}  post:
    pattern: graph
    graph:
      nodes:
        writer: {next: critic}
        critic:
          branches:
            - when: critic.score < 8 && visits.writer < 3  # at most three
              next: writer
      output: "{{ writer }} by writer"
`;
const AT = ["workflows", "post", "graph"];
const data = (text: string) => read(text).data as Mapping;
const graph = asMapping(getIn(data(TEXT), AT));
const links = (of: Mapping) => graphs.linksOf(of).map(graphs.wireId);

function someEdit(choose: Random, before: Mapping): Mapping {
  const names = Object.keys(asMapping(before.nodes));
  const [node, link] = [choose.pick(names), choose.pick(graphs.linksOf(before))];
  const name = graphs.nodeNameFor(before, choose.pick(["writer", "constructor", "if", "a-b", "7"]));
  const add = () => graphs.addNode(before, name, { run: "writer" }, choose.pick([link, undefined]));
  if (!names.length) return add();
  return choose.pick([
    add,
    add,
    () => graphs.removeNode(before, node),
    () => graphs.renameNode(before, node, name),
    () => graphs.connect(before, choose.pick([START, ...names]), choose.pick([END, ...names])),
    () => graphs.disconnect(before, link),
    () => graphs.retarget(before, link, node),
    () => graphs.addBranch(before, node, "input == 'a: b'", END),
  ])();
}

test("canvas edits leave no wire dangling, no box on another, and the rest of the file alone", () => {
  for (let seed = 0; seed < 40; seed++) {
    const choose = random(seed);
    for (let [text, step] = [TEXT, 0]; step < 15; step++) {
      let after: Mapping;
      try {
        after = someEdit(choose, asMapping(getIn(data(text), AT)));
      } catch (error) {
        if (error instanceof EditError) continue;
        throw error;
      }
      const saved = seed % 2 ? Object.fromEntries(arrange(diagramOf(data(text), "post")).positions) : {};
      text = rewrite(text, setIn(data(text), AT, after));
      expect(text.slice(0, HEAD.length)).toBe(HEAD);
      expect(getIn(data(text), AT)).toEqual(after);
      const diagram = diagramOf(data(text), "post");
      expect(
        diagram.wires.map((wire) => wire.id),
        `seed ${seed}`,
      ).toEqual(links(after));
      const { positions } = arrange(diagram, saved);
      const rects = diagram.boxes.map((box) => ({ x: 0, y: 0, ...positions.get(box.id), ...sizeOf(box) }));
      for (const a of rects) {
        const touching = rects.filter(
          (b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height,
        );
        expect(touching, `seed ${seed}`).toEqual([a]);
      }
    }
  }
});

test("a node put on a wire and removed again leaves the wires as they were", () => {
  for (const link of graphs.linksOf(graph)) {
    const added = graphs.addNode(graph, "extra", {}, link);
    expect(links(added)).toContain(`extra>>${link.target}`);
    expect(links(graphs.removeNode(added, "extra"))).toEqual(links(graph));
  }
});

test("a wire that closes a loop gets a way out", () => {
  const looped = graphs.connect(graph, "writer", "writer");
  expect(getIn(looped, ["nodes", "writer"])).toEqual({
    next: "critic",
    branches: [{ when: "visits.writer < 3", next: "writer" }],
  });
});

test("renaming a node follows it into wires, conditions and templates", () => {
  const text = rewrite(TEXT, setIn(data(TEXT), AT, graphs.renameNode(graph, "writer", "draft")));
  const expected = TEXT.replace("writer: {next", "draft: {run: writer, next")
    .replace("visits.writer", "visits.draft")
    .replace("next: writer", "next: draft")
    .replace("{{ writer }}", "{{ draft }}");
  expect(text).toBe(expected);
  expect(renameInExpression(`a.a == 'a' && visits["a"] > a(a) + ab`, "a", "z")).toBe(
    `z.a == 'a' && visits["z"] > a(z) + ab`,
  );
  expect(renameInTemplates({ q: ["a {{ a + '}}' + a }} a"] }, "a", "z")).toEqual({ q: ["a {{ z + '}}' + z }} a"] });
  expect(() => graphs.renameNode(graph, "writer", "critic")).toThrow("already");
});

const PATTERNS = `${HEAD}  desk:
    pattern: supervisor
    agents: {classifier: critic, routes: {writer: writer, other: line}}
    config: {default_route: other}
  line: {pattern: pipeline, agents: {first: writer, second: critic}}
  teams:
    pattern: hierarchical
    agents: {manager: critic, teams: [{name: writer, lead: critic, workers: [writer]}]}
`;
const boxes = (of: Mapping, workflow: string) => diagramOf(of, workflow, true).boxes;
const box = (of: Mapping, workflow: string, id: string) => {
  const found = boxes(of, workflow).find((each) => each.id === id);
  if (!found) throw new Error(`No box ${id}`);
  return { ...found, place: found.place as NonNullable<typeof found.place> };
};

test("renaming an agent changes its references, and no label or team of that name", () => {
  const expected = PATTERNS.replace("writer: {prompt", "author: {prompt")
    .replace("writer: writer", "writer: author")
    .replace("first: writer", "first: author")
    .replace("[writer]", "[author]");
  expect(rewrite(PATTERNS, renameAgent(data(PATTERNS), "writer", "author"))).toBe(expected);
  expect(rewrite(TEXT, renameAgent(data(TEXT), "writer", "author"))).toBe(TEXT.replace(/(?<!by )writer/g, "author"));
});

test("slots are filled, added to, reordered and emptied in the form in which they were written", () => {
  const before = data(PATTERNS);
  const written = (after: Mapping) => rewrite(PATTERNS, after);
  const second = box(before, "line", "/second");
  expect(written(moveMember(before, second.place, 0))).toContain("{second: critic, first: writer}");
  expect(written(addMember(before, second.place.group, "x", 1))).toContain("{first: writer, x: x, second: critic}");
  expect(written(emptySlot(before, second))).toContain("agents: {first: writer}}");
  expect(written(fillSlot(before, box(before, "desk", "/formatter"), "x"))).toContain("line}, formatter: x}");
  expect(written(fillSlot(before, box(before, "teams", "+teams/0/workers"), "x"))).toContain("[writer, x]");
  expect(written(emptySlot(before, box(before, "teams", "/teams/0/lead")))).toContain("teams: []");
  expect(written(relabel(before, box(before, "desk", "/routes/other").place, "rest"))).toContain(
    "rest: line}}\n    config: {default_route: rest}",
  );
});

test("a nested workflow brings what it uses, and overwrites nothing", () => {
  const mine = { agents: { critic: { prompt: "Mine." } }, workflows: { w: { pattern: "single" } } };
  const adopted = adopt(mine, setIn(mine, ["workflows", "w", "agents"], { agent: "desk" }), data(PATTERNS), "w");
  expect(Object.keys(asMapping(adopted.workflows))).toEqual(["w", "desk", "line"]);
  expect(mainWorkflow(adopted, "renamed")).toBe("w");
  expect(adopted.agents).toMatchObject({ critic: { prompt: "Mine." }, writer: { prompt: "Write." } });
});

test("a workflow of any shape, however wrong, can be drawn", () => {
  const patterns = `graph single pipeline supervisor fan_out_fan_in hierarchical orchestrator_workers self_reflection
    debate voting role_based layered topology blackboard talker_reasoner swarm human_in_the_loop react constructor`;
  const junk = [
    null,
    3,
    "a",
    [],
    [null, [1]],
    { agents: [{}], layers: [1, {}], teams: [null], nodes: { END: 1, a: [] } },
  ];
  for (const pattern of patterns.split(/\s+/)) {
    for (const value of junk) {
      const diagram = diagramOf({ workflows: { w: { pattern, agents: value, graph: value } } }, "w", true);
      expect(arrange(diagram).positions.size).toBe(diagram.boxes.length);
    }
  }
});

test("a new agent takes no name of the project's, and leaves no trace when it is removed unedited", () => {
  for (const [text, workflow] of [
    [TEXT, "post"],
    [PATTERNS, "line"],
    [PATTERNS, "desk"],
  ] as const) {
    const placed = place(data(text), { agents: { agent: {}, stage: {}, route: {} } }, workflow, { kind: "new" }, {});
    const added = rewrite(text, placed.data);
    expect(added).toMatch(/_2:\n +prompt: You are/);
    expect(rewrite(added, remove(placed.data, workflow, [placed.id ?? ""]))).toBe(text);
  }
});

test.each(["debate", "swarm"])("the members of a %s stand in one column, in their order", (pattern) => {
  const diagram = diagramOf({ workflows: { w: { pattern, agents: { a: "a", b: "b", c: "c" } } } }, "w");
  const points = ["/a", "/b", "/c"].map((id) => arrange(diagram).positions.get(id) ?? { x: 0, y: 0 });
  expect(new Set(points.map(({ x }) => x)).size).toBe(1);
  expect(points.toSorted((a, b) => a.y - b.y)).toEqual(points);
});
