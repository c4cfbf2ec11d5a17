"""Agents: who answers. Any number of a project's workflows can use one."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from stretto_studio.services.access import Caller
from stretto_studio.services.definitions import editing, texts
from stretto_studio.services.definitions.documents import (
    Data,
    assemble,
    listed,
    mapping,
    mentions,
    part,
    same,
)
from stretto_studio.services.definitions.models import (
    Agent,
    AgentDraft,
    AgentDraftChange,
    AgentVersion,
    Export,
    NewAgent,
    Publication,
    Restoration,
)
from stretto_studio.services.definitions.named import Named, version_fields
from stretto_studio.services.definitions.trust import Checked, check, issues_of
from stretto_studio.services.definitions.versions import Publisher, numbered
from stretto_studio.services.definitions.workspace import Workspace


class Agents(Named[Agent, AgentVersion]):
    section = "agents"
    _version = AgentVersion.model_validate

    def _describe(self, space: Workspace, name: str, common: Data) -> Agent:
        entry, models = mapping(space.entries.get(("agents", name))), self._studio.definitions.models
        own = {key: str(entry.get(key) or "") for key in ("description", "prompt", "provider")}
        lists = {key: [str(each) for each in listed(entry.get(key))] for key in ("tools", "guardrails")}
        bound = mapping(space.entries.get(("providers", own["provider"]))).get("model")
        model = models.forced or (bound if own["provider"] else models.default)
        return Agent.model_validate(
            {**common, **own, **lists, "model": str(model or ""), "definition": entry}
        )

    def create(self, caller: Caller, new: NewAgent, project: str | None = None) -> Agent:
        with self._creating(caller, project, new.name) as space:
            return self._add(space, caller, new.name, new.definition, strict=True)

    def duplicate(self, caller: Caller, id: str, name: str | None) -> Agent:
        with self._editing(caller, id) as (space, row):
            name = name or editing.free_name(space.entries, f"{row.name[:80]}_copy")
            editing.require_free(space, name)
            return self._add(space, caller, name, space.entries["agents", row.name], strict=False)

    def _add(self, space: Workspace, caller: Caller, name: str, definition: Any, strict: bool) -> Agent:
        _store(space, caller, name, definition)
        checked = _check(space, name)
        if strict or checked.spec:
            checked.require()
            Publisher(space, checked.written, caller.name, "Created.").agent(name)
        return self.shown(space, space.row("agents", name))

    def draft(self, caller: Caller, id: str) -> AgentDraft:
        with self.reading(caller, id) as (space, row):
            return _draft(space, row)

    def save(self, caller: Caller, id: str, change: AgentDraftChange) -> AgentDraft:
        with self._editing(caller, id) as (space, row):
            if not same(change.definition, space.entries["agents", row.name]):
                _require_revision(space, row, change.revision)
                _store(space, caller, row.name, change.definition)
            return _draft(space, row)

    def publish(self, caller: Caller, id: str, publication: Publication) -> AgentVersion:
        """Workflows keep the version that they pin until they are published again."""
        with self._editing(caller, id) as (space, row):
            _require_revision(space, row, publication.revision)
            checked = _check(space, row.name)
            checked.require()
            made = Publisher(space, checked.written, caller.name, publication.note).agent(row.name)
            return self._version(version_fields(made, made.number))

    def version(self, caller: Caller, id: str, number: int) -> AgentVersion:
        with self.reading(caller, id) as (space, row):
            return self._version(
                version_fields(numbered(space.connection, "agents", id, number), row.version)
            )

    def restore(self, caller: Caller, id: str, number: int, restoration: Restoration) -> AgentDraft:
        with self._editing(caller, id) as (space, row):
            _require_revision(space, row, restoration.revision)
            definition = numbered(space.connection, "agents", id, number).definition
            space.store(space.entries | {("agents", row.name): definition})
            return _draft(space, row)

    def export(self, caller: Caller, id: str) -> Export:
        """A blueprint with its draft and what that uses, and no workflow."""
        with self.reading(caller, id) as (space, row):
            text = texts.write(part(space.entries, ("agents", row.name)), space.text)
            return Export(filename=texts.filename(row.name), yaml=text)


def _store(space: Workspace, caller: Caller, name: str, definition: Any) -> None:
    entry = {("agents", name): definition}
    texts.tree(json.dumps(assemble(entry)))  # within a blueprint's limits, or no draft could show it
    space.grant(caller, entry)
    space.store(space.entries | entry)


def _check(space: Workspace, name: str) -> Checked:
    entries = part(space.entries, ("agents", name))
    if any(key[0] == "providers" and key not in entries for key in mentions(entries, ("agents", name))):
        entries |= {
            key: each for key, each in space.entries.items() if key[0] == "providers"
        }  # to suggest one
    checked = check(json.dumps(assemble(entries)), space.rules())
    checked.issues = [replace(issue, line=0, column=0) for issue in checked.issues]
    return checked


def _draft(space: Workspace, row: sa.Row[Any]) -> AgentDraft:
    key = ("agents", row.name)
    issues = issues_of(_check(space, row.name).issues)
    return AgentDraft(definition=mapping(space.entries.get(key)), revision=space.state(key), issues=issues)


def _require_revision(space: Workspace, row: sa.Row[Any], revision: str | None) -> None:
    if revision not in (None, space.state(("agents", row.name))):
        raise editing.StaleDraftError
