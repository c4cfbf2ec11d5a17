"""Hands each event of a run to its subscribers."""

from __future__ import annotations

import asyncio
import contextvars
import logging
import threading
from collections.abc import Awaitable, Callable, Iterable
from inspect import isawaitable, iscoroutine
from typing import Any, NamedTuple, Protocol, runtime_checkable

from stretto_protocols import ConfigError, TraceEvent, current_scope

logger = logging.getLogger("stretto")

Callback = Callable[[TraceEvent], Any]


@runtime_checkable
class TraceExporter(Protocol):
    """Takes events somewhere. It is called inside the run, so it must return quickly."""

    def export_event(self, event: TraceEvent, /) -> None: ...


class _Subscription(NamedTuple):
    id: str
    callback: Callback
    types: frozenset[str] | None


class TraceEventBus:
    """Calls its subscribers, which are functions or exporters, in the order in which they subscribed.

    One that raises is logged, and the others still get the event. An async one runs in a task of its
    own; beyond `max_pending` unfinished tasks its events are dropped, and counted in `dropped`.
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
            self._subscriptions = tuple(each for each in before if target not in (each.id, each.callback))
            return len(self._subscriptions) < len(before)

    def emit(self, event: TraceEvent) -> None:
        for _, callback, types in self._subscriptions:
            if types is None or event.event_type in types:
                try:
                    result = callback(event)
                    if result is not None and isawaitable(result):
                        self._start(result, event)
                except Exception:
                    _log_failure(event)

    async def emit_async(self, event: TraceEvent) -> None:
        """Like `emit`, but waits for each async subscriber."""
        for _, callback, types in self._subscriptions:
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

    def _add(self, subscriber: object, types: frozenset[str] | None) -> str:
        callback = getattr(subscriber, "export_event", subscriber)
        if isinstance(subscriber, type) or not callable(callback):
            raise ConfigError(f"A subscriber is a function or an exporter object, not {subscriber!r:.80}.")
        with self._lock:
            self._serial += 1
            subscription = _Subscription(f"subscription-{self._serial}", callback, types)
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
