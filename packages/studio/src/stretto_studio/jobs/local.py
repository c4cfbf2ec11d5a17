"""Executes jobs in the server's own process."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Mapping
from itertools import count
from weakref import WeakValueDictionary

import sqlalchemy as sa

from stretto_studio.jobs.outbox import Handler, Job, Outbox

logger = logging.getLogger("stretto.jobs")

#: Jobs started in one turn of the event loop, so that a backlog does not hold up requests.
_BATCH = 100


async def execute_locally(outbox: Outbox, handlers: Mapping[str, Handler], max_jobs: int) -> None:
    """Until it is cancelled. Jobs that are cut short then go on at the next start."""
    tasks: dict[int, asyncio.Task[None]] = {}
    finished: list[int] = []
    turns: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    async def execute(job: Job) -> None:
        async with turns.setdefault((job.kind, job.subject_id), asyncio.Lock()):
            for attempt in count():
                try:
                    await handlers[job.kind](job.subject_id)
                    break
                except Exception:
                    logger.exception("The %s %s will be tried again.", job.kind, job.subject_id)
                await asyncio.sleep(2 ** min(attempt, 6))
        finished.append(job.seq)
        del tasks[job.seq]
        if len(tasks) >= max_jobs - _BATCH:
            outbox.wake()

    async def deliver() -> None:
        # Also after a failure, which may have come once the jobs were marked as taken.
        await asyncio.to_thread(outbox.release_all)
        while True:
            await outbox.wait()
            done, room = finished[:], min(_BATCH, max_jobs - len(tasks))
            taken = await asyncio.to_thread(outbox.take, room, done)
            del finished[: len(done)]
            for job in taken:
                if job.seq not in tasks:
                    tasks[job.seq] = asyncio.create_task(execute(job))
            if taken and len(taken) == room:
                outbox.wake()

    try:
        while True:
            try:
                await deliver()
            except sa.exc.SQLAlchemyError as error:  # no reason to cut short the jobs that are under way
                logger.warning("No job can be taken for now: %s", error)
                await asyncio.sleep(1)
    finally:
        for task in tasks.values():
            task.cancel()
        await asyncio.gather(*tasks.values(), return_exceptions=True)
