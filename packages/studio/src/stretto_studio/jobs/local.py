"""Executes jobs in the server's own process."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Mapping
from itertools import count
from weakref import WeakValueDictionary

from stretto_studio.jobs.outbox import Handler, Job, Outbox

logger = logging.getLogger("stretto.jobs")

#: Jobs started in one turn of the event loop, so that a backlog does not hold up requests.
_BATCH = 100


async def execute_locally(outbox: Outbox, handlers: Mapping[str, Handler], max_jobs: int) -> None:
    """Until it is cancelled. Jobs that are cut short then go on at the next start."""
    tasks: set[asyncio.Task[None]] = set()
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
        if len(tasks) >= max_jobs:
            outbox.wake()

    await asyncio.to_thread(outbox.release_all)
    try:
        while True:
            await outbox.wait()
            if done := finished[:]:
                await asyncio.to_thread(outbox.remove, done)
                del finished[: len(done)]
            taken = await asyncio.to_thread(outbox.take, min(_BATCH, max_jobs - len(tasks)))
            for job in taken:
                tasks.add(task := asyncio.create_task(execute(job)))
                task.add_done_callback(tasks.discard)
            if taken:
                outbox.wake()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
