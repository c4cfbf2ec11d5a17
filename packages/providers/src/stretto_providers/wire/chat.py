"""OpenAI Chat Completions, and the variations of the servers that copy it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from stretto_protocols import (
    FinishReason,
    Image,
    Message,
    ModelReply,
    ModelRequest,
    Part,
    Reasoning,
    Role,
    Text,
    ToolResult,
)
from stretto_protocols.codec import dumps
from stretto_providers.wire.common import (
    TOOL_MODES,
    Dialect,
    Emit,
    Json,
    Target,
    arguments_text,
    decode_call,
    decode_openai_usage,
    describe_tool,
    encode_history,
    portable_id,
    splice,
    with_extra,
)
from stretto_providers.wire.errors import cut_stream, decode_error
from stretto_providers.wire.schemas import openai_format

_THOUGHT_TEXTS = ("reasoning_content", "reasoning")
# Signed thinking, as LiteLLM and OpenRouter carry it on a message, and Gemini on a tool call.
_THOUGHT_LISTS = ("thinking_blocks", "reasoning_details", "reasoning_items")
_CALL_EXTRAS = ("extra_content", "provider_specific_fields")
# Gemini refuses a tool call that it did not sign, unless it carries this marker.
_UNSIGNED_FOR_GEMINI = {
    "extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}
}

_FINISH_REASONS: dict[Any, FinishReason] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "refusal",
}


def encode_message(message: Message, target: Target) -> list[Json]:
    if not message.parts:
        # Text with the tool role answers no call, so the API would refuse it under that role.
        role = "user" if message.role is Role.TOOL else message.role.value
        return [{"role": role, "content": message.content}]
    if message.role is Role.ASSISTANT:
        return [_encode_assistant(message, target)]
    results = [
        {"role": "tool", "tool_call_id": _call_id(part.call_id, target), "content": part.content}
        for part in message.parts
        if type(part) is ToolResult
    ]
    content: list[Json] = []
    for part in message.parts:
        if type(part) is Text:
            content.append({"type": "text", "text": part.text})
        elif type(part) is Image:
            content.append({"type": "image_url", "image_url": {"url": part.url}})
    role = "system" if message.role is Role.SYSTEM else "user"
    return [*results, {"role": role, "content": content}] if content else results


def _call_id(call_id: str, target: Target) -> str:
    # Other models may read meaning from the ids that they made.
    return portable_id(call_id) if target.is_openai_model or target.is_claude else call_id


def _encode_assistant(message: Message, target: Target) -> Json:
    kept: Json = {}
    for part in message.parts:
        if type(part) is Reasoning:
            kept |= target.unseal(part)
    extras = kept.pop("tool_calls", [_UNSIGNED_FOR_GEMINI] if target.vendor == "gemini" else [])
    encoded: Json = {"role": "assistant", "content": message.content, **kept}
    if calls := message.tool_calls:
        encoded["content"] = message.content or None
        encoded["tool_calls"] = [
            {
                "id": _call_id(call.id, target),
                "type": "function",
                "function": {"name": call.name, "arguments": arguments_text(call)},
                **(extras[position] if position < len(extras) else {}),
            }
            for position, call in enumerate(calls)
        ]
    return encoded


def limit_field(target: Target) -> str:
    # OpenAI's reasoning models refuse the old name, and some other servers ignore the new one.
    return "max_completion_tokens" if target.is_openai_model else "max_tokens"


def encode_fields(request: ModelRequest, target: Target, stream: bool) -> tuple[Json, Sequence[Message]]:
    """All of a request's body but its messages, and the messages to send."""
    settings = request.settings
    fields: Json = {
        "model": target.model,
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "stop": list(settings.stop) if settings.stop else None,
        "seed": settings.seed,
        "reasoning_effort": settings.reasoning_effort,
    }
    if settings.max_tokens:
        fields[limit_field(target)] = settings.max_tokens
    if request.tools:
        choice = settings.tool_choice
        named = {"type": "function", "function": {"name": choice}}
        fields["tools"] = [
            {"type": "function", "function": describe_tool(tool, "parameters")} for tool in request.tools
        ]
        fields["tool_choice"] = choice if choice is None or choice in TOOL_MODES else named
        fields["parallel_tool_calls"] = settings.parallel_tool_calls
    if request.output and target.enforces_output(request):
        fields["response_format"] = {"type": "json_schema", "json_schema": openai_format(request.output)}
    messages = target.prompt_for(request, enforced="response_format" in fields)
    if stream:
        fields["stream"], fields["stream_options"] = True, {"include_usage": True}
    return with_extra(fields, settings.extra), messages


def encode_request(request: ModelRequest, target: Target, stream: bool) -> bytes:
    fields, messages = encode_fields(request, target, stream)
    return splice(fields, "messages", encode_history(messages, "chat", target, encode_message))


def decode_reply(body: Json, target: Target) -> ModelReply:
    if body.get("error"):
        raise decode_error(body)
    choice = body["choices"][0]
    if choice.get("finish_reason") == "error":
        raise decode_error(choice.get("error") or "the model failed while answering")
    message = choice["message"]
    raw_calls = message.get("tool_calls") or ()

    parts: list[Part] = []
    kept = {key: message[key] for key in _THOUGHT_LISTS if message.get(key)}
    if raw_calls:
        # Plain thinking is wanted back only while the model is in the middle of its tool calls.
        kept |= {key: message[key] for key in _THOUGHT_TEXTS if message.get(key)}
        extras = [{key: call[key] for key in _CALL_EXTRAS if call.get(key)} for call in raw_calls]
        if any(extras):
            kept["tool_calls"] = extras
    thought = message.get("reasoning_content") or message.get("reasoning") or ""
    if thought or kept:
        parts.append(target.seal(thought, kept))
    if text := _text_of(message.get("content")) + (message.get("refusal") or ""):
        parts.append(Text(text))
    taken: set[str] = set()
    for call in raw_calls:
        function = call.get("function") or call["custom"]
        parts.append(decode_call(function.get("name"), function.get("arguments"), call.get("id"), taken))

    reason = _FINISH_REASONS.get(choice.get("finish_reason"), "tool_calls" if raw_calls else "stop")
    return ModelReply(
        Message.of(Role.ASSISTANT, parts),
        decode_openai_usage(body.get("usage"), "prompt", "completion"),
        "refusal" if message.get("refusal") else reason,
        response_id=body.get("id") or "",
    )


def _text_of(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        return "".join([part["text"] for part in content if part.get("type") == "text"])
    return content or ""


@dataclass
class _OpenCall:
    id: str | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extras: Json = field(default_factory=dict)


class ChatAssembler:
    done = False  # this dialect ends with `[DONE]`, which is not JSON, so the reader sets it

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._body: Json = {}
        self._finish_reason: str | None = None
        self._content: list[str] = []
        self._texts: dict[str, list[str]] = {}
        self._lists: dict[str, list[Json]] = {}
        self._calls: list[_OpenCall] = []
        self._call_at: dict[int | None, _OpenCall] = {}

    def feed(self, event: Json) -> None:
        if event.get("error"):
            raise decode_error(event)
        if not self._body.get("id"):
            self._body["id"] = event.get("id")
        if event.get("usage"):
            self._body["usage"] = event["usage"]
        for choice in event.get("choices") or ():
            if choice.get("index"):
                continue
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            delta = choice.get("delta") or {}
            content = delta.get("content")
            if content is None or len(delta) > 1:
                self._feed_rest(delta)
            if content and (text := _text_of(content)):
                self._content.append(text)
                self._emit(text)

    def _feed_rest(self, delta: Json) -> None:
        for key in (*_THOUGHT_TEXTS, "refusal"):
            if delta.get(key):
                self._texts.setdefault(key, []).append(delta[key])
        if thought := delta.get("reasoning_content") or delta.get("reasoning"):
            self._emit(thought, "reasoning")
        if delta.get("refusal"):
            self._emit(delta["refusal"])
        for key in _THOUGHT_LISTS:
            for piece in delta.get(key) or ():
                _add_thought(self._lists.setdefault(key, []), piece)
        for piece in delta.get("tool_calls") or ():
            self._feed_call(piece)

    def _feed_call(self, piece: Json) -> None:
        function = piece.get("function") or {}
        index, call_id, name = piece.get("index"), piece.get("id"), function.get("name")
        arguments = function.get("arguments") or ""
        arguments = arguments if isinstance(arguments, str) else dumps(arguments)
        call = self._call_at.get(index)
        # The index alone is not enough: some servers give every call index 0, or none.
        if call and call_id and call.id and call_id != call.id:
            known = next((other for other in self._calls if other.id == call_id), None)
            call = known or (None if name else call)
        elif call and name and call.name and _starts_another(call, name, arguments):
            call = None
        if call is None:
            self._calls.append(call := _OpenCall(call_id))
        self._call_at[index] = call
        call.id, call.name = call.id or call_id, call.name or name or ""
        call.arguments.append(arguments)
        call.extras |= {key: piece[key] for key in _CALL_EXTRAS if piece.get(key)}

    def finish(self) -> Json:
        # Some servers give no reason, and only `[DONE]` says that their answer is whole.
        if self._finish_reason is None and not (self.done and (self._content or self._calls)):
            raise cut_stream()
        message: Json = {key: "".join(pieces) for key, pieces in self._texts.items()}
        message |= self._lists
        for block in message.get("thinking_blocks", ()):
            block.pop("index", None)
        message["content"] = "".join(self._content)
        message["tool_calls"] = [
            {
                "id": call.id,
                "function": {"name": call.name, "arguments": "".join(call.arguments)},
                **call.extras,
            }
            for call in self._calls
        ]
        return {**self._body, "choices": [{"message": message, "finish_reason": self._finish_reason}]}


def _starts_another(call: _OpenCall, name: str, arguments: str) -> bool:
    """Whether a piece that has a name is a new call, rather than a server repeating the name."""
    if name != call.name:
        return True
    opens = arguments.lstrip().startswith("{") or not (arguments or call.id)
    so_far = "".join(call.arguments) if opens else ""
    return bool(so_far) and isinstance(decode_call(name, so_far, "call", set()).arguments, dict)


def _add_thought(blocks: list[Json], piece: Json) -> None:
    """Join the pieces of a thinking block. Its signature closes it."""
    last = blocks[-1] if blocks else {}
    key = next((key for key in ("thinking", "text", "summary") if isinstance(last.get(key), str)), None)
    same = all(last.get(name) == piece.get(name) for name in ("type", "index"))
    if key is None or not same or last.get("signature"):
        blocks.append(dict(piece))
        return
    text = piece.get(key) or ""
    # LiteLLM repeats the whole text beside the signature.
    joined = text if piece.get("signature") and text == last[key] else last[key] + text
    last |= {name: value for name, value in piece.items() if value} | {key: joined}


CHAT = Dialect("/chat/completions", encode_request, decode_reply, ChatAssembler)
