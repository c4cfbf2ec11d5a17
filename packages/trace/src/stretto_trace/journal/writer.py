"""The thread that writes. Whatever queues up during one commit goes into the next."""

from __future__ import annotations

import asyncio
import os
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from stretto_protocols import JournalError
from stretto_trace.journal.database import Database

IDLE_SECONDS = 2.0


@dataclass(slots=True)
class Task:
    #: Runs in a transaction shared with other tasks, so it raises `JournalError` only before it writes.
    work: Callable[[sqlite3.Connection], None] | None
    #: Runs in the writer's thread once the transaction has ended, with the task's error if it has one.
    after: Callable[[Exception | None], None]
    future: asyncio.Future[None]
    #: Alone in its batch, it then needs no BEGIN and COMMIT.
    one_statement: bool
    error: Exception | None = None


class Writer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._reset()

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._queue: SimpleQueue[Task] = SimpleQueue()
        self._starting = threading.Lock()
        self._running = False

    def submit(
        self,
        work: Callable[[sqlite3.Connection], None] | None,
        after: Callable[[Exception | None], None],
        one_statement: bool = False,
    ) -> asyncio.Future[None]:
        """The queue needs no bound of its own: each branch of a run awaits its write before the next."""
        if self._pid != os.getpid():
            self._reset()
        future = asyncio.get_running_loop().create_future()
        with self._starting:
            if not self._running:
                threading.Thread(target=self._serve, name="stretto-journal", daemon=True).start()
                self._running = True
            self._queue.put(Task(work, after, future, one_statement))
        return future

    def _serve(self) -> None:
        while True:
            try:
                self._commit(self._next_batch())
            except Empty:
                with self._starting:
                    if self._queue.empty():
                        self._running = False
                        return

    def _next_batch(self) -> list[Task]:
        queue = self._queue
        return [queue.get(timeout=IDLE_SECONDS), *[queue.get() for _ in range(queue.qsize())]]

    def _commit(self, batch: list[Task]) -> None:
        try:
            if any(task.work for task in batch):
                database, alone = self._database, len(batch) == 1 and batch[0].one_statement
                with database.connected() if alone else database.transaction(write=True) as connection:
                    for task in batch:
                        try:
                            if task.work:
                                task.work(connection)
                        except JournalError as error:
                            task.error = error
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
                loop.call_soon_threadsafe(_finish, tasks)


def _own_copy(error: Exception) -> Exception:
    """Each run writes its own id and usage on the error that ends it."""
    own = copy(error)
    own.__cause__ = error.__cause__
    return own


def _finish(tasks: list[Task]) -> None:
    for task in tasks:
        if task.future.done():
            continue
        if task.error:
            task.future.set_exception(task.error)
        else:
            task.future.set_result(None)
