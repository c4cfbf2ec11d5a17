"""A connection to the journal's file that any thread may use, and that no forked child inherits."""

from __future__ import annotations

import atexit
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakSet

from stretto_protocols import JournalError
from stretto_trace.journal.format import DamagedRow
from stretto_trace.journal.sqlite.schema import APPLICATION_ID, VERSION, upgrade

_SETTINGS = """
PRAGMA synchronous = FULL;
PRAGMA wal_autocheckpoint = 100;
PRAGMA journal_size_limit = 4194304;
PRAGMA secure_delete = ON;
"""

_databases: WeakSet[Database] = WeakSet()
_registry = threading.Lock()


class Database:
    def __init__(self, path: Path, timeout: float) -> None:
        self.path, self.timeout = path, timeout
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()
        with _registry:
            _databases.add(self)

    def create(self) -> None:
        """Make an empty private file if there is none. SQLite gives -wal and -shm the same mode."""
        # Closing any descriptor of a file drops the process's locks on it, so no other thread may
        # reach the file before this one is closed, and an existing file is never opened.
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with _registry, suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except OSError as error:
            raise self.explain(error) from error

    @contextmanager
    def connected(self) -> Iterator[sqlite3.Connection]:
        """The connection, for one thread at a time. Whatever is not committed by the end is undone."""
        with self._lock:
            try:
                connection = self._connection = self._connection or self._connect()
                try:
                    yield connection
                finally:
                    if connection.in_transaction:
                        connection.rollback()
            except (sqlite3.Error, OSError, DamagedRow, UnicodeDecodeError) as error:
                raise self.explain(error) from error

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        with self.connected() as connection:
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection
            connection.commit()

    def close(self) -> None:
        """The next use opens it again."""
        with self._lock:
            self._disconnect()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    __del__ = _disconnect

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path.as_uri() + "?mode=rw",
            self.timeout,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        try:
            # SQLite's own decoding would quote a damaged row in its error.
            connection.text_factory = bytes.decode
            version = self._check_format(connection)
            connection.executescript(_SETTINGS)
            if not version:
                self.path.chmod(0o600)
            self._use_wal(connection)
            if version < VERSION:
                self._lay_out(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _check_format(self, connection: sqlite3.Connection) -> int:
        """Refuse what is not ours, before anything is written to it. Returns its format, or 0 if empty."""
        application, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not (application or version or tables):
            return 0
        if application != APPLICATION_ID:
            raise JournalError(f"{self.path} is another program's database, not a journal. Use another path.")
        if not 1 <= version <= VERSION:
            raise JournalError(
                f"The journal {self.path} has format {version}, and this release reads format {VERSION}. "
                "Upgrade stretto-trace."
            )
        return int(version)

    def _use_wal(self, connection: sqlite3.Connection) -> None:
        # When two processes switch a new file at once, SQLite fails one without waiting.
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)

    def _lay_out(self, connection: sqlite3.Connection) -> None:
        connection.execute("BEGIN IMMEDIATE")
        upgrade(connection, self._check_format(connection))
        connection.commit()

    def explain(self, error: Exception) -> JournalError:
        code, journal = _code(error), f"The journal {self.path}"
        if code == sqlite3.SQLITE_BUSY:
            return JournalError(
                f"{journal} stayed locked by another connection for timeout={self.timeout:g} s. End that "
                "transaction, or raise the timeout."
            )
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return JournalError(
                f"{journal} could not be written or read: the disk is full or failing ({error}). Committed "
                "steps are kept: free some space, then resume the run."
            )
        if code == sqlite3.SQLITE_NOTADB:
            return JournalError(
                f"{self.path} is damaged, or is not a journal. Restore it, or use another path."
            )
        if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY) or isinstance(error, OSError):
            return JournalError(
                f"{journal} cannot be opened for writing ({error}). It must be a file, in a folder that "
                "this user can write to."
            )
        if code == sqlite3.SQLITE_TOOBIG:
            return JournalError(
                f"{journal} cannot hold a value of over 1 GB. Store a reference to it instead."
            )
        cause = "a row is not UTF-8" if isinstance(error, UnicodeDecodeError) else error
        return JournalError(f"{journal} is damaged ({cause}). Restore it from a backup, or move it away.")


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


# A child that inherits a connection believes that it has its parent's file locks, even on connections
# that it opens later, and can lose commits. So none is open at the moment of a fork.
_forking: list[Database] = []


def _before_fork() -> None:
    _registry.acquire()
    _forking.extend(_databases)
    for database in _forking:
        database._lock.acquire()
        database._disconnect()


def _after_fork() -> None:
    while _forking:
        _forking.pop()._lock.release()
    _registry.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


@atexit.register
def _close_idle() -> None:
    """Closing folds the -wal file into the journal, so that the one file can be copied."""
    for database in list(_databases):
        if not database._lock.locked():
            database.close()
