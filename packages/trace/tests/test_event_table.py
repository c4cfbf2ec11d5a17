"""The table of events in docs/tracing.md is what the packages emit."""

import ast
import os
import re
from contextlib import closing, suppress
from pathlib import Path

import httpx2

from stretto_compress import BudgetExceededError, Compactor, CostBudget, InteractionPruner, MessageCompressor
from stretto_patterns import (
    Agent,
    BoundedExecution,
    Debate,
    HealingConfig,
    HealingError,
    MetaOrchestrator,
    MockLLM,
    Pipeline,
    ProviderError,
    RunPaused,
    ToolCall,
    ToolRegistry,
    tool,
)
from stretto_protocols import MemoryJournal, step
from stretto_providers import (
    FallbackChain,
    Gateway,
    KeyStore,
    MockProvider,
    ProviderRegistry,
    ProviderRouter,
    TracedProvider,
)
from stretto_router import Cascade, RouterMiddleware
from stretto_toolkit import TextComponent, ToolStore, ToolWriter, UIEmitter
from stretto_trace import CostTracker, Recorder, TraceEventBus

ROOT = Path(__file__).parents[3]
EMITTERS = {"emit_event", "emit", "_emit", "TraceEvent"}
SCOPES = ("pattern", "agent", "model", "tool", "function", "step", "question", "gateway")
STEP_ENDS = {f"{kind}_end" for kind in SCOPES}
ENDING = {"duration_seconds", "status", "error", "error_type"}


def documented():
    section = (ROOT / "docs/tracing.md").read_text("utf-8").split("\n## Events\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", section, re.MULTILINE)
    return {name: set(re.findall(r"`(\w+)`", payload)) for name, payload in rows}


def named_in_source():
    """Each event type that is spelled out in a call, with the payload keys that are."""
    found = {}
    for path in ROOT.glob("packages/*/src/**/*.py"):
        text = path.read_text("utf-8")
        if not re.search(r'(emit_event|emit|TraceEvent)\(\s*"\w+"', text):
            continue
        for call in ast.walk(ast.parse(text)):
            if isinstance(call, ast.Call) and ast.unparse(call.func).split(".")[-1] in EMITTERS and call.args:
                name = getattr(call.args[0], "value", None)
                if isinstance(name, str) and name.isidentifier():
                    keys = [key for arg in call.args if isinstance(arg, ast.Dict) for key in arg.keys]
                    found.setdefault(name, set()).update(key.value for key in keys if hasattr(key, "value"))
    return found


def flows_with_events():
    long = " ".join(f"Parcel {number} left the depot in a blue van before noon." for number in range(60))

    def speaker(name="a", *replies, **options):
        return Agent(name, MockLLM(replies or [long], price=(1, 2)), **options)

    def read(page: int) -> str:
        return long[:600]

    yield Pipeline([speaker(), speaker("b")]).set_compressor(MessageCompressor(0.3))
    pages = [*[ToolCall("read", {"page": page}) for page in range(8)], "Read."]
    for summary in ("Parcels left.", ProviderError("down")):
        yield Agent(
            "a", Compactor(MockLLM(pages), max_tokens=800, summarizer=MockLLM([summary])), tools=[read]
        )
    yield Debate([speaker("a"), speaker("b")], speaker("judge"), rounds=3).set_pruner(InteractionPruner())

    chain = FallbackChain([MockProvider("first", [ProviderError("down")]), MockProvider("second", ["ok"])])
    yield Agent("a", chain)
    registry = ProviderRegistry()
    registry.register("only", MockProvider("only", ["ok"]))
    yield Agent("a", ProviderRouter(registry))
    models = {name: MockLLM(["ok"], price=(1, 2)) for name in ("gpt-4o-mini", "gpt-4o")}
    yield RouterMiddleware(models).wrap(speaker())
    yield Agent("a", Cascade(models, check=lambda answer: False))

    yield BoundedExecution(speaker("a", ConnectionError("down")), speaker("b"))
    yield speaker("a", ToolCall("read", {"page": 1}), tools=[read]).set_healing(HealingConfig())
    plan = {
        "agents": [{"name": "reader", "system_prompt": "Read."}],
        "subtasks": [{"id": "facts", "task": "Find it.", "agents": ["reader"]}],
    }
    rating = {"self_confidence": 0.9, "uncertain_about": [], "outside_my_capability": False}
    yield MetaOrchestrator(speaker("planner", plan), ToolRegistry([]), MockLLM(["Found.", rating]))

    spec = {
        "name": "double",
        "description": "Twice n.",
        "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}},
        "code": "return args['n'] * 2",
        "examples": [{"args": {"n": 1}, "expected": 2}],
    }
    store = ToolStore(Path(os.environ["STRETTO_HOME"], "tools.db"), promote_after=1)
    calls = [
        ToolCall("write_tool", {"need": "Double a number."}),
        ToolCall("run_tool", {"name": "double", "arguments": {"n": 4}}),
    ]
    yield speaker("a", *calls, "8", tools=ToolWriter(MockLLM([spec]), store=store).get_all_tools())


async def call_the_gateway(bus):
    labels = ("session-id", "x-claude-code-agent-id", "x-claude-code-parent-agent-id")
    headers = {"authorization": "Bearer for-this-test", **dict.fromkeys(labels, "1")}
    with closing(KeyStore(owner_key="for-this-test")) as keys:
        transport = httpx2.ASGITransport(Gateway(keys, trace_bus=bus))
        async with httpx2.AsyncClient(transport=transport, headers=headers) as client:
            request = {"model": "mock:echo", "input": "Hi", "store": False}
            await client.post("http://gateway/v1/responses", json=request)


async def seen_in_runs():
    @tool(approval=True)
    async def refund() -> str:
        """Refund."""
        return "paid"

    async def stage(text):
        return await step("read", lambda: text)

    events = []
    bus = TraceEventBus([events.append])
    llm = TracedProvider(MockLLM([ToolCall("refund"), "ok"], price=(0, 1000)), bus)
    flow = Pipeline([stage, Agent("a", llm, tools=[refund])]).set_journal(MemoryJournal())
    flow.set_trace_bus(bus).set_cost_tracker(CostTracker(bus)).set_budget(CostBudget(1, alert_threshold=0))
    try:
        await flow.run("go", run_id="r")
    except RunPaused as pause:
        await flow.resume("r", {pause.pending[0].id: True})
    with suppress(BudgetExceededError):
        await flow.set_budget(CostBudget(0)).run("go")
    with suppress(OSError):
        await TracedProvider(MockLLM([OSError("down")]), bus).complete("go")
    Recorder(bus).record_llm_call("a", [], "ok")
    ui = UIEmitter(bus)
    await ui.delta(shown := await ui.init(TextComponent(data={})), "append", "data.text", "hi")
    await ui.remove(shown)
    for flow in flows_with_events():
        with suppress(HealingError):
            await flow.set_trace_bus(bus).run("Where is parcel 7?", user="ann")
    await call_the_gateway(bus)
    seen = {}
    for event in events:
        seen.setdefault(event.event_type, set()).update(event.payload)
    return seen


async def test_the_table_has_every_event_and_its_payload():
    table, named, seen = documented(), named_in_source(), await seen_in_runs()
    assert set(table) == set(named) | set(seen), "update the table of events in docs/tracing.md"
    # That one needs an MCP server, and the toolkit's test_discovery.py asserts it.
    assert set(table) - set(seen) == {"mcp_discovery"}, "make the event happen in flows_with_events"
    for name, keys in seen.items():
        assert table[name] == (keys - ENDING if name in STEP_ENDS else keys), name
    for name, keys in named.items():
        assert keys <= table[name], name
