"""Workflows: how agents work together."""

from __future__ import annotations

import json
from typing import Any

import sqlalchemy as sa

from stretto_protocols import ConfigError
from stretto_studio.services.access import Caller
from stretto_studio.services.definitions import editing, texts
from stretto_studio.services.definitions.documents import (
    SHARED,
    Data,
    Entries,
    entries_of,
    mapping,
    names_in,
    part,
    reach,
    renamed,
    same,
)
from stretto_studio.services.definitions.models import (
    Draft,
    DraftChange,
    Export,
    NewWorkflow,
    Publication,
    Restoration,
    Workflow,
    WorkflowVersion,
    WorkflowVersionDetail,
)
from stretto_studio.services.definitions.named import Named, version_fields
from stretto_studio.services.definitions.starters import starter
from stretto_studio.services.definitions.transfer import merge
from stretto_studio.services.definitions.trust import Rules, check, issues_of
from stretto_studio.services.definitions.versions import Publisher, numbered
from stretto_studio.services.definitions.workspace import Workspace
from stretto_studio.services.errors import ConflictError, NotFoundError
from stretto_studio.storage.definitions import workflow_versions

_MAX_LAYOUT = 500_000


def input_schema(entries: Entries, name: str) -> Data | None:
    return mapping(mapping(entries.get(("contracts", name))).get("input")) or None


class Workflows(Named[Workflow, WorkflowVersion]):
    section = "workflows"
    _version = WorkflowVersion.model_validate

    def _describe(self, space: Workspace, name: str, common: Data) -> Workflow:
        key = ("workflows", name)
        own = {
            "pattern": str(mapping(space.entries.get(key)).get("pattern") or ""),
            "agents": sorted(names_in(reach(space.entries, [key]), "agents")),
            "input_schema": input_schema(space.entries, name),
        }
        return Workflow.model_validate(common | own)

    def create(self, caller: Caller, new: NewWorkflow, project: str | None = None) -> Workflow:
        """It has a version 1 at once."""
        with self._creating(caller, project, new.name) as space:
            text = new.yaml or ""
            if new.yaml is None:
                space.store(space.entries | starter(space.entries, new.name, new.pattern))
            else:
                given = entries_of(texts.read(text))
                names = names_in(given, "workflows")
                if new.name not in names:
                    if len(names) != 1:
                        raise ConfigError(f"The YAML must define the workflow '{new.name}', or only one.")
                    given = renamed(given, old := ("workflows", names[0]), new.name)
                    text = texts.with_key_renamed(text, old, new.name)
                merge(space, caller, given, replace=False)
                text = texts.write(part(space.entries, *given), text)
            self._start(space, caller, new.name, text, {}, strict=True)
            return self.shown(space, space.row("workflows", new.name))

    def duplicate(self, caller: Caller, id: str, name: str | None) -> Workflow:
        """Of its draft. The two share their agents."""
        with self._editing(caller, id) as (space, row):
            name = name or editing.free_name(space.entries, f"{row.name[:80]}_copy")
            editing.require_free(space, name)
            old, text = ("workflows", row.name), space.yaml(row)
            space.store(renamed(space.view(row), old, name) | space.entries)
            self._start(
                space, caller, name, texts.with_key_renamed(text, old, name), row.layout, strict=False
            )
            return self.shown(space, space.row("workflows", name))

    def _start(
        self, space: Workspace, caller: Caller, name: str, text: str, layout: Data, strict: bool
    ) -> None:
        shown = list(entries_of(texts.read(text))) if text else []
        space.update("workflows", space.row("workflows", name).id, text=text, entries=shown, layout=layout)
        row = space.row("workflows", name)
        checked = check(text := space.yaml(row), space.rules())
        if strict or checked.spec:
            checked.require()
            Publisher(space, checked.written, caller.name, "Created.").workflow(row, text)

    def draft(self, caller: Caller, id: str) -> Draft:
        with self.reading(caller, id) as (space, row):
            return _draft(space, row)

    def save(self, caller: Caller, id: str, change: DraftChange) -> Draft:
        """A draft with errors is saved too, if it parses."""
        if len(json.dumps(change.layout)) > _MAX_LAYOUT:
            raise ConfigError(f"A layout has at most {_MAX_LAYOUT} characters of JSON.")
        with self._editing(caller, id) as (space, row):
            layout = row.layout if change.layout is None else change.layout
            if (change.yaml, layout) != (space.yaml(row), row.layout):  # a repeated request is no conflict
                _require_revision(space, row, change.revision)
                editing.save(space, caller, row, change.yaml)
                space.update("workflows", id, layout=layout)
            draft, rules = _unchecked(space, space.row("workflows", row.name)), space.rules()
        return _checked(draft, rules)  # with the lock given back

    def publish(self, caller: Caller, id: str, publication: Publication) -> WorkflowVersion:
        """With its agents' drafts. Content that has a version already makes that one current."""
        with self._editing(caller, id) as (space, row):
            _require_revision(space, row, publication.revision)
            checked = check(text := space.yaml(row), space.rules())
            checked.require()
            made = Publisher(space, checked.written, caller.name, publication.note).workflow(row, text)
            return self._version(version_fields(made, made.number))

    def version(self, caller: Caller, id: str, number: int) -> WorkflowVersionDetail:
        with self.reading(caller, id) as (space, row):
            found = numbered(space.connection, "workflows", id, number)
            return WorkflowVersionDetail.model_validate(
                version_fields(found, row.version) | {"yaml": found.text}
            )

    def restore(self, caller: Caller, id: str, number: int, restoration: Restoration) -> Draft:
        """Into the draft, agents included. The current version stays until that is published."""
        with self._editing(caller, id) as (space, row):
            _require_revision(space, row, restoration.revision)
            found = numbered(space.connection, "workflows", id, number)
            entries, text = entries_of(texts.read(found.text)), found.text
            if found.name != row.name:
                entries = renamed(entries, old := ("workflows", found.name), row.name)
                text = texts.write(entries, texts.with_key_renamed(text, old, row.name))
            if not restoration.force:
                _require_nothing_lost(space, row, entries)
            editing.save(space, caller, row, text, overwrite=True)
            space.update("workflows", id, layout=found.layout)
            return _draft(space, space.row("workflows", row.name))

    def export(self, caller: Caller, id: str, version: int | None = None) -> Export:
        """A version, or else the draft."""
        with self.reading(caller, id) as (space, row):
            text = numbered(space.connection, "workflows", id, version).text if version else space.yaml(row)
            return Export(filename=texts.filename(row.name), yaml=text)

    def export_pinned(self, caller: Caller, id: str, version_id: str) -> Export:
        table = workflow_versions
        with self._database.read() as connection:
            caller.fetch(connection, self._table, id, "workflow")
            found = connection.execute(
                table.select().where(table.c.workflow_id == id, table.c.id == version_id)
            ).first()
        if found is None:
            raise NotFoundError("version")
        return Export(filename=texts.filename(found.name), yaml=found.text)


def _draft(space: Workspace, row: sa.Row[Any]) -> Draft:
    return _checked(_unchecked(space, row), space.rules())


def _checked(draft: Draft, rules: Rules) -> Draft:
    return draft.model_copy(update={"issues": issues_of(check(draft.yaml, rules).issues)})


def _unchecked(space: Workspace, row: sa.Row[Any]) -> Draft:
    return Draft(
        yaml=space.yaml(row),
        layout=row.layout,
        revision=space.revision(row),
        issues=[],
        changed=not space.file and row.published != space.state(("workflows", row.name)),
        read_only=bool(space.file),
    )


def _require_revision(space: Workspace, row: sa.Row[Any], revision: str | None) -> None:
    if revision not in (None, space.revision(row)):
        raise editing.StaleDraftError


def _require_nothing_lost(space: Workspace, row: sa.Row[Any], restored: Entries) -> None:
    """An edit is safe if it is this draft's alone, or is in the current version of a workflow that has it."""
    replaced = {key for key in {*restored, *SHARED} if key in space.entries}
    replaced = {key for key in replaced if not same(restored.get(key), space.entries[key])}
    replaced.discard(("workflows", row.name))
    shared, safe = replaced - space.view(row).keys(), set()
    for each in space.rows("workflows"):
        if keys := space.view(each).keys() & replaced:
            shared |= keys if each.id != row.id else set()
            if each.version:
                current = numbered(space.connection, "workflows", each.id, each.version)
                published = entries_of(texts.read(current.text))
                safe |= {key for key in keys if same(published.get(key), space.entries[key])}
    for key in sorted(shared - safe):
        if key[0] != "agents" or editing.has_changed(space, key):
            raise ConflictError(
                f"This would replace unpublished changes to {'.'.join(filter(None, key))}, which is not this "
                "workflow's alone. Publish them first, or restore with force."
            )
