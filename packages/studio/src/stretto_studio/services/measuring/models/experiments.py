"""Experiments, and the built-in bundles that they can run on."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from stretto_studio.services.measuring.models.datasets import Dataset, Id, Number, Split
from stretto_studio.services.measuring.models.evaluations import Comparison
from stretto_studio.services.measuring.models.evaluators import Evaluator, KindName
from stretto_studio.services.measuring.models.work import (
    Metrics,
    NewWork,
    Objective,
    Promotion,
    PromotionGate,
    Work,
)
from stretto_studio.services.models import Input, Issue, Name, Output

Artifact = Literal["report.json", "report.md", "report.html", "results.jsonl", "winner.yaml"]


class BundleExample(Output):
    input: str
    expected: Any


class Bundle(Output):
    id: str
    name: str
    description: str
    #: Where its cases come from.
    origin: str
    cases: int
    evaluators: list[KindName]
    example: BundleExample


class InstalledBundle(Output):
    dataset: Dataset
    evaluators: list[Evaluator]


class Contestant(Input):
    """Another version, the draft, or another workflow of the project; or any of them on another model."""

    name: Name | None = None
    workflow: Id | None = Field(default=None, description="By default, the baseline's.")
    version: Number | None = None
    draft: bool = False
    model: Name | None = Field(default=None, description="A provider or a model, for all its agents.")


class NewExperiment(NewWork):
    candidates: list[Contestant] = Field(default_factory=list)
    space: dict[Id, list[Any]] = Field(
        default_factory=dict,
        max_length=20,
        description="Values to try in every combination, by path, such as agents.triage.provider.",
    )
    vs_single: bool = Field(
        default=False, description="In place of candidates: does the team beat one agent at the same cost?"
    )
    objective: Objective = Field(default_factory=Objective)
    split: Split | None = None
    stop_early: bool = Field(default=True, description="Drop a candidate that is plainly no better.")


class ExperimentPlan(Output):
    """It can start if no issue is an error."""

    ok: bool
    issues: list[Issue]
    candidates: list[str] = Field(default_factory=list)
    cases: int = 0
    most_runs: int = 0
    #: A true gain in score of this size is shown about four times in five.
    detectable_gain: float | None = None


class Arm(Output):
    name: str
    #: An id for /evaluations/ID/cases and /evaluations/compare.
    evaluation: str
    metrics: Metrics
    #: With the baseline.
    comparison: Comparison | None
    violations: list[str]
    #: That it beats the baseline, adjusted for the number of candidates.
    p_value: float | None
    stopped_early: bool


class Experiment(Work):
    candidates: list[str] = Field(default_factory=list)
    winner: str | None = None
    conclusion: str = ""
    promotion: Promotion | None


class ExperimentDetail(Experiment):
    request: NewExperiment
    #: Best first once it has completed; until then, those that have finished, in their order.
    ranking: list[Arm]
    gate: PromotionGate
    artifacts: list[Artifact]
