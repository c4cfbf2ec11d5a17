"""Where datasets, results, sessions and promoted versions are kept."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from stretto_optimization.errors import StoreError
from stretto_protocols import ConfigError, describe, scrub

_APPLICATION_ID, _VERSION = 0x53744F70, 1
_PAGE = 200
_IDENTITY = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS documents (kind TEXT, id TEXT, body BLOB, UNIQUE (kind, id));
CREATE TABLE IF NOT EXISTS items (owner TEXT, kind TEXT, id TEXT, body BLOB, UNIQUE (owner, kind, id));
CREATE INDEX IF NOT EXISTS items_in_order ON items (owner, kind);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {_VERSION};
COMMIT;
"""


class Store:
    """An SQLite file of JSON documents. Without a path it is a temporary one, which goes when closed.

    It holds inputs and answers, so it is as sensitive as a journal, and only its owner can read it.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = None if path is None else Path(path).expanduser().resolve()
        self._lock = threading.Lock()
        try:
            if self.path and not self.path.exists():
                self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
                self.path.touch(0o600)
            self._db = sqlite3.connect(
                self.path or "", timeout=60, isolation_level=None, check_same_thread=False
            )
            application, version, tables = self._db.execute(_IDENTITY).fetchone()
            if tables and (application, version) != (_APPLICATION_ID, _VERSION):
                raise StoreError(f"{self.path} is not a store of format {_VERSION}. Use another path.")
            mode = "WAL" if self.path else "MEMORY"
            self._db.executescript(f"PRAGMA journal_mode = {mode}; PRAGMA synchronous = NORMAL;")
            if not tables:
                self._db.executescript(_SCHEMA)
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"The store {self.path} cannot be opened: {error}.") from error

    def get(self, kind: str, id: str) -> dict[str, Any] | None:
        rows = self._query("SELECT body FROM documents WHERE kind = ? AND id = ?", kind, id)
        return _decode(rows[0][0]) if rows else None

    def find(self, id: str, *kinds: str) -> dict[str, Any]:
        """The document with this id, which must exist as one of `kinds`."""
        for kind in kinds:
            if (document := self.get(kind, id)) is not None:
                return document
        raise ConfigError(f"There is no {' or '.join(kinds)} '{id}' in {self.path or 'this store'}.")

    def list(self, kind: str, limit: int = 100, offset: int = 0) -> list[dict[str, Any]]:
        """The newest documents of a kind: `dataset`, `evaluation`, `experiment` or `session`."""
        query = "SELECT body FROM documents WHERE kind = ? ORDER BY rowid DESC LIMIT ? OFFSET ?"
        return [_decode(body) for (body,) in self._query(query, kind, limit, offset)]

    def put(self, kind: str, id: str, body: Mapping[str, Any]) -> None:
        query = "INSERT INTO documents VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body"
        self._query(query, kind, id, _encode(body))

    def item(self, owner: str, kind: str, id: str) -> dict[str, Any] | None:
        rows = self._query("SELECT body FROM items WHERE owner = ? AND kind = ? AND id = ?", owner, kind, id)
        return _decode(rows[0][0]) if rows else None

    def put_item(self, owner: str, kind: str, id: str, body: Mapping[str, Any]) -> None:
        query = "INSERT INTO items VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body"
        self._query(query, owner, kind, id, _encode(body))

    def items(self, owner: str, kind: str) -> Iterator[dict[str, Any]]:
        """Oldest first, a page at a time."""
        query = (
            "SELECT rowid, body FROM items WHERE owner = ? AND kind = ? AND rowid > ? ORDER BY rowid LIMIT ?"
        )
        last = 0
        while rows := self._query(query, owner, kind, last, _PAGE):
            last = rows[-1][0]
            yield from (_decode(body) for _, body in rows)

    def request_stop(self, id: str, stop: bool = True) -> None:
        """Pause an evaluation, experiment or session, from any process. Cases in flight finish first."""
        self.put("stop", id, {"stop": stop})

    def delete(self, id: str) -> None:
        """Remove a dataset version, an evaluation, or an experiment or session with its evaluations."""
        self._query("PRAGMA secure_delete = ON")
        for table, column in (("documents", "id"), ("items", "owner")):
            self._query(f"DELETE FROM {table} WHERE {column} = ?1 OR instr({column}, ?1 || '.') = 1", id)

    def close(self) -> None:
        self._db.close()

    def __del__(self) -> None:
        if "_db" in vars(self):
            self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _query(self, query: str, *values: Any) -> Any:
        try:
            with self._lock:
                return self._db.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise StoreError(f"The store {self.path or '(temporary)'} failed: {error}.") from error


def _encode(body: Mapping[str, Any]) -> bytes:
    return scrub(describe(body)).encode("utf-8", "surrogatepass")


def _decode(body: bytes) -> dict[str, Any]:
    data: dict[str, Any] = json.loads(body)
    return data
