"""Slow imports, kept off the event loop."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

# The SDKs share dependencies, and two threads that import one at once can see it half made.
_importing = threading.RLock()


class Lazy(Generic[T]):
    """A value that is built once, when first needed, by any thread or loop."""

    def __init__(self, build: Callable[[], T]) -> None:
        self._build = build
        self._value: list[T] = []

    def get(self) -> T:
        if not self._value:
            with _importing:
                if not self._value:
                    self._value.append(self._build())
        return self._value[0]

    async def load(self) -> T:
        """Like `get`, but other tasks keep running meanwhile."""
        return self._value[0] if self._value else await asyncio.to_thread(self.get)
