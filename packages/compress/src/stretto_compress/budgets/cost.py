"""A cap in US dollars."""

from __future__ import annotations

import os
from collections.abc import Callable
from math import inf
from typing import ClassVar

from stretto_compress.budgets.base import BaseBudget, BudgetAlert
from stretto_protocols import ConfigError, Entry, Quote, Usage


class CostBudget(BaseBudget):
    """Caps what each run (`usd`), each agent in a run, and all runs of a UTC day may cost.

    Daily caps with the same `name` share one total, which is kept in the SQLite file `path`
    (`budgets.db` in `STRETTO_HOME`), or at a `postgresql://` URL.
    `on_alert` is called once when a cap is `alert_threshold` used.
    """

    unit = "usd"
    _PARAMETERS: ClassVar[dict[str, str]] = {"run": "usd", "agent": "per_agent_usd", "day": "daily_usd"}

    def __init__(
        self,
        usd: float | None = None,
        *,
        per_agent_usd: float | None = None,
        daily_usd: float | None = None,
        alert_threshold: float = 0.8,
        on_alert: Callable[[BudgetAlert], object] | None = None,
        name: str = "default",
        path: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__((usd, per_agent_usd, daily_usd), alert_threshold, on_alert, name, path)

    @property
    def usd(self) -> float | None:
        return None if self._run_limit == inf else self._run_limit

    @property
    def per_agent_usd(self) -> float | None:
        return None if self._agent_limit == inf else self._agent_limit

    @property
    def daily_usd(self) -> float | None:
        return self._daily.limit if self._daily else None

    @property
    def spent(self) -> float:
        """What the current run has been charged; outside a run, the latest one."""
        return self._tally().total.spent

    def remaining(self, agent: str | None = None) -> float:
        """What that run, or one agent in it, may still spend. Infinite without such a cap."""
        return self._left(agent)

    def _rates(self, quote: Quote) -> tuple[float, float]:
        price = quote.price
        if price is None:
            raise ConfigError(
                f"A CostBudget cannot hold for '{quote.model_id}', which has no price. Give it one in "
                "dollars per million tokens, as in model(..., price=(3, 15)) or --price 3,15; or use a "
                "TokenBudget."
            )
        return price.ceiling(quote.input_tokens, 0), price.output / 1e6

    def _amount(self, usage: Usage) -> float | None:
        return usage.cost

    def _charged(self, charge: Entry, quote: Quote | None) -> float:
        assert charge.usage is not None
        if charge.usage.cost is not None:
            return charge.usage.cost
        if quote and quote.price and quote.model_id == charge.name:
            return quote.price.cost(charge.usage)
        raise ConfigError(
            f"A CostBudget cannot hold for this run, which has called '{charge.name}' without a price. "
            "Resume it under a TokenBudget, or start a new run."
        )

    def _show(self, amount: float) -> str:
        dollars, cents = f"{amount:,.6f}".split(".")
        return f"${dollars}.{cents.rstrip('0'):0<2}"

    def __repr__(self) -> str:
        return f"CostBudget(usd={self.usd}, per_agent_usd={self.per_agent_usd}, daily_usd={self.daily_usd})"
