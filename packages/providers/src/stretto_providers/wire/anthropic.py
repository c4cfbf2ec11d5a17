"""Anthropic Messages."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from stretto_protocols import (
    FinishReason,
    Image,
    Message,
    ModelReply,
    ModelRequest,
    ModelSettings,
    Part,
    Reasoning,
    Role,
    Text,
    ToolCall,
    ToolResult,
    Usage,
)
from stretto_protocols.codec import dumps
from stretto_providers.wire.common import (
    Dialect,
    Emit,
    Json,
    Target,
    arguments_object,
    decode_call,
    describe_tool,
    encode_history,
    portable_id,
    splice,
    wants_cache,
    with_extra,
)
from stretto_providers.wire.errors import cut_stream, decode_error
from stretto_providers.wire.schemas import ANTHROPIC as SCHEMA_SUBSET
from stretto_providers.wire.schemas import strict_schema

# The API requires a limit. Other servers refuse one that is larger than their context.
CLAUDE_MAX_TOKENS, OTHER_MAX_TOKENS = 16_384, 4_096

# Up to Claude 4.5, thinking takes a number of tokens instead of an effort.
_THINKS_ON_A_BUDGET = re.compile(r"claude-(3|\w+-4(-[015])?(-\d{8}|@|$))")
THINKING_BUDGETS = {"minimal": 1_024, "low": 2_048, "medium": 4_096, "high": 8_192}
_THINKING_BLOCKS = ("thinking", "redacted_thinking")
_TOOL_CHOICES = {"auto": "auto", "none": "none", "required": "any"}
_CACHE = {"type": "ephemeral"}

_FINISH_REASONS: dict[Any, FinishReason] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "refusal",
    "schema_enforcement_failed": "refusal",
}


def encode_blocks(message: Message, target: Target) -> list[Json]:
    blocks: list[Json] = []
    for part in message.parts or (Text(message.content),):
        if type(part) is Text and part.text.strip():  # the API refuses blank text
            blocks.append({"type": "text", "text": part.text})
        elif type(part) is Image and message.role is not Role.ASSISTANT:
            blocks.append({"type": "image", "source": _image_source(part.url)})
        elif type(part) is ToolCall:
            call = {"id": portable_id(part.id), "name": part.name, "input": arguments_object(part)}
            blocks.append({"type": "tool_use", **call})
        elif type(part) is ToolResult:
            result = {"tool_use_id": portable_id(part.call_id), "content": part.content}
            blocks.append({"type": "tool_result", **result, "is_error": part.is_error})
        elif type(part) is Reasoning and (block := target.unseal(part)):
            blocks.append(block)
    return blocks if any(block["type"] not in _THINKING_BLOCKS for block in blocks) else []


def _image_source(url: str) -> Json:
    if not url.startswith("data:"):
        return {"type": "url", "url": url}
    header, _, data = url.removeprefix("data:").partition(",")
    return {"type": "base64", "media_type": header.partition(";")[0], "data": data}


def _encode_turns(messages: Sequence[Message], target: Target, cache: bool) -> list[str]:
    """Neighbours of one side join into a turn: parallel tool results have to share a message."""
    encoded = encode_history(messages, "anthropic", target, encode_blocks)
    if cache and messages:
        blocks = encode_blocks(messages[-1], target)
        if blocks and blocks[-1]["type"] not in _THINKING_BLOCKS:
            blocks[-1]["cache_control"] = _CACHE
            encoded[-1] = dumps(blocks)[1:-1]
    sides = [
        ("assistant" if message.role is Role.ASSISTANT else "user", blocks)
        for message, blocks in zip(messages, encoded, strict=True)
        if blocks
    ]
    return [
        f'{{"role":"{role}","content":[{",".join([blocks for _, blocks in turn])}]}}'
        for role, turn in groupby(sides, lambda side: side[0])
    ]


def _tool_choice(settings: ModelSettings) -> Json | None:
    name = settings.tool_choice or "auto"
    choice: Json = {"type": _TOOL_CHOICES[name]} if name in _TOOL_CHOICES else {"type": "tool", "name": name}
    if settings.parallel_tool_calls is False and name != "none":
        choice["disable_parallel_tool_use"] = True
    return None if choice == {"type": "auto"} else choice


def _add_thinking(fields: Json, effort: str) -> None:
    if effort == "none":
        fields["thinking"] = {"type": "disabled"}
    elif not _THINKS_ON_A_BUDGET.search(fields["model"]):
        fields["thinking"] = {"type": "adaptive", "display": "summarized"}
        fields.setdefault("output_config", {})["effort"] = "low" if effort == "minimal" else effort
    else:
        budget = min(THINKING_BUDGETS.get(effort, 32_768), fields["max_tokens"] * 3 // 4)
        forced = (fields.get("tool_choice") or {}).get("type") in ("any", "tool")
        # The API refuses a smaller budget, and any budget together with a forced tool.
        if budget >= 1_024 and not forced:
            fields["thinking"] = {"type": "enabled", "budget_tokens": budget}


def encode_request(request: ModelRequest, target: Target, stream: bool) -> bytes:
    settings = request.settings
    fields: Json = {
        "model": target.model,
        "max_tokens": settings.max_tokens or (CLAUDE_MAX_TOKENS if target.is_claude else OTHER_MAX_TOKENS),
        "stream": stream or None,
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "stop_sequences": list(settings.stop) if settings.stop else None,
    }
    if request.tools:
        fields["tools"] = [describe_tool(tool, "input_schema") for tool in request.tools]
        fields["tool_choice"] = _tool_choice(settings)
    schema = (
        request.output and target.enforces_output(request) and strict_schema(request.output, SCHEMA_SUBSET)
    )
    if schema:
        fields["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    messages = target.prompt_for(request, enforced=bool(schema))
    if settings.reasoning_effort:
        _add_thinking(fields, settings.reasoning_effort)

    cache = wants_cache(request)
    system = [block for m in messages if m.role is Role.SYSTEM for block in encode_blocks(m, target)]
    if system and cache:
        system[-1]["cache_control"] = _CACHE
    fields["system"] = system or None
    turns = _encode_turns([m for m in messages if m.role is not Role.SYSTEM], target, cache)
    return splice(with_extra(fields, settings.extra), "messages", turns)


def decode_reply(body: Json, target: Target) -> ModelReply:
    if body.get("error"):
        raise decode_error(body)
    parts: list[Part] = []
    taken: set[str] = set()
    for block in body["content"]:
        if block["type"] == "text" and block["text"]:
            parts.append(Text(block["text"]))
        elif block["type"] == "tool_use":
            parts.append(decode_call(block["name"], block.get("input"), block.get("id"), taken))
        elif block["type"] in _THINKING_BLOCKS:
            parts.append(target.seal(block.get("thinking", ""), block))
    reason = _FINISH_REASONS.get(body.get("stop_reason"), "tool_calls" if taken else "stop")
    usage = decode_usage(body.get("usage") or {})
    return ModelReply(Message.of(Role.ASSISTANT, parts), usage, reason, response_id=body.get("id") or "")


def encode_usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens,
        "cache_read_input_tokens": usage.cache_read_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"thinking_tokens": usage.reasoning_tokens},
    }


def decode_usage(usage: Json) -> Usage:
    reads, writes = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
    # Here `input_tokens` counts only what the cache had no part in.
    inputs = (usage.get("input_tokens") or 0) + reads + writes
    thinking = (usage.get("output_tokens_details") or {}).get("thinking_tokens") or 0
    outputs = usage.get("output_tokens")
    return Usage(inputs, outputs or 0, reads, writes, thinking, estimated=not inputs or outputs is None)


class AnthropicAssembler:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._message: Json = {}
        self._usage: Json = {}
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[int, list[str]] = {}
        self.done = False

    def feed(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "content_block_delta":
            self._feed_delta(event["index"], event["delta"])
        elif kind == "content_block_start":
            block = self._blocks[event["index"]] = event["content_block"]
            self._pieces[event["index"]] = []
            if block["type"] in ("text", "thinking"):
                self._feed_delta(event["index"], block)
        elif kind == "message_start":
            self._message = event["message"]
            self._usage = self._message.get("usage") or {}
        elif kind == "message_delta":
            self._message |= {key: value for key, value in event["delta"].items() if value}
            # The counts are totals so far, not increments.
            self._usage |= {key: value for key, value in (event.get("usage") or {}).items() if value}
        elif kind == "message_stop":
            self.done = True
        elif kind == "error" or event.get("error"):
            raise decode_error(event)

    def _feed_delta(self, index: int, delta: Json) -> None:
        if piece := delta.get("text"):
            self._emit(piece)
        elif piece := delta.get("thinking"):
            self._emit(piece, "reasoning")
        elif delta["type"] == "signature_delta":
            self._blocks[index]["signature"] = self._blocks[index].get("signature", "") + delta["signature"]
        if piece := piece or delta.get("partial_json"):
            self._pieces[index].append(piece)

    def finish(self) -> Json:
        if not self.done:
            raise cut_stream()
        for index, block in self._blocks.items():
            if text := "".join(self._pieces[index]):
                block[block["type"] if block["type"] in ("text", "thinking") else "input"] = text
        content = [self._blocks[index] for index in sorted(self._blocks)]
        return {**self._message, "content": content, "usage": self._usage}


ANTHROPIC = Dialect("/v1/messages", encode_request, decode_reply, AnthropicAssembler)
