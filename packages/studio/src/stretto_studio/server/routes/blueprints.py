"""Blueprints as text, and projects as blueprints."""

from __future__ import annotations

from typing import Any

from fastapi import APIRouter
from pydantic import RootModel

import stretto_blueprint
from stretto_studio.server.parameters import InProject, Services, Who
from stretto_studio.services.accounts.models import Project
from stretto_studio.services.definitions.example import create_example
from stretto_studio.services.definitions.models import (
    Blueprint,
    Diff,
    DiffSides,
    Export,
    Import,
    Imported,
    ProjectDuplication,
    Validation,
)
from stretto_studio.services.definitions.views import Governance, Summary

router = APIRouter(tags=["blueprints"])


class JsonSchema(RootModel[dict[str, Any]]):
    pass


@router.post("/blueprints/import", status_code=201)
def import_blueprint(studio: Services, caller: Who, new: Import, project: InProject = None) -> Imported:
    """Into the project, or else a new one. A project's key imports into its own."""
    return studio.transfer.import_blueprint(caller, new, project)


@router.post("/blueprints/validate")
def validate_blueprint(
    studio: Services, caller: Who, blueprint: Blueprint, project: InProject = None
) -> Validation:
    return studio.inspection.validate(caller, blueprint.yaml, project)


@router.get("/blueprints/schema")
def get_blueprint_schema() -> JsonSchema:
    return JsonSchema(stretto_blueprint.blueprint_json_schema())


@router.post("/blueprints/diff")
def diff_blueprints(studio: Services, caller: Who, comparison: DiffSides) -> Diff:
    return studio.inspection.diff(caller, comparison)


@router.get("/projects/{project_id}/export")
def export_project(studio: Services, caller: Who, project_id: str) -> Export:
    """All of its drafts, as one blueprint."""
    return studio.transfer.export(caller, project_id)


@router.post("/projects/{project_id}/duplicate", status_code=201)
def duplicate_project(
    studio: Services, caller: Who, project_id: str, duplication: ProjectDuplication | None = None
) -> Project:
    """Its agents and workflows, in a project that can be edited."""
    return studio.transfer.duplicate(caller, project_id, duplication.name if duplication else None)


@router.get("/projects/{project_id}/summary")
def summarize_project(studio: Services, caller: Who, project_id: str) -> Summary:
    return studio.inspection.summary(caller, project_id)


@router.get("/projects/{project_id}/governance")
def get_governance(studio: Services, caller: Who, project_id: str) -> Governance:
    return studio.inspection.governance(caller, project_id)


@router.post("/examples", status_code=201)
def create_example_project(studio: Services, caller: Who) -> Imported:
    """A support desk whose refunds wait for a person, and a classifier with a dataset."""
    return create_example(studio, caller)
