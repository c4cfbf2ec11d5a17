"""What the routes for runs take and give."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field, StringConstraints

from stretto_studio.services.models import Input, Output

Status = Literal["queued", "running", "waiting", "completed", "failed", "cancelled"]
Source = Literal["api", "cli", "gateway", "library", "evaluation"]
Label = Annotated[str, StringConstraints(min_length=1, max_length=200)]
Dollars = Annotated[float, Field(gt=0, le=1e9)]


class NewRun(Input):
    workflow: Annotated[str, StringConstraints(min_length=1, max_length=300)] = Field(
        description="Its id, its name, or PROJECT/NAME."
    )
    input: str
    version: int | None = Field(default=None, ge=1, lt=2**31, description="Left out, the current one.")
    draft: bool = Field(default=False, description="Run the draft as it is now.")
    simulate: bool = Field(default=False, description="Use stand-ins for models and tools.")
    thread: Label | None = Field(default=None, description="Runs on a thread share a conversation.")
    user: Label | None = Field(default=None, description="Whose memory the run reads and writes.")
    budget: Dollars | None = Field(default=None, description="The most that it may cost, in dollars.")
    idempotency_key: Label | None = Field(default=None, description="Sent again, it gives the same run.")


class Again(Input):
    budget: Dollars | None = Field(default=None, description="Replaces the run's own.")


class NewFork(Again):
    at: int | None = Field(default=None, ge=1, lt=2**31, description="The `seq` of the step to do again.")
    prompt: str | None = Field(default=None, description="That agent's new system prompt.")
    model: Label | None = Field(default=None, description="That agent's new model.")
    result: Any = Field(default=None, description="What the step gives, in place of running it.")


class Answer(Input):
    """A question of the kind `input` takes a `value`. The others take one of their `decisions`."""

    question: Label | None = Field(default=None, description="Its id. Not needed if only one is open.")
    decision: Literal["approve", "reject", "result"] | None = None
    arguments: dict[str, Any] | None = Field(default=None, description="Changes to an approved tool call.")
    reason: str = Field(default="", description="What the model is told of a rejection.")
    value: Any = Field(
        default=None, description="The input, the text that replaces a draft, or what a tool returned."
    )


class Answers(Input):
    """If one of them does not fit, none is used."""

    answers: list[Answer] = Field(min_length=1, max_length=1_000)


class RunFilter(Input):
    project: Label | None = None
    status: list[Status] = Field(default=[], max_length=6)
    workflow: Label | None = Field(default=None, description="A workflow's id or name.")
    version: Label | None = Field(default=None, description="A version's id, or with `workflow` its number.")
    agent: Label | None = Field(default=None, description="The name of an agent that called a model.")
    thread: Label | None = None
    source: Source | None = None
    simulated: bool | None = None
    evaluation: Label | None = Field(default=None, description="Its runs, which are otherwise left out.")
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    q: Label | None = Field(default=None, description="How the run's id or its input begins.")


class RunUsage(Output):
    input_tokens: int
    output_tokens: int
    calls: int
    cost: float | None = Field(description="Null if a model has no price.")


class RunSummary(Output):
    id: str
    project_id: str
    status: Status
    workflow: str
    workflow_id: str | None
    version: int | None = Field(description="Null for a draft, and for a run that began elsewhere.")
    source: Source
    simulated: bool
    title: str = Field(description="The start of its input.")
    thread: str | None
    fork_of: str | None
    retry_of: str | None
    evaluation_id: str | None
    created_by: str | None
    created: datetime
    started: datetime | None
    ended: datetime | None
    duration_seconds: float | None
    usage: RunUsage
    step_count: int
    cancelling: bool = Field(description="It was told to stop, and has not yet.")


class ComponentChange(Output):
    event: Literal["ui_init", "ui_delta", "ui_remove"]
    component_id: str
    component_type: str | None = None
    data: Any = None
    op: Literal["replace", "merge", "append", "remove"] | None = None
    path: str | None = None
    value: Any = None


class Component(Output):
    component_id: str
    component_type: str
    data: Any


class RunStep(Output):
    seq: int = Field(description="Its place in the order in which steps ended.")
    id: str = Field(description="A step that is `started` comes again with this id and a later `seq`.")
    parent: str = Field(description="The id of the scope around it. One answer's model calls share it.")
    path: list[str] = Field(description="The patterns, nodes, agents and tools around it, outermost first.")
    agent: str = Field(description="The last name of `path`.")
    kind: str = Field(description="model, tool, function, question, step or attempt.")
    name: str
    status: Literal["done", "failed", "cancelled", "started", "inherited"]
    started: datetime
    duration_seconds: float
    usage: RunUsage | None = Field(description="With the steps inside it, so sum only model steps.")
    arguments: str | None = Field(description="The start of a tool's arguments.")
    preview: str = Field(description="The start of its result.")
    error: str | None
    ui: ComponentChange | None


class StepToolCall(Output):
    id: str
    name: str
    arguments: Any


class StepMessage(Output):
    role: str
    name: str | None
    content: str
    reasoning: str
    tool_calls: list[StepToolCall]


class StepDetail(RunStep):
    input: Any = Field(description="As the journal has it.")
    output: Any
    request: list[StepMessage] | None = Field(description="For a model call, the conversation so far.")
    reply: StepMessage | None


class RunQuestion(Output):
    id: str
    run_id: str
    project_id: str
    workflow: str
    simulated: bool
    kind: str = Field(description="approval, review, unknown_outcome, repeat or input.")
    decisions: list[str] = Field(description="Empty if it takes a value.")
    prompt: str
    data: Any
    tool: str | None
    arguments: dict[str, Any] | None
    path: list[str]
    asked: datetime
    decision: str | None
    answered_by: str | None
    answered: datetime | None


class RunLimits(Output):
    budget: float | None
    max_seconds: float
    max_steps: int
    max_model_calls: int
    max_tool_calls: int


class RunPins(Output):
    version: int | None
    version_id: str | None
    hash: str | None
    models: dict[str, str] = Field(description="By agent.")
    limits: RunLimits | None
    engine: str | None


class RunState(RunSummary):
    output: str | None
    error: str | None
    pending: list[RunQuestion]


class Run(RunState):
    input: str
    user: str | None
    pins: RunPins
    steps: list[RunStep]
    steps_next: str | None = Field(description="The `cursor` of the next page of steps.")
    answered: list[RunQuestion]
    forks: list[str]
    retries: list[str]
    behind: str | None = Field(description="The run that has its thread, while it is queued.")


class StartedRun(Output):
    id: str
    project_id: str
    status: Status


class RunExport(Output):
    format: Literal["stretto-run"]
    version: int
    redacted: bool
    pins: RunPins
    run: dict[str, Any]
    steps: list[dict[str, Any]]


class Thread(Output):
    name: str
    project_id: str
    simulated: bool
    workflow: str
    workflow_id: str | None
    title: str
    updated: datetime


class ModelSpend(Output):
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float = Field(description="Of the calls that have a price.")
    unpriced_calls: int


class NamedSpend(ModelSpend):
    name: str


class SpendBucket(ModelSpend):
    start: datetime
    agent: str
    model: str


class UsageReport(Output):
    """Model calls, without simulated ones. Days are UTC."""

    since: datetime
    until: datetime
    interval: Literal["hour", "day"]
    total: ModelSpend
    by_agent: list[NamedSpend]
    by_model: list[NamedSpend]
    by_workflow: list[NamedSpend]
    buckets: list[SpendBucket]
