"""The few connections that all of a process's stores in one PostgreSQL database share."""

from __future__ import annotations

import atexit
import os
import selectors
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from stretto_protocols.errors import ConfigError

CONNECTIONS = 6
#: The server ends the transaction of a process that says nothing for this long, and frees its locks.
FROZEN_SECONDS = 10.0
#: How long a call waits for a free connection, and how long a statement may take.
WAIT_SECONDS = 60.0
#: How long a call waits for a server that was there before, and may be restarting.
RESTART_SECONDS = 10.0

# A URL's own parameters win. Without the last four, a server that vanishes is waited for for hours.
_DEFAULTS: dict[str, Any] = {
    "application_name": "stretto",
    "client_encoding": "utf8",
    "connect_timeout": 10,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}

Connection = psycopg.Connection[Any]


class Pool:
    def __init__(self, url: str) -> None:
        self.name, self.parameters = _parse(url)
        #: The schemas that are known to be there, by name and version.
        self.prepared: set[tuple[str, int]] = set()
        size = os.environ.get("STRETTO_STORE_CONNECTIONS") or str(CONNECTIONS)
        if not size.isdecimal() or not int(size):
            raise ConfigError("STRETTO_STORE_CONNECTIONS must be a whole number above 0.")
        self._size, self._slots = int(size), threading.Semaphore(int(size))
        self._idle: list[Connection] = []
        self._lock = threading.Lock()
        self._connected = False

    @contextmanager
    def borrow(self) -> Iterator[Connection]:
        if not self._slots.acquire(timeout=WAIT_SECONDS):
            raise psycopg.OperationalError(
                f"all {self._size} connections stayed busy (STRETTO_STORE_CONNECTIONS)"
            )
        try:
            connection = self._take_idle() or self._connect()
            try:
                yield connection
            finally:
                if connection.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                    with self._lock:
                        self._idle.append(connection)
                else:
                    connection.close()  # which rolls back whatever it had begun
        finally:
            self._slots.release()

    def close_idle(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def _take_idle(self) -> Connection | None:
        while True:
            with self._lock:
                if not self._idle:
                    return None
                connection = self._idle.pop()
            # All that a server sends unasked is its farewell. So nothing is ever sent twice.
            with selectors.DefaultSelector() as selector:
                selector.register(connection.fileno(), selectors.EVENT_READ)
                if not selector.select(0):
                    return connection
            connection.close()

    def _connect(self) -> Connection:
        deadline = time.monotonic() + RESTART_SECONDS * self._connected
        while True:
            try:
                connection = psycopg.connect(
                    autocommit=True, cursor_factory=psycopg.RawCursor, **self.parameters
                )
                break
            except psycopg.OperationalError:
                if time.monotonic() >= deadline:
                    self._connected = False  # it is down, so the calls behind this one need not wait too
                    raise
                time.sleep(0.2)
        self._connected = True
        connection.execute(
            f"SET idle_in_transaction_session_timeout = {FROZEN_SECONDS * 1000:.0f}; "
            f"SET tcp_user_timeout = {FROZEN_SECONDS * 1000:.0f}; "
            f"SET statement_timeout = {WAIT_SECONDS * 1000:.0f}; "
            # A read that follows a lock has to see what the lock's last holder wrote.
            "SET default_transaction_isolation = 'read committed'; "
            # Every query has an index, but a plan that is made while a table is small would not use it.
            "SET enable_seqscan = off; SET jit = off"
        )
        return connection


_pools: dict[tuple[str, int], Pool] = {}


def pool_for(url: str) -> Pool:
    """A forked child gets its own, since two processes cannot share a connection."""
    key = (url, os.getpid())
    return _pools.get(key) or _pools.setdefault(key, Pool(url))


@atexit.register
def _close_pools() -> None:
    for (_, pid), pool in list(_pools.items()):
        if pid == os.getpid():
            pool.close_idle()


def _parse(url: str) -> tuple[str, dict[str, Any]]:
    """The URL without its credentials and options, and its parameters."""
    credentials, _, place = url.partition("://")[2].rpartition("@")
    try:
        # With one of these, a part of the password would be taken for the host, and be shown.
        parameters = None if "@" in credentials or "/" in credentials else conninfo_to_dict(url)
    except (psycopg.Error, ValueError):  # its message quotes the URL
        parameters = None
    if parameters is None:
        raise ConfigError(
            "The database URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
            "Percent-encode any @, / or % in a name or a password."
        )
    return f"postgresql://{place.partition('?')[0]}", _DEFAULTS | parameters
