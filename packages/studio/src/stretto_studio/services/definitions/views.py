"""What the server reports about blueprints and about itself."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from stretto_studio.services.definitions.models import Json
from stretto_studio.services.models import Input, Issue, Name, Output


class Estimate(Output):
    """Null is unknown, or without a bound."""

    least_calls: int
    most_calls: int | None
    least_usd: float | None
    most_usd: float | None
    cap_usd: float | None
    #: The agents whose model has no known price.
    unpriced: list[str]


class Plan(Output):
    #: It can be simulated and published.
    valid: bool
    #: It can also run for real: its models, keys, prices and tools are there.
    ready: bool
    issues: list[Issue]
    estimate: Estimate | None
    #: Each agent's model.
    models: dict[str, str]
    tools: list[str]
    #: The tools that wait for a person.
    approvals: list[str]
    input_schema: Json | None


class GraphNode(Output):
    id: str
    label: str
    kind: Literal["start", "end", "agent", "workflow", "tool", "decision", "store", "other"]
    #: The agent, workflow or tool that it runs.
    name: str | None
    #: A step is this node's if its `path` starts with these names. For a tool, count its `name` too.
    path: str | None


class GraphEdge(Output):
    source: str
    target: str
    label: str
    #: It is taken only sometimes.
    conditional: bool


class WorkflowGraph(Output):
    """A draft with errors has only `issues`."""

    nodes: list[GraphNode]
    edges: list[GraphEdge]
    mermaid: str
    issues: list[Issue]


class Summary(Output):
    name: str
    version: str
    description: str
    owner: str
    tags: list[str]
    agents: int
    workflows: int
    providers: int
    tools: int
    guardrails: int
    contracts: int
    valid: bool
    issues: list[Issue]
    #: Why the served file, as it now is, cannot be used. Its last good version runs meanwhile.
    file_issues: list[Issue]


class Check(Output):
    name: str
    title: str
    passed: bool
    #: What is in force, or what is missing and how to add it.
    detail: str


class ToolPolicy(Output):
    name: str
    kind: str
    #: `some` is for a server whose entry chooses among its tools. `unknown`: its code was not loaded.
    approval: Literal["yes", "no", "some", "unknown"]
    idempotent: bool | None


class WorkflowGovernance(Output):
    name: str
    #: In a project, the current version, which is what runs.
    version: int | None
    checks: list[Check]
    guardrails: list[str]
    tools: list[ToolPolicy]
    run_cap_usd: float | None
    daily_cap_usd: float | None


class Governance(Output):
    #: The share of the checks that pass, from 0 to 1. Null if there is nothing to check.
    score: float | None
    passed: int
    total: int
    workflows: list[WorkflowGovernance]
    issues: list[Issue]


class PatternRole(Output):
    name: str
    #: `labelled` maps labels to members, and `records` is a list of mappings with the keys in `fields`.
    kind: Literal["one", "optional", "many", "labelled", "records", "text", "texts"]
    fields: list[PatternRole]


class PatternOffer(Output):
    name: str
    description: str
    roles: list[PatternRole]
    #: The role whose members may stand directly under `agents:`.
    flat_role: str | None
    config_schema: Json


class ToolOffer(Output):
    """Use it by its name in an agent's `tools`. It needs no entry under `tools:`."""

    name: str
    description: str
    kind: str
    approval: bool
    #: `config`, or the name of the served file that defines it.
    source: str
    #: The JSON Schema of its arguments, if it is one Python function.
    parameters: Json | None


class GuardrailOffer(Output):
    name: str
    description: str
    source: str


class GuardrailType(Output):
    type: str
    description: str
    config_schema: Json


class ModelOffer(Output):
    #: For a binding's `model`.
    name: str
    model_id: str
    #: Dollars per million tokens.
    input_price: float | None
    output_price: float | None


class Catalog(Output):
    patterns: list[PatternOffer]
    tools: list[ToolOffer]
    guardrails: list[GuardrailOffer]
    guardrail_types: list[GuardrailType]
    models: list[ModelOffer]
    #: What an agent with no `provider` uses.
    default_model: str | None
    #: The server's `--model`, which replaces every agent's.
    forced_model: str | None
    #: The `${NAME}`s that a blueprint may read.
    variables: list[str]


class Vendor(Output):
    name: str
    configured: bool
    #: What to set on the server, to use it.
    variable: str


class Binding(Output):
    """An entry under a project's `providers:`."""

    name: str
    model: str
    fallback: str | None
    routes_to: list[str]
    input_price: float | None
    output_price: float | None
    #: Why it cannot be called.
    problem: str | None


class Providers(Output):
    vendors: list[Vendor]
    upstreams: list[str]
    models: list[ModelOffer]
    bindings: list[Binding]
    default_model: str | None
    forced_model: str | None


class HealthQuestion(Input):
    #: A model of the server, or a binding of the project.
    model: Name


class ModelHealth(Output):
    model: str
    status: Literal["healthy", "degraded", "unhealthy"]
    latency_seconds: float | None
    detail: str


class TraceFile(Output):
    name: str
    bytes: int
    modified: datetime


class TraceQuestion(Input):
    """Give the JSONL as `text` or, as an admin, the name of one of the server's files."""

    text: str | None = None
    file: Annotated[str, StringConstraints(max_length=300)] | None = None
    event_type: Name | None = None
    agent: Name | None = None
    run_id: Annotated[str, StringConstraints(max_length=300)] | None = None
    offset: int = Field(default=0, ge=0, lt=2**31)
    limit: int = Field(default=1_000, ge=1, le=10_000)


class TraceSummary(Output):
    events: int
    runs: int
    model_calls: int
    errors: int
    input_tokens: int
    output_tokens: int
    #: Null if a call has no price.
    cost_usd: float | None
    duration_seconds: float
    event_types: dict[str, int]
    agents: dict[str, int]


class TraceLine(Output):
    event_type: str
    agent_name: str
    pattern_type: str
    #: Seconds since 1970, as in the file.
    timestamp: float
    run_id: str | None
    step_id: str | None
    parent_id: str | None
    payload: Json


class Trace(Output):
    #: Of the whole file.
    summary: TraceSummary
    events: list[TraceLine]
    #: The `offset` of the next events that match, if there are more.
    next: int | None


class DocEntry(Output):
    #: Such as `blueprints.md`.
    path: str
    title: str
    #: The text around a match of the search.
    snippet: str


class DocIndex(Output):
    pages: list[DocEntry]


class DocPage(Output):
    path: str
    title: str
    markdown: str
