import json
import random
import re

import pytest

from stretto_optimization import (
    Ceilings,
    DatasetError,
    Design,
    FewShot,
    Given,
    InsertNode,
    Models,
    Mutation,
    MutationError,
    Objective,
    Optimizer,
    Proposal,
    Reconnect,
    Reflect,
    RemoveNode,
    Review,
    Session,
    SetConfig,
    SetExamples,
    SetInstruction,
    SetModel,
    SwapPattern,
    Tune,
    exact_match,
    llm_judge,
    mutate,
    mutations_between,
    report,
)
from stretto_protocols import ConfigError, MockLLM, ProviderUnavailableError

ALL = ("red", "green", "blue", "black")
KNOWS_ALL = [SetInstruction("namer", " ".join(ALL))]


def optimizer(shop, *strategies, data=None, **options):
    data = data or shop.data()
    return Optimizer(
        shop.spec, "flow", shop.build, data, exact_match(), strategies=strategies or None, **options
    )


def items(calls):
    return {int(n) for call in calls for message in call for n in re.findall(r"item (\d+)", message.content)}


async def test_examples_lift_a_prompt_and_the_win_is_confirmed_on_fresh_calls(shop, store):
    session = await optimizer(shop, FewShot(), store=store).run()
    assert (session.outcome, session.changes) == ("improved", ["give namer 8 examples"])
    assert (session.confirmation.score.baseline, session.confirmation.score.candidate) == (0.25, 1)
    shown = re.findall(r"item (\d+)", session.winner_spec["agents"]["namer"]["prompt"])
    assert max(map(int, shown)) < 24
    assert (
        max(items(shop.llm.call_log[:-48])) < 48 <= min(items([call[1:] for call in shop.llm.call_log[-48:]]))
    )
    assert Session.load(store, session.id) == session
    assert [event.kind for event in session.events] == [
        "started",
        "analysed",
        "proposed",
        "accepted",
        "search_ended",
        "concluded",
    ]
    for format in ("json", "md", "html"):
        assert "item " not in report(session, format)
    assert "Earlier sessions" in " ".join(optimizer(shop, FewShot(), store=store).plan().warnings)


async def test_a_gain_on_validation_cases_alone_is_not_claimed(shop):
    def memorised(request):
        number = int(request.messages[-1].content.split()[1])
        return ALL[number % 4] if "green" in request.messages[0].content and number < 48 else "red"

    shop.llm.responses = [memorised]
    session = await optimizer(shop, Given([KNOWS_ALL])).run()
    assert (session.leader, session.outcome, session.improved) == ("c1", "unconfirmed", False)


async def test_losers_stop_early_and_invalid_candidates_cost_nothing(shop):
    shop.spec = shop.knowing(*ALL[:3], guardrails=["pii_redact"])
    bad = [
        [SetModel("namer", "broken")],
        [SwapPattern("flow", "nonsense", {})],
        [SetConfig("agents.namer.guardrails", None)],
    ]
    session = await optimizer(shop, Given(bad), data=shop.data(100)).run()
    assert [each.status for each in session.candidates[1:]] == ["rejected", "invalid", "invalid"]
    assert (session.outcome, session.spent.calls) == ("no_improvement", 24)
    assert any("drop the guardrail 'pii_redact'" in event.detail for event in session.events)


async def test_reflection_reads_only_training_failures(shop):
    def teach(request):
        asked = request.messages[0].content
        return f"```\n{asked.split('```')[1].strip()} {re.search('exactly: (.*)', asked)[1]}\n```"

    teacher = MockLLM([teach])
    session = await optimizer(shop, Reflect(teacher, minibatch=3)).run()
    assert (session.improved, session.confirmation.score.candidate, teacher.call_count) == (True, 1, 3)
    assert all(number < 24 and number % 4 for number in items(teacher.call_log))
    assert [each.status for each in session.candidates[1:]] == ["draft", "draft", "accepted"]
    assert session.spent.helper_tokens > 0


async def test_a_useless_rewrite_never_reaches_validation(shop):
    teacher = MockLLM([f"```\nTry harder {n}.\n```" for n in range(9)])
    session = await optimizer(shop, Reflect(teacher, minibatch=2), ceilings=Ceilings(iterations=3)).run()
    assert [each.metrics for each in session.candidates[1:]] == [None] * 9
    assert "iterations=3" in session.events[-2].message


async def test_rules_find_stray_labels_and_a_models_guesses_are_labelled(shop):
    shop.spec = shop.knowing(*ALL)
    shop.llm.responses = [lambda request: shop.answer(request) if request.output else "Happy to help!"]

    def guess(request):
        key = next(iter(json.loads(request.messages[1].content)["cases"]))
        return {
            "hypotheses": [{"cause": "It chats.", "cases": [key, "invented"]}, {"cause": "?", "cases": ["x"]}]
        }

    session = await optimizer(shop, Tune(), analyst=MockLLM([guess])).run()
    rule, guessed = session.findings
    assert (rule.source, rule.rule, rule.evidence[0].steps) == ("rule", "unknown_label", [1])
    assert (guessed.source, guessed.hypothesis, guessed.count) == ("llm", "It chats.", 1)
    assert (session.improved, session.changes) == (True, ["hold namer's answer to 4 labels"])
    assert "its text is JSON" in session.cautions[0]
    assert not (await optimizer(shop, Tune(hold_to_labels=False)).run()).improved


async def test_a_saving_drops_a_needless_stage_and_takes_a_cheaper_model(shop):
    shop.spec = shop.knowing(*ALL)
    shop.spec["agents"]["echo"] = {"prompt": "Repeat it.", "provider": "main"}
    shop.spec["workflows"]["flow"] = {"pattern": "pipeline", "agents": {"stages": ["namer", "echo"]}}
    session = await optimizer(
        shop, Models(["broken", "cheap"]), Tune(), objective=Objective("cost", tolerance=0.15)
    ).run()
    assert session.improved
    assert session.winner_spec["workflows"]["flow"]["agents"] == {"stages": ["namer"]}
    assert session.winner_spec["agents"]["namer"]["provider"] == "cheap"


async def test_a_designers_shapes_are_validated_and_repaired(shop):
    shop.spec["agents"]["expert"] = {"prompt": " ".join(ALL), "provider": "main"}
    shop.spec["agents"]["echo"] = {"prompt": "Repeat it.", "provider": "main"}
    good = {"shape": {"type": "pipeline", "steps": [{"type": "pipeline", "steps": ["expert"]}, "echo"]}}
    designer = MockLLM(
        ["import os", {"shape": "exprt"}, {"shape": {"type": "parallel", "branches": ["namer"]}}, good, good]
    )
    session = await optimizer(shop, Design(designer), ceilings=Ceilings(iterations=1)).run()
    assert (session.improved, designer.call_count) == (True, 5)
    assert "Did you mean 'expert'" in designer.call_log[2][-1].content
    assert len(session.winner_spec["workflows"]) == 2


@pytest.mark.parametrize(
    ("shape", "pattern"),
    [
        ({"type": "parallel", "branches": ["namer", "namer"]}, "voting"),
        ({"type": "parallel", "branches": ["namer", "namer"], "merge": "namer"}, "fan_out_fan_in"),
        (
            {"type": "router", "classifier": "namer", "routes": {"red": "namer", "blue": "namer"}},
            "supervisor",
        ),
        ({"type": "refinement_loop", "generator": "namer", "evaluator": "namer"}, "evaluator_optimizer"),
    ],
)
async def test_each_shape_becomes_a_pattern_that_runs(shop, shape, pattern):
    shop.llm.responses = ["red"]
    design = Design(MockLLM([{"shape": shape}]), revisions=0)
    session = await optimizer(shop, design, data=shop.data(5), ceilings=Ceilings(iterations=1)).run()
    assert (session.candidates[1].mutations[0]["pattern"], session.candidates[1].metrics.total) == (
        pattern,
        5,
    )


async def test_a_team_learns_examples_from_its_own_good_runs(shop):
    shop.spec["agents"]["echo"] = {"prompt": "Repeat it.", "provider": "main"}
    shop.spec["workflows"]["flow"] = {"pattern": "pipeline", "agents": {"stages": ["namer", "echo"]}}
    session = await optimizer(shop, FewShot(tries=1)).run()
    echo, namer = (each.mutations[0] for each in session.candidates[1:])
    assert (echo["agent"], namer["agent"]) == ("echo", "namer")
    assert {example["output"] for example in namer["examples"]} == {"red"}
    assert session.candidates[1].metrics.reused_calls > 0


class Killed(BaseException):
    pass


@pytest.mark.parametrize("after", random.Random(0).sample(range(1, 75), 4))
async def test_a_session_resumes_without_paying_twice(shop, store, after):
    whole = await optimizer(shop, FewShot(), concurrency=1).run()
    calls = shop.llm.call_count

    def kill(*_):
        if shop.llm.call_count == calls + after:
            raise Killed

    with pytest.raises(Killed):
        await optimizer(shop, FewShot(), concurrency=1, store=store, id="s", on_progress=kill).run()
    resumed = await optimizer(shop, FewShot(), store=store, id="s").run()
    assert (resumed.winner_spec, resumed.conclusion) == (whole.winner_spec, whole.conclusion)
    assert shop.llm.call_count == 2 * calls == 2 * resumed.spent.calls


async def test_an_outage_stops_the_session_and_rejects_nobody(shop, store):
    shop.cheap.responses = [ProviderUnavailableError("down")]
    strategy = Given([[*KNOWS_ALL, SetModel("namer", "cheap")]])
    stopped = await optimizer(shop, strategy, store=store, id="s").run()
    assert (stopped.status, stopped.outcome, stopped.candidates[1].status) == ("stopped", None, "pending")
    shop.cheap.responses = [shop.answer]
    assert (await optimizer(shop, strategy, store=store, id="s").run()).improved


@pytest.mark.parametrize(
    ("name", "limit"), [("runs", 100), ("tokens", 1500), ("cost", 0.015), ("candidates", 1)]
)
async def test_a_ceiling_ends_the_search_with_room_to_confirm(shop, name, limit):
    others = [[SetInstruction("namer", f"red green blue {n}")] for n in range(20)]
    session = await optimizer(shop, Given(others), ceilings=Ceilings(**{name: limit})).run()
    assert session.improved
    assert f"{name}={limit:g}" in session.events[-2].message
    assert getattr(session.spent, name, 0) <= limit


def test_a_plan_runs_nothing_and_refuses_what_cannot_work(shop):
    plan = optimizer(shop).plan()
    assert (plan.held_out, plan.confirmation_runs, shop.llm.call_count) == (24, 48, 0)
    assert "can only confirm" in plan.warnings[0]
    with pytest.raises(ConfigError, match="runs=50 is too low"):
        optimizer(shop, ceilings=Ceilings(runs=50)).plan()
    with pytest.raises(DatasetError, match="add cases"):
        optimizer(shop, data=shop.data(3)).plan()


def test_mutations_are_data_and_leave_the_original_alone(shop):
    changes = [
        SetExamples("namer", [{"input": "a", "output": "b"}]),
        SetInstruction("namer", "New."),
        InsertNode("flow", "checker", "namer", "Check."),
        InsertNode("flow", "closer", "checker", "Close."),
        RemoveNode("flow", "checker"),
        Reconnect("flow", "closer", "checker"),
    ]
    changed = mutate(
        shop.spec, [Mutation.from_dict(json.loads(json.dumps(each.to_dict()))) for each in changes]
    )
    namer, checker = shop.build(changed).members()
    assert (namer.system_prompt[:4], namer.system_prompt[-9:], checker.name) == (
        "New.",
        "Output: b",
        "checker",
    )
    assert list(shop.spec["agents"]) == ["namer"]
    with pytest.raises(MutationError, match="Did you mean 'namer'"):
        mutate(shop.spec, [SetConfig("agents.nammer.prompt", "x")])


def test_a_graphs_edges_follow_its_nodes(shop):
    shop.spec["workflows"]["flow"] = {"pattern": "graph", "graph": {"nodes": {"namer": None}}}
    grown = mutate(
        shop.spec, [InsertNode("flow", "c", "namer", "C."), InsertNode("flow", "b", "namer", "B.")]
    )
    assert grown["workflows"]["flow"]["graph"]["nodes"] == {
        "namer": {"next": "b"},
        "b": {"next": "c"},
        "c": {},
    }
    for change, graph in [
        (RemoveNode("flow", "b"), {"nodes": {"namer": {"next": "c"}, "c": {}}}),
        (RemoveNode("flow", "namer"), {"start": "b", "nodes": {"b": {"next": "c"}, "c": {}}}),
    ]:
        assert mutate(grown, [change])["workflows"]["flow"]["graph"] == graph
        assert shop.build(mutate(grown, [change])).name == "flow"
    assert mutate(grown, [Reconnect("flow", "c", "END", "b")])["workflows"]["flow"]["graph"]["nodes"][
        "b"
    ] == {"next": "END"}


async def test_neither_a_case_nor_a_model_can_read_the_environment(shop):
    changed = mutate(shop.spec, [SetExamples("namer", [{"input": "echo ${HOME}", "output": "red"}])])
    assert "echo ${HOME}" in shop.build(changed).members()[0].system_prompt
    session = await optimizer(shop, Given([[SetInstruction("namer", "Use ${HOME:-x}.")]])).run()
    assert session.candidates[1].status == "invalid"


async def test_a_judges_outage_stops_the_session_and_rejects_nobody(shop, store):
    def grade(request):
        material = json.loads(request.messages[-1].content)
        if down and material["answer"] != "red":
            raise ProviderUnavailableError("down")
        return json.dumps({"score": 10 * (material["answer"] == material["reference"])})

    down, judge = True, llm_judge(MockLLM([grade]))
    given = shop.spec, "flow", shop.build, shop.data(), judge
    options = {"strategies": [Given([KNOWS_ALL])], "store": store, "id": "s"}
    stopped = await Optimizer(*given, **options).run()
    assert (stopped.status, stopped.candidates[1].status) == ("stopped", "pending")
    down = False
    assert (await Optimizer(*given, **options).run()).improved


async def test_a_candidate_waits_for_its_review_and_a_rejected_one_never_leads(shop, store):
    reviews = {}
    attached = [Proposal(mutations_between(shop.spec, shop.knowing("red", "green")), summary="two colours")]

    def run():
        options = {"attached": attached, "reviewer": lambda candidate: reviews.get(candidate.id)}
        return optimizer(shop, Given([]), store=store, id="s", **options).run()

    session = await run()
    assert (session.status, session.parked.summary, session.leader) == ("stopped", "two colours", "baseline")
    calls = len(shop.llm.call_log)
    assert (await run()).parked.id == "c1"
    assert len(shop.llm.call_log) == calls

    reviews["c1"] = Review(False, "ada", "a private remark")
    attached.append(Proposal(KNOWS_ALL))
    assert (await run()).parked.id == "c2"
    reviews["c2"] = Review(True, "ada")
    session = await run()
    assert (session.outcome, session.leader, session.candidate("c1").status) == ("improved", "c2", "rejected")
    assert [event.kind for event in session.events].count("analysed") == 1
    assert "private" not in report(session, "json")


def test_the_mutations_between_two_blueprints_turn_one_into_the_other(shop):
    flow = {"pattern": "pipeline", "agents": {"stages": {"a": "namer", "b": "other"}}}
    team = {
        **shop.spec,
        "agents": {"namer": {"prompt": "x"}, "other": {"prompt": "y"}},
        "workflows": {"flow": flow},
    }
    turned = mutate(team, [SetConfig("workflows.flow.agents.stages", {"b": "other", "a": "namer"})])
    for before, after in ((shop.spec, team), (team, shop.spec), (team, turned)):
        assert mutate(before, mutations_between(before, after)) == after
    assert [each.summary() for each in mutations_between(team, turned)] == ["set workflows.flow.agents"]
