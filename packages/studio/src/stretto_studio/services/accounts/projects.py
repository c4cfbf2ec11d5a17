"""Projects, which everything else belongs to."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from stretto_protocols import ConfigError, RunBusyError
from stretto_studio.services.access import Caller
from stretto_studio.services.accounts.models import NewProject, Project, ProjectChange
from stretto_studio.services.errors import ConflictError, ForbiddenError, NotFoundError
from stretto_studio.services.models import Role
from stretto_studio.services.paging import FIRST_PAGE, Page, Paging, paginate
from stretto_studio.storage.accounts import DEFAULT_PROJECT, members, projects
from stretto_studio.storage.columns import new_id

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

_ERASE = "erasure"


class Projects:
    def __init__(self, studio: Studio) -> None:
        self._studio, self._database, self._erasing = studio, studio.database, threading.Lock()
        #: Called with a project's id in the transaction that deletes it. Each may refuse.
        self.before_delete: list[Callable[[sa.Connection, str], None]] = []
        #: Called afterwards, at least once, to erase what is kept outside the studio's database.
        self.after_delete: list[Callable[[str], None]] = [self._revoke_keys]
        studio.handlers[_ERASE] = lambda project_id: asyncio.to_thread(self._erase, project_id)
        with self._database.write() as connection:
            default = self._database.upsert(projects).values(id=DEFAULT_PROJECT, name="Default")
            connection.execute(default.on_conflict_do_nothing())

    def choose(
        self, connection: sa.Connection, caller: Caller, project_id: str | None, role: Role = "editor"
    ) -> sa.Row[Any]:
        """The project that is named, or else the one that the caller plainly means."""
        if project_id is None:
            if len(caller.roles) == 1 and not caller.admin:
                (project_id,) = caller.roles
            elif caller.role(DEFAULT_PROJECT):
                project_id = DEFAULT_PROJECT
            elif caller.roles:
                raise ConfigError("You are in several projects. Name one with ?project=ID.")
            else:
                raise ForbiddenError("You are in no project. Create one, or use a key that has one.")
        caller.require(project_id, role)
        row = connection.execute(projects.select().where(projects.c.id == project_id)).first()
        if row is None:
            raise NotFoundError("project")
        return row

    def insert(
        self, connection: sa.Connection, caller: Caller, new: NewProject, file: str | None = None
    ) -> Project:
        """As part of a larger transaction. The caller's `roles` do not have it until their next request."""
        if caller.user_id is None and not caller.admin:
            raise ForbiddenError("This key cannot create projects. Sign in, or use an admin key.")
        values = {"id": new_id("prj"), "file": file, **new.model_dump()}
        row = connection.execute(projects.insert().values(values).returning(projects)).one()
        if caller.user_id:
            connection.execute(
                members.insert().values(project_id=row.id, user_id=caller.user_id, role="owner")
            )
        return _shown(row, "owner")

    def create(self, caller: Caller, new: NewProject) -> Project:
        with self._database.write() as connection:
            return self.insert(connection, caller, new)

    def list(self, caller: Caller, paging: Paging = FIRST_PAGE) -> Page[Project]:
        query, order = (
            projects.select().where(caller.sees(projects.c.id)),
            (projects.c.created, projects.c.id),
        )
        with self._database.read() as connection:
            return paginate(connection, query, order, paging, lambda row: _shown(row, caller.role(row.id)))

    def get(self, caller: Caller, project_id: str) -> Project:
        with self._database.read() as connection:
            return _shown(self.choose(connection, caller, project_id, "viewer"), caller.role(project_id))

    def change(self, caller: Caller, project_id: str, change: ProjectChange) -> Project:
        with self._database.write() as connection:
            self.choose(connection, caller, project_id, "owner")
            if values := change.model_dump(exclude_none=True):
                connection.execute(projects.update().where(projects.c.id == project_id).values(values))
        return self.get(caller, project_id)

    def delete(self, caller: Caller, project_id: str) -> None:
        """With everything in it, and its keys."""
        with self._database.read() as connection:
            row = self.choose(connection, caller, project_id, "owner")
        if project_id == DEFAULT_PROJECT:
            raise ConflictError("The default project cannot be deleted.")
        if row.file in map(str, self._studio.files):
            raise ConflictError("This project mirrors a file that is being served. Stop serving it first.")
        with self._database.write() as connection:
            for prepare in self.before_delete:
                prepare(connection, project_id)
            connection.execute(projects.delete().where(projects.c.id == project_id))
            self._studio.outbox.submit(connection, _ERASE, project_id)  # in case this process dies
        with suppress(RunBusyError):  # the job waits for that run
            self._erase(project_id)

    def _erase(self, project_id: str) -> None:
        with self._erasing:
            for erase in self.after_delete:
                erase(project_id)

    def _revoke_keys(self, project_id: str) -> None:
        for key in self._studio.keys.list_keys():
            if key.project == project_id:
                with suppress(ConfigError):  # a worker came first
                    self._studio.keys.revoke(key.name)


def _shown(row: sa.Row[Any], role: Role | None) -> Project:
    return Project.model_validate(
        {**row._asdict(), "file": row.file and PurePath(row.file).name, "role": role}
    )
