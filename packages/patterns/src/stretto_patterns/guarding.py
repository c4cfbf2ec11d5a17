"""Applies guardrails to text, tool arguments and streams."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stretto_protocols import Guard, GuardrailError, GuardrailResult, Sink, StreamChunk


def guards_for(guards: Sequence[Guard], stage: str) -> list[Guard]:
    return [guard for guard in guards if stage in getattr(guard, "stages", (stage,))]


async def apply_guards(guards: Sequence[Guard], text: str, stage: str) -> str:
    """The text after each guard of this stage has cleaned it, or `GuardrailError`."""
    for guard in guards_for(guards, stage):
        result = guard.check(text)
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


async def guard_arguments(guards: Sequence[Guard], value: Any) -> Any:
    """A tool call's arguments with each text in them guarded."""
    if isinstance(value, str):
        return await apply_guards(guards, value, "tool_call")
    if isinstance(value, dict):
        return {key: await guard_arguments(guards, item) for key, item in value.items()}
    if isinstance(value, list):
        return [await guard_arguments(guards, item) for item in value]
    return value


def guard_stream(sink: Sink, guards: Sequence[Guard]) -> Sink:
    """A sink that passes on only what the output guards allow.

    It wraps the stream of everything inside the guarded agent or pattern. Each speaker (`step_id`)
    ends with a `stage_complete` chunk that holds its whole answer.
    """
    guards = guards_for(guards, "output")
    if not guards:
        return sink

    def guarded(chunk: StreamChunk) -> None:
        if chunk.chunk_type != "stage_complete":
            return
        text = chunk.content
        for guard in guards:
            if getattr(guard, "lookback", None) is None:
                return
            result = guard.check(text)
            if not isinstance(result, GuardrailResult) or not result.passed:
                return
            text = text if result.sanitized_content is None else result.sanitized_content
        sink(replace(chunk, content=text, chunk_type="text"))
        sink(replace(chunk, content=text))

    return guarded
