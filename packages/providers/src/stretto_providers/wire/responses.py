"""OpenAI Responses, used without server-side state: the whole history goes with each call."""

from __future__ import annotations

import re

from stretto_protocols import (
    ConfigError,
    FinishReason,
    Image,
    Message,
    ModelReply,
    ModelRequest,
    Part,
    Reasoning,
    Role,
    Text,
    ToolCall,
    ToolResult,
)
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

WITHOUT_REASONING = re.compile(r"(ft:)?(gpt-[34]|chatgpt)|.*-chat")


def encode_message(message: Message, target: Target) -> list[Json]:
    role = "user" if message.role is Role.TOOL else message.role.value
    phase = {"phase": message.metadata["openai_phase"]} if "openai_phase" in message.metadata else {}
    items: list[Json] = []
    content: list[Json] = []
    for part in message.parts or (Text(message.content),):
        if type(part) is Text and (role == "assistant" or not message.parts):
            items.append({"type": "message", "role": role, "content": part.text, **phase})
        elif type(part) is Text:
            content.append({"type": "input_text", "text": part.text})
        elif type(part) is Image and role != "assistant":
            content.append({"type": "input_image", "image_url": part.url, "detail": "auto"})
        elif type(part) is ToolCall:
            call = {"call_id": portable_id(part.id), "name": part.name, "arguments": arguments_text(part)}
            items.append({"type": "function_call", **call})
        elif type(part) is ToolResult:
            result = {"call_id": portable_id(part.call_id), "output": part.content}
            items.append({"type": "function_call_output", **result})
        elif type(part) is Reasoning and (item := target.unseal(part)):
            items.append(item)
    # The API refuses reasoning that led to nothing.
    while items and items[-1].get("type") == "reasoning":
        items.pop()
    return [*items, {"type": "message", "role": role, "content": content}] if content else items


def encode_request(request: ModelRequest, target: Target, stream: bool) -> bytes:
    settings = request.settings
    if settings.stop:
        raise ConfigError(f"The Responses API has no stop sequences: remove `stop` for {target.model}.")
    fields: Json = {
        "model": target.model,
        "store": False,
        "stream": stream or None,
        "temperature": settings.temperature,
        "top_p": settings.top_p,
        "max_output_tokens": settings.max_tokens,
    }
    if not WITHOUT_REASONING.match(target.model):
        fields["include"] = ["reasoning.encrypted_content"]
    if effort := settings.reasoning_effort:
        fields["reasoning"] = (
            {"effort": effort} if effort == "none" else {"effort": effort, "summary": "auto"}
        )
    if request.tools:
        choice = settings.tool_choice
        named = {"type": "function", "name": choice}
        # Left to its default, this API makes every optional parameter required.
        fields["tools"] = [
            {"type": "function", **describe_tool(tool, "parameters"), "strict": False}
            for tool in request.tools
        ]
        fields["tool_choice"] = choice if choice is None or choice in TOOL_MODES else named
        fields["parallel_tool_calls"] = settings.parallel_tool_calls
    if request.output and target.enforces_output(request):
        fields["text"] = {"format": {"type": "json_schema", **openai_format(request.output)}}
    messages = target.prompt_for(request, enforced="text" in fields)
    items = encode_history(messages, "responses", target, encode_message)
    return splice(with_extra(fields, settings.extra), "input", items)


def decode_reply(body: Json, target: Target) -> ModelReply:
    if body.get("error") or body.get("status") in ("failed", "cancelled"):
        raise decode_error(body.get("error") or "the response failed")
    parts: list[Part] = []
    taken: set[str] = set()
    phase, refused = None, False
    for item in body["output"]:
        if item["type"] == "function_call":
            parts.append(decode_call(item["name"], item.get("arguments"), item.get("call_id"), taken))
        elif item["type"] == "reasoning":
            text = "\n\n".join([piece["text"] for piece in item.get("summary") or item.get("content") or ()])
            # Nothing is stored, so an item that is only an id would be a dangling reference.
            whole = item.get("encrypted_content") or item.get("content")
            kept = {key: value for key, value in item.items() if key != "status" and value is not None}
            parts.append(target.seal(text, kept if whole else {}))
        elif item["type"] == "message":
            refused = refused or any(piece["type"] == "refusal" for piece in item["content"])
            text = "".join([piece.get("text") or piece.get("refusal") or "" for piece in item["content"]])
            if item.get("phase") == "commentary":
                # Remarks on the way to an answer are no part of it, and would spoil one that is JSON.
                said = {"type": "message", "role": "assistant", "content": text, "phase": "commentary"}
                parts.append(target.seal(text, said))
            elif text:
                phase = item.get("phase")
                parts.append(Text(text))

    reason: FinishReason = "refusal" if refused else "tool_calls" if taken else "stop"
    if body.get("status") == "incomplete":
        filtered = (body.get("incomplete_details") or {}).get("reason") == "content_filter"
        reason = "refusal" if filtered else "length"
    message = Message.of(Role.ASSISTANT, parts)
    if phase:
        message.metadata["openai_phase"] = phase
    usage = decode_openai_usage(body.get("usage"), "input", "output")
    return ModelReply(message, usage, reason, response_id=body.get("id") or "")


class ResponsesAssembler:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._items: list[Json] = []
        self._text: list[str] = []
        self._response: Json | None = None
        self._in_commentary = self.done = False

    def feed(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "response.output_text.delta" or kind == "response.refusal.delta":
            if self._in_commentary:
                self._emit(event["delta"], "reasoning")
            elif event["delta"]:
                self._text.append(event["delta"])
                self._emit(event["delta"])
        elif kind in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
            self._emit(event["delta"], "reasoning")
        elif kind == "response.reasoning_summary_part.added" and event.get("summary_index"):
            self._emit("\n\n", "reasoning")
        elif kind == "response.output_item.added":
            self._in_commentary = event["item"].get("phase") == "commentary"
        elif kind == "response.output_item.done":
            self._items.append(event["item"])
        elif kind in ("response.completed", "response.incomplete"):
            self._response = {"status": kind.removeprefix("response."), **event["response"]}
            self.done = True
        elif kind == "response.failed":
            raise decode_error(event["response"].get("error") or "the response failed")
        elif kind == "error" or event.get("error"):
            raise decode_error(event)

    def finish(self) -> Json:
        if self._response is None:
            raise cut_stream()
        # Some servers do not repeat the items in their last event, or send the text only in pieces.
        output = self._response.get("output") or self._items
        if self._text and not any(item["type"] == "message" and item.get("content") for item in output):
            text = {"type": "output_text", "text": "".join(self._text)}
            output = [*output, {"type": "message", "content": [text]}]
        return {**self._response, "output": output}


RESPONSES = Dialect("/responses", encode_request, decode_reply, ResponsesAssembler)
