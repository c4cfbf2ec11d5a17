"""Whole projects as blueprints: import, export and duplicate."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import sqlalchemy as sa

from stretto_studio.services.access import Caller
from stretto_studio.services.accounts.models import NewProject, Project
from stretto_studio.services.definitions import texts
from stretto_studio.services.definitions.documents import Entries, entries_of, mapping, names_in, part, same
from stretto_studio.services.definitions.models import Export, Import, Imported
from stretto_studio.services.definitions.offers import Grant, offers_of_files
from stretto_studio.services.definitions.trust import check, issues_of
from stretto_studio.services.definitions.versions import Publisher
from stretto_studio.services.definitions.workspace import Workspace
from stretto_studio.services.errors import ConflictError
from stretto_studio.storage.columns import storable

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

_IDENTITY = (("", "api_version"), ("", "metadata"))


def merge(space: Workspace, caller: Caller, given: Entries, replace: bool) -> None:
    """Add entries to the drafts. A project that has definitions keeps its own name and schema version."""
    base = space.entries
    if any(section for section, _ in base):
        given = {key: entry for key, entry in given.items() if key not in _IDENTITY}
    else:
        base = {
            key: entry for key, entry in base.items() if key not in given and ("", "metadata") not in given
        }
    clashes = [
        ".".join(filter(None, key)) for key in given if not same(given[key], base.get(key, given[key]))
    ]
    if clashes and not replace:
        raise ConflictError(
            f"The project already has another {', '.join(clashes[:10])}. Rename it, or import with replace."
        )
    space.grant(caller, given)
    space.store(base | given)


class Transfer:
    def __init__(self, studio: Studio) -> None:
        self._studio, self._database = studio, studio.database

    def import_blueprint(
        self, caller: Caller, new: Import, project_id: str | None = None, grants: Sequence[Grant] = ()
    ) -> Imported:
        """Into the project, or else a new one. All of it gets a version. One with errors is refused."""
        given = entries_of(texts.read(new.yaml))
        with self._database.write() as connection:
            made = None
            if project_id is None and (caller.user_id or caller.admin or grants):
                about = mapping(given.get(("", "metadata")))
                name = new.name or str(about.get("name") or "").strip() or "Imported"
                made = self._new_project(connection, caller, name, str(about.get("description") or ""))
            chosen = made or self._studio.projects.choose(connection, caller, project_id)
            space = Workspace(self._studio, connection, chosen.id, lock=True).require_editable()
            space.grants += grants
            was_empty = not any(section for section, _ in space.entries)
            space.text = new.yaml if was_empty else space.text
            merge(space, caller, given, new.replace)
            # On its own first, so that errors have the lines of the text that was sent.
            checked = check(text := new.yaml, space.rules())
            checked.require()
            issues = checked.issues
            if not was_empty:
                checked = check(text := texts.write(part(space.entries, *given), text), space.rules())
                checked.require()
                for name in names_in(given, "workflows"):
                    own = texts.write(part(space.entries, ("workflows", name)), text)
                    space.update("workflows", space.row("workflows", name).id, text=own, entries=[])
            Publisher(space, checked.written, caller.name, new.note or "Imported.").everything(text)
            shown = self._studio.workflows.shown
            workflows = [shown(space, space.row("workflows", name)) for name in names_in(given, "workflows")]
        project = made or self._studio.projects.get(caller, space.id)
        return Imported(project=project, workflows=workflows, issues=issues_of(issues))

    def export(self, caller: Caller, project_id: str) -> Export:
        """All of its drafts, as one blueprint."""
        with self._database.read() as connection:
            self._studio.projects.choose(connection, caller, project_id, "viewer")
            space = Workspace(self._studio, connection, project_id)
            return Export(filename=texts.filename(space.name), yaml=space.whole())

    def duplicate(self, caller: Caller, project_id: str, name: str | None) -> Project:
        """Its drafts, each published if it is valid. An editor's copy keeps the original's tools."""
        with self._database.write() as connection:
            row = self._studio.projects.choose(connection, caller, project_id, "viewer")
            original = Workspace(self._studio, connection, project_id)
            made = self._new_project(connection, caller, name or f"{row.name[:90]} (copy)", row.description)
            space = Workspace(self._studio, connection, made.id, lock=True)
            if caller.role(project_id) != "viewer":
                space.grants = [*original.grants, *offers_of_files(connection, [project_id])]
            space.text = original.text
            space.store(original.entries)
            rules, note = space.rules(), f"Duplicated from {row.name}."
            for each in original.rows("workflows"):
                own = {"text": each.text, "entries": each.entries, "layout": each.layout}
                space.update("workflows", space.row("workflows", each.name).id, **own)
            for each in space.rows("workflows"):
                if (checked := check(text := space.yaml(each), rules)).spec:
                    Publisher(space, checked.written, caller.name, note).workflow(each, text)
            return made

    def _new_project(self, connection: sa.Connection, caller: Caller, name: str, description: str) -> Project:
        new = NewProject(name=storable(name)[:100], description=storable(description)[:2_000])
        return self._studio.projects.insert(connection, caller, new)
