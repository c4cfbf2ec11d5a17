"""Concurrent branches of a run."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from inspect import CORO_CREATED, getcoroutinestate, iscoroutine
from typing import Any, TypeVar

from stretto_protocols.errors import ConfigError, Halt
from stretto_protocols.hooks import NO_HOOKS
from stretto_protocols.scope import Scope, current, current_scope

T = TypeVar("T")

DEFAULT_CONCURRENCY = 100

Work = Awaitable[T] | Callable[[], Awaitable[T]]


async def parallel(branches: Iterable[Work[T]], limit: int = DEFAULT_CONCURRENCY) -> list[T]:
    """Run coroutines (or functions that make them), at most `limit` at once; results keep their order.

    When one fails the others are cancelled and awaited, and its error is raised as it is.
    """
    works = list(branches)
    try:
        if limit < 1:
            raise ConfigError(f"The concurrency limit must be at least 1, not {limit}.")
        if len(works) < 2:
            return [await (work() if callable(work) else work) for work in works]
        if current_scope() is None:
            return await _Group(None, works, limit).join()
        with Scope("group", "parallel") as scope:
            group = _Group(scope, works, limit)
            scope.run.groups[scope] = group.running.values()
            try:
                return await group.join()
            finally:
                del scope.run.groups[scope]
    except BaseException:
        for work in works:
            if iscoroutine(work) and getcoroutinestate(work) == CORO_CREATED:
                work.close()  # or Python warns that it was never awaited
        raise


class _Group:
    """Hands out the slots of one `parallel` call."""

    def __init__(self, scope: Scope | None, works: list[Any], limit: int) -> None:
        self.scope, self.works, self.free = scope, works, limit
        self.loop = asyncio.get_running_loop()
        self.results: list[Any] = [None] * len(works)
        self.remaining = len(works)
        self.started = 0
        self.running: dict[Branch, asyncio.Task[None]] = {}
        self.returning: deque[Branch] = deque()
        self.errors: list[BaseException] = []
        self.over: asyncio.Future[None] = self.loop.create_future()

    async def join(self) -> list[Any]:
        try:
            self.fill()
            await self.over
        finally:
            if self.remaining:
                await self._abandon()
        if self.errors:
            # A stop that was asked for must not be hidden by a failure that a retry would swallow.
            error = next((error for error in self.errors if isinstance(error, Halt)), self.errors[0])
            if self.scope:
                self.scope.run.lost += self.errors
            raise error
        return self.results

    def fill(self) -> None:
        while self.free and not self.over.done():
            if self.returning:
                self.returning.popleft().take_slot()
            elif self.started < len(self.works) and not (self.scope and self.scope.run.closed):
                branch = Branch(self, self.started)
                self.running[branch] = self.loop.create_task(self._drive(branch))
                self.started += 1
                self.free -= 1
            else:
                return

    async def _drive(self, branch: Branch) -> None:
        work, failure = self.works[branch.index], None
        self.works[branch.index] = None
        if self.scope:
            branch.task = self.running[branch]
            current.set(branch)
        try:
            self.results[branch.index] = await (work() if callable(work) else work)
            self.remaining -= 1
        except (Exception, asyncio.CancelledError) as error:
            failure = error
            if isinstance(error, Exception) or not self.over.done():
                self.errors.append(error)
        if (failure is not None or not self.remaining) and not self.over.done():
            self.over.set_result(None)
        del self.running[branch]
        branch.give_slot()
        if self.scope:
            branch.leave(failure)

    async def _abandon(self) -> None:
        self.over.cancel()
        tasks = list(self.running.values())
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)
        if self.scope:
            for branch in self.running:  # cancelled before their first line
                branch.leave(asyncio.CancelledError())


class Branch(Scope):
    """One branch. While it waits for a person or for its turn in a replay, it gives up its slot."""

    has_slot = True
    _granted: asyncio.Future[None] | None = None

    def __init__(self, group: _Group, index: int) -> None:
        self.kind, self.name, self.key, self.hooks = "branch", str(index), "", NO_HOOKS
        self.group, self.index = group, index
        if group.scope:
            self.enter(group.scope, here=False)

    def on_blocked(self, blocked: bool) -> None:
        if blocked:
            self.give_slot()

    def give_slot(self) -> None:
        if self.has_slot:
            self.has_slot = False
            self.group.free += 1
            self.group.fill()

    def take_slot(self) -> None:
        if not self.blocked and self in self.group.running:
            self.has_slot = True
            self.group.free -= 1
        assert self._granted is not None
        self._granted.set_result(None)
        self._granted = None

    async def regain_slot(self) -> None:
        while not self.has_slot:
            granted = self._granted
            if granted is None:
                granted = self._granted = self.group.loop.create_future()
                self.group.returning.append(self)
                self.group.fill()
            await asyncio.shield(granted)
