"""The journal as a file: its format, its locks, and what happens when the disk or a process fails."""

import asyncio
import gc
import os
import sqlite3
import textwrap
from contextlib import closing
from pathlib import Path

import pytest

from stretto_patterns import Agent, MockLLM, Pattern, ToolCall, step, tool
from stretto_protocols import ConfigError, Entry, JournalError, RunBusyError, RunRecord
from stretto_trace import Journal

PRELUDE = """
import asyncio, os, sys
from stretto_patterns import Agent, JournalError, MockLLM, Pipeline
from stretto_protocols import RunRecord
from stretto_trace import Journal
path = sys.argv[1]
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "odd ?#% name" / "runs.db"


@pytest.fixture
def spawn(path, start_python):
    return lambda code: start_python(PRELUDE + textwrap.dedent(code), path)


def sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def size(path):
    return sum(file.stat().st_size for file in path.parent.iterdir())


async def test_every_file_is_private(path):
    mask = os.umask(0)
    try:
        journal = Journal(path)
        await Agent("a", MockLLM()).set_journal(journal).run("hi")
    finally:
        os.umask(mask)
    modes = {file.name: file.stat().st_mode & 0o777 for file in path.parent.iterdir()}
    assert modes == dict.fromkeys(["runs.db", "runs.db-wal", "runs.db-shm", "runs.db-lock"], 0o600)


def test_an_empty_file_becomes_a_private_journal(tmp_path):
    (tmp_path / "empty").touch(0o644)
    assert Journal(tmp_path / "empty").runs() == []
    assert (tmp_path / "empty").stat().st_mode & 0o777 == 0o600


def test_other_files_are_refused_and_left_alone(tmp_path):
    sql(tmp_path / "foreign", "CREATE TABLE orders (id)")
    (tmp_path / "text").write_text("Not a database. " * 20)
    Journal(tmp_path / "newer").close()
    sql(tmp_path / "newer", "PRAGMA user_version = 3")
    for name, reason in [
        ("foreign", "another program"),
        ("text", "not a journal"),
        ("newer", "format 3.*Upgrade"),
    ]:
        before = (tmp_path / name).read_bytes()
        with pytest.raises(JournalError, match=reason):
            Journal(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    for unusable in (tmp_path, tmp_path / "text" / "runs.db"):
        with pytest.raises(JournalError, match="must be a file"):
            Journal(unusable)
    with pytest.raises(JournalError, match="no journal at"):
        Journal(tmp_path / "missing", create=False)
    with pytest.raises(ConfigError, match="MemoryJournal"):
        Journal(":memory:")


async def test_a_run_that_waits_in_a_format_1_file_resumes(tmp_path):
    """Never regenerate the fixture: it stands for the journals that users already have."""
    sql(tmp_path / "old.db", (Path(__file__).parent / "data" / "journal-format-1.sql").read_text())
    journal = Journal(tmp_path / "old.db")
    assert [(run.id, run.status) for run in journal.runs()] == [("second", "waiting"), ("first", "completed")]

    @tool(approval=True)
    async def refund(order: str) -> str:
        """Refund an order."""
        return f"Refunded {order}."

    llm = MockLLM([lambda request: " | ".join(message.content for message in request.messages)])
    agent = Agent("billing", llm, "Help.", tools=[refund]).set_journal(journal)
    reply = await agent.resume("second", {journal.get("second").pending[0].id: True})
    assert reply.content == "Help. | Hello | Hi. | Refund A1 |  | Refunded A1."
    assert llm.call_count == 1


async def test_a_dead_executors_run_is_free_at_once_even_if_its_child_lives(path, spawn):
    child = spawn("""
        async def main():
            lease = await Journal(path).acquire("a", RunRecord("a", thread="t"))
            if os.fork():
                print("holding", flush=True)
            sys.stdin.read()
            os._exit(0)
        asyncio.run(main())
    """)
    assert child.stdout.readline() == "holding\n"
    journal = Journal(path)
    assert journal.get("a").status == "running"
    with pytest.raises(RunBusyError):
        await journal.acquire("a", None)
    child.kill()
    child.wait()
    assert [run.status for run in journal.runs(status="interrupted")] == ["interrupted"]
    assert journal.runs(status="running") == []
    assert (await journal.acquire("a", None)).record.status == "running"


async def test_a_second_journal_object_sees_the_lock_and_does_not_drop_it(path, spawn, tmp_path):
    lease = await Journal(path).acquire("a", RunRecord("a"))
    (tmp_path / "link").symlink_to(path)
    with Journal(tmp_path / "link") as second:
        with pytest.raises(RunBusyError):
            await second.acquire("a", None)
        await (await second.acquire("b", RunRecord("b"))).release()
    assert spawn("print(Journal(path).get('a').status)").stdout.read() == "running\n"
    del lease  # as when its event loop is dropped
    gc.collect()
    assert second.get("a").status == "interrupted"


async def test_a_replaced_executor_cannot_write(path):
    journal = Journal(path)
    old = await journal.acquire("a", RunRecord("a"))
    os.remove(f"{path}-lock")
    new = await journal.acquire("a", None)
    stale, fresh = old.write([Entry(1, "done", value='"old"')]), new.write([Entry(1, "done", value='"new"')])
    with pytest.raises(JournalError, match="no longer holds"):
        await stale
    await fresh
    assert [each.output for each in journal.steps("a")] == ["new"]


def test_processes_create_it_together_and_take_turns_on_a_thread(path, spawn):
    code = """
        print(flush=True)
        sys.stdin.readline()
        agent = Agent("a", MockLLM([lambda request: str(len(request.messages))])).set_journal(Journal(path))
        print(*[agent.run_sync("hi", thread="t").content for _ in range(10)])
    """
    children = [spawn(code) for _ in range(3)]
    for child in children:
        child.stdout.readline()
    for child in children:
        child.stdin.close()
    assert sorted(int(seen) for child in children for seen in child.stdout.read().split()) == list(
        range(1, 61, 2)
    )


def test_a_forked_child_keeps_its_commits_when_the_parent_closes(path, spawn):
    child = spawn("""
        journal = Journal(path)
        agent = Agent("a", MockLLM()).set_journal(journal)
        asyncio.run(agent.run("hi", run_id="parent"))
        (up, to_parent), (down, to_child) = os.pipe(), os.pipe()
        if not os.fork():
            asyncio.run(agent.run("hi", run_id="child 1"))
            os.write(to_parent, b".")
            os.read(down, 1)
            asyncio.run(agent.run("hi", run_id="child 2"))
            os._exit(0)
        os.read(up, 1)
        journal.runs()
        journal.close()
        os.write(to_child, b".")
        os.wait()
    """)
    assert child.wait() == 0
    assert [run.id for run in Journal(path).runs(status="completed")] == ["child 2", "child 1", "parent"]


async def test_the_loop_goes_on_while_another_connection_holds_the_write_lock(path):
    agent = Agent("a", MockLLM(["fine"])).set_journal(Journal(path))
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        run = asyncio.create_task(agent.run("hi"))
        impatient = Agent("a", MockLLM()).set_journal(Journal(path, timeout=0.05))
        with pytest.raises(JournalError, match=r"locked.*timeout=0\.05"):
            await impatient.run("hi")
        assert not run.done()
    assert (await run).content == "fine"


def test_a_full_disk_stops_the_run_and_it_resumes_once_there_is_room(spawn):
    child = spawn("""
        import resource
        llm = MockLLM(["x" * 20_000])
        journal = Journal(path)
        flow = Pipeline([Agent(f"a{n}", llm) for n in range(10)]).set_journal(journal)
        _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, hard))
        try:
            flow.run_sync("go", run_id="a")
        except JournalError as error:
            print(error)
        print(journal.get("a").status, 0 < len(journal.steps("a")) < 10)
        resource.setrlimit(resource.RLIMIT_FSIZE, (hard, hard))
        print(len(flow.resume_sync("a").output), llm.call_count)
    """)
    error, after, resumed = child.stdout.read().splitlines()
    assert "disk is full" in error
    assert (after, resumed) == ("interrupted True", "20000 11")


async def test_no_tool_runs_without_its_intent_on_disk(path):
    journal, paid = Journal(path), []

    def pay() -> str:
        paid.append(1)
        return "paid"

    def break_the_file(request):
        refusal = "WHEN new.body LIKE '%intent%' BEGIN SELECT raise(FAIL, 'no'); END"
        sql(path, f"CREATE TRIGGER refuse BEFORE INSERT ON entries {refusal}")
        return ToolCall("pay")

    with pytest.raises(JournalError):
        await Agent("a", MockLLM([break_the_file]), tools=[pay]).set_journal(journal).run("go")
    assert paid == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data.replace(b"pay 100", b"pay 900"),
        lambda data: data.replace(b"pay 100", b"pay \xff00"),
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + b"\x07" * (len(data) - 4096),
    ],
    ids=["changed", "not-utf8", "cut", "overwritten"],
)
async def test_damage_is_named_and_never_replayed(path, damage):
    agent = Agent("a", MockLLM(["pay 100"]))
    with Journal(path) as journal:
        await agent.set_journal(journal).run("go", run_id="a")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(JournalError, match="damaged"):
        await agent.set_journal(Journal(path)).resume("a")
    with pytest.raises(JournalError, match="damaged"):
        Journal(path).steps("a")


async def test_a_missing_entry_is_damage(path):
    class Two(Pattern):
        async def _execute(self, ctx):
            return await step("one", lambda: "1") + await step("two", lambda: "2")

    journal = Journal(path)
    await Two().set_journal(journal).run("go", run_id="a")
    sql(path, "DELETE FROM entries WHERE slot = (SELECT min(slot) FROM entries)")
    with pytest.raises(JournalError, match="entry 1 of a run is missing"):
        journal.steps("a")


async def test_a_thousand_graph_steps_of_a_kilobyte_stay_small(path):
    from operator import add
    from typing import Annotated, TypedDict

    from stretto_patterns import END, START, Graph

    async def grow(state):
        return {"items": [os.urandom(512).hex()]}

    graph = Graph(TypedDict("State", {"items": Annotated[list[str], add]}))
    graph.add_node("grow", grow)
    graph.add_edge(START, "grow")
    graph.add_conditional_edge("grow", lambda state: END if len(state["items"]) == 1000 else "grow")
    final = await graph.set_journal(Journal(path)).invoke({"items": []})
    assert len(final["items"]) == 1000
    assert 1_024_000 < size(path) < 2_500_000


@pytest.mark.parametrize("turns", [100, pytest.param(500, marks=pytest.mark.slow)])
async def test_a_thread_grows_in_proportion_to_its_turns(path, turns):
    journal, sizes = Journal(path), []
    agent = Agent("a", MockLLM(["An answer. " * 20])).set_journal(journal)
    for _ in range(2):
        for number in range(turns):
            await agent.run(f"Question {number}. " * 10, thread="t")
        journal.close()
        sizes.append(size(path))
    assert len(journal.messages("t")) == 4 * turns
    assert sizes[1] <= 2.2 * sizes[0]
