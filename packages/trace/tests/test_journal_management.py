import asyncio
import json
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from functools import partial

import psycopg
import pytest

from stretto_patterns import Agent, MockLLM, RunPaused, ToolCall, tool
from stretto_protocols import ConfigError, Entry, JournalError, RunBusyError, RunRecord, UnknownRunError
from stretto_trace import Journal, PostgresJournal


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def open_journal(request, tmp_path):
    if request.param == "postgres":
        return partial(PostgresJournal, request.getfixturevalue("postgres_url"))
    return partial(Journal, tmp_path / "runs.db")


@pytest.fixture
def journal(open_journal):
    return open_journal()


@pytest.fixture
def agent(journal):
    @tool(approval=True)
    async def refund(order: str) -> str:
        return f"Refunded {order}"

    def reply(request):
        last = request.messages[-1].content
        if last == "fail":
            return ValueError("bad day")
        return ToolCall("refund", {"order": last[7:]}) if last.startswith("refund ") else f"Re: {last}"

    return Agent("billing", MockLLM([reply]), tools=[refund]).set_journal(journal)


async def pause(agent, run_id, order="A1", **options):
    with pytest.raises(RunPaused) as paused:
        await agent.run(f"refund {order}", run_id=run_id, **options)
    return paused.value.pending[0]


def ids(runs):
    return [run.id for run in runs]


def everything(journal, request):
    if isinstance(journal, PostgresJournal):
        with psycopg.connect(request.getfixturevalue("postgres_url")) as connection:
            tables = ("runs", "entries", "threads", "messages", "changes")
            rows = [connection.execute(f"TABLE stretto_journal.{table}").fetchall() for table in tables]
        return repr(rows).encode()
    journal_files = [file for file in journal.path.parent.iterdir() if file.is_file()]
    return b"".join(file.read_bytes() for file in journal_files)


async def test_runs_are_listed_newest_first_and_filtered(journal, agent):
    await agent.run("hi", run_id="a", thread="t", user="ann")
    question = await pause(agent, "b", user="ann")
    with pytest.raises(ValueError, match="bad day"):
        await agent.run("fail", run_id="c")
    for run_id in "de":
        await (await journal.acquire(run_id, RunRecord(run_id))).release()
    held = await journal.acquire("f", RunRecord("f"))
    assert [run.status for run in journal.runs()] == [
        "running",
        *["interrupted"] * 2,
        "failed",
        "waiting",
        "completed",
    ]
    assert ids(journal.runs(status=["waiting", "failed"])) == ["c", "b"]
    assert ids(journal.runs(status="interrupted", limit=1, offset=1)) == ["d"]
    assert ids(journal.runs(user="ann")) == ids(journal.runs(limit=2, offset=4)) == ["b", "a"]
    assert ids(journal.runs(thread="t", name="billing")) == ["a"]
    assert journal.runs(user="' OR 1 --") == []
    assert journal.get("b").pending == [question]
    assert journal.get("c").error == "ValueError: bad day"
    assert [(each.status, each.text) for each in journal.steps("c")] == [("failed", "ValueError: bad day")]
    with pytest.raises(ConfigError, match="Did you mean 'waiting'"):
        journal.runs(status="wating")
    with pytest.raises(UnknownRunError):
        journal.get("z")
    await held.release()


async def test_steps_are_readable_and_their_numbers_fork(journal, agent):
    question = await pause(agent, "a")
    await agent.resume("a", {question.id: True})
    steps = journal.steps("a")
    assert [each.kind for each in steps] == ["model", "question", "tool", "model"]
    assert (steps[0].text, steps[0].input[0]["content"]) == ('refund({"order":"A1"})', "refund A1")
    assert (steps[2].input, steps[2].output, steps[2].path) == ({"order": "A1"}, "Refunded A1", "billing")
    assert steps[3].usage.output_tokens > 0
    assert (await agent.fork("a", steps[2].seq, result="Declined", new_run_id="b")).content == "Re: Declined"
    assert ids(journal.runs(parent="a")) == ["b"]
    assert "inherited" in [each.status for each in journal.steps("b")]


async def test_an_export_has_no_content_unless_asked(journal, agent):
    options = {"thread": "PRIVATE", "user": "PRIVATE", "labels": {"PRIVATE": "PRIVATE"}}
    question = await pause(agent, "a", "PRIVATE", **options)
    assert "PRIVATE" not in json.dumps(journal.export("a"))
    await agent.resume("a", {question.id: True})
    redacted = journal.export("a")
    assert "PRIVATE" not in json.dumps(redacted)
    assert (redacted["version"], redacted["run"]["usage"]["calls"], redacted["steps"][2]["name"]) == (
        1,
        2,
        "refund",
    )
    assert journal.export("a", redact=False)["steps"][2]["output"] == "Refunded PRIVATE"
    masked = journal.export("a", redact=lambda text: text.replace("PRIVATE", "x"))
    assert masked["run"]["output"] == "Re: Refunded x"
    assert "PRIVATE" not in json.dumps(masked)


async def test_pruning_keeps_conversations_and_whatever_can_go_on(journal, agent):
    await agent.run("hi", run_id="a", thread="t")
    question = await pause(agent, "b", thread="t")
    await (await journal.acquire("c", RunRecord("c"))).release()
    assert journal.prune(timedelta(hours=1)) == 0
    assert journal.prune(older_than=0) == 1
    assert ids(journal.runs()) == ["c", "b"]
    await agent.resume("b", {question.id: True})
    assert [message.content for message in agent.llm.call_log[-1]][:3] == ["hi", "Re: hi", "refund A1"]
    with pytest.raises(ConfigError, match="older_than"):
        journal.prune("30d")


@pytest.mark.parametrize("pruned", [False, True])
@pytest.mark.parametrize("which", [{"run_id": "a"}, {"thread": "GONE-thread"}, {"user": "GONE-user"}])
async def test_what_is_deleted_is_gone(journal, agent, which, pruned, request):
    await agent.run("GONE " * 2000, run_id="a", thread="GONE-thread", user="GONE-user")
    await agent.fork("a", new_run_id="copy")
    await agent.run("kept", run_id="b", thread="other", user="bob")
    if pruned:
        journal.prune(0)
    assert journal.delete(**which) == (0 if pruned else 2)
    assert ids(journal.runs()) == ([] if pruned else ["b"])
    assert [message.content for message in journal.messages("other")] == ["kept", "Re: kept"]
    assert b"GONE" not in everything(journal, request)


@pytest.mark.parametrize("by", ["run_id", "thread", "user"])
async def test_many_are_deleted_at_once(journal, agent, by):
    for name in "abc":
        await agent.run("hi", run_id=name, thread=name, user=name)
    assert journal.delete(**{by: ["a", "c", "unknown"]}) == 2
    assert ids(journal.runs()) == ["b"]
    assert [len(journal.messages(name)) for name in "abc"] == [0, 2, 0]


async def test_deleting_one_user_of_a_shared_thread_leaves_the_other(journal, agent):
    for user in ("ann", "bob", "ann"):
        await agent.run(user, thread="t", user=user)
    journal.delete(user="ann")
    await agent.run("next", thread="t")
    assert [message.content for message in agent.llm.call_log[-1]] == ["bob", "Re: bob", "next"]


async def test_delete_needs_one_target_and_no_executor(journal):
    lease = await journal.acquire("a", RunRecord("a", user="ann"))
    for wrong in ({}, {"user": ""}, {"user": "ann", "thread": "t"}):
        with pytest.raises(ConfigError, match="exactly one"):
            journal.delete(**wrong)
    with pytest.raises(RunBusyError):
        journal.delete(user="ann")
    with pytest.raises(RunBusyError):
        journal.cancel("a")
    await lease.release()
    assert journal.delete(user="ann") == 1


async def test_cancelling_a_waiting_run_frees_its_thread(journal, agent):
    question = await pause(agent, "a", thread="t")
    with pytest.raises(RunBusyError, match="held by run a"):
        await agent.run("hi", thread="t")
    assert (journal.cancel("a").status, journal.get("a").pending) == ("cancelled", [])
    await agent.run("hi", run_id="b", thread="t")
    with pytest.raises(ValueError, match="no open question"):
        await agent.resume("a", {question.id: True})
    with pytest.raises(JournalError, match="has completed"):
        journal.cancel("b")


def test_an_id_that_is_not_text_gets_a_clear_error(journal):
    for call in (lambda: journal.get(17), lambda: journal.runs(user=17), lambda: journal.delete(user=17)):
        with pytest.raises(ConfigError, match="are text, not 17"):
            call()


@pytest.mark.parametrize("seed", range(3))
async def test_pages_of_steps_add_up_to_the_whole(journal, seed):
    rng, expected, intents, seq = random.Random(seed), [], {}, 0
    for _ in range(4):  # an intent's outcome may come from a later executor
        lease = await journal.acquire("a", RunRecord("a"))
        for _ in range(25):
            status, address = rng.choice(["intent", "done", "cancelled", "note"]), f"r/{rng.randrange(6)}"
            await lease.write([Entry(seq := seq + 1, status, address, "step", input="1", value="2")])
            if status == "intent":
                intents[address] = seq
            elif status == "done" and address in intents:
                expected.remove(intents.pop(address))
            expected += [seq] if status != "note" else []
        await lease.release()
    whole, paged = journal.steps("a"), []
    while page := journal.steps("a", after=paged[-1].seq if paged else 0, limit=7):
        assert len(page) <= 7
        paged += page
    assert ([step.seq for step in whole], paged) == (expected, whole)
    assert [step for seq in range(-1, 102) if (step := journal.step("a", seq))] == whole
    assert journal.steps("a", after=10**30) == journal.runs(offset=10**30) == journal.changes(10**30) == []
    with pytest.raises(ConfigError, match="after is a whole number"):
        journal.steps("a", after=-1)


async def test_light_steps_lack_only_their_content(journal, agent):
    await agent.resume("a", {(await pause(agent, "a")).id: True})
    with pytest.raises(ValueError, match="bad day"):
        await agent.run("fail", run_id="b")
    for run_id in "ab":
        light = [replace(step, input=None, output=None) for step in journal.steps(run_id)]
        assert journal.steps(run_id, content=False) == light
    assert light[0].error == "ValueError: bad day"


async def test_changes_tell_each_runs_latest_state(journal, agent):
    def states(changes):
        return {change.run_id: change.record and change.record.status for change in changes}

    await agent.run("hi", run_id="a")
    await agent.run("hi", run_id="b")
    await pause(agent, "c")
    first = journal.changes()
    assert states(first) == {"a": "completed", "b": "completed", "c": "waiting"}
    assert journal.changes(first[0].cursor, limit=1) == [first[1]]
    assert journal.changes(first[-1].cursor) == []
    journal.delete("a")
    journal.prune(0)
    journal.cancel("c")
    assert states(journal.changes(first[-1].cursor)) == {"a": None, "b": None, "c": "cancelled"}


def test_followers_miss_no_change_of_concurrent_writers(open_journal):
    async def write(writer):
        journal = open_journal()
        for number in range(25):
            run_id = f"{writer}-{number}"
            lease = await journal.acquire(run_id, RunRecord(run_id))
            await lease.write([], replace(lease.record, status="completed"))
            await lease.release()
            if number % 5 == 0:
                journal.delete(run_id, compact=False)

    def follow():
        journal, mirror, cursor = open_journal(), {}, 0
        while True:
            ended = all(writer.done() for writer in writers)
            for change in (changes := journal.changes(cursor, limit=9)):
                mirror[change.run_id], cursor = change.record and change.record.status, change.cursor
            if ended and not changes:
                return mirror

    with ThreadPoolExecutor(5) as pool:
        writers = [pool.submit(asyncio.run, write(writer)) for writer in "xyz"]
        followers = [pool.submit(follow) for _ in range(2)]
    assert [writer.result() for writer in writers] == [None] * 3
    expected = {f"{writer}-{n}": "completed" if n % 5 else None for writer in "xyz" for n in range(25)}
    assert [follower.result() for follower in followers] == [expected] * 2
