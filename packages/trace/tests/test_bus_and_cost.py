import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import entry_points

import pytest

import stretto_trace
from stretto_patterns import Agent, MockLLM, Pipeline
from stretto_protocols import ConfigError, current_scope, emit_event
from stretto_trace import BackgroundExporter, CostEntry, CostTracker, TraceEvent, TraceEventBus


def kinds(events):
    return [event.event_type for event in events]


def test_subscribing_filtering_and_unsubscribing():
    bus, everything, ends = TraceEventBus(), [], []
    first = bus.subscribe(everything.append)
    bus.subscribe_filter("agent_end", ends.append)
    Agent("a", MockLLM()).set_trace_bus(bus).run_sync("go")
    assert kinds(everything) == ["agent_start", "model_start", "model_end", "agent_end"]
    assert kinds(ends) == ["agent_end"]
    assert [bus.unsubscribe(each) for each in (first, ends.append, first)] == [True, True, False]
    bus.emit(TraceEvent("agent_end"))
    assert (len(everything), len(ends)) == (4, 1)
    with pytest.raises(ConfigError, match="function or an exporter"):
        bus.subscribe("console")


async def test_a_failing_subscriber_costs_neither_the_run_nor_the_others(caplog):
    async def broken_later(event):
        raise OSError("later")

    seen = []
    bus = TraceEventBus([lambda event: 1 / 0, broken_later, seen.append])
    assert (await Agent("a", MockLLM(["ok"])).set_trace_bus(bus).run("go")).content == "ok"
    await bus.drain()
    assert len(seen) == 4
    assert "ZeroDivisionError" in caplog.text
    assert "OSError: later" in caplog.text


async def test_async_subscribers_run_outside_the_run_and_hear_threads():
    seen = []

    async def listen(event):
        seen.append((event.event_type, current_scope()))

    def stage(text):
        emit_event("from_thread", {})
        return text

    bus = TraceEventBus()
    bus.subscribe_filter({"from_thread", "pattern_start", "direct"}, listen)
    await Pipeline([stage]).set_trace_bus(bus).run("go")
    await bus.drain()
    await bus.emit_async(TraceEvent("direct"))
    assert seen == [("pattern_start", None), ("from_thread", None), ("direct", None)]


async def test_a_stuck_async_subscriber_is_bounded(caplog):
    release = asyncio.Event()
    bus = TraceEventBus([lambda event: release.wait()], max_pending=3)
    for _ in range(10):
        bus.emit(TraceEvent("tick"))
    assert bus.dropped == 7
    assert "max_pending=3" in caplog.text
    release.set()
    await bus.drain()


class Stuck:
    def __init__(self):
        self.release, self.seen = threading.Event(), []

    def export_event(self, event):
        self.release.wait(30)
        self.seen.append(event)


async def test_a_stuck_exporter_does_not_hold_up_a_run():
    bus = TraceEventBus([stuck := Stuck()])
    await Agent("a", MockLLM()).set_trace_bus(bus).run("go")
    assert not stuck.seen
    assert not bus.flush(0.01)
    stuck.release.set()
    assert bus.flush()
    assert kinds(stuck.seen) == ["agent_start", "model_start", "model_end", "agent_end"]
    assert bus.unsubscribe(stuck)


def test_a_full_queue_drops_counts_and_reports(caplog):
    with BackgroundExporter(stuck := Stuck(), max_queue=5) as exporter:
        for _ in range(50):
            exporter.export_event(TraceEvent("tick"))
        stuck.release.set()
    assert exporter.dropped == 50 - len(stuck.seen) >= 44
    assert "max_queue=5" in caplog.text
    assert f"Stuck dropped {exporter.dropped} in all" in caplog.text


async def test_a_tracker_adds_up_a_run_and_announces_each_call():
    events = []
    tracker = CostTracker(TraceEventBus([events.append]))
    flow = Pipeline([Agent(name, MockLLM(["12345678"], price=(1e6, 2e6))) for name in "ab"])
    result = await flow.set_cost_tracker(tracker).run("1234")
    assert tracker.entries[0] == CostEntry("pipeline", "a", "mock", 1, 2, 5.0)
    assert (tracker.total_cost, tracker.total_tokens) == (result.cost_estimate, result.token_estimate)
    assert tracker.by_agent()["a"] == 5
    assert tracker.by_model() == {"mock": result.cost_estimate}
    assert tracker.summary()["by_pattern"] == {"pipeline": result.cost_estimate}
    assert [(event.run_id, event.payload["agent"]) for event in events] == [(result.run_id, n) for n in "ab"]


def test_an_unknown_cost_is_never_zero():
    tracker = CostTracker()
    tracker.record("p", "a", "homemade", 1, 1, None)
    tracker.record("p", "b", "priced", 1, 1, 0.5)
    assert (tracker.total_cost, tracker.known_cost, tracker.unpriced_calls) == (None, 0.5, 1)
    assert tracker.by_agent() == {"a": None, "b": 0.5}
    assert tracker.by_pattern() == {"p": None}


def test_a_tracker_stays_small_and_exact_under_threads():
    tracker = CostTracker(max_entries=10, max_groups=5)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: tracker.record("p", f"a{n}", "m", 1, 2, 0.25), range(1000)))
    assert (len(tracker.entries), len(tracker.by_agent())) == (10, 6)
    assert (tracker.total_cost, tracker.total_tokens, tracker.calls) == (250, 3000, 1000)
    assert tracker.by_agent()["(other)"] == 995 * 0.25


def test_a_bus_and_a_tracker_import_nothing_heavy():
    code = (
        "import sys; from stretto_trace import TraceEventBus, CostTracker, JsonlExporter;"
        "print([name for name in ('opentelemetry', 'sqlite3') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_blueprints_find_the_bus_and_the_exporters():
    found = entry_points(group="stretto.components")
    names = {"console": "Console", "jsonl": "Jsonl", "otlp": "OTel", "langfuse": "Langfuse"}
    for name, prefix in names.items():
        assert found[f"{name}_exporter"].load() is getattr(stretto_trace, f"{prefix}Exporter")
    assert found["trace_bus"].load() is TraceEventBus
