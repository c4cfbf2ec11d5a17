"""The wire modules alone: any chunking, and the habits of particular servers."""

import json
import random
from email.utils import formatdate
from typing import Any, Literal

import pytest
from pydantic import BaseModel, Field

from stretto_protocols import (
    AuthenticationError,
    ConfigError,
    Message,
    ModelRequest,
    ModelSettings,
    ProviderError,
    RateLimitError,
    Schema,
)
from stretto_providers.wire.anthropic import ANTHROPIC
from stretto_providers.wire.chat import CHAT
from stretto_providers.wire.common import Target
from stretto_providers.wire.errors import decode_error
from stretto_providers.wire.responses import RESPONSES
from stretto_providers.wire.sse import EventDecoder

DIALECTS = {"/v1/chat/completions": CHAT, "/v1/responses": RESPONSES, "/v1/messages": ANTHROPIC}
TARGET = Target("m", "vendor")
TOOL = Schema("f", {"type": "object", "properties": {}})
ASKED = {"model": "m", "stream_options": {"include_usage": True}, "include": ["reasoning.encrypted_content"]}


def assemble(dialect, events):
    assembler = dialect.assembler(lambda *piece: None)
    for event in events:
        assembler.feed(event)
    return dialect.decode_reply(assembler.finish(), TARGET)


def encode(dialect, name, messages=None, tools=(), output=None, **settings):
    request = ModelRequest(messages or [Message.user("Hi")], tools, output, ModelSettings(**settings))
    return json.loads(dialect.encode_request(request, Target(name, "vendor"), False))


@pytest.mark.parametrize("path", DIALECTS)
def test_any_chunking_of_a_stream_gives_the_unstreamed_reply(server, path):
    api, dialect, rng = server.apis[path], DIALECTS[path], random.Random(path)

    def words():
        return "".join(rng.choices(["a", " ", "é", "世", "🎻", "\n", "\u2028", "data:", '"', "\\"], k=12))

    for _ in range(150):
        calls = tuple(("f", json.dumps({"x": words()}, ensure_ascii=False)) for _ in range(rng.randrange(4)))
        answer = server.Answer(words(), calls, rng.choice(["", words()]))
        data = b": hello\n\n" + b"".join(map(server.sse, api.events(answer, ASKED)))
        data = data.replace(b"\n", rng.choice([b"\n", b"\r\n", b"\r"]))
        decoder, events, largest = EventDecoder(), [], rng.choice([2, 9, 500])
        while data:
            size = rng.randint(1, largest)
            events += decoder.feed(data[:size])
            data = data[size:]
        reply = assemble(dialect, [json.loads(event) for event in events if event != "[DONE]"])
        assert reply == dialect.decode_reply(api.whole(answer, ASKED), TARGET)
        assert reply.message.content == answer.text


def test_the_test_server_answers_in_the_sdks_own_types(server):
    from anthropic.types import Message
    from openai.types.chat import ChatCompletion
    from openai.types.responses import Response

    answer = server.Answer("Hi", (("f", "{}"),), "Hm")
    for api, kind in zip(server.apis.values(), (ChatCompletion, Response, Message), strict=True):
        assert kind.model_validate(api.whole(answer, ASKED)).id == "r1"
        with pytest.raises(AssertionError):
            api.check({"model": "m", "max_tokens": 1, "messages": [], "input": [], "nonsense": 1})


def piece(index, call_id, name, arguments):
    return {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize(
    "pieces",
    [
        [(0, "a", "f", '{"x"'), (0, None, None, ":1}"), (0, "b", "f", '{"x"'), (0, None, None, ":2}")],
        [(0, "a", "f", '{"x"'), (0, "b", "f", '{"x"'), (0, "a", None, ":1}"), (0, "b", None, ":2}")],
        [(0, "a", "f", '{"x"'), (1, "b", "f", '{"x"'), (1, None, None, ":2}"), (0, None, None, ":1}")],
        [(None, "", "f", '{"x":1}'), (None, "", "f", '{"x":2}')],
        [(0, "a", "f", {"x": 1}), (0, "a", "f", {"x": 2})],
        [(0, "a", "f", '{"x"'), (0, "a", "f", ":1}"), (1, "b", "f", '{"x"'), (1, "c", None, ":2}")],
    ],
    ids=["index 0", "index 0 interleaved", "interleaved", "no index or id", "one id", "repeated name"],
)
def test_parallel_tool_calls_come_out_whole(pieces):
    events = [{"choices": [{"delta": {"tool_calls": [piece(*each)]}}]} for each in pieces]
    reply = assemble(CHAT, [*events, {"choices": [{"delta": {}, "finish_reason": "stop"}]}])
    calls = reply.message.tool_calls
    assert [(call.name, call.arguments) for call in calls] == [("f", {"x": 1}), ("f", {"x": 2})]
    assert len({call.id for call in calls} - {""}) == 2
    assert reply.finish_reason == "tool_calls"


def test_arguments_cut_by_the_limit_stay_text():
    delta = {"tool_calls": [piece(0, "a", "f", '{"x": "unfin')]}
    reply = assemble(CHAT, [{"choices": [{"delta": delta, "finish_reason": "length"}]}])
    assert (reply.finish_reason, reply.message.tool_calls[0].arguments) == ("length", '{"x": "unfin')


def test_thinking_that_is_counted_only_in_the_total_is_billed():
    counts = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}
    usage = CHAT.decode_reply({"choices": [{"message": {"content": "x"}}], "usage": counts}, TARGET).usage
    assert (usage.output_tokens, usage.reasoning_tokens) == (105, 100)


def test_commentary_is_kept_out_of_the_answer_and_sent_back_with_its_phase():
    output = [
        {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]}
        for phase, text in (("commentary", "Looking."), ("final_answer", "{}"))
    ]
    message = RESPONSES.decode_reply({"output": output}, TARGET).message
    assert message.content == "{}"
    items = encode(RESPONSES, "m", [Message.from_dict(message.to_dict())])["input"]
    assert [(item["phase"], item["content"]) for item in items] == [
        ("commentary", "Looking."),
        ("final_answer", "{}"),
    ]


def test_signed_thinking_is_dropped_for_another_model_of_the_same_vendor():
    content = [{"type": "thinking", "thinking": "Hm", "signature": "S"}, {"type": "text", "text": "Yes"}]
    history = [ANTHROPIC.decode_reply({"content": content}, TARGET).message]
    assert encode(ANTHROPIC, "m", history)["messages"][0]["content"] == content
    assert encode(ANTHROPIC, "other", history)["messages"][0]["content"] == content[1:]


def test_reasoning_effort_takes_the_form_that_the_model_knows():
    assert encode(CHAT, "gpt-5", reasoning_effort="low")["reasoning_effort"] == "low"
    assert encode(RESPONSES, "gpt-5", reasoning_effort="low")["reasoning"]["effort"] == "low"
    for name in ("claude-sonnet-4-6", "claude-haiku-5-5"):
        body = encode(ANTHROPIC, name, reasoning_effort="high")
        assert (body["thinking"]["type"], body["output_config"]) == ("adaptive", {"effort": "high"})
    for name in ("claude-haiku-4-5", "claude-haiku-4-5-20251001"):
        body = encode(ANTHROPIC, name, reasoning_effort="high", max_tokens=4000)
        assert body["thinking"] == {"type": "enabled", "budget_tokens": 3000}
    assert "thinking" not in encode(ANTHROPIC, name, tools=[TOOL], reasoning_effort="high", tool_choice="f")


@pytest.mark.parametrize("choice", ["auto", "none", "required", "f"])
@pytest.mark.parametrize("path", DIALECTS)
def test_every_setting_fits_the_sdks_types(server, path, choice):
    settings = {"top_p": 0.5, "seed": 1, "max_tokens": 99, "reasoning_effort": "low", "cache": True}
    settings |= {"tool_choice": choice, "parallel_tool_calls": False, "extra": {"service_tier": "auto"}}
    body = encode(DIALECTS[path], "gpt-5", tools=[TOOL], **settings)
    server.apis[path].check(body)
    assert body["service_tier"] == "auto"
    assert "parallel_tool" in str(body) or choice == "none"


def test_a_stop_sequence_is_sent_or_refused():
    assert encode(CHAT, "m", stop="END")["stop"] == encode(ANTHROPIC, "m", stop="END")["stop_sequences"]
    with pytest.raises(ConfigError, match="no stop sequences"):
        encode(RESPONSES, "m", stop="END")


def test_text_that_is_not_valid_unicode_still_goes_out():
    assert encode(CHAT, "m", [Message.user("a\ud83db")])["messages"][0]["content"] == "a?b"


class Line(BaseModel):
    kind: Literal["a", "b"]
    amount: int = Field(3, ge=1)


class Order(BaseModel):
    first: Line = Field(description="The main one")
    rest: list[Line] | None = None


class Tree(BaseModel):
    children: list["Tree"]


class Loose(BaseModel):
    scores: dict[str, Any]


def output_of(kind):
    return Schema("my answer", kind.model_json_schema())


def test_schemas_are_narrowed_to_what_each_vendor_enforces():
    openai = encode(CHAT, "gpt-5", output=output_of(Order))["response_format"]["json_schema"]
    assert (openai["name"], openai["strict"]) == ("my_answer", True)
    assert openai["schema"]["required"] == ["first", "rest"]
    assert openai["schema"]["$defs"]["Line"]["properties"]["amount"]["minimum"] == 1
    claude = encode(ANTHROPIC, "claude", output=output_of(Order))["output_config"]["format"]["schema"]
    amount = claude["$defs"]["Line"]["properties"]["amount"]
    assert "minimum" not in amount
    assert '"minimum":1' in amount["description"]


def test_a_schema_that_cannot_be_narrowed_keeps_its_meaning():
    loose = encode(CHAT, "gpt-5", output=output_of(Loose))["response_format"]["json_schema"]
    assert (loose["strict"], loose["schema"]) == (False, Loose.model_json_schema())
    assert encode(CHAT, "gpt-5", output=output_of(Tree))["response_format"]["json_schema"]["strict"]
    for kind, key in ((Loose, "scores"), (Tree, "children")):
        body = encode(ANTHROPIC, "claude", output=output_of(kind))
        assert "output_config" not in body
        assert key in body["system"][0]["text"]


def test_a_local_model_can_still_call_tools_when_its_answer_has_a_schema():
    body = encode(CHAT, "llama", tools=[TOOL], output=output_of(Line))
    assert "response_format" not in body
    assert "amount" in body["messages"][0]["content"]


def test_errors_are_classified_by_their_body():
    assert type(decode_error({"error": {"type": "rate_limit_error", "message": "x"}})) is RateLimitError
    assert type(decode_error([{"error": {"message": "API key not valid."}}], 400)) is AuthenticationError
    capped = decode_error({"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}, 429)
    assert (type(capped), capped.retryable) == (ProviderError, False)
    assert not decode_error("Down", 500, {"x-should-retry": "false"}).retryable


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        ({"retry-after": "nan"}, None),
        ({}, None),
    ],
)
def test_retry_after(headers, seconds):
    assert decode_error("Slow down", 429, headers).retry_after == seconds
