"""The reads and writes that executing and managing runs have in common."""

from __future__ import annotations

from stretto_protocols import Entry, Message, RunBusyError, RunRecord, UnknownRunError
from stretto_trace.journal.backend import Connection
from stretto_trace.journal.format import (
    LAST_NUMBER,
    Sealed,
    decode_entries,
    decode_entry,
    decode_message,
    decode_record,
    slot,
    slots,
    to_text,
)


def find_key(connection: Connection, run_id: str) -> int | None:
    row = connection.execute("SELECT key FROM runs WHERE id = ?", (to_text(run_id),)).fetchone()
    return row[0] if row else None


def find_run(connection: Connection, place: str, run_id: str) -> tuple[int, int, RunRecord]:
    """A run's key, epoch and record."""
    row = connection.execute(
        "SELECT key, epoch, body, crc FROM runs WHERE id = ?", (to_text(run_id),)
    ).fetchone()
    if not row:
        raise unknown_run(place, run_id)
    return row[0], row[1], decode_record(*row[2:])


def update_run(connection: Connection, key: int, status: str, updated: float, body: Sealed) -> None:
    connection.execute(
        "UPDATE runs SET status = ?, updated = ?, body = ?, crc = ? WHERE key = ?",
        (status, updated, *body, key),
    )


def read_entries(connection: Connection, key: int) -> list[Entry]:
    rows = connection.execute(
        "SELECT slot, body, crc FROM entries WHERE slot BETWEEN ? AND ? ORDER BY slot", slots(key)
    )
    return decode_entries(key, rows.fetchall())


def read_step_entries(connection: Connection, key: int, after: int, limit: int | None) -> list[Entry]:
    """The entries that stand for steps."""
    # A subquery with a LIMIT is probed row by row, where a join might scan the whole run.
    rows = connection.execute(
        "SELECT slot, body, crc FROM entries AS shown WHERE slot > ? AND slot <= ? "
        "AND (SELECT 1 FROM entries WHERE hides = shown.slot LIMIT 1) IS NULL ORDER BY slot LIMIT ?",
        (slot(key, min(after, LAST_NUMBER)), slot(key, LAST_NUMBER), at_most(limit)),
    )
    return [decode_entry(*row) for row in rows.fetchall()]


def at_most(limit: int | None) -> int:
    """A value for LIMIT or OFFSET."""
    return 2**62 if limit is None else min(limit, 2**62)


def fence_off(connection: Connection, key: int) -> None:
    """Whoever has held the run can no longer write to it."""
    connection.execute("UPDATE runs SET epoch = epoch + 1 WHERE key = ?", (key,))


def read_messages(connection: Connection, thread_key: int, length: int) -> list[Message]:
    rows = connection.execute(
        "SELECT body, crc FROM messages WHERE slot >= ? AND slot < ? ORDER BY slot",
        (slot(thread_key, 0), slot(thread_key, length)),
    )
    return [decode_message(*row) for row in rows.fetchall()]


def unknown_run(place: str, run_id: str) -> UnknownRunError:
    return UnknownRunError(
        f"The journal {place} has no run {run_id!r}.", advice="Its runs() lists those that it has."
    )


def busy_run(run_id: str) -> RunBusyError:
    return RunBusyError(f"Run {run_id} is being executed. Wait for it to finish or pause.")
