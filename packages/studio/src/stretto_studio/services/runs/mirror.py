"""Copies the journal's records into the index: status, questions, agents and spending."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import sqlalchemy as sa

from stretto_protocols import RunRecord, UnknownRunError, describe
from stretto_studio.gateway.keys import KEY_LABEL
from stretto_studio.launch import LABEL
from stretto_studio.services.runs.changes import Change, titled
from stretto_studio.services.runs.records import EVALUATION_LABEL, PROJECT_LABEL, label, mode_of
from stretto_studio.services.runs.spending import AMOUNTS, INTERVALS
from stretto_studio.storage.accounts import DEFAULT_PROJECT, projects
from stretto_studio.storage.columns import storable
from stretto_studio.storage.database import upsert
from stretto_studio.storage.definitions import workflows
from stretto_studio.storage.runs import ACTIVE, run_agents, run_questions, runs, spend

_NAME_CHARS = 200
#: Of one call. A model's server can claim any number, and the sums have 64 bits.
_MOST_TOKENS = 2**32
_SUMS = (*AMOUNTS, "step_count")
_MIRRORED = ("status", "mirrored", "started", "error", "ended", "managed", "cancelling", "counted", *_SUMS)
_IDS: sa.BindParameter[str] = sa.bindparam("ids", expanding=True)
_ROWS = runs.select().where(runs.c.id.in_(_IDS))
_QUESTIONS = sa.select(run_questions.c.run_id, run_questions.c.id, run_questions.c.state).where(
    run_questions.c.run_id.in_(_IDS)
)


def _name(text: str) -> str:
    return storable(text[:_NAME_CHARS])


def status_of(row: sa.Row[Any], record: RunRecord, answered: bool) -> str:
    """The journal's status, unless the run has since been given a reason to go on."""
    if record.status == "interrupted":
        return "running" if row.managed else "failed"
    if record.status == "waiting":
        return "queued" if answered else "waiting"
    if record.status in ("failed", "cancelled") and record.updated == row.resumes:
        return "queued"
    return record.status


class Mirror:
    """Its records must be read inside the `Change`. Then an older one never follows a newer."""

    def __init__(self, change: Change, count_running: bool = True) -> None:
        self._count_running = count_running
        self._changed: dict[str, dict[str, Any]] = {}
        self._freed_lines: set[str] = set()
        self._change, self._studio, self._execute = change, change.studio, change.connection.execute
        self._spent: defaultdict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)
        self._agents: dict[tuple[str, str], dict[str, Any]] = {}

    def apply(self, records: Mapping[str, RunRecord | None]) -> None:
        """`None` stands for a run that was deleted."""
        ids = {"ids": [run_id for run_id in records if storable(run_id) == run_id]}
        rows = {row.id: row for row in self._execute(_ROWS, ids)}
        states: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for run_id, question_id, state in self._execute(_QUESTIONS, ids):
            states[run_id][question_id] = state
        for run_id in ids["ids"]:
            record, row = records[run_id], rows.get(run_id)
            if row and record and row.started not in (None, record.created):
                self._change.remove(row)  # it was deleted, and its id used again
                row, states[run_id] = None, {}
            if record is None:
                if row:
                    self._change.remove(row)
            elif row := row or self._adopt(record):
                self._update(row, record, states[run_id])
        self._change.update_all(self._changed)
        for line in self._freed_lines:
            self._change.pass_turn(line)
        self._save_sums()

    def _adopt(self, record: RunRecord) -> sa.Row[Any] | None:
        """A run that did not come through the API."""
        launch, evaluation = label(record, LABEL, dict), _name(label(record, EVALUATION_LABEL, str)) or None
        key_id = _name(label(record, KEY_LABEL, str)) or None
        project_id = _name(label(record, PROJECT_LABEL, str))
        if not project_id:
            file = launch.get("file")
            project_id = (file and self._studio.definitions.project_of_file(file)) or DEFAULT_PROJECT
        if not self._execute(sa.select(projects.c.id).where(projects.c.id == project_id)).first():
            return None  # what a deleted project left behind is nobody else's
        name, simulated = _name(record.name), mode_of(record) != "real"
        named = sa.select(workflows.c.id).filter_by(project_id=project_id, name=name)
        of_project = evaluation or (launch and project_id != DEFAULT_PROJECT)
        key = key_id and self._studio.keys.with_id(key_id)
        thread = record.thread and _name(record.thread.removeprefix("simulated:" if simulated else ""))
        self._change.insert(
            {
                "id": record.id,
                "project_id": project_id,
                "evaluation_id": evaluation,
                "workflow": name,
                "workflow_id": self._execute(named).scalar() if of_project else None,
                "source": "evaluation" if evaluation else _source(record, launch, key_id),
                "simulated": simulated,
                "thread": thread,
                "fork_of": record.parent and storable(record.parent),
                "key_id": None if record.parent else key_id,
                "created_by": key.name if key and not record.parent else None,
                "status": "running",
                "created": record.created,
                **titled(record.input),
            }
        )
        if launch and project_id != DEFAULT_PROJECT:
            self._change.unpinned[record.id] = record.labels
        return self._change.row(record.id)

    def _update(self, row: sa.Row[Any], record: RunRecord, states: dict[str, str]) -> None:
        if (row.status, row.mirrored) == ("cancelled", None) and record.status in ("running", "interrupted"):
            return  # its executor took it as it was cancelled, and gives it up
        answered = any(states.get(question.id) == "answered" for question in record.pending)
        status = status_of(row, record, answered)
        stored = {name: getattr(row, name) for name in _MIRRORED}
        values = {**stored, "status": status, "mirrored": record.updated, "started": record.created}
        values |= {"error": None, "ended": None if status in ACTIVE else record.updated}
        if self._count_running or status != "running":
            values |= self._count_steps(row)
        if status not in ("queued", "running"):
            values["managed"] = False
        if status not in ACTIVE:
            values["cancelling"] = False
        if not row.evaluation_id:
            self._update_questions(row, record, states)
        if values != stored:
            self._changed[row.id] = values
            if row.line and status not in ACTIVE:
                self._freed_lines.add(row.line)

    def _update_questions(self, row: sa.Row[Any], record: RunRecord, states: dict[str, str]) -> None:
        pending = {question.id: question for question in record.pending}
        ours = run_questions.c.run_id == row.id
        if over := [id for id, state in states.items() if state != "closed" and id not in pending]:
            closing = run_questions.update().where(ours, run_questions.c.id.in_(over))
            self._execute(closing.values(state="closed", answer=None))
        if again := [id for id in pending if states.get(id) == "closed"]:
            self._execute(run_questions.delete().where(ours, run_questions.c.id.in_(again)))
        shared = {"run_id": row.id, "project_id": row.project_id, "state": "open", "asked": record.updated}
        if new := [id for id in pending if states.get(id, "closed") == "closed"]:
            self._execute(
                run_questions.insert(),
                [{**shared, "id": id, "question": _strict_json(pending[id])} for id in new],
            )

    def _count_steps(self, row: sa.Row[Any]) -> dict[str, Any]:
        steps = []
        with suppress(UnknownRunError):  # its deletion is on the way
            steps = self._studio.journal.steps(row.id, after=row.counted, content=False)
        if not steps:
            return {}
        sums = Counter({name: getattr(row, name) for name in _SUMS})
        for step in steps:
            sums["step_count"] += step.status != "started"
            if step.kind != "model":
                continue
            agent = _name(step.path.rpartition("/")[2])
            self._agents[row.id, agent] = {"shelf": row.shelf, "created": row.created}
            if step.status == "started" or not (usage := step.usage):
                continue
            unpriced = usage.calls if usage.cost is None else 0
            tokens = (min(each, _MOST_TOKENS) for each in (usage.input_tokens, usage.output_tokens))
            used = (usage.calls, *tokens, unpriced, usage.cost or 0.0)
            amounts: dict[str, Any] = dict(zip(AMOUNTS, used, strict=True))
            sums.update(amounts)
            for seconds in () if row.simulated else INTERVALS.values():
                start = int(step.started) // seconds * seconds
                self._spent[row.project_id, seconds, start, row.workflow, agent, _name(step.name)].update(
                    amounts
                )
        return {**sums, "counted": steps[-1].seq}

    def _save_sums(self) -> None:
        add_agents, add_spend = _adding(self._studio.database.shared)
        if self._agents:
            rows = [{"run_id": id, "agent": agent, **rest} for (id, agent), rest in self._agents.items()]
            self._execute(add_agents, rows)
        if self._spent:
            names = spend.primary_key.columns.keys()
            rows = [{**dict(zip(names, key, strict=True)), **sums} for key, sums in self._spent.items()]
            self._execute(add_spend, rows)


@cache
def _adding(shared: bool) -> tuple[sa.Insert, sa.Insert]:
    new = upsert(spend, shared)
    added = {name: spend.c[name] + new.excluded[name] for name in AMOUNTS}
    return (
        upsert(run_agents, shared).on_conflict_do_nothing(),
        new.on_conflict_do_update(index_elements=spend.primary_key, set_=added),
    )


def _strict_json(value: Any) -> Any:
    """A model can give NaN as an argument, which PostgreSQL refuses."""
    return json.loads(describe(value), parse_constant=str)


def _source(record: RunRecord, launch: dict[str, Any], key_id: str | None) -> str:
    return "library" if not launch else "gateway" if key_id and not record.parent else "cli"
