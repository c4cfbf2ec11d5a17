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


class Job(NamedTuple):
    seq: int
    kind: str
    subject_id: str


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._arrived = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    def submit(self, connection: sa.Connection, kind: str, subject_id: str) -> None:
        """Have the kind's handler called after this transaction, even if a call is under way now."""
        connection.execute(jobs.insert(), {"kind": kind, "subject_id": subject_id})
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

    def take(self, limit: int) -> list[Job]:
        """The oldest jobs that are not taken. They stay until they are `remove`d."""
        free = sa.select(jobs.c.seq).where(jobs.c.taken == sa.false()).order_by(jobs.c.seq).limit(limit)
        with self._database.read() as connection:
            if connection.scalar(free) is None:
                return []
        with self._database.write() as connection:
            seqs = connection.scalars(free.with_for_update(skip_locked=True)).all()
            taking = jobs.update().where(jobs.c.seq.in_(seqs)).values(taken=True)
            rows = connection.execute(taking.returning(jobs.c.seq, jobs.c.kind, jobs.c.subject_id))
            return sorted(Job(*row) for row in rows)

    def remove(self, seqs: Collection[int]) -> None:
        with self._database.write() as connection:
            connection.execute(jobs.delete().where(jobs.c.seq.in_(seqs)))

    def release_all(self) -> None:
        """Offer again what a process that has stopped had taken."""
        with self._database.write() as connection:
            connection.execute(jobs.update().where(jobs.c.taken).values(taken=False))
