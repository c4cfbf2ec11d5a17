"""What "better" means, and what may not be given up for it."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from stretto_optimization.comparison import Change, Comparison
from stretto_optimization.errors import require_positive
from stretto_optimization.results import Metrics
from stretto_protocols import ConfigError, did_you_mean

_GOALS = {"quality": "score", "cost": "cost", "tokens": "tokens", "latency": "seconds"}


@dataclass(frozen=True)
class Objective:
    """Raise `quality`, or lower `cost`, `tokens` or `latency` while quality falls by at most `tolerance`.

    The rest are hard constraints, which no gain makes up for. `max_cost` is US dollars per case,
    `max_latency` the 95th percentile in seconds, and `max_error_rate` the share of runs that break off.
    """

    goal: Literal["quality", "cost", "tokens", "latency"] = "quality"
    min_quality: float | None = None
    max_cost: float | None = None
    max_latency: float | None = None
    max_error_rate: float = 0.1
    tolerance: float = 0.05
    #: The accepted chance of claiming an improvement that is none.
    alpha: float = 0.05

    def __post_init__(self) -> None:
        if self.goal not in _GOALS:
            raise ConfigError(f"There is no goal '{self.goal}'. {did_you_mean(self.goal, [*_GOALS])}")
        require_positive(max_cost=self.max_cost, max_latency=self.max_latency)
        for name in ("min_quality", "max_error_rate", "tolerance"):
            if not 0 <= (getattr(self, name) or 0) <= 1:
                raise ConfigError(f"{name} is a share from 0 to 1, not {getattr(self, name)}.")
        if not 0 < self.alpha < 0.5:
            raise ConfigError(f"alpha must be between 0 and 0.5, not {self.alpha}.")

    def value(self, metrics: Metrics) -> float:
        """Higher is better."""
        value: float | None = getattr(metrics, _GOALS[self.goal])
        return -float("inf") if value is None else value if self.goal == "quality" else -value

    def violations(self, metrics: Metrics) -> list[str]:
        if metrics.score is None:
            return ["no case could be scored"]
        if metrics.cost is None and (self.goal == "cost" or self.max_cost):
            return [f"its cost is unknown, as {', '.join(metrics.unpriced)} has no price"]
        highs = {
            "max_cost": metrics.cost,
            "max_latency": metrics.seconds_p95,
            "max_error_rate": metrics.errors / metrics.total,
        }
        found = [
            f"{value:.3g} is over {name}={limit:g}"
            for name, value in highs.items()
            if (limit := getattr(self, name)) is not None and value is not None and value > limit
        ]
        if self.min_quality is not None and metrics.score < self.min_quality:
            found.append(f"{metrics.score:.3g} is under min_quality={self.min_quality:g}")
        return found

    def change(self, comparison: Comparison) -> Change | None:
        change: Change | None = getattr(comparison, _GOALS[self.goal])
        return change

    def p_value(self, comparison: Comparison) -> float:
        """One-sided, that the candidate is better. A saving counts only once quality is shown to hold."""
        if (change := self.change(comparison)) is None or comparison.worst_estimate is None:
            return 1.0
        if self.goal == "quality":
            return change.p_higher
        # Both must hold, so the weaker evidence counts. Doubled, it agrees with the two-sided interval.
        centre, error = comparison.worst_estimate
        return max(change.p_lower, min(1.0, 2 * NormalDist().cdf((-self.tolerance - centre) / error)))

    def evidence(self, comparison: Comparison) -> str:
        """The figures behind a verdict, in words."""
        score, change, p = comparison.score, self.change(comparison), self.p_value(comparison)
        if score is None or change is None:
            return "nothing could be compared"
        words = f"score {score.baseline:.1%} to {score.candidate:.1%}"
        if self.goal != "quality":
            words = f"{self.goal} {change.baseline:.4g} to {change.candidate:.4g} a case, {words}"
            if (worst := comparison.worst_difference or 0) < -self.tolerance:
                return f"{words}, but quality may fall by {-worst:.3f}, over tolerance={self.tolerance:g}"
        return f"{words}, p < 0.001" if p < 0.001 else f"{words}, p = {p:.2g}"
