"""Format 1 of the journal's file: its tables, and how values become rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from zlib import crc32

from stretto_protocols import ConfigError, Entry, Message, Question, RunRecord, Usage
from stretto_protocols.codec import dumps, loads

APPLICATION_ID = int.from_bytes(b"Strt")
VERSION = 1

SCHEMA = (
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

#: Text as SQLite takes it. Text with a lone surrogate is not UTF-8, so it is stored as a blob.
Text = str | bytes
Sealed = tuple[Text, int]


class DamagedRow(Exception):
    """SQLite checks the structure of its file, but not the contents of a row."""


def slot(key: int, number: int) -> int:
    """The row of a run's entry or a thread's message. Those of one key lie together, in order."""
    return key << 32 | number


def slots(key: int) -> tuple[int, int]:
    return slot(key, 0), slot(key + 1, 0) - 1


def to_text(text: str | None) -> Text | None:
    if not isinstance(text, str | None):
        raise ConfigError(f"The ids of runs, threads and users are text, not {text!r:.80}. Use str().")
    return None if text is None else _seal(text)[0]


def from_text(text: Text) -> str:
    return text if isinstance(text, str) else text.decode("utf-8", "surrogatepass")


def _seal(text: str) -> Sealed:
    try:
        return text, crc32(text.encode())
    except UnicodeEncodeError:
        raw = text.encode("utf-8", "surrogatepass")
        return raw, crc32(raw)


def _unseal(body: Text, crc: int) -> str:
    raw = body.encode("utf-8", "surrogatepass") if isinstance(body, str) else body
    if not isinstance(raw, bytes) or crc32(raw) != crc:
        raise DamagedRow("a row does not match its checksum")
    return from_text(body)


def encode_entry(entry: Entry) -> Sealed:
    """Three lines of JSON: the head, the input and the value. An absent one is an empty line."""
    usage = entry.usage.to_dict() if entry.usage else None
    head = (entry.status, entry.address, entry.kind, entry.name, entry.path, entry.started, entry.ended)
    text = dumps((*head, entry.optional, entry.spawned, usage))
    return _seal(f"{text}\n{entry.input or ''}\n{entry.value or ''}")


def decode_entries(key: int, rows: Sequence[tuple[int, Text, int]]) -> list[Entry]:
    entries = []
    for seq, (place, body, crc) in enumerate(rows, 1):
        if place != slot(key, seq):
            raise DamagedRow(f"entry {seq} of a run is missing")
        head, input, value = _unseal(body, crc).split("\n", 2)
        status, address, kind, name, path, started, ended, optional, spawned, usage = loads(head)
        entry = Entry(seq, status, address, kind, name, path, input or None, value or None)
        entry.started, entry.ended, entry.optional, entry.spawned = started, ended, optional, spawned
        entry.usage = usage and Usage.from_dict(usage)
        entries.append(entry)
    return entries


def record_data(record: RunRecord) -> dict[str, Any]:
    data = {field: getattr(record, field) for field in RunRecord.__slots__}
    data["pending"] = [question.to_dict() for question in record.pending]
    data["usage"] = record.usage.to_dict() if record.usage else None
    return data


def encode_record(record: RunRecord) -> Sealed:
    return _seal(dumps({field: value for field, value in record_data(record).items() if value is not None}))


def decode_record(body: Text, crc: int) -> RunRecord:
    data = loads(_unseal(body, crc))
    data["pending"] = [Question.from_dict(question) for question in data["pending"]]
    if "usage" in data:
        data["usage"] = Usage.from_dict(data["usage"])
    return RunRecord(**data)


def encode_message(message: Message) -> Sealed:
    return _seal(dumps(message.to_dict()))


def decode_message(body: Text, crc: int) -> Message:
    return Message.from_dict(loads(_unseal(body, crc)))
