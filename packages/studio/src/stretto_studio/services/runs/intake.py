"""Stores new runs. Those that arrive during one commit share the next."""

from __future__ import annotations

import sqlalchemy as sa

from stretto_studio.services.errors import ConflictError, NotFoundError
from stretto_studio.services.runs.batches import Batches
from stretto_studio.services.runs.changes import Change, Submission, tries_at
from stretto_studio.services.runs.index import Index
from stretto_studio.services.runs.models import StartedRun
from stretto_studio.services.runs.requests import request_of
from stretto_studio.storage.runs import ACTIVE, runs

_SAME_KEY = runs.select().where(
    runs.c.project_id == sa.bindparam("project"), runs.c.idempotency_key == sa.bindparam("key")
)


class Intake:
    def __init__(self, index: Index) -> None:
        self._index = index
        self.queue_with_others = Batches(self._queue_each)

    def queue(self, *submissions: Submission) -> list[StartedRun]:
        with self._index.changing() as change:
            started, new = [], []
            for submission in submissions:
                values = submission[0]
                if not (run := _earlier(change, submission)):
                    run = StartedRun(id=values["id"], project_id=values["project_id"], status="queued")
                    new.append(submission)
                started.append(run)
            change.queue(new)
            return started

    def _queue_each(self, submissions: list[Submission]) -> list[StartedRun | Exception]:
        try:
            return [*self.queue(*submissions)]
        except sa.exc.OperationalError:
            raise
        except Exception as error:
            if len(submissions) == 1:
                return [error]
        # One that is refused, or two with one idempotency key, must not take the others with them.
        return [outcome for submission in submissions for outcome in self._queue_each([submission])]


def _earlier(change: Change, submission: Submission) -> StartedRun | None:
    """The run that this was sent for before. It refuses one that conflicts with another."""
    values, request = submission
    execute, key = change.connection.execute, values.get("idempotency_key")
    if key and (earlier := execute(_SAME_KEY, {"project": values["project_id"], "key": key}).first()):
        if request_of(change.connection, earlier.id, None).sent != request.sent:
            raise ConflictError("That idempotency key was used for another request.")
        return StartedRun.model_validate(earlier)
    if values.get("origin"):
        tries = {each.id: each.status for each in execute(tries_at(values["origin"]))}
        if values["retry_of"] not in tries:
            raise NotFoundError("run")
        for run_id, status in tries.items():
            if status in ACTIVE:
                raise ConflictError(f"Run {run_id} is {status}. Cancel it, or let it end.")
    return None
