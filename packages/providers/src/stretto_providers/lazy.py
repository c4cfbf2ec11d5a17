"""Slow imports, kept off the event loop."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Generic, TypeVar

T = TypeVar("T")

# The SDKs share dependencies, and two threads that import one at once can see it half made.
_importing = threading.RLock()


class Lazy(Generic[T]):
    """A value that is built once, when first needed, by any thread or loop."""

    def __init__(self, build: Callable[[], T]) -> None:
        self._build = build
        self._value: list[T] = []
        self._loading: Future[None] | None = None

    def get(self) -> T:
        if not self._value:
            with _importing:
                if not self._value:
                    self._value.append(self._build())
        return self._value[0]

    async def load(self) -> T:
        """Like `get`, but other tasks keep running meanwhile."""
        if not self._value:
            # One thread for all who wait: a fan-out would fill asyncio's pool, which also resolves names.
            if (done := self._loading) is None:
                self._loading = done = Future()
                done.set_running_or_notify_cancel()  # so that one waiter's cancel is not everyone's
                threading.Thread(target=self._preload, args=(done,), name="stretto-import").start()
            await asyncio.wrap_future(done)
        return self.get()

    def _preload(self, done: Future[None]) -> None:
        try:
            with suppress(Exception):  # `get` fails again, and gives each caller an error of its own
                self.get()
        finally:
            self._loading = None
            done.set_result(None)
