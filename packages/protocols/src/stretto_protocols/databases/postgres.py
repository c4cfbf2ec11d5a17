"""A store's tables in PostgreSQL, and the little that has to change in its SQL."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from importlib.util import find_spec
from itertools import count
from typing import TYPE_CHECKING, Any

from stretto_protocols.databases.base import Database, Query, Tables
from stretto_protocols.errors import ConfigError, install_hint

if TYPE_CHECKING:
    from stretto_protocols.databases.pool import Connection

_TYPES = {
    r"INTEGER PRIMARY KEY( AUTOINCREMENT)?": "bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    r"\bINT(EGER)?\b": "bigint",
    r"\bREAL\b": "double precision",
    r"\bBLOB\b": "bytea",
    r"\bTEXT\b": 'text COLLATE "C"',  # the order of SQLite, whatever the server's locale
    r"WITHOUT ROWID": "",
}
_SCHEMA_LOCK = 0x53747253
# A server has room for a few thousand locks in all, so the names of a schema's locks share this many.
_LOCKS = 256


class Postgres(Database):
    is_remote = True

    def __init__(self, url: str, schema: Tables) -> None:
        if not _has_psycopg():
            raise ConfigError(f"PostgreSQL needs psycopg. {install_hint(schema.package, 'postgres')}")
        from stretto_protocols.databases.pool import pool_for

        self._schema, self._pool = schema, partial(pool_for, url)
        self.name = self._pool().name

    def query(self, sql: str, /, *values: Any) -> list[Any]:
        with self.reading() as query:
            return query(sql, *values)

    @contextmanager
    def reading(self) -> Iterator[Query]:
        import psycopg

        pool, schema = self._pool(), self._schema
        try:
            with pool.borrow() as connection:
                if (schema.name, schema.version) not in pool.prepared:
                    self._prepare(connection)
                    pool.prepared.add((schema.name, schema.version))
                yield partial(self._execute, connection)
        except psycopg.Error as cause:
            # Not the error's details, which quote the row.
            reason = " ".join((cause.diag.message_primary or str(cause)).split()).rstrip(".")
            raise schema.error(f"Cannot use {self.name}: {reason}. Check the server and its URL.") from None

    @contextmanager
    def transaction(self, *locks: str) -> Iterator[Query]:
        group = zlib.crc32(self._schema.name.encode()) >> 1
        numbers = sorted({zlib.crc32(lock.encode("utf-8", "replace")) % _LOCKS for lock in locks})
        with self.reading() as query:
            query("BEGIN" + "".join(f"; SELECT pg_advisory_xact_lock({group}, {each})" for each in numbers))
            yield query
            query("COMMIT")

    def now(self, query: Query) -> float:
        return float(query("SELECT extract(epoch FROM clock_timestamp())")[0][0])

    def close(self) -> None:
        self._pool().close_idle()

    def _execute(self, connection: Connection, sql: str, /, *values: Any) -> list[Any]:
        bound = [_storable(value) if isinstance(value, str) else value for value in values]
        cursor = connection.execute(_translate(self._schema, sql), bound or None)
        rows = cursor.fetchall() if cursor.rownumber is not None else []
        return [[_restored(each) if isinstance(each, str) else each for each in row] for row in rows]

    def _prepare(self, connection: Connection) -> None:
        schema, execute = self._schema, connection.execute
        execute(f"BEGIN; SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})")
        # Asked first, since even `IF NOT EXISTS` needs the right to create tables.
        if execute("SELECT to_regclass('stretto_formats')").fetchall() == [(None,)]:
            execute("CREATE TABLE stretto_formats (name text PRIMARY KEY, version int NOT NULL)")
        found = execute("SELECT version FROM stretto_formats WHERE name = $1", [schema.name]).fetchone()
        if found is None:
            for statement in schema.statements:
                for pattern, replacement in _TYPES.items():
                    statement = re.sub(pattern, replacement, statement)
                execute(_translate(schema, statement))
            execute("INSERT INTO stretto_formats VALUES ($1, $2)", [schema.name, schema.version])
        elif found[0] != schema.version:
            raise schema.error(
                f"Cannot use {self.name}: its store of {schema.name} has format {found[0]}, and this Stretto "
                f"reads {schema.version}. Run the same version everywhere."
            )
        execute("COMMIT")


@cache
def _has_psycopg() -> bool:
    return find_spec("psycopg") is not None


@lru_cache(maxsize=512)
def _translate(schema: Tables, sql: str) -> str:
    """Number the placeholders, prefix the schema's own names, and quote the reserved word `user`."""
    own = re.findall(r"CREATE (?:TABLE|INDEX) (\w+)", " ".join(schema.statements))
    words = {name: f"stretto_{schema.name}_{name}" for name in own if not name.startswith("stretto_")}
    words["user"] = '"user"'
    numbers = count(1)
    return re.sub(
        r"'[^']*'|\w+|\?", lambda m: f"${next(numbers)}" if m[0] == "?" else words.get(m[0], m[0]), sql
    )


def _storable(text: str) -> str:
    """PostgreSQL's text cannot hold NUL."""
    return text.replace("\1", "\1\2").replace("\0", "\1\1")


def _restored(text: str) -> str:
    return text.replace("\1\1", "\0").replace("\1\2", "\1")
