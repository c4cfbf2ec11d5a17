"""Where datasets, results, sessions and promoted versions are kept."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, Self, TypeVar

from stretto_optimization.errors import StoreError
from stretto_protocols import ConfigError, Tables, describe, marks, open_database, scrub

T = TypeVar("T")

_PAGE = 200
_TABLES = Tables(
    "evaluations",
    1,
    (
        "CREATE TABLE documents (rowid INTEGER PRIMARY KEY, kind TEXT, id TEXT, body BLOB, "
        "UNIQUE (id, kind))",
        "CREATE INDEX documents_in_order ON documents (kind, rowid)",
        "CREATE TABLE items (rowid INTEGER PRIMARY KEY, owner TEXT, kind TEXT, id TEXT, body BLOB, "
        "UNIQUE (owner, kind, id))",
        "CREATE INDEX items_in_order ON items (owner, kind, rowid)",
    ),
    "optimization",
    StoreError,
    application_id=0x53744F70,
    pragmas=("synchronous = NORMAL", "secure_delete = ON"),
)
_PUT_ITEMS = (
    "INSERT INTO items (owner, kind, id, body) VALUES {} "
    "ON CONFLICT (owner, kind, id) DO UPDATE SET body = excluded.body"
)


class Store:
    """JSON documents in an SQLite file, or at a `postgresql://` URL. Without either it goes when closed.

    It holds inputs and answers, so it is as sensitive as a journal, and only its owner can read the file.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._db, self._closed = open_database(path, _TABLES), False
        self._db.connect()
        self.path = self._db.path

    async def call(self, function: Callable[..., T], /, *args: Any) -> T:
        """Run a function that uses the store: in a thread if it waits for a server, or else right here."""
        return await asyncio.to_thread(function, *args) if self._db.is_remote else function(*args)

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
        query = (
            "INSERT INTO documents (kind, id, body) VALUES (?, ?, ?) "
            "ON CONFLICT (id, kind) DO UPDATE SET body = excluded.body"
        )
        self._query(query, kind, id, _encode(body))

    def item(self, owner: str, kind: str, id: str) -> dict[str, Any] | None:
        rows = self._query("SELECT body FROM items WHERE owner = ? AND kind = ? AND id = ?", owner, kind, id)
        return _decode(rows[0][0]) if rows else None

    def put_item(self, owner: str, kind: str, id: str, body: Mapping[str, Any]) -> None:
        self.put_items(owner, kind, [(id, body)])

    def put_items(self, owner: str, kind: str, items: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
        """`put_item` for each id and body, a page at a time."""
        items = iter(items)
        while page := dict(islice(items, _PAGE)):
            values = [value for id, body in page.items() for value in (owner, kind, id, _encode(body))]
            self._query(_PUT_ITEMS.format(", ".join(["(?, ?, ?, ?)"] * len(page))), *values)

    def items_named(self, owner: str, kind: str, ids: Iterable[str]) -> Iterator[dict[str, Any]]:
        """Those of these items that exist, in this order, a page at a time."""
        ids = iter(ids)
        while page := [*islice(ids, _PAGE)]:
            query = f"SELECT id, body FROM items WHERE owner = ? AND kind = ? AND id IN ({marks(page)})"
            found = dict(self._query(query, owner, kind, *page))
            yield from (_decode(found[id]) for id in page if id in found)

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
        with self._db.transaction() as query:
            for table, column in (("documents", "id"), ("items", "owner")):
                # `/` follows `.`, so the range is all that begins with `ID.`.
                condition = f"{column} = ? OR ({column} >= ? AND {column} < ?)"
                query(f"DELETE FROM {table} WHERE {condition}", id, f"{id}.", f"{id}/")

    def close(self) -> None:
        self._closed = True
        self._db.close()

    def __del__(self) -> None:
        if "_db" in vars(self) and not self._db.is_remote:
            self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _query(self, query: str, *values: Any) -> Any:
        if self._closed:
            raise StoreError("The store is closed. Open it again.")
        return self._db.query(query, *values)


def _encode(body: Mapping[str, Any]) -> bytes:
    return scrub(describe(body)).encode("utf-8", "surrogatepass")


def _decode(body: bytes) -> dict[str, Any]:
    data: dict[str, Any] = json.loads(body)
    return data
