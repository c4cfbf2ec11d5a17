"""A process holds all its runs through one session, which also does all its writing.

The session has an advisory lock with the executor's number, and each held run names that number. So the
runs are free when the session ends: at once if the process dies, and after `lease_seconds` of silence if
it is frozen or cut off. An executor that comes back keeps the runs whose epochs have not moved.
"""

from __future__ import annotations

import os
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from hashlib import blake2b
from typing import Any

import psycopg

from stretto_protocols.databases.pool import pool_for
from stretto_trace.journal.backend import Connection, Task, perform
from stretto_trace.journal.format import Row
from stretto_trace.journal.postgres.database import EXECUTOR_IS_DEAD, Database, Translated
from stretto_trace.journal.postgres.schema import TAKING_LOCK

_RETRY_SECONDS = 0.2

# The server's own timeouts miss a client that freezes halfway through a message, so executors end the
# sessions of those that have outstayed the lease, in milliseconds, in their name.
_END_FROZEN_SESSIONS = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND usename = session_user AND pid <> pg_backend_pid()
AND wait_event_type = 'Client' AND clock_timestamp() - state_change >
    substring(application_name FROM '^stretto executor ([0-9]+)$')::bigint * interval '1 ms'
"""


class _Session(Translated):
    #: The server keeps the session at least until then.
    sure_until = 0.0
    next_sweep = 0.0

    def stands(self) -> bool:
        return time.monotonic() < self.sure_until


class PostgresExecutor:
    # Each run that a batch takes needs a lock or two, and the server has room for a few thousand.
    batch_size, frees_by_commit = 200, True

    def __init__(self, database: Database, lease_seconds: float, timeout: float) -> None:
        self._database, self._lease, self._timeout = database, lease_seconds, timeout
        self.idle_seconds = min(lease_seconds / 5, 2.0)
        self._reset()

    def _reset(self) -> None:
        """Also in a forked child, which must not use its parent's session."""
        self._pid, self._number, self._lock = os.getpid(), secrets.randbits(63), threading.Lock()
        self._session: _Session | None = None
        self._held: set[int] = set()
        #: Runs that were let go, but still name this executor.
        self._freed: set[int] = set()
        self._failing_since: float | None = None
        self._epochs: dict[int, int] = {}
        self._rows: list[Row] = []

    def commit(self, batch: Sequence[Task]) -> Callable[[], bool]:
        if self._pid != os.getpid():
            self._reset()
        with self._lock:
            while True:
                committing = False
                try:
                    session = self._connected()
                    freed = self._write(session, batch)
                    committing = True
                    self._say(session, "COMMIT")
                except psycopg.Error as error:
                    if self._recover(error) and batch and not committing:
                        time.sleep(_RETRY_SECONDS)
                        continue
                    raise self._database.explain(error) from None
                except BaseException:
                    self._disconnect()
                    raise
                self._freed.difference_update(freed)
                self._failing_since = None
                return session.stands

    def _write(self, session: _Session, batch: Sequence[Task]) -> list[int]:
        """The runs' epochs are read, and their entries added, with one statement for the whole batch."""
        if time.monotonic() >= session.next_sweep:
            self._say(session, _END_FROZEN_SESSIONS)
            session.next_sweep = time.monotonic() + self.idle_seconds / 2
        session.execute("BEGIN")
        self._epochs, self._rows = {}, []
        if keys := [task.key for task in batch if task.key]:
            query = "SELECT key, epoch FROM runs WHERE key = ANY(?::bigint[]) AND executor = ? FOR SHARE"
            self._epochs = dict(session.execute(query, (keys, self._number)).fetchall())
        perform(batch, session)
        if self._rows:
            slots, bodies, crcs, hides = map(list, zip(*self._rows, strict=True))
            session.raw.execute(
                "INSERT INTO stretto_journal.entries "
                "SELECT * FROM unnest($1::bigint[], $2::bytea[], $3::bigint[], $4::bigint[])",
                (slots, [body.encode() if isinstance(body, str) else body for body in bodies], crcs, hides),
            )
        if freed := list(self._freed):
            session.execute(
                "UPDATE runs SET executor = NULL WHERE key = ANY(?::bigint[]) AND executor = ?",
                (freed, self._number),
            )
        return freed

    def _say(self, session: _Session, statement: str) -> None:
        sent = time.monotonic()
        session.execute(statement)
        session.sure_until = sent + self._lease

    def _recover(self, error: psycopg.Error) -> bool:
        """Undo the transaction. Returns whether to try it again."""
        if self._session:
            try:
                self._session.raw.rollback()
            except psycopg.Error:
                self._disconnect()
        self._failing_since = self._failing_since or time.monotonic()
        passing = (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected)
        in_time = time.monotonic() - self._failing_since < self._timeout
        return in_time and (self._session is None or isinstance(error, passing))

    def _connected(self) -> _Session:
        if self._session is None:
            lease = round(self._lease * 1000)
            parameters: dict[str, Any] = pool_for(self._database.url).parameters | {
                "application_name": f"stretto executor {lease}"
            }
            session = _Session(
                psycopg.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **parameters)
            )
            try:
                self._say(
                    session,
                    f"SET idle_session_timeout = {lease}; SET idle_in_transaction_session_timeout = {lease}; "
                    f"SET lock_timeout = {lease // 5}; SET default_transaction_isolation = 'read committed'; "
                    f"SET enable_seqscan = off; SET jit = off; SET stretto.executor = '{self._number}'; "
                    f"SELECT pg_advisory_lock({self._number})",
                )
            except BaseException:
                session.raw.close()
                raise
            self._session = session
        return self._session

    def _disconnect(self) -> None:
        if session := self._session:
            self._session = None
            if self._held:
                session.sure_until = 0.0
            session.raw.close()

    def rest(self) -> bool:
        """An empty commit is the heartbeat."""
        if self._held or self._freed:
            try:
                self.commit(())
            except Exception:  # the runs' own writes report it
                return not self._held
        return self.close()

    def close(self) -> bool:
        """Unless it holds runs."""
        if self._pid != os.getpid():
            self._reset()
        with self._lock:
            if not self._held:
                self._disconnect()
                self._failing_since = None
            return not self._held

    def claim(self, connection: Connection, name: str) -> bool:
        number = int.from_bytes(
            blake2b(name.encode("utf-8", "surrogatepass"), digest_size=8).digest(), signed=True
        )
        query = (
            f"SELECT pg_try_advisory_xact_lock(?::bigint), pg_advisory_xact_lock_shared({TAKING_LOCK})::text"
        )
        return bool(connection.execute(query, (number,)).fetchone()[0])

    def new_key(self, connection: Connection) -> int:
        return int(connection.execute("SELECT nextval('stretto_journal.run_keys')").fetchone()[0])

    def take(self, connection: Connection, key: int, new: bool) -> Callable[[], None] | None:
        # A new row names its executor by default. The session's own lock does not stand in its way.
        query = (
            f"UPDATE runs SET executor = ? WHERE key = ? AND {EXECUTOR_IS_DEAD} IS NOT FALSE RETURNING key"
        )
        if key in self._held or not (new or connection.execute(query, (self._number, key)).fetchone()):
            return None
        self._freed.discard(key)
        self._held.add(key)
        return partial(_give_back, self._held, self._freed, key)

    def is_held(self, connection: Connection, key: int) -> bool:
        return key in self._held or bool(self._database.held(connection, [key]))

    def append(self, connection: Connection, key: int, epoch: int, rows: Sequence[Row]) -> bool:
        if ours := self._epochs.get(key) == epoch:
            self._rows += rows
        return ours


def _give_back(held: set[int], freed: set[int], key: int) -> None:
    freed.add(key)
    held.discard(key)
