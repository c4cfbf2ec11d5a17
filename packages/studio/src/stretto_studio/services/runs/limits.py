"""What the operator, the key and the caller allow a run."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from stretto_protocols import ConfigError, Hooks, LimitExceededError, Step, current_scope
from stretto_studio.gateway.keys import key_budgets
from stretto_studio.services.runs.models import RunLimits
from stretto_studio.services.runs.requests import RunRequest

if TYPE_CHECKING:
    from stretto_providers import ApiKey
    from stretto_studio.studio import Studio

_COUNTED_BY = {
    "model": ("max_steps", "max_model_calls"),
    "tool": ("max_steps", "max_tool_calls"),
    "question": (),
}


def exceeded(limit: str, most: float) -> LimitExceededError:
    setting = f"STRETTO_RUN_{limit.upper()}"
    return LimitExceededError(f"The run reached the server's limit {setting}={most:g}.", limit)


class Ceilings:
    """Counts the steps of one run, those of its earlier executions too."""

    def __init__(self, limits: RunLimits) -> None:
        self._limits = limits
        self._counts: Counter[str] | None = None

    async def intercept(self, step: Step[Any], proceed: Callable[[], Awaitable[Any]]) -> Any:
        if self._counts is None:
            done = (entry.kind for entry in step.run.entries if entry.status == "done")
            self._counts = Counter(limit for kind in done for limit in _COUNTED_BY.get(kind, ("max_steps",)))
        for limit in _COUNTED_BY.get(step.kind, ("max_steps",)):
            if self._counts[limit] >= (most := getattr(self._limits, limit)):
                raise exceeded(limit, most)
            self._counts[limit] += 1
        return await proceed()


class Pace:
    """Begins a few model calls in each turn of the event loop, so that requests get theirs in between."""

    def __init__(self) -> None:
        self._turn = asyncio.Semaphore(2)

    async def intercept(self, step: Step[Any], proceed: Callable[[], Awaitable[Any]]) -> Any:
        if step.kind == "model":
            async with self._turn:
                await asyncio.sleep(0)
        return await proceed()


class Gate:
    """Closed for a shutdown, which could only cut short a tool that began now."""

    closed = False
    #: How many calls it holds back.
    held = 0

    async def intercept(self, step: Step[Any], proceed: Callable[[], Awaitable[Any]]) -> Any:
        # A call inside a tool has to go on, for that one to end.
        if self.closed and [scope for scope in step.lineage() if scope.kind == "tool"] == [step]:
            self.held += 1
            await asyncio.Event().wait()
        return await proceed()


class Deadline:
    """A trace bus that starts the clock at the run's first event, so that no waiting for a turn counts."""

    def __init__(self, limits: RunLimits, stack: ExitStack) -> None:
        self._seconds, self._stack, self._started = limits.max_seconds, stack, False

    def emit(self, event: object) -> None:
        if not self._started and (scope := current_scope()):
            self._started, reason = True, exceeded("max_seconds", self._seconds)
            self._stack.callback(scope.run.loop.call_later(self._seconds, scope.run.stop, reason).cancel)


class Allowances:
    def __init__(self, studio: Studio) -> None:
        self._settings, self._keys = studio.settings, studio.keys
        self._pace = Pace()
        self.of_key = lru_cache(maxsize=1_024)(self._of_key)

    def limits(self, budget: float | None, simulated: bool) -> RunLimits:
        most = self._settings.run_budget
        if budget and most and budget > most:
            raise ConfigError(f"The budget is over the server's limit STRETTO_RUN_BUDGET={most:g}.")
        names = RunLimits.model_fields.keys() - {"budget"}
        ceilings = {name: getattr(self._settings, f"run_{name}") for name in names}
        return RunLimits(budget=None if simulated else budget or most, **ceilings)

    def renew(self, request: RunRequest, budget: float | None, simulated: bool, by_server: bool) -> None:
        """The limits for going on: the server's present ceilings, and the old budget unless one is given."""
        old = request.limits
        if budget and request.launch:
            request.launch["budget"] = None
        budget = budget or (old.budget if old else None)
        if by_server or old is None:
            request.limits = self.limits(budget, simulated)
        elif not simulated:
            old.budget = budget

    def _of_key(self, key: ApiKey | None) -> Hooks:
        return Hooks(trackers=(self._keys.meter(key),), budgets=tuple(key_budgets(key))) if key else Hooks()

    def hooks(self, limits: RunLimits, key_id: str | None) -> Hooks:
        key = self._keys.with_id(key_id) if key_id else None
        if key_id and key is None:
            raise ConfigError(
                "The key that started this run was revoked. Whoever resumes it pays for the rest."
            )
        hooks = self.of_key(key)._replace(interceptors=(Ceilings(limits), self._pace))
        if limits.budget is None:
            return hooks
        from stretto_compress import CostBudget

        return hooks._replace(budgets=(*hooks.budgets, CostBudget(usd=limits.budget)))
