"""Opening a private, versioned SQLite file."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stretto_context.errors import StorageError

BUSY_SECONDS = 30


def connect(path: Path | None, schema: str, version: int) -> sqlite3.Connection:
    """A connection in autocommit mode, to a database in RAM if there is no path."""
    if path is None:
        db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        db.executescript(schema)
        return db
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    # Switching a new file to WAL does not wait for another process that is doing the same.
    with FileLock(f"{path}.lock", BUSY_SECONDS):
        if not path.exists():  # closing a second handle on an open database would drop its locks
            path.touch(0o600)
        db = sqlite3.connect(path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            found = db.execute("PRAGMA user_version").fetchone()[0]
            if found > version:
                raise StorageError(f"{path} has format {found}; this Stretto reads {version}. Upgrade it.")
            db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON;")
            if not found:
                db.executescript(f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version={version}; COMMIT;")
        except BaseException:
            db.close()
            raise
    return db


@contextmanager
def storage_errors(path: object) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise StorageError(f"Cannot use {path}: {error}. Check the file, or choose another path.") from error
