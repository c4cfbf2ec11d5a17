"""Brings a cancel to the process that executes the run, and the run's live text to its watchers."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import time
from typing import Any

import sqlalchemy as sa

from stretto_protocols import scrub
from stretto_studio.services.runs.live import Live
from stretto_studio.services.runs.requests import scrubbed
from stretto_studio.storage.database import Database
from stretto_studio.storage.runs import run_signals, runs

logger = logging.getLogger("stretto.jobs")

POLL_SECONDS = 0.2
#: A watcher asks again well before this has passed.
WATCH_SECONDS = 30

_RUN = run_signals.c.run_id == sa.bindparam("run")
_WATCHED = sa.select(run_signals.c.run_id).where(run_signals.c.watched > sa.bindparam("now"))
# Word for word the condition of its index.
_CANCELLING = sa.select(runs.c.id).where(sa.text("cancelling"))


@dataclass
class Execution:
    live: Live
    task: asyncio.Task[Any]
    cancelled: bool = False
    watched: bool = False
    shared: int = -1


class Signals:
    def __init__(self, database: Database, in_thread: Callable[..., Awaitable[Any]]) -> None:
        self._database, self._in_thread = database, in_thread
        #: The runs that this process executes.
        self.executing: dict[str, Execution] = {}
        self._polling: asyncio.Task[None] | None = None

    @contextmanager
    def observed(self, run_id: str, execution: Execution) -> Iterator[None]:
        self.executing[run_id] = execution
        self._polling = self._polling or asyncio.create_task(self._poll())
        try:
            yield
        finally:
            del self.executing[run_id]
            if not self.executing:
                self._polling.cancel()
                self._polling = None

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await self._poll_once()
            except sa.exc.SQLAlchemyError as error:
                logger.warning("Requests to cancel cannot be read for now: %s", scrub(str(error)))
                await asyncio.sleep(2)

    async def _poll_once(self) -> None:
        asked = dict(self.executing)
        cancelling, watched = await self._in_thread(self._read)
        for run_id, execution in asked.items():
            execution.watched = run_id in watched
            if run_id in cancelling and not execution.cancelled:
                execution.cancelled = execution.task.cancel()
        await self.share(asked)

    async def share(self, executions: dict[str, Execution]) -> None:
        rows = []
        for run_id, each in executions.items():
            if each.watched and each.shared != each.live.version:
                each.shared = each.live.version
                rows.append({"run": run_id, "progress": scrubbed(each.live.snapshot())})
        if rows:
            await self._in_thread(self._write, rows)

    def _read(self) -> tuple[set[str], set[str]]:
        with self._database.read() as connection:
            return set(connection.scalars(_CANCELLING)), set(connection.scalars(_WATCHED, {"now": time()}))

    def _write(self, rows: list[dict[str, Any]]) -> None:
        with self._database.write() as connection:
            connection.execute(run_signals.update().where(_RUN), sorted(rows, key=lambda row: row["run"]))

    def watch(self, run_id: str) -> None:
        """Ask whoever executes the run to share its progress."""
        until = {"watched": time() + WATCH_SECONDS}
        new = self._database.upsert(run_signals).values(run_id=run_id, **until)
        with self._database.write() as connection:
            connection.execute(new.on_conflict_do_update(index_elements=run_signals.primary_key, set_=until))

    def progress(self, run_id: str) -> Any:
        with self._database.read() as connection:
            return connection.scalar(sa.select(run_signals.c.progress).where(_RUN), {"run": run_id})
