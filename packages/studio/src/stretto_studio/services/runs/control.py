"""What people do to a run that exists: answer, cancel, resume and delete."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from time import time
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from stretto_protocols import KEEP, AnswerError, Question, RunBusyError, RunRecord
from stretto_studio.services.access import Caller
from stretto_studio.services.errors import ConflictError, NotFoundError
from stretto_studio.services.runs import views
from stretto_studio.services.runs.changes import Change, tries_at
from stretto_studio.services.runs.decisions import decide, open_question
from stretto_studio.services.runs.flows import Built, Flows
from stretto_studio.services.runs.index import Index
from stretto_studio.services.runs.limits import Allowances
from stretto_studio.services.runs.models import Again, Answer, RunSummary
from stretto_studio.services.runs.requests import RunRequest, request_of, scrubbed
from stretto_studio.services.runs.starting import require_workflow
from stretto_studio.storage.runs import ACTIVE, run_questions, run_requests, runs

if TYPE_CHECKING:
    from stretto_studio.studio import Studio


class Control:
    def __init__(self, studio: Studio, index: Index, flows: Flows, allowances: Allowances) -> None:
        self._studio, self._database, self._journal = studio, studio.database, studio.journal
        self._index, self._flows, self._allowances = index, flows, allowances

    def answer(self, caller: Caller, run_id: str, answers: Sequence[Answer]) -> RunSummary:
        row, record = self._index.current(caller, run_id, "editor")
        if record is None:
            raise ConflictError(f"Run {run_id} waits for nothing: it is {row.status}.")
        given: dict[str, Any] = {}
        edits = []
        for answer in answers:
            question = self._open_question(row, record, answer.question)
            if question.id in given:
                raise AnswerError(f"There are two answers to question {question.id}.")
            takes_null = "value" in answer.model_fields_set and answer.decision is None
            value = answer.value if answer.value is not None or takes_null else KEEP
            data = decide(
                question, answer.decision, arguments=answer.arguments, reason=answer.reason, value=value
            )
            given[question.id] = (answer.decision, scrubbed(data))
            edits += [(question, answer.arguments)] if answer.arguments else []
        self._check(row, record, self._request(row, record), edits)
        with self._index.changing() as change:
            row, _ = self._index.refresh(change, run_id)
            for question_id, (decision, data) in given.items():
                still_open = run_questions.update().filter_by(run_id=run_id, id=question_id, state="open")
                by = {"decision": decision, "answered_by": caller.name, "answered": time()}
                answering = still_open.values(state="answered", answer=data, **by)
                if row.cancelling or not change.connection.execute(answering).rowcount:
                    raise ConflictError(f"Question {question_id} was answered or closed a moment ago.")
            return self._go_on(change, caller, row)

    def _check(
        self,
        row: sa.Row[Any],
        record: RunRecord | None,
        request: RunRequest,
        edits: Sequence[tuple[Question, dict[str, Any]]] = (),
    ) -> None:
        """That the server can go on with the run, and that changed arguments fit their tools."""
        if self._flows.at_hand and (edits or request.launch or not row.version_id):
            with self._flows.offered(row, request, record) as built:
                for question, arguments in edits:
                    _check_arguments(built, question, arguments)

    def _open_question(self, row: sa.Row[Any], record: RunRecord, question_id: str | None) -> Question:
        """The record still has those whose answers are on their way to it."""
        answered = sa.select(run_questions.c.id, run_questions.c.answered_by).filter_by(run_id=row.id)
        with self._database.read() as connection:
            by = dict(connection.execute(answered.where(run_questions.c.answered.is_not(None))).all())
        if question_id in by:
            raise ConflictError(f"Question {question_id} was already answered by {by[question_id]}.")
        if not (pending := [question for question in record.pending if question.id not in by]):
            raise ConflictError(f"Run {row.id} waits for nothing: it is {row.status}.")
        return open_question(replace(record, pending=pending), question_id)

    def resume(self, caller: Caller, run_id: str, again: Again) -> RunSummary:
        row, record = self._index.current(caller, run_id, "editor")
        request = self._request(row, record)
        require_workflow(self._studio, caller, row)
        self._check(row, record, request)
        self._allowances.renew(request, again.budget, row.simulated, self._flows.at_hand)
        with self._index.changing() as change:
            row, record = self._index.refresh(change, run_id)
            if row.status not in ("failed", "cancelled"):
                raise ConflictError(
                    f"Only a failed or cancelled run can be resumed, and this is {row.status}."
                )
            if (last := change.connection.execute(tries_at(row.origin or run_id)).all()[-1]).id != run_id:
                # It knows nothing of what that one did, and could do it again.
                raise ConflictError(f"This run was retried. Resume or retry the latest try, {last.id}.")
            data = {"data": request.model_dump()}
            saving = self._database.upsert(run_requests).values(run_id=run_id, **data)
            change.connection.execute(saving.on_conflict_do_update(index_elements=["run_id"], set_=data))
            queued = {"status": "queued", "error": None, "ended": None, "turn": change.revision + 1}
            return self._go_on(change, caller, row, resumes=record and record.updated, **queued)

    def _go_on(self, change: Change, caller: Caller, row: sa.Row[Any], **values: Any) -> RunSummary:
        if row.key_id and not self._studio.keys.with_id(row.key_id):
            values["key_id"] = caller.key and caller.key.id
        change.update(row.id, managed=True, **values)
        change.submit(row.id)
        return views.summary(self._index.refresh(change, row.id)[0])

    def _request(self, row: sa.Row[Any], record: RunRecord | None) -> RunRequest:
        with self._database.read() as connection:
            return request_of(connection, row.id, record)

    def cancel(self, caller: Caller, run_id: str) -> RunSummary:
        """A run that is being executed has `cancelling` set until its executor has stopped."""
        self._index.row(caller, run_id, "editor")
        with self._index.changing() as change:
            row, record = self._index.refresh(change, run_id)
            if row.status == "cancelled":
                return views.summary(row)
            if row.status not in ACTIVE and not (record and record.status == "interrupted"):
                raise ConflictError(f"Run {run_id} has {row.status}, so there is nothing to cancel.")
            if record is None or not self._cancel_unheld(run_id):
                # One that has only just paused is still held for a moment.
                if not row.managed and row.status != "waiting":
                    raise ConflictError(
                        "The command or the call that started this run is executing it. Stop that."
                    )
                change.update(run_id, cancelling=True)
                change.submit(run_id)  # in case its executor, or this process, dies first
            row, _ = self._index.refresh(change, run_id)
        return views.summary(row if record else self._index.end_if_unstarted(run_id))

    def _cancel_unheld(self, run_id: str) -> bool:
        with suppress(RunBusyError):
            return bool(self._journal.cancel(run_id))
        return False

    def delete(self, caller: Caller, run_id: str) -> None:
        self._index.current(caller, run_id, "editor")
        self._index.catch_up()  # with its forks and retries
        with self._index.changing() as change:
            if (row := change.row(run_id)) is None:
                raise NotFoundError("run")
            if row.evaluation_id:
                raise ConflictError("This run belongs to an evaluation. Delete that.")
            doomed = [row]
            for each in doomed:
                forks = runs.select().filter_by(fork_of=each.id, project_id=row.project_id)
                doomed += change.connection.execute(forks)
                if each.status in ("queued", "running"):
                    raise ConflictError(f"Run {each.id} is {each.status}. Cancel it first.")
            unstarted = (runs.c.status == "queued") & runs.c.mirrored.is_(None)
            if retry := change.connection.scalar(tries_at(row.origin or run_id).where(unstarted)):
                raise ConflictError(
                    f"The retry {retry} is queued, and has to know what this run did. Cancel it first."
                )
            self._journal.delete(run_id, compact=False)
            for each in doomed:
                change.remove(each)


def _check_arguments(built: Built, question: Question, edits: dict[str, Any]) -> None:
    agent = built.graph.agents.get(question.path.rpartition("/")[0].rpartition("/")[2])
    for tool in agent.tools if agent else ():
        if tool.spec.name == question.tool:
            try:
                tool.validate({**(question.arguments or {}), **edits})
            except ValueError as error:
                raise AnswerError(f"The changed arguments do not fit {question.tool}: {error}") from None
