"""Servers that follow an API only roughly."""

import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from stretto_patterns import Agent
from stretto_protocols import Message, ModelRequest, ProviderUnavailableError, Role, ToolCall
from stretto_providers import model

WHOLE = {"choices": [{"message": {"content": "abc"}}]}
EVENTS = "text/event-stream"


def data(*events, end="\n\n"):
    return "".join(f"data: {each if isinstance(each, str) else json.dumps(each)}{end}" for each in events)


def delta(text, reason=None):
    return {"choices": [{"delta": {"content": text}, "finish_reason": reason}]}


@pytest.fixture
async def replying():
    servers = []

    async def make(body, content_type="application/json", prefix="openai"):
        async def reply(request):
            return web.Response(text=body, content_type=content_type)

        app = web.Application()
        app.router.add_post("/{path:.*}", reply)
        servers.append(server := TestServer(app))
        await server.start_server()
        return model(f"{prefix}:m", base_url=str(server.make_url("/")), api_key="", max_retries=0)

    yield make
    for server in servers:
        await server.close()


async def streamed(llm):
    """What a listener was shown, and the answer."""
    chunks = [chunk async for chunk in Agent("a", llm).stream("Hi")]
    return "".join(chunk.content for chunk in chunks if chunk.chunk_type == "text"), chunks[-1].content


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (json.dumps(WHOLE), "text/plain"),
        ("\ufeff\n\n" + json.dumps(WHOLE), "application/json"),
        (data(delta("ab"), delta("c", "stop"), "[DONE]"), "application/json"),
        (data(delta("ab"), delta("c"), "[DONE]"), EVENTS),
        (data(delta("ab"), delta("c", "stop"), "[DONE]", end="\n"), EVENTS),
        (data(delta("a"), end="\n") + data(delta("b"), delta("c", "stop"), "[DONE]"), EVENTS),
    ],
)
async def test_a_sloppy_stream_gives_the_whole_answer(replying, body, content_type):
    assert await streamed(await replying(body, content_type)) == ("abc", "abc")


@pytest.mark.parametrize("body", ["", data("[DONE]"), data(delta("a"), delta("b"), end="\n")])
async def test_a_sloppy_stream_that_stops_short_is_still_an_error(replying, body):
    with pytest.raises(ProviderUnavailableError, match="ended before"):
        await streamed(await replying(body, EVENTS))


async def test_a_response_that_comes_only_in_pieces_is_not_empty(replying):
    pieces = [{"type": "response.output_text.delta", "delta": text} for text in "abc"]
    body = data(*pieces, {"type": "response.completed", "response": {"id": "r"}})
    assert await streamed(await replying(body, EVENTS, "openai-responses")) == ("abc", "abc")


@pytest.mark.parametrize(
    ("prefix", "counts", "tokens"),
    [
        ("openai", {"prompt_tokens": 70}, (70, 1)),
        ("openai", {"prompt_tokens": 0, "completion_tokens": 500}, (1, 500)),
        ("anthropic", {"input_tokens": 70}, (70, 1)),
        ("anthropic", {"input_tokens": 0, "output_tokens": 500}, (1, 500)),
    ],
)
async def test_only_the_count_that_is_missing_is_estimated(replying, prefix, counts, tokens):
    body = {"choices": [{"message": {"content": "a"}}], "content": [{"type": "text", "text": "a"}]}
    llm = await replying(json.dumps({**body, "usage": counts}), prefix=prefix)
    usage = (await Agent("a", llm).run("Hi")).usage
    assert (usage.input_tokens, usage.output_tokens, usage.estimated) == (*tokens, True)


async def test_an_estimate_counts_the_arguments_of_earlier_tool_calls(replying):
    wrote = Message.of(Role.ASSISTANT, [ToolCall("save", {"text": "word " * 4_000}, "c1")])
    reply = await (await replying(json.dumps(WHOLE))).generate(ModelRequest([Message.user("Hi"), wrote]))
    assert reply.usage.input_tokens > 5_000
