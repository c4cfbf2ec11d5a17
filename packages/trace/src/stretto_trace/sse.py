"""Events as a Server-Sent Events stream, for any web framework."""

from __future__ import annotations

import asyncio
import os
import threading
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import suppress
from itertools import islice
from typing import ClassVar

from stretto_protocols import ConfigError, TraceEvent
from stretto_trace.bus import TraceEventBus
from stretto_trace.serialize import event_to_json

_BATCH = 100


class SSEStream:
    """Keeps the latest events of a bus, and streams them to any number of clients.

    All clients read one buffer, of at most `max_events` and `max_chars`, so a slow one costs nothing.
    One that falls off its end gets a `gap` event, with the number that it missed.
    """

    HEADERS: ClassVar[dict[str, str]] = {
        "Content-Type": "text/event-stream; charset=utf-8",
        "Cache-Control": "no-cache",
        "X-Accel-Buffering": "no",
    }

    def __init__(
        self,
        bus: TraceEventBus,
        *,
        max_events: int = 10_000,
        max_chars: int = 16_000_000,
        heartbeat_seconds: float = 15.0,
        include_content: bool = False,
    ) -> None:
        if max_events < 1 or max_chars < 1 or not heartbeat_seconds > 0:
            raise ConfigError("max_events, max_chars and heartbeat_seconds must be above zero.")
        self.max_events, self.max_chars = max_events, max_chars
        self.heartbeat_seconds, self.include_content = heartbeat_seconds, include_content
        # In each id, so that an id from before a restart is not taken for one of ours.
        self._epoch = os.urandom(4).hex()
        self._frames: deque[tuple[str | None, str]] = deque()
        self._count = self._chars = 0
        self._waiters: set[asyncio.Future[None]] = set()
        self._lock = threading.Lock()
        self._closed = False
        self._bus, self._subscription = bus, bus.subscribe(self._add)

    async def frames(
        self, last_event_id: str | None = None, *, run_id: str | None = None
    ) -> AsyncGenerator[str, None]:
        """The body of a response: what is buffered after `last_event_id`, then events as they happen."""
        loop = asyncio.get_running_loop()
        position = self._position(last_event_id)
        heartbeat = loop.time() + self.heartbeat_seconds
        while True:
            more: asyncio.Future[None] = loop.create_future()
            with self._lock:
                missed = max(0, self._count - len(self._frames) - position)
                position += missed
                start = len(self._frames) - (self._count - position)
                batch = list(islice(self._frames, start, start + _BATCH)) if position < self._count else []
                position += len(batch)
                if not batch:
                    if self._closed:
                        return
                    self._waiters.add(more)
            frames = [frame for run, frame in batch if run_id in (None, run)]
            if missed:
                frames.insert(0, f'event: gap\ndata: {{"missed":{missed}}}\n\n')
            if not batch:
                try:
                    await asyncio.wait([more], timeout=heartbeat - loop.time())
                finally:
                    self._waiters.discard(more)
            if not frames and loop.time() >= heartbeat:
                frames = [": heartbeat\n\n"]
            for frame in frames:
                yield frame
                heartbeat = loop.time() + self.heartbeat_seconds

    def close(self) -> None:
        """Leave the bus. Each client's stream ends after what is buffered."""
        self._bus.unsubscribe(self._subscription)
        with self._lock:
            self._closed = True
            self._wake()

    def _position(self, last_event_id: str | None) -> int:
        epoch, _, number = (last_event_id or "").partition("-")
        if epoch == self._epoch and number.isdecimal() and len(number) < 20:
            return min(int(number), self._count)
        return 0

    def _add(self, event: TraceEvent) -> None:
        data = event_to_json(event, self.include_content)
        with self._lock:
            self._count += 1
            frame = f"id: {self._epoch}-{self._count}\ndata: {data}\n\n"
            self._frames.append((event.run_id, frame))
            self._chars += len(frame)
            while len(self._frames) > 1 and (
                len(self._frames) > self.max_events or self._chars > self.max_chars
            ):
                self._chars -= len(self._frames.popleft()[1])
            self._wake()

    def _wake(self) -> None:
        waiters, self._waiters = self._waiters.copy(), set()
        for waiter in waiters:
            with suppress(RuntimeError):  # the client's loop has closed
                waiter.get_loop().call_soon_threadsafe(waiter.set_result, None)
