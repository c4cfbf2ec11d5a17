"""Workflows, their drafts and their versions."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query

from stretto_studio.server.parameters import InProject, Paged, Services, Who
from stretto_studio.services.definitions.models import (
    Draft,
    DraftChange,
    Duplication,
    Export,
    NewWorkflow,
    Number,
    Publication,
    Renaming,
    Restoration,
    Workflow,
    WorkflowVersion,
    WorkflowVersionDetail,
)
from stretto_studio.services.definitions.views import Plan, WorkflowGraph
from stretto_studio.services.paging import Page

router = APIRouter(prefix="/workflows", tags=["workflows"])

Which = Annotated[int | None, Query(ge=1, lt=2**31, description="Without it, the current version.")]
OfDraft = Annotated[bool, Query(description="Use the draft in place of a version.")]


@router.get("")
def list_workflows(studio: Services, caller: Who, paging: Paged, project: InProject = None) -> Page[Workflow]:
    return studio.workflows.list(caller, project, paging)


@router.post("", status_code=201)
def create_workflow(studio: Services, caller: Who, new: NewWorkflow, project: InProject = None) -> Workflow:
    return studio.workflows.create(caller, new, project)


@router.get("/{workflow_id}")
def get_workflow(studio: Services, caller: Who, workflow_id: str) -> Workflow:
    return studio.workflows.get(caller, workflow_id)


@router.patch("/{workflow_id}")
def rename_workflow(studio: Services, caller: Who, workflow_id: str, renaming: Renaming) -> Workflow:
    """In every draft. Its versions keep the old name."""
    return studio.workflows.rename(caller, workflow_id, renaming.name)


@router.delete("/{workflow_id}", status_code=204)
def delete_workflow(studio: Services, caller: Who, workflow_id: str) -> None:
    """Refused while another workflow uses it, or something pins one of its versions. Its agents stay."""
    studio.workflows.delete(caller, workflow_id)


@router.get("/{workflow_id}/draft")
def get_workflow_draft(studio: Services, caller: Who, workflow_id: str) -> Draft:
    return studio.workflows.draft(caller, workflow_id)


@router.put("/{workflow_id}/draft")
def save_workflow_draft(studio: Services, caller: Who, workflow_id: str, change: DraftChange) -> Draft:
    """A stale `revision` is a 409 with the code `stale_draft`.

    The YAML comes back as it was sent, unless it names something of the project without defining it:
    that is added. The issues' lines are those of the YAML that comes back.
    """
    return studio.workflows.save(caller, workflow_id, change)


@router.get("/{workflow_id}/versions")
def list_workflow_versions(
    studio: Services, caller: Who, workflow_id: str, paging: Paged
) -> Page[WorkflowVersion]:
    return studio.workflows.versions(caller, workflow_id, paging)


@router.post("/{workflow_id}/versions")
def publish_workflow(
    studio: Services, caller: Who, workflow_id: str, publication: Publication | None = None
) -> WorkflowVersion:
    """Content that has a version already makes that one current."""
    return studio.workflows.publish(caller, workflow_id, publication or Publication())


@router.get("/{workflow_id}/versions/{number}")
def get_workflow_version(
    studio: Services, caller: Who, workflow_id: str, number: Number
) -> WorkflowVersionDetail:
    return studio.workflows.version(caller, workflow_id, number)


@router.get("/{workflow_id}/pins/{version_id}")
def export_pinned_version(studio: Services, caller: Who, workflow_id: str, version_id: str) -> Export:
    """The version that a run pins, even if that is the snapshot of a draft."""
    return studio.workflows.export_pinned(caller, workflow_id, version_id)


@router.post("/{workflow_id}/versions/{number}/restore")
def restore_workflow_version(
    studio: Services, caller: Who, workflow_id: str, number: Number, restoration: Restoration | None = None
) -> Draft:
    """Into the draft. The current version stays until that is published."""
    return studio.workflows.restore(caller, workflow_id, number, restoration or Restoration())


@router.post("/{workflow_id}/duplicate", status_code=201)
def duplicate_workflow(
    studio: Services, caller: Who, workflow_id: str, duplication: Duplication | None = None
) -> Workflow:
    return studio.workflows.duplicate(caller, workflow_id, duplication.name if duplication else None)


@router.get("/{workflow_id}/export")
def export_workflow(studio: Services, caller: Who, workflow_id: str, version: Number | None = None) -> Export:
    """A version, or else the draft."""
    return studio.workflows.export(caller, workflow_id, version)


@router.get("/{workflow_id}/plan")
def plan_workflow(
    studio: Services, caller: Who, workflow_id: str, version: Which = None, draft: OfDraft = False
) -> Plan:
    """The compiler's verdict, and the fewest and most calls and dollars. No model is called."""
    return studio.inspection.plan(caller, workflow_id, "draft" if draft else version)


@router.get("/{workflow_id}/graph")
def draw_workflow(
    studio: Services,
    caller: Who,
    workflow_id: str,
    version: Which = None,
    draft: OfDraft = False,
    version_id: Annotated[
        str | None, Query(max_length=100, description="The version that a run pins.")
    ] = None,
) -> WorkflowGraph:
    return studio.inspection.graph(caller, workflow_id, "draft" if draft else version, version_id)
