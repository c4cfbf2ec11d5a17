"""A bounded queue with a thread behind it, so that a slow destination never slows a run."""

from __future__ import annotations

import atexit
import logging
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable
from contextvars import Context
from time import monotonic
from typing import Any, Generic, TypeVar

from stretto_protocols import ConfigError, scrub

logger = logging.getLogger("stretto")

T = TypeVar("T")

MAX_QUEUE = 10_000
FLUSH_SECONDS = 10.0
_IDLE_SECONDS = 2.0

_outboxes: weakref.WeakSet[Outbox[Any]] = weakref.WeakSet()


class Outbox(Generic[T]):
    """Passes items to `send` in order, in batches that wait up to `linger` seconds to fill.

    What does not fit, and a batch for which `send` raises, is counted in `dropped` and logged.
    """

    def __init__(
        self,
        name: str,
        send: Callable[[list[T]], object],
        max_queue: int,
        batch: int = 512,
        linger: float = 0,
    ) -> None:
        if max_queue < 1:
            raise ConfigError(f"max_queue must be at least 1, not {max_queue}.")
        self.name, self.send, self.max_queue, self.batch, self.linger = name, send, max_queue, batch, linger
        self.dropped = self._reported = 0
        self.closed = False
        self._reset()
        _outboxes.add(self)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._items: deque[T] = deque()
        self._taken = self._done = self._flush_to = 0
        self._serving = False

    def put(self, item: T) -> None:
        with self._changed:
            size = len(self._items)
            if size < self.max_queue and not self.closed:
                self._items.append(item)
                self._taken += 1
                if not self._serving:
                    # An empty context keeps what the destination does out of the run.
                    thread = threading.Thread(None, Context().run, f"stretto-{self.name}", [self._serve])
                    thread.daemon = True
                    thread.start()
                    self._serving = True
                elif size in (0, self.batch):
                    self._changed.notify_all()
                return
        self.drop(1, "it is closed" if self.closed else f"its queue is full (max_queue={self.max_queue})")

    def drop(self, count: int, cause: str) -> None:
        with self._changed:
            self.dropped += count
            # The first loss is logged, and then each tenfold.
            if self.dropped < 10 * self._reported:
                return
            self._reported = self.dropped
        logger.warning("%s has dropped %d so far: %s.", self.name, self._reported, scrub(cause))

    def flush(self, timeout: float = FLUSH_SECONDS) -> bool:
        """Wait for what is queued now. Returns whether it was dealt with in time."""
        with self._changed:
            self._flush_to = target = self._taken
            self._changed.notify_all()
            return self._changed.wait_for(lambda: self._done >= target, timeout)

    def close(self, timeout: float = FLUSH_SECONDS) -> bool:
        if self.closed:
            return self._done >= self._taken
        self.closed = True
        flushed = self.flush(timeout)
        with self._changed:
            self.dropped += len(self._items)
            self._done += len(self._items)
            self._items.clear()
        if self.dropped > self._reported:
            self._reported = self.dropped
            logger.warning("%s dropped %d in all.", self.name, self.dropped)
        return flushed

    def _serve(self) -> None:
        while True:
            with self._changed:
                if not self._changed.wait_for(lambda: self._items, _IDLE_SECONDS):
                    self._serving = False
                    return
                self._changed.wait_for(
                    lambda: self._flush_to > self._done or len(self._items) > self.batch, self.linger
                )
                items = [self._items.popleft() for _ in range(min(self.batch, len(self._items)))]
            try:
                if items:
                    self.send(items)
            except Exception as error:
                self.drop(len(items), f"{type(error).__name__}: {error}")
            with self._changed:
                self._done += len(items)
                self._changed.notify_all()


@atexit.register
def _flush_all() -> None:
    deadline = monotonic() + FLUSH_SECONDS
    for outbox in list(_outboxes):
        outbox.close(max(0.0, deadline - monotonic()))


def _forget_the_parent() -> None:
    for outbox in _outboxes:
        outbox._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parent)
