"""One executor's hold on one run."""

from __future__ import annotations

import asyncio
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from stretto_protocols import Entry, JournalError, Message, RunRecord, ThreadBusyError, thread_held_error
from stretto_trace.journal.backend import Connection, Reader, Task
from stretto_trace.journal.format import (
    DamagedRow,
    EntryEncoder,
    Sealed,
    encode_message,
    encode_record,
    from_text,
    slot,
    to_text,
)
from stretto_trace.journal.tables import (
    busy_run,
    fence_off,
    find_key,
    find_run,
    read_entries,
    read_messages,
    unknown_run,
    update_run,
)
from stretto_trace.journal.writer import Writer


class RunLease:
    """The lock keeps a second executor out. The epoch stops the first if the lock was lost all the same."""

    record: RunRecord
    created = False
    entries: Sequence[Entry] = ()
    history: Sequence[Message] = ()

    _encoder: EntryEncoder
    _key = _epoch = _thread_key = 0
    _unlock: weakref.finalize[[], RunLease] | None = None
    _failure: str | None = None
    _released = False
    # Each count is written by one thread only: the loop's, and the writer's.
    _queued = _ended = 0

    def __init__(self, run_id: str, reader: Reader, writer: Writer) -> None:
        self._id, self._reader, self._writer, self._executor = run_id, reader, writer, writer.executor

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
        rows = self._encoder.rows(entries)
        update = (record.status, record.updated, encode_record(record)) if record else None
        messages = [encode_message(message) for message in turn] if self._thread_key else ()
        released = self._released

        def work(connection: Connection) -> None:
            if self._failure:
                raise JournalError(self._failure)
            if released or not self._executor.append(connection, self._key, self._epoch, rows):
                raise JournalError(
                    f"This executor no longer holds run {self._id}, so it stops. The run was taken over, "
                    "cancelled or deleted."
                )
            if update:
                update_run(connection, self._key, *update)
            if messages:
                self._extend_thread(connection, messages)

        return self._submit(work, one_statement=len(rows) == 1 and not update and not messages)

    async def release(self) -> None:
        """In a file it needs no write, so a run is free again even when the disk is full."""
        self._released = True
        by_commit, locked = self._executor.frees_by_commit, self._unlock and self._unlock.alive
        if self._queued == self._ended and not (by_commit and locked):
            self._drop_lock()
            return
        future = asyncio.get_running_loop().create_future()
        with suppress(JournalError):  # then the run is freed as soon as the database is back
            await self._writer.submit(Task(self._drop_lock if by_commit else None, self._drop_lock, future))

    def _drop_lock(self, _: object = None) -> None:
        if self._unlock:
            self._unlock()

    def _submit(
        self, work: Callable[[Connection], None], one_statement: bool = False
    ) -> asyncio.Future[None]:
        self._queued += 1
        future = asyncio.get_running_loop().create_future()
        return self._writer.submit(Task(work, self._end, future, self._key, one_statement, self._lapse))

    def _lapse(self) -> JournalError:
        self._failure = (
            f"This executor was out of touch with the journal, so it may no longer hold run {self._id}, "
            "and stops. Resume the run."
        )
        return JournalError(self._failure)

    def _end(self, error: Exception | None) -> None:
        if error and not self._failure:
            self._failure = str(error)
            if not self._ended:  # a new run's key was rolled back, and the next run will get it
                self._drop_lock()
        self._ended += 1

    def _take(self, connection: Connection, new: RunRecord | None, entries: Sequence[Entry]) -> None:
        self._drop_lock()  # of an attempt that was rolled back
        if not self._executor.claim(connection, f"run {self._id}"):
            raise busy_run(self._id)
        stored = find_key(connection, self._id)
        if not (stored or new):
            raise unknown_run(self._reader.place, self._id)
        self._key, self.created = stored or self._executor.new_key(connection), not stored
        if not (unlock := self._executor.take(connection, self._key, self.created)):
            raise busy_run(self._id)
        # The lock also goes if the run is dropped with its event loop.
        self._unlock = weakref.finalize(self, unlock)
        try:
            self._epoch, self.record = (0, replace(new)) if new and self.created else self._read(connection)
            if self.record.thread is not None:
                self._join_thread(connection, self.record)
        except JournalError:
            self._drop_lock()
            raise
        self._epoch += 1
        if self.created:
            self._insert(connection, self.record)
            self._encoder = EntryEncoder(self._key)
            connection.executemany("INSERT INTO entries VALUES (?, ?, ?, ?)", self._encoder.rows(entries))
            self.entries = list(entries)
        else:
            fence_off(connection, self._key)

    def _read(self, connection: Connection) -> tuple[int, RunRecord]:
        """Only once the run is held, since its last holder may have written until then."""
        try:
            return find_run(connection, self._reader.place, self._id)[1:]
        except (DamagedRow, UnicodeDecodeError) as error:  # the other runs in this commit go on
            raise self._reader.explain(error) from error

    def _insert(self, connection: Connection, record: RunRecord) -> None:
        names = map(to_text, (self._id, record.name, record.thread, record.user, record.parent))
        connection.execute(
            'INSERT INTO runs (key, epoch, status, updated, id, name, thread, "user", parent, body, crc) '
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (self._key, self._epoch, record.status, record.updated, *names, *encode_record(record)),
        )

    def _join_thread(self, connection: Connection, record: RunRecord) -> None:
        thread = record.thread or ""
        if not self._executor.claim(connection, f"thread {thread}"):
            raise ThreadBusyError(thread)
        name, find = (to_text(thread),), "SELECT key, holder FROM threads WHERE name = ?"
        if not (row := connection.execute(find, name).fetchone()):
            connection.execute("INSERT INTO threads (name, length) VALUES (?, 0)", name)
            row = connection.execute(find, name).fetchone()
        self._thread_key, holder = row
        needed = record.status != "completed" and record.parent is None
        other = needed and holder not in (None, self._key)
        if other and self._executor.is_held(connection, holder):
            raise ThreadBusyError(thread)
        # Read only now, since the holder may have written until it let go.
        length, holder_id, status = connection.execute(
            "SELECT length, id, status FROM threads LEFT JOIN runs ON runs.key = holder "
            "WHERE threads.key = ?",
            (self._thread_key,),
        ).fetchone()
        status = status and from_text(status)
        if other and status == "waiting":
            raise thread_held_error(thread, from_text(holder_id))
        if other and status not in (None, "completed"):
            fence_off(connection, holder)  # its executor may be frozen rather than dead
        if needed:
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
                self._encoder = EntryEncoder(self._key, self.entries)
            self.history = read_messages(connection, self._thread_key, self.record.history_length or 0)
