"""A log of model calls, to read, save and load."""

from __future__ import annotations

import json
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import time
from typing import Any, Protocol, TypeVar

from stretto_protocols import (
    Interceptor,
    LimitExceededError,
    Message,
    ModelStep,
    Step,
    TraceBus,
    TraceEvent,
    current_scope,
    describe,
)
from stretto_protocols.scope import logger
from stretto_trace.recording.file import Masker, RecordingError

VERSION = 1


class _Flow(Protocol):
    def add_interceptor(self, interceptor: Interceptor, /) -> Any: ...


F = TypeVar("F", bound=_Flow)


@dataclass(slots=True)
class RecordEntry:
    """`event_type` is `pattern_start`, `llm_call`, `tool_call` or `pattern_end`."""

    event_type: str
    agent_name: str = ""
    messages_in: list[dict[str, Any]] = field(default_factory=list)
    response: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    timestamp: float = field(default_factory=time)


class _OnNewOrGiven:
    """As a class method, `recorder.load(path)` would leave `recorder` empty and say nothing."""

    def __init__(self, method: Callable[[Recorder, str | os.PathLike[str]], Recorder]) -> None:
        self._method = method

    def __get__(self, given: Recorder | None, kind: type[Recorder]) -> Callable[..., Recorder]:
        return lambda path: self._method(kind() if given is None else given, path)


class Recorder:
    """Keeps the calls that it is told of, or those of the flows that it is attached to.

    It can be iterated and indexed like its `entries`. For tests that run offline, use `Recording`.
    """

    def __init__(self, event_bus: TraceBus | None = None, *, max_entries: int = 100_000) -> None:
        self.entries: list[RecordEntry] = []
        self.event_bus, self.max_entries = event_bus, max_entries
        self._pattern = ""

    @property
    def llm_calls(self) -> list[RecordEntry]:
        return [entry for entry in self.entries if entry.event_type == "llm_call"]

    def attach(self, flow: F) -> F:
        """Record each model and tool call inside an agent or a pattern. Returns the flow."""
        flow.add_interceptor(self)
        return flow

    def start(self, pattern: str) -> None:
        self._pattern = pattern
        self._add(RecordEntry("pattern_start", metadata={"pattern_type": pattern}))

    def record_llm_call(
        self,
        agent_name: str,
        messages: str | Sequence[Message | Mapping[str, Any] | str],
        response: str | Message,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        text = response.content if isinstance(response, Message) else response
        sent = [_as_data(message) for message in ([messages] if isinstance(messages, str) else messages)]
        entry = RecordEntry("llm_call", agent_name, sent, text, dict(metadata or {}))
        self._add(entry)
        if self.event_bus is None:
            return
        payload = {"agent_name": agent_name, "response": text, "metadata": entry.metadata}
        event = TraceEvent("llm_call", agent_name, self._pattern, Masker(None).data(payload))
        if scope := current_scope():
            event.run_id, event.step_id = scope.run.id, scope.id
            _, pattern, event.parent_id = scope.place()
            event.pattern_type = pattern or self._pattern
        try:
            self.event_bus.emit(event)
        except Exception:
            logger.exception("A trace bus failed on llm_call; the run goes on.")

    def end(self, output: str) -> None:
        self._add(RecordEntry("pattern_end", response=output, metadata={"pattern_type": self._pattern}))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one line of JSON for each entry, without secrets."""
        mask = Masker(None)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with open(path, "w", encoding="utf-8", errors="backslashreplace", opener=_open_private) as file:
            for entry in self.entries:
                file.write(describe({"version": VERSION, **mask.data(json.loads(describe(entry)))}) + "\n")

    @_OnNewOrGiven
    def load(self, path: str | os.PathLike[str]) -> Recorder:
        """This recorder, now with the saved entries; or called on the class, a new one."""
        entries = []
        for number, line in enumerate(Path(path).read_bytes().splitlines(), 1):
            try:
                data = json.loads(line)
                if (version := data.pop("version")) != VERSION:
                    raise ValueError(f"it has version {version}, and this release reads {VERSION}")
                entries.append(RecordEntry(**data))
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                raise RecordingError(f"Line {number} of {path} is no entry of a Recorder: {error}.") from None
        self.entries = entries
        return self

    def __iter__(self) -> Iterator[RecordEntry]:
        return iter(self.entries)

    def __getitem__(self, index: int) -> RecordEntry:
        return self.entries[index]

    def __len__(self) -> int:
        return len(self.entries)

    def __bool__(self) -> bool:
        return True

    async def intercept(self, step: Step[Any], proceed: Callable[[], Awaitable[Any]], /) -> Any:
        if step.kind not in ("model", "tool"):
            return await proceed()
        self._make_room()  # before the call, so that no paid answer or side effect is lost
        value = await proceed()
        agent, metadata = step.place()[0], {"run_id": step.run.id, step.kind: step.name}
        if isinstance(step, ModelStep):
            if calls := value.message.tool_calls:
                metadata["tool_calls"] = json.loads(describe(calls))
            metadata |= {"usage": value.usage.to_dict(), "finish_reason": value.finish_reason}
            self.record_llm_call(agent, step.request.messages, value.message, metadata)
        else:
            metadata |= {"arguments": step.shown_input(), "is_error": value.get("is_error", False)}
            self.entries.append(RecordEntry("tool_call", agent, [], value["content"], metadata))
        return value

    def _add(self, entry: RecordEntry) -> None:
        if not isinstance(current_scope(), ModelStep):
            self._make_room()
        self.entries.append(entry)

    def _make_room(self) -> None:
        if len(self.entries) >= self.max_entries:
            raise LimitExceededError(
                f"The Recorder holds max_entries={self.max_entries}. Clear its entries, or raise that.",
                "max_entries",
            )


def _as_data(message: Message | Mapping[str, Any] | str) -> dict[str, Any]:
    if isinstance(message, str):
        message = Message.user(message)
    return message.derived("recorded", Message.to_dict) if isinstance(message, Message) else dict(message)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
