"""The job that executes a run. It can be called any number of times, in any process."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from time import time
from typing import TYPE_CHECKING, Any, cast

import sqlalchemy as sa

from stretto_protocols import (
    KEEP,
    AnswerError,
    DatabaseError,
    Entry,
    Fork,
    Hooks,
    Job,
    JournalError,
    Lease,
    RunBusyError,
    RunOptions,
    RunRecord,
    UnknownRunError,
    execute,
    runs_under,
    scrub,
)
from stretto_protocols.forks import fork_entries
from stretto_studio.gateway.keys import KEY_LABEL
from stretto_studio.launch import LABEL
from stretto_studio.services.runs.bell import Bell
from stretto_studio.services.runs.changes import FIRST_IN_LINE, tries_at
from stretto_studio.services.runs.flows import Built, Flows, Root
from stretto_studio.services.runs.holding import Holding
from stretto_studio.services.runs.index import Index
from stretto_studio.services.runs.limits import Allowances, Deadline
from stretto_studio.services.runs.live import Live
from stretto_studio.services.runs.mirror import status_of
from stretto_studio.services.runs.models import RunLimits
from stretto_studio.services.runs.records import PROJECT_LABEL, SERVER_LABEL, find
from stretto_studio.services.runs.requests import RunRequest, request_of
from stretto_studio.services.runs.signals import Execution, Signals
from stretto_studio.storage.runs import ACTIVE, run_questions, run_signals, runs

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

logger = logging.getLogger("stretto.jobs")

#: How long a shutdown waits for a tool, whose outcome a person would otherwise have to find out.
_DRAIN_SECONDS = 5

_ID: sa.BindParameter[str] = sa.bindparam("id")
_RUN = sa.select(runs, run_signals.c.cancel).outerjoin_from(runs, run_signals).where(runs.c.id == _ID)
_CANCEL = _RUN.with_only_columns(run_signals.c.cancel)
_ANSWERS = sa.select(run_questions.c.id, run_questions.c.answer).where(
    run_questions.c.run_id == _ID, run_questions.c.state == "answered"
)


@dataclass
class _Plan:
    row: sa.Row[Any]
    record: RunRecord | None
    request: RunRequest
    answers: dict[str, Any]
    #: The other tries at the same job.
    tries: list[str]


class _Outdated(Exception):
    """The run changed between planning and taking it."""


class Executor:
    def __init__(
        self, studio: Studio, index: Index, flows: Flows, allowances: Allowances, bell: Bell
    ) -> None:
        self._database, self._journal = studio.database, studio.journal
        self._index, self._flows, self._allowances, self._bell = index, flows, allowances, bell
        # Threads of its own, so that no request waits behind a backlog of runs.
        self._threads = studio.cleanup.enter_context(ThreadPoolExecutor(4, "stretto-runs"))
        self.signals = Signals(self._database, self._in_thread)

    def _in_thread(self, function: Callable[..., Any], *args: Any) -> Awaitable[Any]:
        return asyncio.get_running_loop().run_in_executor(self._threads, function, *args)

    async def __call__(self, run_id: str) -> None:
        while plan := await self._in_thread(self._plan, run_id):
            live = Live(lambda: self._bell.ring(run_id, stored=False))
            with suppress(_Outdated):
                if not await self._supervise(plan, live):
                    if plan.row.line:  # the thread's next run begins when the index sees this one end
                        await self._in_thread(self._index.catch_up)
                    return

    def _plan(self, run_id: str) -> _Plan | None:
        """What there is to do, if anything."""
        with self._database.read() as connection:
            if (row := connection.execute(_RUN, {"id": run_id}).first()) is None:
                return None
            record = find(self._journal, run_id)
            pending = {question.id for question in record.pending} if record else ()
            given = connection.execute(_ANSWERS, {"id": run_id}).all() if pending else []
            answers = {question: answer for question, answer in given if question in pending}
            status = status_of(row, record, bool(answers)) if record else row.status
            if row.cancel:
                if record and (status in ACTIVE or record.status == "interrupted"):
                    self._journal.cancel(run_id)
                return None
            if status not in ("queued", "running") or (record is None and row.mirrored is not None):
                return None
            holds_thread = record and record.status in ("running", "interrupted", "waiting")
            if (
                row.line
                and not holds_thread
                and connection.scalar(FIRST_IN_LINE, {"line": row.line}) != run_id
            ):
                return None
            tries = []
            if row.origin and record is None:
                tries = [each.id for each in connection.execute(tries_at(row.origin)) if each.id != run_id]
            return _Plan(row, record, request_of(connection, run_id, record), answers, tries)

    async def _supervise(self, plan: _Plan, live: Live) -> bool:
        """Execute the run until it ends or waits. Returns whether it was told to stop."""
        run_id = plan.row.id
        holding = Holding(
            self._journal,
            await self._side_effects(plan.tries),
            lambda lease: self._confirm(plan, lease),
            lambda _: self._bell.ring(run_id),
        )
        if run_id in self.signals.executing:
            raise RunBusyError(f"Run {run_id} is being executed.")
        task = asyncio.create_task(self._execute(plan, holding, live))
        execution = Execution(live, task)
        try:
            with self.signals.observed(run_id, execution):
                await asyncio.wait([task])
        finally:
            if not task.done():
                await _abandon(task, holding, live)
            live.end()
        error = None if task.cancelled() else task.exception()
        await self.signals.share({run_id: execution})
        if execution.cancelled:
            return True
        if holding.ending:
            await holding.ending  # if that was not stored, the run is not over
        elif holding.abandoned or _is_passing(error):
            raise error or JournalError(f"Run {run_id} lost its journal.")
        elif error:
            await self._fail(plan, error)
        return False

    async def _execute(self, plan: _Plan, holding: Holding, live: Live) -> None:
        with ExitStack() as stack:
            built, limits, hooks = await self._in_thread(self._prepare, plan, stack)
            root = Root(built.flow, holding)
            input = None if plan.record or plan.request.edit else built.flow._decode_input(plan.request.input)
            with runs_under(hooks._replace(buses=(live, Deadline(limits, stack)))):
                await execute(cast(Job, root), input, _options(plan, built, live), True)

    def _prepare(self, plan: _Plan, stack: ExitStack) -> tuple[Built, RunLimits, Hooks]:
        row, request = plan.row, plan.request
        limits = request.limits or self._allowances.limits(None, row.simulated)
        hooks = self._allowances.hooks(limits, None if row.simulated else row.key_id)
        return stack.enter_context(self._flows.of_run(row, request)), limits, hooks

    async def _side_effects(self, run_ids: list[str]) -> list[Entry]:
        effects: dict[str, Entry] = {}
        for run_id in run_ids:
            with suppress(UnknownRunError):  # that try never began
                copied, _ = fork_entries(Fork(run_id), (await self._journal.read(run_id))[1])
                effects |= {entry.address: entry for entry in copied if entry.status == "inherited"}
        return list(effects.values())

    async def _confirm(self, plan: _Plan, lease: Lease) -> None:
        """A cancel stores its signal and then looks for the run, so one of the two sees the other."""
        if not lease.created and (plan.record is None or plan.record.updated != lease.record.updated):
            raise _Outdated
        if await self._in_thread(self._is_withdrawn, plan.row.id):
            raise _Outdated

    def _is_withdrawn(self, run_id: str) -> bool:
        with self._database.read() as connection:
            signal = connection.execute(_CANCEL, {"id": run_id}).first()
        return signal is None or bool(signal.cancel)

    async def _fail(self, plan: _Plan, error: BaseException) -> None:
        """Record an error that kept the run from beginning, or from going on."""
        text = scrub(f"{type(error).__name__}: {error}")
        logger.warning("Run %s cannot be executed. %s", plan.row.id, text)
        if plan.record is None:
            await self._in_thread(self._fail_unstarted, plan, text)
            return
        lease = await self._journal.acquire(plan.row.id, None)
        try:
            await self._confirm(plan, lease)
            await lease.write(
                (), replace(lease.record, status="failed", error=text, pending=[], updated=time())
            )
        finally:
            await lease.release()

    def _fail_unstarted(self, plan: _Plan, text: str) -> None:
        with self._index.changing() as change:
            row = change.row(plan.row.id)
            if row is None or row.revision != plan.row.revision or find(self._journal, row.id):
                raise _Outdated
            change.end_unstarted(row, "failed", text)


def _options(plan: _Plan, built: Built, live: Live) -> RunOptions:
    row, request = plan.row, plan.request
    if plan.record:
        return RunOptions(row.id, resume=True, answers=plan.answers, model=built.model, sink=live.hear)
    labels = {PROJECT_LABEL: row.project_id, KEY_LABEL: row.key_id}
    labels[SERVER_LABEL] = {"mode": "simulated" if row.simulated else "real"}
    if request.launch:
        labels[LABEL] = request.launch
    if edit := request.edit:
        fork = Fork(edit.source, edit.at, edit.prompt, built.model, *edit.result or [KEEP])
        return RunOptions(row.id, labels=labels, fork=fork, sink=live.hear)
    return RunOptions(row.id, request.thread, request.user, labels, sink=live.hear)


def _is_passing(error: BaseException | None) -> bool:
    passing = (_Outdated, RunBusyError, AnswerError, DatabaseError, sa.exc.SQLAlchemyError)
    return type(error) is JournalError or isinstance(error, passing)


async def _abandon(task: asyncio.Task[None], holding: Holding, live: Live) -> None:
    """Stop for a shutdown, and leave the run to go on later."""
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                while live.in_a_tool and not task.done():
                    await asyncio.wait([task], timeout=0.01)
    finally:
        holding.abandoned = True
        task.cancel()
    await asyncio.gather(task, return_exceptions=True)
