"""The journal in a file. SQLite has one writer at a time, and the system's locks say who holds a run."""

from __future__ import annotations

import os
import sqlite3
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

from stretto_protocols import ConfigError, JournalError
from stretto_trace.journal.backend import Connection, Task, perform
from stretto_trace.journal.base import BaseJournal
from stretto_trace.journal.format import Row
from stretto_trace.journal.sqlite.database import Database
from stretto_trace.journal.sqlite.locks import RunLocks


class Journal(BaseJournal):
    """Keeps runs in an SQLite file that any number of threads and processes on one machine may share.

    `timeout` is how many seconds to wait for another process's write. Without `create`, a missing
    file is an error. The methods that manage runs block, so call them through a thread in a server.
    """

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 60.0, create: bool = True) -> None:
        if os.fspath(path) in ("", ":memory:"):
            raise ConfigError("A Journal is a file. To keep runs in memory, use MemoryJournal().")
        if os.fspath(path).startswith(("postgresql://", "postgres://")):
            raise ConfigError("A Journal is a file. To keep runs in PostgreSQL, use PostgresJournal(url).")
        self.path = Path(path).expanduser().resolve()
        self._reader, self._executor = _Reader(self.path, timeout), _Executor(self.path, timeout)
        super().__init__(self._reader, self._executor)
        if create:
            self._reader.create()
        elif not self.path.exists():
            raise JournalError(f"There is no journal at {self.path}.")
        with self._reader.connected():
            pass  # a file that cannot be used is refused now, not at the first run

    def compact(self) -> None:
        """Rewrite the file, so that it shrinks and keeps no trace of what was removed. Writers wait."""
        with self._reader.connected() as connection:
            connection.execute("VACUUM")
            if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise JournalError(
                    f"Another connection keeps reading {self.path}, so removed data is still in its -wal "
                    "file. Call compact() when that has ended."
                )

    def close(self) -> None:
        """Close the file. That is optional, and the next use opens it again."""
        self._executor.database.close()
        self._reader.close()

    def _number_changes(self, connection: Connection) -> None:
        """Triggers have, in the order of the commits."""

    def __repr__(self) -> str:
        return f"Journal({str(self.path)!r})"


class _Reader(Database):
    def __init__(self, path: Path, timeout: float) -> None:
        super().__init__(path, timeout)
        self.place, self._locks = str(path), RunLocks(path)

    def held(self, connection: Connection, keys: Sequence[int]) -> set[int]:
        return set(filter(self._locks.is_held, keys))


class _Executor:
    batch_size, idle_seconds, frees_by_commit = sys.maxsize, 2.0, False

    def __init__(self, path: Path, timeout: float) -> None:
        self.database, self._locks = Database(path, timeout), RunLocks(path)

    def commit(self, batch: Sequence[Task]) -> None:
        if any(task.work for task in batch):
            alone = len(batch) == 1 and batch[0].one_statement
            with self.database.connected() if alone else self.database.transaction(write=True) as connection:
                perform(batch, connection)

    def rest(self) -> bool:
        return True

    def claim(self, connection: Connection, name: str) -> bool:
        return True

    def new_key(self, connection: Connection) -> int:
        last = connection.execute("SELECT seq FROM sqlite_sequence WHERE name = 'runs'").fetchone()
        return last[0] + 1 if last else 1

    def take(self, connection: Connection, key: int, new: bool) -> Callable[[], None] | None:
        return self._locks.take(key)

    def is_held(self, connection: Connection, key: int) -> bool:
        return self._locks.is_held(key)

    def append(self, connection: Connection, key: int, epoch: int, rows: Sequence[Row]) -> bool:
        fence, ours = "FROM runs WHERE key = ? AND epoch = ?", (key, epoch)
        if not rows:
            return bool(connection.execute(f"SELECT 1 {fence}", ours).fetchall())
        insert = f"INSERT INTO entries SELECT ?, ?, ?, ? {fence}"
        return cast(sqlite3.Connection, connection).executemany(insert, [r + ours for r in rows]).rowcount > 0
