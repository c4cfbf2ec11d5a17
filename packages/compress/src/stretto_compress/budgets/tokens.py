"""A cap in tokens."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import ClassVar

from stretto_compress.budgets.accounts import Account
from stretto_compress.budgets.base import BaseBudget, BudgetAlert, check_amount
from stretto_protocols import BudgetExceededError, Entry, Quote, Usage, current_scope


@dataclass(frozen=True, slots=True)
class AgentBudget:
    """One agent's allowance, and what it had used of it when this was read."""

    limit: int
    used: int = 0

    @property
    def remaining(self) -> int:
        return max(self.limit - self.used, 0)

    @property
    def utilization(self) -> float:
        return self.used / self.limit if self.limit else 1.0


class TokenBudget(BaseBudget):
    """Caps the input and output tokens of each run, of each agent in a run, and of a UTC day.

    With `strict=False` it only counts and alerts. Inside a run its readings are that run's; outside,
    they are those of the latest run or `consume`. The other options are `CostBudget`'s.
    """

    unit = "tokens"
    _counts_agents = True
    _PARAMETERS: ClassVar[dict[str, str]] = {
        "run": "workflow_limit",
        "agent": "per_agent_limit",
        "day": "daily_limit",
    }

    def __init__(
        self,
        workflow_limit: int = 100_000,
        per_agent_limit: int | None = 20_000,
        strict: bool = True,
        *,
        daily_limit: int | None = None,
        alert_threshold: float = 0.8,
        on_alert: Callable[[BudgetAlert], object] | None = None,
        name: str = "default",
        path: str | os.PathLike[str] | None = None,
    ) -> None:
        check_amount("workflow_limit", workflow_limit)
        super().__init__(
            (workflow_limit, per_agent_limit, daily_limit), alert_threshold, on_alert, name, path
        )
        self.strict = strict
        self._outside_runs = self._latest

    @property
    def workflow_limit(self) -> int:
        return int(self._run_limit)

    @property
    def per_agent_limit(self) -> int | None:
        return None if self._agent_limit == inf else int(self._agent_limit)

    def register_agent(self, agent: str, limit: int | None = None) -> AgentBudget:
        """Give an agent a limit of its own, in this run and all later ones."""
        self._agent_limits[agent] = self._agent_limit if limit is None else check_amount("limit", limit)
        tally = self._tally()
        for each in (tally, self._outside_runs):
            each.agent(agent).limit = self._agent_limits[agent]
        return self._reading(tally.agent(agent))

    def consume(self, agent: str, tokens: int) -> None:
        """Count tokens that were used outside a model step. If strict, passing a limit is an error."""
        check_amount("tokens", tokens)
        if current_scope() is None:
            self._latest = self._outside_runs
        tally = self._tally()
        accounts = (tally.agent(agent), tally.total)
        for account in accounts if tokens else ():
            account.settle(None, tokens, None)
        for account in accounts:
            if self.strict and account.spent > account.limit:
                status = self._status(account.scope, agent, account.limit, account.spent)
                raise BudgetExceededError(f"{status}. Raise {self._PARAMETERS[account.scope]}.")

    def remaining(self, agent: str | None = None) -> int:
        """The tokens that the run, or one agent in it, may still use."""
        return int(self._left(agent))

    @property
    def total_used(self) -> int:
        return int(self._tally().total.spent)

    @property
    def workflow_utilization(self) -> float:
        return self._reading(self._tally().total).utilization

    def summary(self) -> dict[str, dict[str, float]]:
        """The `limit`, `used`, `remaining` and `utilization` of each agent, and of the `workflow`."""
        tally = self._tally()
        readings = {
            name: self._reading(each) for name, each in {**tally.agents, "workflow": tally.total}.items()
        }
        return {
            name: {key: getattr(reading, key) for key in ("limit", "used", "remaining", "utilization")}
            for name, reading in readings.items()
        }

    def _reading(self, account: Account) -> AgentBudget:
        return AgentBudget(
            int(self._run_limit if account.limit == inf else account.limit), int(account.spent)
        )

    def _rates(self, quote: Quote) -> tuple[float, float]:
        return quote.input_tokens, 1

    def _amount(self, usage: Usage) -> float:
        return usage.input_tokens + usage.output_tokens

    def _charged(self, charge: Entry, quote: Quote | None) -> float:
        return charge.usage.total_tokens if charge.usage else 0

    def _show(self, amount: float) -> str:
        return f"{amount:,.0f} tokens"

    def __repr__(self) -> str:
        return f"TokenBudget({self.workflow_limit}, {self.per_agent_limit}, strict={self.strict})"
