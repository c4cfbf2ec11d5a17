"""What a run is saying and doing between its stored steps.

It is a state and no queue. A reader gets what differs from what it has, so a slow one costs nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice
from typing import Any

from stretto_protocols import StreamChunk, TraceEvent

#: Beyond these, a stream leaves the rest to the stored steps.
_MESSAGE_CHARS, _FINISHED_MESSAGES, _SHOWN = 200_000, 100, 500
_SCOPES = frozenset({"pattern", "agent", "function", "model", "tool", "step", "question"})


class Live:
    """A run's trace bus and the sink of its stream. Text comes only from the stream, which guards filter."""

    def __init__(self, changed: Callable[[], object]) -> None:
        self._changed = changed
        self.version = 0
        self.over = False
        #: By id, each as [agent, text, reasoning].
        self._messages: dict[str, list[str]] = {}
        self._finished: dict[str, None] = {}
        #: How many messages each speaker has ended with a tool call.
        self._turns: dict[str, int] = {}
        self._active: dict[str | None, dict[str, Any]] = {}

    @property
    def tools(self) -> int:
        """How many calls are under way."""
        return sum(each["kind"] == "tool" for each in self._active.values())

    def emit(self, event: TraceEvent) -> None:
        kind, _, edge = event.event_type.rpartition("_")
        if kind not in _SCOPES:
            return
        if edge == "start":
            payload, parent = event.payload, self._active.get(event.parent_id)
            self._active[event.step_id] = {
                "id": event.step_id,
                "kind": kind,
                "name": payload.get("tool")
                or payload.get("model")
                or payload.get("name")
                or event.agent_name,
                "path": [*parent["path"], parent["name"]] if parent else [],
                "started": event.timestamp,
            }
        elif edge == "end":
            self._active.pop(event.step_id, None)
            self._finish(event.step_id or "")
            self._turns.pop(event.step_id or "", None)
        self._touch()

    def hear(self, chunk: StreamChunk) -> None:
        kind, speaker = chunk.chunk_type, chunk.step_id
        name = self._name(speaker)
        if kind in ("text", "reasoning"):
            message, place = self._messages.setdefault(name, [chunk.agent_name, "", ""]), 1 + (kind != "text")
            if len(message[place]) < _MESSAGE_CHARS:
                message[place] += chunk.content[:_MESSAGE_CHARS]
        elif kind == "restart" and name in self._messages:
            self._messages[name][1:] = "", ""
        elif kind == "stage_complete" and name in self._messages:
            self._messages[name][1] = chunk.content[:_MESSAGE_CHARS]
        elif kind == "tool_result":
            self._finish(speaker)
            self._turns[speaker] = self._turns.get(speaker, 0) + 1
        self._touch()

    def end(self) -> None:
        self.over = True
        self._active.clear()
        self._touch()

    def snapshot(self) -> dict[str, Any]:
        """JSON data that later changes leave as it is."""
        return {
            "messages": {name: message[:] for name, message in islice(self._messages.items(), _SHOWN)},
            "active": list(islice(self._active.values(), _SHOWN)),
            "over": self.over,
        }

    def _name(self, speaker: str) -> str:
        return f"{speaker}#{self._turns.get(speaker, 0)}"

    def _finish(self, speaker: str) -> None:
        if (name := self._name(speaker)) in self._messages:
            self._finished[name] = None
            if len(self._finished) > _FINISHED_MESSAGES:
                oldest = next(iter(self._finished))
                del self._finished[oldest], self._messages[oldest]

    def _touch(self) -> None:
        self.version += 1
        self._changed()
