"""The session tier: one conversation's items, on disk."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterable
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Any

from stretto_context.checks import choice, home, require_id, require_kind
from stretto_context.errors import StorageError
from stretto_context.item import ContextItem
from stretto_context.sqlite import BUSY_SECONDS, connect, storage_errors
from stretto_protocols import digest

FORMAT = 1

Rows = dict[str, dict[str, Any]]


class SessionBackend(StrEnum):
    JSON = "json"
    SQLITE = "sqlite"


class SessionMemory:
    """Saving merges by item id, so neither a fresh object nor another process overwrites what is stored."""

    def __init__(
        self, session_id: str, backend: str = "json", storage_path: str | os.PathLike[str] | None = None
    ) -> None:
        self.session_id = require_id(session_id, "session_id")
        self.backend = choice(SessionBackend, backend, "session backend")
        folder = home() / "sessions" if storage_path is None else Path(storage_path).expanduser()
        # The digest keeps ids apart that differ only in case, or in what a file's name cannot hold.
        name = f"{re.sub(r'[^A-Za-z0-9_-]', '_', session_id)[:40]}-{digest(session_id)}"
        self._file = _JsonFile(folder, name) if self.backend == "json" else _Table(folder, name)
        self._unsaved: dict[str, ContextItem] = {}

    @property
    def path(self) -> Path:
        return self._file.path

    def add(self, item: ContextItem) -> None:
        """Hold an item for the next `save`."""
        require_kind(item, ContextItem, "add()")
        self._unsaved[item.id] = item

    def save(self, items: Iterable[ContextItem] = (), *, replace: bool = False) -> None:
        """Store the added items and these. With `replace`, they are all that the session keeps."""
        given = [require_kind(item, ContextItem, "A session") for item in items]
        rows = {item.id: item.to_dict() for item in (*self._unsaved.values(), *given)}
        if rows or replace:
            self._write(rows, None if replace else ())
        self._unsaved.clear()

    def load(self) -> list[ContextItem]:
        """The stored items, oldest first, and then any that are not saved yet."""
        try:
            with storage_errors(self.path):
                stored = {id: ContextItem.from_dict(row) for id, row in self._file.read().items()}
        except (ValueError, TypeError) as error:
            raise _damaged(self.path, error) from error
        return list((stored | self._unsaved).values())

    get_all = load

    def remove(self, *item_ids: str) -> None:
        for id in item_ids:
            self._unsaved.pop(id, None)
        self._write({}, set(item_ids))

    def clear(self) -> None:
        self._unsaved.clear()
        self._write({}, None)

    def __len__(self) -> int:
        return len(self.load())

    def _write(self, rows: Rows, removed: Collection[str] | None) -> None:
        """Remove these ids, or everything if `None`, and store the rows."""
        if rows or self.path.exists():
            with storage_errors(self.path):
                self._file.write(rows, removed)


class _JsonFile:
    def __init__(self, folder: Path, name: str) -> None:
        self.path = folder / f"{name}.json"

    def read(self) -> Rows:
        try:
            data = json.loads(self.path.read_bytes())
            if data["version"] > FORMAT:
                raise StorageError(f"{self.path} has format {data['version']}; this Stretto reads {FORMAT}.")
            return {row["id"]: row for row in data["items"]}
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError) as error:
            raise _damaged(self.path, error) from error

    def write(self, rows: Rows, removed: Collection[str] | None) -> None:
        from filelock import FileLock

        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_name("sessions.lock"), BUSY_SECONDS):
            kept = (
                {} if removed is None else {id: row for id, row in self.read().items() if id not in removed}
            )
            if not kept and not rows:
                self.path.unlink(missing_ok=True)
                return
            draft = self.path.with_suffix(".tmp")
            draft.touch(0o600)
            with draft.open("w") as file:
                file.write(json.dumps({"version": FORMAT, "items": list((kept | rows).values())}))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path)


class _Table:
    _SCHEMA = """CREATE TABLE items (
        seq INTEGER PRIMARY KEY, session TEXT NOT NULL, id TEXT NOT NULL, data TEXT NOT NULL,
        UNIQUE (session, id)
    )"""

    def __init__(self, folder: Path, name: str) -> None:
        self.path, self._session = folder / "sessions.db", name

    def read(self) -> Rows:
        if not self.path.exists():
            return {}
        with closing(connect(self.path, self._SCHEMA, FORMAT)) as db:
            found = db.execute("SELECT id, data FROM items WHERE session = ? ORDER BY seq", (self._session,))
            return {id: json.loads(data) for id, data in found}

    def write(self, rows: Rows, removed: Collection[str] | None) -> None:
        session = self._session
        with closing(connect(self.path, self._SCHEMA, FORMAT)) as db, db:
            db.execute("BEGIN IMMEDIATE")
            if removed is None:
                db.execute("DELETE FROM items WHERE session = ?", (session,))
            db.executemany(
                "DELETE FROM items WHERE session = ? AND id = ?", [(session, id) for id in removed or ()]
            )
            db.executemany(
                "INSERT INTO items (session, id, data) VALUES (?, ?, ?) "
                "ON CONFLICT (session, id) DO UPDATE SET data = excluded.data",
                [(session, id, json.dumps(row)) for id, row in rows.items()],
            )


def _damaged(path: Path, error: Exception) -> StorageError:
    return StorageError(f"{path} is not a session that Stretto can read ({error!r:.120}). Repair or move it.")
