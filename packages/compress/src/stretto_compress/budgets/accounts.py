"""One cap: what it has spent, what calls in flight hold of it, and who waits for it."""

from __future__ import annotations

import asyncio
from collections import deque
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stretto_compress.budgets.base import BaseBudget
    from stretto_protocols import Quote, Step

#: Absorbs the rounding of sums of dollars, so that ten calls of $0.10 fit in $1.
SLACK = 1e-12


def allowed_output(room: float, fixed: float, rate: float, wanted: int, alone: bool) -> int | None:
    """The output limit for a call that costs `fixed + rate * tokens`: 0 to refuse it, `None` to wait."""
    if fixed + rate * wanted <= room + SLACK:
        return wanted
    if not alone:
        return None
    return max(0, int((room + SLACK - fixed) / rate)) if rate else 0


def crosses(before: float, after: float, mark: float) -> bool:
    """Whether this charge is the first to reach the mark."""
    return after + SLACK >= mark and after > before and (not before or before + SLACK < mark)


class Account:
    """The cap of a run, or of one agent in it. It is used on the run's event loop only."""

    __slots__ = ("agent", "budget", "calls", "held", "limit", "queue", "spent")

    def __init__(self, budget: BaseBudget, agent: str | None, limit: float, spent: float) -> None:
        self.budget, self.agent, self.limit, self.spent = budget, agent, limit, spent
        self.held = 0.0
        self.calls = 0
        self.queue: deque[tuple[asyncio.Future[float | None], Quote]] | None = None

    @property
    def order(self) -> tuple[int, int]:
        """Narrow caps first, so that a call which waits for its agent's cap holds none of the run's."""
        return (1 if self.agent is None else 0, id(self))

    def try_take(self, amount: float) -> float | None:
        """Hold the whole amount, if it fits and nobody is in line."""
        if (self.queue or self.spent + self.held + amount > self.limit) and amount and self.budget.strict:
            return None
        self.held += amount
        self.calls += 1
        return amount

    async def take(self, quote: Quote, step: Step[Any]) -> float:
        """Wait in line, then hold the quote or as much of it as is left."""
        turn: asyncio.Future[float | None] = asyncio.get_running_loop().create_future()
        if self.queue is None:
            self.queue = deque()
        self.queue.append((turn, quote))
        self._admit()
        try:
            amount = await turn
        except asyncio.CancelledError:
            # It may have been given its turn just before the cancellation arrived.
            self.settle(None if turn.cancelled() else turn.result(), 0.0, step)
            raise
        if amount is None:
            raise self.budget._refusal(self.scope, self.agent, self.limit, self.spent, quote, step)
        return amount

    def settle(self, held: float | None, charge: float, step: Step[Any] | None) -> None:
        if held is not None:
            self.calls -= 1
            self.held = self.held - held if self.calls else 0.0
        before = self.spent
        self.spent = after = before + charge
        # Only a release can make room. So `consume`, which may be in a tool's thread, wakes nobody.
        if self.queue and (held is not None or not charge):
            self._admit()
        # Spending only grows, so this happens once, however often the run is resumed.
        mark = self.limit * self.budget.alert_threshold
        if after + SLACK >= mark and crosses(before, after, mark):
            self.budget._alert(self.scope, self.agent, self.limit, self.spent, step)

    def vacate(self, held: float | None, step: Step[Any]) -> None:
        """Give back what is held. What it returns stands for that in a later `settle`."""
        self.settle(held, 0.0, step)

    @property
    def scope(self) -> str:
        return "run" if self.agent is None else "agent"

    def _admit(self) -> None:
        """Strictly in order of arrival, so that small calls cannot starve a large one."""
        while self.queue:
            turn, quote = self.queue[0]
            if not turn.done():
                fixed, rate = self.budget._rates(quote)
                room = self.limit - self.spent - self.held
                tokens = allowed_output(room, fixed, rate, quote.max_output_tokens, not self.calls)
                if tokens is None:
                    return
                amount = None
                if tokens:
                    quote.max_output_tokens = tokens
                    amount = fixed + rate * tokens
                    self.held += amount
                    self.calls += 1
                turn.set_result(amount)
            self.queue.popleft()
