"""The journal that users set on a flow, and through which they manage its runs."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import islice
from pathlib import Path
from sqlite3 import Connection
from time import time
from typing import Any, Self

from stretto_protocols import ConfigError, Entry, JournalError, Lease, Message, RunRecord, did_you_mean
from stretto_trace.journal.database import Database
from stretto_trace.journal.format import decode_record, encode_record, from_text, slots, to_text
from stretto_trace.journal.lease import FileLease
from stretto_trace.journal.locks import RunLocks
from stretto_trace.journal.tables import (
    busy_run,
    find_run,
    read_entries,
    read_messages,
    unknown_run,
    update_run,
)
from stretto_trace.journal.views import StepRecord, export_run, read_steps
from stretto_trace.journal.writer import Writer

STATUSES = ("running", "interrupted", "waiting", "completed", "failed", "cancelled")
_PRUNED_PER_COMMIT = 500


class Journal:
    """Keeps runs in an SQLite file that any number of threads and processes on one machine may share.

    `timeout` is how many seconds to wait for another process's write. Without `create`, a missing
    file is an error. The methods that manage runs block, so call them through a thread in a server.
    """

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 60.0, create: bool = True) -> None:
        if os.fspath(path) in ("", ":memory:"):
            raise ConfigError("A Journal is a file. To keep runs in memory, use MemoryJournal().")
        self.path = Path(path).expanduser().resolve()
        self._database, self._writers_database = Database(self.path, timeout), Database(self.path, timeout)
        self._writer, self._locks = Writer(self._writers_database), RunLocks(self.path)
        if create:
            self._database.create()
        elif not self.path.exists():
            raise JournalError(f"There is no journal at {self.path}.")
        with self._database.connected():
            pass  # a file that cannot be used is refused now, not at the first run

    def runs(
        self,
        *,
        status: str | Sequence[str] | None = None,
        thread: str | None = None,
        user: str | None = None,
        name: str | None = None,
        parent: str | None = None,
        limit: int | None = 100,
        offset: int = 0,
    ) -> list[RunRecord]:
        """The newest runs that match. One whose executor died has the status `interrupted`."""
        wanted = [status] if isinstance(status, str) else STATUSES if status is None else status
        for each in wanted:
            if each not in STATUSES:
                raise ConfigError(f"A run has no status {each!r}. {did_you_mean(each, STATUSES)}")
        if offset < 0 or (limit or 0) < 0:
            raise ConfigError("limit and offset cannot be negative.")
        filters = {"thread": thread, "user": user, "name": name, "parent": parent}
        where = [f"{column} = ?" for column, value in filters.items() if value is not None]
        values = [to_text(value) for value in filters.values() if value is not None]
        if status is not None:
            where.append(f"status IN ({', '.join('?' * len(wanted))})")
            values += ["running" if each == "interrupted" else each for each in wanted]
        query = f"SELECT key FROM runs WHERE {' AND '.join(where) or 1} ORDER BY key DESC"
        # Only the locks tell running from interrupted, so SQL cannot page through one without the other.
        paged = ("running" in wanted) == ("interrupted" in wanted)
        if paged:
            query += f" LIMIT {-1 if limit is None else limit:d} OFFSET {offset:d}"
            offset = 0
        with self._database.connected() as connection:
            keys = connection.execute(query, values).fetchall()
            records = (self._current(connection, key) for (key,) in keys)
            matching = (record for record in records if record and record.status in wanted)
            return list(islice(matching, offset, None if limit is None else offset + limit))

    def get(self, run_id: str) -> RunRecord:
        """One run, with its open questions in `pending`. Raises `UnknownRunError` if there is none."""
        with self._database.connected() as connection:
            key, record = self._find(connection, run_id)
            return (record.status == "running" and self._current(connection, key)) or record

    def steps(self, run_id: str) -> list[StepRecord]:
        """A run's steps, in the order in which they ended."""
        return read_steps(self._read(run_id)[1])

    def messages(self, thread: str) -> list[Message]:
        """A thread's conversation."""
        with self._database.transaction() as connection:
            query = "SELECT key, length FROM threads WHERE name = ?"
            row = connection.execute(query, (to_text(thread),)).fetchone()
            return read_messages(connection, *row) if row else []

    def export(self, run_id: str, *, redact: bool | Callable[[str], str] = True) -> dict[str, Any]:
        """A run and its steps as JSON data.

        By default it has names, statuses, times and usage, but no content. `redact=False` includes
        the content, and a function gets to rewrite each piece of its text.
        """
        return export_run(self.get(run_id), self.steps(run_id), redact)

    def cancel(self, run_id: str) -> RunRecord:
        """Give up a run that waits or was interrupted. Its questions close and its thread is free."""
        with self._database.transaction(write=True) as connection:
            key, record = self._find(connection, run_id)
            if self._locks.is_held(key):
                raise busy_run(run_id)
            if record.status == "completed":
                raise JournalError(f"Run {run_id} has completed, so there is nothing to cancel.")
            record = replace(record, status="cancelled", pending=[], updated=time())
            update_run(connection, key, record.status, record.updated, encode_record(record))
            connection.execute("UPDATE runs SET epoch = epoch + 1 WHERE key = ?", (key,))
            return record

    def prune(self, older_than: timedelta | float) -> int:
        """Remove the runs that completed, failed or were cancelled this long ago (or this many seconds).

        Conversations stay, and so does each run that waits, runs or was interrupted. Returns how many went.
        """
        age = older_than.total_seconds() if isinstance(older_than, timedelta) else older_than
        if not (isinstance(age, int | float) and age >= 0):
            raise ConfigError(f"older_than is a timedelta or seconds, zero or more; not {older_than!r}.")
        cutoff, last, pruned = time() - age, 0, 0
        while True:
            with self._database.transaction(write=True) as connection:
                rows = connection.execute(
                    "SELECT key FROM runs WHERE key > ? AND updated <= ? "
                    "AND status NOT IN ('running', 'waiting') ORDER BY key LIMIT ?",
                    (last, cutoff, _PRUNED_PER_COMMIT),
                ).fetchall()
                if not rows:
                    return pruned
                last = rows[-1][0]
                pruned += _remove(connection, [key for (key,) in rows if not self._locks.is_held(key)])

    def delete(
        self,
        run_id: str | None = None,
        *,
        thread: str | None = None,
        user: str | None = None,
        compact: bool = True,
    ) -> int:
        """Erase one run, or all of a thread or a user, with their forks and what they added to threads.

        Returns how many runs went. If one is being executed, nothing is deleted. When deleting many,
        pass `compact=False` and call `compact()` once at the end.
        """
        given = {"id": run_id, "thread": thread, "user": user}
        if sum(value is not None for value in given.values()) != 1 or "" in given.values():
            raise ConfigError("Say what to delete with exactly one of run_id, thread and user.")
        column, value = next((column, to_text(value)) for column, value in given.items() if value)
        with self._database.transaction(write=True) as connection:
            doomed = connection.execute(
                f"WITH RECURSIVE doomed AS (SELECT key, id FROM runs WHERE {column} = ?1 "
                f"{'OR parent = ?1' if run_id else ''} "
                "UNION SELECT runs.key, runs.id FROM runs JOIN doomed ON runs.parent = doomed.id) "
                "SELECT * FROM doomed",
                (value,),
            ).fetchall()
            for key, name in doomed:
                if self._locks.is_held(key):
                    raise busy_run(from_text(name))
            _remove(connection, [key for key, _ in doomed])
            owner = (
                "run" if run_id else "user" if user else "(SELECT name FROM threads WHERE key = slot >> 32)"
            )
            connection.execute(f"DELETE FROM messages WHERE {owner} = ?", (value,))
            connection.execute(
                "DELETE FROM threads WHERE NOT EXISTS (SELECT 1 FROM runs WHERE thread = threads.name) AND "
                "NOT EXISTS (SELECT 1 FROM messages WHERE slot >= key << 32 AND slot < key + 1 << 32)"
            )
        if compact:
            self.compact()
        return len(doomed)

    def compact(self) -> None:
        """Rewrite the file, so that it shrinks and keeps no trace of what was removed. Writers wait."""
        with self._database.connected() as connection:
            connection.execute("VACUUM")
            if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise JournalError(
                    f"Another connection keeps reading {self.path}, so removed data is still in its -wal "
                    "file. Call compact() when that has ended."
                )

    def close(self) -> None:
        """Close the file. That is optional, and the next use opens it again."""
        self._writers_database.close()
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return f"Journal({str(self.path)!r})"

    async def acquire(self, run_id: str, new: RunRecord | None, entries: Sequence[Entry] = ()) -> Lease:
        """For executors: see `stretto_protocols.RunJournal`."""
        lease = FileLease(run_id, self._database, self._writer, self._locks)
        await lease.open(new, entries)
        return lease

    async def read(self, run_id: str) -> tuple[RunRecord, Sequence[Entry]]:
        """For executors: see `stretto_protocols.RunJournal`."""
        return await asyncio.to_thread(self._read, run_id)

    def _read(self, run_id: str) -> tuple[RunRecord, list[Entry]]:
        with self._database.transaction() as connection:
            key, record = self._find(connection, run_id)
            return record, read_entries(connection, key)

    def _find(self, connection: Connection, run_id: str) -> tuple[int, RunRecord]:
        if not (found := find_run(connection, run_id)):
            raise unknown_run(self.path, run_id)
        return found[0], found[2]

    def _current(self, connection: Connection, key: int) -> RunRecord | None:
        """Call it outside a transaction, so that each read sees the latest commit."""
        query, unlocked = "SELECT body, crc, epoch FROM runs WHERE key = ?", None
        while row := connection.execute(query, (key,)).fetchone():
            record = decode_record(*row[:2])
            if row == unlocked:
                return replace(record, status="interrupted")
            if record.status != "running" or self._locks.is_held(key):
                return record
            unlocked = row  # read it again: it may have just ended
        return None


def _remove(connection: Connection, keys: Sequence[int]) -> int:
    connection.executemany("DELETE FROM entries WHERE slot BETWEEN ? AND ?", map(slots, keys))
    connection.executemany("DELETE FROM runs WHERE key = ?", [(key,) for key in keys])
    return len(keys)
