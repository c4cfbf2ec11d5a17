"""The session tier: one conversation's items, on disk or in PostgreSQL."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from enum import StrEnum
from pathlib import Path
from typing import Any

from stretto_context.checks import choice, require_id, require_kind
from stretto_context.errors import StorageError
from stretto_context.item import ContextItem
from stretto_protocols import Tables, digest, is_database_url, open_database, stretto_home

FORMAT = 1
_BUSY_SECONDS = 30
_TABLES = Tables(
    "sessions",
    FORMAT,
    (
        "CREATE TABLE items (seq INTEGER PRIMARY KEY, session TEXT NOT NULL, id TEXT NOT NULL, "
        "data TEXT NOT NULL, UNIQUE (session, id))",
    ),
    "context",
    StorageError,
    pragmas=("synchronous = FULL", "secure_delete = ON"),
)

Rows = dict[str, dict[str, Any]]


class SessionBackend(StrEnum):
    JSON = "json"
    SQLITE = "sqlite"


class SessionMemory:
    """Saving merges by item id, so neither a fresh object nor another process overwrites what is stored.

    `storage_path` is a folder, or a `postgresql://` URL, which takes the place of either backend.
    Sessions with the same id are kept apart by their `scope`.
    """

    def __init__(
        self,
        session_id: str,
        backend: str = "json",
        storage_path: str | os.PathLike[str] | None = None,
        *,
        scope: str | None = None,
    ) -> None:
        self.session_id = require_id(session_id, "session_id")
        self.backend = choice(SessionBackend, backend, "session backend")
        # The digest keeps ids apart that differ only in case, or in what a file's name cannot hold.
        name = f"{re.sub(r'[^A-Za-z0-9_-]', '_', session_id)[:40]}-{digest(session_id)}"
        if scope is not None:
            name += f".{digest(require_id(scope, 'scope'))}"
        self._file: _JsonFile | _Table
        if is_database_url(storage_path):
            self._file = _Table(str(storage_path), name)
        else:
            folder = stretto_home() / "sessions" if storage_path is None else Path(storage_path).expanduser()
            is_json = self.backend == "json"
            self._file = _JsonFile(folder, name) if is_json else _Table(folder / "sessions.db", name)
        self._unsaved: dict[str, ContextItem] = {}

    @property
    def path(self) -> Path | None:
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
            with _file_errors(self._file.name):
                stored = {id: ContextItem.from_dict(row) for id, row in self._file.read().items()}
        except (ValueError, TypeError) as error:
            raise _damaged(self._file.name, error) from error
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
        if rows or self.path is None or self.path.exists():
            with _file_errors(self._file.name):
                self._file.write(rows, removed)


class _JsonFile:
    def __init__(self, folder: Path, name: str) -> None:
        self.path = folder / f"{name}.json"
        self.name = str(self.path)

    def read(self) -> Rows:
        try:
            data = json.loads(self.path.read_bytes())
            self._check_format(data)
            return {row["id"]: row for row in data["items"]}
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError) as error:
            raise _damaged(self.name, error) from error

    def _check_format(self, data: Any) -> None:
        if data["version"] > FORMAT:
            raise StorageError(f"{self.path} has format {data['version']}; this Stretto reads {FORMAT}.")

    def _refuse_newer(self) -> None:
        """A damaged file may be replaced, but not a later release's."""
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            self._check_format(json.loads(self.path.read_bytes()))

    def write(self, rows: Rows, removed: Collection[str] | None) -> None:
        from filelock import FileLock

        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_name("sessions.lock"), _BUSY_SECONDS):
            if removed is None:
                self._refuse_newer()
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
    def __init__(self, location: str | Path, session: str) -> None:
        self._db, self._session = open_database(location, _TABLES), session
        self.path, self.name = self._db.path, self._db.name

    def read(self) -> Rows:
        if self.path and not self.path.exists():
            return {}
        with self._closing_a_file():
            found = self._db.query("SELECT id, data FROM items WHERE session = ? ORDER BY seq", self._session)
        return {id: json.loads(data) for id, data in found}

    def write(self, rows: Rows, removed: Collection[str] | None) -> None:
        session = self._session
        with self._closing_a_file(), self._db.transaction(session) as query:
            if removed is None:
                query("DELETE FROM items WHERE session = ?", session)
            for id in removed or ():
                query("DELETE FROM items WHERE session = ? AND id = ?", session, id)
            for id, row in rows.items():
                query(
                    "INSERT INTO items (session, id, data) VALUES (?, ?, ?) "
                    "ON CONFLICT (session, id) DO UPDATE SET data = excluded.data",
                    *(session, id, json.dumps(row)),
                )

    def _closing_a_file(self) -> AbstractContextManager[object]:
        """Nobody closes a session. A server's connections are shared, and stay."""
        return closing(self._db) if self.path else nullcontext()


@contextmanager
def _file_errors(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"Cannot use {path}: {error}. Check the file, or choose another path.") from error


def _damaged(path: str, error: Exception) -> StorageError:
    return StorageError(f"{path} is not a session that Stretto can read ({error!r:.120}). Repair or move it.")
