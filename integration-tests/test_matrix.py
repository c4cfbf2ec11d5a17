"""One test for each place where two packages meet. docs/integration.md lists exactly these rows."""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager, closing
from pathlib import Path

import httpx2
import pytest

from stretto_blueprint import compile_blueprint, load_blueprint_from_str
from stretto_compress import CompressMiddleware, CostBudget, MessageCompressor, TokenBudget
from stretto_context import ContextLedger, LocalMemoryStore, memory_tools
from stretto_optimization import FewShot, Optimizer, Store, evaluate, exact_match, promote, read_spec
from stretto_patterns import (
    Agent,
    BudgetExceededError,
    CircuitBreaker,
    MockLLM,
    Pipeline,
    ProviderError,
    RunPaused,
    ToolCall,
    tool,
)
from stretto_providers import FallbackChain, MockProvider, TracedProvider
from stretto_router import Cascade, RouterMiddleware
from stretto_studio.gateway.compose import open_gateway
from stretto_studio.server.app import Server
from stretto_studio.studio import Studio
from stretto_toolkit import Sandbox, UIEmitter, create_stretto_server
from stretto_trace import CostTracker, Journal, TraceEventBus

PAGE = Path(__file__).parent.parent / "docs" / "integration.md"
ROWS = []
LONG = " ".join(f"Parcel {number} left the depot in a blue van before noon." for number in range(60))
BLUEPRINT = """
api_version: stretto/v1
metadata: {name: desk}
agents:
  first: {prompt: Sum up.}
  second: {prompt: Reply.}
workflows:
  main: {pattern: pipeline, agents: {stages: [first, second]}}
"""


def row(producer, consumer, point):
    ROWS.append((producer, consumer, point))
    return lambda test: test


@pytest.fixture
def bus():
    bus = TraceEventBus()
    bus.types = []
    bus.subscribe(lambda event: bus.types.append(event.event_type))
    return bus


@pytest.fixture
def journal(tmp_path):
    with Journal(tmp_path / "runs.db") as journal:
        yield journal


@pytest.fixture
def llm():
    return MockLLM([LONG, "Done."], price=(1, 2))


@pytest.fixture
def flow(llm):
    return Pipeline([Agent("first", llm), Agent("second", llm)])


@pytest.fixture
def graph(llm):
    return compile_blueprint(load_blueprint_from_str(BLUEPRINT), model=llm)


@tool(approval=True)
async def refund() -> str:
    return "paid"


async def approve_after_pause(agent):
    with pytest.raises(RunPaused) as paused:
        await agent.run("Refund me.")
    return await agent.resume(paused.value.run_id, {paused.value.pending[0].id: True})


def last_message(request):
    return request.messages[-1].content


@asynccontextmanager
async def served():
    """An admin's client of a server that has the blueprint as a project, on a model that echoes."""
    (config := Path(os.environ["STRETTO_HOME"]).with_name("server.yaml")).write_text(
        'models: {echo: "mock:echo"}'
    )
    with Studio((), config) as studio, open_gateway(studio, log_calls=False) as gateway:
        server, key = Server(studio, gateway), studio.keys.create("admin", admin=True)
        options = {"base_url": "http://localhost", "headers": {"authorization": f"Bearer {key}"}}
        async with (
            server.lifespan(),
            httpx2.AsyncClient(transport=httpx2.ASGITransport(server), **options) as client,
        ):
            imported = await client.post("/api/blueprints/import", json={"yaml": BLUEPRINT})
            client.studio, client.project = studio, imported.json()["project"]["id"]
            yield client


async def run_through(client):
    run = (await client.post("/api/runs", json={"workflow": "main", "input": "go"})).json()["id"]
    stream = (await client.get(f"/api/runs/{run}/events")).text
    return run, [json.loads(data) for data in re.findall(r"^data: ?(.*)", stream, re.MULTILINE)]


async def until(client, path, holds):
    while not holds(found := (await client.get(path)).json()):
        await asyncio.sleep(0.02)
    return found


@row("patterns", "trace", "Agent.set_trace_bus()")
async def test_an_agent_on_a_bus(llm, bus):
    await Agent("a", llm).set_trace_bus(bus).run("go")
    assert bus.types == ["agent_start", "model_start", "model_end", "agent_end"]


@row("patterns", "trace", "Pattern.set_trace_bus()")
async def test_a_pattern_on_a_bus(flow, bus):
    await flow.set_trace_bus(bus).run("go")
    assert (bus.types[0], bus.types[-1], bus.types.count("agent_end")) == ("pattern_start", "pattern_end", 2)


@row("patterns", "trace", "set_cost_tracker()")
async def test_a_cost_tracker(flow):
    tracker = CostTracker()
    result = await flow.set_cost_tracker(tracker).run("go")
    assert tracker.total_cost == pytest.approx(result.cost_estimate)
    assert list(tracker.by_agent()) == ["first", "second"]


@row("patterns", "trace", "set_journal()")
async def test_a_journal(flow, llm, journal):
    flow.set_journal(journal)
    assert (await flow.run("go", run_id="r")).output == (await flow.run("go", run_id="r")).output
    assert (llm.call_count, journal.get("r").status) == (2, "completed")


@row("patterns", "compress", "set_budget()")
async def test_a_budget(flow):
    with pytest.raises(BudgetExceededError) as caught:
        await flow.set_budget(TokenBudget(1_000)).run("go")
    assert 0 < caught.value.usage.total_tokens <= 1_000


@row("compress", "trace", "A budget over a journaled run")
async def test_a_capped_run_resumes_under_a_higher_cap(flow, llm, journal):
    flow.set_journal(journal)
    with pytest.raises(BudgetExceededError):
        await flow.set_budget(CostBudget(usd=0.002)).run("go", run_id="r")
    assert ((await flow.set_budget(CostBudget(usd=1)).resume("r")).output, llm.call_count) == ("Done.", 2)


@row("patterns", "compress", "set_compressor()")
async def test_a_compressor(flow, llm):
    result = await flow.set_compressor(MessageCompressor(0.3)).run("Where is parcel 7?")
    assert len(llm.call_log[1][-1].content) < len(LONG) / 2
    assert result.messages[0].content == LONG


@row("compress", "patterns", "CompressMiddleware.wrap()")
async def test_compress_middleware(flow, llm):
    await Pipeline(CompressMiddleware(target_ratio=0.3).wrap_all(flow.stages)).run("Where is parcel 7?")
    assert len(llm.call_log[1][-1].content) < len(LONG) / 2


@row("patterns", "context", "set_context()")
async def test_a_ledger(flow, llm):
    ledger = ContextLedger()
    ledger.add("The depot closes at five.", "handbook")
    await flow.set_context(ledger).run("go")
    assert all(any("closes at five" in message.content for message in call) for call in llm.call_log)


@row("providers", "trace", "TracedProvider(provider, trace_bus)")
async def test_a_traced_provider(bus):
    await Agent("a", TracedProvider(MockProvider(responses=["ok"]), bus)).run("go")
    assert bus.types == ["provider_call_start", "provider_call_end"]


@row("providers", "patterns", "FallbackChain(providers, circuit_breakers)")
async def test_a_fallback_chain_resumes_as_it_ran(journal):
    primary = MockProvider("primary", [ProviderError("down")])
    backup = MockProvider("backup", [ToolCall("refund"), "Done."])
    breaker = CircuitBreaker(failure_threshold=1)
    agent = Agent("a", FallbackChain([primary, backup], {"primary": breaker}), tools=[refund])
    reply = await approve_after_pause(agent.set_journal(journal))
    assert (reply.content, primary.call_count, backup.call_count, breaker.state) == ("Done.", 1, 2, "open")


@row("router", "patterns", "RouterMiddleware.wrap()")
async def test_a_routed_agent_keeps_its_hooks_and_resumes(journal):
    models = {
        name: MockLLM([ToolCall("refund"), "Done."], price=(1, 2)) for name in ("gpt-4o-mini", "gpt-4o")
    }
    tracker = CostTracker()
    agent = Agent("a", MockLLM(), tools=[refund]).set_journal(journal).set_cost_tracker(tracker)
    reply = await approve_after_pause(RouterMiddleware(models).wrap(agent))
    assert (reply.content, tracker.calls) == ("Done.", 2)
    assert models[reply.metadata["routed_model"]].call_count == 2


@row("router", "compress", "A budget over a Cascade")
async def test_each_attempt_of_a_cascade_is_budgeted():
    cheap, strong = MockLLM([LONG], price=(1, 1)), MockLLM([LONG * 2], price=(50, 50))
    agent = Agent("a", Cascade({"cheap": cheap, "strong": strong}, check=lambda answer: False))
    with pytest.raises(BudgetExceededError) as caught:
        await agent.set_budget(CostBudget(usd=0.01)).run("go")
    assert (cheap.call_count, caught.value.usage.cost <= 0.01) == (1, True)


@row("blueprint", "patterns", "compile_blueprint()")
async def test_a_blueprint_compiles_to_agents_and_patterns(graph):
    assert isinstance(graph.workflow("main"), Pipeline)
    assert isinstance(graph.agents["first"], Agent)
    assert (await graph.run("main", "go")).output == "Done."


@row("blueprint", "trace", "RuntimeGraph.wire_trace()")
async def test_wire_trace(graph, bus):
    await graph.wire_trace(bus).run("main", "go")
    assert bus.types.count("agent_end") == 2


@row("blueprint", "trace", "RuntimeGraph.wire_cost_tracker()")
async def test_wire_cost_tracker(graph):
    tracker = CostTracker()
    result = await graph.wire_cost_tracker(tracker).run("main", "go")
    assert tracker.total_tokens == result.usage.total_tokens > 0


@row("blueprint", "trace", "RuntimeGraph.wire_journal()")
async def test_wire_journal(graph, journal):
    result = await graph.wire_journal(journal).run("main", "go")
    assert journal.get(result.run_id).output == "Done."


@row("blueprint", "compress", "RuntimeGraph.wire_budget()")
async def test_wire_budget(graph):
    with pytest.raises(BudgetExceededError):
        await graph.wire_budget(CostBudget(usd=0.002)).run("main", "go")


@row("blueprint", "compress", "RuntimeGraph.wire_compressor()")
async def test_wire_compressor(graph, llm):
    await graph.wire_compressor(MessageCompressor(0.3)).run("main", "Where is parcel 7?")
    assert len(llm.call_log[1][-1].content) < len(LONG) / 2


@row("blueprint", "context", "RuntimeGraph.wire_context()")
async def test_wire_context(graph, llm):
    ledger = ContextLedger()
    ledger.add("The depot closes at five.", "handbook")
    await graph.wire_context(ledger).run("main", "go")
    assert any("closes at five" in message.content for message in llm.call_log[0])


@row("trace", "studio", "The journal and the bus behind stretto run")
def test_the_command_shows_and_stores_its_runs(tmp_path):
    (tmp_path / "desk.yaml").write_text(BLUEPRINT)
    command = [Path(sys.executable).with_name("stretto"), "simulate", "desk.yaml", "main", "go"]
    done = subprocess.run([*command, "--home", "."], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "second" in done.stderr
    with Journal(tmp_path / "runs.db") as journal:
        assert [run.status for run in journal.runs()] == ["completed"]


@row("toolkit", "patterns", "Sandbox.as_tool()")
async def test_a_sandbox_is_a_tool():
    llm = MockLLM([ToolCall("run_python", {"code": "6 * 7"}), last_message])
    with closing(Sandbox()) as sandbox:
        assert "42" in (await Agent("a", llm, tools=[sandbox.as_tool()]).run("go")).content


@row("patterns", "toolkit", "create_stretto_server()")
async def test_a_pattern_is_an_mcp_tool(flow):
    from mcp import Client

    async with Client(create_stretto_server([flow])) as client:
        assert (await client.call_tool(flow.name, {"input": "go"})).content[0].text == "Done."


@row("toolkit", "trace", "UIEmitter.get_all_tools()")
async def test_components_reach_the_bus(bus):
    show = ToolCall("show_component", {"component_type": "text", "component_id": "a", "data": {"text": "Hi"}})
    await Agent("a", MockLLM([show, "Done."]), tools=UIEmitter().get_all_tools()).set_trace_bus(bus).run("go")
    assert bus.types.count("ui_init") == 1


@row("toolkit", "blueprint", "sandbox: under tools:")
async def test_a_blueprint_declares_a_sandbox():
    text = BLUEPRINT.replace("Reply.", "Reply., tools: [python]") + "tools: {python: {sandbox: {}}}"
    llm = MockLLM(["Multiply.", ToolCall("python", {"code": "6 * 7"}), last_message])
    with compile_blueprint(load_blueprint_from_str(text), model=llm) as graph:
        assert "42" in (await graph.run("main", "go")).output


@row("context", "patterns", "memory_tools()")
async def test_memory_tools_keep_to_the_runs_user():
    llm = MockLLM([ToolCall("remember", {"content": "Lives in Porto", "key": "home"}), "Noted."])
    with closing(LocalMemoryStore(":memory:")) as memory:
        await Agent("a", llm, tools=memory_tools(memory)).run("I moved.", user="ana")
        assert [await memory.get("home", user=user) for user in ("ana", "bo")] == ["Lives in Porto", None]


@row("optimization", "trace", "evaluate(journal=)")
async def test_each_case_is_a_journaled_run(flow, journal):
    [case] = (await evaluate(flow, [("go", "Done.")], exact_match(), journal=journal)).results()
    assert (case.status, journal.get(case.run_id).output) == ("passed", "Done.")


@row("optimization", "blueprint", "Optimizer and promote()")
async def test_a_blueprint_is_optimized_and_rewritten(tmp_path):
    def knows_what_its_prompt_shows(request):
        return "blue" if "blue" in request.messages[0].content else "red"

    def build(spec):
        blueprint = load_blueprint_from_str(json.dumps(spec), "json")
        return compile_blueprint(blueprint, model=MockLLM([knows_what_its_prompt_shows])).workflow("main")

    text = BLUEPRINT.replace("[first, second]", "[first]")
    (path := tmp_path / "desk.yaml").write_text(text)
    cases, spec = [(f"item {n}", "blue") for n in range(40)], read_spec(text)
    with Store() as store:
        search = Optimizer(spec, "main", build, cases, exact_match(), strategies=[FewShot()], store=store)
        promote(store, (await search.run()).id, path, by="test")
    assert (await build(read_spec(path.read_text())).run("item 99")).output == "blue"


@row("blueprint", "studio", "POST /api/blueprints/import")
async def test_an_upload_is_checked_by_the_loader():
    async with served() as client:
        text = BLUEPRINT.replace("[first, second]", "[first, third]")
        refused = await client.post("/api/blueprints/import", json={"yaml": text})
        assert (refused.status_code, refused.json()["error"]["issues"][0]["line"]) == (422, 8)


@row("trace", "studio", "GET /api/runs/ID/events")
async def test_the_journal_feeds_a_runs_events():
    async with served() as client:
        run, events = await run_through(client)
        streamed = [event["step"]["seq"] for event in events if event["type"] == "step"]
        assert streamed == [step.seq for step in client.studio.journal.steps(run)]
        assert (len(streamed), events[-1]["type"]) == (2, "end")


@row("trace", "studio", "Journal.changes()")
async def test_a_librarys_run_shows_in_the_history(flow):
    async with served() as client:
        await flow.set_journal(client.studio.journal).run("go", run_id="mine")
        listed = await until(client, "/api/runs", lambda page: page["items"])
        assert listed["items"][0]["id"] == "mine"


@row("optimization", "studio", "POST /api/evaluations")
async def test_the_server_evaluates_a_workflow():
    async with served() as client:

        async def make(route, **body):
            return (await client.post(f"/api/{route}?project={client.project}", json=body)).json()["id"]

        cases = [{"input": "yes", "expected": "yes"}, {"input": "no", "expected": "yes"}]
        dataset = await make("datasets", name="words", cases=cases)
        evaluator = await make("evaluators", name="has it", kind="contains")
        path = "/api/evaluations/" + await make(
            "evaluations", workflow="main", dataset=dataset, evaluators=[evaluator]
        )
        await until(client, path, lambda work: work["status"] == "completed")
        scored = (await client.get(f"{path}/cases")).json()["items"]
        assert [case["status"] for case in scored] == ["passed", "failed"]


@row("providers", "studio", "KeyStore")
async def test_one_key_serves_the_gateway_and_the_api():
    async with served() as client:
        keys = client.studio.keys
        secret = keys.create("ci", project=client.project, role="editor")
        client.headers["authorization"] = f"Bearer {secret}"
        await run_through(client)
        assert (await client.post("/v1/responses", json={"model": "echo", "input": "Hi"})).is_success
        assert sum(usage.calls for usage in keys.usage(keys.find(secret)).values()) == 3
        keys.revoke("ci")
        assert {(await client.get(path)).status_code for path in ("/api/runs", "/v1/models")} == {401}


@row("compress", "studio", "A key's daily_tokens")
async def test_a_keys_budget_covers_its_runs():
    async with served() as client:
        secret = client.studio.keys.create("ci", project=client.project, role="editor", daily_tokens=1)
        client.headers["authorization"] = f"Bearer {secret}"
        _, events = await run_through(client)
        assert events[-2]["run"]["status"] == "failed"
        assert "daily" in events[-2]["run"]["error"]


def test_the_page_lists_exactly_these_rows():
    listed = re.findall(r"^\| (\w+) \| (\w+) \| ([^|]+?) \|", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    assert [(a, b, point.replace("`", "")) for a, b, point in listed[1:]] == ROWS
