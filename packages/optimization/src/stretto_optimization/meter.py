"""Ceilings, and the count of what has been spent against them."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import monotonic
from typing import Any

from stretto_optimization.errors import Stopped, require_positive
from stretto_optimization.store import Store
from stretto_protocols import BudgetExceededError, ConfigError, Hooks, ModelStep, Quote, Step, Usage


@dataclass(frozen=True)
class Ceilings:
    """The most that a piece of work may use, over all its resumes. `cost` is in US dollars.

    Only the optimizer has iterations and candidates.
    """

    iterations: int = 10
    candidates: int = 30
    runs: int | None = None
    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        require_positive(**{f"The ceiling on {name}": value for name, value in vars(self).items()})


@dataclass
class Spend:
    """What was really used, by cases, judges and proposing models. Reused calls are free."""

    runs: int = 0
    calls: int = 0
    tokens: int = 0
    #: `None` if a model had no price.
    cost: float | None = 0.0
    seconds: float = 0.0
    #: The part of `tokens` that went to judges, analysts and proposing models.
    helper_tokens: int = 0


class Meter:
    """Reserves each call's worst case before it is made, so that concurrent calls cannot overspend."""

    def __init__(self, store: Store, owner: str, ceilings: Ceilings) -> None:
        self.store, self.owner, self.ceilings = store, owner, ceilings
        self.spent = Spend(**store.get("spend", owner) or {})
        self._began = monotonic() - self.spent.seconds
        self._open: set[_Hold] = set()
        self._settled = asyncio.Event()
        #: Held while the work's state is read and stored, so that a late thread stores nothing older.
        self.saving = threading.RLock()
        store.request_stop(owner, False)

    def save(self) -> Spend:
        with self.saving:
            self.spent.seconds = monotonic() - self._began
            self.store.put("spend", self.owner, vars(self.spent))
        return self.spent

    @property
    def seconds_left(self) -> float | None:
        return self.ceilings.seconds and self.ceilings.seconds - (monotonic() - self._began)

    async def begin_run(self) -> None:
        if (await self.store.call(self.store.get, "stop", self.owner) or {}).get("stop"):
            raise Stopped("It was asked to pause.")
        if self.ceilings.runs and self.spent.runs >= self.ceilings.runs:
            raise self.reached("runs")
        if (left := self.seconds_left) is not None and left <= 0:
            raise self.reached("seconds")
        self.spent.runs += 1
        await self.store.call(self.save)

    def reached(self, ceiling: str) -> Stopped:
        return Stopped(f"It reached the ceiling {ceiling}={getattr(self.ceilings, ceiling):g}.")

    async def call(self, step: ModelStep, proceed: Callable[[], Awaitable[Any]], helper: bool) -> Any:
        """Make one model call under the ceilings."""
        hold = _Hold(self)
        if self.ceilings.tokens or self.ceilings.cost:
            step.hooks = step.hooks.around(Hooks(budgets=(hold,)))
        try:
            return await proceed()
        except BudgetExceededError:
            if hold.lowered_by:
                raise self.reached(hold.lowered_by) from None
            raise
        finally:
            if usage := step.usage:
                self.spent.calls += usage.calls
                self.spent.helper_tokens += usage.total_tokens * helper
                if not hold.max_output_tokens:
                    self._charge(usage.total_tokens, usage.cost)

    def _charge(self, tokens: int, cost: float | None) -> None:
        spent = self.spent
        spent.tokens += tokens
        spent.cost = None if cost is None or spent.cost is None else spent.cost + cost

    def _room(self, quote: Quote) -> tuple[int, str]:
        """The output tokens that still fit, and the ceiling that says so."""
        ceilings, spent, price = self.ceilings, self.spent, quote.price
        rooms = [(quote.max_output_tokens, "")]
        if ceilings.tokens:
            rooms.append((ceilings.tokens - spent.tokens - quote.input_tokens, "tokens"))
        if ceilings.cost:
            if price is None or spent.cost is None:
                raise UnpricedError(
                    f"A ceiling on cost needs a price for every call, and {quote.model_id} has had none. "
                    "Set one (--price IN,OUT), or limit tokens instead."
                )
            left = ceilings.cost - spent.cost - price.ceiling(quote.input_tokens, 0)
            if price.output or left < 0:
                rooms.append((int(left * 1e6 / price.output) if price.output else 0, "cost"))
        return min(rooms)


class UnpricedError(ConfigError):
    """It ends the whole job, where any other error ends only its case."""


class _Hold:
    """The budget and the reservation of one call. It is stored as spent, so a crash charges it in full."""

    max_output_tokens = 0
    lowered_by = ""

    def __init__(self, meter: Meter) -> None:
        self.meter = meter

    def attach(self, holder: str, /) -> None:
        pass

    async def reserve(self, quote: Quote, step: Step[Any], /) -> _Hold:
        meter = self.meter
        while (room := meter._room(quote))[1] and meter._open:
            meter._settled.clear()
            await meter._settled.wait()
        if room[0] < 1:
            raise meter.reached(room[1])
        self.max_output_tokens, self.lowered_by = room
        self.tokens = quote.input_tokens + room[0]
        self.cost = quote.price.ceiling(quote.input_tokens, room[0]) if quote.price else None
        meter._charge(self.tokens, self.cost)
        meter._open.add(self)
        try:
            await meter.store.call(meter.save)
        except BaseException:
            self.settle(Usage(0, 0, cost=0.0))  # the call is not made, and others wait for its room
            raise
        return self

    def settle(self, usage: Usage | None, /) -> None:
        meter = self.meter
        if usage is not None:
            refund = None if usage.cost is None or self.cost is None else usage.cost - self.cost
            meter._charge(usage.total_tokens - self.tokens, refund)
        meter._open.discard(self)
        meter._settled.set()
