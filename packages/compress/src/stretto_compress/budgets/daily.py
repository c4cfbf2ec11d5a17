"""The cap of a day, which all processes share."""

from __future__ import annotations

import asyncio
import os
from functools import partial
from typing import TYPE_CHECKING, Any

from stretto_compress.budgets.accounts import crosses
from stretto_compress.budgets.store import Store, Ticket, store_at
from stretto_protocols import ConfigError, Quote, Step, is_database_url, stretto_home

if TYPE_CHECKING:
    from stretto_compress.budgets.base import BaseBudget


class DailyAccount:
    """Has the methods of `Account`, and leaves the deciding to the store's thread."""

    def __init__(self, budget: BaseBudget, limit: float, path: str | os.PathLike[str] | None) -> None:
        if not isinstance(budget.name, str) or not budget.name:
            raise ConfigError(f"A budget's name is text, not {budget.name!r:.80}.")
        self.budget, self.limit = budget, limit
        self.key = f"{budget.unit}:{budget.name}"
        path = path or stretto_home() / "budgets.db"
        self._location = str(path) if is_database_url(path) else os.path.realpath(os.path.expanduser(path))
        store_at(self._location, os.getpid())  # a malformed URL fails here, not at the first call
        #: The same in every process, and after all the accounts of a run.
        self.order = (2, self._location, self.key)

    @property
    def _store(self) -> Store:
        return store_at(self._location, os.getpid())

    def try_take(self, amount: float) -> None:
        """Only the database knows whether it fits."""

    async def take(self, quote: Quote, step: Step[Any]) -> Ticket:
        fixed, rate = self.budget._rates(quote)
        enforced = self.budget.strict and bool(fixed or rate)
        ticket = Ticket(
            self.key, self.limit if enforced else float("inf"), fixed, rate, quote.max_output_tokens
        )
        self._store.request(ticket)
        try:
            tokens = await asyncio.wrap_future(ticket.answer)
        except BaseException:
            self._store.settle(ticket, 0.0)
            raise
        if not tokens:
            raise self.budget._refusal("day", None, self.limit, ticket.spent, quote, step)
        quote.max_output_tokens = tokens
        return ticket

    def settle(self, ticket: Ticket, charge: float, step: Step[Any]) -> None:
        self._store.settle(ticket, charge, partial(self._settled, step))

    def vacate(self, ticket: Ticket, step: Step[Any]) -> Ticket:
        self._store.settle(ticket, 0.0)
        return ticket

    async def total(self) -> float:
        # A free call that never waits: its answer comes after all that this process has queued.
        ticket = Ticket(self.key, float("inf"), 0.0, 0.0, 0)
        self._store.request(ticket)
        await asyncio.wrap_future(ticket.answer)
        return ticket.spent

    def _settled(self, step: Step[Any], before: float, after: float) -> None:
        if crosses(before, after, self.limit * self.budget.alert_threshold):
            self.budget._alert("day", None, self.limit, after, step)
