"""What the dialects share."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from json.encoder import encode_basestring
from typing import Any, Protocol

from stretto_protocols import (
    Message,
    ModelReply,
    ModelRequest,
    Reasoning,
    Role,
    Schema,
    ToolCall,
    Usage,
    digest,
)
from stretto_protocols.codec import dumps

Json = dict[str, Any]
Emit = Callable[..., None]

TOOL_MODES = ("auto", "none", "required")


@dataclass(frozen=True)
class Target:
    """The model that a request is written for."""

    model: str
    vendor: str
    #: Whether the server can hold an answer to a JSON Schema. If not, the schema goes in the prompt.
    structured_output: bool = True

    @property
    def is_openai_model(self) -> bool:
        return bool(re.match(r"(.*/)?(ft:)?(gpt-(?!oss)|chatgpt|codex|o\d)", self.model))

    @property
    def is_claude(self) -> bool:
        return "claude" in self.model

    def enforces_output(self, request: ModelRequest) -> bool:
        # Other servers apply the schema to every turn, which leaves the model unable to call a tool.
        return self.structured_output and (not request.tools or self.is_openai_model or self.is_claude)

    def prompt_for(self, request: ModelRequest, enforced: bool) -> Sequence[Message]:
        """The messages to send. Other servers ignore a schema, or apply it and do not show the model."""
        if request.output is None or (enforced and (self.is_openai_model or self.is_claude)):
            return request.messages
        schema = request.output.schema
        ask = f"Your final answer is JSON alone, and fits this JSON Schema: {dumps(schema)}"
        if keys := schema.get("properties"):
            # Without an outline to fill in, small models recite the schema.
            ask += f"\nWrite it in this form: {{{', '.join(f'{dumps(key)}: ...' for key in keys)}}}"
        messages = list(request.messages)
        # Many chat templates allow only one system message.
        if messages and messages[0].role is Role.SYSTEM:
            return [Message.system(f"{messages[0].content}\n\n{ask}"), *messages[1:]]
        return [Message.system(ask), *messages]

    def seal(self, text: str, item: Json) -> Reasoning:
        """Keep a piece of a reply that must return to this model exactly as it came."""
        return Reasoning(text, self.vendor, {"model": self.model, "item": item})

    def unseal(self, part: Reasoning) -> Json:
        """The piece that `seal` kept, or nothing if another model wrote it."""
        if part.vendor == self.vendor and part.data and part.data.get("model") == self.model:
            return dict(part.data["item"])
        return {}


class Assembler(Protocol):
    """Builds, from a stream's events, the body that the same call has when it is not streamed."""

    #: Whether the last event has come.
    done: bool

    def feed(self, event: Json) -> None: ...

    def finish(self) -> Json: ...


@dataclass(frozen=True)
class Dialect:
    path: str
    encode_request: Callable[[ModelRequest, Target, bool], bytes]
    decode_reply: Callable[[Json, Target], ModelReply]
    assembler: Callable[[Emit], Assembler]


def encode_history(
    messages: Iterable[Message], dialect: str, target: Target, encode: Callable[[Message, Target], list[Json]]
) -> list[str]:
    """Each message's items as comma-separated JSON, computed once however many turns resend it."""

    def compute(message: Message) -> str:
        if message.parts or message.metadata or not message.content.strip():
            return dumps(encode(message, target))[1:-1]
        before, after = _frame(encode, message.role)
        return f"{before}{encode_basestring(message.content)}{after}"

    plain, rich = f"wire:{dialect}", f"wire:{dialect}:{target.vendor}:{target.model}"
    return [message.derived(rich if message.parts else plain, compute) for message in messages]


@cache
def _frame(encode: Callable[[Message, Target], list[Json]], role: Role) -> list[str]:
    """The JSON on each side of a plain message's text, which is all that differs between two of them."""
    return dumps(encode(Message(role, "*"), Target("", "")))[1:-1].split('"*"')


def splice(fields: Json, key: str, items: Iterable[str]) -> bytes:
    """A request body made of `fields` and, under `key`, a list whose items are JSON already."""
    return f'{dumps(fields)[:-1]},"{key}":[{",".join(filter(None, items))}]}}'.encode("utf-8", "replace")


def with_extra(fields: Json, extra: Mapping[str, Any] | None) -> Json:
    """The fields that are set, with the user's own on top. Objects merge; `None` removes a field."""
    for key, value in (extra or {}).items():
        both = isinstance(value, Mapping) and isinstance(fields.get(key), dict)
        fields[key] = {**fields[key], **value} if both else value
    return {key: value for key, value in fields.items() if value is not None}


def wants_cache(request: ModelRequest) -> bool:
    """Writing to Claude's cache costs extra. It pays when the prefix is sent again, as in a tool loop."""
    return bool(request.tools) if request.settings.cache is None else request.settings.cache


def describe_tool(tool: Schema, schema_key: str) -> Json:
    description = {"description": tool.description} if tool.description else {}
    return {"name": tool.name, **description, schema_key: tool.schema}


def portable_id(call_id: str) -> str:
    """A tool call id that every vendor accepts, whichever of them made it."""
    return call_id if re.fullmatch(r"[A-Za-z0-9_-]{1,40}", call_id) else f"call_{digest(call_id)}"


def arguments_text(call: ToolCall) -> str:
    # Servers parse the history's arguments, so a model's broken JSON has to go back inside valid JSON.
    return dumps(arguments_object(call))


def arguments_object(call: ToolCall) -> Json:
    return call.arguments if isinstance(call.arguments, dict) else {"invalid_json": call.arguments}


def decode_call(name: str | None, arguments: Any, call_id: str | None, taken: set[str]) -> ToolCall:
    """A tool call with an id of its own: some servers give none, or the same one to every call."""
    if not call_id or call_id in taken:
        call_id = f"call_{os.urandom(12).hex()}"
    taken.add(call_id)
    if not isinstance(arguments, dict):
        text = arguments if isinstance(arguments, str) else "" if arguments is None else dumps(arguments)
        try:
            parsed = json.loads(text.strip() or "{}")
        except (ValueError, RecursionError):
            parsed = None
        arguments = parsed if isinstance(parsed, dict) else text
    return ToolCall(name or "", arguments, call_id)


def encode_openai_usage(usage: Usage, input_name: str, output_name: str) -> Json:
    cache = {"cached_tokens": usage.cache_read_tokens, "cache_write_tokens": usage.cache_write_tokens}
    return {
        f"{input_name}_tokens": usage.input_tokens,
        f"{output_name}_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
        f"{input_name}_tokens_details": cache,
        f"{output_name}_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }


def decode_openai_usage(usage: Json | None, input_name: str, output_name: str) -> Usage:
    """Both OpenAI APIs count alike, under different names. One that lacks a count is `estimated`."""
    usage = usage or {}
    if not usage.get(f"{input_name}_tokens"):
        return Usage(0, usage.get(f"{output_name}_tokens") or 0, estimated=True)
    inputs, visible = usage[f"{input_name}_tokens"], usage.get(f"{output_name}_tokens") or 0
    cached = usage.get(f"{input_name}_tokens_details") or {}
    # Some compatible servers bill thinking, and count it only in the total.
    outputs = max(visible, (usage.get("total_tokens") or 0) - inputs)
    return Usage(
        inputs,
        outputs,
        cached.get("cached_tokens") or 0,
        cached.get("cache_write_tokens") or usage.get("cache_creation_input_tokens") or 0,
        (usage.get(f"{output_name}_tokens_details") or {}).get("reasoning_tokens") or outputs - visible,
        estimated=not outputs and usage.get(f"{output_name}_tokens") is None,
    )
