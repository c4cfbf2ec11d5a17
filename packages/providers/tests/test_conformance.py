"""What every provider must do, through its real SDK."""

import asyncio
import json
import logging
import traceback

import pytest
from pydantic import BaseModel, Field

from stretto_patterns import Agent
from stretto_protocols import (
    AuthenticationError,
    BadRequestError,
    ContextWindowError,
    Image,
    IncompleteOutputError,
    MemoryJournal,
    Message,
    ModelNotFoundError,
    ModelRequest,
    ProviderError,
    ProviderUnavailableError,
    RateLimitError,
    Reasoning,
    Schema,
    ToolCall,
    ToolResult,
)
from stretto_providers import Breaker, FallbackChain, HealthStatus, Price, check_health, model

HI = ModelRequest([Message.system("Be brief."), Message.user("Hi")])
TEXT = "Grüße, 世界 🎻 and\u2028a\nsecond line."
WEATHER = Schema("weather", {"type": "object", "properties": {"city": {"type": "string"}}}, "Looks outside.")
CALLS = (("weather", '{"city": "Zürich"}'), ("weather", '{"city": "Oslo"}'))

either_way = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


async def weather(city: str) -> str:
    """Looks outside."""
    return f"sunny in {city}"


async def ask(llm, request=HI, streamed=False):
    return await (llm.respond(request, lambda *piece: None) if streamed else llm.generate(request))


async def run(agent, streamed):
    if not streamed:
        return await agent.run("Hi")
    return [chunk async for chunk in agent.stream("Hi")][-1].result


class Events(list):
    emit = list.append


async def test_a_stream_gives_the_same_reply_as_a_plain_call(make, server):
    server.answer(TEXT, times=2, calls=CALLS, thinking="Let me look.")
    llm, request, pieces = make(), ModelRequest(HI.messages, [WEATHER]), []
    await llm.warm_up()
    whole = await llm.respond(request, None)
    streamed = await llm.respond(request, lambda text, kind="text": pieces.append((kind, text)))

    for reply in (whole, streamed):
        assert reply.message.content == TEXT
        assert [call.arguments for call in reply.message.tool_calls] == [{"city": "Zürich"}, {"city": "Oslo"}]
        assert (reply.finish_reason, reply.model) == ("tool_calls", llm.model_id)
        assert (reply.usage.input_tokens, reply.usage.output_tokens, reply.usage.estimated) == (10, 5, False)
        assert reply.usage.reasoning_tokens == 3
    assert streamed.message == whole.message
    assert [text for kind, text in pieces if kind == "text"] == server.Answer(TEXT).pieces
    assert "".join(text for kind, text in pieces if kind == "reasoning") == "Let me look."
    assert any(server.key in value for value in server.headers[0].values())


@either_way
async def test_an_agent_runs_parallel_tools_and_thinking_comes_back_signed(make, server, backend, streamed):
    server.answer("", calls=CALLS, thinking="Two cities.").answer("Both sunny.")
    agent = Agent("a", make(), "Be brief.", tools=[weather]).set_journal(MemoryJournal())

    assert (await run(agent, streamed)).content == "Both sunny."
    sent = json.dumps(server.bodies[1], ensure_ascii=False)
    assert "sunny in Zürich" in sent
    assert "sunny in Oslo" in sent
    assert "Two cities." in sent
    if "anthropic" in backend:
        assert server.bodies[1]["messages"][1]["content"][:2] == [
            {"type": "thinking", "thinking": "Two cities.", "signature": "SIGNED"},
            {"type": "redacted_thinking", "data": "REDACTED"},
        ]
        assert sent.count("cache_control") == 2
    assert ("SIGNED" in sent) == (backend not in ("chat", "ollama", "litellm-openai"))


async def test_another_vendors_history_is_accepted_without_its_thinking(make, server):
    thought = Reasoning("private", "other", {"model": "other", "item": {"signature": "FOREIGN"}})
    history = [
        Message.user("Weather?"),
        Message.of("assistant", [thought, ToolCall("weather", '{"city": "Os', "functions.weather:0")]),
        Message.tool(ToolResult("functions.weather:0", "weather", "Bad JSON.", is_error=True)),
    ]
    await make().generate(ModelRequest(history, [WEATHER]))
    assert "FOREIGN" not in str(server.bodies)
    assert "private" not in str(server.bodies)


class Rating(BaseModel):
    stars: int = Field(ge=1, le=5)
    tags: list[str] = []


async def test_structured_output_is_asked_of_the_server(make, server):
    server.answer('{"stars": 4, "tags": []}')
    assert (await Agent("a", make(), output_type=Rating).run("Rate it")).parsed == Rating(stars=4)
    native = [
        server.bodies[0].get(key) for key in ("response_format", "text", "output_config", "output_format")
    ]
    assert "'additionalProperties': False" in str(native)


async def test_images_and_settings_reach_the_server(make, server):
    image = Image.from_bytes(b"\x89PNG\r\n\x1a\npixels", "image/png")
    await make(max_tokens=77, temperature=0.25).generate(ModelRequest([Message.user("What is it?", image)]))
    body = server.bodies[0]
    assert image.url.partition(",")[2] in str(body)
    assert body["temperature"] == 0.25
    assert 77 in (body.get("max_tokens"), body.get("max_completion_tokens"), body.get("max_output_tokens"))


@either_way
async def test_cached_tokens_are_counted_and_priced(make, server, streamed):
    server.answer(tokens=(100, 10_000, 2_000, 50))
    usage = (await run(Agent("a", make(price=Price(3, 15, 0.3, 3.75))), streamed)).usage
    assert (usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens) == (12_100, 10_000, 2_000)
    assert usage.cost == pytest.approx(0.01155)


@either_way
@pytest.mark.parametrize("finish", ["length", "refusal"])
async def test_a_cut_or_refused_answer_is_no_success(make, server, streamed, finish):
    server.answer("I was about to", finish=finish)
    with pytest.raises(IncompleteOutputError):
        await run(Agent("a", make()), streamed)


@pytest.mark.parametrize(
    ("status", "message", "kind", "attempts", "advice"),
    [
        (401, "Bad key", AuthenticationError, 1, "api_key"),
        (404, "No such model", ModelNotFoundError, 1, "Check the model's name"),
        (400, "Unknown field", BadRequestError, 1, "Unknown field"),
        (400, "prompt is too long: 9 > 8", ContextWindowError, 1, "Shorten the input"),
        (429, "Slow down", RateLimitError, 3, "Slow down"),
        (429, "insufficient_quota", ProviderError, 1, "insufficient_quota"),
        (500, "Oops", ProviderUnavailableError, 3, "Oops"),
        (503, "Busy", ProviderUnavailableError, 3, "Busy"),
    ],
)
async def test_errors_are_typed_and_only_passing_ones_are_retried(
    make, server, status, message, kind, attempts, advice
):
    server.answer(times=5, status=status, error={"type": "error", "message": message})
    with pytest.raises(ProviderError) as caught:
        await make(max_retry_wait=0.01).generate(HI)
    assert type(caught.value) is kind
    assert advice in str(caught.value)
    assert not caught.value.maybe_billed
    assert len(server.bodies) == attempts


async def test_a_long_retry_after_is_reported_instead_of_waited_for(make, server):
    server.answer(status=429, headers={"retry-after": "3000"})
    with pytest.raises(RateLimitError, match="max_retry_wait") as caught:
        await make().generate(HI)
    assert caught.value.retry_after == 3000


async def test_an_unreachable_server_is_named_and_not_billed(make, dead_url):
    with pytest.raises(ProviderUnavailableError, match="Check that the server is running") as caught:
        await Agent("a", make(dead_url, max_retries=0)).run("Hi")
    assert dead_url in str(caught.value)
    assert caught.value.usage.total_tokens == 0


@pytest.mark.parametrize(
    ("fault", "streamed"),
    [("stall", False), ("drop", False), ("html", False)]
    + [(fault, True) for fault in ("pings", "cut", "early_end", "error_later", "html")],
)
async def test_a_call_with_an_unknown_outcome_fails_as_maybe_billed(make, server, fault, streamed):
    server.answer("one two three", fault=fault)
    llm = make(max_retries=0, timeout=0.15 if fault in ("stall", "pings") else 60)
    await llm.warm_up()
    with pytest.raises(ProviderUnavailableError) as caught:
        await ask(llm, streamed=streamed)
    assert caught.value.maybe_billed


@pytest.mark.parametrize("fault", ["error_first", "error_later", "cut"])
async def test_a_backup_answers_and_text_is_never_spliced(make, server, backup_server, fault):
    server.answer("wrong words", fault=fault)
    backup_server.answer("right words")
    chain = FallbackChain([make(), model("openai:backup", base_url=backup_server.url)])
    chunks = [chunk async for chunk in Agent("a", chain).stream("Hi")]

    shown = [c.content if c.chunk_type == "text" else c.chunk_type for c in chunks[:-2]]
    assert shown == ([] if fault == "error_first" else ["wrong ", "restart"]) + ["right ", "words"]
    assert len(server.bodies) == 1


async def test_a_chain_that_was_wholly_down_recovers_and_returns_to_the_primary(make, server, backup_server):
    breakers = [Breaker(1, 3600), Breaker(1, 3600)]
    chain = FallbackChain([make(), make(backup_server.url, max_retries=0)], breakers)
    server.answer(status=500, times=2).answer("primary")
    backup_server.answer(status=500).answer("backup", times=2)
    with pytest.raises(ProviderError, match="Every provider failed"):
        await chain("Hi")
    assert [await chain("Hi"), await chain("Hi")] == ["backup", "backup"]

    breakers[0].trip(0)  # the reset period is over
    assert await chain("Hi") == "primary"
    assert breakers[0].state == "closed"


async def test_an_abandoned_stream_closes_upstream_and_is_billed(make, server):
    server.answer("again and again", fault="endless")
    events = Events()
    stream = Agent("a", make(price=(3, 15))).set_trace_bus(events).stream("Hi")
    await anext(stream)
    await stream.aclose()

    assert await asyncio.to_thread(server.client_left.wait, 20)
    usage = next(event.payload["usage"] for event in events if event.event_type == "model_end")
    assert usage.estimated
    assert usage.cost > 0


@pytest.mark.parametrize("failure", [{"status": 401}, {"fault": "error_later"}])
async def test_a_key_that_the_server_echoes_goes_nowhere(make, server, failure, caplog, capfd):
    caplog.set_level(logging.INFO)
    server.answer(error={"type": "api_error", "message": f"Incorrect key {server.key}"}, **failure)
    events, journal, chunks, llm = Events(), MemoryJournal(), [], make(max_retries=0)
    agent = Agent("a", llm).set_trace_bus(events).set_journal(journal)

    async def listen():
        async for chunk in agent.stream("Hi", run_id="r"):
            chunks.append(chunk)

    with pytest.raises(ProviderError, match="Incorrect key") as caught:
        await listen()
    error = caught.value
    assert error.__cause__ is None
    assert error.__context__ is None
    shown = "".join(traceback.TracebackException.from_exception(error, capture_locals=True).format())
    for place in (shown, vars(error), events, chunks, await journal.read("r"), vars(llm), caplog.text):
        assert server.key not in str(place)
    assert server.key not in str(capfd.readouterr())


async def test_a_health_check_makes_a_real_call(make, server):
    server.answer().answer(status=429).answer(status=401)
    llm = make()
    assert [(await check_health(llm)).status for _ in range(3)] == list(HealthStatus)


def test_one_provider_serves_one_loop_after_another(make, server):
    llm = make()
    answers = [asyncio.run(llm("Hi")), asyncio.run(llm("Hi")), Agent("a", llm).run_sync("Hi").content]
    assert answers == ["Hello."] * 3
    assert len(server.bodies) == 3
