"""A strict loopback server for all three APIs.

It checks each request against the official SDKs' own parameter types and against the rules that the real
servers apply to a history. It shares no code with the package's wire modules.
"""

import asyncio
import json
import random
import re
import threading
import types
import typing
from collections import abc, deque
from dataclasses import dataclass, field
from functools import cache

import typing_extensions
from aiohttp import web

KEY = "sk-planted-0123456789abcdef"


@dataclass
class Answer:
    text: str = "Hello."
    calls: tuple = ()  # (name, arguments as JSON text)
    thinking: str = ""
    finish: str = "stop"  # or length, refusal
    tokens: tuple | None = (10, 0, 0, 5)  # fresh, cache read, cache write, output
    status: int = 200
    error: dict = field(default_factory=lambda: {"type": "api_error", "message": "Something broke"})
    headers: dict = field(default_factory=dict)
    # stall, drop, html; in a stream also cut, early_end, error_first, error_later, endless, pings,
    # and after its last event late_cut, late_stall
    fault: str = ""
    delay: float = 0

    def __post_init__(self):
        self.pieces = re.findall(r"\S+\s*|\s+", self.text)


hints = cache(typing_extensions.get_type_hints)


def conforms(value, kind):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if typing_extensions.is_typeddict(kind):
        fields = hints(kind)
        return isinstance(value, dict) and all(
            k in fields and conforms(v, fields[k]) for k, v in value.items()
        )
    if origin in (typing.Union, types.UnionType):
        return any(conforms(value, argument) for argument in arguments)
    if origin in (typing.Literal, typing_extensions.Literal):
        return value in arguments
    if origin in (list, abc.Iterable, abc.Sequence):
        return isinstance(value, list) and all(conforms(item, arguments[0]) for item in value)
    return isinstance(value, (int, float) if kind is float else origin or kind)


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


class Chat:
    def check(self, body):
        from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming as Params

        body = json.loads(json.dumps(body))
        open_calls = set()
        for message in body["messages"]:
            if message["role"] == "tool":
                open_calls.remove(message["tool_call_id"])
                continue
            assert not open_calls, "a tool call has no result"
            if not body["model"].startswith("gpt"):
                message.pop("reasoning_content", None)
            for call in message.get("tool_calls", ()):
                json.loads(call["function"]["arguments"])
                open_calls.add(call["id"])
                if body["model"].startswith("gemini"):
                    signed = call.pop("extra_content", None)
                    assert signed or len(open_calls) > 1, "the first call needs a thought signature"
        assert not (body["model"].startswith("gpt-5") and "max_tokens" in body)
        assert conforms({**body, "stream": True}, Params), "the body does not fit the SDK's types"

    def whole(self, answer, body):
        calls = [
            {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": arguments}}
            for n, (name, arguments) in enumerate(answer.calls)
        ]
        if calls and body["model"].startswith("gemini"):
            calls[0]["extra_content"] = {"google": {"thought_signature": "SIGNED"}}
        message = {"role": "assistant", "content": answer.text or None, "tool_calls": calls or None}
        if answer.thinking:
            message["reasoning_content"] = answer.thinking
        finish = {"refusal": "content_filter", "stop": "tool_calls" if calls else "stop"}
        choice = {"index": 0, "message": message, "finish_reason": finish.get(answer.finish, answer.finish)}
        reply = {"id": "r1", "object": "chat.completion", "created": 1, "model": body["model"]}
        return {**reply, "choices": [choice], "usage": openai_usage(answer, "prompt", "completion")}

    def events(self, answer, body):
        whole = self.whole(answer, body)
        choice = whole["choices"][0]
        base = {**whole, "object": "chat.completion.chunk", "usage": None}

        def chunk(delta, finish=None):
            return {**base, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        yield chunk({"role": "assistant", "content": ""})
        yield from (chunk({"reasoning_content": half}) for half in halves(answer.thinking) if half)
        yield from (chunk({"content": piece}) for piece in answer.pieces)
        calls = list(enumerate(choice["message"]["tool_calls"] or ()))
        for n, call in calls:
            function = {"name": call["function"]["name"], "arguments": ""}
            yield chunk({"tool_calls": [{**call, "index": n, "function": function}]})
        for half in (0, 1):  # interleaved
            for n, call in calls:
                function = {"arguments": halves(call["function"]["arguments"])[half]}
                yield chunk({"tool_calls": [{"index": n, "function": function}]})
        yield chunk({}, choice["finish_reason"])
        if whole["usage"] and body.get("stream_options", {}).get("include_usage"):
            yield {**base, "choices": [], "usage": whole["usage"]}
        yield "[DONE]"

    def error(self, error, in_stream=False):
        return {"error": error}


def openai_usage(answer, inputs, outputs):
    if not answer.tokens:
        return None
    fresh, read, written, output = answer.tokens
    return {
        f"{inputs}_tokens": fresh + read + written,
        f"{outputs}_tokens": output,
        "total_tokens": sum(answer.tokens),
        f"{inputs}_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        f"{outputs}_tokens_details": {"reasoning_tokens": 3 if answer.thinking else 0},
    }


class Responses:
    def check(self, body):
        from openai.types.responses.response_create_params import ResponseCreateParamsStreaming as Params

        items = [] if isinstance(body["input"], str) else body["input"]
        ids = {
            kind: sorted(item["call_id"] for item in items if item.get("type") == kind)
            for kind in ("function_call", "function_call_output")
        }
        assert ids["function_call"] == ids["function_call_output"], "a tool call has no result"
        assert all(item["encrypted_content"] for item in items if item.get("type") == "reasoning")
        assert conforms({**body, "stream": True}, Params), "the body does not fit the SDK's types"

    def whole(self, answer, body):
        output = []
        if answer.thinking:
            summary = [{"type": "summary_text", "text": answer.thinking}]
            secret = "SIGNED" if "reasoning.encrypted_content" in body.get("include", ()) else None
            output.append(
                {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": secret}
            )
        if answer.text:
            content = {"type": "output_text", "text": answer.text, "annotations": []}
            if answer.finish == "refusal":
                content = {"type": "refusal", "refusal": answer.text}
            message = {"type": "message", "id": "m1", "role": "assistant", "status": "completed"}
            output.append({**message, "content": [content]})
        for n, (name, arguments) in enumerate(answer.calls):
            output.append(
                {"type": "function_call", "call_id": f"call_{n}", "name": name, "arguments": arguments}
            )
        cut = answer.finish == "length"
        return {
            "id": "r1",
            "object": "response",
            "created_at": 1,
            "model": body["model"],
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "status": "incomplete" if cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "usage": openai_usage(answer, "input", "output"),
        }

    def events(self, answer, body):
        whole = self.whole(answer, body)
        yield {"type": "response.created", "response": {**whole, "status": "in_progress", "output": []}}
        deltas = {
            "reasoning": ("reasoning_summary_text", halves(answer.thinking)),
            "message": ("refusal" if answer.finish == "refusal" else "output_text", answer.pieces),
        }
        for n, item in enumerate(whole["output"]):
            yield {"type": "response.output_item.added", "output_index": n, "item": {"type": item["type"]}}
            name, pieces = deltas.get(item["type"]) or ("function_call_arguments", halves(item["arguments"]))
            yield from ({"type": f"response.{name}.delta", "output_index": n, "delta": p} for p in pieces)
            yield {"type": "response.output_item.done", "output_index": n, "item": item}
        yield {"type": f"response.{whole['status']}", "response": whole}

    def error(self, error, in_stream=False):
        flat = {"type": "error", "code": "server_error", "message": error["message"]}
        return flat if in_stream else {"error": error}


class Messages:
    def check(self, body):
        from anthropic.types.message_create_params import MessageCreateParamsStreaming as Params

        assert body["max_tokens"] > body.get("thinking", {}).get("budget_tokens", 0)
        assert json.dumps(body).count('"cache_control"') <= 4
        open_calls = []
        for message in body["messages"]:
            blocks = message["content"]
            blocks = [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
            assert blocks, "a message is empty"
            assert all(block["text"].strip() for block in blocks if block["type"] == "text")
            assert all(block["signature"] == "SIGNED" for block in blocks if block["type"] == "thinking")
            answered = [block.get("tool_use_id") for block in blocks[: len(open_calls)]]
            assert sorted(answered) == sorted(open_calls), "results must open the very next message"
            open_calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
            assert all(re.fullmatch(r"[\w-]+", call) for call in open_calls)
        # The API takes these, although the SDK no longer lists them. LiteLLM sends the last.
        known = {key: body[key] for key in body.keys() - {"temperature", "top_p", "output_format"}}
        assert conforms({**known, "stream": True}, Params), "the body does not fit the SDK's types"

    def whole(self, answer, body):
        content = []
        if answer.thinking:
            content.append({"type": "thinking", "thinking": answer.thinking, "signature": "SIGNED"})
            content.append({"type": "redacted_thinking", "data": "REDACTED"})
        if answer.text:
            content.append({"type": "text", "text": answer.text})
        for n, (name, arguments) in enumerate(answer.calls):
            content.append(
                {"type": "tool_use", "id": f"call_{n}", "name": name, "input": json.loads(arguments)}
            )
        names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
        usage = dict(zip(names, answer.tokens or (0, 0, 0, 0), strict=True))
        finish = {"length": "max_tokens", "stop": "tool_use" if answer.calls else "end_turn"}
        return {
            "id": "r1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": finish.get(answer.finish, answer.finish),
            "stop_sequence": None,
            "usage": {**usage, "output_tokens_details": {"thinking_tokens": 3 if answer.thinking else 0}},
        }

    def events(self, answer, body):
        whole = self.whole(answer, body)
        usage = {**whole["usage"], "output_tokens": 1}
        yield {
            "type": "message_start",
            "message": {**whole, "content": [], "stop_reason": None, "usage": usage},
        }
        yield {"type": "ping"}
        for n, block in enumerate(whole["content"]):
            start, deltas = block, []
            if block["type"] == "text":
                start = {**block, "text": ""}
                deltas = [{"type": "text_delta", "text": piece} for piece in answer.pieces]
            elif block["type"] == "thinking":
                start = {**block, "thinking": "", "signature": ""}
                deltas = [{"type": "thinking_delta", "thinking": half} for half in halves(answer.thinking)]
                deltas.append({"type": "signature_delta", "signature": "SIGNED"})
            elif block["type"] == "tool_use":
                start, text = {**block, "input": {}}, json.dumps(block["input"])
                deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves(text)]
            yield {"type": "content_block_start", "index": n, "content_block": start}
            yield from ({"type": "content_block_delta", "index": n, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": n}
        delta = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": delta, "usage": whole["usage"]}
        yield {"type": "message_stop"}

    def error(self, error, in_stream=False):
        return {"type": "error", "error": error}


APIS = {"/v1/chat/completions": Chat(), "/v1/responses": Responses(), "/v1/messages": Messages()}


def sse(event):
    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
    return f"{name}data: {data}\n\n".encode()


class Server:
    """Answers from a script, then with `default` (a function of the request's body)."""

    Answer, key, apis, sse = Answer, KEY, APIS, staticmethod(sse)

    def __init__(self):
        self.script, self.bodies, self.headers, self.paths, self.refused = deque(), [], [], [], []
        self.default = lambda body: Answer()
        self.strict, self.token_count = True, None
        self.in_flight = self.most_in_flight = 0
        self.client_left = threading.Event()
        self.models, self.connections = [], set()

    def answer(self, text="Hello.", times=1, **fields):
        self.script.extend([Answer(text, **fields)] * times)
        return self

    async def start(self):
        self.runner = web.ServerRunner(
            web.Server(self.handle, handler_cancellation=True), shutdown_timeout=0.01
        )
        await self.runner.setup()
        await web.TCPSite(self.runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self.runner.addresses[0][1]}"

    async def handle(self, request):
        self.headers.append(request.headers)
        self.connections.add(request.transport.get_extra_info("peername"))
        self.paths.append(request.path_qs)
        if request.path == "/v1/models":
            return web.json_response({"data": self.models})
        if request.path == "/v1/messages/count_tokens" and self.token_count:
            return web.json_response({"input_tokens": self.token_count})
        if request.path not in APIS:
            return web.Response(status=404, text="Not Found")
        api, body = APIS[request.path], json.loads(await request.content.read())
        self.bodies.append(body)
        try:
            assert request.content_type == "application/json"
            if self.strict:
                api.check(body)
        except (AssertionError, KeyError, ValueError) as error:
            self.refused.append((error, body))
            return web.json_response(
                api.error({"type": "invalid_request_error", "message": "no"}), status=400
            )
        answer = self.script.popleft() if self.script else self.default(body)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            return await self.respond(request, api, body, answer)
        except (asyncio.CancelledError, ConnectionError):
            self.client_left.set()
            raise asyncio.CancelledError from None
        finally:
            self.in_flight -= 1

    async def respond(self, request, api, body, answer):
        fault = answer.fault
        await asyncio.sleep(3600 if fault == "stall" else answer.delay)
        if fault == "html":
            return web.Response(text="<html>Welcome</html>", content_type="text/html")
        if fault == "drop" or (fault and not body.get("stream")):
            request.transport.close()
            return web.Response()
        if answer.status != 200:
            return web.json_response(api.error(answer.error), status=answer.status, headers=answer.headers)
        if not body.get("stream"):
            return web.json_response(api.whole(answer, body))

        events = list(api.events(answer, body))
        if fault and not fault.startswith("late_"):
            first_text = next(
                n for n, event in enumerate(events) if json.dumps(answer.pieces[0]) in json.dumps(event)
            )
            events = events[: 0 if fault == "error_first" else first_text + 1]
        if fault.startswith("error"):
            events.append(api.error(answer.error, in_stream=True))
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        data, cuts = b"".join(map(sse, events)), random.Random(len(self.bodies))
        while data:
            size = cuts.randint(1, 400)
            await response.write(data[:size])
            data = data[size:]
        while fault in ("endless", "pings"):
            await asyncio.sleep(0.01)
            await response.write(sse(events[-1]) if fault == "endless" else b": keep-alive\n\n")
        await asyncio.sleep(3600 if fault == "late_stall" else 0)
        if fault in ("cut", "late_cut"):
            await asyncio.sleep(0.02)
            request.transport.close()
        return response
