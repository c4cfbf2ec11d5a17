"""What differs between databases. The rest of the journal is SQL that SQLite and PostgreSQL both accept."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from stretto_protocols import JournalError
from stretto_trace.journal.format import Row


class Cursor(Protocol):
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...


class Connection(Protocol):
    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Cursor: ...
    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> object: ...


@dataclass(slots=True)
class Task:
    """One lease's part of a commit."""

    #: Shares its transaction, so it raises `JournalError` only before it writes. It may be run again.
    work: Callable[[Connection], None] | None
    #: Runs in the writer's thread once the transaction has ended, with the task's error if it has one.
    after: Callable[[Exception | None], None]
    future: asyncio.Future[None]
    #: The run that it appends to, if any.
    key: int = 0
    #: Alone in its batch, it then needs no BEGIN and COMMIT.
    one_statement: bool = False
    #: Gives the task's error if it committed, but the run may have been taken over since.
    lapsed: Callable[[], Exception] | None = None
    error: Exception | None = None


def perform(batch: Sequence[Task], connection: Connection) -> None:
    for task in batch:
        task.error = None
        try:
            if task.work:
                task.work(connection)
        except JournalError as error:
            task.error = error


class Reader(Protocol):
    """For any thread. Every failure is a `JournalError`."""

    #: Names the journal in messages.
    place: str

    def connected(self) -> AbstractContextManager[Connection]:
        """Each statement sees the latest commit."""

    def transaction(self, write: bool = False) -> AbstractContextManager[Connection]:
        """A snapshot; or with `write`, a transaction during which no run is taken."""

    def held(self, connection: Connection, keys: Sequence[int]) -> set[int]:
        """Which of these runs a live executor holds."""

    def explain(self, error: Exception) -> JournalError: ...


class Executor(Protocol):
    """This process as a holder of runs. Only the writer's thread uses it."""

    #: The most tasks in one commit.
    batch_size: int
    #: How long the writer waits for a task before it calls `rest`.
    idle_seconds: float
    #: Whether others see that a run is free only after the next commit.
    frees_by_commit: bool

    def commit(self, batch: Sequence[Task]) -> Callable[[], bool] | None:
        """`perform` it in one transaction. If holds can lapse, the result tells whether they still stand."""

    def rest(self) -> bool:
        """There is nothing to write. Returns whether the writer's thread may end."""

    def claim(self, connection: Connection, name: str) -> bool:
        """Keep other executors from this name until the commit, unless one of them has it."""

    def new_key(self, connection: Connection) -> int: ...

    def take(self, connection: Connection, key: int, new: bool) -> Callable[[], None] | None:
        """Hold a run, unless someone does. Any thread may call the result, which frees it."""

    def is_held(self, connection: Connection, key: int) -> bool: ...

    def append(self, connection: Connection, key: int, epoch: int, rows: Sequence[Row]) -> bool:
        """Add the rows, or none of them and return false if the run has another epoch."""
