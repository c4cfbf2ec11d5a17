"""Users and keys."""

from __future__ import annotations

from fastapi import APIRouter

from stretto_studio.server.parameters import InProject, Paged, Services, Who
from stretto_studio.services.accounts.models import CreatedKey, Key, NewKey, NewUser, User, UserChange
from stretto_studio.services.paging import Page

router = APIRouter(tags=["accounts"])


@router.get("/users")
def list_users(studio: Services, caller: Who, paging: Paged) -> Page[User]:
    """For admins."""
    return studio.users.list(caller, paging)


@router.post("/users", status_code=201)
def create_user(studio: Services, caller: Who, new: NewUser) -> User:
    """For admins."""
    return studio.users.create(caller, new)


@router.patch("/users/{user_id}")
def change_user(studio: Services, caller: Who, user_id: str, change: UserChange) -> User:
    """A new password signs the user out everywhere."""
    return studio.users.change(caller, user_id, change)


@router.delete("/users/{user_id}", status_code=204)
def delete_user(studio: Services, caller: Who, user_id: str) -> None:
    """For admins. Also revokes the keys that the user made."""
    studio.users.delete(caller, user_id)


@router.get("/keys")
def list_keys(studio: Services, caller: Who, project: InProject = None) -> Page[Key]:
    """The keys that the caller manages, with what they have spent."""
    return Page(items=studio.api_keys.list(caller, project))


@router.post("/keys", status_code=201)
def create_key(studio: Services, caller: Who, new: NewKey) -> CreatedKey:
    return studio.api_keys.create(caller, new)


@router.delete("/keys/{key_id}", status_code=204)
def revoke_key(studio: Services, caller: Who, key_id: str) -> None:
    studio.api_keys.revoke(caller, key_id)
