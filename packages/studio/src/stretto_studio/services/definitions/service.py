"""`studio.definitions`: finds versions, and builds them for runs, evaluations and optimizations."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from stretto_protocols import ConfigError, Provider
from stretto_studio.launch import LABEL
from stretto_studio.services.access import Caller
from stretto_studio.services.definitions import texts, versions
from stretto_studio.services.definitions.documents import (
    Data,
    Key,
    assemble,
    carry_over,
    content_hash,
    entries_of,
    part,
)
from stretto_studio.services.definitions.files import ServedFiles
from stretto_studio.services.definitions.graphs import Graphs
from stretto_studio.services.definitions.models import Pinned
from stretto_studio.services.definitions.offers import Grant, Offer, offers_in, offers_of_files
from stretto_studio.services.definitions.served_models import ServedModels
from stretto_studio.services.definitions.trust import Checked, Rules, check
from stretto_studio.services.definitions.variants import require_same_reach
from stretto_studio.services.definitions.versions import Publisher
from stretto_studio.services.definitions.workspace import Workspace
from stretto_studio.services.errors import ConflictError, NotFoundError
from stretto_studio.services.models import Role
from stretto_studio.storage.accounts import projects
from stretto_studio.storage.columns import Text
from stretto_studio.storage.definitions import drafts, workflow_versions, workflows

if TYPE_CHECKING:
    from stretto_blueprint import RuntimeGraph
    from stretto_studio.studio import Studio

# Built once, since every run needs them and building costs more than executing.
_WANTED: sa.BindParameter[str] = sa.bindparam("wanted", type_=Text)
_NAMED = (workflows.c.name == _WANTED) | (projects.c.name + "/" + workflows.c.name == _WANTED)
_FIND: sa.Select[Any] = (
    sa.select(*workflows.c, projects.c.file, projects.c.name.label("project"))
    .join(projects)
    .where((workflows.c.id == _WANTED) | (_NAMED & ~workflows.c.removed))
    .order_by((workflows.c.id == _WANTED).desc())
    .limit(20)
)
_FIND_AMONG = _FIND.where(workflows.c.project_id.in_(sa.bindparam("projects", expanding=True)))
_GRANTS = sa.select(drafts.c.grants).where(drafts.c.project_id == sa.bindparam("project"))


class Definitions:
    def __init__(self, studio: Studio) -> None:
        self._studio, self._database = studio, studio.database
        self.models = ServedModels(studio.config, studio.models)
        self.graphs, self.files = Graphs(studio), ServedFiles(studio)
        self.files.open()

    def find(
        self, connection: sa.Connection, caller: Caller, workflow: str, project: str | None, role: Role
    ) -> sa.Row[Any]:
        """By its id, its name or PROJECT_NAME/NAME."""
        if project is not None:
            caller.require(project)
        query = _FIND if caller.admin and project is None else _FIND_AMONG
        among = list(caller.roles) if project is None else [project]
        found = connection.execute(query, {"wanted": workflow, "projects": among}).all()
        found = [row for row in found if row.id == workflow] or found
        found = [row for row in found if not row.file or self._is_served(row.file)] or found
        if len(found) > 1:
            choices = ", ".join(f"{row.project}/{row.name} ({row.id})" for row in found)
            raise ConfigError(f"Several workflows have this name. Give one's id, or a project: {choices}.")
        if not found:
            raise NotFoundError("workflow", "GET /api/workflows lists those that you can use.")
        caller.require(found[0].project_id, role, "workflow")
        return found[0]

    def _is_served(self, file: str | None) -> bool:
        return file is not None and Path(file) in self.files.projects

    def pin(
        self,
        caller: Caller,
        workflow: str,
        *,
        project: str | None = None,
        version: int | None = None,
        draft: bool = False,
        role: Role = "editor",
    ) -> Pinned:
        """The current version, a numbered one, or a snapshot of the draft. Call it outside a transaction."""
        with self._database.read() as connection:
            row = self.find(connection, caller, workflow, project, role)
            if role != "viewer":
                self.require_usable(caller, row)
            if not draft or row.file:
                if version is None and row.version is None:
                    raise ConflictError(f"'{row.name}' has no version yet. Publish it, or use its draft.")
                number = row.version if version is None else version if 0 < version < 2**31 else 0
                return versions.pinned_number(connection, row.id, number)
        with self._database.write() as connection:
            space = Workspace(self._studio, connection, row.project_id, lock=True)
            row = caller.fetch(connection, workflows, row.id, "workflow", role)
            checked = check(text := space.yaml(row), space.rules())
            checked.require()
            made = Publisher(space, checked.written, caller.name).snapshot(row, text)
            return versions.pinned(connection, made.id)

    def require_usable(self, caller: Caller, row: sa.Row[Any]) -> None:
        if row.file and not self._is_served(row.file):
            raise ConflictError(f"{Path(row.file).name} is not being served. Start the server with it.")
        caller.require_allowed(row.name, f"{row.project}/{row.name}")

    def pinned(self, version_id: str) -> Pinned:
        with self._database.read() as connection:
            return versions.pinned(connection, version_id)

    @cached_property
    def _configured(self) -> dict[Key, Offer]:
        spec = self._studio.config.definitions
        return offers_in(spec, "config") if spec else {}

    def rules(self, connection: sa.Connection, grants: Iterable[Grant] = ()) -> Rules:
        """For an upload, in a project that has these grants."""
        grants, config = list(grants), self._studio.config
        served = offers_of_files(connection, (grant[0] for grant in grants))
        offers = self._configured | {grant[1:]: served[grant] for grant in grants if grant in served}
        variables = {*config.variables, *(name for section, name in offers if section == "variables")}
        return Rules(self.models, None, offers, frozenset(variables), frozenset(config.patterns))

    def _rules_of(self, pinned: Pinned, connection: sa.Connection | None = None) -> Rules:
        if pinned.file:
            return Rules(self.models, pinned.file)
        if connection is None:
            with self._database.read() as connection:
                return self._rules_of(pinned, connection)
        grants = connection.scalar(_GRANTS, {"project": pinned.project_id})
        return self.rules(connection, map(tuple, grants or ()))

    def check(
        self, pinned: Pinned, spec: Mapping[str, Any] | None = None, rules: Rules | None = None
    ) -> Checked:
        """A version or a variant of it. A variant of a served file cannot add code or addresses to it."""
        rules = rules or self._rules_of(pinned)
        if spec is not None and pinned.file:
            require_same_reach(pinned.blueprint, dict(spec))
        text = json.dumps(pinned.blueprint if spec is None else spec, indent=1)
        return check(text, rules, entries_of(pinned.blueprint))

    def graph(self, pinned: Pinned, *, simulate: bool = False) -> RuntimeGraph:
        """Shared by all callers, so do not close it."""
        rules = self._rules_of(pinned)
        offered = content_hash({key: offer.written for key, offer in rules.offers.items()})
        return self.graphs.cached(
            (pinned.version_id, simulate, offered),
            lambda: self._compile(pinned, self.check(pinned, None, rules), simulate),
        )

    def build(self, pinned: Pinned, spec: Mapping[str, Any], *, simulate: bool = False) -> RuntimeGraph:
        """A variant of a version, under its rules. It closes itself once it is no longer used."""
        return self._compile(pinned, self.check(pinned, spec), simulate)

    def _compile(self, pinned: Pinned, checked: Checked, simulate: bool) -> RuntimeGraph:
        scope = None if pinned.file else pinned.project_id
        return self.graphs.compile(checked, scope, [pinned.workflow], simulate)

    def model(self, project_id: str, name: str | None = None) -> Provider:
        """One of the project's bindings or of the server's models. Without a name, the default one."""
        with self._database.read() as connection:
            space = Workspace(self._studio, connection, project_id)
            rules = space.rules()
        if name and ("providers", name) in space.entries:
            helper = {("agents", "helper"): {"prompt": "", "provider": name}}
            entries = part(space.entries | helper, *helper)
            for section in ("package", "observability", "context"):
                entries.pop(("", section), None)
            checked = check(json.dumps(assemble(entries)), rules)
            return self.graphs.compile(checked, project_id, None, False).agents["helper"].llm
        if not (name := name or self.models.default):
            raise ConfigError("The server has no model. Start it with --model, or with a vendor's key.")
        return self.models.find(name)

    def promote(
        self, connection: sa.Connection, caller: Caller, baseline: Pinned, spec: Mapping[str, Any], note: str
    ) -> Pinned:
        """Make a variant of the current version the next one. Drafts follow, but keep their own edits."""
        caller.require(baseline.project_id, "editor", "workflow")
        space = Workspace(self._studio, connection, baseline.project_id, lock=True).require_editable()
        row = caller.fetch(connection, workflows, baseline.workflow_id, "workflow", "editor")
        current = versions.numbered(connection, "workflows", row.id, row.version) if row.version else None
        if current is None or current.id != baseline.version_id or row.name != baseline.workflow:
            raise ConflictError(
                f"What was measured is not the current version of '{row.name}'. Measure the current one."
            )
        before: Data = texts.read(current.text)
        after = entries_of(carry_over(baseline.blueprint, dict(spec), before, wins=True))
        text = texts.write(after, current.text)
        checked = check(text, space.rules(), entries_of(before))
        checked.require()
        for key in after.keys() - entries_of(before).keys():
            if space.entries.get(key, after[key]) != after[key]:
                raise ConflictError(
                    f"The project already has another '{key[1]}' under {key[0]}. Rename that."
                )
        # What this workflow stops using may still be another's.
        dropped = {
            key: each
            for key, each in entries_of(before).items()
            if key not in after and key[0] != "contracts"
        }
        entries = carry_over(entries_of(before), dropped | after, space.entries, wins=False)
        agents = {key: each for key, each in after.items() if key[0] == "agents"}
        space.store(entries | {key: each for key, each in agents.items() if key not in entries})
        space.entries = after  # so that a draft with edits of its own counts as changed
        made = Publisher(space, checked.written, caller.name, note).workflow(row, text)
        return versions.pinned(connection, made.id)

    def project_of_file(self, path: str | os.PathLike[str]) -> str | None:
        """The project of a file that is served, or once was."""
        if (served := self.files.projects.get(file := Path(path).resolve())) is not None:
            return served
        with self._database.read() as connection:
            found = connection.scalar(sa.select(projects.c.id).where(projects.c.file == str(file)))
        return str(found) if found else None

    def of_launch(self, labels: Mapping[str, Any]) -> Pinned | None:
        """What a command or the gateway ran, if its file has a project. Call it outside a transaction."""
        launch = labels.get(LABEL) or {}
        if not launch.get("blueprint") or not (project_id := self.project_of_file(launch["file"])):
            return None
        entries = part(entries_of(launch["blueprint"]), ("workflows", launch["workflow"]))
        owned = (workflows.c.project_id == project_id, workflows.c.name == launch["workflow"])
        with self._database.read() as connection:
            if (row := connection.execute(workflows.select().where(*owned)).first()) is None:
                return None
            known = (
                workflow_versions.c.workflow_id == row.id,
                workflow_versions.c.hash == content_hash(entries),
            )
            if version_id := connection.scalar(sa.select(workflow_versions.c.id).where(*known)):
                return versions.pinned(connection, version_id)
        with self._database.write() as connection:
            space = Workspace(self._studio, connection, project_id, lock=True)
            made = Publisher(space, launch["blueprint"], "operator").snapshot(row, space.text, entries)
            return versions.pinned(connection, made.id)
