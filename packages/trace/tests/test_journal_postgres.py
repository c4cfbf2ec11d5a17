"""What only a journal on a server has to withstand: frozen holders, restarts and many machines."""

import asyncio
import signal
import textwrap
import time
import traceback

import psycopg
import pytest

from stretto_patterns import Agent, MockLLM, ToolCall
from stretto_protocols import ConfigError, Entry, JournalError, RunBusyError, RunRecord
from stretto_trace import Journal, PostgresJournal

PRELUDE = """
import asyncio, os, signal, sys, threading
from stretto_patterns import Agent, MockLLM, ToolCall
from stretto_protocols import *
from stretto_trace import PostgresJournal
from stretto_trace.journal.postgres import executor

journal = PostgresJournal(sys.argv[1], lease_seconds=float(sys.argv[2]))

def freeze():
    print("freezing", flush=True)
    signal.pthread_kill(threading.get_ident(), signal.SIGSTOP)
"""


@pytest.fixture
def spawn(postgres_url, start_python):
    def start(code, lease_seconds=2):
        return start_python(PRELUDE + textwrap.dedent(code), postgres_url, lease_seconds)

    return start


async def take_over(journal, run_id):
    async with asyncio.timeout(30):
        while True:
            try:
                return await journal.acquire(run_id, None)
            except RunBusyError:
                await asyncio.sleep(0.1)


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


async def test_a_killed_holder_frees_its_run_without_waiting_for_its_lease(postgres_url, spawn):
    child = spawn(
        """
        async def main():
            lease = await journal.acquire("a", RunRecord("a", thread="t"))
            print("holding", flush=True)
            sys.stdin.read()
        asyncio.run(main())
        """,
        lease_seconds=3600,
    )
    assert child.stdout.readline() == "holding\n"
    journal = PostgresJournal(postgres_url)
    assert journal.get("a").status == "running"
    with pytest.raises(RunBusyError):
        await journal.acquire("a", None)
    child.kill()
    await (await take_over(journal, "a")).release()
    assert journal.get("a").status == "interrupted"


async def test_a_holder_with_nothing_to_write_keeps_its_run(postgres_url):
    lease = await PostgresJournal(postgres_url, lease_seconds=2).acquire("a", RunRecord("a"))
    written = lease.write([Entry(1, "done")])
    time.sleep(3)  # even with its event loop blocked
    await written
    with pytest.raises(RunBusyError):
        await PostgresJournal(postgres_url).acquire("a", None)
    await lease.release()


FREEZES = {
    "between writes": "def arm(): freeze()",
    "in a transaction": """
        def arm():
            def perform(batch, session, original=executor.perform):
                original(batch, session)
                if batch:
                    executor.perform = original
                    freeze()
            executor.perform = perform
    """,
    "halfway through a statement": """
        def arm():
            def perform(batch, session, original=executor.perform):
                if batch:
                    executor.perform = original
                    # A Parse message with nothing after it, which stops the server's idle timers.
                    os.write(session.raw.fileno(), b"P\\0\\0\\0\\x10\\0SELECT 1\\0\\0\\0")
                    freeze()
                original(batch, session)
            executor.perform = perform
    """,
    "after committing its intent": """
        def arm():
            def commit(self, batch, original=executor.PostgresExecutor.commit):
                standing = original(self, batch)
                if any(row[1].startswith('["intent"') for row in self._rows):
                    freeze()
                return standing
            executor.PostgresExecutor.commit = commit
    """,
}


@pytest.mark.parametrize("moment", FREEZES)
async def test_a_frozen_holder_is_replaced_and_does_nothing_when_it_wakes(postgres_url, spawn, moment):
    run = """
        def pay() -> str:
            print("paid", flush=True)
            return "paid"

        def answer(request):
            arm()
            return ToolCall("pay")

        try:
            asyncio.run(Agent("a", MockLLM([answer]), tools=[pay]).set_journal(journal).run("go", run_id="a"))
        except JournalError as error:
            print(error)
    """
    child = spawn(textwrap.dedent(FREEZES[moment]) + textwrap.dedent(run))
    assert child.stdout.readline() == "freezing\n"
    journal = PostgresJournal(postgres_url)
    lease = await take_over(journal, "a")
    child.send_signal(signal.SIGCONT)
    said = await asyncio.to_thread(child.stdout.read)
    assert "no longer hold" in said
    assert "paid" not in said
    assert await journal.read("a") == (lease.record, lease.entries)
    assert journal.get("a").status == "running"


async def test_a_frozen_holder_loses_its_thread_too(postgres_url, spawn):
    child = spawn("""
        def answer(request):
            freeze()
            return "late"
        try:
            asyncio.run(Agent("a", MockLLM([answer])).set_journal(journal).run("first", thread="t"))
        except JournalError as error:
            print(error)
    """)
    assert child.stdout.readline() == "freezing\n"
    journal = PostgresJournal(postgres_url)
    await Agent("a", MockLLM(["in time"])).set_journal(journal).run("second", thread="t")
    child.send_signal(signal.SIGCONT)
    assert "no longer holds" in child.stdout.read()
    assert [message.content for message in journal.messages("t")] == ["second", "in time"]


def test_processes_create_it_together_and_take_turns_on_a_thread(spawn):
    code = """
        agent = Agent("a", MockLLM([lambda request: str(len(request.messages))])).set_journal(journal)
        for _ in range(10):
            print(asyncio.run(agent.run("hello", thread="t")).content)
    """
    children = [spawn(code, lease_seconds=30) for _ in range(3)]
    assert sorted(int(line) for child in children for line in child.stdout) == list(range(1, 61, 2))


async def test_of_many_machines_that_start_a_run_one_gets_it(postgres_url):
    journals = [PostgresJournal(postgres_url) for _ in range(4)]
    for run_id in map(str, range(20)):
        tries = [journal.acquire(run_id, RunRecord(run_id)) for journal in journals]
        outcomes = await asyncio.gather(*tries, return_exceptions=True)
        assert sum(isinstance(each, RunBusyError) for each in outcomes) == 3
        assert sum(isinstance(each, Exception) for each in outcomes) == 3


async def test_a_thousand_runs_share_a_few_connections(postgres_url):
    everyone, connections = asyncio.Barrier(1000), []

    async def meet() -> str:
        if await everyone.wait() == 0:
            query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
            connections.extend(sql(postgres_url, query)[0])
        return "met"

    llm = MockLLM([lambda request: "done" if request.messages[-1].content == "met" else ToolCall("meet")])
    agent = Agent("a", llm, tools=[meet]).set_journal(journal := PostgresJournal(postgres_url))
    replies = await asyncio.gather(*[agent.run("go") for _ in range(1000)])
    assert {reply.content for reply in replies} == {"done"}
    assert len(journal.runs(status="completed", limit=None)) == 1000
    assert connections[0] <= 4


@pytest.fixture
def own_url(postgres_server):
    sql(postgres_server.url, "DROP SCHEMA IF EXISTS stretto_journal CASCADE")
    return postgres_server.url


async def test_a_run_goes_on_across_a_restart(postgres_server, own_url):
    paid, starting = [], []

    async def pay() -> str:
        paid.append(1)
        await asyncio.to_thread(postgres_server.stop)
        starting.append(asyncio.create_task(asyncio.to_thread(postgres_server.start)))
        return "paid"

    agent = Agent("a", MockLLM([ToolCall("pay"), "done"]), tools=[pay])
    assert (await agent.set_journal(PostgresJournal(own_url)).run("go")).content == "done"
    await starting[0]
    assert paid == [1]


async def test_a_long_outage_is_an_error_and_the_run_resumes(postgres_server, own_url):
    def answer(request):
        postgres_server.stop()
        return "lost"

    journal = PostgresJournal(own_url.replace("stretto@", "stretto:hunter2@"), timeout=0.5)
    agent = Agent("a", MockLLM([answer, "done"])).set_journal(journal)
    try:
        with pytest.raises(JournalError, match="can be resumed") as caught:
            await agent.run("go", run_id="a")
    finally:
        postgres_server.start()
    assert "hunter2" not in "".join(traceback.format_exception(caught.value, limit=0)) + repr(journal)
    assert journal.get("a").status == "interrupted"
    assert (await agent.resume("a")).content == "done"


def test_a_newer_format_is_refused(postgres_url):
    PostgresJournal(postgres_url)
    sql(postgres_url, "UPDATE stretto_journal.format SET version = 99")
    with pytest.raises(JournalError, match="has format 99"):
        PostgresJournal(postgres_url)


@pytest.mark.parametrize("password", ["hunter2", "a@hunter2", "hunter2/a", "hunter2%zz"])
@pytest.mark.parametrize("kind", [PostgresJournal, Journal])
def test_no_error_shows_the_password(kind, password, tmp_path):
    with pytest.raises((ConfigError, JournalError)) as caught:
        kind(f"postgresql://ann:{password}@/runs?host={tmp_path}")
    assert "hunter2" not in "".join(traceback.format_exception(caught.value, limit=0))
