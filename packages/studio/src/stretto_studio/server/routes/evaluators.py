"""Evaluators and their revisions."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query

from stretto_studio.server.parameters import InProject, Paged, Services, Who
from stretto_studio.services.measuring.models.evaluators import (
    Evaluator,
    EvaluatorChange,
    EvaluatorCheck,
    EvaluatorConfig,
    EvaluatorKind,
    EvaluatorRevision,
    KindName,
    NewEvaluator,
)
from stretto_studio.services.paging import Page

router = APIRouter(prefix="/evaluators", tags=["evaluators"])


@router.get("")
def list_evaluators(
    studio: Services, caller: Who, paging: Paged, project: InProject = None
) -> Page[Evaluator]:
    return studio.evaluators.list(caller, project, paging)


@router.post("", status_code=201)
def create_evaluator(
    studio: Services, caller: Who, new: NewEvaluator, project: InProject = None
) -> Evaluator:
    return studio.evaluators.create(caller, project, new)


@router.get("/kinds")
def list_evaluator_kinds(studio: Services) -> Page[EvaluatorKind]:
    return studio.evaluators.kinds()


@router.get("/validate")
def check_evaluator_query(
    studio: Services,
    caller: Who,
    kind: KindName,
    config: Annotated[str, Query(max_length=20_000, description="A JSON object.")] = "{}",
    project: InProject = None,
) -> EvaluatorCheck:
    return studio.evaluators.check(caller, project, kind, config)


@router.post("/validate")
def check_evaluator(
    studio: Services, caller: Who, given: EvaluatorConfig, project: InProject = None
) -> EvaluatorCheck:
    return studio.evaluators.check(caller, project, given.kind, given.config)


@router.get("/{evaluator_id}")
def get_evaluator(studio: Services, caller: Who, evaluator_id: str) -> Evaluator:
    return studio.evaluators.get(caller, evaluator_id)


@router.patch("/{evaluator_id}")
def change_evaluator(studio: Services, caller: Who, evaluator_id: str, change: EvaluatorChange) -> Evaluator:
    return studio.evaluators.change(caller, evaluator_id, change)


@router.delete("/{evaluator_id}", status_code=204)
def delete_evaluator(studio: Services, caller: Who, evaluator_id: str) -> None:
    studio.evaluators.delete(caller, evaluator_id)


@router.get("/{evaluator_id}/revisions")
def list_evaluator_revisions(
    studio: Services, caller: Who, evaluator_id: str, paging: Paged
) -> Page[EvaluatorRevision]:
    return studio.evaluators.revisions(caller, evaluator_id, paging)
