"""Keeps the table of runs in step with the journal.

An executor writes only to the journal, which fences it. So a worker that was replaced has nothing to
overwrite here.
"""

from __future__ import annotations

import asyncio
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic, time
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from stretto_protocols import RunRecord, UnknownRunError, describe
from stretto_studio.launch import LABEL
from stretto_studio.services.access import Caller
from stretto_studio.services.errors import NotFoundError
from stretto_studio.services.models import Role
from stretto_studio.services.runs.bell import ANY_RUN, Bell
from stretto_studio.services.runs.changes import RUN, Change
from stretto_studio.services.runs.mirror import Mirror
from stretto_studio.services.runs.records import find
from stretto_studio.storage.runs import run_feed, runs

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

logger = logging.getLogger("stretto.jobs")

#: Runs in one transaction, which new runs have to wait for.
_BATCH = 100
_NEAR = 5
_POLL_SECONDS = 0.25
_SWEEP_SECONDS = 2.0
_LOCK, _SAVE = run_feed.select().with_for_update(), run_feed.update()
_REVISION = sa.select(run_feed.c.revision)
_CHANGED = sa.select(runs.c.id).where(runs.c.revision > sa.bindparam("after"))
#: What a run's own data can cause, as opposed to a database that is away.
_UNFIT = (ArithmeticError, LookupError, TypeError, ValueError, sa.exc.DataError)

Current = tuple[sa.Row[Any], RunRecord | None]


class Index:
    def __init__(self, studio: Studio, bell: Bell) -> None:
        self._studio, self._database, self._journal, self._bell = (
            studio,
            studio.database,
            studio.journal,
            bell,
        )
        self._catching_up = threading.Lock()
        self._swept = ""
        with self._database.write() as connection:
            connection.execute(self._database.upsert(run_feed).values(id=1).on_conflict_do_nothing())
            self._cursor: int = connection.execute(_LOCK).one().cursor
            if self._cursor and not self._journal.changes(self._cursor - 1, 1):  # it is another journal
                connection.execute(_SAVE, {"cursor": 0})
                self._cursor = 0

    @contextmanager
    def changing(self) -> Iterator[Change]:
        with self._database.write() as connection, self.within(connection) as change:
            yield change

    @contextmanager
    def within(self, connection: sa.Connection) -> Iterator[Change]:
        """As part of a larger transaction."""
        feed = connection.execute(_LOCK).one()
        change = Change(self._studio, connection, feed.cursor, feed.revision)
        yield change
        if (change.cursor, change.revision) != (feed.cursor, feed.revision):
            connection.execute(_SAVE, {"cursor": change.cursor, "revision": change.revision})
        self._database.after_commit(connection, lambda: self._committed(change))

    def _committed(self, change: Change) -> None:
        if change.touched:
            self._bell.ring_from_thread([ANY_RUN, *change.touched])
        if change.unpinned:
            self._pin(change.unpinned)

    def _pin(self, labels: dict[str, dict[str, Any]]) -> None:
        launches = {run_id: describe(each[LABEL]) for run_id, each in labels.items()}
        distinct = {launch: labels[run_id] for run_id, launch in launches.items()}
        versions = {launch: self._studio.definitions.of_launch(each) for launch, each in distinct.items()}
        with self.changing() as change:
            for run_id, launch in launches.items():
                if pinned := versions[launch]:
                    change.update(run_id, version_id=pinned.version_id, version=pinned.number)

    def catch_up(self) -> bool:
        """Mirror the oldest of the journal's changes. Returns whether there may be more."""
        with self._catching_up:
            if not self._journal.changes(self._cursor, 1):
                return False
            try:
                with self.changing() as change:
                    more = self.mirror_next(change)
            except _UNFIT:
                with self.changing() as change:
                    more = all(self._mirror_or_pass(change) for _ in range(_BATCH))
            self._cursor = change.cursor
            return more

    def mirror_next(self, change: Change) -> bool:
        if found := self._journal.changes(change.cursor, _BATCH):
            # Most that are running are about to end, and the sweep counts the others' steps.
            Mirror(change, count_running=False).apply({each.run_id: each.record for each in found})
            change.cursor = found[-1].cursor
        return len(found) == _BATCH

    def _mirror_or_pass(self, change: Change) -> bool:
        """One run that cannot be indexed must not hold up all the others."""
        for each in (found := self._journal.changes(change.cursor, 1)):
            try:
                with change.connection.begin_nested():
                    Mirror(change).apply({each.run_id: each.record})
            except _UNFIT:
                logger.exception("Run %s cannot be indexed, so lists show it as it was.", each.run_id)
            change.cursor = each.cursor
        return bool(found)

    def end_if_unstarted(self, run_id: str) -> sa.Row[Any]:
        """Call it once `cancelling` is committed. An executor takes a run and then looks for that, so
        one of the two sees the other.
        """
        with self.changing() as change:
            row, record = self.refresh(change, run_id)
            if row.cancelling and record is None:
                change.end_unstarted(row, "cancelled")
            return self.refresh(change, run_id)[0]

    def catch_up_if_near(self) -> None:
        """For lists. They show what happened a moment ago, but on a busy server they wait for no backlog."""
        if 0 < len(self._journal.changes(self._cursor, _NEAR + 1)) <= _NEAR:
            self.catch_up()

    def refresh(self, change: Change, run_id: str) -> Current:
        """The run as the journal has it now."""
        if record := find(self._journal, run_id):
            Mirror(change).apply({run_id: record})
        row = change.row(run_id)
        if row is None or (record is None and row.mirrored is not None):
            raise NotFoundError("run")
        return row, record

    def row(self, caller: Caller, run_id: str, role: Role = "viewer") -> sa.Row[Any]:
        row = self._row(run_id)
        if row is None:  # a command may have begun it a moment ago
            self.catch_up()
            row = self._row(run_id)
        if row is None:
            raise NotFoundError("run")
        caller.require(row.project_id, role, "run")
        return row

    def current(self, caller: Caller, run_id: str, role: Role = "viewer") -> Current:
        """A row and a record that agree."""
        row, record = self.row(caller, run_id, role), find(self._journal, run_id)
        if _is_behind(row, record):
            self.catch_up()  # one transaction serves all who are waiting for theirs
            row = self.row(caller, run_id, role)
        if _is_behind(row, record):
            with self.changing() as change:
                return self.refresh(change, run_id)
        return row, record

    def _row(self, run_id: str) -> sa.Row[Any] | None:
        with self._database.read() as connection:
            return connection.execute(RUN, {"run": run_id}).first()

    def sweep(self) -> None:
        """New steps and dead executors are not among the journal's changes, so look at each run in turn."""
        running = runs.select().where(runs.c.status == "running", runs.c.id > self._swept)
        with self._database.read() as connection:
            rows = connection.execute(running.order_by(runs.c.id).limit(_BATCH)).all()
        self._swept = rows[-1].id if len(rows) == _BATCH else ""
        moved = []
        for row in rows:
            if time() - row.created < _SWEEP_SECONDS:
                continue  # most will end, and be mirrored, by the next time
            with suppress(UnknownRunError):
                stepped = self._journal.steps(row.id, after=row.counted, limit=1, content=False)
                if stepped or (not row.managed and self._journal.get(row.id).status == "interrupted"):
                    moved.append(row.id)
        if moved:
            with self.changing() as change:
                Mirror(change).apply({run_id: find(self._journal, run_id) for run_id in moved})

    def _announce(self, after: int | None) -> int:
        """Wake the streams of runs that any process changed after that revision. Returns the latest."""
        with self._database.read() as connection:
            latest: int = connection.execute(_REVISION).scalar_one()
            if after not in (None, latest) and self._bell.followed:
                self._bell.ring_from_thread([ANY_RUN, *connection.scalars(_CHANGED, {"after": after})])
        return latest

    async def follow(self) -> None:
        swept, announced = monotonic(), None
        while True:
            if not await asyncio.to_thread(self.catch_up):
                announced = await asyncio.to_thread(self._announce, announced)
                await asyncio.sleep(_POLL_SECONDS)
            if monotonic() - swept > _SWEEP_SECONDS:
                await asyncio.to_thread(self.sweep)
                swept = monotonic()


def _is_behind(row: sa.Row[Any], record: RunRecord | None) -> bool:
    if record is None:
        return row.mirrored is not None
    same_life = row.managed or (record.status == "running") == (row.status == "running")
    return record.updated != row.mirrored or not same_life
