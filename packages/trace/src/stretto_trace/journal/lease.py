"""One executor's hold on one run."""

from __future__ import annotations

import asyncio
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from sqlite3 import Connection

from stretto_protocols import Entry, JournalError, Message, RunRecord, ThreadBusyError, thread_held_error
from stretto_trace.journal.database import Database
from stretto_trace.journal.format import (
    DamagedRow,
    Sealed,
    encode_entry,
    encode_message,
    encode_record,
    from_text,
    slot,
    to_text,
)
from stretto_trace.journal.locks import RunLocks
from stretto_trace.journal.tables import (
    busy_run,
    find_run,
    read_entries,
    read_messages,
    unknown_run,
    update_run,
)
from stretto_trace.journal.writer import Writer

Row = tuple[int, str | bytes, int]


class FileLease:
    """The lock keeps a second executor out. The epoch stops the first if the lock was lost all the same."""

    record: RunRecord
    created = False
    entries: Sequence[Entry] = ()
    history: Sequence[Message] = ()

    _key = _epoch = _thread_key = 0
    _unlock: Callable[[], object] | None = None
    _failure: str | None = None
    _released = False
    # Each count is written by one thread only: the loop's, and the writer's.
    _queued = _ended = 0

    def __init__(self, run_id: str, reader: Database, writer: Writer, locks: RunLocks) -> None:
        self._id, self._reader, self._writer, self._locks = run_id, reader, writer, locks

    async def open(self, new: RunRecord | None, entries: Sequence[Entry]) -> None:
        try:
            await self._submit(lambda connection: self._take(connection, new, entries))
            if not self.created or self.record.history_length:
                await asyncio.to_thread(self._load)
        except BaseException:
            await self.release()
            raise

    def write(
        self, entries: Sequence[Entry], record: RunRecord | None = None, turn: Sequence[Message] = ()
    ) -> asyncio.Future[None]:
        rows = self._rows(entries)
        update = (record.status, record.updated, encode_record(record)) if record else None
        messages = [encode_message(message) for message in turn] if self._thread_key else ()
        released = self._released

        def work(connection: Connection) -> None:
            if self._failure:
                raise JournalError(self._failure)
            if released or not self._append_fenced(connection, rows):
                raise JournalError(
                    f"This executor no longer holds run {self._id}, so it stops. The run was taken over, "
                    "cancelled or deleted."
                )
            if update:
                update_run(connection, self._key, *update)
            if messages:
                self._extend_thread(connection, messages)

        return self._submit(work, one_statement=len(rows) == 1 and not update and not messages)

    def _append_fenced(self, connection: Connection, rows: Sequence[Row]) -> bool:
        """Add the rows, or none of them and return false if the run has another epoch."""
        fence, ours = "FROM runs WHERE key = ? AND epoch = ?", (self._key, self._epoch)
        if not rows:
            return bool(connection.execute(f"SELECT 1 {fence}", ours).fetchall())
        insert = f"INSERT INTO entries SELECT ?, ?, ? {fence}"
        return connection.executemany(insert, [row + ours for row in rows]).rowcount > 0

    async def release(self) -> None:
        if queued := self._let_go():
            await queued

    def _let_go(self) -> asyncio.Future[None] | None:
        """Needs no write, so a run is free again even when the disk is full."""
        self._released = True
        if self._queued != self._ended:
            return self._writer.submit(None, self._drop_lock)
        self._drop_lock()
        return None

    def _drop_lock(self, _: object = None) -> None:
        if self._unlock:
            self._unlock()

    def _submit(
        self, work: Callable[[Connection], None], one_statement: bool = False
    ) -> asyncio.Future[None]:
        self._queued += 1
        return self._writer.submit(work, self._end, one_statement)

    def _end(self, error: Exception | None) -> None:
        if error and not self._failure:
            self._failure = str(error)
            if not self._ended:  # a new run's key was rolled back, and the next run will get it
                self._drop_lock()
        self._ended += 1

    def _rows(self, entries: Sequence[Entry]) -> list[Row]:
        return [(slot(self._key, entry.seq), *encode_entry(entry)) for entry in entries]

    def _take(self, connection: Connection, new: RunRecord | None, entries: Sequence[Entry]) -> None:
        try:
            found = find_run(connection, self._id)
        except (DamagedRow, UnicodeDecodeError) as error:  # the other runs in this commit go on
            raise self._reader.explain(error) from error
        if found:
            self._key, self._epoch, self.record = found
        elif new:
            last = connection.execute("SELECT seq FROM sqlite_sequence WHERE name = 'runs'").fetchone()
            self._key, self.record, self.created = last[0] + 1 if last else 1, replace(new), True
        else:
            raise unknown_run(self._reader.path, self._id)
        if not (unlock := self._locks.take(self._key)):
            raise busy_run(self._id)
        # The lock also goes if the run is dropped with its event loop.
        self._unlock = weakref.finalize(self, unlock)
        try:
            if self.record.thread is not None:
                self._join_thread(connection, self.record)
        except JournalError:
            self._drop_lock()
            raise
        self._epoch += 1
        if self.created:
            self._insert(connection, self.record)
            self._append_fenced(connection, self._rows(entries))
            self.entries = list(entries)
        else:
            connection.execute("UPDATE runs SET epoch = ? WHERE key = ?", (self._epoch, self._key))

    def _insert(self, connection: Connection, record: RunRecord) -> None:
        names = map(to_text, (self._id, record.name, record.thread, record.user, record.parent))
        connection.execute(
            "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (self._key, self._epoch, record.status, record.updated, *names, *encode_record(record)),
        )

    def _join_thread(self, connection: Connection, record: RunRecord) -> None:
        thread = record.thread or ""
        row = connection.execute(
            "SELECT threads.key, length, runs.key, id, status FROM threads "
            "LEFT JOIN runs ON runs.key = holder WHERE threads.name = ?",
            (to_text(thread),),
        ).fetchone()
        if row is None:
            made = connection.execute("INSERT INTO threads VALUES (NULL, ?, NULL, 0)", (to_text(thread),))
            row = (made.lastrowid, 0, None, None, None)
        self._thread_key, length, holder, holder_id, status = row
        if record.status != "completed" and record.parent is None:
            if holder not in (None, self._key):
                if self._locks.is_held(holder):
                    raise ThreadBusyError(thread)
                if status == "waiting":
                    raise thread_held_error(thread, from_text(holder_id))
            connection.execute("UPDATE threads SET holder = ? WHERE key = ?", (self._key, self._thread_key))
        if record.history_length is None:
            record.history_length = length

    def _extend_thread(self, connection: Connection, messages: Sequence[Sealed]) -> None:
        key, owners = self._thread_key, (to_text(self._id), to_text(self.record.user))
        (length,) = connection.execute("SELECT length FROM threads WHERE key = ?", (key,)).fetchone()
        rows = [(slot(key, number), *owners, *body) for number, body in enumerate(messages, length)]
        connection.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?)", rows)
        connection.execute("UPDATE threads SET length = ? WHERE key = ?", (length + len(rows), key))

    def _load(self) -> None:
        """Outside the write transaction, so that a long record holds up no other run."""
        with self._reader.transaction() as connection:
            if not self.created:
                self.entries = read_entries(connection, self._key)
            self.history = read_messages(connection, self._thread_key, self.record.history_length or 0)
