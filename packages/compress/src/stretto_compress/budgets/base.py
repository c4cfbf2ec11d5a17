"""What token and cost budgets share: reserving a call in every cap that covers it."""

from __future__ import annotations

import asyncio
import contextvars
import logging
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict, dataclass
from inspect import isawaitable
from math import inf
from typing import TYPE_CHECKING, Any, ClassVar

from stretto_compress.budgets.accounts import Account
from stretto_compress.budgets.charges import own_charges
from stretto_protocols import (
    BudgetExceededError,
    ConfigError,
    Entry,
    Quote,
    Scope,
    Step,
    Usage,
    current_scope,
)

if TYPE_CHECKING:
    from stretto_compress.budgets.daily import DailyAccount

logger = logging.getLogger("stretto")


@dataclass(frozen=True, slots=True)
class BudgetAlert:
    """Spending passed `alert_threshold` of a cap. `scope` is `run`, `agent` or `day`."""

    scope: str
    unit: str
    spent: float
    limit: float
    agent: str | None = None
    run_id: str | None = None


class Tally:
    """The accounts of one budget in one run."""

    __slots__ = ("agents", "earlier", "total")

    def __init__(self, budget: BaseBudget, earlier: dict[str, float] | None = None) -> None:
        #: What earlier executions spent, by the path of the agent.
        self.earlier = earlier
        self.total = Account(budget, None, budget._run_limit, sum(earlier.values()) if earlier else 0.0)
        self.agents: dict[str, Account] = {}

    def agent(self, name: str) -> Account:
        account = self.agents.get(name)
        if account is None:
            budget, spent = self.total.budget, 0.0
            if self.earlier:
                spent = sum(amount for path, amount in self.earlier.items() if path.endswith(f"/{name}"))
            account = self.agents[name] = Account(budget, name, budget._limit_of(name), spent)
        return account


class Hold:
    """What one call holds in each of its accounts."""

    __slots__ = ("max_output_tokens", "parts", "quote", "step")

    def __init__(self, quote: Quote, step: Step[Any]) -> None:
        self.quote, self.step = quote, step
        self.max_output_tokens = quote.max_output_tokens
        self.parts: list[tuple[Any, Any]] = []

    def settle(self, usage: Usage | None, /) -> None:
        parts, self.parts = self.parts, []
        self.step.run.state.pop(self.step, None)
        for account, held in parts:
            charge = account.budget._amount(usage) if usage else None
            if charge is None:
                charge = account.budget._worst(self.quote)
            account.settle(held, charge, self.step)

    def vacate(self) -> None:
        self.parts = [(account, account.vacate(held, self.step)) for account, held in self.parts]


class BaseBudget:
    """Holds no lock: a run's accounts live in the run, and the day's in a file."""

    unit: ClassVar[str]
    #: The parameter that sets each scope's cap, for messages.
    _PARAMETERS: ClassVar[dict[str, str]]
    strict = True
    #: Whether agents have accounts even with no cap on them.
    _counts_agents = False

    def __init__(
        self,
        limits: tuple[float | None, float | None, float | None],
        alert_threshold: float,
        on_alert: Callable[[BudgetAlert], object] | None,
        name: str,
        path: str | os.PathLike[str] | None,
    ) -> None:
        for parameter, limit in zip(self._PARAMETERS.values(), limits, strict=True):
            if limit is not None:
                check_amount(parameter, limit)
        if limits == (None, None, None):
            raise ConfigError(f"A budget needs at least one of {', '.join(self._PARAMETERS.values())}.")
        if not 0 <= check_amount("alert_threshold", alert_threshold) <= 1:
            raise ConfigError(f"alert_threshold is a share of the cap from 0 to 1, not {alert_threshold}.")
        if on_alert is not None and not callable(on_alert):
            raise ConfigError(f"on_alert is a function of a BudgetAlert, not {on_alert!r:.80}.")
        self._run_limit, self._agent_limit = (inf if limit is None else limit for limit in limits[:2])
        self.alert_threshold, self.on_alert, self.name = alert_threshold, on_alert, name
        self._agent_limits: dict[str, float] = {}
        self._holders: set[str] = set()
        self._latest = Tally(self)
        self._daily: DailyAccount | None = None
        if limits[2] is not None:
            from stretto_compress.budgets import daily

            self._daily = daily.DailyAccount(self, limits[2], path)

    def attach(self, holder: str, /) -> None:
        self._holders.add(holder)

    async def reserve(self, quote: Quote, step: Step[Any], /) -> Hold:
        hold, budgets = Hold(quote, step), step.hooks.budgets
        accounts = self._accounts(quote, step) if len(budgets) < 2 else self._stacked(budgets, quote, step)
        if not accounts:
            return hold
        try:
            for account in accounts:
                held: object = account.try_take(account.budget._worst(quote))
                if held is None:
                    _vacate_wrappers(step)
                    held = await account.take(quote, step)
                hold.parts.append((account, held))
        except BaseException:
            hold.vacate()
            raise
        hold.max_output_tokens = quote.max_output_tokens
        step.run.state[step] = hold
        return hold

    async def spent_today(self) -> float:
        """What all processes have spent under this `name` today (UTC), with what they now hold."""
        if self._daily is None:
            raise ConfigError(f"Only a budget with {self._PARAMETERS['day']} keeps a daily total.")
        return await self._daily.total()

    def _accounts(self, quote: Quote, step: Step[Any]) -> list[Account | DailyAccount]:
        tally = step.run.state.get(self) or self._open(step, quote)
        accounts: list[Account | DailyAccount] = [tally.total]
        if (self._counts_agents or self._agent_limit != inf) and quote.agent:
            accounts = [tally.agent(quote.agent), tally.total]
        if self._daily:
            accounts.append(self._daily)
        return accounts

    def _stacked(
        self, budgets: Sequence[object], quote: Quote, step: Step[Any]
    ) -> list[Account | DailyAccount]:
        """The first budget reserves for all, in an order that every call agrees on, so none can deadlock."""
        ours = [budget for budget in budgets if isinstance(budget, BaseBudget)]
        if self not in ours:
            return self._accounts(quote, step)
        if self is not ours[0]:
            return []
        accounts = [account for budget in ours for account in budget._accounts(quote, step)]
        # Daily caps under one name are one account: the lowest holds.
        accounts.sort(key=lambda account: (account.order, -account.limit))
        return list({account.order: account for account in accounts}.values())

    def _open(self, scope: Scope, quote: Quote | None = None) -> Tally:
        earlier: dict[str, float] | None = None
        if scope.run.charges:
            earlier = {}
            for path, charge in own_charges(self, self._holders, scope):
                earlier[path] = earlier.get(path, 0.0) + self._charged(charge, quote)
        self._latest = scope.run.state[self] = tally = Tally(self, earlier)
        return tally

    def _tally(self) -> Tally:
        """The current run's accounts; outside a run, the latest ones."""
        scope = current_scope()
        return self._latest if scope is None else scope.run.state.get(self) or self._open(scope)

    def _limit_of(self, agent: str) -> float:
        return self._agent_limits.get(agent, self._agent_limit)

    def _left(self, agent: str | None) -> float:
        tally = self._tally()
        left = tally.total.limit - tally.total.spent
        if agent is not None:
            account = tally.agent(agent)
            left = min(left, account.limit - account.spent)
        return max(left, 0)

    def _rates(self, quote: Quote) -> tuple[float, float]:
        """The most that the input can take, and what each output token takes."""
        raise NotImplementedError

    def _worst(self, quote: Quote) -> float:
        fixed, rate = self._rates(quote)
        return fixed + rate * quote.max_output_tokens

    def _amount(self, usage: Usage) -> float | None:
        raise NotImplementedError

    def _charged(self, charge: Entry, quote: Quote | None) -> float:
        raise NotImplementedError

    def _show(self, amount: float) -> str:
        raise NotImplementedError

    def _status(self, scope: str, agent: str | None, limit: float, spent: float) -> str:
        who = {"run": "The run has", "agent": f"The agent '{agent}' has", "day": "Today's runs (UTC) have"}
        return f"{who[scope]} used {self._show(spent)} of {self._show(limit)} ({self._PARAMETERS[scope]})"

    def _refusal(
        self, scope: str, agent: str | None, limit: float, spent: float, quote: Quote, step: Step[Any]
    ) -> BudgetExceededError:
        if step.hooks.buses:
            step.emit(
                "budget_exceeded", asdict(BudgetAlert(scope, self.unit, spent, limit, agent, step.run.id))
            )
        least = sum(self._rates(quote))
        error = BudgetExceededError(
            f"{self._status(scope, agent, limit, spent)}, and the next call to {quote.model_id} may take "
            f"{self._show(least)} or more, at one token for each byte of input. "
            f"Raise {self._PARAMETERS[scope]}; a journaled run can then be resumed."
        )
        error.limit, error.needed = limit, spent + least
        return error

    def _alert(
        self, scope: str, agent: str | None, limit: float, spent: float, step: Step[Any] | None
    ) -> None:
        alert = BudgetAlert(scope, self.unit, spent, limit, agent, step.run.id if step else None)
        if step and step.hooks.buses:
            step.emit("budget_alert", asdict(alert))
        if self.on_alert is None:
            logger.warning("%s.", self._status(scope, agent, limit, spent))
            return
        try:
            # An empty context keeps what the handler does out of the run.
            contextvars.Context().run(_notify, self.on_alert, alert, step.run.loop if step else None)
        except Exception:
            logger.exception(_HANDLER_FAILED)


_HANDLER_FAILED = "A budget's on_alert failed; the run goes on."


def _notify(
    handler: Callable[[BudgetAlert], object], alert: BudgetAlert, loop: asyncio.AbstractEventLoop | None
) -> None:
    if isawaitable(work := handler(alert)):
        loop = loop or asyncio._get_running_loop()
        if loop and loop.is_running():
            asyncio.run_coroutine_threadsafe(_finish(work), loop)
        else:
            asyncio.run(_finish(work))


async def _finish(work: Awaitable[object]) -> None:
    try:
        await work
    except Exception:
        logger.exception(_HANDLER_FAILED)


def _vacate_wrappers(step: Step[Any]) -> None:
    """A model that calls another would wait for its own reservation, so it passes that on."""
    for above in step.lineage():
        if above.kind == "model" and (hold := step.run.state.get(above)):
            hold.vacate()


def check_amount(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < inf:
        raise ConfigError(f"{name} must be a number that is zero or more, not {value!r:.80}.")
    return value
