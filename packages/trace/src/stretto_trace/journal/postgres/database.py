"""The journal's SQL on a PostgreSQL connection."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg

from stretto_protocols import JournalError
from stretto_protocols.databases import pool
from stretto_trace.journal.backend import Connection, Cursor
from stretto_trace.journal.format import DamagedRow
from stretto_trace.journal.postgres.schema import TAKING_LOCK, upgrade

#: An executor lives for as long as a session holds the advisory lock with its number. One that is found
#: dead stays so until the transaction ends, since it needs that lock to come back.
EXECUTOR_IS_DEAD = "pg_try_advisory_xact_lock_shared(executor)"


class Translated:
    """Takes statements as SQLite does."""

    def __init__(self, connection: pool.Connection) -> None:
        self.raw = connection

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Cursor:
        return self.raw.execute(_translate(sql), _bound(parameters) or None, binary=bool(parameters))

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        if bound := [_bound(row) for row in rows]:
            self.raw.cursor().executemany(_translate(sql), bound)


@lru_cache(maxsize=256)
def _translate(sql: str) -> str:
    numbers = count(1)
    sql = re.sub(
        r"\b(FROM|JOIN|INTO|UPDATE) (runs|entries|threads|messages|changes)\b", r"\1 stretto_journal.\2", sql
    )
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


def _bound(values: Sequence[Any]) -> list[Any]:
    return [value.encode() if isinstance(value, str) else value for value in values]


class Database:
    def __init__(self, url: str) -> None:
        self.url, self.place = url, pool.pool_for(url).name
        with self.connected() as connection:
            upgrade(connection.raw, self.place)

    @contextmanager
    def connected(self) -> Iterator[Translated]:
        try:
            with pool.pool_for(self.url).borrow() as connection:
                yield Translated(connection)
        except (psycopg.Error, DamagedRow, UnicodeDecodeError) as error:
            raise self.explain(error) from None

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[Translated]:
        with self.connected() as connection:
            if write:
                connection.execute(f"BEGIN; SELECT pg_advisory_xact_lock({TAKING_LOCK})")
            else:
                connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            try:
                yield connection
            except JournalError:
                connection.raw.rollback()  # so that the pool can keep it
                raise
            connection.raw.commit()

    def held(self, connection: Connection, keys: Sequence[int]) -> set[int]:
        query = f"SELECT key FROM runs WHERE key = ANY(?::bigint[]) AND NOT {EXECUTOR_IS_DEAD}"
        return {key for (key,) in connection.execute(query, (list(keys),)).fetchall()} if keys else set()

    def explain(self, error: Exception) -> JournalError:
        if not isinstance(error, psycopg.Error):
            cause = "a row is not UTF-8" if isinstance(error, UnicodeDecodeError) else error
            return JournalError(f"The journal {self.place} is damaged ({cause}). Restore it from a backup.")
        # Not the error's details, which quote the row.
        reason = " ".join((error.diag.message_primary or str(error)).split()).rstrip(".")
        return JournalError(
            f"The journal {self.place} cannot be used: {reason}. Check the server and its URL. Committed "
            "steps are kept, so a run that stopped can be resumed."
        )
