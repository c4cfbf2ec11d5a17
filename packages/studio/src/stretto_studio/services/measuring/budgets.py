"""A key's budget and the server's ceilings, over the runs of the work that the key starts."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from stretto_optimization.errors import Stopped
from stretto_protocols import Budget, BudgetExceededError, Hooks, Quote, Step
from stretto_studio.services.runs.limits import Allowances, Ceilings
from stretto_studio.services.runs.models import RunLimits

if TYPE_CHECKING:
    from stretto_providers import ApiKey, KeyStore
    from stretto_studio.studio import Studio


@dataclass(eq=False)
class _Stopping:
    """Once the budget is used up, the whole work stops. Otherwise each remaining case would be an error."""

    budget: Budget

    def attach(self, holder: str, /) -> None:
        self.budget.attach(holder)

    async def reserve(self, quote: Quote, step: Step[Any], /) -> Any:
        try:
            return await self.budget.reserve(quote, step)
        except BudgetExceededError as error:
            raise Stopped(f"The key's budget does not cover more. {error}") from None


class _EachRun:
    """The server's ceilings on a run, counted for each case apart."""

    def __init__(self, limits: RunLimits) -> None:
        self._limits, self._ceilings = limits, WeakKeyDictionary[Any, Ceilings]()

    async def intercept(self, step: Step[Any], proceed: Callable[[], Awaitable[Any]], /) -> Any:
        return await self._ceilings.setdefault(step.run, Ceilings(self._limits)).intercept(step, proceed)


def charging(studio: Studio, key: ApiKey | None, simulated: bool, *, stop: bool = True) -> Hooks:
    """What every run of the work goes under."""
    allowances = Allowances(studio)
    limits, paying = allowances.limits(None, simulated), allowances.of_key(key)
    budgets = tuple(map(_Stopping, paying.budgets)) if stop else paying.budgets
    capped = allowances.hooks(limits, None).budgets
    return paying._replace(budgets=(*budgets, *capped), interceptors=(_EachRun(limits),))


def require_key(keys: KeyStore, key_id: str | None) -> ApiKey | None:
    if key_id is None:
        return None
    # The server's own key has no budget, and a worker is not told of it.
    if (key := keys.with_id(key_id)) is None and key_id != "owner":
        raise Stopped("The key that started it was revoked. Resume it to go on with your own.")
    return key
