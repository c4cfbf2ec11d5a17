"""Applies guardrails to text, tool arguments and streams."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stretto_patterns.answers import json_values
from stretto_patterns.guardrails.stream_filter import StreamFilter, cleaned
from stretto_protocols import Guard, GuardrailError, Message, Sink, StreamChunk, describe
from stretto_protocols.scope import current

# Metadata that says which step a chunk is about, and holds none of its text.
_LABELS = frozenset({"tool", "call_id", "is_error", "round", "node"})


def guards_for(guards: Sequence[Guard], stage: str) -> list[Guard]:
    """The guards of this stage, with each chain opened into its members."""
    found: list[Guard] = []
    for guard in guards:
        if stage in getattr(guard, "stages", (stage,)):
            found += guard.guards_at(stage) if hasattr(guard, "guards_at") else [guard]
    return found


def is_async(guard: Guard) -> bool:
    return inspect.iscoroutinefunction(guard.check)


async def apply_guards(guards: Sequence[Guard], text: str, stage: str, field: str = "") -> str:
    """The text after each guard of this stage has cleaned it, or `GuardrailError`."""
    for guard in guards_for(guards, stage):
        check_field = getattr(guard, "check_field", None) if field else None
        result = check_field(field, text) if check_field else guard.check(text)
        if inspect.isawaitable(result):
            result = await result
        if not result.passed:
            name = type(guard).__name__
            raise GuardrailError(
                f"{name} blocked the {stage.replace('_', ' ')}: {result.message}", name, stage
            )
        if result.sanitized_content is not None:
            text = result.sanitized_content
    return text


async def guard_arguments(
    guards: Sequence[Guard], value: Any, field: str = "", stage: str = "tool_call"
) -> Any:
    """JSON data, such as a tool call's arguments, with each text in it guarded."""
    if isinstance(value, str):
        return await apply_guards(guards, value, stage, field)
    if type(value) in (int, float):  # a card number may come as one
        text = str(value).removesuffix(".0")
        guarded = await apply_guards(guards, text, stage, field)
        return value if guarded == text else guarded
    if isinstance(value, dict):
        guarded_items = {}
        for key, item in value.items():
            # Only a key that is no parameter name can hold data.
            name = key if str(key).isidentifier() else await guard_arguments(guards, key, "", stage)
            while name != key and name in guarded_items:
                name += "+"
            guarded_items[name] = await guard_arguments(guards, item, str(key), stage)
        return guarded_items
    if isinstance(value, list):
        return [await guard_arguments(guards, item, field, stage) for item in value]
    return value


async def guard_answer(guards: Sequence[Guard], text: str, typed: bool) -> str:
    """An answer after the output guards. In a typed one they also see the texts that JSON escapes hide."""
    if typed and "\\" in text:
        quick = [guard for guard in guards_for(guards, "output") if not is_async(guard)]
        values = list(json_values(text))
        guarded = await guard_arguments(quick, values, stage="output")
        if guarded != values:
            text = "\n".join(map(describe, guarded))
    return await apply_guards(guards, text, "output")


def masked(guards: Sequence[Guard], value: Any) -> Any:
    """Work that comes with an answer or an error, without what the output guards would remove.

    Guards that cost a call are not asked.
    """
    quick = [guard for guard in guards_for(guards, "output") if not is_async(guard)]

    def mask(value: Any) -> Any:
        if isinstance(value, str):
            text = cleaned(quick, value)
            return "[blocked]" if text is None else value if text == value else text
        if isinstance(value, Message):
            text, metadata = mask(value.content), mask(value.metadata)
            if text is value.content and metadata == value.metadata:
                return value
            return replace(value, content=text, metadata=metadata, parsed=None)
        if isinstance(value, dict):
            return {key if str(key).isidentifier() else mask(key): mask(item) for key, item in value.items()}
        return [mask(item) for item in value] if isinstance(value, list) else value

    return mask(value) if quick else value


def guard_stream(sink: Sink, guards: Sequence[Guard]) -> Sink:
    """A sink that passes on only what the output guards allow.

    It wraps the stream of everything inside the guarded agent or pattern. Each speaker (`step_id`)
    ends with a `stage_complete` chunk that holds its whole answer.
    """
    guards = guards_for(guards, "output")
    return _GuardedSink(sink, guards) if guards else sink


class _GuardedSink:
    def __init__(self, sink: Sink, guards: Sequence[Guard]) -> None:
        self._sink, self._guards = sink, guards
        self._can_check = not any(map(is_async, guards))  # a sink cannot wait
        owner = current.get()
        self._owner_id = owner.id if owner else None
        self._open: dict[tuple[str, str], StreamFilter] = {}

    def __call__(self, chunk: StreamChunk) -> None:
        kind = chunk.chunk_type
        if kind in ("text", "reasoning"):
            if self._can_check:
                key = (chunk.step_id, kind)
                if key not in self._open:
                    self._open[key] = StreamFilter(self._guards)
                if fresh := self._open[key].feed(chunk.content):
                    self._sink(replace(chunk, content=fresh))
            return
        if kind == "stage_complete":
            # The guarded agent's own answer has passed already; a second pass could change it again.
            answer = chunk.content if chunk.step_id == self._owner_id else self._clean(chunk.content)
            self._end_turn(chunk, answer)
            if answer is not None:
                self._sink(replace(chunk, content=answer))
            return
        if kind == "restart":
            self._open.pop((chunk.step_id, "text"), None)
            self._open.pop((chunk.step_id, "reasoning"), None)
        elif kind in ("tool_call", "tool_result"):
            self._end_turn(chunk, None)
        content = self._clean(chunk.content) if chunk.content else ""
        self._sink(replace(chunk, content=content or "", metadata=self._safe(chunk.metadata)))

    def _clean(self, text: str) -> str | None:
        return cleaned(self._guards, text) if self._can_check else None

    def _safe(self, metadata: dict[str, Any]) -> dict[str, Any]:
        """Without the entries, such as a graph's state, that hold something a guard would remove."""
        return {
            key: value
            for key, value in metadata.items()
            if key in _LABELS or self._clean(str(value)) == str(value)
        }

    def _end_turn(self, end: StreamChunk, answer: str | None) -> None:
        """Send what was held back of this speaker's reasoning and text."""
        for kind in ("reasoning", "text"):
            held = self._open.pop((end.step_id, kind), None)
            whole = answer if kind == "text" else None
            if whole is None and held is not None:
                whole = self._clean(held.text)
            if whole is None:
                continue
            rest = whole if held is None else held.rest_of(whole)
            if rest is None:  # a guard understated its lookback
                self._sink(
                    StreamChunk("A guard changed the text.", end.agent_name, "restart", {}, end.step_id)
                )
                rest = whole
            if rest:
                self._sink(StreamChunk(rest, end.agent_name, kind, {}, end.step_id))
