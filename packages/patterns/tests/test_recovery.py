import asyncio

import pytest

from stretto_patterns import (
    Agent,
    BoundedExecution,
    BudgetExceededError,
    CircuitBreaker,
    CircuitOpenError,
    CircuitState,
    GuardrailError,
    MemoryJournal,
    MockLLM,
    Pattern,
    Pipeline,
    RunPaused,
    StepTimeoutError,
    Supervisor,
    ToolCall,
    UseResult,
    tool,
)
from stretto_protocols import AuthenticationError, ProviderUnavailableError

DOWN = ProviderUnavailableError("down")
REFUND = ToolCall("refund", {"usd": 5})


@pytest.fixture(params=["no journal", "journal"])
def journal(request):
    return MemoryJournal() if request.param == "journal" else None


@pytest.fixture
def refund():
    async def refund(usd: float) -> str:
        refund.paid.append(usd)
        return "refunded"

    refund.paid = []
    return refund


def say(name, *responses, delay=0.0, **options):
    return Agent(name, MockLLM(responses, delay), **options)


async def test_a_retry_repeats_no_finished_call_or_tool(refund, journal):
    first, billing = say("first", "summary"), say("billing", REFUND, DOWN, "done", tools=[refund])
    result = await BoundedExecution(Pipeline([first, billing])).set_journal(journal).run("go")
    assert (result.output, refund.paid, first.llm.call_count, result.usage.calls) == ("done", [5], 1, 3)
    assert (result.metadata["recovery_level"], result.metadata["attempts"]) == (0, 2)
    assert [reply.content for reply in result.messages] == ["summary", "done"]


async def test_a_users_own_retry_loop_repeats_no_tool(refund, journal):
    class Stubborn(Pattern):
        async def _execute(self, ctx):
            while True:
                try:
                    return await billing.run(ctx.task)
                except ProviderUnavailableError:
                    continue

    billing = say("billing", REFUND, DOWN, DOWN, "done", tools=[refund])
    assert ((await Stubborn().set_journal(journal).run("go")).output, refund.paid) == ("done", [5])


async def test_a_retry_asks_again_for_an_answer_that_was_unusable(refund, journal):
    typed = say("a", REFUND, "soon", "7", tools=[refund], output_type=int, output_retries=0)
    assert ((await BoundedExecution(typed).set_journal(journal).run("go")).parsed, refund.paid) == (7, [5])
    routed = Pipeline([say("first", "x"), Supervisor(say("c", "?", "?", "up"), {"up": str.upper})])
    result = await BoundedExecution(routed).set_journal(journal).run("go")
    assert (result.output, result.usage.calls) == ("X", 4)


async def test_a_fallback_asks_before_it_calls_a_tool_that_already_ran(refund, journal):
    backup = say("backup", ToolCall("refund", {"usd": 5.5}), "done", tools=[refund])
    flow = BoundedExecution(say("main", REFUND, DOWN, DOWN, tools=[refund]), backup).set_journal(journal)
    with pytest.raises(RunPaused) as paused:
        await flow.run("go")
    (question,) = paused.value.pending
    assert (question.kind, question.data["earlier_arguments"]) == ("repeat", {"usd": 5})
    result = await flow.resume(paused.value.run_id, {question.id: UseResult("refunded before")})
    assert (result.output, result.metadata["recovery_level"], refund.paid) == ("done", 1, [5])


async def test_degrading_is_flagged_all_the_way_up():
    failing = say("a", DOWN)
    result = await Pipeline([BoundedExecution(failing, fallback_result="Try later."), str.upper]).run("go")
    assert (result.output, result.metadata["degraded"], failing.llm.call_count) == ("TRY LATER.", True, 2)
    assert (await BoundedExecution(failing).run("go")).metadata["recovery_level"] == 2
    with pytest.raises(ProviderUnavailableError):
        await BoundedExecution(failing, degrade=False).run("go")


@pytest.mark.parametrize(
    "error", [BudgetExceededError("spent"), GuardrailError("no"), asyncio.CancelledError()]
)
async def test_stops_pass_through(error):
    backup = say("backup", "x")
    with pytest.raises(type(error)):
        await BoundedExecution(say("a", error), backup).run("go")
    assert backup.llm.call_count == 0


async def test_a_refused_key_is_not_retried():
    main = say("a", AuthenticationError("bad key"))
    assert ((await BoundedExecution(main, say("b", "ok")).run("go")).output, main.llm.call_count) == ("ok", 1)


async def test_max_tokens_stops_further_calls():
    async def noop() -> str:
        return "x" * 400

    looping = say("a", ToolCall("noop"), tools=[noop])
    result = await BoundedExecution(looping, say("b", "short"), max_tokens=250).run("go")
    assert (result.output, looping.llm.call_count) == ("short", 3)
    assert "max_tokens=250" in result.metadata["errors"][0]


async def test_a_timeout_is_replayed_not_waited_out(refund, journal):
    slow = say("slow", "x", delay=60)
    backup = say("backup", REFUND, "done", tools=[tool(refund, approval=True)])
    flow = BoundedExecution(slow, backup, max_retries=1, timeout_seconds=0.3).set_journal(journal)
    with pytest.raises(RunPaused) as paused:
        await flow.run("go")
    flow.timeout_seconds = None
    result = await flow.resume(paused.value.run_id, {paused.value.pending[0].id: True})
    assert (result.output, slow.llm.call_count) == ("done", 1)
    assert result.metadata["errors"][0].startswith(StepTimeoutError.__name__)


async def test_a_breaker_opens_refuses_and_recovers():
    breaker, flaky = CircuitBreaker(2, 60), Pipeline([say("a", DOWN, DOWN, "back")])
    for _ in range(2):
        with pytest.raises(ProviderUnavailableError):
            await breaker.execute(flaky, "go")
    with pytest.raises(CircuitOpenError):
        await breaker.execute(flaky, "go")
    breaker.fallback_result = "Try later."
    result = await Pipeline([breaker.wrap(flaky)]).run("go")
    assert (result.output, result.metadata["degraded"]) == ("Try later.", True)
    breaker.trip(0)
    assert ((await breaker.execute(flaky, "go")).output, breaker.state) == ("back", CircuitState.CLOSED)


async def test_a_resume_replays_the_breakers_choice(refund, journal):
    breaker = CircuitBreaker(1, 60)
    flow = breaker.wrap(say("a", REFUND, "done", tools=[tool(refund, approval=True)])).set_journal(journal)
    with pytest.raises(RunPaused) as paused:
        await flow.run("go")
    assert breaker.failures == 0
    breaker.record_failure()
    assert (await flow.resume(paused.value.run_id, {paused.value.pending[0].id: True})).output == "done"


def test_wrappers_count_their_calls_and_draw_what_they_wrap():
    flow = CircuitBreaker().wrap(
        BoundedExecution(Pipeline([say("a"), say("b")]), say("backup"), max_retries=3)
    )
    assert tuple(flow.call_range()) == (2, 7)
    assert all(label in flow.to_mermaid() for label in ('"a"', '"backup"', '"retry"', '"circuit closed?"'))
