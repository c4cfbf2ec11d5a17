"""The tables of daily totals. A transaction takes a few statements, however many calls it serves."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from stretto_compress.budgets.errors import BudgetStoreError
from stretto_protocols import Query, Tables, marks

T = TypeVar("T")

TABLES = Tables(
    "budgets",
    1,
    (
        "CREATE TABLE days (budget TEXT, day TEXT, spent REAL NOT NULL, PRIMARY KEY (budget, day)) "
        "WITHOUT ROWID",
        # A row without an amount is a place in line.
        "CREATE TABLE holds (id INTEGER PRIMARY KEY AUTOINCREMENT, "
        "budget TEXT, day TEXT, amount REAL, seen REAL)",
    ),
    "compress",
    BudgetStoreError,
    application_id=0x53747242,
    pragmas=("synchronous = NORMAL",),
)


@dataclass(slots=True)
class Standing:
    """One budget, today."""

    #: What is settled, and what is reserved.
    spent: float
    #: Whether a live process has a reservation.
    in_flight: bool
    #: The first place in line that a live process has, other than this one's.
    first_place: int | None


class Books:
    """One transaction's view of the tables. `now` is by the database's clock."""

    def __init__(self, query: Query, now: float) -> None:
        self._query, self._now = query, now
        self.day = time.strftime("%Y-%m-%d", time.gmtime(now))

    def standing(self, budget: str, stale_seconds: float, own_place: int | None) -> Standing:
        day, live = self.day, self._now - stale_seconds
        ((settled, held, in_flight, first_place),) = self._query(
            "SELECT (SELECT spent FROM days WHERE budget = ? AND day = ?), sum(amount), "
            "count(*) FILTER (WHERE amount > 0 AND seen > ?), "
            "min(id) FILTER (WHERE amount IS NULL AND seen > ? AND id != ?) "
            "FROM holds WHERE budget = ? AND (day = ? OR amount IS NULL)",
            *(budget, day, live, live, own_place or 0, budget, day),
        )
        return Standing((settled or 0.0) + (held or 0.0), bool(in_flight), first_place)

    def settled(self, budget: str, day: str) -> float:
        rows = self._query("SELECT spent FROM days WHERE budget = ? AND day = ?", budget, day)
        return float(rows[0][0]) if rows else 0.0

    def set_settled(self, budget: str, day: str, spent: float) -> None:
        self._query(
            "INSERT INTO days VALUES (?, ?, ?) "
            "ON CONFLICT (budget, day) DO UPDATE SET spent = excluded.spent",
            *(budget, day, spent),
        )

    def hold(self, budget: str, amounts: Iterable[float | None]) -> list[int]:
        """Add a row for each, and return their ids in the same order."""
        ids: list[int] = []
        for page in _pages(amounts):
            rows = ", ".join(["(?, ?, ?, ?)"] * len(page))
            values = [value for amount in page for value in (budget, self.day, amount, self._now)]
            insert = f"INSERT INTO holds (budget, day, amount, seen) VALUES {rows} RETURNING id"
            ids += sorted(id for (id,) in self._query(insert, *values))
        return ids

    def drop(self, ids: Iterable[int]) -> None:
        for page in _pages(ids):
            self._query(f"DELETE FROM holds WHERE id IN ({marks(page)})", *page)

    def renew(self, ids: Iterable[int]) -> None:
        for page in _pages(ids):
            self._query(f"UPDATE holds SET seen = ? WHERE id IN ({marks(page)})", self._now, *page)

    def forget_old_holds(self, budget: str) -> None:
        self._query("DELETE FROM holds WHERE budget = ? AND seen < ?", budget, self._now - 2 * 86_400)


def _pages(values: Iterable[T]) -> Iterator[list[T]]:
    values = iter(values)
    while page := list(islice(values, 500)):
        yield page
