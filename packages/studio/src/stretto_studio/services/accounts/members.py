"""Who is in a project."""

from __future__ import annotations

from typing import TYPE_CHECKING

import sqlalchemy as sa

from stretto_protocols import ConfigError
from stretto_studio.services.access import Caller
from stretto_studio.services.accounts.models import Member, NewMember
from stretto_studio.services.errors import ConflictError, NotFoundError
from stretto_studio.services.models import Role
from stretto_studio.services.paging import FIRST_PAGE, Page, Paging, paginate
from stretto_studio.storage.accounts import members, users

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

_LISTED = sa.select(members, users.c.email, users.c.name).join(users)


class Members:
    def __init__(self, studio: Studio) -> None:
        self._studio, self._database = studio, studio.database

    def list(self, caller: Caller, project_id: str, paging: Paging = FIRST_PAGE) -> Page[Member]:
        query = _LISTED.where(members.c.project_id == project_id)
        with self._database.read() as connection:
            self._studio.projects.choose(connection, caller, project_id, "viewer")
            return paginate(
                connection, query, [users.c.email], paging, Member.model_validate, descending=False
            )

    def add(self, caller: Caller, project_id: str, new: NewMember) -> Member:
        with self._database.write() as connection:
            self._studio.projects.choose(connection, caller, project_id, "owner")
            user_id = connection.scalar(sa.select(users.c.id).where(users.c.email == new.email))
            if user_id is None:
                raise ConfigError("No account has this email address. An admin has to create it first.")
            if connection.execute(members.select().where(_is(project_id, user_id))).first():
                raise ConflictError("They are a member already.")
            connection.execute(members.insert().values(project_id=project_id, user_id=user_id, role=new.role))
            return _member(connection, project_id, user_id)

    def change(self, caller: Caller, project_id: str, user_id: str, role: Role) -> Member:
        with self._database.write() as connection:
            self._studio.projects.choose(connection, caller, project_id, "owner")
            if role != "owner":
                _keep_an_owner(connection, caller, project_id, user_id)
            connection.execute(members.update().where(_is(project_id, user_id)).values(role=role))
            changed = _member(connection, project_id, user_id)
        if role != "owner":
            self._studio.api_keys.revoke_made_by(user_id, project_id)
        return changed

    def remove(self, caller: Caller, project_id: str, user_id: str) -> None:
        """Anyone may leave."""
        needed: Role = "viewer" if user_id == caller.user_id else "owner"
        with self._database.write() as connection:
            self._studio.projects.choose(connection, caller, project_id, needed)
            _member(connection, project_id, user_id)
            _keep_an_owner(connection, caller, project_id, user_id)
            connection.execute(members.delete().where(_is(project_id, user_id)))
        self._studio.api_keys.revoke_made_by(user_id, project_id)


def _is(project_id: str, user_id: str) -> sa.ColumnElement[bool]:
    return sa.and_(members.c.project_id == project_id, members.c.user_id == user_id)


def _member(connection: sa.Connection, project_id: str, user_id: str) -> Member:
    if (row := connection.execute(_LISTED.where(_is(project_id, user_id))).first()) is None:
        raise NotFoundError("member")
    return Member.model_validate(row)


def _keep_an_owner(connection: sa.Connection, caller: Caller, project_id: str, leaving: str) -> None:
    owners = sa.select(members.c.user_id).where(members.c.project_id == project_id, members.c.role == "owner")
    if connection.scalars(owners.with_for_update()).all() == [leaving] and not caller.admin:
        raise ConflictError("A project needs an owner. Make someone else one first.")
