"""One transaction on the index of runs. They take turns, across all machines."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from time import time
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from stretto_studio.services.runs.records import input_text
from stretto_studio.services.runs.requests import RunRequest
from stretto_studio.storage.columns import storable
from stretto_studio.storage.database import upsert
from stretto_studio.storage.runs import run_requests, runs, threads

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
_DELETE = runs.delete().where(runs.c.id == sa.bindparam("run"))
_INSERT, _INSERT_REQUEST = runs.insert(), run_requests.insert()

#: A new run: the values of its row, and its request.
Submission = tuple[dict[str, Any], RunRequest]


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


@cache
def _saving_thread(shared: bool) -> sa.Insert:
    new = upsert(threads, shared)
    latest: dict[str, Any] = {
        name: new.excluded[name] for name in ("workflow", "workflow_id", "run_id", "updated")
    }
    latest["title"] = sa.func.coalesce(threads.c.title, new.excluded.title)
    return new.on_conflict_do_update(index_elements=threads.primary_key, set_=latest)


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

    def insert(self, *new: dict[str, Any]) -> None:
        # One statement takes rows that have the same columns.
        blank, rows = dict.fromkeys(name for values in new for name in values), []
        for values in new:
            revision = self.next_revision(values["id"])
            shelf = shelf_of(values["project_id"], values.get("evaluation_id"))
            rows.append(
                {**blank, "created": time(), **values, "shelf": shelf, "revision": revision, "turn": revision}
            )
        self.connection.execute(_INSERT, rows)
        for row in rows:
            if row.get("line"):
                self._note_thread(row)

    def _note_thread(self, values: dict[str, Any]) -> None:
        latest = {name: values.get(name) for name in ("workflow", "workflow_id")}
        latest |= {"run_id": values["id"], "updated": values["created"]}
        first = {name: values[name] for name in ("project_id", "simulated", "title")}
        self.connection.execute(
            _saving_thread(self.studio.database.shared), {"name": values["thread"], **first, **latest}
        )

    def queue(self, new: Sequence[Submission]) -> None:
        """New runs, and the jobs that execute them."""
        if new:
            queued = {"status": "queued", "managed": True}
            self.insert(*({**values, **titled(request.input), **queued} for values, request in new))
            requests = [{"run_id": values["id"], "data": request.model_dump()} for values, request in new]
            self.connection.execute(_INSERT_REQUEST, requests)
            self.submit(*(values["id"] for values, _ in new))

    def update(self, run_id: str, **values: Any) -> None:
        self.update_all({run_id: values})

    def update_all(self, changed: dict[str, dict[str, Any]]) -> None:
        """Each run's new values, for the same columns."""
        rows = [{**values, "run": id, "revision": self.next_revision(id)} for id, values in changed.items()]
        if rows:
            self.connection.execute(_UPDATE, rows)

    def submit(self, *run_ids: str) -> None:
        self.studio.outbox.submit(self.connection, JOB, *run_ids)

    def end_unstarted(self, row: sa.Row[Any], status: str, error: str | None = None) -> None:
        """For a run that the journal does not have."""
        over = {"ended": time(), "managed": False, "cancelling": False}
        self.update(row.id, status=status, error=error and storable(error), **over)
        self.pass_turn(row.line)

    def pass_turn(self, line: str | None) -> None:
        first = line and self.connection.execute(FIRST_IN_LINE, {"line": line}).first()
        if first and first.status == "queued":
            self.submit(first.id)

    def remove(self, row: sa.Row[Any]) -> None:
        self.connection.execute(_DELETE, {"run": row.id})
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
