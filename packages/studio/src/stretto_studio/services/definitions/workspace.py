"""One project's drafts, inside one transaction."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from time import time
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from stretto_protocols import ConfigError, digest
from stretto_studio.services.access import Caller
from stretto_studio.services.definitions import texts
from stretto_studio.services.definitions.documents import (
    Entries,
    Key,
    assemble,
    content_hash,
    entries_of,
    mentions,
    names_in,
    part,
)
from stretto_studio.services.definitions.models import Json, Reference
from stretto_studio.services.definitions.offers import Grant, offers_of_files
from stretto_studio.services.definitions.trust import Rules
from stretto_studio.services.errors import ConflictError, NotFoundError
from stretto_studio.storage.accounts import projects
from stretto_studio.storage.columns import new_id
from stretto_studio.storage.definitions import agents, drafts, workflows

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

TABLES = {"agents": agents, "workflows": workflows}
_PREFIXES = {"agents": "agt", "workflows": "wf"}
_MAX_NAME, _MAX_BYTES = 100, 2_000_000
#: Each workflow's version is cut from the whole text, while other writers wait.
_MOST = {"agents": 1_000, "workflows": 200}

# Built once, since an import runs them for every agent and workflow.
_INSERTS = {name: table.insert() for name, table in TABLES.items()}
_UPDATES = {name: table.update().filter_by(id=sa.bindparam("row")) for name, table in TABLES.items()}
_BY_NAME = {
    name: table.select().filter_by(project_id=sa.bindparam("project"), name=sa.bindparam("name"))
    for name, table in TABLES.items()
}


class Workspace:
    """With `lock`, nobody else changes the project's definitions until the transaction ends."""

    def __init__(
        self, studio: Studio, connection: sa.Connection, project_id: str, lock: bool = False
    ) -> None:
        self.studio, self.connection, self.id = studio, connection, project_id
        project = connection.execute(projects.select().where(projects.c.id == project_id)).first()
        if project is None:
            raise NotFoundError("project")
        self.name: str = project.name
        self.file: str | None = project.file
        blank: Json = {"data": {}, "text": "", "grants": [], "issues": []}
        query = drafts.select().where(drafts.c.project_id == project_id)
        if lock:
            insert = studio.database.upsert(drafts).values(project_id=project_id, **blank)
            connection.execute(insert.on_conflict_do_nothing())
        row = connection.execute(query.with_for_update() if lock else query).first()
        stored = row._asdict() if row else blank
        self.entries = entries_of(stored["data"])
        if not self.entries:
            self.entries = {("", "api_version"): "stretto/v1", ("", "metadata"): {"name": project.name}}
        self.text: str = stored["text"]
        self.grants: list[Grant] = [tuple(each) for each in stored["grants"]]
        self.file_issues: list[Json] = stored["issues"]

    def require_editable(self) -> Workspace:
        if self.file:
            raise ConflictError("This project mirrors a file. Edit the file, or duplicate the project.")
        return self

    def rules(self, *, trusted: bool = True) -> Rules:
        """Without `trusted`, those for pasted text, even in a served file's project."""
        rules = self.studio.definitions.rules(self.connection, self.grants)
        return replace(rules, file=self.file) if trusted else rules

    def grant(self, caller: Caller, entries: Entries) -> None:
        """An admin who brings a served file's tool or guardrail into the project lets the project use it."""
        if caller.admin and (served := self.studio.definitions.files.projects):
            named = _named(entries) - _named(self.entries) - self.rules().offers.keys()
            found = {grant[1:]: grant for grant in offers_of_files(self.connection, served.values())}
            self.grants += [found[key] for key in sorted(named & found.keys())]

    def store(self, entries: Entries, **columns: Any) -> None:
        """Replace the drafts. New agents and workflows get rows, and those that are gone lose them."""
        data = assemble(entries)
        if len(json.dumps(data, ensure_ascii=False)) > _MAX_BYTES:
            raise ConfigError(
                f"A project's definitions hold at most {_MAX_BYTES} characters. Use a second project."
            )
        for section, table in TABLES.items():
            if not self.file and len(names_in(entries, section)) > _MOST[section]:
                raise ConfigError(
                    f"A project holds at most {_MOST[section]} {section}. Use a second project."
                )
            mine = table.c.project_id == self.id
            known = {row.name: row for row in self.connection.execute(_light(table).where(mine))}
            for name in names_in(entries, section):
                if not 0 < len(name) <= _MAX_NAME:
                    raise ConfigError(f"The name of an agent or a workflow has 1 to {_MAX_NAME} characters.")
                if (row := known.pop(name, None)) is None:
                    new = {"id": new_id(_PREFIXES[section]), "project_id": self.id, "name": name}
                    self.connection.execute(_INSERTS[section], new)
                elif row.removed or entries[section, name] != self.entries.get((section, name)):
                    self.update(section, row.id, removed=False, updated=time())
            if known:
                gone = table.c.id.in_([row.id for row in known.values()])
                change = table.update().values(removed=True) if self.file else table.delete()
                self.connection.execute(change.where(gone))
        values = {"data": data, "text": self.text, "grants": self.grants, **columns}
        self.connection.execute(drafts.update().where(drafts.c.project_id == self.id).values(values))
        self.entries = entries
        vars(self).pop("_users", None)

    def update(self, section: str, id: str, **values: Any) -> None:
        self.connection.execute(_UPDATES[section], {"row": id, **values})

    def row(self, section: str, name: str) -> sa.Row[Any]:
        return self.connection.execute(_BY_NAME[section], {"project": self.id, "name": name}).one()

    def rows(self, section: str) -> list[sa.Row[Any]]:
        table = TABLES[section]
        query = table.select().where(table.c.project_id == self.id, ~table.c.removed)
        return list(self.connection.execute(query.order_by(table.c.name)))

    def view(self, workflow: sa.Row[Any]) -> Entries:
        """What a workflow's draft shows: what it uses, and what was saved with it but is not wired yet."""
        return part(self.entries, ("workflows", workflow.name), *map(tuple, workflow.entries))

    def yaml(self, workflow: sa.Row[Any]) -> str:
        if workflow.removed:
            raise ConflictError(f"The file no longer has '{workflow.name}'. Only its versions are left.")
        return texts.write(self.view(workflow), workflow.text or self.text)

    def whole(self) -> str:
        """All drafts. Without an imported text, the workflow that has the most of them lends its own."""
        saved = [row.text for row in sorted(self.rows("workflows"), key=lambda row: -len(row.entries))]
        return texts.write(self.entries, next(filter(None, [self.text, *saved]), ""))

    def revision(self, workflow: sa.Row[Any]) -> str:
        parts = [content_hash(self.view(workflow)), workflow.text or self.text, workflow.layout]
        return digest(json.dumps(parts), 8)

    def state(self, key: Key) -> str:
        """A digest of all that a version of this agent or workflow would hold."""
        return content_hash(
            part(self.entries, key) if key[0] == "workflows" else {key: self.entries.get(key)}
        )

    def used_by(self, key: Key) -> list[Reference]:
        return self._users.get(key, [])

    @cached_property
    def _users(self) -> dict[Key, list[Reference]]:
        users = defaultdict(list)
        query = _light(workflows).where(workflows.c.project_id == self.id).order_by(workflows.c.name)
        for row in self.connection.execute(query):
            for key in mentions(self.entries, ("workflows", row.name)):
                users[key].append(Reference(id=row.id, name=row.name))
        return users


def _light(table: sa.Table) -> sa.Select[Any]:
    return sa.select(table.c.id, table.c.name, table.c.removed)


def _named(entries: Entries) -> set[Key]:
    keys = [*entries, *(key for each in entries for key in mentions(entries, each))]
    return {key for key in keys if key[0] in ("tools", "guardrails")}
