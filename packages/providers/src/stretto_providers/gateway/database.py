"""The SQLite files of keys and of stored responses."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from stretto_protocols import ConfigError

FORMAT = 1


def default_path(name: str) -> Path:
    return Path(os.environ.get("STRETTO_HOME", ".stretto"), name).absolute()


def connect(path: Path, application_id: int, schema: Sequence[str]) -> sqlite3.Connection:
    """Open the file, or make it, for its owner's eyes only. The caller keeps threads from overlapping."""
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        # Not `touch`: closing a file that is open already would drop this process's SQLite locks on it.
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        db = sqlite3.connect(path, 30, isolation_level=None, check_same_thread=False)
        with db:
            db.execute("BEGIN IMMEDIATE")
            if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                for statement in (
                    *schema,
                    f"PRAGMA application_id = {application_id}",
                    f"PRAGMA user_version = {FORMAT}",
                ):
                    db.execute(statement)
            elif db.execute("PRAGMA application_id").fetchone()[0] != application_id:
                raise sqlite3.DatabaseError("it is some other database")
            elif (found := db.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
                raise sqlite3.DatabaseError(f"it has format {found}, and this version reads {FORMAT}")
        db.execute("PRAGMA journal_mode = WAL")
    except (sqlite3.Error, OSError) as error:
        raise ConfigError(f"Cannot use {path}: {error}. Restore the file, or give another path.") from None
    return db
