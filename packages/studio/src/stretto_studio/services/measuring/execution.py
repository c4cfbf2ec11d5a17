"""Executes one evaluation, experiment or optimization as a job, and keeps its row up to date."""

from __future__ import annotations

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Mapping
from time import time
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

import stretto_optimization as library
from stretto_optimization.errors import Stopped
from stretto_protocols import (
    DatabaseError,
    JournalError,
    RunMismatchError,
    StrettoError,
    runs_under,
    scrub,
)
from stretto_studio.gateway.keys import KEY_LABEL
from stretto_studio.services.measuring.budgets import charging, require_key
from stretto_studio.services.measuring.cases import batches, cases_of
from stretto_studio.services.measuring.models.work import WorkPins
from stretto_studio.services.runs.records import PROJECT_LABEL, SERVER_LABEL
from stretto_studio.storage.columns import storable
from stretto_studio.storage.measuring import case_results, dataset_cases, measurements

if TYPE_CHECKING:
    from stretto_studio.services.measuring.work import WorkService
    from stretto_studio.studio import Studio

logger = logging.getLogger("stretto.jobs")

ACTIVE = ("queued", "running", "pausing", "cancelling")

#: How often progress is written, and a pause or a cancel is looked for.
_TICK_SECONDS = 0.3
#: A database is away, or another executor still holds a case's run. The job is then delivered again.
_PASSING = (JournalError, library.StoreError, DatabaseError, sa.exc.OperationalError, sa.exc.TimeoutError)


class Execution:
    """One taking-up of the work. It writes only while its epoch is the row's."""

    def __init__(self, studio: Studio, service: WorkService[Any, Any, Any], row: sa.Row[Any]) -> None:
        self._studio, self._service, self._row = studio, service, row
        self._database, self._store = studio.database, service.store_of(row)
        self._own = (measurements.c.id == row.id) & (measurements.c.epoch == row.epoch)
        self._positions: dict[str, int] = {}
        self._statuses: dict[tuple[str, str, int], str] = {}
        self._counts, self._current = Counter[str](), ""
        self._unsaved: deque[dict[str, Any]] = deque()

    @classmethod
    def claim(cls, studio: Studio, service: WorkService[Any, Any, Any], id: str) -> Execution | None:
        column = measurements.c
        taking = measurements.update().where(column.id == id, column.status.in_(ACTIVE))
        taking = taking.values(
            epoch=column.epoch + 1,
            status=sa.case((column.status == "queued", "running"), else_=column.status),
            started=sa.func.coalesce(column.started, time()),
        )
        with studio.database.write() as connection:
            row = connection.execute(taking.returning(measurements)).first()
        return cls(studio, service, row) if row else None

    async def run(self) -> None:
        await asyncio.to_thread(self._read_stored)
        status, reason = "stopped", ""
        if self._row.status == "running":
            work = asyncio.create_task(self._perform())
            try:
                await self._watch(work)
            finally:
                if not work.done():
                    work.cancel()
                    await asyncio.gather(work, return_exceptions=True)
            if work.cancelled():  # a result may have been stored and not yet reported
                await asyncio.to_thread(self._read_stored)
            else:
                status, reason = work.result()
        await asyncio.to_thread(self._finish, status, reason)

    async def _watch(self, work: asyncio.Task[Any]) -> None:
        """Until the work ends, is cancelled, or has been taken up elsewhere."""
        while not (await asyncio.wait([work], timeout=_TICK_SECONDS))[0]:
            status = await asyncio.to_thread(self._report)
            if status == "pausing":
                await asyncio.to_thread(self._store.request_stop, self._row.id)
            elif status != "running":
                if status is None:
                    self._store.close()
                return

    async def _perform(self) -> tuple[str, str]:
        studio, service, row = self._studio, self._service, self._row
        labels = {
            PROJECT_LABEL: row.project_id,
            SERVER_LABEL: {"mode": "simulated" if row.simulated else "real"},
        }
        labels |= {KEY_LABEL: row.key_id} if row.key_id else {}
        extra = library.Options(store=self._store, labels=labels, on_result=self._note, on_progress=self._on)
        try:
            key = await asyncio.to_thread(require_key, studio.keys, None if row.simulated else row.key_id)
            hooks = await asyncio.to_thread(charging, studio, key, row.simulated)
            setup = await asyncio.to_thread(service.setup_of, row)
            try:
                start = await asyncio.to_thread(service.prepare, setup, row, extra)
                with runs_under(hooks):
                    result = await start()
            finally:
                await asyncio.to_thread(setup.close)
        except Stopped as stop:
            return "stopped", str(stop)
        except Exception as error:
            if isinstance(error, _PASSING) and not isinstance(error, RunMismatchError):
                raise
            if isinstance(error, StrettoError):
                return "failed", str(error)
            logger.exception("The %s %s failed.", row.kind, row.id)
            return "failed", "The server failed. Its log has the cause."
        return "waiting" if getattr(result, "parked", None) else result.status, result.stopped_because

    def _on(self, label: str, done: int, total: int) -> None:
        self._current = label

    def _note(self, evaluation: str, result: library.CaseResult) -> None:
        self._index(evaluation, {name: getattr(result, name) for name in result.__slots__})

    def _index(self, evaluation: str, result: Mapping[str, Any]) -> None:
        slot = (evaluation, result["key"], result["repeat"])
        self._counts[self._statuses.get(slot, "")] -= 1
        self._counts[result["status"]] += 1
        self._statuses[slot] = result["status"]
        own = {name: result[name] for name in ("key", "repeat", "status", "score")}
        place = {"evaluation": evaluation, "position": self._positions[result["key"]]}
        self._unsaved.append({**own, **place, "measurement_id": self._row.id})

    def _read_stored(self) -> None:
        """After a crash the store has results that the index lacks."""
        dataset = WorkPins.model_validate(self._row.pins).dataset
        query = sa.select(dataset_cases.c.key, dataset_cases.c.position).where(
            cases_of(dataset.id, dataset.version)
        )
        with self._database.read() as connection:
            self._positions = {row.key: row.position for row in connection.execute(query)}
        for evaluation in self._service.parts(self._row):
            for result in self._store.items(evaluation, "result"):
                self._index(evaluation, result)

    def _report(self) -> str | None:
        """Write the new results. Gives the row's status, or `None` if it is no longer ours."""
        status = sa.select(measurements.c.status).where(self._own)
        taken = [self._unsaved.popleft() for _ in range(len(self._unsaved))]
        latest = [*{(each["evaluation"], each["position"], each["repeat"]): each for each in taken}.values()]
        upsert = self._database.upsert(case_results)
        upsert = upsert.on_conflict_do_update(
            index_elements=list(case_results.primary_key),
            set_={name: upsert.excluded[name] for name in ("status", "score")},
        )
        for batch in batches(latest):
            values = {
                "progress": self._progress(),
                "summary": self._summary(),
            }
            with self._database.write() as connection:
                if not connection.execute(measurements.update().where(self._own).values(values)).rowcount:
                    return None
                connection.execute(upsert, batch)
        with self._database.read() as connection:
            return connection.execute(status).scalar()

    def _summary(self) -> dict[str, Any]:
        return {**self._row.summary, "spent": self._store.get("spend", self._row.id)}

    def _progress(self) -> dict[str, Any]:
        counts = {name: self._counts[name] for name in ("passed", "failed", "skipped")}
        counts |= {"errors": self._counts["error"], "done": len(self._statuses)}
        return {**self._row.progress, **counts, "current": self._current}

    def _finish(self, status: str, reason: str) -> None:
        if self._report() is None:
            return
        self._current = ""
        summary = self._summary() | self._service.summary(self._row)
        with self._database.write() as connection:
            asked = connection.scalar(sa.select(measurements.c.status).where(self._own).with_for_update())
            if asked == "cancelling" and status != "completed":
                status, reason = "cancelled", ""
            elif asked == "pausing" and status == "stopped":
                status, reason = "paused", ""
            values = {"status": status, "reason": storable(scrub(reason)), "ended": time()}
            ending = measurements.update().where(self._own).values(values)
            connection.execute(ending.values(summary=summary, progress=self._progress()))
