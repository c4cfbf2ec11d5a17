"""Taking down how a call ended, and acting that out again. Recordings and drills share this.

Only the innermost call is replaced: a model's `respond`, a tool's `invoke`. So prices, budgets,
streams, guards, approvals and intents work in a playback as they did the first time.
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import Any

from stretto_protocols import (
    PLAIN,
    Codec,
    Emit,
    ModelReply,
    ModelRequest,
    ModelStep,
    Step,
    current_scope,
    decode_failure,
    describe,
    encode_failure,
)

#: `result`, `error` or `cancelled`, as JSON data; and `chunks`, if a model streamed.
Outcome = dict[str, Any]
Keep = Callable[[Outcome], object]
#: Which tools run for real: all, none, or these.
ToolChoice = bool | Collection[str]


@dataclass(eq=False)
class _StandIn:
    """An object with one method replaced. It equals the original, since a run keeps state by model."""

    _original: Any

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __eq__(self, other: object) -> bool:
        return bool(self._original == getattr(other, "_original", other))

    def __hash__(self) -> int:
        return hash(self._original)


def _with_method(original: Any, name: str, method: Callable[..., Any]) -> Any:
    stand_in = _StandIn(original)
    setattr(stand_in, name, method)
    return stand_in


def replace_respond(step: ModelStep, respond: Callable[[ModelRequest, Emit | None], Awaitable[Any]]) -> None:
    step.model = _with_method(step.model, "respond", respond)


def tool_of(step: Any) -> Any:
    """The tool that a step calls. An agent or a pattern that serves as one is part of the flow instead."""
    tool = step.toolbox.tools.get(step.name) if step.kind == "tool" else None
    return tool if getattr(tool, "member", None) is None else None


def replace_invoke(step: Any, invoke: Callable[[dict[str, Any]], Awaitable[Any]]) -> None:
    tool = _with_method(tool_of(step), "invoke", invoke)
    step.toolbox = copy(step.toolbox)
    step.toolbox.tools = {**step.toolbox.tools, step.name: tool}


def is_chosen(choice: ToolChoice, name: str) -> bool:
    if isinstance(choice, bool):
        return choice
    return name == choice if isinstance(choice, str) else name in choice


def where(step: Step[Any]) -> str:
    return f"{step.kind} '{step.name}'" + (f" in '{step.path}'" if step.path else "")


async def take_down(work: Awaitable[Any], keep: Keep, codec: Codec = PLAIN) -> Any:
    try:
        value = await work
    except asyncio.CancelledError:
        scope = current_scope()
        if not (scope and scope.run.stopped_by):  # a pause is not how the call ended
            keep({"cancelled": True})
        raise
    except Exception as error:
        keep({"error": encode_failure(error)})
        raise
    keep({"result": json.loads(describe(codec.encode(value)))})
    return value


def take_down_reply(
    model: Any, request: ModelRequest, emit: Emit | None, keep: Keep
) -> Awaitable[ModelReply]:
    chunks: list[Any] = []

    def listen(text: str, kind: str = "text", /) -> None:
        assert emit is not None
        chunks.append(text if kind == "text" else {kind: text})
        emit(text, kind)

    work = model.respond(request, listen if emit else None)
    return take_down(work, lambda end: keep({**end, "chunks": chunks} if chunks else end), ModelStep.codec)


async def act_out(
    outcome: Outcome, codec: Codec = PLAIN, emit: Emit | None = None, anew: bool = False
) -> Any:
    """With `anew`, a failure is not marked as replayed, so breakers count it and retries back off."""
    if emit:
        for chunk in outcome.get("chunks", ()):
            kind, text = ("text", chunk) if isinstance(chunk, str) else next(iter(chunk.items()))
            emit(text, kind)
    if "error" in outcome:
        raise decode_failure(outcome["error"], replayed=not anew)
    if "cancelled" in outcome:
        await asyncio.Event().wait()  # until the same timeout or race cancels it again
    return codec.decode(json.loads(describe(outcome["result"])))  # a copy, since callers change it


class Order:
    """Has parallel calls, which now take no time, end in the order in which they first ended."""

    #: A call that is overdue by this many seconds is no longer waited for.
    PATIENCE = 0.1

    def __init__(self, ranks: Collection[int]) -> None:
        self._due = dict.fromkeys(sorted(ranks))
        self._waiting: dict[int, asyncio.Event] = {}

    async def turn(self, rank: int) -> None:
        ours = self._waiting[rank] = asyncio.Event()
        try:
            while (first := next(iter(self._due), rank)) < rank:
                with suppress(TimeoutError):
                    async with asyncio.timeout(self.PATIENCE):
                        await ours.wait()
                if first in self._due and first not in self._waiting:
                    for overdue in [each for each in self._due if each < min(self._waiting)]:
                        self.pass_over(overdue)
        finally:
            self._waiting.pop(rank, None)
            self.pass_over(rank)

    def pass_over(self, rank: int) -> None:
        self._due.pop(rank, None)
        if following := self._waiting.get(next(iter(self._due), -1)):
            following.set()
