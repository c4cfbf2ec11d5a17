"""What can be done alike with an evaluation, an experiment and an optimization."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import time
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import sqlalchemy as sa

import stretto_optimization as library
from stretto_studio.services.access import Caller
from stretto_studio.services.errors import ConflictError, NotFoundError
from stretto_studio.services.measuring.execution import ACTIVE, Execution
from stretto_studio.services.measuring.models.work import (
    NewWork,
    Resumption,
    Work,
    WorkFilters,
    WorkPins,
    WorkProgress,
)
from stretto_studio.services.measuring.setups import Setup
from stretto_studio.services.measuring.store import ProjectStore
from stretto_studio.services.models import Role
from stretto_studio.services.paging import Page, Paging, paginate
from stretto_studio.services.runs.changes import shelf_of
from stretto_studio.storage.columns import new_id
from stretto_studio.storage.measuring import measurement_pins, measurements
from stretto_studio.storage.runs import runs

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

R = TypeVar("R", bound=NewWork)
Listed = TypeVar("Listed", bound=Work)
Detail = TypeVar("Detail", bound=Work)

RESUMABLE = ("paused", "stopped", "cancelled", "failed")

_LIGHT = [column for column in measurements.c if column.name not in ("request", "given")]


@dataclass
class Checked:
    """What is found out about a request before it is stored."""

    most_runs: int
    given: dict[str, Any] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    #: The workflow versions that it pins besides its baseline.
    versions: list[str] = field(default_factory=list)


class WorkService(Generic[R, Listed, Detail]):
    KIND: ClassVar[str]
    PREFIX: ClassVar[str]
    request_type: type[R]
    listed_type: type[Listed]

    def __init__(self, studio: Studio) -> None:
        self._studio, self._database = studio, studio.database
        studio.handlers[self.KIND] = self._execute

    def check(self, caller: Caller, setup: Setup[R]) -> Checked:
        """Raise unless it can run."""
        raise NotImplementedError

    def prepare(
        self, setup: Setup[R], row: sa.Row[Any], extra: library.Options
    ) -> Callable[[], Awaitable[Any]]:
        """Do the blocking part of starting, and give the library's call."""
        raise NotImplementedError

    def parts(self, row: sa.Row[Any]) -> Sequence[str]:
        """The ids under which the store may have its cases' results."""
        raise NotImplementedError

    def summary(self, row: sa.Row[Any]) -> dict[str, Any]:
        """What lists show of its result, once it has stopped."""
        raise NotImplementedError

    def detail(self, row: sa.Row[Any]) -> Detail:
        raise NotImplementedError

    def create(self, caller: Caller, project_id: str | None, new: R) -> Detail:
        return self._store_sealed(caller, project_id, new, "queued")

    def list(
        self, caller: Caller, project_id: str | None, filters: WorkFilters, paging: Paging
    ) -> Page[Listed]:
        wanted = {"status": filters.status, "workflow_id": filters.workflow, "dataset_id": filters.dataset}
        query = sa.select(*_LIGHT).where(caller.sees(measurements.c.project_id, project_id))
        query = query.filter_by(kind=self.KIND, **{name: value for name, value in wanted.items() if value})
        order = (measurements.c.created, measurements.c.id)
        with self._database.read() as connection:
            return paginate(
                connection, query, order, paging, lambda row: self.listed_type.model_validate(shown(row))
            )

    def get(self, caller: Caller, id: str) -> Detail:
        return self.detail(self.row(caller, id))

    def rename(self, caller: Caller, id: str, name: str) -> Detail:
        with self._changing(caller, id) as (_, _, values):
            values["name"] = name
        return self.get(caller, id)

    def pause(self, caller: Caller, id: str) -> Detail:
        with self._changing(caller, id) as (_, row, values):
            self._require(row, ("queued", "running", "pausing", "paused"), "paused")
            values["status"] = "paused" if row.status in ("queued", "paused") else "pausing"
        return self.get(caller, id)

    def cancel(self, caller: Caller, id: str) -> Detail:
        with self._changing(caller, id) as (_, row, values):
            self._require(row, (*ACTIVE, "waiting", "paused", "stopped", "cancelled"), "cancelled")
            if row.status in ("running", "pausing", "cancelling"):
                values["status"] = "cancelling"
            else:
                values.update(status="cancelled", reason="", ended=row.ended or time())
        return self.get(caller, id)

    def resume(self, caller: Caller, id: str, how: Resumption | None = None) -> Detail:
        self._studio.setups.require_usable(caller, self.row(caller, id).workflow_id)
        with self._changing(caller, id) as (connection, row, values):
            if not self._can_resume(row):
                raise ConflictError(f"The {self.KIND} is {row.status}, so it cannot be resumed.")
            if how and how.ceilings:
                values["request"] = row.request | {"ceilings": how.ceilings.model_dump()}
            values.update(self._queue(connection, caller, id), summary=row.summary | {"metrics": None})
        return self.get(caller, id)

    def delete(self, caller: Caller, id: str) -> None:
        with self._changing(caller, id) as (connection, row, _):
            if row.status in ACTIVE:
                raise ConflictError(f"The {self.KIND} is {row.status}. Cancel it first.")
            connection.execute(measurements.delete().filter_by(id=id))
        self._erase(row)

    def row(self, caller: Caller, id: str) -> sa.Row[Any]:
        with self._database.read() as connection:
            return self._fetch(connection, caller, id, "viewer")

    def store_of(self, row: sa.Row[Any]) -> ProjectStore:
        return ProjectStore(self._studio.result_store, row.project_id)

    def setup_of(self, row: sa.Row[Any]) -> Setup[R]:
        request = self.request_type.model_validate(row.request)
        return self._studio.setups.load(WorkPins.model_validate(row.pins), request, row.given["providers"])

    def _can_resume(self, row: sa.Row[Any]) -> bool:
        return row.status in RESUMABLE

    def _erase(self, row: sa.Row[Any]) -> None:
        shelves = [shelf_of(row.project_id, part) for part in self.parts(row)]
        self.store_of(row).delete(row.id)
        self._catch_up()
        with self._database.read() as connection:
            run_ids = connection.scalars(sa.select(runs.c.id).where(runs.c.shelf.in_(shelves))).all()
        for first in range(0, len(run_ids), 500):
            self._studio.journal.delete(run_ids[first : first + 500], compact=False)
        self._catch_up()

    def _catch_up(self) -> None:
        while self._studio.runs.index.catch_up():
            pass

    async def _execute(self, id: str) -> None:
        if execution := await asyncio.to_thread(Execution.claim, self._studio, self, id):
            await execution.run()

    def _store_sealed(
        self, caller: Caller, project_id: str | None, new: R, status: str, draft: str | None = None
    ) -> Detail:
        """Pin and check a request, and store it as new work or in place of the draft with that id."""
        pins = self._studio.setups.seal(caller, project_id, new)
        with self._studio.setups.load(pins, new) as setup:
            checked = self.check(caller, setup)
        checked.given["providers"] = setup.providers
        id, workflow = draft or new_id(self.PREFIX), pins.workflow
        values = {
            "workflow_id": workflow.id,
            "dataset_id": pins.dataset.id,
            "simulated": new.simulate,
            "pins": pins.model_dump(),
            "request": new.model_dump(),
            "progress": WorkProgress(total=checked.most_runs).model_dump(),
            "summary": checked.summary,
            "status": status,
            "name": new.name or f"{workflow.name} on {pins.dataset.name}",
        }
        held = [
            *(("workflow_version_id", each) for each in (workflow.version_id, *checked.versions)),
            *(("evaluator_revision_id", each.revision_id) for each in pins.evaluators),
            ("dataset_version_id", pins.dataset.version_id),
        ]
        with self._database.write() as connection:
            if status == "queued":
                values |= self._queue(connection, caller, id)
            if draft:
                old = self._fetch(connection, caller, id, "editor", lock=True)
                self._require(old, ("draft",), "changed or started")
                connection.execute(measurement_pins.delete().filter_by(measurement_id=id))
                values["given"] = old.given | checked.given
                connection.execute(measurements.update().filter_by(id=id).values(values))
            else:
                values |= {"id": id, "kind": self.KIND, "project_id": setup.pinned.project_id}
                connection.execute(
                    measurements.insert().values(created_by=caller.name, given=checked.given, **values)
                )
            for number, (column, version_id) in enumerate(held):
                connection.execute(
                    measurement_pins.insert().values(
                        {"measurement_id": id, "number": number, column: version_id}
                    )
                )
        return self.get(caller, id)

    def _queue(self, connection: sa.Connection, caller: Caller, id: str) -> dict[str, Any]:
        """Submit its job, and give the row's new values. From here on, the caller's key pays."""
        self._studio.outbox.submit(connection, self.KIND, id)
        return {"status": "queued", "reason": "", "ended": None, "key_id": caller.key and caller.key.id}

    @contextmanager
    def _changing(
        self, caller: Caller, id: str
    ) -> Iterator[tuple[sa.Connection, sa.Row[Any], dict[str, Any]]]:
        """The locked row, and the values to set in it."""
        values: dict[str, Any] = {}
        with self._database.write() as connection:
            yield connection, self._fetch(connection, caller, id, "editor", lock=True), values
            if values:
                connection.execute(measurements.update().filter_by(id=id).values(values))

    def _fetch(
        self, connection: sa.Connection, caller: Caller, id: str, role: Role, lock: bool = False
    ) -> sa.Row[Any]:
        row = caller.fetch(connection, measurements, id, self.KIND, role, lock=lock)
        if row.kind != self.KIND:
            raise NotFoundError(self.KIND)
        return row

    def _require(self, row: sa.Row[Any], statuses: Collection[str], verb: str) -> None:
        if row.status not in statuses:
            raise ConflictError(f"The {self.KIND} is {row.status}, so it cannot be {verb}.")


def shown(row: sa.Row[Any]) -> dict[str, Any]:
    return {"spent": None, **row._asdict(), **row.summary}


def erase_with_projects(studio: Studio) -> None:
    studio.projects.before_delete.append(_require_at_rest)
    studio.projects.after_delete.append(lambda id: ProjectStore(studio.result_store, id).erase())


def _require_at_rest(connection: sa.Connection, project_id: str) -> None:
    query = sa.select(measurements.c.kind, measurements.c.name).filter_by(project_id=project_id)
    if busy := connection.execute(query.where(measurements.c.status.in_(ACTIVE)).limit(1)).first():
        raise ConflictError(f"The {busy.kind} '{busy.name}' is under way. Cancel it first.")
