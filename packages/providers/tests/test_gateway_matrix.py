"""The official SDKs, in every dialect, through the gateway to every kind of upstream."""

import json
from typing import NamedTuple

import pytest

from stretto_providers import model

DIALECTS = ("chat", "responses", "messages")
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
PIXEL = "iVBORw0KGgoAAAANSUhEUg=="


class Seen(NamedTuple):
    text: str
    thinking: str
    calls: list  # (id, name, arguments)
    tokens: tuple  # input, cache read, cache write, output
    finish: str


class Chat:
    def __init__(self, running, name, stream, tools):
        self.api, self.stream, self.history = running.openai().chat.completions, stream, []
        self.options = {"model": name, "messages": self.history}
        if tools:
            self.options["tools"] = [
                {"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}
            ]

    def say(self, text, image=False):
        picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
        self.history.append(
            {"role": "user", "content": [{"type": "text", "text": text}, picture] if image else text}
        )

    def result(self, call_id, text):
        self.history.append({"role": "tool", "tool_call_id": call_id, "content": text})

    def turn(self):
        if self.stream:
            with self.api.stream(**self.options, stream_options={"include_usage": True}) as events:
                list(events)
                reply = events.current_completion_snapshot
        else:
            reply = self.api.create(**self.options)
        message, usage = reply.choices[0].message, reply.usage
        calls = [(c.id, c.function.name, c.function.arguments) for c in message.tool_calls or ()]
        said = {"role": "assistant", "content": message.content or None, **message.model_extra}
        said["tool_calls"] = [
            {"id": i, "type": "function", "function": {"name": n, "arguments": a}} for i, n, a in calls
        ]
        for kept, call in zip(said["tool_calls"], message.tool_calls or (), strict=True):
            kept |= {name: value for name, value in call.model_extra.items() if name != "index"}
        self.history.append({name: value for name, value in said.items() if value})
        cache = usage.prompt_tokens_details
        return Seen(
            message.content or "",
            getattr(message, "reasoning_content", ""),
            [(i, n, json.loads(a)) for i, n, a in calls],
            (usage.prompt_tokens, cache.cached_tokens, cache.cache_write_tokens, usage.completion_tokens),
            reply.choices[0].finish_reason,
        )


class Responses:
    def __init__(self, running, name, stream, tools):
        self.api, self.stream, self.new = running.openai().responses, stream, []
        self.options = {"model": name}
        if tools:
            self.options["tools"] = [
                {"type": "function", "name": "weather", "parameters": SCHEMA, "strict": False}
            ]

    def say(self, text, image=False):
        picture = {"type": "input_image", "image_url": f"data:image/png;base64,{PIXEL}", "detail": "auto"}
        self.new.append(
            {"role": "user", "content": [{"type": "input_text", "text": text}, picture] if image else text}
        )

    def result(self, call_id, text):
        self.new.append({"type": "function_call_output", "call_id": call_id, "output": text})

    def turn(self):
        if not self.stream:
            reply = self.api.create(**self.options, input=self.new)
        elif self.options["model"] == "responses":  # the test server's own events are too bare for the helper
            reply = list(self.api.create(**self.options, input=self.new, stream=True))[-1].response
        else:
            with self.api.stream(**self.options, input=self.new) as stream:
                events = list(stream)
            reply = events[-1].response
            assert [event.sequence_number for event in events] == list(range(len(events)))
            assert (
                "".join(e.delta for e in events if e.type == "response.output_text.delta")
                == reply.output_text
            )
            type(reply).model_validate(reply.to_dict())
        assert self.api.retrieve(reply.id).output_text == reply.output_text
        self.options["previous_response_id"], self.new = reply.id, []
        usage, cache = reply.usage, reply.usage.input_tokens_details
        calls = [
            (i.call_id, i.name, json.loads(i.arguments)) for i in reply.output if i.type == "function_call"
        ]
        return Seen(
            reply.output_text,
            "".join(part.text for item in reply.output if item.type == "reasoning" for part in item.summary),
            calls,
            (usage.input_tokens, cache.cached_tokens, cache.cache_write_tokens, usage.output_tokens),
            "length" if reply.status == "incomplete" else "tool_calls" if calls else "stop",
        )


class Messages:
    def __init__(self, running, name, stream, tools):
        self.api, self.stream, self.history = running.anthropic().messages, stream, []
        self.options = {
            "model": name,
            "messages": self.history,
            "max_tokens": 2000,
            "thinking": {"type": "adaptive"},
        }
        if tools:
            self.options["tools"] = [{"name": "weather", "input_schema": SCHEMA}]

    def say(self, text, image=False):
        picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
        self.history.append(
            {"role": "user", "content": [{"type": "text", "text": text}, picture] if image else text}
        )

    def result(self, call_id, text):
        if self.history[-1]["role"] != "user":
            self.history.append({"role": "user", "content": []})
        self.history[-1]["content"].append({"type": "tool_result", "tool_use_id": call_id, "content": text})

    def turn(self):
        if self.stream:
            with self.api.stream(**self.options) as events:
                reply = events.get_final_message()
        else:
            reply = self.api.create(**self.options)
        self.history.append({"role": "assistant", "content": reply.content})
        usage = reply.usage
        read, written = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
        return Seen(
            "".join(block.text for block in reply.content if block.type == "text"),
            "".join(block.thinking for block in reply.content if block.type == "thinking"),
            [(block.id, block.name, block.input) for block in reply.content if block.type == "tool_use"],
            (usage.input_tokens + read + written, read, written, usage.output_tokens),
            {"end_turn": "stop", "tool_use": "tool_calls", "max_tokens": "length"}[reply.stop_reason],
        )


CLIENTS = {"chat": Chat, "responses": Responses, "messages": Messages}
by_dialect = pytest.mark.parametrize("dialect", DIALECTS)
by_upstream = pytest.mark.parametrize("upstream", DIALECTS)
by_stream = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@by_dialect
@by_upstream
@by_stream
def test_a_conversation_with_an_image_usage_and_a_cut_answer(gateway, server, dialect, upstream, stream):
    running = gateway()
    client = CLIENTS[dialect](running, upstream, stream, tools=False)
    server.answer("Ein schönes 猫 🐈 hier.", thinking="Look closely.", tokens=(100, 10_000, 2_000, 50))
    client.say("What is this?", image=True)
    assert client.turn() == Seen(
        "Ein schönes 猫 🐈 hier.", "Look closely.", [], (12_100, 10_000, 2_000, 50), "stop"
    )
    assert PIXEL in json.dumps(server.bodies[0])
    (used,) = running.gateway.keys.usage(running.gateway.keys.find(running.key)).values()
    assert (used.input_tokens, used.cost) == (12_100, pytest.approx(0.01155))

    server.answer("It is", finish="length")
    client.say("Go on.")
    assert client.turn()[::4] == ("It is", "length")
    sent = json.dumps(server.bodies[1], ensure_ascii=False)
    assert sent.index("What is this?") < sent.index("Ein schönes") < sent.index("Go on.")
    assert "stretto" not in sent


@by_dialect
@pytest.mark.parametrize("upstream", [*DIALECTS, "gemini"])
@by_stream
@pytest.mark.parametrize("remark", ["", "Let me see."], ids=["silent", "remark"])
def test_a_tool_loop_keeps_parallel_calls_and_signed_thinking(
    gateway, server, dialect, upstream, stream, remark
):
    running = gateway({"gemini": model("gemini:gemini-3.5-flash", base_url=server.url, api_key="x")})
    client = CLIENTS[dialect](running, upstream, stream, tools=True)
    calls = (("weather", '{"city": "Köln"}'), ("weather", '{"city": "Oslo"}'))
    server.answer(remark, calls=calls, thinking="Two cities.").answer("Rain in both.")
    client.say("Weather?")
    seen = client.turn()
    assert (seen.text, seen.finish) == (remark, "tool_calls")
    assert [call[1:] for call in seen.calls] == [("weather", {"city": "Köln"}), ("weather", {"city": "Oslo"})]
    for call_id, _, arguments in seen.calls:
        client.result(call_id, f"rain in {arguments['city']}")
    assert client.turn().text == "Rain in both."
    sent = json.dumps(server.bodies[1])
    assert "rain in Oslo" in sent
    assert "stretto" not in sent
    assert ("Two cities." if upstream == "chat" else "SIGNED") in sent
    assert ("REDACTED" in sent) == (upstream == "messages")


@by_dialect
def test_thinking_is_dropped_for_another_vendor(gateway, server, dialect):
    running = gateway()
    for first in DIALECTS:
        for second in set(DIALECTS) - {first}:
            client = CLIENTS[dialect](running, first, False, tools=True)
            server.answer("", calls=(("weather", "{}"),), thinking="Hm.").answer("Done.")
            client.say("Weather?")
            client.result(client.turn().calls[0][0], "rain")
            client.options["model"] = second
            assert client.turn().text == "Done."
            assert "SIGNED" not in json.dumps(server.bodies[-1])
            assert "stretto" not in json.dumps(server.bodies[-1])


@by_dialect
@by_stream
def test_litellm_is_an_upstream_too(gateway, server, dialect, stream):
    running = gateway({"m": model("litellm:anthropic/claude-sonnet-4-6", base_url=server.url, api_key="x")})
    client = CLIENTS[dialect](running, "m", stream, tools=True)
    server.answer("", calls=(("weather", '{"city": "Oslo"}'),)).answer("Rain.")
    client.say("Weather?")
    client.result(client.turn().calls[0][0], "rain")
    assert client.turn().text == "Rain."


@pytest.mark.live
@pytest.mark.parametrize(
    ("dialect", "prefix", "stream"),
    [
        ("chat", "openai", True),
        ("chat", "anthropic", False),
        ("responses", "openai", True),
        ("responses", "openai-responses", False),
        ("messages", "anthropic", True),
        ("messages", "openai-responses", True),
    ],
)
def test_a_real_model_answers(gateway, live_url, live_model_name, dialect, prefix, stream):
    running = gateway({"m": model(f"{prefix}:{live_model_name}", base_url=live_url, max_output_tokens=12)})
    limit = {"max_output_tokens" if dialect == "responses" else "max_tokens": 12}
    text = "What is the capital of France? Answer in one word."
    reply = running.ask(dialect, "m", text, stream=stream, temperature=0, **limit)
    assert reply.status_code == 200
    assert "Paris" in reply.text
    (used,) = running.gateway.keys.usage(running.gateway.keys.find(running.key)).values()
    assert used.input_tokens > 10
