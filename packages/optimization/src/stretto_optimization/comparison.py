"""Two evaluations, case by case."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal

from stretto_optimization.evaluation import Evaluation
from stretto_optimization.records import Record
from stretto_optimization.results import CaseResult
from stretto_optimization.stats import p_above_zero, paired_error, paired_interval
from stretto_protocols import ConfigError, digest


@dataclass
class Change:
    """A mean per case on both sides, and an interval for the candidate's minus the baseline's."""

    baseline: float
    candidate: float
    difference: float
    interval: list[float]
    #: The one-sided p-values that the candidate's is higher, and that it is lower.
    p_higher: float
    p_lower: float


@dataclass
class PathResult:
    """The cases in which the candidate took one path through its workflow."""

    path: list[str]
    cases: int = 0
    wins: int = 0
    losses: int = 0
    #: The mean scores of the two on these cases.
    baseline: float = 0.0
    candidate: float = 0.0


@dataclass
class Comparison(Record):
    KIND = "comparison"

    baseline: str = ""
    candidate: str = ""
    verdict: Literal["better", "worse", "inconclusive"] = "inconclusive"
    alpha: float = 0.05
    #: How many cases both have a score for. The changes are over those.
    cases: int = 0
    score: Change | None = None
    cost: Change | None = None
    tokens: Change | None = None
    seconds: Change | None = None
    #: The lower end of the score's interval when cases that only the candidate lacks count against it.
    worst_difference: float | None = None
    #: The centre and standard error of that interval.
    worst_estimate: list[float] | None = None
    improvements: list[str] = field(default_factory=list)
    regressions: list[str] = field(default_factory=list)
    #: Keys that one side lacks, has no score for, or has with other content.
    unpaired: list[str] = field(default_factory=list)
    paths: list[PathResult] = field(default_factory=list)


def compare(baseline: Evaluation, candidate: Evaluation, *, alpha: float = 0.05) -> Comparison:
    """Pair the cases by key. The verdict is a two-sided test at `alpha`."""
    if baseline.pins["evaluators"] != candidate.pins["evaluators"]:
        raise ConfigError(
            f"'{baseline.id}' and '{candidate.id}' were scored by different evaluators or revisions. "
            "Evaluate both with the same ones."
        )
    comparison = compare_results(baseline.results(), candidate.results(), alpha)
    if not comparison.cases:
        raise ConfigError(
            f"'{baseline.id}' and '{candidate.id}' share no scored case. Evaluate both on one dataset."
        )
    comparison.baseline, comparison.candidate = baseline.id, candidate.id
    return comparison


@dataclass(slots=True)
class _Case:
    digest: str
    input_digest: str
    path: list[str]
    #: Score, cost, tokens and seconds of each scored repeat.
    rows: list[tuple[Any, ...]]
    #: The mean of each of the four, unless a repeat lacks it.
    means: Sequence[float | None] = (None,) * 4


def _by_case(results: Iterable[CaseResult]) -> dict[str, _Case]:
    cases: dict[str, _Case] = {}
    for result in results:
        case = cases.setdefault(result.key, _Case(result.case_digest, digest(result.input), result.path, []))
        if result.score is not None:
            case.rows.append((result.score, result.cost, result.tokens, result.seconds))
    for case in cases.values():
        if len(case.rows) > 1:
            case.means = [
                None if None in column else fmean(column) for column in zip(*case.rows, strict=True)
            ]
        elif case.rows:
            case.means = case.rows[0]
    return cases


def compare_results(
    baseline: Iterable[CaseResult], candidate: Iterable[CaseResult], alpha: float = 0.05
) -> Comparison:
    if not 0 < alpha < 0.5:
        raise ConfigError(f"alpha must be between 0 and 0.5, not {alpha}.")
    before, after = _by_case(baseline), _by_case(candidate)
    shared = {key: (before[key], after[key]) for key in sorted(before.keys() & after.keys())}
    shared = {key: (old, new) for key, (old, new) in shared.items() if old.digest == new.digest}
    pairs = {key: (old, new) for key, (old, new) in shared.items() if old.rows and new.rows}
    comparison = Comparison(alpha=alpha, cases=len(pairs), unpaired=sorted({*before, *after} - {*pairs}))
    comparison.score, comparison.cost, comparison.tokens, comparison.seconds = (
        _change(pairs, column, alpha) for column in range(4)
    )
    if (score := comparison.score) is None:
        return comparison
    gains = {key: (new.means[0] or 0) - (old.means[0] or 0) for key, (old, new) in pairs.items()}
    comparison.improvements = [key for key, gain in gains.items() if gain > 1e-12]
    comparison.regressions = [key for key, gain in gains.items() if gain < -1e-12]
    comparison.paths = _paths(pairs)
    # Crashing on hard cases must not win, so each claim has to hold with its own side's gaps as losses.
    ahead = _by_input(
        (old, (new.means[0] or 0) - (old.means[0] or 0)) for old, new in shared.values() if old.rows
    )
    behind = _by_input(
        (new, (old.means[0] or 0) - (new.means[0] or 0)) for old, new in shared.values() if new.rows
    )
    score.p_higher, score.p_lower = p_above_zero(ahead), p_above_zero(behind)
    comparison.worst_difference = paired_interval(ahead, alpha, 1.0)[0]
    comparison.worst_estimate = list(paired_error(ahead, 1.0))
    if min(score.p_higher, score.p_lower) <= alpha / 2:
        comparison.verdict = "better" if score.p_higher < score.p_lower else "worse"
    return comparison


def _by_input(differences: Iterable[tuple[_Case, float]]) -> list[float]:
    """One difference for each distinct input, with the same mean: copies of a case win or lose together."""
    groups: dict[str, list[float]] = {}
    for case, difference in differences:
        groups.setdefault(case.input_digest, []).append(difference)
    size = sum(map(len, groups.values())) / len(groups)
    return [sum(group) / size for group in groups.values()]


def _change(pairs: Mapping[str, tuple[_Case, _Case]], column: int, alpha: float) -> Change | None:
    values: list[tuple[Any, Any]] = [(old.means[column], new.means[column]) for old, new in pairs.values()]
    if not values or any(None in pair for pair in values):
        return None
    cases = (case for case, _ in pairs.values())
    differences = _by_input(zip(cases, (new - old for old, new in values), strict=True))
    low, high = paired_interval(differences, alpha, None if column or any(differences) else 1.0)
    return Change(
        fmean(old for old, _ in values),
        fmean(new for _, new in values),
        fmean(differences),
        [low, high] if column else [max(low, -1.0), min(high, 1.0)],
        p_above_zero(differences),
        p_above_zero([-difference for difference in differences]),
    )


def _paths(pairs: Mapping[str, tuple[_Case, _Case]]) -> list[PathResult]:
    # By set, since parallel members end in any order.
    paths: dict[frozenset[str], PathResult] = {}
    for old, new in pairs.values():
        path = paths.setdefault(frozenset(new.path), PathResult(new.path))
        before, after = old.means[0] or 0, new.means[0] or 0
        path.cases += 1
        path.wins += after > before
        path.losses += after < before
        path.baseline += (before - path.baseline) / path.cases
        path.candidate += (after - path.candidate) / path.cases
    return sorted(paths.values(), key=lambda path: (path.losses - path.wins, -path.cases))
