"""The table of events in docs/tracing.md is what the packages emit."""

import ast
import re
from contextlib import suppress
from pathlib import Path

from stretto_compress import BudgetExceededError, CostBudget
from stretto_patterns import Agent, MockLLM, Pipeline, RunPaused, ToolCall, tool
from stretto_protocols import MemoryJournal, step
from stretto_providers import TracedProvider
from stretto_toolkit import TextComponent, UIEmitter
from stretto_trace import CostTracker, Recorder, TraceEventBus

ROOT = Path(__file__).parents[3]
EMITTERS = {"emit_event", "emit", "_emit", "TraceEvent"}
STEP_ENDS = {f"{kind}_end" for kind in ("pattern", "agent", "model", "tool", "function", "step", "question")}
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
    seen = {}
    for event in events:
        seen.setdefault(event.event_type, set()).update(event.payload)
    return seen


async def test_the_table_has_every_event_and_its_payload():
    table, named, seen = documented(), named_in_source(), await seen_in_runs()
    assert set(table) == set(named) | set(seen), "update the table of events in docs/tracing.md"
    for name, keys in seen.items():
        assert table[name] == (keys - ENDING if name in STEP_ENDS else keys), name
    for name, keys in named.items():
        assert keys <= table[name], name
