"""One run, its steps and its export."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from stretto_protocols import Message, Role, RunRecord, UnknownRunError
from stretto_studio.services.access import Caller
from stretto_studio.services.errors import ConflictError, NotFoundError
from stretto_studio.services.paging import Page
from stretto_studio.services.runs import views
from stretto_studio.services.runs.changes import FIRST_IN_LINE
from stretto_studio.services.runs.index import Index
from stretto_studio.services.runs.models import (
    Component,
    Run,
    RunExport,
    RunPins,
    RunState,
    RunStep,
    StepDetail,
)
from stretto_studio.services.runs.records import input_text
from stretto_studio.services.runs.requests import RunRequest, request_of
from stretto_studio.storage.definitions import workflow_versions
from stretto_studio.storage.runs import run_questions, runs

if TYPE_CHECKING:
    from stretto_studio.studio import Studio
    from stretto_trace import StepRecord

FIRST_STEPS = 100
#: How many steps are read at a time, and how far back a request's earlier turns are sought.
_SCAN, _LOOKBACK = 500, 5_000
_MOST_RELATED = 200
_INTERRUPTED = "The process that was executing it ended. Resume it to go on."

_ID: sa.BindParameter[str] = sa.bindparam("id")
_QUESTIONS = run_questions.select().where(run_questions.c.run_id == _ID)
_RELATED = (
    sa.select(runs.c.id, runs.c.fork_of, runs.c.project_id)
    .where((runs.c.fork_of == _ID) | (runs.c.retry_of == _ID))
    .order_by(runs.c.created)
    .limit(_MOST_RELATED)
)


class Reading:
    def __init__(self, studio: Studio, index: Index) -> None:
        self._database, self._journal, self._index = studio.database, studio.journal, index

    def state(self, caller: Caller, run_id: str) -> RunState:
        row, record = self._index.current(caller, run_id)
        with self._database.read() as connection:
            return RunState.model_validate(_state(connection, row, record))

    def get(self, caller: Caller, run_id: str) -> Run:
        row, record = self._index.current(caller, run_id)
        steps = self.steps_after(run_id, 0, FIRST_STEPS) if record else Page[RunStep](items=[])
        with self._database.read() as connection:
            data, request = _state(connection, row, record), request_of(connection, run_id, record)
            related = [
                each for each in connection.execute(_RELATED, {"id": run_id}) if each[2] == row.project_id
            ]
            in_line = row.line and row.status == "queued"
            first = connection.scalar(FIRST_IN_LINE, {"line": row.line}) if in_line else None
        data |= {
            "input": views.sendable(input_text(request.input)),
            "user": views.sendable(request.shown_user),
            "pins": _pins(row, request),
            "steps": steps.items,
            "steps_next": steps.next,
            "forks": [each.id for each in related if each.fork_of == run_id],
            "retries": [each.id for each in related if each.fork_of != run_id],
            "behind": None if first == run_id else first,
        }
        return Run.model_validate(data)

    def steps(self, caller: Caller, run_id: str, after: int = 0, limit: int = 200) -> Page[RunStep]:
        self._index.row(caller, run_id)
        return self.steps_after(run_id, after, limit)

    def steps_after(self, run_id: str, after: int, limit: int) -> Page[RunStep]:
        """For a caller who was checked."""
        found = self._records(run_id, after, limit + 1)
        more = str(found[limit - 1].seq) if len(found) > limit else None
        return Page[RunStep](items=[views.step(each) for each in found[:limit]], next=more)

    def step(self, caller: Caller, run_id: str, seq: int) -> StepDetail:
        row, record = self._index.current(caller, run_id)
        if record is None or (step := self._journal.step(run_id, seq)) is None:
            raise NotFoundError("step")
        data = views.step_data(step) | views.sendable({"input": step.input, "output": step.output})
        data["request"] = data["reply"] = None
        if step.kind == "model":
            data["request"] = [views.message(each) for each in self._request(row, record, step)]
            data["reply"] = step.output and views.message(Message.from_dict(step.output))
        return StepDetail.model_validate(data)

    def components(self, caller: Caller, run_id: str) -> Page[Component]:
        from stretto_toolkit import UIError, apply_delta

        self._index.row(caller, run_id)
        shown: dict[str, dict[str, Any]] = {}
        after = 0
        while found := self._records(run_id, after, _SCAN):
            after = found[-1].seq
            for change in filter(None, map(views.ui_change, found)):
                name = change["component_id"]
                if change["event"] == "ui_init":
                    shown[name] = change
                elif change["event"] == "ui_remove":
                    shown.pop(name, None)
                else:
                    with suppress(KeyError, UIError):  # a fork may hold changes that no longer apply
                        shown[name] = apply_delta(shown[name], change["op"], change["path"], change["value"])
        return Page(items=[Component.model_validate(each) for each in shown.values()])

    def export(self, caller: Caller, run_id: str, content: bool = False) -> RunExport:
        row, record = self._index.current(caller, run_id)
        if record is None:
            raise ConflictError("The run has not begun, so there is nothing to export.")
        with self._database.read() as connection:
            pins = _pins(row, request_of(connection, run_id, record))
        data = self._journal.export(run_id, redact=not content)
        del data["run"]["labels"]  # a command's hold the operator's paths and addresses
        return RunExport.model_validate({**views.sendable(data), "pins": pins})

    def _records(self, run_id: str, after: int, limit: int) -> list[StepRecord]:
        try:
            return self._journal.steps(run_id, after=after, limit=limit)
        except UnknownRunError:  # it has not begun
            return []

    def _request(self, row: sa.Row[Any], record: RunRecord, step: StepRecord) -> list[Message]:
        """The journal has only what was new in each call, so this joins the calls of one answer."""
        messages = [Message.from_dict(each) for each in step.input or ()]
        scope, end = step.address.rpartition("/")[0], step.seq
        while not _begins(messages) and end > max(step.seq - _LOOKBACK, 1):
            start = max(end - 1 - _SCAN, 0)
            for earlier in reversed(self._records(record.id, start, end - 1 - start)):
                is_turn = earlier.kind == "model" and earlier.output and earlier.seq < end
                if is_turn and earlier.address.rpartition("/")[0] == scope and not _begins(messages):
                    messages[:0] = map(Message.from_dict, [*(earlier.input or ()), earlier.output])
            end = start + 1
        if record.thread and record.history_length and messages and not _begins(messages):
            history = self._journal.messages(record.thread)[: record.history_length]
            messages[:0] = [*self._system(row, step), *history]
        edit = record.edit or {}
        if edit.get("prompt") is not None and edit["scope"] == f"{scope}/":
            messages[: _begins(messages)] = [Message.system(edit["prompt"])]
        return messages

    def _system(self, row: sa.Row[Any], step: StepRecord) -> list[Message]:
        """After a thread's first turn, an agent's prompt is not in the journal."""
        with self._database.read() as connection:
            blueprint = connection.scalar(
                sa.select(workflow_versions.c.blueprint).filter_by(id=row.version_id)
            )
        prompt = (blueprint or {}).get("agents", {}).get(step.path.rpartition("/")[2], {}).get("prompt")
        return [Message.system(prompt)] if prompt else []


def _begins(messages: list[Message]) -> bool:
    return bool(messages) and messages[0].role is Role.SYSTEM


def _state(connection: sa.Connection, row: sa.Row[Any], record: RunRecord | None) -> dict[str, Any]:
    asked = sorted(connection.execute(_QUESTIONS, {"id": row.id}), key=lambda each: each.asked)
    questions = [(each, views.question(each, row.workflow, row.simulated)) for each in asked]
    error = row.error
    if record and row.status in ("failed", "waiting"):
        error = _INTERRUPTED if record.status == "interrupted" else record.error
    return views.summary_data(row) | {
        "output": views.sendable(record.output) if record else None,
        "error": views.sendable(error),
        "pending": [shown for each, shown in questions if each.state == "open"],
        "answered": [shown for each, shown in questions if each.answered],
    }


def _pins(row: sa.Row[Any], request: RunRequest) -> RunPins:
    pinned = {name: getattr(request, name) for name in ("hash", "models", "limits", "engine")}
    return RunPins(version=row.version, version_id=row.version_id, **pinned)
