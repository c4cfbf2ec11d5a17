"""Optimizations: their plan, candidates, timeline and report."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from stretto_studio.services.measuring.models.datasets import Id, Number
from stretto_studio.services.measuring.models.evaluations import Comparison
from stretto_studio.services.measuring.models.work import (
    Metrics,
    NewWork,
    Objective,
    Promotion,
    PromotionGate,
    Work,
)
from stretto_studio.services.models import Description, Input, Issue, Name, Output

StrategyName = Literal["tune", "examples", "reflect", "design"]


class NewOptimization(NewWork):
    objective: Objective = Field(default_factory=Objective)
    strategies: list[StrategyName] = Field(default=["tune", "examples"], max_length=4)
    try_models: list[Name] = Field(default_factory=list, max_length=20, description="To move agents to.")
    proposer: Name | None = Field(
        default=None, description="The model that reflects, designs and analyses. Default: the first agent's."
    )
    analyze: bool = Field(default=False, description="Have the proposer guess why cases fail.")
    keep_format: bool = Field(default=False, description="Never give an agent an output schema.")
    review: bool = Field(default=False, description="A candidate takes the lead only once it is approved.")
    max_iterations: int = Field(default=10, ge=1, le=1_000)
    max_candidates: Number = 30
    max_cases: Number = Field(default=500, description="The most validation, and held-out, cases.")
    seed: int = Field(default=0, ge=0, lt=2**31)


class OptimizationPlan(Output):
    """It can start if no issue is an error."""

    ok: bool
    issues: list[Issue]
    train: int = 0
    validation: int = 0
    held_out: int = 0
    most_runs: int = 0
    confirmation_runs: int = 0
    #: A true gain in score of this size is confirmed about four times in five.
    detectable_gain: float | None = None


class NewCandidate(Input):
    """A version or the draft of the workflow, or mutations of the baseline."""

    name: Name | None = None
    version: Number | None = None
    draft: bool = False
    mutations: list[dict[str, Any]] = Field(default_factory=list, max_length=200)


class NewReview(Input):
    candidate: Id
    decision: Literal["approve", "reject"]
    note: Description = ""


class CandidateReview(Output):
    approved: bool
    by: str
    note: str


class CandidateMutation(Output):
    kind: str
    summary: str
    fields: dict[str, Any]


class Candidate(Output):
    """`accepted` means that it took the lead on validation cases, which is evidence but no proof."""

    id: str
    summary: str
    parent: str
    strategy: str
    iteration: int
    status: Literal["pending", "draft", "invalid", "parked", "rejected", "accepted"]
    decision: str
    leader: bool
    mutations: list[CandidateMutation]
    #: Its quality and cost on the validation cases that it got to run.
    metrics: Metrics | None
    review: CandidateReview | None
    #: An id for /evaluations/ID/cases and /evaluations/compare.
    evaluation: str


class CandidateDetail(Candidate):
    #: Both blueprints as YAML. A candidate whose mutations do not apply has none.
    yaml: str | None
    baseline_yaml: str
    #: A unified diff between them.
    diff: str


class TimelineEvent(Output):
    time: datetime
    kind: str
    message: str
    candidate: str
    detail: str


class FindingEvidence(Output):
    case: str
    run_id: str
    steps: list[int]


class FailureFinding(Output):
    """A rule's `summary` is a fact. A model's `hypothesis` is a guess."""

    rule: str
    summary: str
    count: int
    source: Literal["rule", "llm"]
    hypothesis: str
    evidence: list[FindingEvidence]


class Optimization(Work):
    outcome: Literal["improved", "unconfirmed", "no_improvement"] | None = None
    conclusion: str = ""
    promotion: Promotion | None


class OptimizationDetail(Optimization):
    request: NewOptimization
    plan: OptimizationPlan | None
    leader: str
    #: The candidate that waits for a review.
    parked: str | None
    changes: list[str]
    #: What to know before promoting, which no score shows.
    cautions: list[str]
    findings: list[FailureFinding]
    #: The leader against the baseline, on held-out cases.
    confirmation: Comparison | None
    p_value: float | None
    gate: PromotionGate


class OptimizationReport(OptimizationDetail):
    candidates: list[Candidate]
    timeline: list[TimelineEvent]
