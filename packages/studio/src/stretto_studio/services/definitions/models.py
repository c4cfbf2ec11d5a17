"""What the services of agents and workflows take and give."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from stretto_studio.services.accounts.models import Project
from stretto_studio.services.models import Description, Input, Issue, Name, Output

Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_-]*$", max_length=64)]
Yaml = Annotated[str, StringConstraints(min_length=1, max_length=2_000_000)]
Revision = Annotated[str, StringConstraints(max_length=100)]
Number = Annotated[int, Field(ge=1, lt=2**31)]
Json = dict[str, Any]


@dataclass(frozen=True)
class Pinned:
    """One version of a workflow, which never changes."""

    project_id: str
    workflow_id: str
    #: Its name in `blueprint`.
    workflow: str
    version_id: str
    #: `None` for the snapshot of a draft.
    number: int | None
    hash: str
    #: The workflow and all that it uses, with each `${NAME}` as it was written.
    blueprint: Json
    #: The number of each agent's version, by the agent's name. A snapshot has none.
    agent_versions: dict[str, int]
    #: The served file that it came from.
    file: str | None = None


class Reference(Output):
    id: str
    name: str


class Definition(Reference):
    project_id: str
    #: The number of the current version. Null until the first is published.
    version: int | None
    #: Whether the draft differs from the current version.
    changed: bool
    #: It mirrors a served file. Duplicate its project to edit it.
    read_only: bool
    #: Its file no longer has it.
    removed: bool
    #: The workflows whose drafts name it.
    used_by: list[Reference]
    created: datetime
    updated: datetime


class Agent(Definition):
    description: str
    prompt: str
    provider: str
    #: What its provider names, or the server's model if that replaces it.
    model: str
    tools: list[str]
    guardrails: list[str]
    #: Its draft: its entry under `agents:`.
    definition: Json


class Workflow(Definition):
    pattern: str
    #: The agents that its draft uses, at any depth.
    agents: list[str]
    #: From its contract.
    input_schema: Json | None


class NewAgent(Input):
    name: Identifier
    definition: Json = Field(default={"prompt": "You are a helpful assistant."})


class NewWorkflow(Input):
    name: Identifier
    #: A blueprint that defines it. Without one, it starts as one new agent.
    yaml: Yaml | None = None
    #: Or a pattern to start from, with a new agent in each role.
    pattern: Name = "graph"


class Renaming(Input):
    name: Identifier


class Duplication(Input):
    #: Without one, the original's with `_copy`.
    name: Identifier | None = None


class AgentDraft(Output):
    definition: Json
    revision: str
    issues: list[Issue]


class AgentDraftChange(Input):
    definition: Json
    revision: Revision


class Draft(Output):
    #: A complete blueprint with the workflow and what it uses.
    yaml: str
    #: The editor's own. It is no part of a version's hash.
    layout: Json
    #: Changes whenever `yaml` or `layout` does, as when someone edits an agent that it uses.
    revision: str
    issues: list[Issue]
    changed: bool
    read_only: bool


class DraftChange(Input):
    yaml: Yaml
    #: Without one, it stays.
    layout: Json | None = None
    revision: Revision


class Publication(Input):
    note: Description = ""
    #: Publish only if the draft is still this one.
    revision: Revision | None = None


class Restoration(Input):
    revision: Revision | None = None
    #: Also replace unpublished changes to agents that other workflows use.
    force: bool = False


class Version(Output):
    id: str
    number: int
    hash: str
    current: bool
    created_by: str
    note: str
    created: datetime


class AgentVersion(Version):
    agent_id: str
    definition: Json


class WorkflowVersion(Version):
    workflow_id: str
    agent_versions: dict[str, int]


class WorkflowVersionDetail(WorkflowVersion):
    yaml: str
    layout: Json


class Export(Output):
    filename: str
    yaml: str


class Import(Input):
    yaml: Yaml
    #: For a new project. Without one, the blueprint's `metadata.name`.
    name: Name | None = None
    #: In an existing project, replace the drafts that have the same names.
    replace: bool = False
    note: Description = ""


class Imported(Output):
    project: Project
    workflows: list[Workflow]
    issues: list[Issue]


class ProjectDuplication(Input):
    name: Name | None = None


class Blueprint(Input):
    yaml: Yaml


class Validation(Output):
    valid: bool
    issues: list[Issue]


class DiffSide(Input):
    """Pasted YAML, a whole project's drafts, or a workflow: its current version unless another is named."""

    yaml: Yaml | None = None
    project: Name | None = None
    workflow: Annotated[str, StringConstraints(max_length=400)] | None = None
    version: Number | Literal["draft"] | None = None


class DiffSides(Input):
    old: DiffSide
    new: DiffSide


class BlueprintChange(Output):
    path: str
    change_type: Literal["added", "removed", "modified"]
    severity: Literal["info", "warning", "breaking"]
    old_value: Any
    new_value: Any
    reason: str


class ResumeVerdict(Output):
    """Whether a paused run of the old side could go on under the new. The server's runs keep their own."""

    workflow: str
    verdict: Literal["can resume", "may not resume", "cannot resume"]
    blockers: list[str]
    risks: list[str]


class Diff(Output):
    old_yaml: str
    new_yaml: str
    #: A side with errors has no meaning to compare, so there are only the texts.
    old_issues: list[Issue]
    new_issues: list[Issue]
    changes: list[BlueprintChange]
    resume: list[ResumeVerdict]
