"""Ceilings on what one run may do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from stretto_protocols import ConfigError, LimitExceededError, Run, Step, StepTimeoutError, with_timeout

T = TypeVar("T")

_COUNTED_BY = {"model": ("max_steps", "max_model_calls"), "tool": ("max_steps", "max_tool_calls")}


@dataclass(frozen=True, eq=False)
class Ceilings:
    """Counts the steps inside the definition named `holder`, across the resumes of a run."""

    holder: str
    max_steps: int | None
    max_model_calls: int | None
    max_tool_calls: int | None
    timeout_seconds: float | None
    max_depth: int | None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            least_ok = name in ("max_model_calls", "max_tool_calls") and value == 0
            if name != "holder" and value is not None and not value > 0 and not least_ok:
                raise ConfigError(f"{name} must be above 0, not {value}.")

    async def watch(self, run: Run, work: Awaitable[T]) -> T:
        run.max_steps = max(run.max_steps, self.max_steps or 0)
        run.max_depth = self.max_depth or run.max_depth
        what = f"The run of '{self.holder}'"
        try:
            return await with_timeout(self.timeout_seconds, work, what)
        except StepTimeoutError as error:
            if error.what != what:
                raise
            message = f"{error} Raise that with set_limits(timeout_seconds=...)."
            raise LimitExceededError(message, "timeout_seconds") from None

    async def intercept(self, step: Step[Any], proceed: Callable[[], Awaitable[Any]]) -> Any:
        if step.kind != "question":
            counts = step.run.state.get(self)
            if counts is None:
                counts = step.run.state[self] = self._earlier_counts(step.run)
            limits = _COUNTED_BY.get(step.kind, ("max_steps",))
            for limit in limits:
                most = getattr(self, limit)
                if most is not None and counts[limit] >= most:
                    raise LimitExceededError(
                        f"'{self.holder}' reached {limit}={most} before '{step.name}'. "
                        f"Raise that with set_limits({limit}=...).",
                        limit,
                    )
            counts.update(limits)
        return await proceed()

    def _earlier_counts(self, run: Run) -> Counter[str]:
        counts: Counter[str] = Counter()
        for entry in run.entries:
            if (
                entry.status == "done"
                and entry.kind != "question"
                and f"/{self.holder}/" in f"/{entry.path}/"
            ):
                counts.update(_COUNTED_BY.get(entry.kind, ("max_steps",)))
        return counts
