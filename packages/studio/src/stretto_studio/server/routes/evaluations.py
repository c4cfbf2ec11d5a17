"""Evaluations, their cases, and comparisons."""

from __future__ import annotations

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response

from stretto_studio.server.parameters import InProject, Paged, Services, Starter, Who
from stretto_studio.server.routes.downloads import FILE, as_file
from stretto_studio.services.measuring.models.evaluations import (
    CaseChange,
    CaseResult,
    CaseStatus,
    ComparedCase,
    Evaluation,
    EvaluationComparison,
    EvaluationDetail,
    EvaluationMetrics,
    NewEvaluation,
    RunScoring,
)
from stretto_studio.services.measuring.models.work import (
    ReportFormat,
    Resumption,
    WorkChange,
    WorkFilters,
    WorkStatus,
)
from stretto_studio.services.paging import Page

router = APIRouter(tags=["evaluations"])


Id = Annotated[str, Query(max_length=300)]
Content = Annotated[bool, Query(description="Include cases, prompts and answers.")]


async def _filters(
    status: WorkStatus | None = None,
    workflow: Annotated[str | None, Query(max_length=100, description="A workflow's id.")] = None,
    dataset: Annotated[str | None, Query(max_length=100, description="A dataset's id.")] = None,
) -> WorkFilters:
    return WorkFilters(status=status, workflow=workflow, dataset=dataset)


Filters = Annotated[WorkFilters, Depends(_filters)]


@router.post("/evaluations", status_code=201)
def create_evaluation(
    studio: Services, caller: Who, new: NewEvaluation, project: InProject = None
) -> EvaluationDetail:
    """Seals it and starts it."""
    return studio.evaluations.create(caller, project, new)


@router.get("/evaluations/compare")
def compare_evaluations(studio: Services, caller: Who, baseline: Id, candidate: Id) -> EvaluationComparison:
    return studio.results.compare(caller, baseline, candidate)


@router.get("/evaluations/compare/cases")
def list_compared_cases(
    studio: Services,
    caller: Who,
    baseline: Id,
    candidate: Id,
    paging: Paged,
    change: CaseChange | Literal["changed"] | None = None,
    failing: Annotated[bool, Query(description="Only cases with a run that did not pass.")] = False,
) -> Page[ComparedCase]:
    """Side by side, with the largest regressions first."""
    return studio.results.side_by_side(caller, baseline, candidate, change, failing, paging)


@router.get("/evaluations")
def list_evaluations(
    studio: Services, caller: Who, paging: Paged, filters: Filters, project: InProject = None
) -> Page[Evaluation]:
    return studio.evaluations.list(caller, project, filters, paging)


@router.get("/evaluations/{evaluation_id}")
def get_evaluation(studio: Services, caller: Who, evaluation_id: str) -> EvaluationDetail:
    return studio.evaluations.get(caller, evaluation_id)


@router.patch("/evaluations/{evaluation_id}")
def rename_evaluation(
    studio: Services, caller: Who, evaluation_id: str, change: WorkChange
) -> EvaluationDetail:
    return studio.evaluations.rename(caller, evaluation_id, change.name)


@router.delete("/evaluations/{evaluation_id}", status_code=204)
def delete_evaluation(studio: Services, caller: Who, evaluation_id: str) -> None:
    """Erases its results and its runs."""
    studio.evaluations.delete(caller, evaluation_id)


@router.post("/evaluations/{evaluation_id}/pause")
def pause_evaluation(studio: Services, caller: Who, evaluation_id: str) -> EvaluationDetail:
    """The cases in flight finish first."""
    return studio.evaluations.pause(caller, evaluation_id)


@router.post("/evaluations/{evaluation_id}/cancel")
def cancel_evaluation(studio: Services, caller: Who, evaluation_id: str) -> EvaluationDetail:
    """Stops the cases in flight, and keeps the results so far."""
    return studio.evaluations.cancel(caller, evaluation_id)


@router.post("/evaluations/{evaluation_id}/resume")
def resume_evaluation(
    studio: Services, caller: Who, evaluation_id: str, how: Resumption | None = None
) -> EvaluationDetail:
    return studio.evaluations.resume(caller, evaluation_id, how)


@router.get("/evaluations/{evaluation_id}/cases")
def list_evaluation_cases(
    studio: Services,
    caller: Who,
    evaluation_id: str,
    paging: Paged,
    status: CaseStatus | None = None,
    key: Annotated[str | None, Query(max_length=300)] = None,
) -> Page[CaseResult]:
    """Also takes the `evaluation` of an experiment's contestant or an optimization's candidate."""
    return studio.results.cases(caller, evaluation_id, status, key, paging)


@router.get("/evaluations/{evaluation_id}/metrics")
def get_evaluation_metrics(studio: Services, caller: Who, evaluation_id: str) -> EvaluationMetrics:
    return EvaluationMetrics(metrics=studio.evaluations.get(caller, evaluation_id).metrics)


@router.get("/evaluations/{evaluation_id}/export", **FILE)
def export_evaluation(
    studio: Services, caller: Who, evaluation_id: str, format: ReportFormat = "json", content: Content = False
) -> Response:
    return as_file(studio.evaluations.export(caller, evaluation_id, format, content))


@router.post("/runs/{run_id}/evaluations")
async def score_run(studio: Services, caller: Starter, run_id: str, scoring: RunScoring) -> CaseResult:
    """Scores a completed run, without running or changing it."""
    return await studio.evaluations.score_run(caller, run_id, scoring)
