"""How values become rows, in either database."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from zlib import crc32

from stretto_protocols import ConfigError, Entry, Message, Question, RunRecord, Usage
from stretto_protocols.codec import dumps, loads

LAST_NUMBER = 2**32 - 1

#: Text as SQLite takes it. Text with a lone surrogate is not UTF-8, so it is stored as a blob.
Text = str | bytes
Sealed = tuple[Text, int]
#: An entry's slot, body and checksum, and the slot that it hides.
Row = tuple[int, Text, int, int | None]


class DamagedRow(Exception):
    """A database checks its own structure, but not the contents of a row."""


def slot(key: int, number: int) -> int:
    """The row of a run's entry or a thread's message. Those of one key lie together, in order."""
    return key << 32 | number


def slots(key: int) -> tuple[int, int]:
    return slot(key, 0), slot(key, LAST_NUMBER)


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


class EntryEncoder:
    """Turns a run's entries into rows, in order.

    A row hides the intent that it is the outcome of, or itself if it is only bookkeeping. The steps
    are the rows that none hides, so a page of them can be read without the rest of the run.
    """

    def __init__(self, key: int, earlier: Sequence[Entry] = ()) -> None:
        self._key = key
        self._intents: dict[str, int] = {}
        for entry in earlier:
            self.hides(entry)

    def rows(self, entries: Sequence[Entry]) -> list[Row]:
        return [(slot(self._key, entry.seq), *encode_entry(entry), self.hides(entry)) for entry in entries]

    def hides(self, entry: Entry) -> int | None:
        if entry.status in ("reject", "void", "note"):
            return slot(self._key, entry.seq)
        if entry.status == "intent":
            self._intents[entry.address] = slot(self._key, entry.seq)
        elif entry.status != "cancelled":
            return self._intents.pop(entry.address, None)
        return None


def decode_entry(place: int, body: Text, crc: int) -> Entry:
    head, input, value = _unseal(body, crc).split("\n", 2)
    status, address, kind, name, path, started, ended, optional, spawned, usage = loads(head)
    entry = Entry(place & LAST_NUMBER, status, address, kind, name, path, input or None, value or None)
    entry.started, entry.ended, entry.optional, entry.spawned = started, ended, optional, spawned
    entry.usage = usage and Usage.from_dict(usage)
    return entry


def decode_entries(key: int, rows: Sequence[tuple[int, Text, int]]) -> list[Entry]:
    """All of a run's."""
    for seq, row in enumerate(rows, 1):
        if row[0] != slot(key, seq):
            raise DamagedRow(f"entry {seq} of a run is missing")
    return [decode_entry(*row) for row in rows]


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
