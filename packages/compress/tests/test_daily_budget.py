import asyncio
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from stretto_compress import BudgetExceededError, BudgetStoreError, CostBudget
from stretto_compress.budgets import store, tables
from stretto_patterns import Agent, MockLLM, Pipeline
from stretto_protocols import Database
from stretto_trace import Journal

pytestmark = pytest.mark.timeout(120)


@pytest.fixture
def daily(either_database):
    return partial(CostBudget, path=either_database)


# Each call reserves $0.10 and costs $0.01.
SPENDER = """
import asyncio, sys
from stretto_compress import BudgetExceededError, CostBudget
from stretto_patterns import Agent, MockLLM

def answer(request):
    print(min(request.settings.max_tokens, 10), flush=True)
    if sys.argv[1] == "hang":
        sys.stdin.read()
    return "x" * 40

async def spend():
    agent = Agent("a", MockLLM([answer], 0.001, price=(0, 1000)), max_tokens=100)
    try:
        for _ in range(1 if sys.argv[1] == "once" else 1000):
            await agent.set_budget(CostBudget(daily_usd=1, path=sys.argv[2])).run("go")
    except BudgetExceededError:
        pass

asyncio.run(spend())
"""


def spender(mode, daily):
    command = [sys.executable, "-c", SPENDER, mode, daily.keywords["path"]]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


async def test_processes_share_the_day_and_use_all_of_it(daily):
    processes = [spender("loop", daily) for _ in range(3)]
    written = [int(line) for process in processes for line in process.communicate()[0].split()]
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert sum(written) == 1000
    assert await daily(daily_usd=1).spent_today() == pytest.approx(1)


async def test_a_process_settles_its_last_call_before_it_exits(daily):
    spender("once", daily).communicate()
    assert await daily(daily_usd=1).spent_today() == pytest.approx(0.01)


async def test_the_call_of_a_killed_process_is_charged_in_full_and_not_waited_for(
    daily, metered, monkeypatch
):
    with spender("hang", daily) as process:
        process.stdout.readline()
        process.kill()
    monkeypatch.setattr(store, "STALE_SECONDS", 0.2)
    llm, budget = metered(writes=5), daily(daily_usd=0.15)
    await Agent("a", llm).set_budget(budget).run("go")
    assert llm.limits == [50]
    assert await budget.spent_today() == pytest.approx(0.105)


async def test_a_slow_call_keeps_its_reservation_alive(daily, metered, together, monkeypatch):
    monkeypatch.setattr(store, "RENEW_SECONDS", 0.02)
    monkeypatch.setattr(store, "STALE_SECONDS", 0.5)
    delays = iter([0.8, 0])
    llm = metered(writes=1, gate=lambda: asyncio.sleep(next(delays)))
    await together(llm, 2).set_budget(daily(daily_usd=0.15)).run("go")
    assert (llm.limits, llm.peak) == ([100, 100], 1)


async def test_names_keep_budgets_apart_and_a_new_day_starts_afresh(daily, metered, monkeypatch):
    agent = Agent("a", metered()).set_budget(daily(daily_usd=0.1, name="support"))
    await agent.run("go")
    with pytest.raises(BudgetExceededError, match=r"Today's runs .*Raise daily_usd"):
        await agent.run("go")
    assert await daily(daily_usd=1, name="sales").spent_today() == 0
    for database in Database.__subclasses__():
        monkeypatch.setattr(database, "now", lambda *_: time.time() + 86_400)
    assert (await agent.run("go")).content == "ok"


async def test_two_budgets_with_one_name_charge_once_and_the_lower_holds(daily, metered):
    agent = Agent("a", llm := metered()).set_budget(daily(daily_usd=9))
    flow = Pipeline([agent] * 3).set_budget(budget := daily(daily_usd=0.2))
    with pytest.raises(BudgetExceededError):
        await flow.run("go")
    assert await budget.spent_today() == pytest.approx(llm.billed) == pytest.approx(0.2)


async def test_daily_budgets_stacked_in_opposite_orders_do_not_deadlock(daily, metered):
    x, y = daily(daily_usd=0.15, name="x"), daily(daily_usd=0.15, name="y")
    agents = [Agent("a", metered(writes=1)).set_budget(*order) for order in ((x, y), (y, x))]
    await asyncio.gather(*[agent.run("go") for agent in agents * 10])
    assert await x.spent_today() == await y.spent_today() == pytest.approx(0.02)


async def test_the_daily_alert_comes_once(daily, metered):
    alerts = []
    for _ in range(4):
        budget = daily(daily_usd=0.4, alert_threshold=0.5, on_alert=alerts.append)
        await Agent("a", metered()).set_budget(budget).run("go")
    await budget.spent_today()
    assert [(alert.scope, alert.spent) for alert in alerts] == [("day", pytest.approx(0.2))]


async def test_a_thousand_calls_at_once_stay_under_the_cap(daily, metered):
    agent = Agent("a", llm := metered()).set_budget(budget := daily(daily_usd=70))
    ends = await asyncio.gather(*[agent.run("go") for _ in range(1000)], return_exceptions=True)
    assert sum(isinstance(end, BudgetExceededError) for end in ends) == 300
    assert await budget.spent_today() == pytest.approx(llm.billed) == pytest.approx(70)


async def test_a_machine_with_a_wrong_clock_shares_the_day(postgres_url, metered, monkeypatch):
    agent = Agent("a", metered()).set_budget(CostBudget(daily_usd=0.1, path=postgres_url))
    await agent.run("go")
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 86_400)
    with pytest.raises(BudgetExceededError):
        await agent.run("go")


async def test_the_cap_holds_while_processes_are_frozen_and_killed(postgres_url):
    daily = partial(CostBudget, path=postgres_url)
    frozen, killed, *others = processes = [spender("loop", daily) for _ in range(4)]
    written = []
    for process, fate in ((frozen, signal.SIGSTOP), (killed, signal.SIGKILL)):
        written += process.stdout.readline().split()
        process.send_signal(fate)
    try:
        assert [process.wait() for process in others] == [0, 0]
    finally:
        frozen.send_signal(signal.SIGCONT)
    for process in processes:
        with process:
            written += process.stdout.read().split()
    # Each of the two may have left one call of $0.10 charged in full.
    assert 800 <= sum(map(int, written)) <= 1000
    assert sum(map(int, written)) / 1000 <= await daily(daily_usd=1).spent_today() + 1e-9 <= 1 + 2e-9


async def test_the_loop_goes_on_while_the_file_is_locked_and_a_cancelled_call_holds_nothing(metered):
    llm, budget = metered(), CostBudget(daily_usd=1)
    await budget.spent_today()
    with closing(sqlite3.connect(Path(os.environ["STRETTO_HOME"], "budgets.db"))) as other:
        other.execute("BEGIN IMMEDIATE")
        tasks = [asyncio.create_task(Agent("a", llm).set_budget(budget).run("go")) for _ in range(2)]
        await asyncio.sleep(0.02)
        assert not llm.limits
        tasks[0].cancel()
    await asyncio.wait(tasks)
    assert await budget.spent_today() == pytest.approx(0.1)


@pytest.mark.parametrize("fault", ["damaged", "newer", "foreign"])
async def test_an_unusable_file_stops_the_run_before_the_call(metered, tmp_path, fault):
    path, llm = tmp_path / "day.db", metered()
    if fault == "damaged":
        path.write_bytes(b"not a database" * 100)
    else:
        mark = tables.TABLES.application_id if fault == "newer" else 0
        with closing(sqlite3.connect(path)) as db:
            db.executescript(f"CREATE TABLE t (x); PRAGMA application_id = {mark}; PRAGMA user_version = 2")
    with pytest.raises(BudgetStoreError, match=r"day\.db.*another path"):
        await Agent("a", llm).set_budget(CostBudget(daily_usd=1, path=path)).run("go")
    assert not llm.limits


RUN_TO_KILL = """
import asyncio, sys
from stretto_compress import CostBudget
from stretto_patterns import Agent, MockLLM, Pipeline
from stretto_trace import Journal

def hang(request):
    print(flush=True)
    sys.stdin.read()

llm = MockLLM(["x" * 40, hang], price=(0, 1000))
flow = Pipeline([Agent(name, llm, max_tokens=100) for name in "ab"]).set_budget(CostBudget(1))
asyncio.run(flow.set_journal(Journal(sys.argv[1])).run("go", run_id="r"))
"""


async def test_a_run_killed_during_a_call_resumes_with_that_call_charged_in_full(tmp_path):
    command = [sys.executable, "-c", RUN_TO_KILL, tmp_path / "runs.db"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
    llm = MockLLM(["x" * 40], price=(0, 1000))
    flow = Pipeline([Agent(name, llm, max_tokens=100) for name in "ab"])
    flow.set_journal(Journal(tmp_path / "runs.db"))
    with pytest.raises(BudgetExceededError, match=r"used \$0.11 of \$0.11"):
        await flow.set_budget(CostBudget(0.11)).resume("r")
    await flow.set_budget(budget := CostBudget(0.12)).resume("r")
    assert (budget.spent, llm.call_count) == (pytest.approx(0.12), 1)


async def test_a_path_under_the_home_folder_is_one_file_from_any_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert await CostBudget(daily_usd=1, path="~/caps.db").spent_today() == 0
    assert (tmp_path / "caps.db").exists()
