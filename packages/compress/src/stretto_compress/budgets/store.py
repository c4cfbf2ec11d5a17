"""The SQLite file of daily totals. One thread in each process works on it, so no event loop waits."""

from __future__ import annotations

import atexit
import logging
import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from math import inf

from stretto_compress.budgets.accounts import allowed_output
from stretto_compress.budgets.errors import BudgetStoreError

logger = logging.getLogger("stretto")

FORMAT = 1
APPLICATION_ID = 0x53747242
#: A process renews its rows this often. A row that is not renewed for `STALE_SECONDS` is a dead
#: process's: it stays charged in full, and nobody waits for it.
RENEW_SECONDS = 1.0
STALE_SECONDS = 5.0
POLL_SECONDS = 0.02
LOCK_SECONDS = 30.0

_SCHEMA = (
    "CREATE TABLE days (budget TEXT, day TEXT, spent REAL NOT NULL, PRIMARY KEY (budget, day)) WITHOUT ROWID",
    # A row without an amount is a place in line.
    "CREATE TABLE holds (id INTEGER PRIMARY KEY AUTOINCREMENT, "
    "budget TEXT, day TEXT, amount REAL, seen REAL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)

Settled = Callable[[float, float], None]


@dataclass(slots=True, eq=False)
class Ticket:
    """A call that costs up to `fixed + rate * wanted`. Its answer is its output limit, or 0 if refused."""

    budget: str
    limit: float
    fixed: float
    rate: float
    wanted: int
    answer: Future[int] = field(default_factory=Future)
    #: The day's total when it was answered.
    spent: float = 0.0
    day: str = ""
    row: int | None = None
    withdrawn: bool = False


@cache
def store_at(path: str, pid: int) -> Store:
    """One per file and process: a forked child has neither its parent's thread nor its reservations."""
    store = Store(path)
    atexit.register(store.finish)
    return store


class Store:
    def __init__(self, path: str) -> None:
        self.path = path
        self._changed = threading.Condition()
        self._requests: list[Ticket] = []
        self._settlements: list[tuple[Ticket, float, Settled | None]] = []
        self._thread: threading.Thread | None = None
        self._finishing = False
        #: Whether the thread looks again within `POLL_SECONDS` without being woken.
        self._busy = False
        # The rest belongs to the thread.
        self._db: sqlite3.Connection | None = None
        self._lines: dict[str, deque[Ticket]] = {}
        self._rows: set[int] = set()
        self._renewed = 0.0

    def request(self, ticket: Ticket) -> None:
        with self._changed:
            self._requests.append(ticket)
            self._wake()

    def settle(self, ticket: Ticket, charge: float, then: Settled | None = None) -> None:
        """Replace what the ticket holds or waits for with `charge`."""
        with self._changed:
            self._settlements.append((ticket, charge, then))
            # While calls keep coming, the next one's commit takes this along, unless someone waits for it.
            if not self._busy or self._lines:
                self._wake()

    def finish(self) -> None:
        """Write the last settlements, or they would stay charged in full."""
        with self._changed:
            self._finishing, thread = True, self._thread
            self._changed.notify()
        if thread and thread.is_alive():
            thread.join(LOCK_SECONDS)

    def _wake(self) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._serve, name="stretto-budget", daemon=True)
            self._thread.start()
        self._changed.notify()

    def _serve(self) -> None:
        while True:
            with self._changed:
                if not (self._requests or self._settlements or self._finishing):
                    self._changed.wait(POLL_SECONDS if self._lines or self._busy else RENEW_SECONDS)
                requests, self._requests = self._requests, []
                settlements, self._settlements = self._settlements, []
                self._busy = bool(requests)
                if not (requests or settlements) and (self._finishing or not (self._lines or self._rows)):
                    self._thread, db, self._db = None, self._db, None
                    break
            self._transact(requests, settlements)
        if db:
            db.close()

    def _transact(
        self, requests: list[Ticket], settlements: list[tuple[Ticket, float, Settled | None]]
    ) -> None:
        """Everything that is queued, in one commit. Nobody is told anything before it."""
        waiting = [ticket for line in self._lines.values() for ticket in line] + requests
        notices: list[Callable[[], None]] = []
        try:
            db = self._db = self._db or _connect(self.path)
            with db:
                db.execute("BEGIN IMMEDIATE")
                self._renew(db)
                for ticket, charge, then in settlements:
                    before = self._settle(db, ticket, charge)
                    if then and charge:
                        notices.append(partial(then, before, before + charge))
                for ticket in requests:
                    if ticket.limit == inf:
                        self._decide(db, ticket, notices)
                    else:
                        self._lines.setdefault(ticket.budget, deque()).append(ticket)
                for budget, line in list(self._lines.items()):
                    while line and self._decide(db, line[0], notices):
                        line.popleft()
                    if not line:
                        del self._lines[budget]
        except (sqlite3.Error, OSError, BudgetStoreError) as cause:
            message = (
                f"The daily budget cannot use {self.path}: {cause}. Free some disk space, restore the file, "
                "or give the budget another path."
            )
            if settlements:
                logger.warning("%s Calls that could not be settled stay charged in full.", message)
            self._lines.clear()
            self._rows -= {ticket.row for ticket in waiting} | {ticket.row for ticket, _, _ in settlements}
            for ticket in waiting:
                ticket.row = None
            notices = [partial(ticket.answer.set_exception, BudgetStoreError(message)) for ticket in waiting]
        for notice in notices:
            with suppress(InvalidStateError):  # cancelled meanwhile; its settlement is on the way
                notice()

    def _renew(self, db: sqlite3.Connection) -> None:
        now = time.time()
        if abs(now - self._renewed) >= RENEW_SECONDS / 2:
            db.executemany("UPDATE holds SET seen = ? WHERE id = ?", [(now, row) for row in self._rows])
            db.execute("DELETE FROM holds WHERE seen < ?", (now - 2 * 86_400,))
            self._renewed = now

    def _settle(self, db: sqlite3.Connection, ticket: Ticket, charge: float) -> float:
        """Returns the day's total before the charge."""
        ticket.withdrawn = True
        self._drop_row(db, ticket)
        if not charge:
            return 0.0
        before = _settled(db, ticket)
        db.execute("REPLACE INTO days VALUES (?, ?, ?)", (ticket.budget, ticket.day, before + charge))
        return before

    def _decide(self, db: sqlite3.Connection, ticket: Ticket, notices: list[Callable[[], None]]) -> bool:
        """Answer the ticket, or keep its place in the line of all processes and return false."""
        if ticket.withdrawn:
            return True
        now = time.time()
        ticket.day = time.strftime("%Y-%m-%d", time.gmtime(now))
        held, in_flight, ahead = db.execute(
            "SELECT total(amount), total(amount > 0 AND seen > :live), "
            "total(amount IS NULL AND seen > :live AND (:row IS NULL OR id < :row)) "
            "FROM holds WHERE budget = :budget AND (day = :day OR amount IS NULL)",
            {"live": now - STALE_SECONDS, "row": ticket.row, "budget": ticket.budget, "day": ticket.day},
        ).fetchone()
        ticket.spent = _settled(db, ticket) + held
        tokens = None
        if not ahead or ticket.limit == inf:
            room = ticket.limit - ticket.spent
            tokens = allowed_output(room, ticket.fixed, ticket.rate, ticket.wanted, not in_flight)
        if tokens is None:
            if ticket.row is None:
                self._add_row(db, ticket, None, now)
            return False
        self._drop_row(db, ticket)
        if tokens:
            self._add_row(db, ticket, ticket.fixed + ticket.rate * tokens, now)
        notices.append(partial(ticket.answer.set_result, tokens))
        return True

    def _add_row(self, db: sqlite3.Connection, ticket: Ticket, amount: float | None, now: float) -> None:
        values = (ticket.budget, ticket.day, amount, now)
        ticket.row = db.execute("INSERT INTO holds VALUES (NULL, ?, ?, ?, ?)", values).lastrowid
        assert ticket.row is not None
        self._rows.add(ticket.row)

    def _drop_row(self, db: sqlite3.Connection, ticket: Ticket) -> None:
        if ticket.row is not None:
            db.execute("DELETE FROM holds WHERE id = ?", (ticket.row,))
            self._rows.discard(ticket.row)
            ticket.row = None


def _settled(db: sqlite3.Connection, ticket: Ticket) -> float:
    query = "SELECT total(spent) FROM days WHERE budget = ? AND day = ?"
    return float(db.execute(query, (ticket.budget, ticket.day)).fetchone()[0])


def _connect(path: str) -> sqlite3.Connection:
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    db = sqlite3.connect(path, LOCK_SECONDS, isolation_level=None)
    try:
        with db:
            db.execute("BEGIN IMMEDIATE")
            if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                for statement in _SCHEMA:
                    db.execute(statement)
            elif db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise BudgetStoreError("it is some other database")
            elif (found := db.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
                raise BudgetStoreError(f"it has format {found}, and this stretto-compress reads {FORMAT}")
        # This switch does not wait for a lock. If another process has it, a later connection switches.
        with suppress(sqlite3.OperationalError):
            db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = NORMAL")
    except BaseException:
        db.close()
        raise
    return db
