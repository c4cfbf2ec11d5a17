"""A candidate against the leader, on ever larger blocks of cases, until the result is plain."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from stretto_optimization.objective import Objective
from stretto_optimization.results import CaseResult, measure
from stretto_optimization.stats import p_above_zero, paired_error

FIRST_BLOCK = 12

# These only steer the spending. A claim rests on the held-out cases alone, so looking often is harmless.
_DOUBT = 1.65
_WORTHWHILE = 0.03
_CLEAR_WIN = 0.005


def block_ends(cases: int) -> Iterator[int]:
    """Whole blocks, not pairs of runs, so that a server's prompt cache serves one candidate at a time."""
    end = FIRST_BLOCK
    while end * 1.25 < cases:
        yield end
        end *= 2
    yield cases


def scores(results: Iterable[CaseResult]) -> dict[str, float]:
    by_case: dict[str, list[float]] = {}
    for result in results:
        if result.score is not None:
            by_case.setdefault(result.key, []).append(result.score)
    return {key: fmean(each) for key, each in by_case.items()}


def gains(rival: Iterable[CaseResult], own: Iterable[CaseResult]) -> list[float]:
    """Per case that the rival has a score for. Having none there counts as a loss."""
    ours = scores(own)
    return [ours.get(key, 0.0) - score for key, score in scores(rival).items()]


def decide(
    objective: Objective,
    own: Sequence[CaseResult],
    leader: Sequence[CaseResult],
    baseline: Sequence[CaseResult],
    cases_left: int,
) -> tuple[bool, str] | None:
    """Whether it takes the lead, and why; or `None` to see more cases."""
    ours, theirs = measure(own), measure(leader)
    broken, leader_fits = objective.violations(ours), not objective.violations(theirs)
    if broken and (ours.score is None or not cases_left):
        return False, "; ".join(broken)
    if not (leader_fits or broken or cases_left):
        return True, "it meets the constraints, and the leader does not"
    saving = objective.goal != "quality"
    # Against the baseline, or each saving could give up another tolerance of quality.
    differences = gains(baseline if saving else leader, own) or [0.0]
    gain, (centre, error) = fmean(differences), paired_error(differences, 1.0)
    standing = f"{100 * gain:+.1f} points on {len(differences)} cases"
    if saving:
        is_cheaper = objective.value(ours) > objective.value(theirs)
        if not cases_left:
            if not is_cheaper:
                return False, f"no saving in {objective.goal}"
            return gain >= -objective.tolerance, f"a saving in {objective.goal}, at {standing}"
        if leader_fits and (not is_cheaper or centre + _DOUBT * error < -objective.tolerance):
            return False, f"stopped early: {standing if is_cheaper else 'no saving in ' + objective.goal}"
        return None
    if not cases_left:
        return gain > 1e-12, standing
    if leader_fits and (centre + _DOUBT * error < _WORTHWHILE or sum(differences) + cases_left <= 0):
        return False, f"stopped early: {standing}"
    if not broken and p_above_zero(differences) <= _CLEAR_WIN:
        return True, f"clearly ahead: {standing}"
    return None
