"""One transaction on the index of runs. They take turns, across all machines."""

from __future__ import annotations

from time import time
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from stretto_studio.services.runs.records import input_text
from stretto_studio.services.runs.requests import RunRequest
from stretto_studio.storage.columns import storable
from stretto_studio.storage.runs import run_requests, run_signals, runs, threads

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

JOB = "run"
TITLE_CHARS = 200

RUN = runs.select().where(runs.c.id == sa.bindparam("run"))
FIRST_IN_LINE = (
    sa.select(runs.c.id, runs.c.status)
    .where(runs.c.line == sa.bindparam("line"), runs.c.ended.is_(None))
    .order_by(runs.c.turn)
    .limit(1)
)
_UPDATE = runs.update().where(runs.c.id == sa.bindparam("run"))
_INSERT, _INSERT_REQUEST = runs.insert(), run_requests.insert()


def shelf_of(project_id: str, evaluation_id: str | None) -> str:
    return f"{project_id}/{evaluation_id}" if evaluation_id else project_id


def tries_at(origin: str) -> sa.Select[Any]:
    """A run and all its retries, the first first."""
    related = (runs.c.origin == origin) | (runs.c.id == origin)
    return sa.select(runs.c.id, runs.c.status).where(related).order_by(runs.c.created)


def searchable(text: str) -> bytes:
    return " ".join(text.split()).lower().encode("utf-8", "replace")


def titled(input: Any) -> dict[str, Any]:
    title = storable(" ".join(input_text(input)[: 10 * TITLE_CHARS].split())[:TITLE_CHARS])
    return {"title": title, "search": searchable(title)}


class Change:
    def __init__(self, studio: Studio, connection: sa.Connection, cursor: int, revision: int) -> None:
        self.studio, self.connection, self.cursor, self.revision = studio, connection, cursor, revision
        self.touched: set[str] = set()
        #: The labels of new runs of served files, whose versions can be found only after the transaction.
        self.unpinned: dict[str, dict[str, Any]] = {}

    def row(self, run_id: str) -> sa.Row[Any] | None:
        return self.connection.execute(RUN, {"run": run_id}).first()

    def next_revision(self, run_id: str) -> int:
        self.touched.add(run_id)
        self.revision += 1
        return self.revision

    def insert(self, values: dict[str, Any]) -> None:
        values = {"created": time(), **values, "revision": self.next_revision(values["id"])}
        values["shelf"] = shelf_of(values["project_id"], values.get("evaluation_id"))
        self.connection.execute(_INSERT, {**values, "turn": self.revision})
        if values.get("line"):
            latest = {name: values.get(name) for name in ("workflow", "workflow_id")}
            latest |= {"run_id": values["id"], "updated": values["created"]}
            first = {name: values[name] for name in ("project_id", "simulated", "title")}
            new = self.studio.database.upsert(threads).values(name=values["thread"], **first, **latest)
            latest["title"] = sa.func.coalesce(threads.c.title, values["title"])
            self.connection.execute(
                new.on_conflict_do_update(index_elements=threads.primary_key, set_=latest)
            )

    def queue(self, values: dict[str, Any], request: RunRequest) -> None:
        """A new run, and the job that executes it."""
        self.insert({**values, **titled(request.input), "status": "queued", "managed": True})
        self.connection.execute(_INSERT_REQUEST, {"run_id": values["id"], "data": request.model_dump()})
        self.submit(values["id"])

    def update(self, run_id: str, **values: Any) -> None:
        self.connection.execute(_UPDATE, {**values, "run": run_id, "revision": self.next_revision(run_id)})

    def submit(self, run_id: str) -> None:
        self.studio.outbox.submit(self.connection, JOB, run_id)

    def signal(self, run_id: str, *, cancel: bool) -> None:
        new = self.studio.database.upsert(run_signals).values(run_id=run_id, cancel=cancel)
        self.connection.execute(
            new.on_conflict_do_update(index_elements=run_signals.primary_key, set_={"cancel": cancel})
        )

    def end_unstarted(self, row: sa.Row[Any], status: str, error: str | None = None) -> None:
        """For a run that the journal does not have."""
        self.update(row.id, status=status, error=error and storable(error), ended=time(), managed=False)
        self.pass_turn(row.line)

    def pass_turn(self, line: str | None) -> None:
        first = line and self.connection.execute(FIRST_IN_LINE, {"line": line}).first()
        if first and first.status == "queued":
            self.submit(first.id)

    def remove(self, row: sa.Row[Any]) -> None:
        self.connection.execute(runs.delete().where(runs.c.id == row.id))
        self.touched.add(row.id)
        if row.line:
            self.pass_turn(row.line)
            first = sa.select(runs.c.title).where(runs.c.line == row.line).order_by(runs.c.created).limit(1)
            # With no title it is not listed. It stays, since the journal keeps a pruned run's messages.
            self.connection.execute(
                threads.update()
                .filter_by(project_id=row.project_id, simulated=row.simulated, name=row.thread)
                .values(title=first.scalar_subquery())
            )
