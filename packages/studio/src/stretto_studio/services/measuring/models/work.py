"""What evaluations, experiments and optimizations have in common."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from stretto_studio.services.measuring.models.datasets import Id, Number
from stretto_studio.services.measuring.models.evaluators import EvaluatorChoice, KindName
from stretto_studio.services.models import Description, Input, Name, Output

#: `waiting` is for a person's review. `stopped` is by a ceiling, a budget or an outage.
WorkStatus = Literal[
    "draft",
    "queued",
    "running",
    "pausing",
    "cancelling",
    "waiting",
    "paused",
    "stopped",
    "cancelled",
    "failed",
    "completed",
]
ReportFormat = Literal["json", "md", "html"]
Evaluators = Annotated[list[Id | EvaluatorChoice], Field(max_length=20)]
Count = Annotated[int, Field(ge=1, lt=2**53)]
Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(gt=0, le=1e9)]


class Ceilings(Input):
    """The most that the work may use over all its resumes. Judges and proposing models count."""

    runs: Count | None = None
    tokens: Count | None = None
    cost: Amount | None = None
    seconds: Amount | None = None


class Objective(Input):
    """Raise quality, or lower one of the others while quality falls by at most `tolerance`."""

    goal: Literal["quality", "cost", "tokens", "latency"] = "quality"
    min_quality: Share | None = None
    max_cost: Amount | None = Field(default=None, description="Dollars per case.")
    max_latency: Amount | None = Field(default=None, description="The 95th percentile, in seconds.")
    max_error_rate: Share = 0.1
    tolerance: Share = 0.05
    alpha: float = Field(default=0.05, ge=1e-6, lt=0.5)


class NewWork(Input):
    """Name a workflow, and a dataset with evaluators or else a bundle. Or take them from an `evaluation`."""

    name: Name | None = None
    workflow: Id | None = Field(default=None, description="An id or a name.")
    version: Number | None = Field(default=None, description="By default, the current one.")
    draft: bool = Field(default=False, description="Use the workflow's draft as it is now.")
    dataset: Id | None = None
    dataset_version: Number | None = Field(default=None, description="By default, the working set.")
    evaluators: Evaluators = Field(default_factory=list)
    bundle: Id | None = None
    evaluation: Id | None = Field(default=None, description="Whatever is left out is as this one has it.")
    repeats: Number = 1
    concurrency: Number = 8
    timeout: float = Field(default=600, gt=0, le=86_400, description="Seconds for one case.")
    allow_tools: list[Name] = Field(
        default_factory=list, max_length=1_000, description="The tools that run for real; '*' is all."
    )
    tool_results: dict[Name, Any] = Field(
        default_factory=dict, max_length=1_000, description="What a tool gives in place of running."
    )
    ceilings: Ceilings = Field(default_factory=Ceilings)
    simulate: bool = Field(default=False, description="Use stand-ins for models and tools.")


class Resumption(Input):
    ceilings: Ceilings | None = Field(default=None, description="These replace the earlier ones.")


class WorkFilters(Input):
    status: WorkStatus | None = None
    workflow: str | None = None
    dataset: str | None = None


class WorkChange(Input):
    name: Name


class PinnedWorkflow(Output):
    id: str
    name: str
    version_id: str
    #: Null for a draft.
    version: int | None
    hash: str


class PinnedDataset(Output):
    id: str
    name: str
    version_id: str
    version: int
    hash: str
    cases: int


class PinnedEvaluator(Output):
    id: str
    #: What its verdicts and scores are listed under.
    name: str
    kind: KindName
    revision_id: str
    revision: int
    hash: str


class WorkPins(Output):
    workflow: PinnedWorkflow
    dataset: PinnedDataset
    evaluators: list[PinnedEvaluator]


class WorkProgress(Output):
    """Counts of runs. Experiments and optimizations may end well before `total`."""

    done: int = 0
    total: int = 0
    passed: int = 0
    failed: int = 0
    errors: int = 0
    skipped: int = 0
    #: The contestant or candidate that is being run.
    current: str = ""


class WorkSpend(Output):
    runs: int = 0
    calls: int = 0
    tokens: int = 0
    cost: float | None = None
    seconds: float = 0
    #: The part of `tokens` that went to judges and proposing models.
    helper_tokens: int = 0


class Metrics(Output):
    """Counts are of runs; costs, tokens and times are per scored run. What nothing measured is null."""

    passed: int
    failed: int
    errors: int
    skipped: int
    pass_rate: float | None
    score: float | None
    score_interval: list[float] | None
    evaluator_scores: dict[str, float]
    cost: float | None
    tokens: float | None
    seconds: float | None
    seconds_p95: float | None
    calls: int
    reused_calls: int
    #: The models without a price, which leave `cost` unknown.
    unpriced: list[str]


class NewPromotion(Input):
    note: Description = ""
    force: bool = Field(default=False, description="Accept a leader that held-out cases did not confirm.")


class Promotion(Output):
    workflow_id: str
    from_version: int | None
    to_version: int | None
    evidence: str
    by: str
    note: str
    forced: bool
    time: datetime


class PromotionGate(Output):
    allowed: bool
    #: Whether it would be allowed with `force`.
    forceable: bool
    #: Why not, and what to do instead.
    reason: str


class Work(Output):
    id: str
    project_id: str
    name: str
    status: WorkStatus
    #: Why it stopped or failed.
    reason: str
    pins: WorkPins
    simulated: bool
    progress: WorkProgress
    spent: WorkSpend | None
    created_by: str
    created: datetime
    started: datetime | None
    ended: datetime | None


class Download(Output):
    name: str
    media_type: str
    text: str
