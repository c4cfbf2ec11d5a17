"""What each pattern does in particular."""

import asyncio
import threading
from types import SimpleNamespace

import pytest
from pydantic import BaseModel

import stretto_patterns as sp
from stretto_patterns import Agent, ConfigError, MemoryJournal, MockLLM, RunPaused, ToolCall, VerdictError


def agent(name, *responses, **options):
    return Agent(name, MockLLM(responses or [f"{name} out"]), **options)


def asked(member, call=-1):
    return member.llm.call_log[call][-1].content


class Order(BaseModel):
    quantity: int


@pytest.mark.parametrize(
    "said", ["Billing.", "**billing**", '"billing"', "The category is billing", "<think>tech?</think>billing"]
)
@pytest.mark.parametrize("key", ["billing", "BILLING"])
async def test_supervisor_routes(said, key):
    classifier, billing = agent("classifier", said), agent("billing")
    result = await sp.Supervisor(classifier, {"tech": agent("tech"), key: billing}).run("task")
    assert (result.output, result.metadata["route_key"], asked(billing)) == ("billing out", key, "task")
    assert result.metadata["classifier_output"] == said
    assert classifier.llm.last_request.output.schema["properties"]["route"]["enum"] == ["tech", key]


@pytest.mark.parametrize("said", ["", "shipping", "<think>billing"])
async def test_supervisor_without_a_route(said):
    classifier, routes = agent("classifier", said), {"tech": agent("tech"), "billing": agent("billing")}
    with pytest.raises(VerdictError, match="no usable route"):
        await sp.Supervisor(classifier, routes).run("task")
    assert classifier.llm.call_count == 2
    result = await sp.Supervisor(classifier, routes, default_route="billing").run("task")
    assert (result.output, result.metadata["used_default_route"]) == ("billing out", True)


async def test_supervisor_routes_until_it_finishes():
    routes = {"a": agent("a"), "b": agent("b")}
    classifier = agent(
        "classifier", "a", "I will FINISH after the lookup", "b, and I finish later", "Done. FINISH"
    )
    result = await sp.Supervisor(classifier, routes, max_iterations=2).run("task")
    assert result.metadata["routes_taken"] == ["a", "b"]
    assert "a out" in asked(routes["b"])
    with pytest.raises(sp.MaxTurnsError, match="max_iterations=2"):
        await sp.Supervisor(lambda _: "a", routes, max_iterations=2).run("task")


async def test_a_model_without_structured_output_gets_the_instruction():
    async def llm(messages):
        return "b" if "exactly one route" in messages[-1].content else "?"

    result = await sp.Supervisor(Agent("classifier", llm), {"a": agent("a"), "b": agent("b")}).run("task")
    assert result.output == "b out"


async def test_hierarchical():
    manager, leads = agent("manager", "the plan", "final"), [agent("lead1"), agent("lead2")]
    workers = [agent("w1"), agent("w2"), agent("w3")]
    teams = [sp.Team("one", leads[0], workers[:2]), sp.Team("two", leads[1], workers[2:])]
    flow = sp.Hierarchical(manager, teams)
    result = await flow.run("task")
    assert (result.output, len(result.messages), str(flow.call_range())) == ("final", 7, "7")
    assert result.metadata.items() >= {"teams": 2, "total_workers": 3, "team_names": ["one", "two"]}.items()
    assert all("the plan" in asked(worker) for worker in workers)
    assert [[f"w{n} out" in asked(lead) for n in (1, 2, 3)] for lead in leads] == [[1, 1, 0], [0, 0, 1]]
    assert "[two]\nlead2 out" in asked(manager)


async def test_a_plan_with_an_unknown_worker_is_asked_for_again():
    bad, good = ({"assignments": [{"worker": name, "subtask": "dig"}]} for name in ("ghost", "second"))
    boss, workers = agent("boss", bad, good, "merged"), [agent("first"), agent("second")]
    result = await sp.OrchestratorWorkers(boss, workers).run("task")
    assert (result.output, result.metadata["assignments"]) == ("merged", good["assignments"])
    assert result.metadata["workers_used"] == 1
    assert "no worker 'ghost'" in asked(boss, 1)
    assert "dig" in asked(workers[1])
    with pytest.raises(VerdictError, match="ghost"):
        await sp.OrchestratorWorkers(agent("boss", bad), workers).run("task")
    assert workers[0].llm.call_count == 0


async def test_self_reflection():
    author = agent("author", "v1", "NOT APPROVED: unsafe", "v2", "APPROVED")
    result = await sp.SelfReflection(author).run("task")
    assert result.output == "v2"
    assert (
        result.metadata.items()
        >= {"rounds": 2, "max_rounds": 3, "early_stop": True, "approved": True}.items()
    )
    assert all(part in asked(author, 2) for part in ("task", "v1", "unsafe"))


async def test_cross_reflection_says_when_the_last_draft_is_not_approved():
    writer, reviewer = (
        agent("writer", "v1", "v2"),
        agent("reviewer", {"feedback": "longer", "approved": False}),
    )
    result = await sp.CrossReflection(writer, reviewer).run("task")
    assert (result.output, len(result.messages)) == ("v2", 4)
    assert (
        result.metadata.items() >= {"approved": False, "generator": "writer", "reviewer": "reviewer"}.items()
    )
    assert "Feedback:\nlonger" in asked(writer)


async def test_a_function_judges_the_draft_itself():
    def enough(order: Order) -> bool:
        return order.quantity > 1

    writer = agent("writer", {"quantity": 1}, {"quantity": 2}, output_type=Order)
    assert (await sp.CrossReflection(writer, enough).run("task")).parsed == Order(quantity=2)
    result = await sp.EvaluatorOptimizer(agent("writer", "abc", "abcdefgh"), len).run("task")
    assert result.metadata["scores"] == [3, 8]


async def test_the_best_draft_wins():
    scorer = agent("scorer", "SCORE: 6", "SCORE: 30/100", {"feedback": "", "score": 1})
    result = await sp.EvaluatorOptimizer(agent("writer", "v1", "v2", "v3"), scorer, ["wit"]).run("task")
    assert result.output == "v1"
    assert (
        result.metadata.items()
        >= {"rounds": 3, "scores": [6, 3, 1], "final_score": 6, "passed": False}.items()
    )
    assert "- wit" in asked(scorer)


async def test_no_score_is_asked_for_again_and_then_an_error():
    result = await sp.EvaluatorOptimizer(agent("writer"), agent("scorer", "Nice.", "SCORE: 7")).run("task")
    assert (result.metadata["scores"], result.metadata["passed"]) == ([7], True)
    with pytest.raises(VerdictError, match="no usable score") as raised:
        await sp.EvaluatorOptimizer(agent("writer"), agent("scorer", "Nice.")).run("task")
    assert [message.content for message in raised.value.partial] == ["writer out", "Nice.", "Nice."]


async def test_a_cut_verdict_is_not_read():
    critic = agent("critic", "APPROVED is not what I would call this", max_tokens=2)
    with pytest.raises(sp.IncompleteOutputError):
        await sp.CrossReflection(agent("writer"), critic).run("task")


@pytest.mark.parametrize("kind", [sp.SelfReflection, sp.CrossReflection, sp.EvaluatorOptimizer])
async def test_refinement_stops_on_confidence(kind):
    writer = agent("writer", "v1", "no idea", "v2", {"self_confidence": 0.5}, "v3", {"self_confidence": 0.9})
    judge = agent("judge", "Weak. SCORE: 2")
    flow = kind(writer, judge, max_rounds=5, confidence_threshold=0.85)
    result = await flow.run("task")
    assert (result.output, judge.llm.call_count) == ("v3", 2)
    assert result.metadata.items() >= {"rounds": 3, "confidence": 0.9, "confident": True}.items()
    assert not result.metadata.get("approved", result.metadata.get("passed"))
    assert tuple(flow.call_range()) == (1, 20)


async def test_debate():
    pro, con, judge = agent("pro", "p1", "p2"), agent("con", "c1", "c2"), agent("judge")
    result = await sp.Debate([pro, con], judge, 2, ["buy", "sell"]).run("task")
    assert (result.output, result.metadata["positions"]) == ("judge out", ["buy", "sell"])
    assert result.metadata["debate_log"][3] == {
        "round": 2,
        "debater": "con",
        "position": "sell",
        "argument": "c2",
    }
    assert ("p1" in asked(con, 0), "p1" in asked(con, 1), "p2" in asked(con, 1)) == (False, True, False)
    assert all(argument in asked(judge) for argument in ("p1", "p2", "c1", "c2"))


def voters(*votes):
    return [agent(f"v{number}", vote) for number, vote in enumerate(votes)]


async def test_most_votes_win_and_empty_votes_abstain():
    result = await sp.Voting(voters("No", "Yes", "yes.", "**Yes**", "", "", "", "")).run("task")
    assert (result.output, result.metadata["tally"], len(result.messages)) == ("yes", {"No": 1, "yes": 3}, 8)
    assert result.metadata.items() >= {"winner": "yes", "tie": False, "abstentions": 4}.items()
    with pytest.raises(VerdictError, match="No voter"):
        await sp.Voting(voters("", " ")).run("task")


async def test_ties_weights_and_options():
    result = await sp.Voting(voters("A", "B", "B"), "weighted", [0.3, 0.1, 0.2]).run("task")
    assert (result.output, result.metadata["tie"], result.metadata["tied"]) == ("A", True, ["A", "B"])
    assert (await sp.Voting(voters("A", "B", "B"), "weighted", [3, 1, 1]).run("task")).output == "A"
    with pytest.raises(VerdictError, match="tied between A, B"):
        await sp.Voting(voters("A", "B"), on_tie="raise").run("task")
    result = await sp.Voting(voters("pass", "It looks like spam to me"), options=["Spam", "Ham"]).run("task")
    assert result.metadata["votes"] == ["", "Spam"]
    plain = voters("A", "a")
    assert (await sp.Voting(plain, normalize=False).run("task")).output == "a"
    assert asked(plain[0]) == "task"


@pytest.mark.parametrize("shared", [True, False])
async def test_role_based(shared):
    a, b = agent("a", "a1", "a2"), agent("b", "b1", "b2")
    result = await sp.RoleBased([a, b], 2, shared).run("task")
    assert (result.output, result.metadata["roles"]) == ("b2", ["a", "b"])
    assert [part in asked(b) for part in ("task", "a1", "b1", "a2")] == [shared, shared, shared, True]


async def test_layered():
    c = agent("c")
    layers = [sp.Layer("gather", [agent("a"), agent("b")]), sp.Layer("write", [c, agent("d")])]
    result = await sp.Layered(layers).run("task")
    assert result.output == "[c]\nc out\n\n[d]\nd out"
    assert "[a]\na out\n\n[b]\nb out" in asked(c)
    assert result.metadata.items() >= {"layer_count": 2, "agents_per_layer": [2, 2]}.items()


@pytest.mark.parametrize(
    ("topology", "output", "calls", "heard"),
    [("chain", "c out", 3, "a"), ("star", "b out", 3, "ac"), ("mesh", "[a]\na out", 9, "abc")],
)
async def test_topology(topology, output, calls, heard):
    agents = [agent(name) for name in "abc"]
    result = await sp.Topology(agents, sp.TopologyType(topology), hub_index=1, rounds=2).run("task")
    assert result.output.startswith(output)
    assert len(result.messages) == calls
    assert result.metadata == {"topology": topology, "pattern_type": f"topology_{topology}"}
    assert "".join(name for name in "abc" if f"{name} out" in asked(agents[1])) == heard


async def test_blackboard_keeps_agents_to_their_keys():
    scout, writer = (
        agent("scout", "facts: one\ntwo\nsecret: changed\ntask: changed"),
        agent("writer", "A story."),
    )
    members = [sp.BlackboardAgent(scout, [], ["facts"]), sp.BlackboardAgent(writer, ["facts"], ["story"])]
    result = await sp.Blackboard(members, initial_state={"secret": [42]}).run("go")
    assert result.metadata["final_state"] == {
        "task": "go",
        "secret": [42],
        "facts": "one\ntwo",
        "story": "A story.",
    }
    assert result.output == "task: go\nsecret: [42]\nfacts: one\ntwo\nstory: A story."
    assert "facts: one" in asked(writer)
    assert "42" not in asked(writer) + asked(scout)


async def test_a_function_on_the_blackboard_cannot_change_the_next_run():
    def append(board: dict) -> dict:
        board["items"].append(1)
        return {"items": board["items"]}

    flow = sp.Blackboard([sp.BlackboardAgent(append, ["items"], ["items"])], 2, {"items": []})
    for _ in range(2):
        assert (await flow.run("go")).metadata["final_state"]["items"] == [1, 1]


@pytest.mark.parametrize(
    ("said", "verdict", "system", "calls"),
    [
        ("Four.", None, "talker", 1),
        ("Please escalate it to your bank.", None, "talker", 1),
        ("I’m NOT sure.", None, "reasoner", 2),
        ("", None, "reasoner", 2),
        ("Four.", "Not complex: simple.", "talker", 2),
        ("Four.", "COMPLEX", "reasoner", 2),
        ("ESCALATE", "simple", "reasoner", 3),
    ],
)
async def test_talker_reasoner(said, verdict, system, calls):
    classifier = verdict and agent("classifier", verdict)
    result = await sp.TalkerReasoner(agent("talker", said), agent("reasoner"), classifier).run("task")
    assert (result.metadata["system"], result.metadata["escalated"]) == (system, system == "reasoner")
    assert (result.messages[-1].name, len(result.messages)) == (system, calls)


async def test_swarm_neighbours_rotate():
    agents = [agent(name) for name in "abcd"]
    result = await sp.Swarm(agents, rounds=3, neighbor_count=1).run("task")
    assert result.metadata["final_states"] == {name: f"{name} out" for name in "abcd"}
    assert [[n for n in "abcd" if f"[{n}]" in asked(agents[0], call)] for call in (1, 2, 3)] == [
        ["b"],
        ["c"],
        ["d"],
    ]
    twin = agent("twin", "**Oslo**\nsurely")
    result = await sp.Swarm([agent("a", "Bern"), twin, twin], 1, aggregation="vote").run("task")
    assert (result.output, list(result.metadata["final_states"])) == ("Oslo", ["a", "twin", "twin#2"])


async def test_without_a_reviewer_the_run_waits_for_a_person():
    writer = agent("writer", "v1", "v2")
    flow = sp.HumanInTheLoop(writer)
    with pytest.raises(RunPaused) as first:
        await flow.run("task", run_id="r")
    (question,) = first.value.pending
    assert (question.kind, question.data) == ("review", {"output": "v1", "revision": 0, "task": "task"})
    with pytest.raises(sp.AnswerError):
        await flow.resume("r", {question.id: "yes"})
    with pytest.raises(RunPaused) as second:
        await flow.resume("r", {question.id: sp.Reject("shorter")})
    result = await flow.resume(
        "r", {second.value.pending[0].id: sp.HumanDecision(True, modified_output="mine")}
    )
    assert (result.output, writer.llm.call_count) == ("mine", 2)
    assert result.metadata.items() >= {"approved": True, "revisions": 1, "human_modified": True}.items()
    assert "shorter" in asked(writer)


async def test_an_edit_must_fit_the_output_type():
    flow = sp.HumanInTheLoop(agent("writer", {"quantity": 1}, output_type=Order)).set_journal(MemoryJournal())
    with pytest.raises(RunPaused) as pause:
        await flow.run("task", run_id="r")
    with pytest.raises(RunPaused, match="does not fit") as again:
        await flow.resume("r", {pause.value.pending[0].id: sp.HumanDecision(True, "", "two")})
    result = await flow.resume(
        "r", {again.value.pending[0].id: sp.HumanDecision(True, "", '{"quantity": 2}')}
    )
    assert result.parsed == (await flow.run("task", run_id="r")).parsed == Order(quantity=2)


async def test_a_rejected_draft_goes_no_further():
    async def reject(output, info):
        return sp.HumanDecision(False, "never")

    writer, publisher = agent("writer"), agent("publisher")
    with pytest.raises(sp.RejectedError, match="max_revisions=1") as raised:
        await sp.Pipeline([sp.HumanInTheLoop(writer, reject, 1), publisher]).run("task")
    assert (raised.value.draft, raised.value.feedback) == ("writer out", "never")
    assert (writer.llm.call_count, publisher.llm.call_count) == (2, 0)
    result = await sp.HumanInTheLoop(writer, reject, 0, on_rejected="return").run("task")
    assert result.metadata["approved"] is False


async def test_a_reviewer_runs_off_the_loop_and_must_decide():
    on_loop = threading.current_thread()
    flow = sp.HumanInTheLoop(agent("writer"), lambda *_: threading.current_thread() is not on_loop)
    assert (await flow.run("task")).metadata["approved"]
    for vague in ("no", None, 1):
        with pytest.raises(ConfigError, match="review_fn must return"):
            await sp.HumanInTheLoop(agent("writer"), lambda *_, vague=vague: vague).run("task")


@pytest.mark.parametrize("combine", [True, False])
async def test_composite_escalates(combine):
    tries = [
        sp.Pipeline([agent("cheap", "no")]),
        sp.Voting(voters("long enough", "long enough")),
        agent("unused"),
    ]
    result = await sp.CompositePattern(tries, sp.min_length_check(5), combine).run("task")
    expected = {
        "escalation_level": 1,
        "pattern_used": "voting",
        "total_patterns_tried": 2,
        "winner": "long enough",
    }
    assert result.metadata.items() >= expected.items()
    assert [entry["passed"] for entry in result.metadata["escalation_log"]] == [False, True]
    assert ("fully_escalated" in result.metadata, len(result.messages)) == (False, 3 if combine else 2)
    assert (await sp.CompositePattern(tries, sp.min_length_check(50)).run("task")).metadata["fully_escalated"]


async def test_escalation_asks_before_it_repeats_a_side_effect():
    paid = []

    def refund(usd: int) -> str:
        paid.append(usd)
        return "paid"

    tries = [
        agent(name, ToolCall("refund", {"usd": usd}), name, tools=[refund])
        for name, usd in (("a", 5), ("bb", 6))
    ]
    flow = sp.CompositePattern(tries, sp.min_length_check(2))
    with pytest.raises(RunPaused) as pause:
        await flow.run("task", run_id="r")
    assert pause.value.pending[0].kind == "repeat"
    result = await flow.resume("r", {pause.value.pending[0].id: sp.UseResult("paid")})
    assert (result.output, paid) == ("bb", [5])


@pytest.mark.parametrize(
    "build",
    [
        lambda ms, **cap: sp.FanOutFanIn(ms, **cap),
        lambda ms, **cap: sp.Hierarchical(
            str.upper, [sp.Team("a", ms[0], ms), sp.Team("b", ms[0], ms)], **cap
        ),
        lambda ms, **cap: sp.OrchestratorWorkers(lambda _: "busy: x\n" * 6, ms[:1], **cap),
        lambda ms, **cap: sp.Debate(ms, ms[0], **cap),
        lambda ms, **cap: sp.Voting(ms, **cap),
        lambda ms, **cap: sp.Layered([sp.Layer("a", ms)], **cap),
        lambda ms, **cap: sp.Topology(ms, "mesh", **cap),
        lambda ms, **cap: sp.Topology(ms, "star", **cap),
        lambda ms, **cap: sp.Swarm(ms, **cap),
    ],
)
async def test_independent_calls_run_together_under_the_cap(build):
    load = SimpleNamespace(now=0, peak=0)

    async def busy(text):
        load.now += 1
        load.peak = max(load.peak, load.now)
        await asyncio.sleep(0)
        load.now -= 1
        return "done"

    await build([busy] * 6, max_concurrency=3).run("task")
    assert load.peak == 3


A, B = agent("a"), agent("b")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: sp.Debate([A], B), "at least 2"),
        (lambda: sp.Debate([A, B], B, positions=["x"]), "one position for each"),
        (lambda: sp.Debate([A, B], B, rounds="3"), "rounds must be a whole number"),
        (lambda: sp.SelfReflection(A, max_rounds=0), "max_rounds"),
        (lambda: sp.SelfReflection(A, stop_phrase=""), "stop_phrase"),
        (lambda: sp.SelfReflection(agent("typed", output_type=Order)), "Pass a critic"),
        (lambda: sp.SelfReflection(A, confidence_threshold=85), "from 0 to 1"),
        (lambda: sp.SelfReflection(A, prompts={"critique": "{drat}"}), "placeholders"),
        (lambda: sp.EvaluatorOptimizer(A, B, "clarity"), "criteria must be a list"),
        (lambda: sp.EvaluatorOptimizer(A, B, pass_threshold=70), "from 0 to 10"),
        (lambda: sp.Voting([A, B], "weigthed"), "Did you mean 'weighted'"),
        (lambda: sp.Voting([A, B], "weighted", [1]), "one weight for each"),
        (lambda: sp.Voting([A, B], "weighted", [1, float("nan")]), "weight must be"),
        (lambda: sp.Voting([A, B], weights=[1, 2]), "only with strategy='weighted'"),
        (lambda: sp.Topology([A, B], "star", 2), "hub_index"),
        (lambda: sp.Hierarchical(A, [B]), "Team"),
        (lambda: sp.Layered([sp.Layer("empty", [])]), "at least 1"),
        (lambda: sp.Blackboard([sp.BlackboardAgent(A, ["fact"], ["facts"])]), "Did you mean 'facts'"),
        (lambda: sp.TalkerReasoner(A, B, complexity_threshold=0.5), "list of str"),
        (lambda: sp.Swarm([A, B], aggregation="mean"), "last, vote"),
        (lambda: sp.FanOutFanIn([A], max_concurrency=0), "max_concurrency"),
        (lambda: sp.get_pattern_class("debat"), "Did you mean 'debate'"),
        (lambda: sp.register_pattern("debate", sp.Debate), "built-in"),
    ],
)
def test_what_cannot_work_is_refused_at_once(build, message):
    with pytest.raises(ConfigError, match=message):
        build()


async def test_a_resume_refuses_a_changed_shape():
    journal = MemoryJournal()
    members = [agent("a"), agent("b", sp.ProviderError("down"))]
    with pytest.raises(sp.ProviderError):
        await sp.Swarm(members, rounds=1).set_journal(journal).run("task", run_id="r")
    with pytest.raises(sp.RunMismatchError, match="rounds"):
        await sp.Swarm(members, rounds=2).set_journal(journal).resume("r")


def test_a_pattern_from_an_installed_package(tmp_path, monkeypatch):
    (tmp_path / "acme_flows.py").write_text(
        "from stretto_patterns import Pattern\nclass Relay(Pattern): ...\n"
    )
    (info := tmp_path / "acme_flows-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme-flows\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[stretto.patterns]\nrelay = acme_flows:Relay\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("stretto_patterns.registry._registered", {})
    assert "relay" in sp.list_patterns()
    relay = sp.get_pattern_class("relay")()
    assert str(sp.Pipeline([A, relay]).call_range()) == "1 or more"


def test_call_ranges_follow_what_agents_can_do():
    def ping() -> str:
        return "pong"

    assert tuple(sp.calls_of(agent("typed", output_type=Order))) == (1, 3)
    assert tuple(sp.calls_of(agent("user", tools=[ping], max_turns=4))) == (1, 4)
    assert tuple(sp.calls_of(agent("boss", tools=[A]))) == (1, None)
    assert tuple(sp.Supervisor(A, {"x": B, "y": sp.Debate([A, B], A)}).call_range()) == (2, 9)


@pytest.mark.parametrize(
    "name", ['x"] --> evil["', "<img src=x>", "a\nclick n0 href", "`**b**`", "#35;", "%%{init}%%"]
)
def test_names_stay_text_in_diagrams(name):
    def draw(text):
        return sp.Supervisor(A, {text: sp.Pipeline([agent(text)], name=text)}).to_mermaid()

    plain, hostile = draw("name"), draw(name)
    assert [hostile.count(mark) for mark in '\n"<>[]|`%'] == [plain.count(mark) for mark in '\n"<>[]|`%']
    assert "#35;" not in hostile.replace("#35;35#59;", "")


@pytest.mark.parametrize(
    ("task", "constraints", "pattern", "calls"),
    [
        ("Translate this", {}, "pipeline", 1),
        ("Translate this", {"latency": "realtime", "max_cost_usd": 0.001}, "pipeline", 1),
        ("Translate this", {"max_cost_usd": 0.005}, "talker_reasoner", 1),
        ("Translate this", {"fault_tolerant": True}, "voting", 3),
        ("Compare two offers", {"quality": sp.Quality.HIGH}, "debate", 7),
        ("Write a parser", {"quality": sp.Quality.CRITICAL}, "self_reflection", 2),
        ("Polish this slogan", {"quality": sp.Quality.HIGH}, "evaluator_optimizer", 2),
        ("Coordinate the launch teams", {"multi_step": True}, "hierarchical", 8),
        ("Triage tickets", {"multi_step": True}, "supervisor", 2),
        ("Extract, then sum up", {}, "pipeline", 3),
    ],
)
def test_advisor(task, constraints, pattern, calls):
    advice = sp.PatternAdvisor(usd_per_call=0.01).recommend(task, sp.Constraints(**constraints))
    assert (advice.pattern, advice.estimated_calls) == (pattern, calls)
    assert advice.estimated_cost_range.startswith(f"${calls / 100:.4f}")
    assert set(advice.alternatives) <= set(sp.list_patterns()) - {pattern}
