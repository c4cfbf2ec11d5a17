import copy
import random

import pytest

from stretto_blueprint import BlueprintError, compile_blueprint
from stretto_patterns import MockLLM, Pattern, RunPaused, list_patterns, register_pattern

FLAT = {"first": "a", "second": "b"}
BOARD = [{"agent": "a", "reads": [], "writes": ["x"]}, {"agent": "b", "reads": ["x"], "writes": ["y"]}]

# The pattern, its agents and config, and the model calls of a run in which every verdict passes.
CASES = [
    ("single", {"agent": "a"}, {}, 1),
    ("pipeline", {"stages": ["a", "b", "a"]}, {}, 3),
    ("pipeline", {"stages": FLAT}, {}, 2),
    ("pipeline", FLAT, {}, 2),
    ("supervisor", {"classifier": "a", "routes": {"x": "b", "y": "c"}}, {"default_route": "y"}, 2),
    ("supervisor", {"classifier": "a", "routes": {"x": "b"}}, {"max_iterations": 3}, 3),
    ("fan_out_fan_in", {"agents": ["a", "b"], "aggregator": "c"}, {}, 3),
    ("fan_out_fan_in", {**FLAT, "aggregator": "c"}, {}, 3),
    ("hierarchical", {"manager": "a", "teams": [{"name": "t", "lead": "b", "workers": ["c", "d"]}]}, {}, 5),
    ("orchestrator_workers", {"orchestrator": "a", "workers": ["b", "c"]}, {}, 4),
    ("self_reflection", {"agent": "a"}, {"stop_phrase": "FINE"}, 2),
    ("cross_reflection", {"generator": "a", "reviewer": "b"}, {"max_rounds": 4}, 2),
    ("debate", {**FLAT, "judge": "c"}, {"rounds": 2, "positions": ["for", "against"]}, 5),
    ("voting", {"voters": ["a", "b", "c"]}, {"strategy": "weighted", "weights": [1, 2, 0.5]}, 3),
    (
        "evaluator_optimizer",
        {"generator": "a", "evaluator": "b"},
        {"criteria": ["x"], "pass_threshold": 9},
        2,
    ),
    ("role_based", FLAT, {"rounds": 2, "shared_context": False}, 4),
    ("layered", {"layers": [{"name": "x", "agents": ["a", "b"]}, {"name": "y", "agents": ["c"]}]}, {}, 3),
    ("topology", {"agents": ["a", "b", "c"]}, {"topology": "mesh"}, 6),
    ("blackboard", {"agents": BOARD}, {"rounds": 2, "initial_state": {"z": [1]}}, 4),
    ("talker_reasoner", {"talker": "a", "reasoner": "b"}, {"complexity_threshold": ["simulated"]}, 2),
    ("swarm", FLAT, {"rounds": 1, "neighbor_count": 1, "aggregation": "vote"}, 4),
    ("human_in_the_loop", {"agent": "a"}, {"max_revisions": 1}, 1),
    ("react", {"agent": "a"}, {"max_steps": 3}, 1),
    ("react", {"agent": "a"}, {"native": False, "finish_token": "DONE"}, 1),
]


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr("stretto_patterns.registry._registered", {})


async def run_to_the_end(graph):
    try:
        return await graph.run("main", "A task")
    except RunPaused as pause:
        return await graph.resume("main", pause.run_id, {pause.pending[0].id: True})


def test_the_cases_cover_every_built_in_pattern():
    assert {case[0] for case in CASES} - {"single"} == set(list_patterns())


@pytest.mark.parametrize(("pattern", "agents", "config", "calls"), CASES)
async def test_every_pattern_compiles_and_simulates(spec_of, pattern, agents, config, calls):
    graph = compile_blueprint(
        spec_of({"pattern": pattern, "agents": agents, "config": config}), simulate=True
    )
    result = await run_to_the_end(graph)
    assert "[simulated]" in result.output
    assert (result.usage.calls, result.cost_estimate) == (calls, 0)


async def test_what_validates_compiles_and_runs(spec_of):
    rng, accepted = random.Random(3), 0
    junk = [None, 0, -1, 2, 1.5, True, "", "a", "main", "nobody", [], ["a"], ["a", "a"], [1], {}, {"a": "b"}]
    for _ in range(300):
        pattern, agents, config, _ = copy.deepcopy(rng.choice(CASES))
        holder = rng.choice([part for part in (agents, config) if part])
        key = rng.choice(list(holder))
        while isinstance(inner := holder[key], list | dict) and inner and rng.random() < 0.5:
            holder, key = inner, rng.choice(range(len(inner)) if isinstance(inner, list) else list(inner))
        holder[key] = rng.choice(junk)
        try:
            spec = spec_of({"pattern": pattern, "agents": agents, "config": config})
        except BlueprintError:
            continue
        assert (await run_to_the_end(compile_blueprint(spec, simulate=True))).output
        accepted += 1
    assert accepted > 20


async def test_a_workflow_can_be_a_member_of_another(spec_of):
    inner = {"pattern": "pipeline", "agents": {"stages": ["a", "b"]}}
    spec = spec_of({"pattern": "pipeline", "agents": {"stages": ["inner", "c"]}}, workflows={"inner": inner})
    graph = compile_blueprint(spec, model=MockLLM(["1", "2", "3"]), workflows=["main"])
    result = await graph.run("main", "go")
    assert (result.output, result.metadata["stage_names"]) == ("3", ["inner", "c"])
    assert graph.describe()["agents"] == dict.fromkeys("abc", "mock")


class Relay(Pattern):
    def __init__(self, runners, laps: int = 1):
        super().__init__()
        self.runners, self.laps = runners, laps

    async def _execute(self, ctx):
        return [await ctx.call(runner) for runner in self.runners * self.laps][-1]


async def test_a_third_party_pattern(spec_of, refusal):
    register_pattern("relay", Relay)
    main = {"pattern": "relay", "agents": {"runners": ["a", "b"]}, "config": {"laps": 2}}
    assert (await compile_blueprint(spec_of(main), simulate=True).run("main", "go")).usage.calls == 4
    assert "'laps'" in refusal(compile_blueprint, spec_of({**main, "config": {"lap": 2}}), simulate=True)
    assert "runners" in refusal(compile_blueprint, spec_of({**main, "agents": {}}), simulate=True)
