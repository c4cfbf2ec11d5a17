"""Serving Anthropic Messages."""

from __future__ import annotations

from typing import Any

from stretto_protocols import ModelReply, Part, Text, Usage
from stretto_protocols.codec import dumps
from stretto_providers.gateway.apis.base import SYSTEM_TEXT, Api, Reader, Writer, field, new_id, text_of
from stretto_providers.gateway.apis.seals import MARK, Sealer, is_seal
from stretto_providers.gateway.errors import GatewayError
from stretto_providers.gateway.payloads import named_frame
from stretto_providers.wire import anthropic
from stretto_providers.wire.common import Json, Target, arguments_object

_TOOL_CHOICES = {"auto": None, "none": "none", "any": "required"}
# Tools that Anthropic defines but that bring no fee and no text of their own finding.
_CLIENT_TOOLS = ("bash_", "text_editor_", "computer_", "memory_")
_STOP_REASONS = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "refusal": "refusal"}
# Claude Code's first system block is for Anthropic's servers, and changes too often to be cached by others.
_ATTRIBUTION = "x-anthropic-billing-header:"
_LEAST_THINKING = 1_024


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _seal_in(block: Json) -> Any:
    return block.get("signature") or block.get("data")


class MessagesReader(Reader):
    limit_fields = ("max_tokens",)
    always_asks_to_think = True
    _caches = False

    def _read(self) -> dict[str, Any]:
        body = self.body
        self._note_cache(body)
        given = self._parts(body.get("system") or None)
        if system := [
            part for part in given if type(part) is Text and not part.text.startswith(_ATTRIBUTION)
        ]:
            self._add("system", system)
        for message in field(body, "messages", list, True):
            if not self._add_plain(message["role"], message["content"]):
                self._message(message)
        for tool in field(body, "tools", list) or ():
            self._note_cache(tool)
            if (kind := tool.get("type")) in (None, "custom"):
                self._tool(tool, "input_schema")
            else:
                self._unknown_tool(kind, hosted=not kind.startswith(_CLIENT_TOOLS))
        if body.get("mcp_servers"):
            self._unknown_tool("mcp", hosted=True)
        config = field(body, "output_config", dict) or {}
        if form := config.get("format") or body.get("output_format"):
            self._format(form["type"], form)
        choice = field(body, "tool_choice", dict) or {"type": "auto"}
        return {
            "stop": self._stop("stop_sequences"),
            "reasoning_effort": _effort(field(body, "thinking", dict) or {}, field(config, "effort", str)),
            "tool_choice": _TOOL_CHOICES[choice["type"]]
            if choice["type"] != "tool"
            else field(choice, "name", str, True),
            "parallel_tool_calls": False if choice.get("disable_parallel_tool_use") else None,
            "cache": self._caches or None,
        }

    def _note_cache(self, holder: Json) -> None:
        if control := holder.get("cache_control"):
            self._caches = True
            self.caches_long = self.caches_long or control.get("ttl") not in (None, "5m")

    def _message(self, message: Json) -> None:
        # Other servers take system text only at the start.
        role = "user" if message["role"] == "system" else message["role"]
        parts: list[Part] = []
        for block in _blocks(message["content"]):
            kind = block["type"]
            self._note_cache(block)
            if kind == "tool_result":
                result = self._parts(block.get("content"))
                self._result(field(block, "tool_use_id", str, True), result, bool(block.get("is_error")))
            elif kind == "tool_use":
                self._add("assistant", parts)
                self._call(field(block, "name", str, True), block.get("input"), field(block, "id", str, True))
                parts = []
            elif kind in ("thinking", "redacted_thinking"):
                self._seal(_seal_in(block))
            else:
                parts += self._parts([block])
        if parts:
            self._add(role, parts)
            if role != message["role"]:
                self._messages[-1].metadata[SYSTEM_TEXT] = True
        self._end_turn()

    def _parts(self, content: Any) -> list[Part]:
        parts: list[Part] = []
        for block in _blocks(content):
            self._note_cache(block)
            kind, source = block["type"], block.get("source")
            if kind == "text":
                parts.append(text_of(block))
            elif kind == "image" and block["source"]["type"] == "base64":
                parts.append(
                    self._image(f"data:{block['source']['media_type']};base64,{block['source']['data']}")
                )
            elif kind == "image" and block["source"]["type"] == "url":
                parts.append(self._image(block["source"]["url"]))
            elif kind == "document" and source and source["type"] == "text":
                parts.append(text_of(source, "data"))
            elif kind == "tool_reference":  # other servers are given every tool from the start
                parts.append(Text(f"The tool {block['tool_name']} is available."))
            else:
                self._unknown_content(kind)
        return parts

    @staticmethod
    def add_context(body: Json, text: str) -> None:
        # A block of its own, and last: the first is Claude Code's attribution, and the prefix stays cached.
        body["system"] = [*_blocks(body.get("system") or None), {"type": "text", "text": text}]

    def for_upstream(self, target: Target, limit: int | None, stream: bool, bounded: bool) -> Json:
        body = super().for_upstream(target, limit, stream, bounded)
        thinking = body.get("thinking") or {}
        if limit and limit != self.body.get("max_tokens") and thinking.get("budget_tokens", 0) >= limit:
            # A budget lowered the limit, and thinking has to stay below it.
            room = limit * 3 // 4
            body["thinking"] = (
                {**thinking, "budget_tokens": room} if room >= _LEAST_THINKING else {"type": "disabled"}
            )
        if self.has_seals:
            kept = [
                {
                    **message,
                    "content": [
                        block for block in _blocks(message["content"]) if not is_seal(_seal_in(block))
                    ],
                }
                for message in body["messages"]
            ]
            body["messages"] = [message for message in kept if message["content"]]
        return body


def _effort(thinking: Json, effort: str | None) -> str | None:
    if thinking.get("type") in (None, "disabled"):
        return None
    if effort is None and (budget := field(thinking, "budget_tokens", int)):
        return next(
            (name for name in ("low", "medium") if budget <= anthropic.THINKING_BUDGETS[name]), "high"
        )
    return effort if effort in ("low", "medium", "high") else "high" if effort else "medium"


class MessagesWriter(Writer):
    def __init__(self, reader: Reader, model: str, sealer: Sealer) -> None:
        super().__init__(reader, model, sealer)
        self._content: list[Json] = []
        self._open = ""
        self._pieces: list[str] = []

    def _opening(self) -> bytes:
        self.body = {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": self._content,
            "stop_reason": None,
            "stop_sequence": None,
            "usage": anthropic.encode_usage(Usage()),  # the counts come with the end
        }
        return named_frame({"type": "message_start", "message": self.body})

    def _event(self, kind: str, **fields: Any) -> bytes:
        return named_frame({"type": f"content_block_{kind}", "index": len(self._content) - 1, **fields})

    def _begin(self, block: Json) -> bytes:
        self._content.append(block)
        return self._event("start", content_block=block)

    def _end_block(self, seal: str = "") -> bytes:
        kind, self._open = self._open, ""
        if not kind:
            return b""
        block, frames = self._content[-1], b""
        block[kind], self._pieces = "".join(self._pieces), []
        if kind == "thinking":
            block["signature"] = seal or MARK
            frames = self._event("delta", delta={"type": "signature_delta", "signature": block["signature"]})
        return frames + self._event("stop")

    def delta(self, text: str, kind: str) -> bytes:
        kind, frames = "text" if kind == "text" else "thinking", b""
        if kind == "thinking" and (self.asked.get("thinking") or {}).get("type") in (None, "disabled"):
            return b""  # such a client reads the answer from the first block
        if kind != self._open:
            empty = {"type": kind, kind: ""} | ({"signature": ""} if kind == "thinking" else {})
            frames = self._end_block() + self._begin(empty)
            self._open = kind
        self._pieces.append(text)
        return frames + self._event("delta", delta={"type": f"{kind}_delta", kind: text})

    def _closing(self, reply: ModelReply) -> None:
        seal, thinking = self._sealer.seal(reply.message), self._open == "thinking"
        frames = [self._end_block(seal)]
        if seal and not thinking:  # the seal is known only now, when the thinking block has closed
            frames += [self._begin({"type": "redacted_thinking", "data": seal}), self._event("stop")]
        for call in reply.message.tool_calls:
            block: Json = {
                "type": "tool_use",
                "id": call.id or new_id("toolu_"),
                "name": call.name,
                "input": {},
            }
            frames.append(self._begin(block))
            block["input"] = arguments_object(call)
            delta = {"type": "input_json_delta", "partial_json": dumps(block["input"])}
            frames += [self._event("delta", delta=delta), self._event("stop")]
        ending = {"stop_reason": _STOP_REASONS[reply.finish_reason], "stop_sequence": None}
        usage = anthropic.encode_usage(reply.usage)
        self.body |= {**ending, "usage": usage}
        frames.append(named_frame({"type": "message_delta", "delta": ending, "usage": usage}))
        self.ending = b"".join([*frames, _STOP])

    def ping(self) -> bytes:
        return named_frame({"type": "ping"})

    def failure(self, error: GatewayError) -> bytes:
        return named_frame(error.for_anthropic()[1])

    def is_content(self, event: Json) -> bool:
        return event.get("type") in ("content_block_delta", "content_block_stop")

    def relay(self, event: Json) -> bytes:
        return b"" if event.get("type") == "message_stop" else named_frame(event)

    def finish_relay(self, body: Json) -> bytes:
        self.body = body
        return _STOP


_STOP = b'event: message_stop\ndata: {"type":"message_stop"}\n\n'

MESSAGES = Api(
    "messages", anthropic.ANTHROPIC, MessagesReader, MessagesWriter, ("anthropic-beta", "anthropic-version")
)
