"""Cost against quality, for every threshold at which the choice of some prompt changes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise, takewhile

from stretto_protocols import ConfigError
from stretto_router.outcomes import Outcome

_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class CurvePoint:
    """The result of sending prompts with a difficulty `value` of `threshold` or more to the strong model."""

    threshold: float
    strong_share: float
    #: As a share of the strong model's quality.
    quality: float
    #: Dollars a call, and the share saved against the strong model alone. `None` without prices.
    cost: float | None
    saved: float | None


@dataclass(frozen=True, slots=True)
class Curve:
    """`points` run from no strong calls to all of them."""

    points: list[CurvePoint] = field(repr=False)

    @classmethod
    def of(cls, values: Sequence[float], outcomes: Sequence[Outcome]) -> Curve:
        """The curve of any scorer that gave these outcomes these values, each between 0 and 1."""
        best_quality = sum(outcome.strong for outcome in outcomes)
        if not best_quality:
            raise ConfigError("The strong model scored 0 on every outcome. Are 'weak' and 'strong' swapped?")
        priced = all(outcome.strong_cost is not None for outcome in outcomes)
        full_cost = sum(outcome.strong_cost or 0 for outcome in outcomes)
        quality = sum(outcome.weak for outcome in outcomes)
        cost = sum(outcome.weak_cost or 0 for outcome in outcomes)
        count, points = 0, []

        def add_point(threshold: float) -> None:
            each = cost / len(outcomes) if priced else None
            saved = 1 - cost / full_cost if priced and full_cost else None
            points.append(CurvePoint(threshold, count / len(outcomes), quality / best_quality, each, saved))

        previous = None
        ranked = sorted(zip(values, outcomes, strict=True), key=lambda pair: -pair[0])
        for value, tied in groupby(ranked, key=lambda pair: pair[0]):
            add_point(1.0 if previous is None else (previous + value) / 2)
            previous = value
            for _, outcome in tied:
                count += 1
                quality += outcome.strong - outcome.weak
                cost += (outcome.strong_cost or 0) - (outcome.weak_cost or 0)
        quality, cost = best_quality, full_cost  # without the rounding of the running sums
        add_point(0.0)
        return cls(points)

    @property
    def apgr(self) -> float | None:
        """The mean share of the quality gap recovered: 0.5 by chance, `None` if there is no gap."""
        floor = self.points[0].quality
        if floor >= 1 - _ROUNDING:
            return None
        steps = pairwise(self.points)
        area = sum((b.strong_share - a.strong_share) * (a.quality + b.quality) / 2 for a, b in steps)
        return (area - floor) / (1 - floor)

    def at(self, *, quality: float | None = None, strong_share: float | None = None) -> CurvePoint:
        """The cheapest point that keeps a `quality`, or the last that stays within a `strong_share`."""
        target = strong_share if quality is None else quality
        if target is None or (quality is not None and strong_share is not None):
            raise ConfigError("Give one target: quality=0.95 or strong_share=0.3.")
        if not 0 <= target <= 1:
            raise ConfigError(f"A target is a share from 0 to 1, such as 0.95, not {target}.")
        if quality is None:
            return [point for point in self.points if point.strong_share <= target + _ROUNDING][-1]
        # Walking back from the strong end passes over a point that touches the target only by luck.
        return list(takewhile(lambda point: point.quality >= target - _ROUNDING, reversed(self.points)))[-1]

    def __str__(self) -> str:
        lines = ["strong calls  quality  cost saved"]
        for point in dict.fromkeys(self.at(strong_share=tenth / 10) for tenth in range(11)):
            saved = "unknown" if point.saved is None else f"{point.saved:.1%}"
            lines.append(f"{point.strong_share:>12.0%}  {point.quality:>7.1%}  {saved:>10}")
        return "\n".join(lines)
