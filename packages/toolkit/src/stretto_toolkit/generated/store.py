"""Generated tools by user, in SQLite."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from stretto_protocols import ConfigError, canonical, digest
from stretto_toolkit.generated.spec import GeneratedToolSpec
from stretto_toolkit.tools import require_positive

FORMAT = 1

# A tool on trial has no version yet. `proofs` holds a digest of each set of arguments that it handled.
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS tools (
    user TEXT, id TEXT, name TEXT, need TEXT, spec TEXT, version INTEGER, proofs TEXT,
    PRIMARY KEY (user, id)
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_IDENTITY = (
    "SELECT *, (SELECT count(*) FROM sqlite_master WHERE tbl_name != 'tools') FROM pragma_user_version"
)


class SavedTool(NamedTuple):
    spec: GeneratedToolSpec
    version: int


class ToolStore:
    """A tool is on trial until it has handled `promote_after` different calls; then it gets a version."""

    def __init__(
        self, path: str | os.PathLike[str], *, promote_after: int = 3, max_trials: int = 100
    ) -> None:
        require_positive(promote_after=promote_after, max_trials=max_trials)
        self.path, self.promote_after, self.max_trials = Path(path).resolve(), promote_after, max_trials
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(0o600)
            with closing(sqlite3.connect(self.path, timeout=30)) as db:
                version, other_tables = db.execute(_IDENTITY).fetchone()
                if version > FORMAT:
                    raise ConfigError(f"{path} has format {version}, of a newer Stretto. Upgrade to use it.")
                if other_tables:
                    raise ConfigError(f"{path} is another database, not a store of tools. Use another path.")
                if not version:
                    db.executescript(_TABLES)
        except (OSError, sqlite3.Error) as error:
            raise ConfigError(f"Cannot keep tools in {path}: {error}") from None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.path, timeout=30)) as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with self._transaction() as db:
            return db.execute(query, values).fetchall()

    def tools(self, user: str) -> list[SavedTool]:
        """The newest version of each tool that is kept for a user."""
        query = "SELECT spec, max(version) FROM tools WHERE user = ? AND version GROUP BY name ORDER BY name"
        return _saved(self._rows(query, user))

    def versions(self, user: str, name: str) -> list[SavedTool]:
        query = "SELECT spec, version FROM tools WHERE user = ? AND name = ? AND version ORDER BY version"
        return _saved(self._rows(query, user, name))

    def delete(self, user: str, name: str | None = None, version: int | None = None) -> int:
        """Delete one version, one tool, or all that a user has. Returns how many entries went."""
        query = (
            "DELETE FROM tools WHERE user = ? AND name = coalesce(?, name) "
            "AND version IS coalesce(?, version) RETURNING id"
        )
        return len(self._rows(query, user, name, version))

    def written_for(self, user: str, need: str) -> GeneratedToolSpec | None:
        """The latest tool, kept or on trial, that was written for the same need."""
        query = "SELECT spec FROM tools WHERE user = ? AND need = ? ORDER BY rowid DESC LIMIT 1"
        rows = self._rows(query, user, _gist(need))
        return GeneratedToolSpec.model_validate_json(rows[0][0]) if rows else None

    def add_trial(self, user: str, need: str, spec: GeneratedToolSpec) -> None:
        with self._transaction() as db:
            row = (user, _id(spec), spec.name, _gist(need), spec.model_dump_json())
            db.execute("INSERT OR IGNORE INTO tools VALUES (?, ?, ?, ?, ?, NULL, '')", row)
            db.execute(
                "DELETE FROM tools WHERE rowid IN (SELECT rowid FROM tools "
                "WHERE user = ? AND version IS NULL ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                (user, self.max_trials),
            )

    def note_call(
        self, user: str, spec: GeneratedToolSpec, args: dict[str, Any], success: bool
    ) -> int | None:
        """Count a call of a tool on trial, which one failure ends. Returns its version if it is now kept."""
        where, key = "WHERE user = ? AND id = ? AND version IS NULL", (user, _id(spec))
        with self._transaction() as db:
            row = db.execute(f"SELECT proofs FROM tools {where}", key).fetchone()
            if row is None or not success:
                db.execute(f"DELETE FROM tools {where}", key)
                return None
            proofs, version = {*row[0].split(), digest(canonical(args))}, None
            if len(proofs) >= self.promote_after:
                latest = "SELECT coalesce(max(version), 0) + 1 FROM tools WHERE user = ? AND name = ?"
                (version,) = db.execute(latest, (user, spec.name)).fetchone()
            db.execute(f"UPDATE tools SET proofs = ?, version = ? {where}", (" ".join(proofs), version, *key))
            return version


def _saved(rows: list[Any]) -> list[SavedTool]:
    return [SavedTool(GeneratedToolSpec.model_validate_json(spec), version) for spec, version in rows]


def _id(spec: GeneratedToolSpec) -> str:
    return digest(canonical([spec.name, spec.parameters, spec.code]))


def _gist(need: str) -> str:
    return digest(" ".join(need.split()))
