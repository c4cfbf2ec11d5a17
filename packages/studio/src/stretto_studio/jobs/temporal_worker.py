"""Executes the jobs that Temporal delivers: one activity for each, with a heartbeat."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import sqlalchemy as sa
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import Worker

from stretto_protocols import JournalError, RunBusyError
from stretto_studio.jobs.temporal import connect
from stretto_studio.jobs.temporal_workflow import ACTIVITY, JobWorkflow
from stretto_studio.storage.jobs import jobs

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

logger = logging.getLogger("stretto.jobs")

#: The journal gives each of these one executor. So when Temporal has given up on this worker, perhaps
#: because Temporal itself was away, the job goes on: a cancel would leave a tool's outcome unknown.
_FENCED_KINDS = ("run",)
#: How long a stopping worker waits for cancelled jobs to end, and then for Temporal to hear of it.
_PARTING_SECONDS = 10.0


class JobWorker:
    def __init__(self, studio: Studio) -> None:
        self._studio = studio
        self._tasks: set[asyncio.Task[bool]] = set()
        self._turns: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._stopping = asyncio.Event()

    async def run(self, grace_seconds: float, on_ready: Callable[[], object] = lambda: None) -> None:
        """Until `stop()`. Jobs then get `grace_seconds` to finish, and the rest go to other workers."""
        settings = self._studio.settings
        worker = Worker(
            await connect(settings),
            task_queue=settings.temporal_task_queue,
            workflows=[JobWorkflow],
            activities=[self._activity],
            max_concurrent_activities=settings.max_jobs,
            # A cached workflow's next task would wait for this worker, even when it is dead.
            max_cached_workflows=0,
            max_heartbeat_throttle_interval=timedelta(seconds=settings.takeover_seconds / 4),
            # On an overloaded Temporal, more would only time out, and be added to its load again.
            max_concurrent_workflow_tasks=4,
            graceful_shutdown_timeout=timedelta(
                seconds=grace_seconds + settings.tool_grace_seconds + _PARTING_SECONDS
            ),
        )
        polling, stopped = asyncio.create_task(worker.run()), asyncio.create_task(self._stopping.wait())
        on_ready()
        await asyncio.wait([polling, stopped], return_when=asyncio.FIRST_COMPLETED)
        self._stopping.set()
        logger.info("Stopping.", extra={"facts": {"jobs": len(self._tasks), "grace_seconds": grace_seconds}})
        shutdown = asyncio.create_task(worker.shutdown())
        await self._drain(grace_seconds)
        self._cancel_jobs()
        await self._drain(settings.tool_grace_seconds + _PARTING_SECONDS)
        await asyncio.wait([polling, shutdown], timeout=_PARTING_SECONDS)
        if polling.done():
            polling.result()

    def stop(self) -> None:
        """The second call ends the grace."""
        if self._stopping.is_set():
            self._cancel_jobs()
        self._stopping.set()

    def _cancel_jobs(self) -> None:
        self._studio.stopping.set()
        for task in self._tasks:
            if not task.cancelling():
                task.cancel()

    async def _drain(self, seconds: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)

    @activity.defn(name=ACTIVITY)
    async def _activity(self, kind: str, subject_id: str, seqs: list[int]) -> None:
        if not self._stopping.is_set():
            self._tasks.add(task := asyncio.create_task(self._execute(kind, subject_id, seqs)))
            task.add_done_callback(self._tasks.discard)
            beat = (activity.info().heartbeat_timeout or timedelta(seconds=15)).total_seconds() / 4
            try:
                while not (await asyncio.wait([task], timeout=beat))[0]:
                    activity.heartbeat()
            except asyncio.CancelledError:  # Temporal has given up on this attempt
                if kind not in _FENCED_KINDS:
                    task.cancel()
            if task.done() and not task.cancelled() and task.result():
                return
        # The cause stays in the worker's log, since it may quote a user's data.
        raise ApplicationError("The job is not finished.", category=ApplicationErrorCategory.BENIGN)

    async def _execute(self, kind: str, subject_id: str, seqs: list[int]) -> bool:
        try:
            async with self._turns.setdefault((kind, subject_id), asyncio.Lock()):
                if seqs := await asyncio.to_thread(self._unfinished, kind, subject_id, seqs):
                    await self._studio.handlers[kind](subject_id)
                    await asyncio.to_thread(self._studio.outbox.remove, seqs)
        except RunBusyError:
            logger.debug("The %s %s is held by another process, and will be tried again.", kind, subject_id)
            return False
        except JournalError as error:
            logger.warning("The %s %s will be tried again. %s", kind, subject_id, error)
            return False
        except Exception:
            logger.exception("The %s %s will be tried again.", kind, subject_id)
            return False
        return True

    def _unfinished(self, kind: str, subject_id: str, seqs: list[int]) -> list[int]:
        """After a restore of the database, a number that Temporal remembers may be another job's."""
        ours = (jobs.c.seq.in_(seqs), jobs.c.kind == kind, jobs.c.subject_id == subject_id)
        with self._studio.database.read() as connection:
            return list(connection.scalars(sa.select(jobs.c.seq).where(*ours)))
