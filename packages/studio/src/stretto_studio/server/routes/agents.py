"""Agents, their drafts and their versions."""

from __future__ import annotations

from fastapi import APIRouter

from stretto_studio.server.parameters import InProject, Paged, Services, Who
from stretto_studio.services.definitions.models import (
    Agent,
    AgentDraft,
    AgentDraftChange,
    AgentVersion,
    Duplication,
    Export,
    NewAgent,
    Number,
    Publication,
    Renaming,
    Restoration,
)
from stretto_studio.services.paging import Page

router = APIRouter(prefix="/agents", tags=["agents"])


@router.get("")
def list_agents(studio: Services, caller: Who, paging: Paged, project: InProject = None) -> Page[Agent]:
    return studio.agents.list(caller, project, paging)


@router.post("", status_code=201)
def create_agent(studio: Services, caller: Who, new: NewAgent, project: InProject = None) -> Agent:
    return studio.agents.create(caller, new, project)


@router.get("/{agent_id}")
def get_agent(studio: Services, caller: Who, agent_id: str) -> Agent:
    return studio.agents.get(caller, agent_id)


@router.patch("/{agent_id}")
def rename_agent(studio: Services, caller: Who, agent_id: str, renaming: Renaming) -> Agent:
    """In every draft that uses it."""
    return studio.agents.rename(caller, agent_id, renaming.name)


@router.delete("/{agent_id}", status_code=204)
def delete_agent(studio: Services, caller: Who, agent_id: str) -> None:
    """Refused while a workflow's draft uses it, or a workflow's version pins it."""
    studio.agents.delete(caller, agent_id)


@router.get("/{agent_id}/draft")
def get_agent_draft(studio: Services, caller: Who, agent_id: str) -> AgentDraft:
    return studio.agents.draft(caller, agent_id)


@router.put("/{agent_id}/draft")
def save_agent_draft(studio: Services, caller: Who, agent_id: str, change: AgentDraftChange) -> AgentDraft:
    """A stale `revision` is a 409 with the code `stale_draft`."""
    return studio.agents.save(caller, agent_id, change)


@router.get("/{agent_id}/versions")
def list_agent_versions(studio: Services, caller: Who, agent_id: str, paging: Paged) -> Page[AgentVersion]:
    return studio.agents.versions(caller, agent_id, paging)


@router.post("/{agent_id}/versions")
def publish_agent(
    studio: Services, caller: Who, agent_id: str, publication: Publication | None = None
) -> AgentVersion:
    """Content that has a version already makes that one current."""
    return studio.agents.publish(caller, agent_id, publication or Publication())


@router.get("/{agent_id}/versions/{number}")
def get_agent_version(studio: Services, caller: Who, agent_id: str, number: Number) -> AgentVersion:
    return studio.agents.version(caller, agent_id, number)


@router.post("/{agent_id}/versions/{number}/restore")
def restore_agent_version(
    studio: Services, caller: Who, agent_id: str, number: Number, restoration: Restoration | None = None
) -> AgentDraft:
    return studio.agents.restore(caller, agent_id, number, restoration or Restoration())


@router.post("/{agent_id}/duplicate", status_code=201)
def duplicate_agent(
    studio: Services, caller: Who, agent_id: str, duplication: Duplication | None = None
) -> Agent:
    return studio.agents.duplicate(caller, agent_id, duplication.name if duplication else None)


@router.get("/{agent_id}/export")
def export_agent(studio: Services, caller: Who, agent_id: str) -> Export:
    return studio.agents.export(caller, agent_id)
