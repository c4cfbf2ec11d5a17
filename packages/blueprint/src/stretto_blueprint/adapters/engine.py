"""The part of an adapter that is the same for every outside engine.

The engine owns each agent: its loop, its tool calls and the client that calls the model. What passes
between agents is decided by the pattern classes, so a pattern means the same on every engine.
"""

from __future__ import annotations

import os
import re
from abc import abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar

from stretto_blueprint.adapters import support
from stretto_blueprint.adapters.base import AdapterResult, Capability, CompiledArtifact, RuntimeAdapter
from stretto_blueprint.adapters.diagnostics import CompileDiagnostic, DiagnosticCode
from stretto_blueprint.adapters.turns import NO_KEY, AgentSetup, Turn
from stretto_blueprint.compiler import compile_blueprint
from stretto_blueprint.ir import BlueprintIR
from stretto_blueprint.runtime import RuntimeGraph
from stretto_patterns import Agent
from stretto_patterns.tool_calls import Toolbox
from stretto_protocols import (
    ConfigError,
    Image,
    Message,
    Model,
    ModelReply,
    ModelRequest,
    ModelStep,
    ProviderError,
    StrettoError,
    Usage,
    describe,
)

_OPENAI_MODEL = re.compile(r"(.*/)?(ft:)?(gpt-(?!oss)|chatgpt|codex|o\d)")


@dataclass
class EngineHandle:
    #: The engine's own agent for each blueprint agent.
    agents: dict[str, Any]
    #: The engine's own object for each workflow, on an engine that has one.
    workflows: dict[str, Any]
    #: The workflows as `run` starts them.
    runtime: RuntimeGraph


class EngineAdapter(RuntimeAdapter):
    """An adapter in two methods, `build_agent` and `answer`, for an engine that calls Chat Completions."""

    capabilities = Capability.NATIVE_TOOL_CALLING
    #: Variables that switch off the engine's telemetry. They are set before it is imported.
    environment: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def build_agent(self, setup: AgentSetup) -> Any:
        """The engine's agent. It must keep nothing from one answer to the next."""

    @abstractmethod
    async def answer(self, agent: Any, turn: Turn) -> str:
        """Have the engine run that agent on `turn.messages`, until it has an answer."""

    def build_workflows(self, runtime: RuntimeGraph) -> dict[str, Any]:
        """For an engine with graphs: build them, and put patterns that run them in `runtime.workflows`."""
        return {}

    def supported_patterns(self) -> list[str]:
        return sorted(support.PATTERNS)

    def diagnose(self, ir: BlueprintIR) -> list[CompileDiagnostic]:
        found = support.reduce(ir.spec)[1]
        if self.options.get("model") is None:
            return found
        return [each for each in found if each.location[0] != "providers"]  # no binding is used

    def compile(self, ir: BlueprintIR) -> CompiledArtifact:
        if self.options.get("simulate"):
            raise ConfigError(f"The adapter '{self.name}' calls real models. Simulate on 'stretto'.")
        self.require_installed()
        os.environ.update(self.environment)
        runtime = compile_blueprint(support.reduce(ir.spec)[0], **self.options)
        found, agents = self.diagnose(ir), {}

        def check_tool(name: str) -> None:
            """The engine's agents can be run from the handle too, where `check` is not called."""
            self.refuse_unwaived([each for each in found if each.location == ("tools", name, "approval")])

        try:
            for name, agent in runtime.agents.items():
                found += _diagnose_built(agent)
                agent.llm = model = _EngineModel(self, agent, check_tool)
                agents[name] = model.engine_agent
            handle = EngineHandle(agents, self.build_workflows(runtime), runtime)
        except BaseException:
            runtime.close()
            raise
        intent = {name: ir.workflows[name].pattern for name in runtime.workflows}
        return CompiledArtifact(handle, list(dict.fromkeys(found)), intent, ir, runtime.close)

    async def run(self, compiled: CompiledArtifact, workflow: str, input_: Any) -> AdapterResult:
        self.check(compiled, workflow)
        return AdapterResult.of(await compiled.handle.runtime.run(workflow, input_))


def _diagnose_built(agent: Agent) -> list[CompileDiagnostic]:
    """What shows only once tools are imported and models are made."""
    found = [
        CompileDiagnostic.at(("tools", tool.spec.name, "approval"), DiagnosticCode.APPROVAL_UNSUPPORTED)
        for tool in agent.tools
        if tool.approval
    ]
    if agent.llm.model_id.startswith(("litellm:", "openai-responses:")):
        at = ("agents", agent.name, "provider")
        found.append(CompileDiagnostic.at(at, DiagnosticCode.PROVIDER_UNSUPPORTED))
    return found


class _EngineStep(ModelStep):
    async def perform(self) -> ModelReply:
        try:
            return await super().perform()
        except StrettoError as error:
            if error.usage:  # the calls before the failure were paid for
                self.spend(error.usage)
            raise


class _EngineModel(Model):
    """Stands where the agent's model was, and hands each whole answer to the engine's agent."""

    step_type = _EngineStep

    def __init__(self, adapter: EngineAdapter, agent: Agent, check_tool: Callable[[str], None]) -> None:
        self.adapter = adapter
        self.declared: Any = agent.llm
        if not hasattr(self.declared, "endpoint"):
            raise ConfigError(
                f"The adapter '{adapter.name}' calls models with its engine's client, so the agent "
                f"'{agent.name}' needs the name of a model on a server, not '{agent.llm.model_id}'."
            )
        self.model_id, self.capabilities = agent.llm.model_id, agent.llm.capabilities
        self.setup = _setup_of(agent, check_tool)
        self.engine_agent = adapter.build_agent(self.setup) if self.declared.endpoint.url else None

    async def respond(self, request: ModelRequest, emit: Any) -> ModelReply:
        endpoint, engine = self.declared.endpoint, self.adapter.name
        if self.engine_agent is None:
            raise ConfigError(f"The adapter '{engine}' has no address for {self.model_id}. Give a base URL.")
        if endpoint.lacks_key:
            raise ConfigError(f"{self.model_id} needs a key. Set {endpoint.vendor.key_variables[0]}.")
        turn = self._turn(request)
        try:
            text = await turn.drive(self.adapter.answer(self.engine_agent, turn))
        except Exception as error:
            said = endpoint.scrub(f"{self.model_id} failed on '{engine}': {type(error).__name__}: {error}")
            wrapped = ProviderError(said, model=self.model_id, status=turn.status)
            failure = error if isinstance(error, StrettoError) else wrapped
            failure.usage = Usage.total(turn.usages) if turn.usages else None
            raise failure from None  # the engine's own error may quote the key
        usage = Usage.total(turn.usages) if turn.usages else Usage(estimated=True)
        return ModelReply(Message.assistant(text), usage, "stop", self.model_id)

    def _turn(self, request: ModelRequest) -> Turn:
        if any(isinstance(part, Image) for message in request.messages for part in message.parts):
            raise ConfigError(f"The adapter '{self.adapter.name}' takes text only. Use 'stretto' for images.")
        messages = [{"role": message.role.value, "content": message.content} for message in request.messages]
        if messages[0] == {"role": "system", "content": self.setup.prompt}:
            del messages[0]  # the engine's agent has it
        body = dict(self.setup.body)
        if shape := request.output:
            # Many servers ignore a schema, or hold the model to it without showing it.
            messages[-1]["content"] += f"\n\nAnswer with JSON alone, in this schema: {describe(shape.schema)}"
            if not self.setup.tools and self.declared.endpoint.vendor.name != "anthropic":
                json_schema = {"name": shape.name, "schema": shape.schema}
                body["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        return Turn(self.setup, messages, body, self.declared)


def _setup_of(agent: Agent, check_tool: Callable[[str], None]) -> AgentSetup:
    model: Any = agent.llm
    endpoint, settings = model.endpoint, model.settings.given | agent.settings.given
    body = {key: settings[key] for key in support.SETTINGS if key in settings}
    if "max_tokens" in body and _OPENAI_MODEL.match(model.model):
        body["max_completion_tokens"] = body.pop("max_tokens")  # its reasoning models refuse the old name
    if not agent.tools:
        body.pop("parallel_tool_calls", None)
    connection = {
        # Anthropic serves Chat Completions beside its own API.
        "base_url": endpoint.url + ("/v1" if endpoint.vendor.name == "anthropic" else ""),
        "api_key": endpoint.key or NO_KEY,
        "timeout": model.timeout,
        "max_retries": 2 if model.max_retries is None else model.max_retries,
    }
    tools = [copy(tool) for tool in agent.tools]
    for tool in tools:
        tool.approval = False  # no engine can wait, so `check_tool` decides
    return AgentSetup(
        agent.name,
        agent.description,
        agent.system_prompt,
        model.model,
        body | dict(settings.get("extra") or {}),
        connection,
        agent.max_turns,
        Toolbox(tools),
        endpoint.vendor.name == "openai",
        check_tool,
    )
