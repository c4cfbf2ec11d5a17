"""What the services of agents and of workflows have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import sqlalchemy as sa

from stretto_studio.services.access import Caller
from stretto_studio.services.definitions import editing
from stretto_studio.services.definitions.documents import Data
from stretto_studio.services.definitions.models import Definition, Version
from stretto_studio.services.definitions.versions import VERSIONS, owner_column
from stretto_studio.services.definitions.workspace import TABLES, Workspace
from stretto_studio.services.paging import FIRST_PAGE, Page, Paging, paginate

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

T = TypeVar("T", bound=Definition)
V = TypeVar("V", bound=Version)


def version_fields(version: sa.Row[Any], current: int | None) -> Data:
    return {**version._asdict(), "current": version.number == current}


class Named(Generic[T, V]):
    section: ClassVar[str]
    _version: Callable[[Data], V]

    def __init__(self, studio: Studio) -> None:
        self._studio, self._database = studio, studio.database
        self._table, self._noun = TABLES[self.section], self.section[:-1]

    def _describe(self, space: Workspace, name: str, common: Data) -> T:
        raise NotImplementedError

    def shown(self, space: Workspace, row: sa.Row[Any]) -> T:
        key = (self.section, row.name)
        common = {
            "changed": not space.file and row.published != space.state(key),
            "read_only": bool(space.file),
            "used_by": space.used_by(key),
        }
        return self._describe(space, row.name, row._asdict() | common)

    @contextmanager
    def reading(self, caller: Caller, id: str) -> Iterator[tuple[Workspace, sa.Row[Any]]]:
        with self._database.read() as connection:
            row = caller.fetch(connection, self._table, id, self._noun)
            yield Workspace(self._studio, connection, row.project_id), row

    @contextmanager
    def _editing(self, caller: Caller, id: str) -> Iterator[tuple[Workspace, sa.Row[Any]]]:
        with self._database.write() as connection:
            project_id = caller.fetch(connection, self._table, id, self._noun, "editor").project_id
            space = Workspace(self._studio, connection, project_id, lock=True).require_editable()
            # Again, since it may have changed while this waited for the lock.
            yield space, caller.fetch(connection, self._table, id, self._noun, "editor")

    @contextmanager
    def _creating(self, caller: Caller, project: str | None, name: str) -> Iterator[Workspace]:
        with self._database.write() as connection:
            project_id = self._studio.projects.choose(connection, caller, project).id
            space = Workspace(self._studio, connection, project_id, lock=True).require_editable()
            editing.require_free(space, name)
            yield space

    def list(self, caller: Caller, project: str | None = None, paging: Paging = FIRST_PAGE) -> Page[T]:
        table = self._table
        query = table.select().where(caller.sees(table.c.project_id, project), ~table.c.removed)
        with self._database.read() as connection:
            space = cache(lambda project_id: Workspace(self._studio, connection, project_id))
            return paginate(
                connection,
                query,
                (table.c.name, table.c.id),
                paging,
                lambda row: self.shown(space(row.project_id), row),
                descending=False,
            )

    def get(self, caller: Caller, id: str) -> T:
        with self.reading(caller, id) as (space, row):
            return self.shown(space, row)

    def rename(self, caller: Caller, id: str, name: str) -> T:
        with self._editing(caller, id) as (space, row):
            editing.rename(space, self.section, row, name)
            return self.shown(space, space.row(self.section, name))

    def delete(self, caller: Caller, id: str) -> None:
        with self._editing(caller, id) as (space, row):
            editing.delete(space, self.section, row)

    def versions(self, caller: Caller, id: str, paging: Paging = FIRST_PAGE) -> Page[V]:
        table = VERSIONS[self.section]
        columns = [each for each in table.c if each.name not in ("blueprint", "text", "layout")]
        query = sa.select(*columns).where(owner_column(self.section) == id, table.c.number.is_not(None))
        with self._database.read() as connection:
            current = caller.fetch(connection, self._table, id, self._noun).version
            return paginate(
                connection,
                query,
                (table.c.number,),
                paging,
                lambda row: self._version(version_fields(row, current)),
            )
