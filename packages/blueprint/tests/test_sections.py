"""Each section of a blueprint holds, or compiling fails."""

import os

import pytest

from stretto_blueprint import BlueprintError, UnknownWorkflowError, compile_blueprint
from stretto_compress import CostBudget
from stretto_patterns import (
    BudgetExceededError,
    GuardrailError,
    MockLLM,
    Reject,
    RunPaused,
    StepTimeoutError,
    ToolCall,
    tool,
)
from stretto_protocols import ProviderUnavailableError
from stretto_trace import CostTracker, Journal, TraceEventBus

SINGLE = {"pattern": "single", "agents": {"agent": "a"}}

CODE = """
from pathlib import Path
from stretto_patterns import GuardrailResult

log = Path(__file__).with_name("log")
log.write_text("imported")

def pay(usd: float) -> str:
    "Pay."
    log.write_text(f"paid {usd}")
    return "paid"

class Shout:
    stages = ("output",)

    def __init__(self, mark: str = ""):
        self.mark = mark

    def check(self, content):
        return GuardrailResult(True, sanitized_content=content.upper() + self.mark)
"""


def agent(**fields):
    return {"a": {"prompt": "Help.", **fields}}


def compiled(spec, **options):
    return compile_blueprint(spec, workflows=["main"], **options)


async def test_python_is_imported_only_for_a_real_run(spec_of, tmp_path):
    (tmp_path / "own.py").write_text(CODE)
    spec = spec_of(
        agents=agent(tools=["send"], guardrails=["loud"]),
        tools={"send": {"python": "own.py:pay", "approval": True}},
        guardrails={"loud": {"python": "own.py:Shout", "config": {"mark": "!"}}},
    )

    async def approved(graph):
        with pytest.raises(RunPaused) as pause:
            await graph.run("main", "go")
        return await graph.resume("main", pause.value.run_id, {pause.value.pending[0].id: True})

    simulation = compiled(spec, simulate=True)
    await approved(simulation)
    assert len(simulation.stand_ins) == 2
    assert not (tmp_path / "log").exists()
    result = await approved(compiled(spec, model=MockLLM([ToolCall("send", {"usd": 3}), "done"])))
    assert (result.output, (tmp_path / "log").read_text()) == ("DONE!", "paid 3.0")


async def test_a_blueprint_cannot_drop_a_tools_own_approval(spec_of):
    @tool(approval=True)
    def pay() -> str:
        raise AssertionError

    spec = spec_of(agents=agent(tools=["pay"]), tools={"pay": {"approval": False}})
    with pytest.raises(RunPaused):
        await compiled(spec, model=MockLLM([ToolCall("pay", {})]), tools={"pay": pay}).run("main", "go")


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"agents": agent(tools=["search"])}, "'search' has no definition"),
        ({"agents": agent(guardrails=["pii_redakt"])}, "Did you mean 'pii_redact'?"),
        ({"agents": agent(tools=["t"]), "tools": {"t": {"python": "gone.py:t"}}}, "Cannot import gone.py"),
        ({"agents": agent(tools=["t"]), "tools": {"t": {"python": "json:laods"}}}, "'loads'"),
    ],
)
def test_what_cannot_be_enforced_is_refused(spec_of, refusal, sections, message):
    assert message in refusal(compiled, spec_of(**sections), model=MockLLM())


def test_models_come_from_bindings_and_never_from_a_mock(spec_of, refusal, monkeypatch):
    def bound(**binding):
        return spec_of(agents=agent(provider="p"), providers={"p": binding})

    def model_of(spec, **options):
        return compiled(spec, **options).agents["a"].llm.model_id

    assert model_of(bound(model="claude-haiku-4-5")) == "anthropic:claude-haiku-4-5"
    assert model_of(bound(model="qwen3:8b", provider="ollama")) == "ollama:qwen3:8b"
    assert model_of(bound(model="x", provider="mock"), model="gpt-4o") == "openai:gpt-4o"
    assert "never uses a mock" in refusal(model_of, bound(model="x", provider="mock"))
    assert "Cannot tell who serves" in refusal(model_of, bound(model="x"))
    assert "is not set" in refusal(model_of, bound(model="gpt-4o", api_key_env="STRETTO_TEST_UNSET"))
    assert "has no model" in refusal(model_of, spec_of())
    monkeypatch.setenv("STRETTO_MODEL", "ollama:default")
    assert (model_of(spec_of()), model_of(bound(model="gpt-4o"))) == ("ollama:default", "openai:gpt-4o")


async def test_typed_output_and_settings(spec_of):
    fields = {
        "stars": {"type": "integer", "minimum": 1, "maximum": 5},
        "due": {"type": "string", "format": "date"},
        "tags": {"type": "array", "items": {"enum": ["x", "y"]}, "minItems": 3},
    }
    output = {"type": "object", "properties": fields, "required": ["stars"]}
    spec = spec_of(agents=agent(output=output, settings={"temperature": 0, "max_tokens": 50}))
    llm = MockLLM([{"stars": 9}, {"stars": 4}])
    assert (await compiled(spec, model=llm).run("main", "go")).parsed == {"stars": 4}
    assert "stars 9 is greater than the maximum of 5" in llm.call_log[1][-1].content
    assert llm.last_request.output.schema == output
    assert llm.last_request.settings.given == {"temperature": 0, "max_tokens": 50}
    assert (await compiled(spec, simulate=True).run("main", "go")).parsed.keys() == fields.keys()


async def test_guardrails_on_agents_and_workflows(spec_of):
    polite = {"polite": {"type": "content", "config": {"deny_words": ["idiot"], "deny_patterns": ["fo+l"]}}}
    spec = spec_of(
        {**SINGLE, "guardrails": ["polite"]}, agents=agent(guardrails=["pii_redact"]), guardrails=polite
    )
    llm = MockLLM(["Write to bo@example.org"])
    graph = compiled(spec, model=llm)
    result = await graph.run("main", "I am al@example.org")
    assert "@" not in result.output + llm.call_log[0][-1].content
    for insult in ("you idiot", "you FOOL"):
        with pytest.raises(GuardrailError):
            await graph.run("main", insult)


async def test_a_contract_holds_at_both_ends(spec_of):
    contract = {"input": {"type": "string", "max_tokens": 5}, "output": {"type": "object", "required": ["x"]}}
    graph = compiled(spec_of(contracts={"main": contract}), model=MockLLM([{"x": 1}, {"y": 1}, "prose"]))
    assert (await graph.run("main", "go")).output == '{"x":1}'
    for task, message in [("go" * 20, "max_tokens=5"), ("go", "'x' is a required"), ("go", "must be JSON")]:
        with pytest.raises(GuardrailError, match=message):
            await graph.run("main", task)


def dear(usd):
    """A model whose one answer costs this much."""
    return MockLLM(["x" * 400], price=(0, usd * 10_000))


@pytest.mark.parametrize(
    "sections",
    [
        {"agents": agent(guardrails=["cost_cap"])},
        {"contracts": {"main": {"sla": {"cost_max_usd": 0.1}}}},
        {"observability": {"cost_budget": {"daily_usd": 0.15}}},
    ],
)
async def test_declared_budgets_hold_whatever_is_wired(spec_of, sections):
    assert await compiled(spec_of(**sections), model=dear(0.04)).run("main", "go")
    with pytest.raises(BudgetExceededError):
        await compiled(spec_of(**sections), model=dear(0.12)).wire_budget(CostBudget(9)).run("main", "go")


async def test_cost_cap_follows_the_contract(spec_of):
    spec = spec_of(agents=agent(guardrails=["cost_cap"]), contracts={"main": {"sla": {"cost_max_usd": 1}}})
    assert (await compiled(spec, model=dear(0.5)).run("main", "go")).cost_estimate == pytest.approx(0.5)


async def test_a_binding_falls_back(spec_of):
    providers = {"p": {"model": "m", "fallback_ref": "q"}, "q": {"model": "m"}}
    models = {"p": MockLLM([ProviderUnavailableError("down")]), "q": MockLLM(["backup"])}
    graph = compiled(spec_of(agents=agent(provider="p"), providers=providers), providers=models)
    assert (await graph.run("main", "go")).output == "backup"


async def test_recovery_retries_then_falls_back_and_never_degrades(spec_of):
    def graph(recovery, **models):
        providers = {"p": {"model": "m"}, "q": {"model": "m"}}
        spec = spec_of({**SINGLE, "recovery": recovery}, agents=agent(provider="p"), providers=providers)
        return compiled(spec, providers=models)

    down = MockLLM([ProviderUnavailableError("down")])
    result = await graph({"max_retries": 1, "fallback_provider": "q"}, p=down, q=MockLLM(["ok"])).run(
        "main", "go"
    )
    assert (result.output, result.metadata["recovery_level"], down.call_count) == ("ok", 1, 2)
    with pytest.raises(StepTimeoutError):
        await graph({"max_retries": 0, "timeout_seconds": 0.01}, p=MockLLM(delay=60)).run("main", "go")


async def test_wiring_adds_to_declared_tracing(spec_of, capsys, tmp_path):
    events, tracker, journal = [], CostTracker(), Journal(tmp_path / "runs.db")
    with compiled(spec_of(observability={"tracing": {}}), model=dear(0.25)) as graph:
        graph.wire_trace(TraceEventBus([events.append])).wire_cost_tracker(tracker).wire_journal(journal)
        chunks = [chunk async for chunk in graph.stream("main", "go", run_id="r")]
    assert chunks[-1].result.output == journal.get("r").output
    assert tracker.total_cost == pytest.approx(0.25)
    assert [event.event_type for event in events].count("agent_start") == 1
    printed = capsys.readouterr()
    assert printed.err
    assert not printed.out
    with pytest.raises(UnknownWorkflowError, match="'main'"):
        await graph.run("mian", "go")


async def test_declared_spans_reach_their_endpoint_but_simulated_ones_do_not(spec_of, loopback):
    received = []

    def receive(request):
        received.append((request.path, request.body))
        return 200, "application/x-protobuf", ""

    tracing = {"exporter": "otlp", "endpoint": loopback(receive)}
    for options, expected in [({"simulate": True}, set()), ({"model": MockLLM()}, {"/v1/traces"})]:
        with compiled(spec_of(observability={"tracing": tracing}), **options) as graph:
            await graph.run("main", "private words")
        assert {path for path, _ in received} == expected
    assert not any(b"private words" in body for _, body in received)


async def test_checkpoint_lets_another_build_resume_with_nothing_wired(spec_of):
    inner = {**SINGLE, "config": {"checkpoint": True, "human_in_the_loop": True}}
    spec = spec_of({"pattern": "pipeline", "agents": {"stages": ["inner", "b"]}}, workflows={"inner": inner})
    with compiled(spec, model=MockLLM(["draft"])) as graph, pytest.raises(RunPaused) as pause:
        await graph.wire_journal(None).run("main", "go", run_id="r")
    llm = MockLLM()
    with compiled(spec, model=llm) as graph:
        result = await graph.resume("main", "r", {pause.value.pending[0].id: True})
    assert (result.output, llm.call_count) == ("[mock] draft", 1)
    assert Journal(f"{os.environ['STRETTO_HOME']}/runs.db").get("r").status == "completed"


async def test_human_in_the_loop_reviews_any_workflow(spec_of):
    main = {"pattern": "pipeline", "agents": {"stages": ["a", "b"]}, "recovery": {}}
    llm = MockLLM(["1", "first", "2", "second"])
    graph = compiled(spec_of({**main, "config": {"human_in_the_loop": True}}), model=llm)
    with pytest.raises(RunPaused, match="first") as pause:
        await graph.run("main", "go", run_id="r")
    with pytest.raises(RunPaused, match="second") as again:
        await graph.resume("main", "r", {pause.value.pending[0].id: Reject("Shorter.")})
    assert "Shorter." in llm.call_log[2][-1].content
    assert (await graph.resume("main", "r", {again.value.pending[0].id: True})).output == "second"


async def test_context_is_shared_redacted_and_bounded(spec_of):
    async def seen_by_last(context, **facts):
        llm = MockLLM(["Alpha " * 100, "Beta", "Gamma"])
        spec = spec_of({"pattern": "pipeline", "agents": {"stages": list("abc")}}, context=context)
        graph = compiled(spec, model=llm)
        for fact, sensitivity in facts.items():
            graph.ledger.add(fact, "app", sensitivity=sensitivity)
        await graph.run("main", "go")
        return " ".join(message.content for message in llm.call_log[2])

    assert "Alpha" not in await seen_by_last(None)
    assert "Alpha" in await seen_by_last({"memory": {}})
    assert "Alpha " * 50 not in await seen_by_last({"memory": {"working_max_tokens": 40}})
    assert "Alpha " * 50 not in await seen_by_last(
        {"compression": {"policy": "fifo", "threshold_tokens": 40}}
    )
    seen = await seen_by_last(
        {"redaction": {"max_sensitivity": "internal"}}, Menu="public", Pay="confidential"
    )
    assert ("Menu" in seen, "Pay" in seen) == (True, False)


def routed(spec_of, **routing):
    providers = {
        "small": {"model": "s"},
        "big": {"model": "b"},
        "auto": {"routing": {"models": ["small", "big"], **routing}},
    }
    spec = spec_of(agents=agent(provider="auto"), providers=providers)
    small = MockLLM(
        [lambda request: "42" if "easy" in request.messages[-1].content else "small"], price=(1, 1)
    )
    return compiled(spec, providers={"small": small, "big": MockLLM(["big"], price=(9, 9))})


async def test_routing_by_difficulty_and_by_cascade(spec_of):
    async def answers(graph, *tasks):
        return [(await graph.run("main", task)).output for task in tasks]

    tasks = "What is the capital of France?", "Prove that the halting problem is undecidable."
    assert await answers(routed(spec_of), *tasks) == ["small", "big"]
    assert await answers(routed(spec_of, threshold=0), *tasks) == ["big", "big"]
    cascade = routed(spec_of, strategy="cascade", accept="answer.matches('^[0-9]+$')")
    assert await answers(cascade, "easy", "hard") == ["42", "big"]
    for routing, message in [
        ({"models": ["small", "bigg"]}, "Did you mean 'big'"),
        ({"models": ["small", "auto"]}, "not among routings"),
        ({"accept": "true"}, "need 'strategy: cascade'"),
        ({"strategy": "cascade", "accept": "anser == 'x'"}, "Did you mean 'answer'"),
    ]:
        with pytest.raises(BlueprintError, match=message):
            routed(spec_of, **routing)


def test_the_setup_is_checked_before_a_run(spec_of, refusal, monkeypatch):
    providers = {"p": {"model": "gpt-4o", "fallback_ref": "q"}, "q": {"model": "claude-of-my-own"}}
    spec = spec_of(agents=agent(provider="p"), providers=providers)
    monkeypatch.setenv("OPENAI_API_KEY", "set")
    assert "providers.q: anthropic:claude-of-my-own needs a key. Set ANTHROPIC_API_KEY" in refusal(
        compiled(spec).check_setup
    )
    monkeypatch.setenv("ANTHROPIC_API_KEY", "set")
    assert "claude-of-my-own has no known price" in refusal(
        compiled(spec).check_setup().check_setup, capped=True
    )


def test_a_contract_under_a_misspelt_name_stops_a_real_build(spec_of, refusal):
    spec = spec_of(contracts={"mian": {"sla": {"cost_max_usd": 0.01}}})
    assert "Did you mean 'main'?" in refusal(compile_blueprint, spec, model=MockLLM())
    assert compile_blueprint(spec, simulate=True).workflow_names == ["main"]


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"required": ["x"], "properties": {"x": {"type": "integer"}}}, '{"x": 1}', "Sorry, no."),
        ({"minimum": 1, "maximum": 5}, "3", "many"),
        ({"maxLength": 3}, "123", "12345"),
        ({"type": ["string", "null"], "maxLength": 5}, "plain", '"plain"'),
        ({"anyOf": [{"type": "object"}, {"type": "array"}]}, "[1]", "one"),
        ({"enum": [1, "none"]}, "1", "2"),
    ],
)
async def test_a_contract_holds_without_a_single_type(spec_of, schema, good, bad):
    spec = spec_of(contracts={"main": {"output": schema}})
    graph = compile_blueprint(spec, model=MockLLM([good, bad]))
    assert (await graph.run("main", "go")).output == good
    with pytest.raises(GuardrailError):
        await graph.run("main", "go")
    await compile_blueprint(spec, simulate=True).run("main", "go")
