"""What every journal must do. To check another one, add it to the `journal` fixture."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from stretto_patterns import Agent, MockLLM, Pipeline, RunPaused, ToolCall, tool
from stretto_protocols import (
    Entry,
    MemoryJournal,
    Message,
    Question,
    RunBusyError,
    RunRecord,
    ThreadBusyError,
    UnknownRunError,
    Usage,
    describe,
)
from stretto_trace import Journal, PostgresJournal

ODD = "nul\0 lone\ud800 reversed\udc00\ud83d pair\ud83d\ude00 😀 line\n\u2028 quote'\""


@pytest.fixture(params=["memory", "sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def journal(request, tmp_path):
    if request.param == "postgres":
        return PostgresJournal(request.getfixturevalue("postgres_url"))
    return MemoryJournal() if request.param == "memory" else Journal(tmp_path / "runs.db")


def done(seq, value=1):
    return Entry(seq, "done", f"r/{seq}", "step", "s", value=describe(value))


async def finish(journal, run_id, status="completed", turn=(), **fields):
    lease = await journal.acquire(run_id, RunRecord(run_id, **fields))
    await lease.write([], replace(lease.record, status=status), turn)
    await lease.release()
    return lease


async def test_every_field_comes_back(journal):
    usage = Usage(1, 2, 3, 4, 5, 0.25, 2, True)
    question = Question("q1", "approval", ODD, {"a": [None]}, "refund", {"usd": 1.5}, "a/b", "r/1")
    record = RunRecord(ODD, ODD, {ODD: [ODD]}, {"a": "1"}, ODD, ODD, {"k": 1}, "waiting", [question], ODD)
    record = replace(record, result=False, error="", usage=usage, parent=ODD, edit={}, history_length=0)
    text = describe(ODD)
    entries = [
        Entry(1, "done", "r/1", "model", ODD, ODD, text, text, usage, 1.5, 2.5, True, True),
        Entry(2, "intent"),
    ]
    lease = await journal.acquire(ODD, replace(record), entries[:1])
    assert (lease.created, list(lease.entries)) == (True, entries[:1])
    await lease.write(entries[1:])
    await lease.release()
    assert await journal.read(ODD) == (record, entries)
    again = await journal.acquire(ODD, RunRecord(ODD, "other"), [done(1)])
    assert (again.created, again.record, list(again.entries)) == (False, record, entries)


async def test_any_text_survives(journal):
    rng = random.Random(7)
    alphabet = ["\0", "\n", "\r", "\\", '"', "\ud800", "\udfff", "é", "😀", "a" * 3000]
    texts = ["".join(rng.choices(alphabet, k=rng.randrange(8))) for _ in range(100)]
    turn = [Message.user(text) for text in texts]
    lease = await journal.acquire("a", RunRecord("a", thread="t"))
    entries = [done(seq, text) for seq, text in enumerate(texts, 1)]
    await lease.write(entries, replace(lease.record, status="completed"), turn)
    await lease.release()
    assert (await journal.read("a"))[1] == entries
    assert list((await finish(journal, "b", thread="t")).history) == turn


async def test_unknown_run(journal):
    with pytest.raises(UnknownRunError):
        await journal.read("nope")
    with pytest.raises(UnknownRunError):
        await journal.acquire("nope", None)


async def test_one_executor_at_a_time(journal):
    tries = await asyncio.gather(
        *[journal.acquire("a", RunRecord("a")) for _ in range(5)], return_exceptions=True
    )
    assert [type(each) for each in tries[1:]] == [RunBusyError] * 4
    assert (await journal.read("a"))[0].status == "running"
    await tries[0].release()
    assert not (await journal.acquire("a", None)).created


async def test_writes_commit_in_order_even_if_cancelled(journal):
    lease = await journal.acquire("a", RunRecord("a"))
    finished = []
    for seq in range(1, 51):
        future = lease.write([done(seq)])
        if seq % 3 == 0:
            future.cancel()
        else:
            future.add_done_callback(lambda _, seq=seq: finished.append(seq))
    await lease.release()
    assert [entry.seq for entry in (await journal.acquire("a", None)).entries] == list(range(1, 51))
    await asyncio.sleep(0)
    assert finished == [seq for seq in range(1, 51) if seq % 3]


async def test_a_cancelled_acquire_leaves_the_run_free(journal):
    async def take():
        lease = await journal.acquire("a", RunRecord("a"))
        await lease.release()

    task = asyncio.create_task(take())
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    await finish(journal, "other")
    assert (await journal.acquire("a", RunRecord("a"))).record.id == "a"


async def test_an_executing_or_waiting_run_holds_its_thread(journal):
    first = await journal.acquire("a", RunRecord("a", thread="t"))
    with pytest.raises(ThreadBusyError):
        await journal.acquire("b", RunRecord("b", thread="t"))
    await first.write([], replace(first.record, status="waiting"))
    await first.release()
    with pytest.raises(RunBusyError, match="held by run a") as caught:
        await journal.acquire("b", RunRecord("b", thread="t"))
    assert not isinstance(caught.value, ThreadBusyError)
    with pytest.raises(UnknownRunError):
        await journal.read("b")
    await finish(journal, "fork", thread="t", parent="a")
    await finish(journal, "a", "failed")
    assert (await finish(journal, "b", thread="t")).created


async def test_a_run_keeps_the_history_that_it_began_with(journal):
    one, two = Message.user("one"), Message.assistant("two", "a")
    await finish(journal, "a", thread="t", turn=[one])
    await finish(journal, "b", "failed", thread="t")
    await finish(journal, "c", thread="t", turn=[two])
    assert list((await finish(journal, "b", turn=[one])).history) == [one]
    assert list((await finish(journal, "d", thread="t")).history) == [one, two, one]
    assert list((await finish(journal, "e", thread="other")).history) == []


async def test_a_flow_pauses_resumes_and_forks(journal):
    paid = []

    @tool(approval=True)
    async def refund(order: str) -> str:
        paid.append(order)
        return ODD

    llm = MockLLM([ToolCall("refund", {"order": ODD}), ODD, "forked"])
    flow = Pipeline([Agent("billing", llm, tools=[refund])]).set_journal(journal)
    with pytest.raises(RunPaused) as pause:
        await flow.run(ODD, run_id="a", thread="t")
    assert (await flow.resume("a", {pause.value.pending[0].id: True})).output == ODD
    assert (await flow.run(ODD, run_id="a")).output == ODD
    last = (await journal.read("a"))[1][-1]
    assert (await flow.fork("a", last.seq)).output == "forked"
    assert (paid, llm.call_count) == ([ODD], 3)


def test_threads_and_event_loops_share_it(journal):
    agent = Agent("a", MockLLM([lambda request: str(len(request.messages))])).set_journal(journal)

    def talk(number):
        return asyncio.run(agent.run(f"hello {number}", thread="t")).content

    with ThreadPoolExecutor(4) as pool:
        assert sorted(map(int, pool.map(talk, range(20)))) == list(range(1, 41, 2))
