"""The one schema of a blueprint. `pyagent/v1` is a subset of `stretto/v1`."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from stretto_blueprint.source import Source
from stretto_blueprint.toolkit_schema import (
    KINDS,
    DiscoverySpec,
    MCPServerSpec,
    MemoryToolsSpec,
    SandboxSpec,
    UISpec,
    WriterSpec,
)

#: The name of our own runtime adapter.
NATIVE = "stretto"

# A variable that is not set is reported as that, and no real run starts with one.
_UNSET = re.compile(r"\$\{[A-Z_][A-Z0-9_]*\}")


def _matching(pattern: str, message: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text) and not _UNSET.search(text):
            raise ValueError(message)  # never the text itself, which may be a key
        return text

    return AfterValidator(check)


Name = Annotated[str, Field(min_length=1)]
Names = Annotated[
    list[Name],
    Field(min_length=1),
    BeforeValidator(
        lambda given: [given] if isinstance(given, str) else given, json_schema_input_type=str | list[str]
    ),
]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Address = Annotated[
    str,
    _matching(
        r"(https?://[^\s@?#/]+(/[^\s?#]*)?)?",
        "Give an http or https address with no password or query, such as http://127.0.0.1:8080",
    ),
]
Variable = Annotated[
    str, _matching(r"([A-Z_][A-Z0-9_]*)?", "Give the name of an environment variable, in capitals")
]
PythonName = Annotated[
    str,
    _matching(r"(.+\.py|\w+(\.\w+)*):\w+(\.\w+)*|", "Write it as file.py:name or package.module:name"),
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, data: Any) -> Any:
        """`tools:` with nothing after it means what leaving it out means."""
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}


class MetadataSpec(Section):
    name: Name
    version: str = "0.1.0"
    description: str = ""
    owner: str = ""
    tags: list[str] = []


class PackageSpec(Section):
    name: Name
    runtime: Name
    version: str = "0.1.0"
    author: str = ""
    dependencies: list[str] = []


class PriceSpec(Section):
    """US dollars per million tokens."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]


class RoutingSpec(Section):
    """Chooses among other bindings, by a task's difficulty or by trying the cheap ones first."""

    strategy: Literal["difficulty", "cascade"] = "difficulty"
    #: Names of bindings, cheapest first.
    models: Annotated[list[Name], Field(min_length=2)]
    threshold: Share | None = None
    #: A CEL condition on `answer`.
    accept: str = ""
    min_confidence: Share | None = None

    @model_validator(mode="after")
    def _fits_strategy(self) -> RoutingSpec:
        if self.strategy == "difficulty" and (self.accept or self.min_confidence is not None):
            raise ValueError("'accept' and 'min_confidence' need 'strategy: cascade'")
        if self.strategy == "cascade" and self.threshold is not None:
            raise ValueError("'threshold' needs 'strategy: difficulty'")
        if len(set(self.models)) < len(self.models):
            raise ValueError("Name each of its models once")
        return self


class ProviderBindingSpec(Section):
    model: str = ""
    routing: RoutingSpec | None = None
    #: Without one, the model's name tells who serves it.
    provider: (
        Literal[
            "openai", "openai-chat", "openai-responses", "anthropic", "gemini", "ollama", "litellm", "mock"
        ]
        | None
    ) = None
    fallback_ref: str = ""
    base_url: Address = ""
    api_key_env: Variable = ""
    price: PriceSpec | None = None
    timeout_seconds: Positive | None = None
    max_retries: Annotated[int, Field(ge=0)] | None = None
    max_concurrency: Count | None = None
    requests_per_minute: Count | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> ProviderBindingSpec:
        if bool(self.model) == bool(self.routing):
            raise ValueError("Give either 'model' or 'routing'")
        if self.routing and (
            other := self.model_dump(exclude_defaults=True).keys() - {"routing", "fallback_ref"}
        ):
            raise ValueError(f"Put '{min(other)}' on the bindings that it routes to")
        return self


class SettingsSpec(Section):
    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: Share | None = None
    max_tokens: Count | None = None
    stop: list[str] | None = None
    seed: int | None = None
    reasoning_effort: str | None = None
    tool_choice: str | None = None
    parallel_tool_calls: bool | None = None
    cache: bool | None = None
    extra: dict[str, Any] | None = None


class AgentSpec(Section):
    prompt: str
    provider: str = ""
    description: str = ""
    tools: list[str] = []
    guardrails: list[str] = []
    #: A JSON Schema that the answer must fit.
    output: dict[str, Any] | None = None
    settings: SettingsSpec | None = None
    max_turns: Count | None = None


class ToolSpec(Section):
    python: PythonName = ""
    description: str | None = None
    approval: bool = False
    idempotent: bool | None = None
    #: It changes nothing, so it is idempotent, and evaluations may run it.
    read_only: bool | None = None
    #: What its stand-in returns in a simulation.
    example: Any = None
    timeout_seconds: Positive | None = None
    # Each of these stands for one or more tools of another package.
    mcp: MCPServerSpec | None = None
    discovery: DiscoverySpec | None = None
    sandbox: SandboxSpec | None = None
    writer: WriterSpec | None = None
    ui: UISpec | None = None
    memory: MemoryToolsSpec | None = None

    @property
    def toolkit_kind(self) -> str | None:
        return next((kind for kind in KINDS if getattr(self, kind)), None)

    @model_validator(mode="after")
    def _one_origin(self) -> ToolSpec:
        if sum(bool(getattr(self, kind)) for kind in ("python", *KINDS)) > 1:
            raise ValueError(f"Give only one of python, {', '.join(KINDS)}")
        if self.read_only and self.idempotent is False:
            raise ValueError("A read_only tool is always idempotent. Leave out one of the two")
        if self.read_only and self.memory:
            raise ValueError("'remember' writes, and 'recall' is read-only already. Leave out read_only")
        return self


class GuardrailSpec(Section):
    type: Literal["pii", "secrets", "content", "length"] | None = None
    python: PythonName = ""
    #: Keywords for the guard's class.
    config: dict[str, Any] = {}

    @model_validator(mode="after")
    def _one_origin(self) -> GuardrailSpec:
        if bool(self.type) == bool(self.python):
            raise ValueError("Give either 'type' or 'python'")
        return self


class RecoverySpec(Section):
    max_retries: Annotated[int, Field(ge=0)] = 2
    timeout_seconds: Positive = 30
    fallback_provider: str = ""


class BranchSpec(Section):
    #: A CEL condition.
    when: Name
    next: Names


class NodeSpec(Section):
    #: An agent or a workflow. Without this or `tool`, the one that has the node's name.
    run: str = ""
    tool: str = ""
    #: Text with `{{ CEL }}` in it, as the text values of `arguments` are too.
    input: str = ""
    arguments: dict[str, Any] = {}
    #: A CEL expression for a list. The node runs once for each `item`.
    over: str = ""
    max_items: Count = 100
    #: The first whose condition holds is taken, and otherwise `next`.
    branches: list[BranchSpec] = []
    next: Names = ["END"]
    approval: bool = False
    retries: Annotated[int, Field(ge=0)] = 0
    timeout_seconds: Positive | None = None

    @model_validator(mode="after")
    def _one_action(self) -> NodeSpec:
        if self.tool and (self.run or self.input):
            raise ValueError("A node with a 'tool' takes 'arguments', and no 'run' or 'input'")
        if self.arguments and not self.tool:
            raise ValueError("'arguments' are for a 'tool'. An agent takes 'input'")
        return self


class GraphSpec(Section):
    nodes: Annotated[dict[Name, NodeSpec], Field(min_length=1)]
    #: Without it, the first node.
    start: Names = []
    output: str = ""
    max_steps: Count = 100
    max_concurrency: Count = 100

    @field_validator("nodes", mode="before")
    @classmethod
    def _allow_bare_nodes(cls, nodes: Any) -> Any:
        if not isinstance(nodes, dict):
            return nodes
        return {name: {} if node is None else node for name, node in nodes.items()}


class WorkflowSpec(Section):
    pattern: Name
    #: The pattern's roles. Each value names an agent, or else another workflow.
    agents: dict[str, Any] = {}
    config: dict[str, Any] = {}
    guardrails: list[str] = []
    recovery: RecoverySpec | None = None
    graph: GraphSpec | None = None


class SLASpec(Section):
    latency_p95_ms: Positive = 5000
    cost_max_usd: Positive = 0.10
    quality_min: Share = 0


class CaseSpec(Section):
    """One input for `stretto test`, and what a good answer to it is."""

    #: Text, or data that is sent as JSON.
    input: Any
    equals: str | None = None
    contains: Names = []
    #: A CEL condition on `input`, `output`, `parsed` and `metadata`.
    expect: str = ""
    #: The answer to each approval and review.
    approve: bool | None = None

    @property
    def is_graded(self) -> bool:
        return self.equals is not None or bool(self.contains or self.expect)


class ContractSpec(Section):
    #: A JSON Schema, which may also have `max_tokens`.
    input: dict[str, Any] = {}
    output: dict[str, Any] = {}
    sla: SLASpec = Field(default_factory=SLASpec)
    cases: list[CaseSpec] = []


class TracingSpec(Section):
    enabled: bool = True
    exporter: Literal["console", "otlp", "jaeger"] = "console"
    endpoint: Address = ""


class CostBudgetSpec(Section):
    daily_usd: Positive = 100
    alert_threshold: Share = 0.8


class ObservabilitySpec(Section):
    tracing: TracingSpec | None = None
    cost_budget: CostBudgetSpec | None = None


class MemorySpec(Section):
    working_max_tokens: Count = 50_000
    session_backend: Literal["json", "sqlite"] = "json"
    semantic_enabled: bool = False


class CompressionSpec(Section):
    policy: Literal["none", "fifo", "semantic_lossless", "sawtooth"] = "none"
    target_ratio: Share = 0.5
    threshold_tokens: Count = 10_000
    floor_tokens: Count = 5_000


class RedactionSpec(Section):
    max_sensitivity: Literal["public", "internal", "confidential", "restricted"] = "internal"
    exclude_above: bool = False


class ContextConfigSpec(Section):
    memory: MemorySpec | None = None
    compression: CompressionSpec | None = None
    redaction: RedactionSpec | None = None


class BlueprintSpec(Section):
    api_version: Literal["stretto/v1", "pyagent/v1"] = "stretto/v1"
    metadata: MetadataSpec
    package: PackageSpec | None = None
    providers: dict[Name, ProviderBindingSpec] = {}
    tools: dict[Name, ToolSpec] = {}
    guardrails: dict[Name, GuardrailSpec] = {}
    agents: dict[Name, AgentSpec]
    workflows: dict[Name, WorkflowSpec]
    contracts: dict[Name, ContractSpec] = {}
    observability: ObservabilitySpec | None = None
    context: ContextConfigSpec | None = None

    _source: Source = PrivateAttr(default_factory=Source)

    @property
    def source(self) -> Source:
        return self._source
