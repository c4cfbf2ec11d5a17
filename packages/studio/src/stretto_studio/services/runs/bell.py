"""Wakes this process's streams. They look for themselves only for the steps of runs executed elsewhere."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

#: Rung for a change to any run.
ANY_RUN = ""


class Listener:
    def __init__(self) -> None:
        self.rung = asyncio.Event()
        #: Whether something was stored, and not only said.
        self.stored = True

    async def wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.rung.wait()
        self.rung.clear()


class Bell:
    def __init__(self) -> None:
        self._listeners: dict[str, set[Listener]] = {}
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def followed(self) -> int:
        """How many runs have a listener."""
        return len(self._listeners)

    @contextmanager
    def listening(self, run_id: str) -> Iterator[Listener]:
        self._loop = asyncio.get_running_loop()
        self._listeners.setdefault(run_id, set()).add(listener := Listener())
        try:
            yield listener
        finally:
            self._listeners[run_id].remove(listener)
            if not self._listeners[run_id]:
                del self._listeners[run_id]

    def ring(self, run_id: str, stored: bool = True) -> None:
        for listener in self._listeners.get(run_id, ()):
            listener.stored |= stored
            listener.rung.set()

    def ring_from_thread(self, run_ids: Iterable[str]) -> None:
        for run_id in run_ids:
            if run_id in self._listeners and self._loop and not self._loop.is_closed():
                self._loop.call_soon_threadsafe(self.ring, run_id)
