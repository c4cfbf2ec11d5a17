"""Transactions on SQLite or PostgreSQL. All of it blocks, so async code calls it in a thread."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from stretto_protocols import ConfigError, install_hint, scrub
from stretto_studio.storage.migrations import migrate

_AFTER_COMMIT = "stretto.after_commit"


class Database:
    """Opens the file or the `postgresql://` URL, and brings its tables up to date."""

    def __init__(self, place: Path | str) -> None:
        self.shared = isinstance(place, str)
        self.engine = _postgresql(place) if isinstance(place, str) else _sqlite(place)
        # SQLite's own wait for its one writer sleeps, so this process's writers queue here.
        self._turn: AbstractContextManager[Any] = nullcontext() if self.shared else threading.Lock()
        try:
            with self.write() as connection:
                migrate(connection)
        except sa.exc.DBAPIError as error:
            self.close()
            where = "STRETTO_DATABASE_URL" if self.shared else place
            raise ConfigError(scrub(f"Cannot open the studio's database ({where}): {error.orig}")) from None
        except ConfigError:
            self.close()
            raise

    def read(self) -> sa.Connection:
        return self.engine.connect()

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One transaction; they do not nest. On PostgreSQL, lock what you read with `with_for_update()`."""
        callbacks: list[Callable[[], object]] = []
        with self._turn, self.engine.begin() as connection:
            connection.info[_AFTER_COMMIT] = callbacks
            if not self.shared:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
        for callback in dict.fromkeys(callbacks):
            callback()

    @staticmethod
    def after_commit(connection: sa.Connection, callback: Callable[[], object]) -> None:
        connection.info[_AFTER_COMMIT].append(callback)

    def upsert(self, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
        return upsert(table, self.shared)

    def ping(self) -> None:
        with self.read() as connection:
            connection.exec_driver_sql("SELECT 1 FROM alembic_version").all()

    def close(self) -> None:
        self.engine.dispose()


def upsert(table: sa.Table, shared: bool) -> postgresql.Insert | sqlite.Insert:
    """An insert that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return postgresql.insert(table) if shared else sqlite.insert(table)


def _sqlite(path: Path) -> sa.Engine:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.touch(0o600)
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": 60, "isolation_level": None},
        pool_size=16,
        max_overflow=-1,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}").fetchall()

    return engine


def _postgresql(url: str) -> sa.Engine:
    try:
        import psycopg
    except ImportError:
        raise ConfigError(f"PostgreSQL needs a driver. {install_hint('studio', 'postgres')}") from None

    def connect() -> Any:
        connection = psycopg.connect(url, autocommit=True, connect_timeout=10)
        # A process that freezes inside a transaction must not keep its locks.
        connection.execute(
            "SET search_path = stretto_studio; SET idle_in_transaction_session_timeout = '20s'"
        )
        connection.autocommit = False
        return connection

    return sa.create_engine(
        "postgresql+psycopg://",
        creator=connect,
        pool_size=5,
        max_overflow=5,
        pool_pre_ping=True,
        hide_parameters=True,
    )
