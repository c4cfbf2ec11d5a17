"""The reads and writes that executing and managing runs have in common."""

from __future__ import annotations

from pathlib import Path
from sqlite3 import Connection

from stretto_protocols import Entry, Message, RunBusyError, RunRecord, UnknownRunError
from stretto_trace.journal.format import (
    Sealed,
    decode_entries,
    decode_message,
    decode_record,
    slot,
    slots,
    to_text,
)


def find_run(connection: Connection, run_id: str) -> tuple[int, int, RunRecord] | None:
    """A run's key, epoch and record."""
    row = connection.execute(
        "SELECT key, epoch, body, crc FROM runs WHERE id = ?", (to_text(run_id),)
    ).fetchone()
    return (row[0], row[1], decode_record(*row[2:])) if row else None


def update_run(connection: Connection, key: int, status: str, updated: float, body: Sealed) -> None:
    connection.execute(
        "UPDATE runs SET status = ?, updated = ?, body = ?, crc = ? WHERE key = ?",
        (status, updated, *body, key),
    )


def read_entries(connection: Connection, key: int) -> list[Entry]:
    rows = connection.execute("SELECT * FROM entries WHERE slot BETWEEN ? AND ? ORDER BY slot", slots(key))
    return decode_entries(key, rows.fetchall())


def read_messages(connection: Connection, thread_key: int, length: int) -> list[Message]:
    rows = connection.execute(
        "SELECT body, crc FROM messages WHERE slot >= ? AND slot < ? ORDER BY slot",
        (slot(thread_key, 0), slot(thread_key, length)),
    )
    return [decode_message(*row) for row in rows.fetchall()]


def unknown_run(path: Path, run_id: str) -> UnknownRunError:
    return UnknownRunError(
        f"The journal {path} has no run {run_id!r}.", advice="Its runs() lists those that it has."
    )


def busy_run(run_id: str) -> RunBusyError:
    return RunBusyError(f"Run {run_id} is being executed. Wait for it to finish or pause.")
