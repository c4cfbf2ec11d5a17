/** The shape of each pattern: how work flows between its roles. */

import { asMapping, asNames, asText, getIn, type Mapping, type Path } from "./data";
import type { Box, Diagram } from "./diagram";
import { graphDiagram } from "./graph";
import { Sketch } from "./slots";

const filled = (boxes: Box[]) => boxes.filter((box) => box.kind !== "empty");

function review(s: Sketch, writer: Box, [judge]: Box[]): void {
  s.chain(s.start, writer, judge ?? [], s.end);
  s.wire(judge?.member ? judge : writer, writer, judge?.member ? "feedback" : "reflects", true);
}

const SHAPES: Record<string, (s: Sketch) => void> = {
  single: (s) => s.chain(s.start, s.one(["agent"]), s.end),
  pipeline: (s) => s.chain(s.start, ...s.flat("stages", "stage"), s.end),
  self_reflection: (s) => review(s, s.one(["agent"]), s.optional("critic")),
  cross_reflection: (s) => review(s, s.one(["generator"]), [s.one(["reviewer"])]),
  evaluator_optimizer: (s) => review(s, s.one(["generator"]), [s.one(["evaluator"])]),
  voting: (s) => s.chain(s.start, s.flat("voters", "voter"), s.step("Vote", asText(s.config.strategy)), s.end),
  fan_out_fan_in: (s) => s.chain(s.start, s.flat("agents", "agent", "aggregator"), s.optional("aggregator"), s.end),
  meta_orchestrator: (s) => s.chain(s.start, s.one(["planner"]), s.step("Team", "Made for each task"), s.end),
  supervisor(s) {
    const [classifier, routes] = [s.one(["classifier"]), s.many(["routes"], "route", { keyed: true })];
    const formatter = s.optional("formatter");
    s.wire(s.start, classifier);
    for (const route of routes) s.wire(classifier, route, asText(route.path?.at(-1)), true);
    if (Number(s.config.max_iterations) > 1) {
      s.loop(filled(routes), classifier);
      s.wire(classifier, formatter[0] ?? s.end, "finished", true);
      s.chain(formatter, s.end);
    } else s.chain(routes, formatter, s.end);
  },
  hierarchical(s) {
    const manager = s.one(["manager"]);
    const teams = s.records("teams", "team", (lead, number) => ({ name: `team_${number}`, lead, workers: [] }));
    const leads = teams.places.map((record) => {
      const workers = s.many(["teams", record.index, "workers"], "worker", { record });
      const lead = s.one(["teams", record.index, "lead"], "lead", { record });
      s.wire(manager, workers, asText(s.at("teams", record.index, "name")));
      s.wire(workers, lead);
      return lead;
    });
    const offer = teams.offer();
    s.chain(s.start, manager, offer);
    s.chain([...leads, ...offer], s.again(manager, "manager, concludes"), s.end);
  },
  orchestrator_workers(s) {
    const [orchestrator, workers] = [s.one(["orchestrator"]), s.many(["workers"], "worker")];
    s.wire(s.start, orchestrator);
    s.wire(orchestrator, workers, undefined, true);
    s.chain(workers, s.again(orchestrator, "orchestrator, merges"), s.end);
  },
  debate(s) {
    const [debaters, heard] = [s.flat("debaters", "debater", "judge"), s.step("Arguments", "Shared each round")];
    s.chain(s.start, debaters, heard, s.one(["judge"]), s.end);
    if (s.config.rounds !== 1) s.loop(heard, filled(debaters));
  },
  role_based(s) {
    const agents = s.flat("agents", "speaker");
    const speakers = filled(agents);
    s.chain(s.start, ...agents, s.end);
    if (Number(s.config.rounds) > 1) s.wire(speakers.slice(-1), speakers.slice(0, 1), "next round", true);
  },
  layered(s) {
    const layers = s.records("layers", "layer", (agent, number) => ({ name: `layer_${number}`, agents: [agent] }));
    const stages = layers.places.map((record) =>
      s.many(["layers", record.index, "agents"], `${asText(s.at("layers", record.index, "name"))} agent`, { record }),
    );
    const offer = layers.offer();
    s.chain(s.start, ...stages.map(filled), offer, s.end);
    for (const [at, stage] of stages.entries()) {
      const unfilled = stage.filter((box) => box.kind === "empty");
      s.wire(filled(stages[at - 1] ?? [s.start]).slice(-1), unfilled);
    }
  },
  topology(s) {
    const agents = s.flat("agents", "agent");
    const hub = filled(agents)[Number(s.config.hub_index ?? 0)];
    if (s.config.topology === "mesh") s.chain(s.start, agents, s.step("Mesh", "Each hears all others"), s.end);
    else if (s.config.topology === "star" && hub) {
      hub.role = "hub";
      const spokes = agents.filter((box) => box !== hub);
      s.chain(s.start, spokes, hub, s.end);
    } else s.chain(s.start, ...agents, s.end);
  },
  blackboard(s) {
    const entries = s.records("agents", "agent", (agent, number) => ({ agent, reads: [], writes: [`notes${number}`] }));
    const agents = entries.places.map((record) => {
      const keys = (verb: string) => `${verb} ${asNames(s.at("agents", record.index, verb)).join(", ") || "nothing"}`;
      return s.one(["agents", record.index, "agent"], "agent", {
        record,
        detail: `${keys("reads")}; ${keys("writes")}`,
      });
    });
    const board = s.step("Board", "Shared notes");
    s.chain(s.start, [...agents, ...entries.offer()], board, s.end);
    s.loop(board, agents);
  },
  talker_reasoner(s) {
    const [classifier, talker, reasoner] = [s.optional("classifier"), s.one(["talker"]), s.one(["reasoner"])];
    s.chain(s.start, classifier, talker, s.end);
    s.wire(filled(classifier), reasoner, "complex", true);
    s.wire(talker, reasoner, "in doubt", true);
    s.wire(reasoner, s.end);
  },
  swarm(s) {
    const [agents, exchange] = [s.flat("agents", "agent"), s.step("Exchange", "Each hears its neighbours")];
    s.chain(s.start, agents, exchange, s.config.aggregation === "vote" ? s.step("Vote") : [], s.end);
    s.loop(exchange, filled(agents));
  },
  human_in_the_loop(s) {
    const [agent, person] = [s.one(["agent"]), s.step("Review", "A person approves or edits")];
    s.chain(s.start, agent, person, s.end);
    s.wire(person, agent, "feedback", true);
  },
  react(s) {
    const agent = s.one(["agent"]);
    const tools = s.step("Tools", asNames(getIn(s.data, ["agents", agent.member ?? "", "tools"])).join(", ") || "None");
    s.chain(s.start, agent, s.end);
    s.wire(agent, tools, "action", true);
    s.wire(tools, agent, "observation");
  },
};

/** A third party's pattern: its flow is unknown, so its members stand side by side. */
function unknownShape(s: Sketch): void {
  const members = (path: Path): Box[] => {
    const value = s.at(...path);
    if (Array.isArray(value)) return value.flatMap((_, index) => members([...path, index]));
    if (path.length && typeof value !== "object") return [s.one(path, String(path[0]))];
    return Object.keys(asMapping(value)).flatMap((key) => members([...path, key]));
  };
  s.chain(s.start, members([]), s.end);
}

export function diagramOf(data: Mapping, workflow: string, editing = false): Diagram {
  const pattern = asText(getIn(data, ["workflows", workflow, "pattern"]));
  if (pattern === "graph") return graphDiagram(data, workflow);
  const sketch = new Sketch(data, workflow, editing);
  ((getIn(SHAPES, [pattern]) as typeof unknownShape | undefined) ?? unknownShape)(sketch);
  return sketch.diagram;
}
