"""A private, versioned SQLite file, with one connection that threads take turns on."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from stretto_protocols.databases.base import Database, Query, Tables

BUSY_SECONDS = 60
_IDENTITY = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"


class Sqlite(Database):
    is_remote = False

    def __init__(self, location: str | os.PathLike[str] | None, schema: Tables) -> None:
        self.path = None if not location or location == ":memory:" else Path(location).expanduser().absolute()
        self._target = str(self.path or location or "")
        self.name = str(self.path or "the temporary database")
        self._schema, self._lock = schema, threading.Lock()
        self._db: sqlite3.Connection | None = None

    def query(self, sql: str, /, *values: Any) -> list[Any]:
        try:
            with self._lock:
                return (self._db or self._open()).execute(sql, values).fetchall()
        except (sqlite3.Error, OSError) as cause:
            raise self._failure(cause) from cause

    def reading(self) -> AbstractContextManager[Query]:
        return self._begin("BEGIN")

    def transaction(self, *locks: str) -> AbstractContextManager[Query]:
        return self._begin("BEGIN IMMEDIATE")

    def now(self, query: Query) -> float:
        return time.time()

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
            self._db = None

    @contextmanager
    def _begin(self, statement: str) -> Iterator[Query]:
        try:
            with self._lock, self._db or self._open() as db:
                db.execute(statement)
                yield lambda sql, *values: db.execute(sql, values).fetchall()
        except (sqlite3.Error, OSError) as cause:
            raise self._failure(cause) from cause

    def _open(self) -> sqlite3.Connection:
        if self.path:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            # Not `touch`: closing a file that is open already would drop this process's SQLite locks on it.
            with suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
        db = sqlite3.connect(self._target, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            self._prepare(db)
        except BaseException:
            db.close()
            raise
        self._db = db
        return db

    def _prepare(self, db: sqlite3.Connection) -> None:
        schema = self._schema
        if not any(db.execute(_IDENTITY).fetchone()):
            with db:
                db.execute("BEGIN IMMEDIATE")
                if not any(db.execute(_IDENTITY).fetchone()):  # another process may have come first
                    for statement in schema.statements:
                        db.execute(statement)
                    db.execute(f"PRAGMA application_id = {schema.application_id}")
                    db.execute(f"PRAGMA user_version = {schema.version}")
        application, version, _ = db.execute(_IDENTITY).fetchone()
        if application != schema.application_id or not version:
            raise sqlite3.DatabaseError(f"it is not a store of {schema.name}")
        if version != schema.version:
            raise sqlite3.DatabaseError(f"it has format {version}, and this Stretto reads {schema.version}")
        # This switch does not wait for a lock. If another process has it, a later connection switches.
        with suppress(sqlite3.OperationalError):
            db.execute(f"PRAGMA journal_mode = {'WAL' if self.path else 'MEMORY'}")
        for pragma in schema.pragmas:
            db.execute(f"PRAGMA {pragma}")

    def _failure(self, cause: Exception) -> Exception:
        return self._schema.error(f"Cannot use {self.name}: {cause}. Check the file, or give another path.")
