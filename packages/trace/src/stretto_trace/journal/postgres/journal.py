"""The journal that many machines share."""

from __future__ import annotations

from importlib.util import find_spec

from stretto_protocols import ConfigError, install_hint
from stretto_trace.journal.backend import Connection
from stretto_trace.journal.base import BaseJournal


class PostgresJournal(BaseJournal):
    """Keeps runs in the schema `stretto_journal` of a PostgreSQL database, version 14 or later.

    A process that is silent for `lease_seconds` loses its runs. A write waits up to `timeout` seconds
    for a database that is away. The methods that manage runs block, so a server uses a thread.
    """

    def __init__(self, url: str, *, lease_seconds: float = 15.0, timeout: float = 60.0) -> None:
        if not (isinstance(url, str) and url.startswith(("postgresql://", "postgres://"))):
            raise ConfigError("A PostgresJournal takes a URL: postgresql://USER:PASSWORD@HOST:PORT/DATABASE.")
        if not 1 <= lease_seconds <= 86_400:
            raise ConfigError(f"lease_seconds is from 1 to 86400, not {lease_seconds!r}.")
        if not find_spec("psycopg"):
            raise ConfigError(f"PostgreSQL needs psycopg. {install_hint('trace', 'postgres')}")
        from stretto_trace.journal.postgres.database import Database
        from stretto_trace.journal.postgres.executor import PostgresExecutor

        database = Database(url)
        self._executor = PostgresExecutor(database, lease_seconds, timeout)
        super().__init__(database, self._executor)

    def compact(self) -> None:
        """Let new rows reuse the space of those that were removed. Nobody waits."""
        with self._database.connected() as connection:
            tables = (f"stretto_journal.{name}" for name in ("runs", "entries", "threads", "messages"))
            connection.execute(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {', '.join(tables)}")

    def close(self) -> None:
        """End its session, unless it holds runs. That is optional, and the next use opens another."""
        self._executor.close()

    def _number_changes(self, connection: Connection) -> None:
        connection.execute("SELECT stretto_journal.number_changes()")

    def __repr__(self) -> str:
        return f"PostgresJournal({self._database.place!r})"
