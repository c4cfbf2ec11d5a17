"""What can be told of a blueprint without running it: its verdict, shape, changes and safeguards."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import stretto_blueprint as blueprints
from stretto_blueprint import BlueprintError, ValidationIssue
from stretto_protocols import ConfigError
from stretto_studio.services.access import Caller
from stretto_studio.services.definitions import texts
from stretto_studio.services.definitions.documents import Entries, entries_of
from stretto_studio.services.definitions.models import Diff, DiffSide, DiffSides, ResumeVerdict, Validation
from stretto_studio.services.definitions.safeguards import report, safeguards, tool_policies
from stretto_studio.services.definitions.trust import Checked, check, issues_in, issues_of
from stretto_studio.services.definitions.versions import numbered
from stretto_studio.services.definitions.views import Estimate, Governance, Plan, Summary, WorkflowGraph
from stretto_studio.services.definitions.workflows import input_schema
from stretto_studio.services.definitions.workspace import Workspace
from stretto_studio.services.errors import NotFoundError
from stretto_studio.services.models import Issue

if TYPE_CHECKING:
    import sqlalchemy as sa

    from stretto_blueprint import RuntimeGraph
    from stretto_studio.studio import Studio

#: A version's number, `draft`, or `None` for the current version, or the draft if there is none.
Which = int | str | None


class Inspection:
    def __init__(self, studio: Studio) -> None:
        self._studio, self._database = studio, studio.database

    def _space(self, connection: sa.Connection, caller: Caller, project_id: str | None) -> Workspace:
        chosen = self._studio.projects.choose(connection, caller, project_id, "viewer")
        return Workspace(self._studio, connection, chosen.id)

    def _load(self, caller: Caller, workflow: str, which: Which, project: str | None = None) -> _Loaded:
        with self._database.read() as connection:
            row = self._studio.definitions.find(connection, caller, workflow, project, "viewer")
            space = Workspace(self._studio, connection, row.project_id)
            if which == "draft" or not (which or row.version):
                return _Loaded(row.name, text := space.yaml(row), check(text, space.rules()), space)
            version = numbered(connection, "workflows", row.id, int(which or row.version))
            checked = check(version.text, space.rules(), entries_of(version.blueprint))
            return _Loaded(version.name, version.text, checked, space, version.id)

    def _build(self, loaded: _Loaded) -> tuple[RuntimeGraph | None, list[ValidationIssue]]:
        """The real thing, only to look at, and what would stop a run of it."""
        definitions, graph = self._studio.definitions, None
        try:
            if loaded.version_id:
                graph = definitions.graph(definitions.pinned(loaded.version_id))
            else:
                scope = None if loaded.space.file else loaded.space.id
                graph = definitions.graphs.compile(loaded.checked, scope, [loaded.name], False)
                graph.close()
            return graph.check_setup(), []
        except ConfigError as error:
            return graph, issues_in(error)

    def validate(self, caller: Caller, text: str, project_id: str | None) -> Validation:
        """As an import would, with the project's tools."""
        checked = self._check_pasted(caller, text, project_id)
        return Validation(valid=checked.spec is not None, issues=issues_of(checked.issues))

    def _check_pasted(self, caller: Caller, text: str, project_id: str | None) -> Checked:
        with self._database.read() as connection:
            if project_id is None and not caller.admin:
                return check(text, self._studio.definitions.rules(connection))
            space = self._space(connection, caller, project_id)
            with suppress(BlueprintError):
                space.entries = {}
                space.grant(caller, entries_of(texts.read(text)))
            return check(text, space.rules(trusted=False))

    def plan(self, caller: Caller, workflow: str, which: Which = None) -> Plan:
        """Nothing is called."""
        loaded = self._load(caller, workflow, which)
        checked, name, choice = loaded.checked, loaded.name, self._studio.models
        plan = Plan(
            valid=checked.spec is not None,
            ready=False,
            issues=issues_of(checked.issues),
            estimate=None,
            models={},
            tools=[],
            approvals=[],
            input_schema=input_schema(loaded.entries, name),
        )
        if (spec := checked.spec) is None:
            return plan
        graph, obstacles = self._build(loaded)
        models = self._studio.definitions.models
        keywords = choice.keywords()
        keywords["model"] = models.find(models.forced) if models.forced else None
        with suppress(ConfigError):  # the obstacles say why
            (estimate,) = blueprints.plan_blueprint(spec, name, providers=checked.providers, **keywords)
            plan.estimate = Estimate.model_validate(estimate)
        policies = tool_policies(spec, name, graph)
        plan.ready, plan.tools = not obstacles, [each.name for each in policies]
        plan.approvals = [each.name for each in policies if each.approval in ("yes", "some")]
        plan.models = {key: agent.llm.model_id for key, agent in graph.agents.items()} if graph else {}
        # What stops only a real run is a warning, in place of the validator's milder one.
        places = {each.path for each in obstacles}
        blockers = [each.model_copy(update={"severity": "warning"}) for each in issues_of(obstacles)]
        plan.issues = [*blockers, *(each for each in plan.issues if each.path not in places)]
        return plan

    def graph(
        self, caller: Caller, workflow: str, which: Which = None, version_id: str | None = None
    ) -> WorkflowGraph:
        """`version_id` also finds the snapshot of a draft, which a run may pin."""
        from stretto_studio.services.definitions.drawing import draw

        loaded = self._load(caller, workflow, which)
        name, checked = loaded.name, loaded.checked
        if version_id:
            pinned = self._studio.definitions.pinned(version_id)
            if pinned.workflow_id != workflow:
                raise NotFoundError("version")
            name, checked = pinned.workflow, self._studio.definitions.check(pinned)
        if checked.spec is None:
            return WorkflowGraph(nodes=[], edges=[], mermaid="", issues=issues_of(checked.issues))
        return draw(checked.spec, name)

    def diff(self, caller: Caller, comparison: DiffSides) -> Diff:
        (old_text, old), (new_text, new) = (
            self._side(caller, each) for each in (comparison.old, comparison.new)
        )
        changes, resume = [], []
        if old.spec and new.spec:
            changes = [asdict(each) for each in blueprints.BlueprintDiffer().diff(old.spec, new.spec)]
            one_model = self._studio.models.model is not None
            checks = blueprints.BlueprintDiffer().check_resume(old.spec, new.spec, one_model=one_model)
            resume = [ResumeVerdict.model_validate(each) for each in checks.values()]
        return Diff.model_validate(
            {
                "old_yaml": old_text,
                "new_yaml": new_text,
                "old_issues": issues_of([each for each in old.issues if each.severity == "error"]),
                "new_issues": issues_of([each for each in new.issues if each.severity == "error"]),
                "changes": changes,
                "resume": resume,
            }
        )

    def _side(self, caller: Caller, side: DiffSide) -> tuple[str, Checked]:
        if bool(side.yaml) == bool(side.workflow or side.project) or (side.version and not side.workflow):
            raise ConfigError("Give each side a yaml, a project, or a workflow and perhaps its version.")
        if side.workflow:
            loaded = self._load(caller, side.workflow, side.version, side.project)
            text = loaded.text
        elif side.project:
            text = self._studio.transfer.export(caller, side.project).yaml
        else:
            text = side.yaml or ""
        # Comparing runs nothing and reads no variable, so it needs none of the operator's rules.
        try:
            fmt = "json" if texts.is_json(text) else "yaml"
            return text, Checked(
                spec=blueprints.load_blueprint_from_str(text, fmt, name="", allow_unset=True)
            )
        except BlueprintError as error:
            return text, Checked(error.issues)

    def summary(self, caller: Caller, project_id: str) -> Summary:
        from stretto_studio.headless.blueprints import summarize

        with self._database.read() as connection:
            space = self._space(connection, caller, project_id)
            checked = check(text := space.whole(), space.rules())
        verdict = {"valid": checked.spec is not None, "issues": issues_of(checked.issues)}
        return Summary.model_validate(
            summarize(texts.read(text)) | verdict | {"file_issues": space.file_issues}
        )

    def governance(self, caller: Caller, project_id: str) -> Governance:
        """Of each workflow's current version, as the server builds it."""
        with self._database.read() as connection:
            rows = self._space(connection, caller, project_id).rows("workflows")
        found, issues = [], list[Issue]()
        for row in rows:
            loaded = self._load(caller, row.id, None)
            obstacles: list[ValidationIssue] = []
            if spec := loaded.checked.spec:
                graph, obstacles = self._build(loaded)
                found.append(safeguards(spec, loaded.name, graph, journaled=True))
                found[-1].version = row.version
            # An obstacle to a real run takes the place of the validator's milder word on it.
            places = {each.path for each in obstacles}
            issues += issues_of([*obstacles, *(e for e in loaded.checked.issues if e.path not in places)])
        # Their lines are those of different texts.
        distinct = {
            (each.path, each.message): each.model_copy(update={"line": 0, "column": 0}) for each in issues
        }
        return report(found, list(distinct.values()))


@dataclass
class _Loaded:
    name: str
    text: str
    checked: Checked
    space: Workspace
    version_id: str | None = None

    @property
    def entries(self) -> Entries:
        return entries_of(texts.read(self.text))
