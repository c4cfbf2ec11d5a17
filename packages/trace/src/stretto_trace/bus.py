"""Hands each event of a run to its subscribers."""

from __future__ import annotations

import asyncio
import contextvars
import logging
import threading
from collections.abc import Awaitable, Callable, Iterable
from inspect import isawaitable, iscoroutine
from typing import Any, NamedTuple

from stretto_protocols import ConfigError, TraceEvent, current_scope, is_async
from stretto_trace.exporters.base import BackgroundExporter, QueuedExporter, TraceExporter
from stretto_trace.outbox import FLUSH_SECONDS

logger = logging.getLogger("stretto")

Callback = Callable[[TraceEvent], Any]


class _Subscription(NamedTuple):
    callback: Callback
    types: frozenset[str] | None
    id: str
    #: What was subscribed; for an exporter, its `export_event`.
    given: Callback


class TraceEventBus:
    """Passes events to its subscribers. One that raises is logged, and the others still get the event.

    A function is called at once, inside the run. An exporter gets a queue and a thread. An async
    function gets a task; beyond `max_pending` unfinished tasks its events are counted in `dropped`.
    """

    def __init__(
        self, exporters: Iterable[TraceExporter | Callback] = (), *, max_pending: int = 10_000
    ) -> None:
        self.max_pending = max_pending
        self.dropped = 0
        # Replaced, never changed, so that emitting needs no lock.
        self._subscriptions: tuple[_Subscription, ...] = ()
        self._lock = threading.Lock()
        self._serial = 0
        self._tasks: set[asyncio.Task[None]] = set()
        for exporter in exporters:
            self.subscribe(exporter)

    def subscribe(self, callback: TraceExporter | Callback) -> str:
        """Receive every event. Returns an id for `unsubscribe`."""
        return self._add(callback, None)

    def subscribe_filter(self, types: str | Iterable[str], callback: TraceExporter | Callback) -> str:
        """Receive the events of these types."""
        return self._add(callback, frozenset([types] if isinstance(types, str) else types))

    def unsubscribe(self, subscription: str | TraceExporter | Callback) -> bool:
        """Remove a subscription by its id or its subscriber. Returns whether there was one."""
        target = getattr(subscription, "export_event", subscription)
        with self._lock:
            before = self._subscriptions
            self._subscriptions = tuple(each for each in before if target not in (each.id, each.given))
            return len(self._subscriptions) < len(before)

    def emit(self, event: TraceEvent) -> None:
        for callback, types, _, _ in self._subscriptions:
            if types is None or event.event_type in types:
                try:
                    result = callback(event)
                    if result is not None and isawaitable(result):
                        self._start(result, event)
                except Exception:
                    _log_failure(event)

    async def emit_async(self, event: TraceEvent) -> None:
        """Like `emit`, but waits for each async subscriber."""
        for callback, types, _, _ in self._subscriptions:
            if types is None or event.event_type in types:
                try:
                    if isawaitable(result := callback(event)):
                        await result
                except Exception:
                    _log_failure(event)

    async def drain(self) -> None:
        """Wait for the async subscribers that `emit` started on this event loop."""
        loop = asyncio.get_running_loop()
        if tasks := [task for task in self._tasks.copy() if task.get_loop() is loop]:
            await asyncio.wait(tasks)

    def flush(self, timeout: float = FLUSH_SECONDS) -> bool:
        """Block until its exporters have sent what they hold. False if one takes longer than `timeout`."""
        flushed = [exporter.flush(timeout) for exporter in self._exporters()]
        return all(flushed)

    def close(self) -> None:
        """Flush its exporters and shut them down."""
        for exporter in self._exporters():
            exporter.shutdown()

    def _exporters(self) -> list[QueuedExporter]:
        owners = [getattr(each.callback, "__self__", None) for each in self._subscriptions]
        return [owner for owner in owners if isinstance(owner, QueuedExporter)]

    def _add(self, subscriber: object, types: frozenset[str] | None) -> str:
        callback = getattr(subscriber, "export_event", subscriber)
        if isinstance(subscriber, type) or not callable(callback):
            raise ConfigError(f"A subscriber is a function or an exporter object, not {subscriber!r:.80}.")
        given = callback
        if isinstance(subscriber, TraceExporter) and not (
            isinstance(subscriber, QueuedExporter) or is_async(given)
        ):
            callback = BackgroundExporter(subscriber).export_event
        with self._lock:
            self._serial += 1
            subscription = _Subscription(callback, types, f"subscription-{self._serial}", given)
            self._subscriptions += (subscription,)
        return subscription.id

    def _start(self, work: Awaitable[Any], event: TraceEvent) -> None:
        # A sync tool emits from a thread that has no loop.
        scope = current_scope()
        loop = asyncio._get_running_loop() or (scope and scope.run.loop)
        if loop and len(self._tasks) < self.max_pending:
            # An empty context keeps what the subscriber does out of the run.
            if loop is asyncio._get_running_loop():
                contextvars.Context().run(self._spawn, work, event)
            else:
                loop.call_soon_threadsafe(self._spawn, work, event, context=contextvars.Context())
            return
        if iscoroutine(work):
            work.close()
        self.dropped += 1
        if self.dropped == 1:
            cause = f"max_pending={self.max_pending} are unfinished" if loop else "no event loop is running"
            logger.warning("Events for an async subscriber are being dropped: %s.", cause)

    def _spawn(self, work: Awaitable[Any], event: TraceEvent) -> None:
        task = asyncio.create_task(_finish(work, event))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


async def _finish(work: Awaitable[Any], event: TraceEvent) -> None:
    try:
        await work
    except Exception:
        _log_failure(event)


def _log_failure(event: TraceEvent) -> None:
    logger.exception("A subscriber failed on %s; the run goes on.", event.event_type)
