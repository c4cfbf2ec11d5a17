"""The tables of the journal's file. A new file is laid out by the same steps that upgrade an old one."""

from __future__ import annotations

from sqlite3 import Connection

from stretto_trace.journal.format import EntryEncoder, decode_entry, slots

APPLICATION_ID = int.from_bytes(b"Strt")
VERSION = 2

_FORMAT_1 = (
    """CREATE TABLE runs (
        key INTEGER PRIMARY KEY AUTOINCREMENT, epoch INTEGER NOT NULL, status TEXT NOT NULL,
        updated REAL NOT NULL, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, thread TEXT, user TEXT,
        parent TEXT, body TEXT NOT NULL, crc INTEGER NOT NULL)""",
    "CREATE INDEX runs_by_status ON runs (status)",
    "CREATE INDEX runs_by_thread ON runs (thread) WHERE thread IS NOT NULL",
    "CREATE INDEX runs_by_user ON runs (user) WHERE user IS NOT NULL",
    "CREATE INDEX runs_by_parent ON runs (parent) WHERE parent IS NOT NULL",
    # One b-tree, as with WITHOUT ROWID, but a row of over 1 KB does not spill into a page of its own.
    "CREATE TABLE entries (slot INTEGER PRIMARY KEY, body TEXT NOT NULL, crc INTEGER NOT NULL)",
    """CREATE TABLE threads (
        key INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, holder INTEGER,
        length INTEGER NOT NULL)""",
    """CREATE TABLE messages (
        slot INTEGER PRIMARY KEY, run TEXT NOT NULL, user TEXT, body TEXT NOT NULL, crc INTEGER NOT NULL)""",
)

# Numbers are never below the clock's microseconds, so that a cursor from a file that was since
# replaced or restored lies before all that happens next.
_NEXT_NUMBER = """max(
    coalesce((SELECT max(number) FROM changes), 0) + 1,
    CAST((julianday('now') - 2440587.5) * 86400e6 AS INTEGER))"""

_FORMAT_2 = (
    "ALTER TABLE entries ADD COLUMN hides INTEGER",
    "CREATE INDEX entries_by_hidden ON entries (hides) WHERE hides IS NOT NULL",
    "CREATE TABLE changes (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE)",
    f"INSERT INTO changes SELECT {_NEXT_NUMBER} - (SELECT max(key) FROM runs) + key, id FROM runs",
    *(
        f"""CREATE TRIGGER run_{name} AFTER {event} ON runs BEGIN
            INSERT OR REPLACE INTO changes VALUES ({_NEXT_NUMBER}, {row}.id); END"""
        for name, event, row in (
            ("created", "INSERT", "new"),
            ("changed", "UPDATE OF body", "new"),
            ("deleted", "DELETE", "old"),
        )
    ),
)


def upgrade(connection: Connection, version: int) -> None:
    for statements in (_FORMAT_1, _FORMAT_2)[version:]:
        for statement in statements:
            connection.execute(statement)
    if version == 1:
        for (key,) in connection.execute("SELECT key FROM runs").fetchall():
            _mark_hidden(connection, key)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {VERSION}")


def _mark_hidden(connection: Connection, key: int) -> None:
    query = "SELECT slot, body, crc FROM entries WHERE slot BETWEEN ? AND ? ORDER BY slot"
    encoder = EntryEncoder(key)
    for row in connection.execute(query, slots(key)).fetchall():
        if hidden := encoder.hides(decode_entry(*row)):
            connection.execute("UPDATE entries SET hides = ? WHERE slot = ?", (hidden, row[0]))
