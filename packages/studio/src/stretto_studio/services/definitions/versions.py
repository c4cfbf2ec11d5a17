"""Immutable versions, each found by the hash of its content."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from time import time
from typing import Any, NamedTuple

import sqlalchemy as sa

from stretto_studio.services.definitions import texts
from stretto_studio.services.definitions.documents import (
    Data,
    Entries,
    assemble,
    content_hash,
    entries_of,
    names_in,
    part,
)
from stretto_studio.services.definitions.models import Pinned
from stretto_studio.services.definitions.workspace import Workspace
from stretto_studio.services.errors import ConflictError, NotFoundError
from stretto_studio.storage.accounts import projects
from stretto_studio.storage.columns import metadata, new_id, storable
from stretto_studio.storage.definitions import agent_pins, agent_versions, workflow_versions

VERSIONS = {"agents": agent_versions, "workflows": workflow_versions}


def owner_column(section: str) -> sa.Column[Any]:
    return VERSIONS[section].c[f"{section[:-1]}_id"]


def numbered(connection: sa.Connection, section: str, owner_id: str, number: int | None) -> sa.Row[Any]:
    table = VERSIONS[section]
    query = table.select().where(owner_column(section) == owner_id, table.c.number == (number or 0))
    if (row := connection.execute(query).first()) is None:
        raise NotFoundError("version")
    return row


# Built once, since every run needs them.
_PINNED: sa.Select[Any] = sa.select(
    *(each for each in workflow_versions.c if each.name not in ("text", "layout")), projects.c.file
).join(projects)
_BY_ID = _PINNED.where(workflow_versions.c.id == sa.bindparam("id"))
_BY_NUMBER = _PINNED.where(
    workflow_versions.c.workflow_id == sa.bindparam("id"),
    workflow_versions.c.number == sa.bindparam("number"),
)


def pinned(connection: sa.Connection, version_id: str) -> Pinned:
    return _as_pinned(connection.execute(_BY_ID, {"id": version_id}).first())


def pinned_number(connection: sa.Connection, workflow_id: str, number: int) -> Pinned:
    return _as_pinned(connection.execute(_BY_NUMBER, {"id": workflow_id, "number": number}).first())


def _as_pinned(row: sa.Row[Any] | None) -> Pinned:
    if row is None:
        raise NotFoundError("version")
    owner = (row.project_id, row.workflow_id, row.name)
    return Pinned(*owner, row.id, row.number, row.hash, row.blueprint, row.agent_versions, row.file)


class _Statements(NamedTuple):
    find: sa.Select[Any]
    insert: sa.Insert
    last_number: sa.Select[Any]
    change: sa.Update


@cache
def _statements(section: str) -> _Statements:
    """Built once, since an import runs each for every agent and workflow."""
    table, owned = VERSIONS[section], owner_column(section) == sa.bindparam("owner")
    return _Statements(
        table.select().where(owned, table.c.hash == sa.bindparam("hash")),
        table.insert().returning(table),
        sa.select(sa.func.max(table.c.number)).where(owned),
        table.update().where(table.c.id == sa.bindparam("version")).returning(table),
    )


class Publisher:
    """Makes versions from one valid blueprint, `written`. They get the YAML that `like` has for `raw`."""

    def __init__(self, space: Workspace, written: Data, by: str, note: str = "") -> None:
        self._space, self._connection = space, space.connection
        self._written = entries_of(written)
        self._credit = {"created_by": storable(by), "note": storable(note)}
        self._agents: dict[str, sa.Row[Any]] = {}

    def everything(self, text: str) -> None:
        """Each agent and workflow of the blueprint, whose YAML is `text`."""
        raw = entries_of(texts.read(text))
        agents, workflows = ({row.name: row for row in self._space.rows(section)} for section in VERSIONS)
        for name in names_in(self._written, "agents"):
            self.agent(name, agents[name])
        for name in names_in(self._written, "workflows"):
            self.workflow(workflows[name], text, raw)

    def agent(self, name: str, owner: sa.Row[Any] | None = None) -> sa.Row[Any]:
        if name not in self._agents:
            owner, definition = owner or self._space.row("agents", name), self._written["agents", name]
            hash = content_hash({("", ""): definition})
            found = self._find("agents", owner, hash, lambda: {"definition": definition})
            self._agents[name] = self._make_current("agents", owner, found)
        return self._agents[name]

    def snapshot(self, owner: sa.Row[Any], text: str, raw: Entries | None = None) -> sa.Row[Any]:
        """The version with this content. If it is new, it has no number."""
        key = ("workflows", owner.name)
        content = part(self._written, key)

        def columns() -> Data:
            own = part(entries_of(texts.read(text)) if raw is None else raw, key)
            stored = {"blueprint": assemble(content), "text": texts.write(own, text)}
            return {**stored, "name": owner.name, "layout": owner.layout, "agent_versions": {}}

        return self._find("workflows", owner, content_hash(content), columns)

    def workflow(self, owner: sa.Row[Any], text: str, raw: Entries | None = None) -> sa.Row[Any]:
        version = self.snapshot(owner, text, raw)
        agents = {name: self.agent(name) for name in version.blueprint["agents"]}
        if version.number is None and agents:
            pins = [{"version_id": version.id, "agent_version_id": each.id} for each in agents.values()]
            self._connection.execute(agent_pins.insert(), pins)
        numbers = {name: each.number for name, each in agents.items()}
        return self._make_current("workflows", owner, version, agent_versions=numbers, layout=owner.layout)

    def _find(self, section: str, owner: sa.Row[Any], hash: str, columns: Callable[[], Data]) -> sa.Row[Any]:
        statements, owned = _statements(section), owner_column(section)
        if found := self._connection.execute(statements.find, {"owner": owner.id, "hash": hash}).first():
            return found
        values = {"id": new_id("ver"), "project_id": owner.project_id, owned.name: owner.id, "hash": hash}
        return self._connection.execute(statements.insert, {**values, **columns(), **self._credit}).one()

    def _make_current(
        self, section: str, owner: sa.Row[Any], version: sa.Row[Any], **more: Any
    ) -> sa.Row[Any]:
        if version.number is None:
            statements = _statements(section)
            last = self._connection.scalar(statements.last_number, {"owner": owner.id})
            values = {"number": (last or 0) + 1, "created": time(), **self._credit, **more}
            version = self._connection.execute(statements.change, {"version": version.id, **values}).one()
        state = self._space.state((section, owner.name))
        if (owner.version, owner.published) != (version.number, state):
            self._space.update(section, owner.id, version=version.number, published=state, updated=time())
        return version


def require_unpinned(connection: sa.Connection, section: str, owner: sa.Row[Any]) -> None:
    """Raises a `ConflictError` that names something which needs one of its versions."""
    versions = sa.select(VERSIONS[section].c.id).where(owner_column(section) == owner.id)
    what = f"The {section[:-1]} '{owner.name}' cannot be deleted"
    if section == "agents":
        query = sa.select(workflow_versions.c.name, workflow_versions.c.number).join(agent_pins)
        if user := connection.execute(query.where(agent_pins.c.agent_version_id.in_(versions))).first():
            raise ConflictError(f"{what}: version {user.number} of the workflow '{user.name}' pins it.")
        return
    for table in metadata.sorted_tables:
        for key in table.foreign_keys:
            ids = {"workflow_versions": versions, "workflows": [owner.id]}.get(key.column.table.name)
            if ids is not None and not key.ondelete:
                found = sa.select(*table.primary_key).where(key.parent.in_(ids)).limit(1)  # type: ignore[arg-type]
                if first := connection.scalar(found):
                    noun = table.name.partition("_")[0].removesuffix("s")
                    raise ConflictError(f"{what}: the {noun} {first} pins it. Delete what pins it first.")
