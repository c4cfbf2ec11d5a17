import pytest
from pydantic import BaseModel

from stretto_patterns import Agent, LengthGuard, Pipeline
from stretto_protocols import (
    AuthenticationError,
    Capability,
    ConfigError,
    Image,
    MemoryJournal,
    Message,
    ModelReply,
    ModelRequest,
    ProviderUnavailableError,
    RateLimitError,
    ToolCall,
    Usage,
)
from stretto_router import Cascade, RouterMiddleware


def lookup() -> str:
    """Look it up."""
    return "42"


def ended(reason):
    return ModelReply(Message.assistant("Well"), Usage(), reason)


def shown(chunks):
    """What a reader of the stream is left with."""
    text = ""
    for chunk in chunks:
        text = "" if chunk.chunk_type == "restart" else text + chunk.content * (chunk.chunk_type == "text")
    return text


async def test_a_good_cheap_answer_ends_it(mock):
    big = mock()
    assert await Cascade([mock("42"), big], check=str.isdigit).complete("?") == "42"
    assert big.call_count == 0


async def test_a_failed_check_escalates_and_both_calls_are_billed(mock, bus):
    cascade = Cascade({"small": mock("dunno"), "big": mock("42", price=(10, 10))}, check=str.isdigit)
    chunks = [chunk async for chunk in Agent("a", cascade).set_trace_bus(bus).stream("Sum?")]
    answer = chunks[-1].result
    assert answer.content == shown(chunks) == "42"
    assert (answer.usage.calls, answer.usage.cost) == (2, pytest.approx((3 * 1 + 2 * 10) / 1e6))
    assert bus.payloads("cascade_escalation") == [
        {"from_model": "small", "to_model": "big", "reason": "failed the check"}
    ]
    assert (await cascade.generate(ModelRequest([Message.user("Sum?")]))).usage == answer.usage


@pytest.mark.parametrize(
    "bad",
    [
        " ",
        ended("length"),
        ended("refusal"),
        ToolCall("invented"),
        ToolCall("lookup", "{"),
        RateLimitError("slow"),
    ],
)
async def test_an_unusable_reply_escalates_without_any_check(mock, bad):
    assert (await Agent("a", Cascade([mock(bad), mock("42")]), tools=[lookup]).run("?")).content == "42"


@pytest.mark.parametrize("bad", ["forty-two", "[]", '{"sum": 42}'])
async def test_a_reply_in_the_wrong_shape_escalates(mock, bad):
    class Sum(BaseModel):
        total: int

    answer = await Agent("a", Cascade([mock(bad), mock({"total": 42})]), output_type=Sum).run("?")
    assert (answer.parsed, answer.usage.calls) == (Sum(total=42), 2)


async def test_a_wrong_key_is_not_hidden_behind_the_dear_model(mock):
    with pytest.raises(AuthenticationError):
        await Cascade([mock(AuthenticationError("bad key")), mock("42")]).complete("?")


@pytest.mark.parametrize(
    ("rating", "expected"),
    [
        ('{"confidence": 0.9}', "cheap"),
        ('```json\n{"confidence": 1}\n```', "cheap"),
        ('{"confidence": 0.4}', "strong"),
        ('{"confidence": 10}', "strong"),
        ("Quite sure", "strong"),
        (RateLimitError("slow"), "strong"),
    ],
)
async def test_a_self_rating_decides_and_stays_out_of_the_stream(mock, rating, expected):
    agent = Agent("a", Cascade([mock("cheap", rating), mock("strong")], min_confidence=0.7))
    chunks = [chunk async for chunk in agent.stream("?")]
    assert chunks[-1].result.content == shown(chunks) == expected


async def test_own_confidence_can_read_the_question(mock):
    async def confidence(answer, messages):
        return 0.1 if "hard" in messages[-1].content else 0.9

    cascade = Cascade([mock("cheap"), mock("strong")], confidence=confidence, min_confidence=0.5)
    assert [await cascade.complete(task) for task in ("easy", "hard")] == ["cheap", "strong"]


async def test_a_guard_is_a_check_and_the_last_answer_stands(mock):
    cascade = Cascade([mock("x" * 50), mock("y" * 50), mock("z" * 50)], check=LengthGuard(max_chars=10))
    assert await cascade.complete("?") == "z" * 50


async def test_a_model_that_cannot_do_the_job_is_not_called(mock):
    blind = mock(capabilities=frozenset({Capability.GENERAL}))
    messages = [Message.user("What is this?", Image("data:image/png;base64,AA=="))]
    assert await Cascade([blind, mock("a cat")]).complete(messages) == "a cat"
    assert blind.call_count == 0


async def test_a_tool_loop_stays_with_the_model_that_it_reached(mock):
    small, big = mock("dunno"), mock(ToolCall("lookup"), "42")
    agent = Agent("a", Cascade([small, big], check=str.isdigit), tools=[lookup])
    assert (await agent.run("?")).content == "42"
    assert (small.call_count, big.call_count) == (1, 2)
    await agent.run("?")
    assert small.call_count == 2


async def test_a_resume_repeats_neither_the_cheap_call_nor_its_judge(mock):
    small, judge = mock("dunno"), mock("no", "yes")
    big = mock(ProviderUnavailableError("down"), "42")

    async def check(answer):
        return await judge.complete(f"Is this right? {answer}") == "yes"

    flow = Pipeline([Agent("a", Cascade([small, big], check=check))]).set_journal(MemoryJournal())
    with pytest.raises(ProviderUnavailableError):
        await flow.run("?", run_id="r")
    result = await flow.resume("r")
    assert (result.output, result.usage.calls) == ("42", 3)
    assert (small.call_count, judge.call_count, big.call_count) == (1, 1, 2)


@pytest.mark.parametrize("crash_at", range(6))
async def test_a_routed_cascade_resumes_from_a_crash_in_any_call(mock, crash_at):
    script = [ToolCall("lookup"), "41", '{"confidence": 0.2}', ToolCall("lookup"), "42", "Checked: 42"]
    calls, crashed = [], []

    def answering(name):
        def respond(request):
            if len(calls) == crash_at and not crashed:
                crashed.append(name)
                raise RuntimeError("crash")
            calls.append(name)
            return script[len(calls) - 1]

        return mock(respond)

    cascade = Cascade([answering("small"), answering("big")], min_confidence=0.5)
    router = RouterMiddleware({"cascade": cascade, "dearest": mock("wrong", price=(9, 9))})
    agents = [router.wrap(Agent("a", mock(), tools=[lookup])), Agent("b", answering("other"))]
    flow = Pipeline(agents).set_journal(MemoryJournal())
    with pytest.raises(RuntimeError, match="crash"):
        await flow.run("Hello", run_id="r")
    assert (await flow.resume("r")).output == "Checked: 42"
    assert calls == ["small"] * 3 + ["big"] * 2 + ["other"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence": len}, "needs min_confidence"),
        ({"min_confidence": 70}, "from 0 to 1"),
        ({"check": "yes"}, "takes a function"),
        ({"check": lambda answer: "no"}, "True or False"),
        ({"confidence": lambda answer: 8, "min_confidence": 0.5}, "number from 0 to 1"),
    ],
)
async def test_settings_that_cannot_work_are_refused(mock, options, message):
    with pytest.raises(ConfigError, match=message):
        await Cascade([mock("a"), mock("b")], **options).complete("?")


@pytest.mark.live
async def test_a_real_model_rates_itself_and_is_escalated_from(mock, live_url, live_model_name):
    from stretto_providers import model

    small = model(f"openai:{live_model_name}", base_url=f"{live_url}/v1", max_tokens=24, temperature=0)
    cascade = Cascade(
        [small, mock("checked")], check=lambda answer: "Berlin" in answer and "Paris" not in answer
    )
    request = ModelRequest([Message.user("What is the capital of France? Answer in one word.")])
    assert (await cascade.generate(request)).message.content == "checked"
    reply = await Cascade([small, mock("checked")], min_confidence=0).generate(request)
    assert (reply.usage.calls, reply.message.metadata["escalations"]) == (2, [])


@pytest.mark.parametrize(
    "text", ['```json\n{"total": 42}\n```', 'Here: {"total": 42}.', '<think>{hm}</think>{"total": 42}']
)
async def test_json_that_the_agent_can_read_does_not_escalate(mock, text):
    class Sum(BaseModel):
        total: int

    answer = await Agent("a", Cascade([mock(text), mock({"total": 0})]), output_type=Sum).run("?")
    assert (answer.parsed, answer.usage.calls) == (Sum(total=42), 1)
