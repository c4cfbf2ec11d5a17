"""Serving OpenAI Responses. The gateway keeps conversations, so upstreams are asked to store nothing."""

from __future__ import annotations

import time
from typing import Any

from stretto_protocols import ModelReply, Part, Schema, Text, ToolCall
from stretto_providers.gateway.apis.base import Api, Reader, Writer, field, new_id, text_of
from stretto_providers.gateway.apis.chat import raw_arguments
from stretto_providers.gateway.apis.seals import MARK, Sealer, is_seal
from stretto_providers.gateway.errors import GatewayError
from stretto_providers.gateway.payloads import named_frame
from stretto_providers.wire import responses
from stretto_providers.wire.common import TOOL_MODES, Json, Target, encode_openai_usage

_CLIENT_TOOLS = ("local_shell", "apply_patch", "computer", "computer_use_preview")
_ENCRYPTED = "reasoning.encrypted_content"
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
_ECHOED = (
    "max_output_tokens",
    "metadata",
    "reasoning",
    "temperature",
    "text",
    "top_p",
    "user",
)
_INCOMPLETE = {"length": "max_output_tokens", "refusal": "content_filter"}


def input_items(body: Json) -> list[Json]:
    given = body.get("input")
    if isinstance(given, str):
        return [{"type": "message", "role": "user", "content": given}]
    return field(body, "input", list) or []


def listed_item(item: Json, response_id: str, position: int) -> Json:
    """A stored input item in the full form that the API lists: with an id, a type, and content as parts."""
    item = {"type": "message", **item, "id": item.get("id") or f"in{_OURS}_{response_id[-16:]}_{position}"}
    if item["type"] == "message" and isinstance(text := item.get("content"), str):
        said = item.get("role") == "assistant"
        item["content"] = [_text_part(text) if said else {"type": "input_text", "text": text}]
    return item


def _flat_name(namespace: str | None, name: str) -> str:
    return f"{namespace}__{name}"[-64:] if namespace else name


class ResponsesReader(Reader):
    limit_fields = ("max_output_tokens",)

    def _read(self) -> dict[str, Any]:
        body = self.body
        #: How to write a call of each tool: other APIs know neither namespaces nor free-text tools.
        self.call_forms: dict[str, Json] = {}
        for name in ("background", "conversation", "prompt"):
            if body.get(name):
                raise GatewayError(
                    f"The gateway does not offer '{name}'. Use previous_response_id, or stream."
                )
        if instructions := field(body, "instructions", str):
            self._add("system", [Text(instructions)])
        for item in input_items(body):
            self._item(item)
        for tool in field(body, "tools", list) or ():
            self._offer(tool, None)
        if form := (field(body, "text", dict) or {}).get("format"):
            self._format(form["type"], form)
        field(body, "include", list)
        field(body, "store", bool)
        return {
            "reasoning_effort": field(field(body, "reasoning", dict) or {}, "effort", str),
            "tool_choice": self._tool_choice(body.get("tool_choice")),
            "parallel_tool_calls": field(body, "parallel_tool_calls", bool),
        }

    def _tool_choice(self, choice: Any) -> str | None:
        if choice is None or choice in TOOL_MODES:
            return choice  # type: ignore[no-any-return]
        if choice["type"] in ("function", "custom"):
            return _flat_name(choice.get("namespace"), field(choice, "name", str, True))
        self.untranslatable.append("this tool_choice")
        return None

    def _offer(self, tool: Json, namespace: str | None) -> None:
        kind = tool["type"]
        if kind == "namespace":
            for member in tool["tools"]:
                self._offer(member, tool["name"])
        elif kind in ("function", "custom"):
            name = _flat_name(namespace, field(tool, "name", str, True))
            form = {
                "type": "function_call" if kind == "function" else "custom_tool_call",
                "name": tool["name"],
            }
            self.call_forms[name] = {**form, "namespace": namespace} if namespace else form
            if kind == "function":
                self._tool(tool, "parameters", name)
                return
            grammar = (tool.get("format") or {}).get("definition")
            rule = f"\n\nPut the text in `input`. It must follow this grammar:\n{grammar}" if grammar else ""
            self.tools.append(Schema(name, _FREE_TEXT, f"{tool.get('description') or ''}{rule}"))
        elif kind.startswith(("web_search", "tool_search")) and self.body.get("tool_choice") in (
            None,
            "auto",
        ):
            self.optional_tools.add(kind)  # Codex offers these to every model
            if kind.startswith("web_search") or tool.get("execution") != "client":
                self.optional_hosted_tools.add(kind)
        else:
            self._unknown_tool(kind, hosted=kind not in _CLIENT_TOOLS)

    def _item(self, item: Json) -> None:
        kind = item.get("type") or "message"
        if kind == "message":
            # What the assistant says may be followed by its calls, which belong to the same message.
            if item["role"] != "user" or not self._add_plain("user", item["content"]):
                self._add(item["role"], self._parts(item["content"]))
        elif kind in ("function_call", "custom_tool_call"):
            name = _flat_name(item.get("namespace"), field(item, "name", str, True))
            arguments = item["arguments"] if kind == "function_call" else {"input": item["input"]}
            self._call(name, arguments, field(item, "call_id", str, True))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            self._result(field(item, "call_id", str, True), self._parts(item["output"]))
        elif kind == "reasoning":
            self._seal(item.get("encrypted_content"))
        elif kind == "item_reference":
            raise GatewayError(
                "The gateway keeps no items by id. Send the item, or use previous_response_id."
            )
        elif kind != "web_search_call":  # its findings are in the message that follows it
            self._unknown_content(kind)

    def _parts(self, content: Any) -> list[Part]:
        if type(content) is str:
            return [Text(content)]
        parts: list[Part] = []
        for part in content:
            if (kind := part["type"]) in ("input_text", "output_text", "text", "refusal"):
                parts.append(text_of(part, "refusal" if kind == "refusal" else "text"))
            elif kind == "input_image" and part.get("image_url"):
                parts.append(self._image(part["image_url"]))
            else:
                self._unknown_content(kind)
        return parts

    @staticmethod
    def add_context(body: Json, text: str) -> None:
        body["instructions"] = "\n\n".join(filter(None, [body.get("instructions"), text]))

    def for_upstream(self, target: Target, limit: int | None, stream: bool, bounded: bool) -> Json:
        body = super().for_upstream(target, limit, stream, bounded)
        body.pop("previous_response_id", None)
        include = body.get("include") or []
        reasons = target.is_openai_model and not responses.WITHOUT_REASONING.match(target.model)
        if body.get("store") is not False and reasons and _ENCRYPTED not in include:
            body["include"] = [*include, _ENCRYPTED]
        body["store"] = False
        if isinstance(body.get("input"), list):
            body["input"] = [_relayed_item(item) for item in body["input"] if _means_something(item)]
        if bounded and self.optional_hosted_tools:
            body["tools"] = [tool for tool in body["tools"] if tool["type"] not in self.optional_hosted_tools]
        return body


def _means_something(item: Json) -> bool:
    """Reasoning that is only an id, or that another vendor wrote, would be refused."""
    if item.get("type") != "reasoning":
        return True
    return not is_seal(item.get("encrypted_content")) and bool(
        item.get("encrypted_content") or item.get("content")
    )


def _relayed_item(item: Json) -> Json:
    """An id that the gateway gave means nothing upstream."""
    ours = _OURS in str(item.get("id"))
    return {name: value for name, value in item.items() if name != "id"} if ours else item


_OURS = "_stretto"


class ResponsesWriter(Writer):
    def __init__(self, reader: Reader, model: str, sealer: Sealer) -> None:
        super().__init__(reader, model, sealer)
        assert isinstance(reader, ResponsesReader)
        self._call_forms = reader.call_forms
        self._own = {
            "id": new_id("resp_"),
            "store": self.asked.get("store") is not False,
            "previous_response_id": self.asked.get("previous_response_id"),
        }
        self._output: list[Json] = []
        self._open = ""
        self._pieces: list[str] = []
        self._sequence = -1
        self.body = {
            **self._own,
            "object": "response",
            "created_at": int(time.time()),
            "status": "in_progress",
            "model": model,
            "output": [],
            "error": None,
            "incomplete_details": None,
            "usage": None,
            "tools": self.asked.get("tools") or [],
            "tool_choice": self.asked.get("tool_choice") or "auto",
            "parallel_tool_calls": self.asked.get("parallel_tool_calls") is not False,
            **{name: self.asked.get(name) for name in _ECHOED},
        }

    def echo_instructions(self, given: Any) -> None:
        """Show the caller's own. What hooks add, such as policy and memories, is not sent back or stored."""
        self.body["instructions"] = self._own["instructions"] = given

    def _event(self, kind: str, **fields: Any) -> bytes:
        self._sequence += 1
        return named_frame({"type": f"response.{kind}", "sequence_number": self._sequence, **fields})

    def _item_event(self, kind: str, **fields: Any) -> bytes:
        return self._event(kind, item_id=self._output[-1]["id"], output_index=len(self._output) - 1, **fields)

    def _opening(self) -> bytes:
        return self._event("created", response=self.body) + self._event("in_progress", response=self.body)

    def _begin(self, prefix: str, item: Json) -> bytes:
        self._output.append(item := {"id": new_id(prefix + _OURS), **item, "status": "in_progress"})
        return self._event("output_item.added", output_index=len(self._output) - 1, item=item)

    def _done(self, **fields: Any) -> bytes:
        self._output[-1] |= {**fields, "status": "completed"}
        return self._event("output_item.done", output_index=len(self._output) - 1, item=self._output[-1])

    def delta(self, text: str, kind: str) -> bytes:
        frames = b""
        if kind != self._open:
            frames = self._end_item()
            self._open = kind
            if kind == "text":
                frames += self._begin("msg", {"type": "message", "role": "assistant", "content": []})
                frames += self._item_event("content_part.added", content_index=0, part=_text_part(""))
            else:
                frames += self._begin("rs", {"type": "reasoning", "summary": []})
                frames += self._item_event(
                    "reasoning_summary_part.added", summary_index=0, part=_summary_part("")
                )
        self._pieces.append(text)
        if kind == "text":
            return frames + self._item_event("output_text.delta", content_index=0, delta=text, logprobs=[])
        return frames + self._item_event("reasoning_summary_text.delta", summary_index=0, delta=text)

    def _end_item(self, seal: str = "") -> bytes:
        kind, text, self._open, self._pieces = self._open, "".join(self._pieces), "", []
        if kind == "text":
            return (
                self._item_event("output_text.done", content_index=0, text=text, logprobs=[])
                + self._item_event("content_part.done", content_index=0, part=_text_part(text))
                + self._done(content=[_text_part(text)])
            )
        if kind:
            return (
                self._item_event("reasoning_summary_text.done", summary_index=0, text=text)
                + self._item_event("reasoning_summary_part.done", summary_index=0, part=_summary_part(text))
                + self._done(summary=[_summary_part(text)], encrypted_content=seal or MARK)
            )
        return b""

    def _call(self, call: ToolCall) -> bytes:
        form = self._call_forms.get(call.name) or {"type": "function_call", "name": call.name}
        prefix, name, event, text = "fc", "arguments", "function_call_arguments", raw_arguments(call)
        if form["type"] == "custom_tool_call":
            prefix, name, event = "ctc", "input", "custom_tool_call_input"
            if isinstance(call.arguments, dict) and isinstance(call.arguments.get("input"), str):
                text = call.arguments["input"]
        return (
            self._begin(prefix, {**form, "call_id": call.id or new_id("call_"), name: ""})
            + self._item_event(f"{event}.delta", delta=text)
            + self._item_event(f"{event}.done", name=form["name"], **{name: text})
            + self._done(**{name: text})
        )

    def _closing(self, reply: ModelReply) -> None:
        seal, thinking = self._sealer.seal(reply.message), self._open == "reasoning"
        frames = [self._end_item(seal)]
        if seal and not thinking:  # the seal is known only now, when the reasoning item has closed
            frames += [
                self._begin("rs", {"type": "reasoning", "summary": []}),
                self._done(encrypted_content=seal),
            ]
        # Codex runs a call as soon as its item is done, so one that was cut off is left out.
        cut = reply.finish_reason == "length"
        frames += [
            self._call(call)
            for call in reply.message.tool_calls
            if not (cut and isinstance(call.arguments, str))
        ]
        reason = _INCOMPLETE.get(reply.finish_reason)
        self.body |= {
            "status": "incomplete" if reason else "completed",
            "incomplete_details": {"reason": reason} if reason else None,
            "output": self._output,
            "usage": encode_openai_usage(reply.usage, "input", "output"),
        }
        self.ending = b"".join([*frames, self._event(self.body["status"], response=self.body)])

    def ping(self) -> bytes:
        # Codex's idle timer counts events, not comments.
        return self.start() or self._event("in_progress", response=self.body)

    def failure(self, error: GatewayError) -> bytes:
        details = error.for_openai()[1]["error"]
        # Codex tries again after any code that it does not know.
        code = "invalid_prompt" if error.reason == "invalid_request" else error.reason
        failed = {**self.body, "status": "failed", "error": {"code": code, "message": details["message"]}}
        # Codex reads the response's error. The OpenAI SDK raises only for one at the top of an event.
        return self.start() + self._event("failed", response=failed, error=details)

    def is_content(self, event: Json) -> bool:
        return str(event.get("type")).endswith((".delta", "output_item.done"))

    def relay(self, event: Json) -> bytes:
        kind = event.get("type")
        if kind in ("response.completed", "response.incomplete"):
            return b""
        if isinstance(event.get("response"), dict):
            event = {**event, "response": {**event["response"], **self._own}}
        self._sequence += 1
        return named_frame({**event, "sequence_number": self._sequence})

    def finish_relay(self, body: Json) -> bytes:
        self.body = {**self.body, "status": "completed", **body, **self._own}
        return self._event(self.body["status"], response=self.body)


def _text_part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def _summary_part(text: str) -> Json:
    return {"type": "summary_text", "text": text}


RESPONSES = Api(
    "responses",
    responses.RESPONSES,
    ResponsesReader,
    ResponsesWriter,
    ("openai-beta", "x-codex-beta-features"),
)
