"""Stores new runs. Those that arrive during one commit share the next."""

from __future__ import annotations

import asyncio
from typing import Any

import sqlalchemy as sa

from stretto_studio.services.errors import ConflictError
from stretto_studio.services.runs.changes import Change, tries_at
from stretto_studio.services.runs.index import Index
from stretto_studio.services.runs.models import StartedRun
from stretto_studio.services.runs.requests import RunRequest, request_of
from stretto_studio.storage.runs import ACTIVE, runs

_AT_ONCE = 100
_SAME_KEY = runs.select().where(
    runs.c.project_id == sa.bindparam("project"), runs.c.idempotency_key == sa.bindparam("key")
)

#: The values of its row, and its request.
Submission = tuple[dict[str, Any], RunRequest]


class Intake:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._waiting: list[tuple[Submission, asyncio.Future[StartedRun]]] = []
        self._committing: asyncio.Task[None] | None = None

    def queue(self, submission: Submission) -> StartedRun:
        with self._index.changing() as change:
            return _queue(change, *submission)

    async def queue_with_others(self, submission: Submission) -> StartedRun:
        self._waiting.append((submission, stored := asyncio.get_running_loop().create_future()))
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit())
        return await stored

    async def _commit(self) -> None:
        while batch := self._waiting[:_AT_ONCE]:
            del self._waiting[:_AT_ONCE]
            outcomes = await asyncio.to_thread(self._queue_all, [submission for submission, _ in batch])
            for (_, stored), outcome in zip(batch, outcomes, strict=True):
                if not stored.done():
                    stored.set_exception(outcome) if isinstance(outcome, Exception) else stored.set_result(
                        outcome
                    )

    def _queue_all(self, submissions: list[Submission]) -> list[StartedRun | Exception]:
        try:
            with self._index.changing() as change:
                return [_queue(change, *submission) for submission in submissions]
        except Exception as error:
            if len(submissions) == 1 or isinstance(error, sa.exc.OperationalError):
                return [error] * len(submissions)
        # One that is refused must not take the others with it.
        return [outcome for submission in submissions for outcome in self._queue_all([submission])]


def _queue(change: Change, values: dict[str, Any], request: RunRequest) -> StartedRun:
    execute, key = change.connection.execute, values.get("idempotency_key")
    if key and (earlier := execute(_SAME_KEY, {"project": values["project_id"], "key": key}).first()):
        if request_of(change.connection, earlier.id, None).sent != request.sent:
            raise ConflictError("That idempotency key was used for another request.")
        return StartedRun.model_validate(earlier)
    for other in execute(tries_at(values["origin"])) if values.get("origin") else ():
        if other.status in ACTIVE:
            raise ConflictError(f"Run {other.id} is {other.status}. Cancel it, or let it end.")
    change.queue(values, request)
    return StartedRun(id=values["id"], project_id=values["project_id"], status="queued")
