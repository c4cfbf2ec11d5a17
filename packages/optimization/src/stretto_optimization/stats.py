"""Paired statistics. The unit is always a case: its repeats are averaged first."""

from __future__ import annotations

from collections.abc import Sequence
from math import fsum, sqrt
from statistics import NormalDist, fmean

_NORMAL = NormalDist()
_EXACT_UP_TO = 150
_LEVELS = 60
_NEGLIGIBLE = 1e-12


def p_above_zero(differences: Sequence[float]) -> float:
    """The chance of so large a sum if each difference were as likely to have the other sign.

    On pass-or-fail scores this is McNemar's exact test, one-sided.
    """
    changed = [value for value in differences if abs(value) > _NEGLIGIBLE]
    if not changed:
        return 1.0
    sizes = [abs(value) for value in changed]
    if len(changed) > _EXACT_UP_TO:
        return 1 - _NORMAL.cdf((fsum(changed) - min(sizes)) / sqrt(fsum(size * size for size in sizes)))
    largest = max(sizes)
    levels = 1 if largest - min(sizes) < _NEGLIGIBLE else _LEVELS
    weights = [max(1, round(size / largest * levels)) for size in sizes]
    # The product of (1 + x^weight) counts the ways to reach each sum; one integer holds its coefficients.
    width, ways = len(weights) + 1, 1
    for weight in weights:
        ways += ways << (weight * width)
    observed = sum(weight for weight, value in zip(weights, changed, strict=True) if value > 0)
    # The remainder by 2^width - 1 adds up the coefficients that are left.
    return ((ways >> (observed * width)) % ((1 << width) - 1)) / (1 << len(weights))


def paired_error(differences: Sequence[float], scale: float | None = None) -> tuple[float, float]:
    """The centre and standard error of the mean difference, by Agresti and Min's adjustment.

    It adds half a win and half a loss of size `scale` (by default the largest seen) and one tie, so that
    a few equal results do not pass for certainty.
    """
    scale = max(map(abs, differences), default=0.0) if scale is None else scale
    count = len(differences) + 2
    centre = fsum(differences) / count
    squares = fsum(value * value for value in differences) + scale * scale
    return centre, sqrt(max(0.0, squares / count - centre * centre) / count)


def paired_interval(
    differences: Sequence[float], alpha: float = 0.05, scale: float | None = None
) -> tuple[float, float]:
    """A two-sided interval for the mean difference, which always holds the observed mean."""
    centre, error = paired_error(differences, scale)
    margin, mean = _NORMAL.inv_cdf(1 - alpha / 2) * error, fmean(differences)
    return min(centre - margin, mean), max(centre + margin, mean)


def mean_interval(scores: Sequence[float]) -> tuple[float, float]:
    """Wilson's 95% interval. For scores between 0 and 1 it errs on the wide side."""
    count, mean, z = len(scores), fmean(scores), _NORMAL.inv_cdf(0.975)
    centre = mean + z * z / (2 * count)
    margin = z * sqrt(max(0.0, mean * (1 - mean)) / count + z * z / (4 * count * count))
    shrink = 1 + z * z / count
    return max(0.0, (centre - margin) / shrink), min(1.0, (centre + margin) / shrink)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false claim among them is the level that they are held to."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = min(1.0, max(highest, (len(p_values) - rank) * p_values[index]))
    return adjusted


def detectable_gain(cases: int, alpha: float) -> float:
    """The gain that a one-sided test finds four times in five, if the two differ on three cases in ten."""
    return min(1.0, (_NORMAL.inv_cdf(1 - alpha) + _NORMAL.inv_cdf(0.8)) * sqrt(0.3 / cases))
