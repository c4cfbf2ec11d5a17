"""Client-side limits on one provider, shared by every run, thread and event loop that uses it."""

from __future__ import annotations

import asyncio
import threading
import time
from collections import OrderedDict
from contextlib import suppress

from stretto_protocols import ConfigError


def require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not (isinstance(value, int | float) and value > 0):
            raise ConfigError(f"{name} must be a number above zero, not {value!r}.")


class RunningAverage:
    """Leans to the latest values: the newest makes up three tenths."""

    value: float | None = None

    def add(self, newest: float) -> None:
        self.value = newest if self.value is None else self.value + 0.3 * (newest - self.value)


class _Bucket:
    """An allowance per minute that refills evenly, and saves up at most one second's worth."""

    def __init__(self, per_minute: float) -> None:
        self._seconds_each = 60 / per_minute
        self._burst = max(0.0, 1 - self._seconds_each)
        self._paid_until = 0.0

    @property
    def opens_at(self) -> float:
        return self._paid_until - self._burst

    def spend(self, amount: float, now: float) -> None:
        self._paid_until = max(self._paid_until, now) + amount * self._seconds_each


class _Slots:
    """A first-come, first-served semaphore that, unlike asyncio's, belongs to no one loop."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._lock = threading.Lock()
        self._waiters: OrderedDict[asyncio.Future[None], None] = OrderedDict()

    async def acquire(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            waiter = asyncio.get_running_loop().create_future()
            self._waiters[waiter] = None
        try:
            await waiter
        except asyncio.CancelledError:
            with self._lock:
                was_handed_slot = self._waiters.pop(waiter, True)
            if was_handed_slot:
                self.release()
            raise

    def release(self) -> None:
        with self._lock:
            while self._waiters:
                waiter, _ = self._waiters.popitem(last=False)
                with suppress(RuntimeError):  # its loop is closed
                    waiter.get_loop().call_soon_threadsafe(_wake, waiter)
                    return
            self._free += 1


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


class Limiter:
    def __init__(
        self, max_concurrency: int | None, requests_per_minute: float | None, tokens_per_minute: float | None
    ) -> None:
        require_positive(
            max_concurrency=max_concurrency,
            requests_per_minute=requests_per_minute,
            tokens_per_minute=tokens_per_minute,
        )
        if max_concurrency is not None and not isinstance(max_concurrency, int):
            raise ConfigError(f"max_concurrency must be a whole number, not {max_concurrency!r}.")
        self._slots = _Slots(max_concurrency) if max_concurrency else None
        self._requests = _Bucket(requests_per_minute) if requests_per_minute else None
        self._tokens = _Bucket(tokens_per_minute) if tokens_per_minute else None
        # Only the first in line watches the clock, so a long queue costs nothing while it waits.
        self._line = _Slots(1)
        self._paused_until = 0.0

    @property
    def counts_tokens(self) -> bool:
        return self._tokens is not None

    def pause(self, seconds: float) -> None:
        """Hold back every call, as the server asked."""
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    async def acquire(self, tokens: int) -> None:
        if self._slots:
            await self._slots.acquire()
        try:
            if self._requests or self._tokens or self._paused_until > time.monotonic():
                await self._wait_for_allowance(tokens)
        except BaseException:
            self.release(0)
            raise

    def release(self, more_tokens: int) -> None:
        """End a call that used `more_tokens` than were expected of it."""
        if self._tokens and more_tokens:
            self._tokens.spend(more_tokens, time.monotonic())
        if self._slots:
            self._slots.release()

    async def _wait_for_allowance(self, tokens: int) -> None:
        costs = [(bucket, cost) for bucket, cost in ((self._requests, 1), (self._tokens, tokens)) if bucket]
        await self._line.acquire()
        try:
            while (at := max([self._paused_until, *[b.opens_at for b, _ in costs]])) > time.monotonic():
                await asyncio.sleep(at - time.monotonic())
            for bucket, cost in costs:
                bucket.spend(cost, time.monotonic())
        finally:
            self._line.release()
