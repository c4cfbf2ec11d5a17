"""What users do with a journal, whichever database it is in."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import islice
from time import time
from typing import Any, Self

from stretto_protocols import ConfigError, Entry, JournalError, Lease, Message, RunRecord, did_you_mean
from stretto_trace.journal.backend import Connection, Executor, Reader
from stretto_trace.journal.format import decode_record, encode_record, from_text, slot, slots, to_text
from stretto_trace.journal.lease import RunLease
from stretto_trace.journal.tables import (
    at_most,
    busy_run,
    fence_off,
    find_key,
    find_run,
    read_entries,
    read_messages,
    read_step_entries,
    unknown_run,
    update_run,
)
from stretto_trace.journal.views import RunChange, StepRecord, export_run, read_step
from stretto_trace.journal.writer import Writer

STATUSES = ("running", "interrupted", "waiting", "completed", "failed", "cancelled")
_PRUNED_PER_COMMIT = 500


class BaseJournal(ABC):
    """A `Journal` or a `PostgresJournal`. The methods that manage runs block, so a server uses a thread."""

    def __init__(self, database: Reader, executor: Executor) -> None:
        self._database, self._writer = database, Writer(executor)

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
        _check_counts(limit=limit, offset=offset)
        filters = {"thread": thread, '"user"': user, "name": name, "parent": parent}
        where = [f"{column} = ?" for column, value in filters.items() if value is not None]
        values: list[Any] = [to_text(value) for value in filters.values() if value is not None]
        if status is not None:
            where.append(f"status IN ({', '.join('?' * len(wanted)) or 'NULL'})")
            values += ["running" if each == "interrupted" else each for each in wanted]
        query = f"SELECT key, body, crc FROM runs WHERE {' AND '.join(where) or '1 = 1'} ORDER BY key DESC"
        # Only the locks tell running from interrupted, so SQL cannot page through one without the other.
        if ("running" in wanted) == ("interrupted" in wanted):
            query += f" LIMIT {at_most(limit):d} OFFSET {at_most(offset):d}"
            offset = 0
        with self._database.connected() as connection:
            stored = {
                key: decode_record(*body) for key, *body in connection.execute(query, values).fetchall()
            }
            running = {key for key, record in stored.items() if record.status == "running"}
            doubtful = running - self._database.held(connection, list(running))
            records = (self._current(connection, key) if key in doubtful else stored[key] for key in stored)
            matching = (record for record in records if record and record.status in wanted)
            return list(islice(islice(matching, at_most(offset), None), at_most(limit)))

    def get(self, run_id: str) -> RunRecord:
        """One run, with its open questions in `pending`. Raises `UnknownRunError` if there is none."""
        with self._database.connected() as connection:
            key, record = self._find(connection, run_id)
            return (record.status == "running" and self._current(connection, key)) or record

    def steps(
        self, run_id: str, *, after: int = 0, limit: int | None = None, content: bool = True
    ) -> list[StepRecord]:
        """A run's steps whose `seq` is above `after`, in the order in which they ended.

        Without `content`, their `input` and `output` are `None`.
        """
        _check_counts(after=after, limit=limit)
        with self._database.transaction() as connection:
            key = self._key(connection, run_id)
            if not after and limit is None:
                _check_complete(connection, key)
            entries = read_step_entries(connection, key, after, limit)
        return [read_step(entry, content) for entry in entries]

    def step(self, run_id: str, seq: int) -> StepRecord | None:
        """The step with this `seq`, if there is one. A step that was `started` gets a new one as it ends."""
        found = self.steps(run_id, after=max(seq - 1, 0), limit=1)
        return found[0] if found and found[0].seq == seq else None

    def changes(self, cursor: int = 0, limit: int = 500) -> list[RunChange]:
        """The runs that were created, deleted or given a new record since `cursor`, the oldest change first.

        Pass the last one's `cursor` to get the next. A new step or an executor's death is no change.
        """
        _check_counts(cursor=cursor, limit=limit)
        with self._database.connected() as connection:
            self._number_changes(connection)
            rows = connection.execute(
                "SELECT number, page.id, body, crc FROM "
                "(SELECT number, id FROM changes WHERE number > ? ORDER BY number LIMIT ?) AS page "
                "LEFT JOIN runs ON runs.id = page.id ORDER BY number",
                (at_most(cursor), at_most(limit)),
            ).fetchall()
            return [
                RunChange(number, from_text(run_id), None if body is None else decode_record(body, crc))
                for number, run_id, body, crc in rows
            ]

    @abstractmethod
    def _number_changes(self, connection: Connection) -> None:
        """Give the committed changes their numbers, unless they got them as they were written."""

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
            key = self._key(connection, run_id)
            if self._database.held(connection, [key]):
                raise busy_run(run_id)
            key, record = self._find(connection, run_id)  # its holder may have written until it let go
            if record.status == "completed":
                raise JournalError(f"Run {run_id} has completed, so there is nothing to cancel.")
            record = replace(record, status="cancelled", pending=[], updated=time())
            update_run(connection, key, record.status, record.updated, encode_record(record))
            fence_off(connection, key)
            return record

    def prune(self, older_than: timedelta | float) -> int:
        """Remove the runs that completed, failed or were cancelled this long ago (or this many seconds).

        Conversations stay, and so does each run that waits, runs or was interrupted. Returns how many went.
        """
        age = older_than.total_seconds() if isinstance(older_than, timedelta) else older_than
        if not (isinstance(age, int | float) and age >= 0):
            raise ConfigError(f"older_than is a timedelta or seconds, zero or more; not {older_than!r}.")
        cutoff, last, pruned = time() - age, 0, 0
        query = "SELECT key FROM runs WHERE updated <= ? AND status NOT IN ('running', 'waiting') AND key > ?"
        while True:
            with self._database.transaction(write=True) as connection:
                page = f"{query} ORDER BY key LIMIT {_PRUNED_PER_COMMIT}"
                rows = connection.execute(page, (cutoff, last)).fetchall()
                if not rows:
                    return pruned
                keys = [key for (key,) in rows]
                last, held = keys[-1], self._database.held(connection, keys)
                # Ask again, since one may have been resumed and let go meanwhile.
                still = connection.execute(f"{query} AND key <= ?", (cutoff, keys[0] - 1, last)).fetchall()
                pruned += _remove(connection, list({key for (key,) in still}.intersection(keys) - held))

    def delete(
        self,
        run_id: str | Sequence[str] | None = None,
        *,
        thread: str | Sequence[str] | None = None,
        user: str | Sequence[str] | None = None,
        compact: bool = True,
    ) -> int:
        """Erase one run, or all of a thread or a user, with their forks and what they added to threads.

        Returns how many runs went. If one is being executed, nothing is deleted. To delete many, give
        lists of up to some thousands with `compact=False`, and call `compact()` once at the end.
        """
        named = {"id": run_id, "thread": thread, '"user"': user}
        given = {column: value for column, value in named.items() if value is not None}
        if len(given) != 1 or not all(given.values()):
            raise ConfigError("Say what to delete with exactly one of run_id, thread and user.")
        ((column, wanted),) = given.items()
        listed = [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else wanted
        values = [to_text(each) for each in listed]
        among = f"IN ({', '.join('?' * len(values))})"
        with self._database.transaction(write=True) as connection:
            doomed = connection.execute(
                f"WITH RECURSIVE doomed AS (SELECT key, id FROM runs WHERE {column} {among} "
                f"{f'OR parent {among}' if run_id else ''} "
                "UNION SELECT runs.key, runs.id FROM runs JOIN doomed ON runs.parent = doomed.id) "
                "SELECT * FROM doomed",
                values * 2 if run_id else values,
            ).fetchall()
            names = dict(doomed)
            if held := self._database.held(connection, list(names)):
                raise busy_run(from_text(names[min(held)]))
            _remove(connection, list(names))
            if thread is None:
                connection.execute(
                    f"DELETE FROM messages WHERE {'run' if run_id else column} {among}", values
                )
            else:
                keys = connection.execute(f"SELECT key FROM threads WHERE name {among}", values).fetchall()
                spans = [slots(key) for (key,) in keys]
                connection.executemany("DELETE FROM messages WHERE slot BETWEEN ? AND ?", spans)
            connection.execute(
                "DELETE FROM threads WHERE NOT EXISTS (SELECT 1 FROM runs WHERE thread = threads.name) AND "
                "NOT EXISTS (SELECT 1 FROM messages WHERE slot >= key << 32 AND slot < (key + 1) << 32)"
            )
        if compact:
            self.compact()
        return len(doomed)

    @abstractmethod
    def compact(self) -> None:
        """Give back the space of what was removed."""

    @abstractmethod
    def close(self) -> None:
        """That is optional, and the next use opens it again."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    async def acquire(self, run_id: str, new: RunRecord | None, entries: Sequence[Entry] = ()) -> Lease:
        """For executors: see `stretto_protocols.RunJournal`."""
        lease = RunLease(run_id, self._database, self._writer)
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
        key, _, record = find_run(connection, self._database.place, run_id)
        return key, record

    def _key(self, connection: Connection, run_id: str) -> int:
        if (key := find_key(connection, run_id)) is None:
            raise unknown_run(self._database.place, run_id)
        return key

    def _current(self, connection: Connection, key: int) -> RunRecord | None:
        """Call it outside a transaction, so that each read sees the latest commit."""
        query, unlocked = "SELECT body, crc, epoch FROM runs WHERE key = ?", None
        while row := connection.execute(query, (key,)).fetchone():
            record = decode_record(*row[:2])
            if row == unlocked:
                return replace(record, status="interrupted")
            if record.status != "running" or self._database.held(connection, [key]):
                return record
            unlocked = row  # read it again: it may have just ended
        return None


def _check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if not (count is None or (isinstance(count, int) and count >= 0)):
            raise ConfigError(f"{name} is a whole number, zero or more; not {count!r:.80}.")


def _check_complete(connection: Connection, key: int) -> None:
    query = "SELECT count(*), max(slot) FROM entries WHERE slot BETWEEN ? AND ?"
    count, last = connection.execute(query, slots(key)).fetchone()
    if count and last != slot(key, count):
        read_entries(connection, key)  # names the one that is missing


def _remove(connection: Connection, keys: Sequence[int]) -> int:
    connection.executemany("DELETE FROM entries WHERE slot BETWEEN ? AND ?", map(slots, keys))
    connection.executemany("DELETE FROM runs WHERE key = ?", [(key,) for key in keys])
    return len(keys)
