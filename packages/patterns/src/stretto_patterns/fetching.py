"""The tool through which an agent reads the original of a shortened text."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from stretto_patterns.compression import FETCH, ORIGINALS, reference
from stretto_patterns.guarding import apply_guards
from stretto_patterns.tool_calls import Toolbox
from stretto_protocols import Capability, Message, Provider, Run, Schema, Scope, ToolCall, ToolError

PAGE_CHARS = 20_000


def with_fetching(toolbox: Toolbox, llm: Provider, scope: Scope, history: Sequence[Message]) -> Toolbox:
    """The agent's tools, with `fetch_original` if it has been or may be given a shortened text.

    This depends only on the definition and the messages, and holds for all the agent's turns: a change of
    tools would miss the prompt cache, and a resume has to make the same requests.
    """
    if FETCH in toolbox.tools or Capability.TOOLS not in llm.capabilities:
        return toolbox
    cuts_results = toolbox.tools and getattr(scope.hooks.compressor, "fetchable", False)
    if cuts_results or any(f"Full text: {FETCH}(" in message.content for message in history):
        return _Fetching(toolbox, scope)
    return toolbox


class _Fetching(Toolbox):
    def __init__(self, own: Toolbox, scope: Scope) -> None:
        super().__init__([_FetchOriginal(scope)], "raise", own.max_concurrency)
        self._own, self.specs = own, (*own.specs, *self.specs)

    async def answer(self, call: ToolCall) -> Message:
        return await (super().answer(call) if call.name == FETCH else self._own.answer(call))

    async def answer_all(self, calls: Sequence[ToolCall]) -> list[Message]:
        fetches = any(call.name == FETCH for call in calls)
        return await (super().answer_all(calls) if fetches else self._own.answer_all(calls))


class _FetchOriginal:
    spec = Schema(
        FETCH,
        {
            "type": "object",
            "properties": {
                "id": {"type": "string", "description": f"The letters in {FETCH}(...)."},
                "offset": {"type": "integer", "description": "The character to start from. Default 0."},
            },
            "required": ["id"],
            "additionalProperties": False,
        },
        "Read the whole of a text that was shortened, if you need what was cut at a … mark.",
    )
    idempotent, read_only, approval, timeout = True, True, False, None

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        name, offset = arguments.get("id"), arguments.get("offset") or 0
        if not isinstance(name, str) or type(offset) is not int or offset < 0:
            raise ValueError("id is text, and offset a whole number from 0")
        return {"id": name.strip().removeprefix(FETCH).strip("()\"' "), "offset": offset}

    async def invoke(self, arguments: dict[str, Any]) -> str:
        name, start, scope = arguments["id"], arguments["offset"], self._scope
        text = scope.run.state.get(ORIGINALS, {}).get(name)
        if text is None:
            text = next((each for each in _earlier_texts(scope.run) if reference(each) == name), None)
        if text is None:
            raise ToolError(f"No shortened text has the id '{name}'.")
        # The shortened text passed these as input. All at once, so that no page splits what they look for.
        text = await apply_guards(scope.hooks.guards, text, "input")
        if start >= len(text):
            raise ToolError(f"The text has only {len(text)} characters.")
        end = start + PAGE_CHARS
        if end >= len(text):
            return text[start:]
        end = text.rfind("\n", start + PAGE_CHARS // 2, end) + 1 or end
        return f"{text[start:end]}\n[{len(text) - end} more characters: call again with offset={end}]"


def _earlier_texts(run: Run) -> Iterator[str]:
    """What may have been shortened before this execution, by code that a resume does not run again."""
    for message in run.history:
        yield from message.metadata.get(ORIGINALS, ())
    for entry in run.entries:
        if entry.status == "done" and run.durable and entry.value:
            yield from _strings(json.loads(entry.value))


def _strings(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, list | dict):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _strings(item)
