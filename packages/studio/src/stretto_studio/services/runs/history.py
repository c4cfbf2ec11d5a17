"""Lists of runs, questions and threads. Each walks an index, so that a long history costs no more."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from stretto_protocols import ConfigError
from stretto_studio.services.access import Caller
from stretto_studio.services.paging import FIRST_PAGE, Page, Paging, paginate
from stretto_studio.services.runs import views
from stretto_studio.services.runs.changes import searchable, shelf_of
from stretto_studio.services.runs.index import Index
from stretto_studio.services.runs.models import RunFilter, RunQuestion, RunSummary, Thread
from stretto_studio.storage.accounts import projects
from stretto_studio.storage.definitions import workflow_versions, workflows
from stretto_studio.storage.runs import run_agents, run_questions, runs, threads

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

#: A search with fewer matches sorts them. One with more soon meets a page of them in the history.
_FEW = 300


class History:
    def __init__(self, studio: Studio, index: Index) -> None:
        self._database, self._index = studio.database, index

    def list(self, caller: Caller, wanted: RunFilter, paging: Paging = FIRST_PAGE) -> Page[RunSummary]:
        self._index.catch_up_if_near()
        order = (runs.c.created, runs.c.id)
        seen = sa.select(projects.c.id).where(caller.sees(projects.c.id, wanted.project))
        with self._database.read() as connection:
            conditions = _conditions(connection, wanted)
            walks = [
                walk
                for project_id in connection.scalars(seen).all()
                for walk in _walks(connection, shelf_of(project_id, wanted.evaluation), wanted, conditions)
            ]
            # An index gives one project's runs of one status in order, and their first pages are merged.
            longer = paging.model_copy(update={"limit": paging.limit + 1})
            found = [
                key
                for walk in walks
                for key in paginate(connection, walk, [*walk.selected_columns], longer, tuple).items
            ]
            newest = [run_id for _, run_id in sorted(found, reverse=True)[: longer.limit]]
            page = paging.model_copy(update={"cursor": None})
            return paginate(
                connection, runs.select().where(runs.c.id.in_(newest)), order, page, views.summary
            )

    def questions(
        self, caller: Caller, project: str | None = None, paging: Paging = FIRST_PAGE
    ) -> Page[RunQuestion]:
        self._index.catch_up_if_near()
        asked = run_questions.c
        query = sa.select(run_questions, runs.c.workflow, runs.c.simulated).join_from(run_questions, runs)
        query = query.where(asked.state == "open", caller.sees(asked.project_id, project))
        with self._database.read() as connection:
            return paginate(
                connection,
                query,
                (asked.asked, asked.run_id, asked.id),
                paging,
                lambda row: views.question(row, row.workflow, row.simulated),
                descending=False,
            )

    def threads(
        self,
        caller: Caller,
        project: str | None = None,
        workflow: str | None = None,
        simulated: bool | None = None,
        paging: Paging = FIRST_PAGE,
    ) -> Page[Thread]:
        query = threads.select().where(
            caller.sees(threads.c.project_id, project), threads.c.title.is_not(None)
        )
        if workflow is not None:
            query = query.where((threads.c.workflow_id == workflow) | (threads.c.workflow == workflow))
        if simulated is not None:
            query = query.where(threads.c.simulated == simulated)
        with self._database.read() as connection:
            order = (threads.c.updated, threads.c.run_id)
            return paginate(connection, query, order, paging, Thread.model_validate)


def _conditions(connection: sa.Connection, wanted: RunFilter) -> list[sa.ColumnElement[bool]]:
    equal = {"thread": wanted.thread, "source": wanted.source, "simulated": wanted.simulated}
    equal["version_id"] = wanted.version
    if wanted.workflow is not None:
        is_id = connection.scalar(sa.select(workflows.c.id).filter_by(id=wanted.workflow))
        equal["workflow_id" if is_id else "workflow"] = wanted.workflow
    conditions: list[sa.ColumnElement[bool]] = []
    if wanted.version and wanted.version.isdecimal():
        if wanted.workflow is None:
            raise ConfigError("A version's number needs a `workflow`. Without one, give the version's id.")
        named = sa.select(workflow_versions.c.id).join_from(workflow_versions, workflows)
        named = named.where((workflows.c.id == wanted.workflow) | (workflows.c.name == wanted.workflow))
        numbered = named.where(workflow_versions.c.number == min(int(wanted.version), 2**31 - 1))
        equal = {name: equal[name] for name in ("thread", "source", "simulated")}
        conditions.append(runs.c.version_id.in_(connection.scalars(numbered).all()))
    return conditions + [runs.c[name] == value for name, value in equal.items() if value is not None]


def _walks(
    connection: sa.Connection, shelf: str, wanted: RunFilter, conditions: list[sa.ColumnElement[bool]]
) -> list[sa.Select[Any]]:
    """Queries for the `created` and the id of the runs that match."""
    query, table = sa.select(runs.c.created, runs.c.id), runs
    if wanted.agent is not None:
        query, table = sa.select(run_agents.c.created, run_agents.c.run_id), run_agents
        query = query.join_from(run_agents, runs).where(run_agents.c.agent == wanted.agent)
    query = query.where(*conditions)
    if wanted.since:
        query = query.where(table.c.created >= wanted.since.timestamp())
    if wanted.until:
        query = query.where(table.c.created < wanted.until.timestamp())
    if wanted.q and (few := _few_matches(connection, shelf, wanted.q)) is not None:
        query = query.where(runs.c.id.in_(few))
    else:
        query = query.where(table.c.shelf == shelf)
        if wanted.q:
            text = searchable(wanted.q)
            by_text = sa.func.substr(runs.c.search, 1, len(text), type_=sa.LargeBinary) == text
            query = query.where(by_text | (sa.func.substr(runs.c.id, 1, len(wanted.q)) == wanted.q))
    return [query.where(runs.c.status == status) for status in set(wanted.status)] or [query]


def _few_matches(connection: sa.Connection, shelf: str, q: str) -> list[str] | None:
    text = searchable(q)
    titled = sa.select(runs.c.id).where(runs.c.shelf == shelf, runs.c.search.between(text, text + b"\xff"))
    found = list(connection.scalars(titled.order_by(runs.c.search).limit(_FEW)))
    following = sa.select(runs.c.id, runs.c.shelf).where(runs.c.id >= q).order_by(runs.c.id).limit(_FEW)
    named = [row for row in connection.execute(following) if row.id.startswith(q)]
    return (
        None if _FEW in (len(found), len(named)) else found + [row.id for row in named if row.shelf == shelf]
    )
