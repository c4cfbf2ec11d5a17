"""Runs in the server when requests race, parts fail and data is odd."""

import asyncio
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa

from stretto_protocols import Entry, Question, RunRecord, Usage

BANK = """\
metadata: {name: bank}
agents:
  teller: {prompt: Help.}
tools:
  debit: {python: bank_tools.py:debit}
  credit: {python: bank_tools.py:credit}
workflows:
  transfer:
    pattern: graph
    graph:
      nodes:
        take: {tool: debit, next: give}
        give: {tool: credit}
"""

TOOLS = """\
import asyncio, os

async def move(name):
    with open("moves.txt", "a") as file:
        file.write(name + "\\n")
    while not os.path.exists(name):
        await asyncio.sleep(0.01)
    return name

async def debit() -> str:
    return await move("debit")

async def credit() -> str:
    return await move("credit")
"""


@pytest.fixture
def bank(project):
    (project / "bank.yaml").write_text(BANK)
    (project / "bank_tools.py").write_text(TOOLS)
    (project / "moves.txt").touch()
    return "bank.yaml"


def moves():
    return Path("moves.txt").read_text().split()


def start(api, workflow="desk", **more):
    return api("POST /runs", {"workflow": workflow, "input": "hi", **more})["id"]


def ended(api, run_id):
    return api.until(f"/runs/{run_id}", "completed", "failed", "cancelled", "waiting", seconds=30)


@pytest.fixture
def execute(database, api):
    """Executes a run's job when the test says so."""
    handler, api.studio.handlers["run"] = api.studio.handlers["run"], lambda _: asyncio.sleep(0)
    return lambda run_id: asyncio.run(handler(run_id))


def test_a_run_that_is_told_to_be_cancelled_did_not_begin_meanwhile(api, execute, server):
    run_id, once = start(api), threading.Lock()

    def just_before_the_commit(connection):
        flagged = sa.text("SELECT 1 FROM runs WHERE status = 'cancelled' OR cancelling")
        if connection.scalar(flagged) and once.acquire(blocking=False):
            execute(run_id)

    sa.event.listen(api.studio.database.engine, "commit", just_before_the_commit)
    told = api.post(f"/api/runs/{run_id}/cancel").json()["status"]
    assert len(server.requests) == 2
    assert told == ended(api, run_id)["status"] == "completed"


@pytest.mark.parametrize("deleted", [False, True])
def test_a_run_that_is_withdrawn_as_it_is_taken_stays_so(api, execute, server, monkeypatch, deleted):
    run_id, journal = start(api), api.studio.journal
    acquire = journal.acquire

    async def late(*arguments):
        assert api(f"POST /runs/{run_id}/cancel")["status"] == "cancelled"
        if deleted:
            api(f"DELETE /runs/{run_id}")
        lease = await acquire(*arguments)
        if not deleted:
            assert api(f"GET /runs/{run_id}")["status"] == "cancelled"
        api.studio.runs.index.catch_up()
        return lease

    monkeypatch.setattr(journal, "acquire", late)
    execute(run_id)
    assert server.requests == []
    expected = [] if deleted else ["cancelled"]
    assert [run.status for run in journal.runs()] == expected
    assert [run["status"] for run in api("GET /runs")["items"]] == expected


async def test_a_run_that_has_only_just_paused_can_be_cancelled(database, api):
    ended(api, run_id := start(api, "reviewed"))
    while api.studio.runs.streams._signals.executing:
        await asyncio.sleep(0.01)
    lease = await api.studio.journal.acquire(run_id, None)
    assert api(f"POST /runs/{run_id}/cancel")["cancelling"]
    await lease.release()
    api.until(f"/runs/{run_id}", "cancelled")


def test_a_stream_hears_at_once_what_another_process_changed(database, api, stretto, monkeypatch):
    monkeypatch.setattr("stretto_studio.services.runs.streams._REREAD_SECONDS", 3_600)
    ended(api, run_id := start(api, "reviewed"))
    with api.stream("GET", f"/api/runs/{run_id}/events") as response:
        lines = response.iter_lines()
        next(line for line in lines if '"status":"waiting"' in line)
        stretto("runs", "cancel", run_id)
        assert any('"status":"cancelled"' in line for line in lines)


def test_a_run_outlives_its_queued_retry(api, execute):
    execute(run_id := start(api))
    retry = api(f"POST /runs/{run_id}/retry")["id"]
    assert retry in api(f"DELETE /runs/{run_id}", status=409)["error"]["message"]
    execute(retry)
    api(f"DELETE /runs/{run_id}")


def test_a_shutdown_lets_a_tool_end_and_begins_no_other(serve, bank):
    api = serve(bank)
    run_id = start(api, "transfer")
    while not moves():
        time.sleep(0.01)
    with ThreadPoolExecutor() as pool:
        pool.submit(api.cleanup.close)
        while not api.studio.stopping.is_set():
            time.sleep(0.01)
        time.sleep(0.1)
        Path("debit").touch()
    assert moves() == ["debit"]
    Path("credit").touch()
    assert ended(serve(bank), run_id)["status"] == "completed"
    assert moves() == ["debit", "credit"]


@pytest.mark.slow
def test_a_database_that_is_away_cuts_no_tool_short(postgres_server, postgres_url, serve, bank, monkeypatch):
    if os.environ.get("STRETTO_TEST_POSTGRES_URL"):
        pytest.skip("That server is not ours to stop.")
    monkeypatch.setenv("STRETTO_DATABASE_URL", postgres_url)
    api = serve(bank)
    run_id = start(api, "transfer")
    while not moves():
        time.sleep(0.01)
    postgres_server.stop()
    time.sleep(8)
    postgres_server.start()
    Path("debit").touch()
    Path("credit").touch()
    assert ended(api, run_id)["status"] == "completed"
    assert moves() == ["debit", "credit"]
    assert ended(api, start(api, "transfer"))["status"] == "completed"


def test_a_store_that_is_away_for_a_moment_fails_no_run(api, caplog):
    (broken := api.studio.journal.path.with_name("budgets.db")).write_text("no database " * 100)
    run_id = start(api.using(api.studio.keys.create("capped", admin=True, daily_tokens=10**6)))
    while "tried again" not in caplog.text:
        assert api(f"GET /runs/{run_id}")["status"] != "failed"
    broken.unlink()
    assert ended(api, run_id)["status"] == "completed"


def test_the_last_open_question_needs_no_id_though_another_answer_is_on_its_way(api, execute, server):
    server.script += ["one", [("pay", {"to": "ann", "usd": 5}), ("ask_colour", {})], "done"]
    execute(run_id := start(api))
    asked = {each["kind"]: each["id"] for each in ended(api, run_id)["pending"]}
    for answer in ({"question": asked["input"], "value": "red"}, {"decision": "approve"}):
        api(f"POST /runs/{run_id}/answers", {"answers": [answer]})
    execute(run_id)
    run = ended(api, run_id)
    assert run["output"] == "done"
    assert [step["agent"] for step in run["steps"] if step["name"] == "approval"] == ["second"]


def test_a_store_that_stays_broken_fails_the_run(api, monkeypatch):
    monkeypatch.setattr("stretto_studio.services.runs.execution._STORE_PAUSE_SECONDS", 0)
    (broken := api.studio.journal.path.with_name("budgets.db")).write_text("no database " * 100)
    capped = api.using(api.studio.keys.create("capped", admin=True, daily_tokens=10**6))
    run_id = start(capped)
    assert "budgets.db" in ended(api, run_id)["error"]
    broken.unlink()
    api(f"POST /runs/{run_id}/resume")
    assert ended(api, run_id)["status"] == "completed"


async def test_odd_data_in_one_run_holds_up_no_other(database, api):
    asking = RunRecord("asking", "desk", "hi", status="waiting")
    asking.pending = [Question("q", "approval", "Pay?", None, "pay", {"usd": float("nan")})]
    step = Entry(1, "done", "r/0", "model", "m", "desk", "[]", "null", Usage(10**30, 1))
    huge = RunRecord("huge", "desk", "hi", status="completed")
    unfit = RunRecord("unfit", "desk", "hi", status="completed", labels={"stretto.launch": {"file": 5}})
    for record, entries in ((huge, [step]), (unfit, []), (asking, [])):
        await (await api.studio.journal.acquire(record.id, record, entries)).release()
    assert ended(api, start(api))["status"] == "completed"
    assert ended(api, "huge")["status"] == "completed"
    assert [each["arguments"] for each in api("GET /questions")["items"]] == [{"usd": "NaN"}]


def test_deleting_a_project_loses_nothing_if_refused_and_all_once_begun(database, api, serve, monkeypatch):
    original = ended(api, start(api))["project_id"]
    copy = api(f"POST /projects/{original}/duplicate", {"name": "copy"})
    copy = copy.get("project", copy)["id"]
    ended(api, done := start(api, "copy/desk", thread="t"))
    journal, hooks = api.studio.journal, api.studio.projects.before_delete

    def refuse(*_):
        raise sa.exc.IntegrityError("", None, Exception())

    for place in (0, len(hooks)):
        hooks.insert(place, refuse)
        api(f"DELETE /projects/{copy}", status=409)
        hooks.remove(refuse)
        assert api(f"GET /runs/{done}")["output"]
    monkeypatch.setattr(journal, "delete", refuse)  # as if the process died here
    api.delete(f"/api/projects/{copy}")
    api(f"GET /runs/{done}", status=404)
    api.cleanup.close()
    journal = serve("desk.yaml").studio.journal
    deadline = time.monotonic() + 30
    while len(journal.runs()) > 1 or journal.messages(f"{copy}:real:t"):
        assert time.monotonic() < deadline
        time.sleep(0.02)
