"""Daily totals. One thread in each process works on their database, so no event loop waits."""

from __future__ import annotations

import atexit
import logging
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
from stretto_compress.budgets.tables import TABLES, Books
from stretto_protocols import open_database

logger = logging.getLogger("stretto")

#: A process renews its rows this often. A row that is not renewed for `STALE_SECONDS` is a dead
#: process's: it stays charged in full, and nobody waits for it.
RENEW_SECONDS = 1.0
STALE_SECONDS = 5.0
POLL_SECONDS = 0.02
LOCK_SECONDS = 30.0

Settled = Callable[[float, float], None]
Notice = Callable[[], None]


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


Settlement = tuple[Ticket, float, Settled | None]


@cache
def store_at(location: str, pid: int) -> Store:
    """One per database and process: a forked child has neither its parent's thread nor its reservations."""
    store = Store(location)
    atexit.register(store.finish)
    return store


class Store:
    def __init__(self, location: str) -> None:
        self._db = open_database(location, TABLES)
        self._changed = threading.Condition()
        self._requests: list[Ticket] = []
        self._settlements: list[Settlement] = []
        self._thread: threading.Thread | None = None
        self._finishing = False
        #: Whether the thread looks again within `POLL_SECONDS` without being woken.
        self._busy = False
        # The rest belongs to the thread.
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
                    self._thread = None
                    break
            self._transact(requests, settlements)
        if not self._db.is_remote:  # a server's connections are shared with other stores
            self._db.close()

    def _transact(self, requests: list[Ticket], settlements: list[Settlement]) -> None:
        """Everything that is queued, in one commit. Nobody is told anything before it."""
        waiting = [ticket for line in self._lines.values() for ticket in line] + requests
        notices: list[Notice] = []
        budgets = {ticket.budget for ticket in waiting} | {ticket.budget for ticket, _, _ in settlements}
        try:
            with self._db.transaction(*budgets) as query:
                books = Books(query, self._db.now(query))
                self._renew(books, budgets)
                self._settle(books, settlements, notices)
                new: dict[str, list[Ticket]] = {budget: [] for budget in self._lines}
                for ticket in requests:
                    new.setdefault(ticket.budget, []).append(ticket)
                for budget, tickets in new.items():
                    self._decide(books, budget, tickets, notices)
        except BudgetStoreError as cause:
            message = f"The daily budget cannot be enforced. {cause}"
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

    def _renew(self, books: Books, budgets: set[str]) -> None:
        if time.monotonic() - self._renewed >= RENEW_SECONDS / 2:
            books.renew(self._rows)
            for budget in budgets:
                books.forget_old_holds(budget)
            self._renewed = time.monotonic()

    def _settle(self, books: Books, settlements: list[Settlement], notices: list[Notice]) -> None:
        totals: dict[tuple[str, str], float] = {}
        for ticket, charge, then in settlements:
            ticket.withdrawn = True
            if charge:
                account = (ticket.budget, ticket.day)
                before = totals[account] if account in totals else books.settled(*account)
                totals[account] = before + charge
                if then:
                    notices.append(partial(then, before, before + charge))
        for account, total in totals.items():
            books.set_settled(*account, total)
        self._drop_rows(books, [ticket for ticket, _, _ in settlements])

    def _decide(self, books: Books, budget: str, new: list[Ticket], notices: list[Notice]) -> None:
        """Answer the tickets in turn. The first that must wait keeps a place in the line of all processes."""
        line = self._lines.setdefault(budget, deque())
        line += [ticket for ticket in new if ticket.limit != inf]
        standing = books.standing(budget, STALE_SECONDS, line[0].row if line else None)
        answered: list[Ticket] = []
        holds: dict[Ticket, float | None] = {}

        def answer(ticket: Ticket) -> bool:
            if ticket.withdrawn:
                return True
            ticket.day, ticket.spent = books.day, standing.spent
            if ticket.limit != inf and (standing.first_place or inf) < (ticket.row or inf):
                return False
            room = ticket.limit - ticket.spent
            tokens = allowed_output(room, ticket.fixed, ticket.rate, ticket.wanted, not standing.in_flight)
            if tokens is None:
                return False
            if tokens:
                holds[ticket] = amount = ticket.fixed + ticket.rate * tokens
                standing.spent += amount
                standing.in_flight |= amount > 0
            answered.append(ticket)
            notices.append(partial(ticket.answer.set_result, tokens))
            return True

        for ticket in new:
            if ticket.limit == inf:
                answer(ticket)
        while line and answer(line[0]):
            line.popleft()
        if not line:
            del self._lines[budget]
        elif line[0].row is None:
            holds[line[0]] = None
        self._drop_rows(books, answered)
        for ticket, row in zip(holds, books.hold(budget, holds.values()), strict=True):
            ticket.row = row
            self._rows.add(row)

    def _drop_rows(self, books: Books, tickets: list[Ticket]) -> None:
        rows = [ticket.row for ticket in tickets if ticket.row is not None]
        self._rows.difference_update(rows)
        for ticket in tickets:
            ticket.row = None
        books.drop(rows)
