import asyncio

import pytest

from stretto_patterns import (
    Agent,
    AgentFactory,
    AgentSpec,
    ConfigError,
    ContentGuard,
    GuardrailError,
    MaxTurnsError,
    MemoryJournal,
    MetaOrchestrator,
    MockLLM,
    PlanCache,
    RunMismatchError,
    RunPaused,
    TeamPlan,
    ToolCall,
    ToolRegistry,
    UseResult,
    VerdictError,
    tool,
)


@tool(idempotent=True)
def search(query: str = "") -> str:
    """Search the catalogue."""
    return "found"


def refund() -> str:
    """Refund the order."""
    return "refunded"


def subtask(id, *agents, **more):
    return {"id": id, "task": f"Do {id}.", "agents": list(agents or [id]), **more}


def plan(*subtasks, tools=()):
    names = dict.fromkeys(name for each in subtasks for name in each["agents"])
    agents = [{"name": name, "system_prompt": name, "tools": list(tools)} for name in names]
    return {"agents": agents, "subtasks": list(subtasks)}


def team(confidence=(), **answers):
    """One model for all designed agents, which it tells apart by their prompts."""

    def answer(request):
        name = request.messages[0].content
        if request.output and request.output.name == "self_rating":
            sure = dict(confidence).get(name, 0.9)
            return {"self_confidence": sure, "uncertain_about": ["the date"], "outside_my_capability": False}
        said = answers.get(name, f"{name} is done")
        return said(request) if callable(said) else said

    return MockLLM([answer])


def calling(*calls):
    return lambda request: (
        request.messages[-1].content if request.messages[-1].role == "tool" else list(calls)
    )


def planner(*script, **options):
    return Agent("planner", MockLLM(script), **options)


def test_a_spec_gets_only_what_the_factory_has():
    cheap, strong = MockLLM(), MockLLM()
    factory = AgentFactory(ToolRegistry([search, refund]), cheap, models={"strong": strong})
    agent = factory.spawn(AgentSpec(name="a", system_prompt="Hi.", tools=["search"], model="strong"))
    assert (agent.tools, agent.llm) == ([search], strong)
    for fault, message in [
        ({"tools": ["serch"]}, "Did you mean 'search'"),
        ({"model": "openai:gpt-5"}, "no model 'openai:gpt-5'"),
        ({"name": "a/b"}, "name"),
    ]:
        with pytest.raises(ConfigError, match=message):
            factory.spawn({"name": "a", "system_prompt": "Hi."} | fault)
    with pytest.raises(ConfigError, match="Two tools"):
        ToolRegistry([search, tool(refund, name="search")])


def spawning(*tools):
    return ToolCall(
        "spawn_agent", {"name": "kid", "system_prompt": "kid", "task": "go", "tools": list(tools)}
    )


@pytest.mark.parametrize(("wanted", "answer"), [("search", "found"), ("refund", "There is no tool 'refund'")])
async def test_a_spawned_agent_has_no_tool_that_its_parent_lacks(wanted, answer):
    factory = AgentFactory([search, refund], team(kid=calling(ToolCall(wanted))))
    parent = Agent("parent", MockLLM([calling(spawning(wanted))]), tools=[search, factory.as_tool()])
    assert answer in (await parent.run("go")).content


async def test_depth_is_bounded_and_each_design_is_traced():
    events = []
    bus = type("Bus", (), {"emit": lambda self, event: events.append(event)})()
    again = calling(spawning("spawn_agent"))
    factory = AgentFactory([], team(kid=again), max_depth=2)
    parent = Agent("parent", MockLLM([again]), tools=[factory.as_tool()]).set_trace_bus(bus)
    assert "max_depth=2" in (await parent.run("go")).content
    assert [event.payload["depth"] for event in events if event.event_type == "agent_spawned"] == [1, 2]


async def test_independent_subtasks_run_at_once_and_the_next_sees_their_results():
    meeting = asyncio.Barrier(2)

    @tool(idempotent=True, timeout=5)
    async def meet() -> str:
        await meeting.wait()
        return "met"

    llm = team(a=calling(ToolCall("meet")), b=calling(ToolCall("meet")), c=lambda r: r.messages[-1].content)
    design = plan(subtask("c", depends_on=["a", "b"]), subtask("a"), subtask("b"), tools=["meet"])
    boss = planner(design, tools=[meet])
    result = await MetaOrchestrator(boss, None, llm).solve("the goal")
    assert result.output.count("met") == 2
    assert "the goal" in result.output
    assert (result.metadata["confidence"], result.metadata["replans"]) == (0.9, 0)
    assert (boss.llm.call_count, boss.llm.last_request.tools) == (1, ())


async def test_the_planner_merges_results_that_nothing_used():
    boss = planner(plan(subtask("a"), subtask("b")), lambda request: request.messages[-1].content)
    result = await MetaOrchestrator(boss, [], team(), confidence_threshold=None).solve("go")
    assert "[a] Do a.\na is done\n\n[b] Do b.\nb is done" in result.output
    assert (result.usage.calls, result.metadata["confidence"]) == (4, None)


@pytest.mark.parametrize(
    ("topology", "answers", "output"),
    [
        ("pipeline", {"a": "1", "b": "2"}, "2"),
        ("parallel", {"a": "1", "b": "2", "c": "both"}, "both"),
        ("router", {"a": "c", "b": "1", "c": "2"}, "2"),
        ("refinement", {"a": "draft", "b": "APPROVED"}, "draft"),
        ("vote", {"a": "yes", "b": "yes", "c": "no"}, "yes"),
    ],
)
async def test_topologies(topology, answers, output):
    author = next(name for name in reversed(answers) if answers[name] == output)
    boss = planner(plan(subtask("s", *answers, topology=topology)))
    result = await MetaOrchestrator(boss, [], team({author: 0.7}, **answers)).solve("go")
    assert (result.output, result.metadata["confidence"]) == (output, 0.7)


@pytest.mark.parametrize(
    ("design", "problem"),
    [
        (plan(subtask("a"), tools=["refund"]), "no tool 'refund'"),
        (plan(subtask("a")) | {"subtasks": [subtask("a", "ghost")]}, "no agent 'ghost'"),
        (plan(subtask("a", depends_on=["b"]), subtask("b", depends_on=["a"])), "depend on each other"),
        (plan(subtask("a", depends_on=["z"])), "no subtask 'z'"),
        (plan(subtask("a"), subtask("a")), "'a' is taken"),
        (plan(subtask("a", topology="refinement")), "exactly 2"),
        (plan(*map(subtask, "abcd")), "max_subtasks=3"),
        ("I would search first.", "no valid JSON"),
    ],
)
async def test_a_plan_that_cannot_be_built_is_asked_for_again_and_then_fails(design, problem):
    boss, llm = planner(design), team()
    with pytest.raises(VerdictError, match=problem):
        await MetaOrchestrator(boss, [search], llm, max_subtasks=3).solve("go")
    assert (boss.llm.call_count, llm.call_count) == (2, 0)


async def test_a_doubtful_result_is_replanned_before_anything_builds_on_it():
    first = plan(subtask("a"), subtask("weak"), subtask("never", depends_on=["weak"]))
    boss = planner(first, plan(subtask("better", depends_on=["a"])))
    result = await MetaOrchestrator(boss, [], team({"weak": 0.2})).solve("go")
    assert (result.output, result.metadata["replans"]) == ("better is done", 1)
    assert list(result.metadata["subtasks"]) == ["a", "better"]
    assert "weak: its confidence is 0.2. It is unsure of the date." in boss.llm.call_log[1][-1].content
    assert "never" not in [message.name for message in result.messages]


async def test_when_replans_are_used_up_doubt_is_flagged_and_a_failure_is_raised():
    boss = planner(plan(subtask("a"), tools=["search"]))
    result = await MetaOrchestrator(boss, [search], team({"a": 0.1})).solve("go")
    assert (result.metadata["low_confidence"], boss.llm.call_count) == (["a"], 3)
    with pytest.raises(MaxTurnsError):
        await MetaOrchestrator(boss, [search], team(a=ToolCall("search")), max_turns=2).solve("go")
    assert boss.llm.call_count == 6


async def test_a_new_plan_asks_before_it_repeats_a_side_effect():
    paid = []
    pay = tool(lambda: paid.append(1) or "paid", name="pay")
    boss = planner(plan(subtask("a"), tools=["pay"]), plan(subtask("b"), tools=["pay"]))
    llm = team({"a": 0.1}, a=calling(ToolCall("pay")), b=calling(ToolCall("pay")))
    meta = MetaOrchestrator(boss, [pay], llm).set_journal(journal := MemoryJournal())
    with pytest.raises(RunPaused) as pause:
        await meta.solve("go", run_id="r")
    assert pause.value.pending[0].kind == "repeat"
    with pytest.raises(RunMismatchError, match=r"tools\.search"):
        await MetaOrchestrator(boss, [pay, search], llm).set_journal(journal).resume("r")
    assert (await meta.resume("r", {pause.value.pending[0].id: UseResult("paid")})).output == "paid"
    assert paid == [1]


async def test_the_planners_guards_bind_its_team():
    boss = planner(plan(subtask("a")))
    meta = MetaOrchestrator(boss, [], team(a="a rude word"))
    boss.set_guardrails(ContentGuard(deny_words=["rude"]))
    with pytest.raises(GuardrailError):
        await meta.solve("go")


async def test_a_similar_request_of_the_same_user_reuses_the_plan():
    boss = planner(plan(subtask("a")))
    meta = MetaOrchestrator(boss, [], team(a=lambda request: request.messages[-1].content))
    await meta.solve("Sum up this week's news about Oslo", user="kim")
    again = await meta.solve("Please sum up this week's news about Rome", user="kim")
    assert (again.metadata["plan_reused"], boss.llm.call_count) == (True, 1)
    assert "Rome" in again.output
    assert not (await meta.solve("Sum up this week's news about Oslo", user="lee")).metadata["plan_reused"]


@pytest.mark.parametrize(
    ("request_text", "reused"),
    [
        ("book a train from oslo to bergen for monday morning", True),
        ("Book a train from Oslo to Bergen for Friday morning", True),
        ("Book a train from Oslo to Tromsø for Monday morning", False),
        ("Book a train from Bergen to Oslo for Monday morning", False),
        ("Book a train and hotel from Oslo to Bergen for Monday morning", False),
        ("Book a train from Oslo to Bergen, not Monday morning", False),
        ("Write a poem", False),
    ],
)
def test_a_plan_is_not_reused_where_it_could_be_wrong(request_text, reused):
    cache, design = PlanCache(), plan(subtask("a") | {"task": "Find trains to Bergen."})
    cache.add("Book a train from Oslo to Bergen for Monday morning", TeamPlan(**design))
    assert (cache.find(request_text) is not None) == reused


def test_a_plan_that_its_planner_calls_specific_is_not_kept():
    cache, design = PlanCache(), plan(subtask("a") | {"task": "Read Norwegian papers."})
    cache.add("Sum up this week's news from Oslo", TeamPlan(**design, reusable=False))
    assert cache.find("Sum up this week's news from Rome") is None


@pytest.mark.parametrize(
    ("first", "second", "reused"),
    [
        (
            "Reimburse order 17 for our customer Kim",
            "Could you reimburse order 99 for our customer Lee?",
            True,
        ),
        ("Tell me the latest news about cats", "Tell me the latest news about dogs", True),
        ("Reimburse order 17 for our customer Kim", "Track order 17 for our customer Kim", False),
        ("Please Reimburse order 17 for our customer", "Please Track order 17 for our customer", False),
        ("Find order 17 of our customer. Reimburse it", "Find order 17 of our customer. Track it", False),
        ("Find Order 17 And Reimburse It", "Find Order 17 And Track It", False),
        ("Find order 17 of our customer and reimburse", "Find order 17 of our customer", False),
        ("Pay back order 17 to me right now", "Pay back order 17 to you right now", False),
        ("Show how to pay back an order in C#", "Show how to pay back an order in C", False),
    ],
)
def test_only_details_may_differ_since_a_plan_has_words_of_its_own(first, second, reused):
    cache = PlanCache()
    cache.add(first, TeamPlan(**plan(subtask("money"), tools=["refund"])))
    assert (cache.find(second) is not None) == reused


async def test_a_reused_plan_that_goes_badly_is_dropped():
    def rate(request):
        sure = 0.1 if "Rome" in request.messages[1].content else 0.9
        return {"self_confidence": sure, "uncertain_about": [], "outside_my_capability": False}

    meta = MetaOrchestrator(planner(plan(subtask("a"))), [], MockLLM(["done", rate]), max_replans=0)
    runs = [await meta.solve(f"Sum up the news from {city}") for city in ("Oslo", "Rome", "Rome")]
    assert [each.metadata["plan_reused"] for each in runs] == [False, True, False]


@pytest.mark.parametrize(
    ("registry", "answer"), [(search, "no tool 'refund'"), ([], "no tool 'refund'"), (None, "refunded")]
)
async def test_a_spawned_agent_has_no_tool_that_the_registry_lacks(registry, answer):
    factory = AgentFactory(registry, team(kid=calling(ToolCall("refund"))))
    parent = Agent("parent", MockLLM([calling(spawning("refund"))]), tools=[refund, factory.as_tool()])
    assert answer in (await parent.run("go")).content


@pytest.mark.parametrize(("topology", "second"), [("refinement", "NOT APPROVED: unsafe"), ("vote", "no")])
async def test_a_refused_draft_or_a_tied_vote_is_doubtful_however_sure_its_author_is(topology, second):
    boss = planner(plan(subtask("s", "a", "b", topology=topology)))
    result = await MetaOrchestrator(boss, [], team(a="yes", b=second), max_replans=1).solve("go")
    assert (result.metadata["replans"], result.metadata["low_confidence"]) == (1, ["s"])


async def test_an_orchestrator_can_be_a_tool_of_another_team_but_not_of_its_own_without_end():
    inner = MetaOrchestrator(planner(plan(subtask("i"))), [], team(), name="inner")
    boss = planner(plan(subtask("o"), tools=["inner"]))
    llm = team(o=calling(ToolCall("inner", {"task": "go"})))
    assert (await MetaOrchestrator(boss, [inner], llm).solve("go")).output == "i is done"

    async def again(task: str) -> str:
        return (await looping.solve(task)).output

    looping = MetaOrchestrator(boss, [tool(again, name="inner")], llm)
    assert "max_depth=1" in (await looping.solve("go")).output


async def test_the_planner_is_held_to_the_tools_and_models_that_there_are():
    boss = planner(plan(subtask("a")))
    await MetaOrchestrator(boss, [search], team(), models={"strong": team()}, max_subtasks=3).solve("go")
    schema = boss.llm.last_request.output.schema
    agent = schema["$defs"]["AgentSpec"]["properties"]
    assert (agent["tools"]["items"]["enum"], agent["model"]["enum"]) == (["search"], ["", "strong"])
    assert schema["properties"]["agents"]["maxItems"] == 3
    assert schema["$defs"]["Subtask"]["properties"]["depends_on"]["maxItems"] == 2
