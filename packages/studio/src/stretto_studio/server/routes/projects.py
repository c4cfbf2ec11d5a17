"""Projects and their members."""

from __future__ import annotations

from fastapi import APIRouter

from stretto_studio.server.parameters import Paged, Services, Who
from stretto_studio.services.accounts.models import (
    Member,
    MemberChange,
    NewMember,
    NewProject,
    Project,
    ProjectChange,
)
from stretto_studio.services.paging import Page

router = APIRouter(prefix="/projects", tags=["projects"])


@router.get("")
def list_projects(studio: Services, caller: Who, paging: Paged) -> Page[Project]:
    return studio.projects.list(caller, paging)


@router.post("", status_code=201)
def create_project(studio: Services, caller: Who, new: NewProject) -> Project:
    return studio.projects.create(caller, new)


@router.get("/{project_id}")
def get_project(studio: Services, caller: Who, project_id: str) -> Project:
    return studio.projects.get(caller, project_id)


@router.patch("/{project_id}")
def change_project(studio: Services, caller: Who, project_id: str, change: ProjectChange) -> Project:
    return studio.projects.change(caller, project_id, change)


@router.delete("/{project_id}", status_code=204)
def delete_project(studio: Services, caller: Who, project_id: str) -> None:
    """Deletes everything in it, and revokes its keys."""
    studio.projects.delete(caller, project_id)


@router.get("/{project_id}/members")
def list_members(studio: Services, caller: Who, project_id: str, paging: Paged) -> Page[Member]:
    return studio.members.list(caller, project_id, paging)


@router.post("/{project_id}/members", status_code=201)
def add_member(studio: Services, caller: Who, project_id: str, new: NewMember) -> Member:
    return studio.members.add(caller, project_id, new)


@router.patch("/{project_id}/members/{user_id}")
def change_member(
    studio: Services, caller: Who, project_id: str, user_id: str, change: MemberChange
) -> Member:
    return studio.members.change(caller, project_id, user_id, change.role)


@router.delete("/{project_id}/members/{user_id}", status_code=204)
def remove_member(studio: Services, caller: Who, project_id: str, user_id: str) -> None:
    """Also revokes the keys that they made for the project."""
    studio.members.remove(caller, project_id, user_id)
