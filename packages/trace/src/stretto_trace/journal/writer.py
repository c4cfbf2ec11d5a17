"""The thread that writes. Whatever queues up during one commit goes into the next."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from queue import Empty, SimpleQueue

from stretto_trace.journal.backend import Executor, Task


class Writer:
    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self._reset()

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._queue: SimpleQueue[Task] = SimpleQueue()
        self._starting = threading.Lock()
        self._running = False

    def submit(self, task: Task) -> asyncio.Future[None]:
        """The queue needs no bound of its own: each branch of a run awaits its write before the next."""
        if self._pid != os.getpid():
            self._reset()
        with self._starting:
            if not self._running:
                threading.Thread(target=self._serve, name="stretto-journal", daemon=True).start()
                self._running = True
            self._queue.put(task)
        return task.future

    def _serve(self) -> None:
        while True:
            try:
                self._commit(self._next_batch())
            except Empty:
                if not self.executor.rest():
                    continue
                with self._starting:
                    if self._queue.empty():
                        self._running = False
                        return

    def _next_batch(self) -> list[Task]:
        queue = self._queue
        first = queue.get(timeout=self.executor.idle_seconds)
        return [first, *[queue.get() for _ in range(min(queue.qsize(), self.executor.batch_size - 1))]]

    def _commit(self, batch: list[Task]) -> None:
        standing = None
        try:
            standing = self.executor.commit(batch)
        except Exception as error:
            for task in batch:
                if task.work:
                    task.error = _own_copy(error)
        by_loop: dict[asyncio.AbstractEventLoop, list[Task]] = {}
        for task in batch:
            task.after(task.error)
            by_loop.setdefault(task.future.get_loop(), []).append(task)
        for loop, tasks in by_loop.items():
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(_finish, tasks, standing)


def _own_copy(error: Exception) -> Exception:
    """Each run writes its own id and usage on the error that ends it."""
    own = copy(error)
    own.__cause__ = error.__cause__
    return own


def _finish(tasks: list[Task], standing: Callable[[], bool] | None) -> None:
    # A process that was frozen since the commit must not go on to start a side effect.
    lapsed = standing is not None and not standing()
    for task in tasks:
        if lapsed and task.lapsed and not task.error:
            task.error = task.lapsed()
        if task.future.done():
            continue
        if task.error:
            task.future.set_exception(task.error)
        else:
            task.future.set_result(None)
