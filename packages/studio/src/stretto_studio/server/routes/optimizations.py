"""Optimizations, their candidates, reviews and promotion."""

from __future__ import annotations

from fastapi import APIRouter, Response

from stretto_studio.server.parameters import InProject, Paged, Services, Who
from stretto_studio.server.routes.downloads import FILE, as_file
from stretto_studio.server.routes.evaluations import Content, Filters
from stretto_studio.services.measuring.models.optimizations import (
    Candidate,
    CandidateDetail,
    NewCandidate,
    NewOptimization,
    NewReview,
    Optimization,
    OptimizationDetail,
    OptimizationPlan,
    OptimizationReport,
    TimelineEvent,
)
from stretto_studio.services.measuring.models.work import (
    NewPromotion,
    Promotion,
    ReportFormat,
    Resumption,
    WorkChange,
)
from stretto_studio.services.paging import Page

router = APIRouter(tags=["optimizations"])


@router.post("/optimizations", status_code=201)
def create_optimization(
    studio: Services, caller: Who, new: NewOptimization, project: InProject = None
) -> OptimizationDetail:
    """As a draft, which runs nothing until it is started."""
    return studio.optimizations.create(caller, project, new)


@router.post("/optimizations/plan")
def plan_optimization(
    studio: Services, caller: Who, new: NewOptimization, project: InProject = None
) -> OptimizationPlan:
    """What it would run at most, and what stands in its way. No model is called."""
    return studio.optimizations.plan(caller, project, new)


@router.put("/optimizations/{optimization_id}")
def redraft_optimization(
    studio: Services, caller: Who, optimization_id: str, new: NewOptimization
) -> OptimizationDetail:
    return studio.optimizations.redraft(caller, optimization_id, new)


@router.post("/optimizations/{optimization_id}/start")
def start_optimization(studio: Services, caller: Who, optimization_id: str) -> OptimizationDetail:
    """Seals the draft to the versions that it means now."""
    return studio.optimizations.start(caller, optimization_id)


@router.get("/optimizations")
def list_optimizations(
    studio: Services, caller: Who, paging: Paged, filters: Filters, project: InProject = None
) -> Page[Optimization]:
    return studio.optimizations.list(caller, project, filters, paging)


@router.get("/optimizations/{optimization_id}")
def get_optimization(studio: Services, caller: Who, optimization_id: str) -> OptimizationDetail:
    return studio.optimizations.get(caller, optimization_id)


@router.patch("/optimizations/{optimization_id}")
def rename_optimization(
    studio: Services, caller: Who, optimization_id: str, change: WorkChange
) -> OptimizationDetail:
    return studio.optimizations.rename(caller, optimization_id, change.name)


@router.delete("/optimizations/{optimization_id}", status_code=204)
def delete_optimization(studio: Services, caller: Who, optimization_id: str) -> None:
    """Erases its results and its runs."""
    studio.optimizations.delete(caller, optimization_id)


@router.post("/optimizations/{optimization_id}/pause")
def pause_optimization(studio: Services, caller: Who, optimization_id: str) -> OptimizationDetail:
    """The cases in flight finish first."""
    return studio.optimizations.pause(caller, optimization_id)


@router.post("/optimizations/{optimization_id}/cancel")
def cancel_optimization(studio: Services, caller: Who, optimization_id: str) -> OptimizationDetail:
    """Stops the cases in flight, and keeps the results so far."""
    return studio.optimizations.cancel(caller, optimization_id)


@router.post("/optimizations/{optimization_id}/resume")
def resume_optimization(
    studio: Services, caller: Who, optimization_id: str, how: Resumption | None = None
) -> OptimizationDetail:
    return studio.optimizations.resume(caller, optimization_id, how)


@router.get("/optimizations/{optimization_id}/timeline")
def list_optimization_timeline(studio: Services, caller: Who, optimization_id: str) -> Page[TimelineEvent]:
    """All of it, oldest first."""
    return Page(items=studio.optimizations.report(caller, optimization_id).timeline)


@router.get("/optimizations/{optimization_id}/candidates")
def list_optimization_candidates(studio: Services, caller: Who, optimization_id: str) -> Page[Candidate]:
    """All of them, beginning with the baseline."""
    return Page(items=studio.optimizations.report(caller, optimization_id).candidates)


@router.post("/optimizations/{optimization_id}/candidates", status_code=201)
def attach_optimization_candidate(
    studio: Services, caller: Who, optimization_id: str, new: NewCandidate
) -> Candidate:
    """It is raced like any other, once the optimization starts or goes on."""
    return studio.optimizations.attach(caller, optimization_id, new)


@router.get("/optimizations/{optimization_id}/candidates/{candidate_id}")
def get_optimization_candidate(
    studio: Services, caller: Who, optimization_id: str, candidate_id: str
) -> CandidateDetail:
    return studio.optimizations.candidate(caller, optimization_id, candidate_id)


@router.post("/optimizations/{optimization_id}/review")
def review_optimization_candidate(
    studio: Services, caller: Who, optimization_id: str, review: NewReview
) -> OptimizationDetail:
    """Approves or rejects the parked candidate, and lets the search go on."""
    return studio.optimizations.review(caller, optimization_id, review)


@router.post("/optimizations/{optimization_id}/promote")
def promote_optimization(
    studio: Services, caller: Who, optimization_id: str, new: NewPromotion | None = None
) -> Promotion:
    """Makes the leader the workflow's next and current version."""
    return studio.optimizations.promote(caller, optimization_id, new or NewPromotion())


@router.get("/optimizations/{optimization_id}/report")
def get_optimization_report(studio: Services, caller: Who, optimization_id: str) -> OptimizationReport:
    return studio.optimizations.report(caller, optimization_id)


@router.get("/optimizations/{optimization_id}/export", **FILE)
def export_optimization(
    studio: Services,
    caller: Who,
    optimization_id: str,
    format: ReportFormat = "json",
    content: Content = False,
) -> Response:
    return as_file(studio.optimizations.export(caller, optimization_id, format, content))
