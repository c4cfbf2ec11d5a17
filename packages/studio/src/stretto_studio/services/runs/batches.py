"""Blocking work for many callers at a time. Those who arrive during one batch share the next."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_AT_ONCE = 100


class Batches(Generic[T, R]):
    """`work` gives each item's result, or the error to raise for it."""

    def __init__(
        self,
        work: Callable[[list[T]], Sequence[R | Exception]],
        in_thread: Callable[..., Awaitable[Any]] = asyncio.to_thread,
    ) -> None:
        self._work, self._in_thread = work, in_thread
        self._waiting: list[tuple[T, asyncio.Future[R]]] = []
        self._working: asyncio.Task[None] | None = None

    def __call__(self, item: T) -> Awaitable[R]:
        self._waiting.append((item, future := asyncio.get_running_loop().create_future()))
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work_off())
        return future

    async def _work_off(self) -> None:
        while batch := self._waiting[:_AT_ONCE]:
            del self._waiting[:_AT_ONCE]
            try:
                outcomes = await self._in_thread(self._work, [item for item, _ in batch])
            except Exception as error:
                outcomes = [error] * len(batch)
            for (_, future), outcome in zip(batch, outcomes, strict=True):
                if future.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)
