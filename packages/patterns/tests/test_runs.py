"""Hooks, streams, cancellation and ceilings, with hooks written against the protocols alone."""

import asyncio
import gc
import logging
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

import stretto_patterns
from stretto_patterns import (
    Agent,
    ConfigError,
    FanOutFanIn,
    LimitExceededError,
    MemoryJournal,
    Message,
    MockLLM,
    Pattern,
    Pipeline,
    Result,
    RunPaused,
    Supervisor,
    ToolCall,
    parallel,
    tool,
)
from stretto_protocols import current_scope


class Bus(list):
    emit = list.append


class Tracker(list):
    def record(self, *entry):
        self.append(entry)


class RunLedger:
    def __init__(self):
        self.items = {}

    def to_messages(self):
        return [Message.user(text) for text in self.items.get(current_scope().run.id, [])]

    def add(self, content, source):
        self.items.setdefault(current_scope().run.id, []).append(f"{source}: {content}")


class FirstWord:
    def compress(self, text):
        return SimpleNamespace(compressed=text.split()[0])


async def look_up(order: str) -> str:
    return f"shipped on Monday: {order}"


def say(name, *responses, delay=0.0, **options):
    return Agent(name, MockLLM(responses, delay), **options)


def other_tasks():
    return asyncio.all_tasks() - {asyncio.current_task()}


async def test_events_form_a_tree_and_every_start_ends():
    bus = Bus()
    clerk = say("clerk", ToolCall("look_up", {"order": "1"}), "found", tools=[look_up])
    result = await Pipeline([FanOutFanIn([clerk, say("other", "x")])]).set_trace_bus(bus).run("go")
    starts = {event.step_id: event for event in bus if event.event_type.endswith("_start")}
    assert sorted(event.step_id for event in bus if event.event_type.endswith("_end")) == sorted(starts)
    assert {event.run_id for event in bus} == {result.run_id}
    event = next(event for event in bus if event.event_type == "tool_start")
    chain = []
    while event:
        chain.append((event.event_type, event.agent_name, event.pattern_type))
        event = starts.get(event.parent_id)
    assert chain == [
        ("tool_start", "clerk", "fan_out_fan_in"),
        ("agent_start", "clerk", "fan_out_fan_in"),
        ("pattern_start", "", "fan_out_fan_in"),
        ("pattern_start", "", "pipeline"),
    ]


async def test_buses_and_trackers_stack_and_leave_the_agents_unchanged():
    outer, inner = Tracker(), Tracker()
    first, second = say("a", "1234").set_cost_tracker(inner), say("b", "x").set_cost_tracker(outer)
    await Pipeline([first, second]).set_cost_tracker(outer).run("1234")
    await first.run("1234")
    assert outer == [("pipeline", "a", "mock", 1, 1, 0.0), ("pipeline", "b", "mock", 1, 1, 0.0)]
    assert [entry[0] for entry in inner] == ["pipeline", ""]


async def test_an_observer_that_raises_is_logged_and_a_ledger_that_raises_stops_the_run(caplog):
    def broken(*args):
        raise RuntimeError("broken hook")

    hook = SimpleNamespace(emit=broken, record=broken, to_messages=broken)
    assert (await say("a", "ok").set_trace_bus(hook).set_cost_tracker(hook).run("go")).content == "ok"
    assert "broken hook" in caplog.text
    with pytest.raises(RuntimeError):
        await say("a", "ok").set_context(hook).run("go")


async def test_100_runs_on_one_object_do_not_see_each_other():
    last = Agent("last", MockLLM([lambda request: " ".join(m.content for m in request.messages)], 0.001))
    flow = Pipeline([Agent("first", MockLLM(delay=0.001)), last]).set_context(RunLedger())
    results = await asyncio.gather(*(flow.run(f"<{number}>") for number in range(100)))
    assert [result.output for result in results] == [f"first: [mock] <{n}> [mock] <{n}>" for n in range(100)]
    assert (await flow.run("<0>")).output == results[0].output


async def test_the_compressor_shortens_handoffs_and_tool_results_but_no_answer():
    last = say("last", ToolCall("look_up", {"order": "1"}), "the whole answer", tools=[look_up])
    result = await Pipeline([say("first", "long summary"), last]).set_compressor(FirstWord()).run("go")
    assert [message.content for message in last.llm.call_log[-1]] == ["long", "", "shipped"]
    assert result.output == "the whole answer"


async def test_tokens_stream_from_any_depth():
    clerk = say("clerk", ToolCall("look_up", {"order": "1"}), "it has shipped", tools=[look_up])
    flow = Pipeline([Supervisor(lambda task: "orders", {"orders": Pipeline([clerk])})])
    chunks = [chunk async for chunk in flow.stream("go")]
    assert [(chunk.chunk_type, chunk.content) for chunk in chunks if chunk.agent_name == "clerk"] == [
        ("tool_call", '{"order":"1"}'),
        ("tool_result", "shipped on Monday: 1"),
        ("text", "it "),
        ("text", "has "),
        ("text", "shipped"),
        ("stage_complete", "it has shipped"),
    ]
    assert (chunks[-1].chunk_type, chunks[-1].result.output) == ("final", "it has shipped")


async def test_a_slow_reader_gets_all_the_text_in_fewer_chunks():
    text = "w " * 30_000
    chunks = [chunk.content async for chunk in say("a", text).stream("go") if chunk.chunk_type == "text"]
    assert "".join(chunks) == text
    assert len(chunks) < 11_000


async def test_leaving_a_stream_cancels_the_run_quietly(caplog):
    bus = Bus()
    flow = FanOutFanIn([say("quick", "a"), say("slow", "b", delay=60)]).set_trace_bus(bus)
    async for _ in flow.stream("go"):
        break
    gc.collect()
    async with asyncio.timeout(10):
        while other_tasks() or bus[-1].event_type != "pattern_end":
            await asyncio.sleep(0)
    assert bus[-1].payload["status"] == "cancelled"
    assert sum(e.event_type.endswith("_start") for e in bus) == sum(
        e.event_type.endswith("_end") for e in bus
    )
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


class OwnGather(Pattern):
    def __init__(self, agents):
        self.agents = agents

    async def _execute(self, ctx):
        replies = await asyncio.gather(*(agent.run(ctx.task) for agent in self.agents))
        return Result(" ".join(reply.content for reply in replies))


@pytest.mark.parametrize("fan_out", [FanOutFanIn, OwnGather])
async def test_a_failed_branch_cancels_its_siblings(fan_out):
    flow = fan_out([say("slow", "x", delay=60), say("bad", ValueError("boom"), delay=0.001)])
    with pytest.raises(ValueError, match="boom"):
        await flow.run("go")
    assert not other_tasks()


async def test_a_fan_out_keeps_to_its_cap():
    active = []
    most = 0

    async def work(task):
        nonlocal most
        active.append(task)
        most = max(most, len(active))
        await asyncio.sleep(0.001)
        return active.pop()

    await FanOutFanIn([work] * 30, max_concurrency=4).run("go")
    assert most == 4


async def test_unstarted_branches_are_closed(recwarn):
    async def fail():
        raise KeyError

    with pytest.raises(KeyError):
        await parallel([fail(), asyncio.sleep(60), asyncio.sleep(60)], limit=1)
    gc.collect()
    assert not recwarn.list


async def test_run_sync_works_in_a_running_loop_twice_and_from_threads():
    agent = say("a", "ok")
    outputs = [agent.run_sync("go").content, agent.run_sync("go").content]
    threads = [
        threading.Thread(target=lambda: outputs.append(agent.run_sync("go").content)) for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert outputs == ["ok"] * 6


def test_run_sync_in_a_sync_stage_joins_the_run():
    inner = say("inner", "ok")
    assert Pipeline([lambda task: inner.run_sync(task)]).run_sync("go").usage.calls == 1

    async def blocking(task):
        return inner.run_sync(task)

    with pytest.raises(ConfigError, match="await"):
        Pipeline([blocking]).run_sync("go")


def test_an_exit_in_a_stage_reaches_the_caller_and_spares_later_runs():
    async def leave(task):
        raise SystemExit(4)

    with pytest.raises(SystemExit):
        Pipeline([leave]).run_sync("go")
    assert say("a", "ok").run_sync("go").content == "ok"


async def test_a_task_that_outlives_its_run_starts_its_own():
    tasks, go = [], asyncio.Event()

    async def later():
        await go.wait()
        return await say("late", "ok").run("go")

    async def spawn(task):
        tasks.append(asyncio.create_task(later()))
        return task

    first = await Pipeline([spawn]).run("go")
    go.set()
    assert (await tasks[0]).run_id != first.run_id


@pytest.mark.parametrize(
    ("limit", "calls"), [("max_model_calls", 3), ("max_tool_calls", 4), ("max_steps", 2)]
)
async def test_ceilings_stop_a_run_by_name(limit, calls):
    agent = say("a", ToolCall("look_up", {"order": "1"}), tools=[look_up])
    with pytest.raises(LimitExceededError, match=f"{limit}=3") as caught:
        await Pipeline([agent]).set_limits(**{limit: 3}).run("go")
    assert (caught.value.limit, agent.llm.call_count) == (limit, calls)


async def test_a_ceiling_counts_across_resumes():
    agent = say("a", ToolCall("look_up", {"order": "1"}), tools=[tool(look_up, approval=True)])
    agent.set_limits(max_model_calls=1)
    with pytest.raises(RunPaused) as paused:
        await agent.run("go")
    with pytest.raises(LimitExceededError):
        await agent.resume(paused.value.run_id, {paused.value.pending[0].id: True})


async def test_time_and_depth_have_ceilings():
    with pytest.raises(LimitExceededError, match="timeout_seconds"):
        await say("a", "x", delay=60).set_limits(timeout_seconds=0.01).run("go")

    async def again(task):
        return await endless.run(task)

    endless = Pipeline([again])
    with pytest.raises(LimitExceededError, match="max_depth"):
        await endless.run("go")


async def test_a_journal_anywhere_in_the_tree_covers_the_run_or_is_refused():
    journal = MemoryJournal()
    inner = say("a", "x").set_journal(journal)
    result = await Pipeline([say("first", "y"), inner]).run("go")
    assert len((await journal.read(result.run_id))[1]) == 2

    async def hidden(task):
        return await inner.run(task)

    with pytest.raises(ConfigError, match="outermost"):
        await Pipeline([hidden]).run("go")


def test_every_public_name_resolves():
    assert all(getattr(stretto_patterns, name) is not None for name in stretto_patterns.__all__)


def test_importing_agent_loads_nothing_heavy():
    code = "from stretto_patterns import Agent; import sys; print({'pydantic', 'hashlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
