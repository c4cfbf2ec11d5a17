"""Turns a stream of events into a tree of spans."""

from __future__ import annotations

import asyncio
import threading
from contextvars import Token
from dataclasses import dataclass
from typing import Any, NamedTuple

from opentelemetry import context, trace
from opentelemetry.trace import Span, SpanKind, StatusCode, TracerProvider

from stretto_protocols import Run, TraceEvent, current_scope
from stretto_trace.serialize import clean, event_to_dict
from stretto_trace.spans.attributes import A, Attributes, as_attributes, details, opening

MAX_OPEN_SPANS = 100_000

_CURRENT = context.create_key("stretto")


class _Current(NamedTuple):
    """The span that a builder made current, for which event, and the application's span behind it."""

    span: Span
    event: TraceEvent
    outer: Span


@dataclass(slots=True)
class _Open:
    kind: str
    span: Span
    outer: Span
    task: object = None
    token: Token[context.Context] | None = None


class SpanBuilder:
    """A trace bus. A step is a span; any other event is an event on the span in which it happened.

    With `set_current`, the application's own spans inside a tool or a stage become its children.
    """

    def __init__(
        self, provider: TracerProvider | None, include_content: bool, set_current: bool = True
    ) -> None:
        self.tracer = trace.get_tracer("stretto", tracer_provider=provider)
        self.include_content, self.set_current = include_content, set_current
        self._open: dict[tuple[object, str | None], _Open] = {}
        self._lock = threading.Lock()

    def emit(self, event: TraceEvent) -> None:
        scope = current_scope()
        # Events may also be read from a file. Live, the run tells apart two that have one id.
        run = scope.run if scope and scope.run.id == event.run_id else None
        key = (run or event.run_id, event.step_id)
        own, parent = self._open.get(key), self._open.get((key[0], event.parent_id))
        data = event_to_dict(event, include_content=self.include_content)
        kind, _, edge = data["event_type"].rpartition("_")
        if edge == "start" and (own is None or own.kind == kind):
            if event.step_id is not None:  # or else its end event alone makes the span
                self._keep(key, self._start(kind, data, event.timestamp, parent, run), event, run)
        elif edge in ("end", "error") and own and own.kind == kind:
            with self._lock:
                self._open.pop(key, None)
            self._end(own, data, edge == "error")
        elif host := own or parent:
            payload = data["payload"]
            host.span.add_event(data["event_type"], as_attributes(payload), _nanoseconds(event.timestamp))
            host.span.set_attributes(as_attributes(details(data["event_type"], payload)))
        else:
            kind = kind if edge in ("end", "error") else data["event_type"]
            began = event.timestamp - (data["payload"].get("duration_seconds") or 0)
            alone = self._start(kind, data, began, None, run)
            alone.span.add_event(
                data["event_type"], as_attributes(data["payload"]), _nanoseconds(event.timestamp)
            )
            self._end(alone, data, edge == "error")

    def abandon(self) -> None:
        """End the spans whose end event never came."""
        with self._lock:
            unfinished, self._open = self._open, {}
        for each in reversed(unfinished.values()):
            _abandon(each)

    def _extend(self, kind: str, attributes: Attributes, payload: dict[str, Any]) -> Attributes:
        """For a backend that has attributes of its own."""
        return attributes

    def _start(
        self, kind: str, data: dict[str, Any], at: float, parent: _Open | None, run: Run | None
    ) -> _Open:
        outer = trace.get_current_span()
        current = context.get_value(_CURRENT)
        if isinstance(current, _Current) and current.span is outer:
            outer = current.outer
        # A span that the application opened inside the parent lies between the two.
        above = parent.span if parent and (outer is parent.outer or not self.set_current) else outer
        name, attributes = opening(kind, data)
        if run:
            attributes["gen_ai.conversation.id"] = run.thread and clean(run.thread)
            attributes["user.id"] = run.user and clean(run.user)
        attributes = self._extend(kind, attributes | details(kind, data["payload"]), data["payload"])
        span = self.tracer.start_span(
            name,
            trace.set_span_in_context(above),
            SpanKind.CLIENT if kind == "model" else SpanKind.INTERNAL,
            as_attributes(attributes),
            start_time=_nanoseconds(at),
        )
        return _Open(kind, span, outer)

    def _keep(
        self, key: tuple[object, str | None], opened: _Open, event: TraceEvent, run: Run | None
    ) -> None:
        with self._lock:
            lost = self._open.pop(key, None)
            if len(self._open) >= MAX_OPEN_SPANS:
                lost = self._open.pop(next(iter(self._open)))
            self._open[key] = opened
        if lost:
            _abandon(lost)
        current = context.get_value(_CURRENT)
        # Only one builder may do this for an event: they would undo it in the wrong order.
        if self.set_current and run and not (isinstance(current, _Current) and current.event is event):
            opened.task = _task()
            marked = context.set_value(_CURRENT, _Current(opened.span, event, opened.outer))
            opened.token = context.attach(trace.set_span_in_context(opened.span, marked))

    def _end(self, opened: _Open, data: dict[str, Any], failed: bool) -> None:
        if opened.token and opened.task is _task():
            context.detach(opened.token)
        payload = data["payload"]
        attributes = details(opened.kind, payload)
        attributes[A.STATUS] = payload.get("status")
        if (seconds := payload.get("duration_seconds")) is not None:
            attributes[A.EXEC_DURATION_MS] = seconds * 1000
        if failed or payload.get("status") == "error" or payload.get("is_error"):
            kind = payload.get("error_type") or ("tool_error" if payload.get("is_error") else "_OTHER")
            attributes["error.type"] = kind
            opened.span.set_status(StatusCode.ERROR, str(payload.get("error") or kind))
        opened.span.set_attributes(as_attributes(self._extend(opened.kind, attributes, payload)))
        opened.span.end(_nanoseconds(data["timestamp"]))


def _abandon(opened: _Open) -> None:
    opened.span.set_attribute(A.STATUS, "abandoned")
    opened.span.end()


def _task() -> object:
    return asyncio._get_running_loop() and asyncio.current_task()


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
