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
    Entry,
    Fork,
    Hooks,
    Job,
    JournalError,
    Lease,
    RunBusyError,
    RunOptions,
    RunRecord,
    StrettoError,
    UnknownRunError,
    execute,
    runs_under,
    scrub,
)
from stretto_protocols.forks import fork_entries
from stretto_studio.gateway.keys import KEY_LABEL
from stretto_studio.launch import LABEL
from stretto_studio.services.errors import NotFoundError
from stretto_studio.services.runs.batches import Batches
from stretto_studio.services.runs.bell import Bell
from stretto_studio.services.runs.changes import FIRST_IN_LINE, tries_at
from stretto_studio.services.runs.flows import Built, Flows, Root
from stretto_studio.services.runs.holding import Holding
from stretto_studio.services.runs.index import Index
from stretto_studio.services.runs.limits import Allowances, Deadline, Gate
from stretto_studio.services.runs.live import Live
from stretto_studio.services.runs.mirror import status_of
from stretto_studio.services.runs.models import RunLimits
from stretto_studio.services.runs.records import PROJECT_LABEL, SERVER_LABEL, find
from stretto_studio.services.runs.requests import RunRequest, read_request, request_of
from stretto_studio.services.runs.signals import Execution, Signals
from stretto_studio.storage.runs import ACTIVE, run_questions, run_requests, runs

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

logger = logging.getLogger("stretto.jobs")

#: How often in a row a run's own store may fail, while the studio's database answers, before the run does.
_STORE_TRIES = 3
_STORE_PAUSE_SECONDS = 2
_STORE_FAILURES = ("database", "budget_store", "storage")

_ID: sa.BindParameter[str] = sa.bindparam("id")
_RUN = sa.select(runs, run_requests.c.data).outerjoin_from(runs, run_requests).where(runs.c.id == _ID)
_WANTED = sa.select(runs.c.id).where(
    runs.c.id.in_(sa.bindparam("ids", expanding=True)), runs.c.managed, ~runs.c.cancelling
)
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
    #: What it is executed with, or why it cannot be.
    prepared: tuple[Built, RunLimits, Hooks] | Exception


class _Outdated(Exception):
    """The run changed between planning and taking it."""


_PASSING = (_Outdated, RunBusyError, AnswerError, sa.exc.SQLAlchemyError)


class Executor:
    def __init__(
        self, studio: Studio, index: Index, flows: Flows, allowances: Allowances, bell: Bell
    ) -> None:
        self._database, self._journal = studio.database, studio.journal
        self._index, self._flows, self._allowances, self._bell = index, flows, allowances, bell
        self._grace_seconds = studio.settings.tool_grace_seconds
        # Threads of its own, so that no request waits behind a backlog of runs.
        self._threads = studio.cleanup.enter_context(ThreadPoolExecutor(4, "stretto-runs"))
        self.signals = Signals(self._database, self._in_thread)
        self._is_wanted = Batches(self._are_wanted, self._in_thread)

    def _in_thread(self, function: Callable[..., Any], *args: Any) -> Awaitable[Any]:
        return asyncio.get_running_loop().run_in_executor(self._threads, function, *args)

    async def __call__(self, run_id: str) -> None:
        store_tries = _STORE_TRIES
        while True:
            with ExitStack() as stack:
                if not (plan := await self._in_thread(self._plan, run_id, stack)):
                    return
                try:
                    if not await self._supervise(plan, stack, patient=store_tries > 1):
                        break
                except _Outdated:
                    if plan.record is None:
                        await self._in_thread(self._give_up_if_withdrawn, plan.row)
                except StrettoError as error:
                    if not _is_a_stores(error) or not (store_tries := store_tries - 1):
                        raise
                    logger.warning("Run %s will be tried again. %s", run_id, error)
                    await asyncio.sleep(_STORE_PAUSE_SECONDS)
        if plan.row.line:  # the thread's next run begins when the index sees this one end
            await self._in_thread(self._index.catch_up)

    def _plan(self, run_id: str, stack: ExitStack) -> _Plan | None:
        """What there is to do, if anything."""
        with self._database.read() as connection:
            if (row := connection.execute(_RUN, {"id": run_id}).first()) is None:
                return None
            record = find(self._journal, run_id)
            pending = {question.id for question in record.pending} if record else ()
            given = connection.execute(_ANSWERS, {"id": run_id}).all() if pending else []
            answers = {question: answer for question, answer in given if question in pending}
            holds_thread = record and record.status in ("running", "interrupted", "waiting")
            in_line = row.line and not holds_thread
            behind = in_line and connection.scalar(FIRST_IN_LINE, {"line": row.line}) != run_id
            tries = []
            if row.origin and record is None:
                tries = [each.id for each in connection.execute(tries_at(row.origin)) if each.id != run_id]
            request = read_request(row.data) if row.data else request_of(connection, run_id, record)
        status = status_of(row, record, bool(answers)) if record else row.status
        if row.cancelling:
            with suppress(NotFoundError, UnknownRunError):
                if record is None:
                    self._index.end_if_unstarted(run_id)
                elif status in ACTIVE or record.status == "interrupted":
                    self._journal.cancel(run_id)
            return None
        pruned = record is None and row.mirrored is not None
        if behind or pruned or not row.managed or status not in ("queued", "running"):
            return None
        try:
            return _Plan(row, record, request, answers, tries, self._prepare(row, request, stack))
        except Exception as error:
            return _Plan(row, record, request, answers, tries, error)

    async def _supervise(self, plan: _Plan, stack: ExitStack, patient: bool) -> bool:
        """Execute the run until it ends or waits. Returns whether it was told to stop."""
        run_id, gate = plan.row.id, Gate()
        live = Live(lambda: self._bell.ring(run_id, stored=False))
        holding = Holding(
            self._journal,
            await self._side_effects(plan.tries),
            lambda lease: self._confirm(plan, lease),
            lambda _: self._bell.ring(run_id),
        )

        def excuses(error: BaseException | None) -> bool:
            """A database is away, or another worker has taken over."""
            return type(error) is JournalError or (patient and _is_a_stores(error))

        async def perform() -> None:
            if isinstance(plan.prepared, Exception):
                raise plan.prepared
            built, limits, hooks = plan.prepared
            input = None if plan.record or plan.request.edit else built.flow._decode_input(plan.request.input)
            buses = (live, Deadline(limits, stack))
            with runs_under(hooks._replace(buses=buses, interceptors=(gate, *hooks.interceptors))):
                root = cast(Job, Root(built.flow, holding, excuses))
                await execute(root, input, _options(plan, built, live), True)

        if run_id in self.signals.executing:
            raise RunBusyError(f"Run {run_id} is being executed.")
        task = asyncio.create_task(perform())
        execution = Execution(live, task)
        try:
            with self.signals.observed(run_id, execution):
                await asyncio.wait([task])
        finally:
            if not task.done():
                await _abandon(execution, holding, gate, self._grace_seconds)
            live.end()
            self._bell.ring(run_id)
        error = None if task.cancelled() else task.exception()
        await self.signals.share({run_id: execution})
        if execution.cancelled:
            return True
        if holding.ending:
            await holding.ending  # if that was not stored, the run is not over
        elif holding.abandoned or excuses(error) or isinstance(error, _PASSING):
            raise error or JournalError(f"Run {run_id} lost its journal.")
        elif error:
            await self._fail(plan, error)
        return False

    def _prepare(
        self, row: sa.Row[Any], request: RunRequest, stack: ExitStack
    ) -> tuple[Built, RunLimits, Hooks]:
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
        if not lease.created and (plan.record is None or plan.record.updated != lease.record.updated):
            raise _Outdated
        if not await self._is_wanted(plan.row.id):
            raise _Outdated

    def _are_wanted(self, run_ids: list[str]) -> list[bool]:
        with self._database.read() as connection:
            wanted = set(connection.scalars(_WANTED, {"ids": run_ids}))
        return [run_id in wanted for run_id in run_ids]

    def _give_up_if_withdrawn(self, planned: sa.Row[Any]) -> None:
        """Taking the run made its record, though it may have been cancelled or deleted just before."""
        with self._index.changing() as change, suppress(UnknownRunError):
            row = change.row(planned.id)
            if row is None or row.created != planned.created:  # the mirror took it for a new one
                self._journal.delete(planned.id, compact=False)
            elif row.status == "cancelled" and row.mirrored is None:
                self._journal.cancel(planned.id)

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


def _is_a_stores(error: BaseException | None) -> bool:
    return isinstance(error, StrettoError) and error.code in _STORE_FAILURES


async def _abandon(execution: Execution, holding: Holding, gate: Gate, grace_seconds: float) -> None:
    """Stop for a shutdown, and leave the run to go on later."""
    task, gate.closed = execution.task, True
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(grace_seconds):
                while execution.live.tools > gate.held and not task.done():
                    await asyncio.wait([task], timeout=0.01)
    finally:
        holding.abandoned = True
        task.cancel()
    await asyncio.gather(task, return_exceptions=True)
