"""New runs: from an input, as a retry, or as a fork."""

from __future__ import annotations

import asyncio
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from stretto_protocols import KEEP, ConfigError, Fork, Hooks, describe, digest, runs_under, scrub
from stretto_protocols.forks import fork_entries
from stretto_studio.services.access import Caller
from stretto_studio.services.errors import ConflictError
from stretto_studio.services.runs.decisions import fork_result
from stretto_studio.services.runs.flows import Built, Flows, admitted
from stretto_studio.services.runs.index import Index
from stretto_studio.services.runs.intake import Intake
from stretto_studio.services.runs.limits import Allowances
from stretto_studio.services.runs.models import Again, NewFork, NewRun, StartedRun
from stretto_studio.services.runs.requests import Edit, RunRequest, request_of, scoped, scrubbed
from stretto_studio.storage.columns import new_id

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

_INHERITED = ("project_id", "workflow", "workflow_id", "version_id", "version", "simulated")


def require_workflow(studio: Studio, caller: Caller, row: sa.Row[Any]) -> None:
    project = studio.projects.get(caller, row.project_id)
    caller.require_allowed(row.workflow, f"{project.name}/{row.workflow}")


def _new_run_of(caller: Caller) -> dict[str, Any]:
    key_id = caller.key.id if caller.key else None
    return {"id": new_id("run"), "source": "api", "created_by": caller.name, "key_id": key_id}


@cache
def _engine() -> str:
    return f"stretto-patterns {version('stretto-patterns')}"


class Starting:
    def __init__(self, studio: Studio, index: Index, flows: Flows, allowances: Allowances) -> None:
        self._studio, self._index, self._flows, self._allowances = studio, index, flows, allowances
        self._intake = Intake(index)

    async def start(self, caller: Caller, new: NewRun, project: str | None = None) -> StartedRun:
        values, request, built, hooks = await asyncio.to_thread(self._prepare, caller, new, project)
        with runs_under(hooks):  # a guard may be a paid call
            request.input = scrubbed(await admitted(built.flow, new.input))
        if new.idempotency_key:
            sent = new.model_dump(exclude={"input", "workflow"})
            request.sent = digest(describe([values["workflow_id"], request.input, sent]), 16)
        return await self._intake.queue_with_others((values, request))

    def _prepare(
        self, caller: Caller, new: NewRun, project: str | None
    ) -> tuple[dict[str, Any], RunRequest, Built, Hooks]:
        if new.draft and new.version:
            raise ConfigError("Give a `version` or ask for the `draft`, not both.")
        pinned = self._studio.definitions.pin(
            caller, new.workflow, project=project, version=new.version, draft=new.draft
        )
        built = self._flows.of_version(pinned, new.simulate)
        line = scoped(pinned.project_id, new.simulate, new.thread)
        user = scoped(pinned.project_id, new.simulate, new.user)
        request = RunRequest(input=None, thread=line, user=user, shown_user=new.user, hash=pinned.hash)
        values = {
            "project_id": pinned.project_id,
            "workflow": pinned.workflow,
            "workflow_id": pinned.workflow_id,
            "version_id": pinned.version_id,
            "version": pinned.number,
            "simulated": new.simulate,
            "thread": new.thread,
            "line": line,
            "idempotency_key": new.idempotency_key,
        }
        request.limits = self._allowances.limits(new.budget, new.simulate)
        self._pin(caller, request, built)
        values |= _new_run_of(caller)
        return values, request, built, self._allowances.of_key(None if new.simulate else caller.key)

    def _pin(self, caller: Caller, request: RunRequest, built: Built) -> None:
        """Check that it can be run, and note what it is run with."""
        request.models = {name: agent.llm.model_id for name, agent in built.graph.agents.items()}
        request.engine = _engine()
        caps = (request.limits and request.limits.budget, caller.key and caller.key.daily_usd)
        # With workers, only they need the models' keys.
        built.graph.check_setup(keys=not self._studio.settings.temporal_address, capped=caps != (None, None))

    def retry(self, caller: Caller, run_id: str, again: Again) -> StartedRun:
        row, record = self._index.current(caller, run_id, "editor")
        with self._studio.database.read() as connection:
            request = request_of(connection, run_id, record)
        if row.fork_of and not request.edit:
            raise ConflictError("This is a command's fork. Resume it, or fork its source again.")
        values = self._successor(caller, row, request, again)
        values |= {"retry_of": run_id, "origin": row.origin or run_id, "fork_of": row.fork_of}
        return self._intake.queue(({**values, "thread": row.thread, "line": row.line}, request))[0]

    async def fork(self, caller: Caller, run_id: str, new: NewFork) -> StartedRun:
        values, request, fork = await asyncio.to_thread(self._prepare_fork, caller, run_id, new)
        _, entries = await self._studio.journal.read(run_id)
        await asyncio.to_thread(fork_entries, fork, entries)  # it refuses an edit that does not fit the step
        return await self._intake.queue_with_others((values, request))

    def _prepare_fork(
        self, caller: Caller, run_id: str, new: NewFork
    ) -> tuple[dict[str, Any], RunRequest, Fork]:
        row, record = self._index.current(caller, run_id, "editor")
        if record is None or row.status in ("queued", "running"):
            raise ConflictError("Only a run that has begun, and now waits or has ended, can be forked.")
        with self._studio.database.read() as connection:
            request = request_of(connection, run_id, record)
        # A client may send null for what it leaves out.
        result = KEEP if new.result is None else scrubbed(new.result)
        if (new.at, new.prompt, new.model, result) != (None, None, None, KEEP):
            result = fork_result(self._studio.journal, run_id, new.at, result)
        if new.model:
            if row.simulated:
                raise ConfigError("A simulation calls no model, so its fork takes none.")
            if result is not KEEP:
                raise ConfigError("A fork either replaces a step's result or changes its model, not both.")
            caller.require_allowed(new.model)
            if self._studio.journal.steps(run_id, after=(new.at or 1) - 1, limit=1)[0].kind != "model":
                raise ConfigError(f"Step {new.at} is no model call, so it has no model to change.")
        prompt, results = new.prompt and scrub(new.prompt), [] if result is KEEP else [result]
        request.edit = Edit(source=run_id, at=new.at, prompt=prompt, model=new.model, result=results)
        values = {**self._successor(caller, row, request, new), "fork_of": run_id}
        return values, request, Fork(run_id, new.at, prompt, None, result)

    def _successor(
        self, caller: Caller, row: sa.Row[Any], request: RunRequest, again: Again
    ) -> dict[str, Any]:
        require_workflow(self._studio, caller, row)
        self._allowances.renew(request, again.budget, row.simulated, self._flows.at_hand)
        if self._flows.at_hand:
            with self._flows.offered(row, request) as built:
                self._pin(caller, request, built)
        return {**{name: getattr(row, name) for name in _INHERITED}, **_new_run_of(caller)}
