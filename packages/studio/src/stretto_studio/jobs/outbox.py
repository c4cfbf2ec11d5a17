"""Jobs are committed with the row that they are about, and delivered at least once."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import NamedTuple

import sqlalchemy as sa

from stretto_studio.storage.database import Database
from stretto_studio.storage.jobs import jobs

#: Takes the subject's id, and returns when there is nothing more to do for now. It records its
#: subject's own failure. If it raises, or is cancelled by a shutdown, it is called again.
Handler = Callable[[str], Awaitable[None]]

#: How soon a job that another process submitted is noticed.
_POLL_SECONDS = 1.0

_SUBMIT = jobs.insert()
_FREE = (
    sa.select(jobs.c.seq).where(jobs.c.taken == sa.false()).order_by(jobs.c.seq).limit(sa.bindparam("most"))
)
_THESE = jobs.c.seq.in_(sa.bindparam("seqs", expanding=True))
_LOCK_FREE, _REMOVE = _FREE.with_for_update(skip_locked=True), jobs.delete().where(_THESE)
_TAKE = jobs.update().where(_THESE).values(taken=True).returning(jobs.c.seq, jobs.c.kind, jobs.c.subject_id)


class Job(NamedTuple):
    seq: int
    kind: str
    subject_id: str


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._arrived = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    def submit(self, connection: sa.Connection, kind: str, *subject_ids: str) -> None:
        """Have the kind's handler called after this transaction, even if a call is under way now."""
        connection.execute(_SUBMIT, [{"kind": kind, "subject_id": each} for each in subject_ids])
        self._database.after_commit(connection, self.wake)

    def wake(self) -> None:
        if self._loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._arrived.set)

    async def wait(self) -> None:
        """Until there may be something to take."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS if self._loop else 0):
                self._loop = asyncio.get_running_loop()
                await self._arrived.wait()
        self._arrived.clear()

    def take(self, limit: int, finished: Collection[int] = ()) -> list[Job]:
        """The oldest jobs that are not taken. They stay until they are `remove`d, or given as `finished`."""
        with self._database.read() as connection:
            if not finished and connection.scalar(_FREE, {"most": limit}) is None:
                return []
        with self._database.write() as connection:
            if finished:
                connection.execute(_REMOVE, {"seqs": list(finished)})
            seqs = connection.scalars(_LOCK_FREE, {"most": limit}).all()
            return sorted(Job(*row) for row in connection.execute(_TAKE, {"seqs": seqs})) if seqs else []

    def remove(self, seqs: Collection[int]) -> None:
        with self._database.write() as connection:
            connection.execute(_REMOVE, {"seqs": list(seqs)})

    def release_all(self) -> None:
        """Offer again what a process that has stopped had taken."""
        with self._database.write() as connection:
            connection.execute(jobs.update().where(jobs.c.taken).values(taken=False))
