"""Experiments and the built-in bundles."""

from __future__ import annotations

from fastapi import APIRouter, Response

from stretto_studio.server.parameters import InProject, Paged, Services, Who
from stretto_studio.server.routes.downloads import FILE, as_file
from stretto_studio.server.routes.evaluations import Content, Filters
from stretto_studio.services.measuring.models.experiments import (
    Artifact,
    Bundle,
    Experiment,
    ExperimentDetail,
    ExperimentPlan,
    InstalledBundle,
    NewExperiment,
)
from stretto_studio.services.measuring.models.work import (
    NewPromotion,
    Promotion,
    Resumption,
    WorkChange,
)
from stretto_studio.services.paging import Page

router = APIRouter(prefix="/v1/harness", tags=["experiments"])


@router.get("/bundles")
def list_bundles(studio: Services) -> Page[Bundle]:
    return studio.bundles.list()


@router.post("/bundles/{bundle_id}/install")
def install_bundle(
    studio: Services, caller: Who, bundle_id: str, project: InProject = None
) -> InstalledBundle:
    """Adds its dataset and evaluators to the project, unless they are there."""
    return studio.bundles.install(caller, project, bundle_id)


@router.post("/experiments", status_code=201)
def create_experiment(
    studio: Services, caller: Who, new: NewExperiment, project: InProject = None
) -> ExperimentDetail:
    """Seals it and starts it."""
    return studio.experiments.create(caller, project, new)


@router.post("/experiments/plan")
def plan_experiment(
    studio: Services, caller: Who, new: NewExperiment, project: InProject = None
) -> ExperimentPlan:
    """What it would run, and what stands in its way. No model is called."""
    return studio.experiments.plan(caller, project, new)


@router.get("/experiments")
def list_experiments(
    studio: Services, caller: Who, paging: Paged, filters: Filters, project: InProject = None
) -> Page[Experiment]:
    return studio.experiments.list(caller, project, filters, paging)


@router.get("/experiments/{experiment_id}")
def get_experiment(studio: Services, caller: Who, experiment_id: str) -> ExperimentDetail:
    return studio.experiments.get(caller, experiment_id)


@router.patch("/experiments/{experiment_id}")
def rename_experiment(
    studio: Services, caller: Who, experiment_id: str, change: WorkChange
) -> ExperimentDetail:
    return studio.experiments.rename(caller, experiment_id, change.name)


@router.delete("/experiments/{experiment_id}", status_code=204)
def delete_experiment(studio: Services, caller: Who, experiment_id: str) -> None:
    """Erases its results and its runs."""
    studio.experiments.delete(caller, experiment_id)


@router.post("/experiments/{experiment_id}/pause")
def pause_experiment(studio: Services, caller: Who, experiment_id: str) -> ExperimentDetail:
    """The cases in flight finish first."""
    return studio.experiments.pause(caller, experiment_id)


@router.post("/experiments/{experiment_id}/cancel")
def cancel_experiment(studio: Services, caller: Who, experiment_id: str) -> ExperimentDetail:
    """Stops the cases in flight, and keeps the results so far."""
    return studio.experiments.cancel(caller, experiment_id)


@router.post("/experiments/{experiment_id}/resume")
def resume_experiment(
    studio: Services, caller: Who, experiment_id: str, how: Resumption | None = None
) -> ExperimentDetail:
    return studio.experiments.resume(caller, experiment_id, how)


@router.post("/experiments/{experiment_id}/promote")
def promote_experiment(
    studio: Services, caller: Who, experiment_id: str, new: NewPromotion | None = None
) -> Promotion:
    """Makes the winner the workflow's next and current version."""
    return studio.experiments.promote(caller, experiment_id, new or NewPromotion())


@router.get("/experiments/{experiment_id}/artifacts/{artifact}", **FILE)
def get_experiment_artifact(
    studio: Services, caller: Who, experiment_id: str, artifact: Artifact, content: Content = False
) -> Response:
    return as_file(studio.experiments.artifact(caller, experiment_id, artifact, content))
