import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import entry_points
from types import SimpleNamespace

import pytest

from stretto_compress import AgentBudget, BudgetExceededError, CostBudget, TokenBudget
from stretto_patterns import Agent, MockLLM, Pattern, Pipeline, ToolCall
from stretto_protocols import (
    BadRequestError,
    ConfigError,
    MemoryJournal,
    Price,
    ProviderError,
    RateLimitError,
)

pytestmark = pytest.mark.timeout(30)


class Script(Pattern):
    def __init__(self, body):
        super().__init__()
        self.body = body

    async def _execute(self, ctx):
        await self.body()
        return "done"


async def test_fifty_parallel_calls_never_pass_the_cap_and_resume_under_a_higher_one(metered, together):
    llm = metered()
    flow = together(llm, 50).set_journal(MemoryJournal()).set_budget(CostBudget(usd=1))
    with pytest.raises(BudgetExceededError, match=r"\$1.00 of \$1.00 \(usd\).*Raise usd"):
        await flow.run("go", run_id="r")
    assert llm.billed == pytest.approx(1)
    assert llm.peak == 10

    with pytest.raises(BudgetExceededError):
        await flow.set_budget(CostBudget(usd=1)).resume("r")
    assert llm.billed == pytest.approx(1)

    result = await flow.set_budget(CostBudget(usd=5)).resume("r")
    assert result.cost_estimate == pytest.approx(5)
    assert len(llm.limits) == 50


@pytest.mark.parametrize("writes", [1, 10, 100])
async def test_a_run_that_costs_half_its_cap_finishes(metered, together, writes):
    llm = metered(writes)
    budget = CostBudget(usd=2 * 50 * writes / 1000)
    await together(llm, 50).set_budget(budget).run("go")
    assert budget.spent == pytest.approx(budget.remaining())


async def test_a_limit_is_lowered_only_for_a_call_that_is_alone(metered, together):
    llm = metered(writes=40)
    await together(llm, 5).set_budget(CostBudget(usd=0.21)).run("go")
    assert llm.limits == [100, 100, 100, 90, 50]


async def test_an_answer_cut_by_the_budget_is_a_budget_error_and_can_be_resumed(metered):
    llm = metered()
    agent = Agent("a", llm).set_journal(MemoryJournal()).set_budget(CostBudget(usd=0.03))
    with pytest.raises(BudgetExceededError, match="only 30 more"):
        await agent.run("go", run_id="r")
    budget = CostBudget(usd=1)
    assert (await agent.set_budget(budget).resume("r")).content == "ok"
    assert budget.spent == pytest.approx(llm.billed) == pytest.approx(0.13)


async def test_input_tokens_count():
    llm = MockLLM(["ok"], price=(3, 0))
    with pytest.raises(BudgetExceededError):
        await Agent("a", llm).set_budget(CostBudget(usd=0.01)).run("word " * 4000)
    assert llm.call_count == 0


async def test_a_dollar_cap_on_a_model_without_a_price_is_refused():
    calls = []

    async def homemade(messages):
        calls.append(messages)
        return "ok"

    with pytest.raises(ConfigError, match=r"'homemade', which has no price.*price=\(3, 15\)"):
        await Agent("a", homemade).set_budget(CostBudget(usd=1)).run("go")
    assert not calls
    assert (await Agent("a", homemade).set_budget(TokenBudget()).run("go")).content == "ok"


async def test_a_free_model_runs_under_a_cap_of_zero():
    assert (
        await Agent("a", MockLLM(["ok"])).set_budget(CostBudget(0, daily_usd=0)).run("go")
    ).content == "ok"


async def test_each_agent_has_its_own_cap_also_after_a_resume(metered):
    llm = metered()
    a, b = Agent("a", llm), Agent("b", llm)
    flow = Pipeline([a, b, a, b, a]).set_journal(MemoryJournal())
    for _ in range(2):
        with pytest.raises(BudgetExceededError, match=r"agent 'a' .*per_agent_usd"):
            await flow.set_budget(CostBudget(per_agent_usd=0.2)).run("go", run_id="r")
        assert llm.billed == pytest.approx(0.4)


async def test_a_model_called_by_a_tool_is_charged_to_its_agent_after_a_resume(metered):
    inner = metered()

    async def look() -> str:
        """Look."""
        return await inner.complete("look")

    llm = MockLLM([ToolCall("look"), ValueError("down"), "done"])
    agent = Agent("a", llm, tools=[look]).set_journal(MemoryJournal()).set_budget(CostBudget(1))
    with pytest.raises(ValueError, match="down"):
        await agent.run("go", run_id="r")
    budget = CostBudget(per_agent_usd=1)
    await agent.set_budget(budget).resume("r")
    assert budget.remaining("a") == pytest.approx(0.9)


async def test_an_inner_budget_resumes_with_only_its_own_charges(metered):
    llm = metered()
    inner = Pipeline([Agent("b", llm), Agent("c", llm)]).set_budget(CostBudget(usd=0.1))
    flow = Pipeline([Agent("a", llm), inner]).set_journal(MemoryJournal())  # both are named "pipeline"
    with pytest.raises(BudgetExceededError):
        await flow.run("go", run_id="r")
    inner.set_budget(budget := CostBudget(usd=0.2))
    await flow.resume("r")
    assert budget.spent == pytest.approx(0.2)


async def test_a_budget_on_two_agents_is_shared_across_a_resume(metered):
    llm, budget = metered(), CostBudget(usd=0.1)
    flow = Pipeline([Agent("a", llm).set_budget(budget), Agent("b", llm).set_budget(budget)])
    flow.set_journal(MemoryJournal())
    for _ in range(2):
        with pytest.raises(BudgetExceededError):
            await flow.run("go", run_id="r")
    assert llm.billed == pytest.approx(0.1)


async def test_calls_cut_off_in_flight_are_charged_in_full_on_resume(metered, together, until):
    llm = metered(writes=1, gate=asyncio.Event().wait)
    flow = together(llm, 3).set_journal(MemoryJournal()).set_budget(budget := CostBudget(usd=1))
    task = asyncio.create_task(flow.run("go", run_id="r"))
    await until(lambda: llm.active == 3)
    task.cancel()
    await asyncio.wait([task])
    llm.gate = None
    await flow.resume("r")
    assert budget.spent == pytest.approx(0.303)


@pytest.mark.parametrize(
    ("failure", "charged"), [(RateLimitError("later"), 0), (ProviderError("cut", maybe_billed=True), 100)]
)
async def test_a_retry_pays_for_a_failure_only_if_it_may_have_been_billed(failure, charged):
    agent = Agent("a", MockLLM([failure, "ok"], price=(0, 1000)), max_tokens=100)

    async def retry():
        with suppress(ProviderError):
            await agent.run("go")
        await agent.run("go")

    await Script(retry).set_budget(budget := CostBudget(usd=1)).run("go")
    assert budget.spent == pytest.approx((charged + 1) / 1000)


async def test_small_calls_do_not_overtake_a_large_one(metered, together):
    llm = metered(writes=1)
    sizes = [10] * 5 + [90] + [10] * 20
    agents = [Agent(f"a{n}", llm, max_tokens=size) for n, size in enumerate(sizes)]
    await together(agents).set_budget(CostBudget(usd=0.1)).run("go")
    assert llm.limits == sizes


async def test_an_agent_that_waits_for_its_own_cap_holds_up_no_other(metered, together, until):
    release = asyncio.Event()
    slow, quick = metered(1, gate=release.wait), metered(1)
    hog = Agent("hog", slow)
    flow = together([hog] * 5 + [Agent("other", quick)]).set_budget(CostBudget(0.2, per_agent_usd=0.1))
    task = asyncio.create_task(flow.run("go"))
    await until(lambda: quick.limits)
    assert slow.limits == [100]
    release.set()
    await task


async def test_a_model_that_calls_a_model_does_not_wait_for_itself(together):
    inner = MockLLM(["ok"], delay=0.001)

    async def wrapper(messages):
        return await inner.complete(messages)

    budget = TokenBudget(5_000, daily_limit=5_000)
    await together(wrapper, 8).set_budget(budget).run("go")
    assert inner.call_count == 8
    assert await budget.spent_today() == budget.total_used


@pytest.mark.parametrize("seed", range(30))
async def test_stacked_budgets_with_cancellations_neither_hang_nor_overspend(metered, seed):
    chance = random.Random(seed)

    async def ticks():
        for _ in range(chance.randrange(4)):
            await asyncio.sleep(0)

    budgets = [
        CostBudget(chance.uniform(0.05, 1), per_agent_usd=chance.uniform(0.05, 1)),
        CostBudget(chance.uniform(0.05, 1), daily_usd=0.6 if seed % 5 == 0 else None),
        TokenBudget(chance.randrange(50, 1000), chance.randrange(50, 1000)),
    ]
    llms = [metered(chance.randrange(1, 40), chance.randrange(9), ticks) for _ in range(3)]
    agents = [Agent(f"a{n}", llm).set_budget(*chance.sample(budgets, 3)) for n, llm in enumerate(llms)]

    async def storm():
        tasks = [asyncio.create_task(chance.choice(agents).run(str(n))) for n in range(40)]
        for task in chance.sample(tasks, 15):
            await ticks()
            task.cancel()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            assert not isinstance(outcome, Exception) or isinstance(outcome, BudgetExceededError)

    await Script(storm).run("go")
    billed = sum(llm.billed for llm in llms)
    assert 0 < billed <= budgets[0].spent + 1e-9
    assert budgets[0].spent <= min(budgets[0].usd, budgets[1].usd, budgets[1].daily_usd or 1) + 1e-9
    assert sum(llm.tokens for llm in llms) <= budgets[2].workflow_limit
    assert all(llm.billed <= budgets[0].per_agent_usd + 1e-9 for llm in llms)


def test_one_budget_serves_many_runs_loops_and_threads(metered, together):
    budget = CostBudget(usd=0.3, daily_usd=100)

    async def runs():
        flow = together(metered(), 3).set_budget(budget)
        return await asyncio.gather(*[flow.run("go") for _ in range(10)])

    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(lambda _: asyncio.run(runs()), range(4)))
    assert [result.cost_estimate for batch in batches for result in batch] == pytest.approx([0.3] * 40)
    assert asyncio.run(budget.spent_today()) == pytest.approx(12)


async def test_an_alert_comes_once_per_run_even_across_a_resume(metered):
    alerts, events = [], []
    flow = Pipeline([Agent(f"a{n}", metered()) for n in range(6)]).set_journal(MemoryJournal())
    flow.set_trace_bus(SimpleNamespace(emit=events.append))
    flow.set_budget(CostBudget(0.5, alert_threshold=0.6, on_alert=alerts.append))
    for _ in range(2):
        with pytest.raises(BudgetExceededError):
            await flow.run("go", run_id="r")
    assert [(each.scope, each.run_id, round(each.spent, 9)) for each in alerts] == [("run", "r", 0.3)]
    kinds = [event.event_type for event in events if event.event_type.startswith("budget")]
    assert kinds == ["budget_alert", "budget_exceeded", "budget_exceeded"]


async def test_an_async_alert_handler_that_fails_is_logged(metered, caplog, until):
    async def page(alert):
        raise OSError(f"no pager for {alert.agent}")

    await Agent("a", metered()).set_budget(CostBudget(per_agent_usd=0.1, on_alert=page)).run("go")
    await until(lambda: "no pager for a" in caplog.text)


def test_a_token_budget_can_be_kept_by_hand():
    budget = TokenBudget(workflow_limit=1000, per_agent_limit=400)
    assert budget.register_agent("writer", 700) == AgentBudget(700, 0)
    budget.consume("writer", 500)
    budget.consume("critic", 100)
    assert (budget.total_used, budget.workflow_utilization) == (600, 0.6)
    assert (budget.remaining(), budget.remaining("writer"), budget.remaining("critic")) == (400, 200, 300)
    assert budget.summary()["critic"] == {"limit": 400, "used": 100, "remaining": 300, "utilization": 0.25}
    with pytest.raises(BudgetExceededError, match=r"'critic' has used 401 tokens .*per_agent_limit"):
        budget.consume("critic", 301)
    with pytest.raises(BudgetExceededError, match="workflow_limit"):
        budget.consume("third", 100)


async def test_a_lenient_token_budget_only_counts(metered, together, caplog):
    llm, budget = metered(reads=10), TokenBudget(150, strict=False)
    await together(llm, 4).set_budget(budget).run("go")
    assert (llm.peak, budget.total_used, budget.remaining()) == (4, 440, 0)
    assert "The run has used 220 tokens of 150 tokens" in caplog.text


async def test_tokens_consumed_in_a_run_count_for_that_run_alone(metered):
    llm, budget = metered(writes=1), TokenBudget(100)

    def stage(text):
        budget.consume("search", 70)
        return text

    flow = Pipeline([stage, Agent("a", llm)]).set_budget(budget)
    await flow.run("one")
    await flow.run("two")
    assert (llm.limits, budget.total_used) == ([30, 30], 71)


async def test_cache_writes_are_reserved_at_their_higher_price(metered):
    llm = metered(writes=1, reads=100)
    llm.price = Price(1000, 1000, cache_write=1250)
    await Agent("a", llm).set_budget(CostBudget(0.15)).run("go")
    assert llm.limits == [25]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({}, "at least one of usd"),
        ({"usd": -1}, "usd"),
        ({"usd": "1"}, "usd"),
        ({"daily_usd": float("nan")}, "daily_usd"),
        ({"usd": 1, "alert_threshold": 80}, "alert_threshold"),
        ({"usd": 1, "on_alert": "me"}, "on_alert"),
    ],
)
def test_settings_that_cannot_work_are_refused(options, named):
    with pytest.raises(ConfigError, match=named):
        CostBudget(**options)


def test_blueprints_find_the_budgets():
    found = entry_points(group="stretto.components")
    assert (found["cost_budget"].load(), found["token_budget"].load()) == (CostBudget, TokenBudget)


async def test_a_limit_lowered_below_what_the_server_takes_is_a_budget_error():
    agent = Agent("a", MockLLM([BadRequestError("max_output_tokens is below the minimum")]))
    with pytest.raises(BudgetExceededError, match="only 9 more output tokens"):
        await agent.set_budget(TokenBudget(10)).run("go")
    with pytest.raises(BadRequestError):
        await agent.set_budget(TokenBudget(1_000)).run("go")
