"""A store's tables, in an SQLite file or on a PostgreSQL server."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence, Sized
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

from stretto_protocols.errors import ConfigError, DatabaseError


class Query(Protocol):
    """Executes a statement whose placeholders are `?`, and returns its rows."""

    def __call__(self, sql: str, /, *values: Any) -> list[Any]: ...


@dataclass(frozen=True, eq=False)
class Tables:
    """Tables, in the SQL that both databases know and with SQLite's types.

    In PostgreSQL, each table and index is named `stretto_NAME_...`, so that stores can share a database.
    """

    name: str
    version: int
    statements: Sequence[str]
    #: Whose `postgres` extra a user has to install.
    package: str
    #: What every failure of the database is raised as.
    error: type[Exception] = DatabaseError
    #: These are for SQLite alone.
    application_id: int = 0
    pragmas: Sequence[str] = ()


class Database(ABC):
    """Its methods block, and any thread may call them. It connects when it is first used."""

    #: Whether a call waits for the network, and so has to stay off the event loop.
    is_remote: ClassVar[bool]
    #: What to call it in a message. It never has a password.
    name: str
    path: Path | None = None

    @abstractmethod
    def query(self, sql: str, /, *values: Any) -> list[Any]:
        """One statement, in a transaction of its own."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[Query]:
        """Several reads. In PostgreSQL, each sees what was committed when it began."""

    @abstractmethod
    def transaction(self, *locks: str) -> AbstractContextManager[Query]:
        """All or nothing. Transactions that name the same lock take turns, in all processes."""

    @abstractmethod
    def now(self, query: Query) -> float:
        """The time by the one clock that all who use the database share."""

    @abstractmethod
    def close(self) -> None:
        """Drop idle connections. A later call connects again."""

    def connect(self) -> None:
        """Find out now whether it can be used, and create the tables."""
        self.query("SELECT 1")


def marks(values: Sized) -> str:
    """A placeholder for each value."""
    return ", ".join("?" * len(values))


def database_url() -> str | None:
    """`STRETTO_DATABASE_URL`: the PostgreSQL database that takes the place of the files in `STRETTO_HOME`."""
    url = os.environ.get("STRETTO_DATABASE_URL", "").strip()
    if url and not is_database_url(url):
        raise ConfigError("STRETTO_DATABASE_URL must begin with postgresql://.")
    return url or None


def is_database_url(location: object) -> bool:
    """Whether a store's location is a PostgreSQL URL. Another kind of URL is no path, and is refused."""
    scheme = re.match(r"([a-zA-Z][\w+.-]+)://", location) if isinstance(location, str) else None
    if scheme and scheme[1] not in ("postgresql", "postgres"):
        raise ConfigError(f"A store is a path or a postgresql:// URL, not a {scheme[1]}:// one.")
    return scheme is not None


def open_database(location: str | os.PathLike[str] | None, schema: Tables) -> Database:
    """`location` is a path or a `postgresql://` URL. `None` is a temporary file, and `":memory:"` is RAM."""
    if is_database_url(location):
        from stretto_protocols.databases.postgres import Postgres

        return Postgres(str(location), schema)
    from stretto_protocols.databases.sqlite import Sqlite

    return Sqlite(location, schema)
