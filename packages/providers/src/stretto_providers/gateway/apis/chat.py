"""Serving OpenAI Chat Completions."""

from __future__ import annotations

import time
from typing import Any

from stretto_protocols import ModelReply, Part, Text, ToolCall
from stretto_protocols.codec import dumps
from stretto_providers.gateway.apis.base import Api, Reader, Writer, field, new_id, text_of
from stretto_providers.gateway.apis.seals import Sealer, is_seal
from stretto_providers.gateway.errors import GatewayError
from stretto_providers.gateway.payloads import data_frame
from stretto_providers.wire import chat
from stretto_providers.wire.common import TOOL_MODES, Json, Target, encode_openai_usage

_DONE = b"data: [DONE]\n\n"
# Each asks for something in the answer that a translated one would lack. The first three also cost extra.
_UNTRANSLATABLE = ("audio", "prediction", "web_search_options", "logprobs", "functions")


def raw_arguments(call: ToolCall) -> str:
    """The arguments as the model wrote them, even if they were cut off."""
    return call.arguments if isinstance(call.arguments, str) else dumps(call.arguments)


class ChatReader(Reader):
    limit_fields = ("max_completion_tokens", "max_tokens")

    def _read(self) -> dict[str, Any]:
        body = self.body
        for message in field(body, "messages", list, True):
            if len(message) > 2 or not self._add_plain(message["role"], message.get("content")):
                self._message(message)
        for tool in field(body, "tools", list) or ():
            if (kind := tool.get("type", "function")) == "function":
                self._tool(tool["function"], "parameters")
            else:
                self._unknown_tool(kind, hosted=kind != "custom")
        if form := field(body, "response_format", dict):
            self._format(form.get("type"), form.get("json_schema") or {})
        asked = [name for name in _UNTRANSLATABLE if body.get(name) not in (None, False)]
        several = [f"{name} above 1" for name in ("n", "best_of") if field(body, name, int) not in (None, 1)]
        self.untranslatable += asked + several
        self.unbounded += [name for name in asked if name in _UNTRANSLATABLE[:3]] + several
        field(body, "stream_options", dict)
        return {
            "stop": self._stop("stop"),
            "seed": field(body, "seed", int),
            "reasoning_effort": field(body, "reasoning_effort", str),
            "tool_choice": self._tool_choice(body.get("tool_choice")),
            "parallel_tool_calls": field(body, "parallel_tool_calls", bool),
        }

    def _tool_choice(self, choice: Any) -> str | None:
        if choice is None or choice in TOOL_MODES:
            return choice  # type: ignore[no-any-return]
        if choice["type"] == "function":
            return text_of(choice["function"], "name").text
        self.untranslatable.append("this tool_choice")
        return None

    def _message(self, message: Json) -> None:
        role, parts = message["role"], self._parts(message.get("content"))
        if role == "tool":
            self._result(field(message, "tool_call_id", str, True), parts)
            return
        if role == "function":
            self.untranslatable.append("the role 'function'")
            return
        self._add(role, parts)
        if role == "assistant":
            for detail in message.get("reasoning_details") or ():
                self._seal(detail.get("data"))
            for call in message.get("tool_calls") or ():
                if function := call.get("function"):
                    self._call(
                        field(function, "name", str, True),
                        function.get("arguments"),
                        field(call, "id", str, True),
                    )
                else:
                    self._unknown_content(call.get("type"))
            self._end_turn()

    def _parts(self, content: Any) -> list[Part]:
        if type(content) is str:
            return [Text(content)] if content else []
        parts: list[Part] = []
        for part in () if content is None else content:
            if (kind := part["type"]) in ("text", "refusal"):
                parts.append(text_of(part, kind))
            elif kind == "image_url":
                address = part["image_url"]
                parts.append(self._image(address if isinstance(address, str) else address["url"]))
            else:
                self._unknown_content(kind)
                if kind == "input_audio":  # it has rates of its own
                    self.unbounded.append("audio")
        return parts

    @staticmethod
    def add_context(body: Json, text: str) -> None:
        first, *rest = body["messages"]
        if first["role"] not in ("system", "developer"):
            body["messages"] = [{"role": "system", "content": text}, first, *rest]
            return
        own = first.get("content") or ""
        joined = f"{own}\n\n{text}" if isinstance(own, str) else [*own, {"type": "text", "text": text}]
        body["messages"] = [{**first, "content": joined}, *rest]

    def _limit_field(self, target: Target) -> str:
        return chat.limit_field(target)

    def for_upstream(self, target: Target, limit: int | None, stream: bool, bounded: bool) -> Json:
        body = super().for_upstream(target, limit, stream, bounded)
        if stream:  # the call is priced whether or not the caller wants the figures
            body["stream_options"] = {**(body.get("stream_options") or {}), "include_usage": True}
        if self.has_seals:
            body["messages"] = [_without_seal(message) for message in body["messages"]]
        return body


def _without_seal(message: Json) -> Json:
    if message["role"] == "assistant" and any(
        is_seal(each.get("data")) for each in message.get("reasoning_details") or ()
    ):
        return {name: value for name, value in message.items() if not name.startswith("reasoning")}
    return message


class ChatWriter(Writer):
    def __init__(self, reader: Reader, model: str, sealer: Sealer) -> None:
        super().__init__(reader, model, sealer)
        self._head = {
            "id": new_id("chatcmpl-"),
            "object": "chat.completion.chunk",
            "created": int(time.time()),
            "model": model,
        }
        self._wants_usage = bool((self.asked.get("stream_options") or {}).get("include_usage"))
        self._thoughts: list[str] = []

    def _chunk(self, delta: Json, reason: str | None = None) -> bytes:
        return data_frame({**self._head, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})

    def _opening(self) -> bytes:
        return self._chunk({"role": "assistant", "content": ""})

    def delta(self, text: str, kind: str) -> bytes:
        if kind == "text":
            return self._chunk({"content": text})
        self._thoughts.append(text)
        return self._chunk({"reasoning_content": text})

    def _closing(self, reply: ModelReply) -> None:
        rest: Json = {}
        if seal := self._sealer.seal(reply.message):
            rest["reasoning_details"] = [{"type": "reasoning.encrypted", "index": 0, "data": seal}]
        calls = [
            {
                "id": call.id or new_id("call_"),
                "type": "function",
                "function": {"name": call.name, "arguments": raw_arguments(call)},
            }
            for call in reply.message.tool_calls
        ]
        reason = "content_filter" if reply.finish_reason == "refusal" else reply.finish_reason
        usage = encode_openai_usage(reply.usage, "prompt", "completion")

        frames = [self._chunk(rest)] if rest else []
        frames += [
            self._chunk({"tool_calls": [{"index": index, **call}]}) for index, call in enumerate(calls)
        ]
        frames.append(self._chunk({}, reason))
        if self._wants_usage:
            frames.append(data_frame({**self._head, "choices": [], "usage": usage}))
        self.ending = b"".join([*frames, _DONE])

        message = {"role": "assistant", "content": reply.message.content or (None if calls else ""), **rest}
        if self._thoughts:
            message["reasoning_content"] = "".join(self._thoughts)
        if calls:
            message["tool_calls"] = calls
        choice = {"index": 0, "message": message, "finish_reason": reason, "logprobs": None}
        self.body = {**self._head, "object": "chat.completion", "choices": [choice], "usage": usage}

    def failure(self, error: GatewayError) -> bytes:
        return data_frame(error.for_openai()[1])

    def is_content(self, event: Json) -> bool:
        deltas = [choice.get("delta") or {} for choice in event.get("choices") or ()]
        return any(value for delta in deltas for name, value in delta.items() if name != "role")

    def relay(self, event: Json) -> bytes:
        # A client that did not ask for usage expects a choice in every chunk.
        return (
            data_frame(event) if self._wants_usage or event.get("choices") or not event.get("usage") else b""
        )

    def finish_relay(self, body: Json) -> bytes:
        self.body = body
        return _DONE


CHAT = Api("chat", chat.CHAT, ChatReader, ChatWriter, ("openai-beta",))
