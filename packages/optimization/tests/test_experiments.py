import itertools
import random
from math import comb

import pytest

from stretto_optimization import (
    Ceilings,
    Experiment,
    Objective,
    compare,
    contains,
    evaluate,
    exact_match,
    experiment,
    report,
    search_space,
    single_agent,
    team_vs_single,
)
from stretto_optimization.stats import holm, p_above_zero, paired_interval
from stretto_patterns import Agent, Pipeline, Supervisor, Voting
from stretto_protocols import ConfigError, MockLLM

CASES = [{"input": str(n), "expected": "yes", "key": f"k{n}"} for n in range(30)]
ALL = ("red", "green", "blue", "black")


def right_on(numbers, otherwise="no"):
    async def answer(text):
        if int(text) not in numbers and otherwise is None:
            raise RuntimeError("crash")
        return "yes" if int(text) in numbers else otherwise

    return answer


def test_p_values_equal_those_of_enumeration():
    assert p_above_zero([1] * 9 + [-1] * 2 + [0] * 50) == sum(comb(11, k) for k in (9, 10, 11)) / 2**11
    assert p_above_zero([1] * 110 + [-1] * 90) == pytest.approx(
        sum(comb(200, k) for k in range(110, 201)) / 2**200, abs=1e-3
    )
    rng = random.Random(0)
    for _ in range(20):
        values = [6, *(rng.randint(-6, 6) for _ in range(7))]
        sums = [sum(map(int.__mul__, signs, values)) for signs in itertools.product((1, -1), repeat=8)]
        assert p_above_zero(values) == sum(each >= sum(values) for each in sums) / 256
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


@pytest.mark.parametrize("cases", [15, 100])
def test_intervals_cover_the_truth(cases):
    rng = random.Random(1)
    intervals = [paired_interval(rng.choices([1, -1, 0], [15, 5, 80], k=cases), scale=1) for _ in range(1000)]
    assert sum(low <= 0.1 <= high for low, high in intervals) >= 935


async def test_cases_are_paired_by_key():
    old = await evaluate(right_on(range(10)), CASES, exact_match())
    new = await evaluate(right_on(range(1, 30)), [*CASES[-2::-1], {**CASES[-1], "input": "5"}], exact_match())
    result = compare(old, new)
    assert (result.verdict, result.cases, result.regressions, result.unpaired) == (
        "better",
        29,
        ["k0"],
        ["k29"],
    )
    assert 0 < result.score.interval[0] < result.score.difference == pytest.approx(18 / 29)
    assert (compare(new, old).verdict, compare(old, old).verdict) == ("worse", "inconclusive")
    with pytest.raises(ConfigError, match="different evaluators"):
        compare(old, await evaluate(right_on([]), CASES, contains()))
    with pytest.raises(ConfigError, match="share no scored case"):
        compare(old, await evaluate(right_on([]), [("1", "yes")], exact_match()))


async def test_neither_crashing_nor_repeating_makes_a_winner():
    old = await evaluate(right_on(range(20)), CASES, exact_match())
    crashing = compare(old, await evaluate(right_on(range(20, 30), None), CASES, exact_match()))
    assert (crashing.score.difference, crashing.verdict) == (1, "inconclusive")
    sides = [
        await evaluate(right_on(numbers), CASES[:2], exact_match(), repeats=20) for numbers in ([], [0, 1])
    ]
    assert compare(*sides).verdict == "inconclusive"


async def test_paths_show_where_it_won():
    router = Agent(
        "router", MockLLM([lambda asked: "odd" if "task 1" in asked.messages[-1].content else "even"])
    )
    team = Supervisor(router, {"odd": Agent("good", MockLLM(["yes"])), "even": Agent("bad", MockLLM(["no"]))})
    cases = [("task 1", "yes"), ("task 2", "yes")]
    result = compare(
        await evaluate(Agent("a", MockLLM(["no"])), cases, contains()),
        await evaluate(team, cases, contains()),
    )
    assert [(each.path, each.wins) for each in result.paths] == [
        (["router", "good"], 1),
        (["router", "bad"], 0),
    ]


async def test_a_win_must_survive_the_number_of_candidates():
    slight = right_on(range(20))
    assert (
        await experiment(right_on(range(15)), {"slight": slight}, CASES, exact_match())
    ).winner == "slight"
    many = {"slight": slight, "same": right_on(range(15)), "worse": right_on([])}
    result = await experiment(right_on(range(15)), many, CASES, exact_match())
    assert result.winner is None
    assert [(arm.name, arm.stopped_early) for arm in result.ranking][::3] == [
        ("slight", False),
        ("worse", True),
    ]


async def test_a_hard_constraint_beats_a_better_score(shop, store):
    candidates = {"dear": shop.knowing(*ALL), "modest": shop.knowing(*ALL[:3], provider="cheap")}
    objective = Objective(max_cost=0.00005)
    result = await experiment(
        shop.spec,
        candidates,
        shop.data(10),
        exact_match(),
        build=shop.build,
        objective=objective,
        store=store,
    )
    assert [arm.name for arm in result.ranking] == ["modest", "dear", "baseline"]
    assert (result.winner, result.winner_spec) == ("modest", candidates["modest"])
    assert Experiment.load(store, result.id) == result
    assert "One of" not in report(result, "json") + report(result, "html")


async def test_a_search_space_finds_the_cheapest_model_that_keeps_quality(shop):
    spec = shop.knowing(*ALL)
    space = search_space(spec, {"agents.namer.provider": ["main", "cheap", "broken"]})
    result = await experiment(
        spec, space, shop.data(), exact_match(), build=shop.build, objective=Objective("cost")
    )
    assert (len(space), result.winner, shop.broken.call_count) == (2, "agents.namer.provider=cheap", 12)
    with pytest.raises(ConfigError, match="max_candidates=64"):
        search_space(spec, {"a": range(9), "b": range(9)})


async def test_only_changed_calls_are_paid_for_across_a_pause(store):
    first, last = MockLLM(), MockLLM(["yes"])
    old, new = (Pipeline([Agent("first", first), Agent("last", last, prompt)]) for prompt in "ab")
    arguments = (old, {"new": new}, CASES, exact_match())
    options = {"store": store, "id": "x", "stop_early": False}
    assert (await experiment(*arguments, ceilings=Ceilings(runs=40), **options)).status == "stopped"
    assert (await experiment(*arguments, **options)).status == "completed"
    assert (first.call_count, last.call_count) == (30, 60)


async def test_a_team_that_only_spends_more_does_not_beat_one_agent():
    rng = random.Random(0)
    llm = MockLLM([lambda _: "yes" if rng.random() < 0.6 else f"no{rng.randrange(9)}"])
    cases = [(f"question {n}", "yes") for n in range(40)]
    vote = Voting([Agent(f"v{n}", llm) for n in range(5)], normalize=False)
    result = await team_vs_single(vote, Agent("one", llm), cases, exact_match())
    scores = {arm.name: arm.metrics.score for arm in result.ranking}
    assert (result.winner, result.conclusion[:9]) == (None, "Not shown")
    assert min(scores["team"], scores["one agent, consensus of 5"]) > scores["one agent"] + 0.15
    expert = Pipeline([Agent("first", llm), Agent("expert", MockLLM(["yes"]))])
    assert (await team_vs_single(expert, Agent("one", llm), cases, exact_match())).winner == "team"


def test_one_agent_gets_the_whole_teams_prompts(shop):
    shop.spec["agents"]["checker"] = {"prompt": "Check it.", "provider": "cheap"}
    shop.spec["workflows"]["flow"] = {"pattern": "pipeline", "agents": {"stages": ["namer", "checker"]}}
    (agent,) = shop.build(single_agent(shop.spec, "flow")).members()
    assert "Name the colour" in agent.system_prompt
    assert "Check it." in agent.system_prompt


async def test_copies_of_one_input_are_not_more_evidence():
    cases = [(str(n), "yes") for n in [*range(10), *[0] * 20]]
    old, new = [await evaluate(right_on(numbers), cases, exact_match()) for numbers in ([], [0])]
    result = compare(old, new)
    assert (result.verdict, result.score.p_higher, result.cases) == ("inconclusive", 0.5, 30)
    assert result.score.interval[0] < 0 < result.score.difference == pytest.approx(0.7)


async def test_held_quality_must_survive_the_number_of_candidates():
    def agent(prompt, answer):
        return Agent("a", MockLLM([answer]), system_prompt=prompt)

    cases, saving = [(str(n), "yes") for n in range(40)], Objective("tokens")
    baseline, few = agent("long " * 20, "yes"), {"short": agent("", "yes")}
    many = {**few, **{f"wrong{n}": agent("", "no") for n in range(3)}}
    assert (await experiment(baseline, few, cases, exact_match(), objective=saving)).winner == "short"
    assert (await experiment(baseline, many, cases, exact_match(), objective=saving)).winner is None
    strict = Objective("tokens", alpha=0.001)
    assert (await experiment(baseline, few, cases, exact_match(), objective=strict)).winner is None


async def test_a_baseline_without_scores_stops_the_experiment():
    result = await experiment(right_on([], None), {"new": right_on(range(30))}, CASES, exact_match())
    assert (result.status, result.conclusion) == ("stopped", "")
    assert "crash" in result.stopped_because
