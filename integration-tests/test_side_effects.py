"""Ways in which a side effect could happen twice or unapproved, or a user's own code could stall."""

import asyncio
import errno
import functools
import json
from datetime import date

import pytest
from pydantic import BaseModel, ValidationError

from stretto_patterns import (
    Agent,
    BoundedExecution,
    CircuitBreaker,
    CircuitOpenError,
    ConfigError,
    ContentGuard,
    EvaluatorOptimizer,
    GuardrailError,
    MemoryJournal,
    MockLLM,
    Pattern,
    PIIGuard,
    Pipeline,
    RunPaused,
    SelfReflection,
    ToolCall,
    ToolError,
    ask,
    parallel,
    step,
    tool,
)
from stretto_protocols import ProviderUnavailableError, register_secret

DOWN = ProviderUnavailableError("down")
REFUND = ToolCall("refund", {"order": "A"})


@pytest.fixture(params=["no journal", "journal"])
def journal(request):
    return MemoryJournal() if request.param == "journal" else None


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    async def refund(order: str) -> date:
        paid.append(order)
        return date(2027, 1, 4)

    return refund


def say(name, *responses, **options):
    return Agent(name, MockLLM(responses), **options)


def own(execute):
    return type("Own", (Pattern,), {"_execute": lambda self, ctx: execute(ctx)})()


async def pause(work):
    with pytest.raises(RunPaused) as paused:
        await work
    return paused.value.pending


def logged(function):
    @functools.wraps(function)
    async def wrapper(*args, **kwargs):
        return await function(*args, **kwargs)

    return wrapper


@pytest.mark.parametrize(
    "build",
    [
        lambda gated: Pipeline([say("first", "A"), gated]),
        lambda gated: say("a", ToolCall("pay", {"order": "A"}), "done", tools=[tool(gated, name="pay")]),
        lambda gated: say("a", REFUND, "done", tools=[logged(gated)]),
        lambda gated: say("a", ToolCall("refund"), "done", tools=[functools.partial(gated, order="A")]),
    ],
    ids=["as a stage", "renamed", "decorated", "bound"],
)
async def test_an_approval_holds_however_the_tool_is_used(build, refund, paid, journal):
    flow = build(tool(refund, approval=True)).set_journal(journal)
    (question,) = await pause(flow.run("go", run_id="r"))
    assert paid == []
    await flow.resume("r", {question.id: True})
    assert paid == ["A"]


async def test_a_tool_that_the_users_code_calls_is_a_step(refund, paid, journal):
    gated, note = tool(refund, approval=True), tool(paid.append, name="note")

    async def execute(ctx):
        day = await gated("A")
        await note.call("noted")
        with pytest.raises(ConfigError, match=r"note\.call"):
            note("unrecorded")
        with pytest.raises(ToolError, match="rejected"):
            await gated(order="B")
        return day.isoformat()

    flow = own(execute).set_journal(journal)
    (first,) = await pause(flow.run("go", run_id="r"))
    (second,) = await pause(flow.resume("r", {first.id: True}))
    assert ((await flow.resume("r", {second.id: False})).output, paid) == ("2027-01-04", ["A", "noted"])
    assert await gated("outside a run") == date(2027, 1, 4)


@pytest.mark.parametrize(
    "build",
    [
        lambda writer: EvaluatorOptimizer(writer, say("judge", "SCORE: 2")),
        lambda writer: SelfReflection(writer, say("critic", "NOT APPROVED: vague")),
    ],
)
async def test_a_redraft_asks_before_it_repeats_a_side_effect(build, refund, paid, journal):
    flow = build(say("writer", REFUND, "draft", tools=[refund])).set_journal(journal)
    (question,) = await pause(flow.run("go"))
    assert (question.kind, paid) == ("repeat", ["A"])


async def test_an_approval_is_for_one_try(paid, journal):
    @tool(approval=True)
    async def refund(order: str) -> str:
        paid.append(order)
        raise RuntimeError("declined")

    agent = say("a", REFUND, tools=[refund], on_tool_error="raise")
    flow = BoundedExecution(agent, max_retries=3).set_journal(journal)
    (question,) = await pause(flow.run("go", run_id="r"))
    for tries in (1, 2):
        (question,) = await pause(flow.resume("r", {question.id: True}))
        assert (len(paid), f"tried {tries} time" in question.prompt) == (tries, True)


@pytest.mark.parametrize("cause", [TimeoutError(), ConnectionResetError()])
async def test_a_lost_answer_is_an_unknown_outcome(cause):
    async def refund(order: str) -> str:
        raise RuntimeError("payment failed") from cause

    (question,) = await pause(say("a", REFUND, tools=[refund]).run("go"))
    assert question.kind == "unknown_outcome"


async def test_delegating_again_after_a_failure_asks(refund, paid):
    inner = say("inner", REFUND, DOWN, ToolCall("refund", {"order": "a"}), tools=[refund])
    outer = say(
        "outer", ToolCall("inner", {"task": "pay"}), ToolCall("inner", {"task": "again"}), tools=[inner]
    )
    (question,) = await pause(outer.run("go"))
    assert (question.kind, paid) == ("repeat", ["A"])


async def test_a_thread_remembers_the_side_effect_of_a_failed_turn(refund, journal):
    agent = say("a", REFUND, DOWN, "Already done.", tools=[refund]).set_journal(journal)
    with pytest.raises(ProviderUnavailableError):
        await agent.run("Refund A", thread="t")
    await agent.run("Hello?", thread="t")
    assert 'I had already called: refund({"order":"A"})' in agent.llm.call_log[-1][1].content


@pytest.mark.parametrize(
    ("value", "sent"),
    [
        ({date(2027, 1, 4): {3}}, '{"2027-01-04":[3]}'),
        (map(str, range(2)), '["0","1"]'),
        (object(), "The tool ran, but its result cannot be sent"),
    ],
)
async def test_a_result_reaches_the_model_whole_or_not_at_all(value, sent):
    agent = say("a", ToolCall("get"), "ok", tools=[tool(lambda: value, name="get")])
    await agent.run("go")
    assert agent.llm.call_log[-1][-1].content.startswith(sent)


async def test_a_secret_is_masked_in_its_escaped_form():
    register_secret('pa"ss\\word-123')
    agent = say("a", ToolCall("get"), "ok", tools=[tool(lambda: ['pa"ss\\word-123'], name="get")])
    await agent.run("go")
    assert agent.llm.call_log[-1][-1].content == '["[secret]"]'


async def test_a_handled_failure_does_not_overtake_a_result_under_gather():
    async def execute(ctx):
        order = []

        async def branch(name, *responses):
            try:
                await say(name, *responses).run("go")
            except ProviderUnavailableError:
                name += "!"
            order.append(name)

        await asyncio.gather(branch("a", "ok"), branch("b", DOWN), branch("c", "ok"))
        await say("witness").run(" ".join(order))
        return await ask("Done?")

    flow = own(execute).set_journal(MemoryJournal())
    (question,) = await pause(flow.run("go", run_id="r"))
    assert (await flow.resume("r", {question.id: "yes"})).output == "yes"


async def test_a_run_pauses_when_the_rest_queue_for_the_users_lock():
    async def execute(ctx):
        lock = asyncio.Lock()

        async def branch(number):
            async with lock:
                return await ask(f"Question {number}")

        return " ".join(await parallel([branch(1), branch(2)]))

    flow = own(execute)
    (first,) = await pause(flow.run("go", run_id="r"))
    (second,) = await pause(flow.resume("r", {first.id: "a"}))
    assert (await flow.resume("r", {second.id: "b"})).output == "a b"


async def test_a_pause_does_not_sit_out_the_users_timeout():
    async def in_a_group(ctx):
        async with asyncio.timeout(1.5), asyncio.TaskGroup() as group:
            group.create_task(ask("One?"))
            group.create_task(ask("Two?"))

    assert len(await pause(own(in_a_group).run("go"))) == 2
    assert len(await pause(own(lambda ctx: asyncio.wait_for(ask("One?"), 1.5)).run("go"))) == 1


async def test_a_task_group_hides_no_stop():
    async def execute(ctx):
        async with asyncio.TaskGroup() as group:
            group.create_task(say("a", "falcon", guardrails=[ContentGuard(["falcon"])]).run("go"))

    with pytest.raises(GuardrailError):
        await BoundedExecution(own(execute), say("backup", "x")).run("go")


async def test_a_failure_that_was_reported_and_wrapped_is_tried_again():
    main = say("main", DOWN, "done")

    async def execute(ctx):
        try:
            return await main.run("go")
        except ProviderUnavailableError:
            await step("notify", str)
            raise RuntimeError("gave up")  # noqa: B904

    flow = own(execute).set_journal(MemoryJournal())
    with pytest.raises(RuntimeError):
        await flow.run("go", run_id="r")
    assert (await flow.resume("r")).output == "done"


async def test_a_run_refused_by_a_breaker_resumes_once_it_closes():
    breaker = CircuitBreaker(1)
    breaker.record_failure()
    flow = breaker.wrap(say("a", "done")).set_journal(MemoryJournal())
    with pytest.raises(CircuitOpenError):
        await flow.run("go", run_id="r")
    breaker.record_success()
    assert (await flow.resume("r")).output == "done"


class Order(BaseModel):
    usd: float


async def test_library_errors_replay_with_their_class_and_fields(journal):
    async def execute(ctx):
        with pytest.raises(ValidationError) as invalid:
            await step("parse", Order.model_validate, {"usd": "lots"})
        with pytest.raises(FileNotFoundError) as missing:
            await step("read", open, "no such file")
        assert (missing.value.errno, missing.value.filename) == (errno.ENOENT, "no such file")
        return await ask(f"{invalid.value} {invalid.value.errors()[0]['loc']} {missing.value}")

    flow = own(execute).set_journal(journal)
    (question,) = await pause(flow.run("go", run_id="r"))
    assert (await flow.resume("r", {question.id: "ok"})).output == "ok"


async def test_a_retry_asks_anew_when_a_stage_cannot_parse_the_answer(journal):
    first, writer = say("first", "x"), say("writer", "not json", "[1]")
    flow = BoundedExecution(Pipeline([first, writer, lambda text: json.loads(text)])).set_journal(journal)
    assert ((await flow.run("go")).parsed, first.llm.call_count) == ([1], 1)


class Note(BaseModel):
    text: str


async def test_guards_see_through_json_escapes():
    blocked = say("a", r'{"text": "x\nfalcon"}', output_type=Note, guardrails=[ContentGuard(["falcon"])])
    with pytest.raises(GuardrailError):
        await blocked.run("go")
    masked = say("a", r'{"text": "kim\u0040example.com"}', output_type=Note, guardrails=[PIIGuard()])
    assert "example" not in (await masked.run("go")).parsed.text


async def test_a_patterns_guards_cover_its_messages_and_partial_work():
    flow = Pipeline([say("a", "Write to kim@example.com"), say("b", "Done.")]).set_guardrails([PIIGuard()])
    assert "kim@" not in repr(await flow.run("go"))
    with pytest.raises(GuardrailError) as caught:
        await Pipeline([say("a", "falcon")]).set_guardrails([ContentGuard(["falcon"])]).run("go")
    assert [reply.content for reply in caught.value.partial] == ["[blocked]"]


async def test_a_wrapped_agents_input_guard_runs_before_the_first_write():
    journal = MemoryJournal()
    flow = BoundedExecution(say("a", "ok", guardrails=[PIIGuard()])).set_journal(journal)
    await flow.run("I am kim@example.com", run_id="r")
    assert "kim@" not in repr(await journal.read("r"))


@pytest.mark.timeout(20)
async def test_a_run_pauses_though_the_question_is_shielded_from_cancels():
    async def execute(ctx):
        asking = asyncio.ensure_future(ask("Go on?"))
        try:
            return await asyncio.shield(asking)
        finally:
            await asyncio.wait([asking])

    flow = own(execute)
    (question,) = await pause(flow.run("go", run_id="r"))
    assert (await flow.resume("r", {question.id: "yes"})).output == "yes"


@pytest.mark.timeout(20)
async def test_a_run_pauses_while_the_user_waits_for_a_plain_future_too():
    async def execute(ctx):
        await asyncio.wait([asyncio.ensure_future(ask("Go on?")), asyncio.Future()])

    assert len(await pause(own(execute).run("go"))) == 1
