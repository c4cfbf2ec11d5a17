"""Evaluations, their cases, and comparisons of two."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from stretto_studio.services.measuring.models.datasets import Id, Split
from stretto_studio.services.measuring.models.work import Evaluators, Metrics, NewWork, Work, WorkPins
from stretto_studio.services.models import Input, Output

CaseStatus = Literal["passed", "failed", "error", "skipped"]
CaseChange = Literal["regressed", "improved", "unpaired", "unchanged"]


class NewEvaluation(NewWork):
    split: Split | None = Field(default=None, description="By default, all cases.")
    reuse: bool = Field(
        default=False, description="Take unchanged model calls from the project's other such evaluations."
    )


class Evaluation(Work):
    #: Null until it ends, and then over the cases that it got to.
    metrics: Metrics | None = None


class EvaluationDetail(Evaluation):
    request: NewEvaluation


class EvaluationMetrics(Output):
    metrics: Metrics | None


class CaseVerdict(Output):
    status: CaseStatus
    score: float | None
    reason: str


class CaseResult(Output):
    key: str
    repeat: int
    status: CaseStatus
    score: float | None
    #: Null if an input guard refused the case, so that there is no run.
    run_id: str | None
    input: str
    expected: Any
    output: str
    reason: str
    code: str
    verdicts: dict[str, CaseVerdict]
    #: The agents, nodes and tools that it went through.
    path: list[str]
    cost: float | None
    tokens: int
    calls: int
    reused_calls: int
    seconds: float


class RunScoring(Input):
    evaluators: Evaluators = Field(min_length=1)
    expected: Any = None


class MetricChange(Output):
    """Means per case, and an interval for the candidate's minus the baseline's."""

    baseline: float
    candidate: float
    difference: float
    interval: list[float]
    p_higher: float
    p_lower: float


class PathResult(Output):
    path: list[str]
    cases: int
    wins: int
    losses: int
    baseline: float
    candidate: float


class Comparison(Output):
    """`baseline` and `candidate` are ids for /evaluations/compare/cases and /evaluations/ID/cases."""

    baseline: str
    candidate: str
    verdict: Literal["better", "worse", "inconclusive"]
    alpha: float
    #: How many cases both have a score for.
    cases: int
    improvements: int
    regressions: int
    unpaired: int
    score: MetricChange | None
    cost: MetricChange | None
    tokens: MetricChange | None
    seconds: MetricChange | None
    paths: list[PathResult]


class ComparedSide(Output):
    id: Id
    name: str
    pins: WorkPins


class EvaluationComparison(Comparison):
    baseline_side: ComparedSide
    candidate_side: ComparedSide


class ComparedCase(Output):
    key: str
    change: CaseChange
    input: str
    expected: Any
    #: The candidate's mean score minus the baseline's.
    difference: float | None
    #: One result for each repeat.
    baseline: list[CaseResult]
    candidate: list[CaseResult]
