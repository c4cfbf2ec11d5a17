"""Makes agents from specs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from pydantic import ValidationError

from stretto_patterns.agent import Agent
from stretto_patterns.factory.registry import ToolRegistry
from stretto_patterns.factory.specs import AgentSpec, Name
from stretto_patterns.options import at_least
from stretto_patterns.schemas import explain
from stretto_patterns.tool_calls import ToolStep
from stretto_patterns.tools import FunctionTool
from stretto_protocols import (
    NO_HOOKS,
    ConfigError,
    Hooks,
    LLMCallable,
    Provider,
    Scope,
    ToolError,
    as_provider,
    current_scope,
    did_you_mean,
    emit_event,
    step,
)


class Level(Scope):
    """The scope around agents that `factory` made. Counting these gives the depth."""

    def __init__(self, factory: AgentFactory, hooks: Hooks = NO_HOOKS) -> None:
        super().__init__("group", "spawned", "", hooks)
        self.factory = factory


class AgentFactory:
    """An agent gets only tools of `registry`, and only `default_model` or one of `models`.

    Without a registry, `as_tool()` passes on any tool of the agent that calls it. `configure` is given
    each new agent, and returns it with hooks of your choice.
    """

    def __init__(
        self,
        registry: ToolRegistry | Iterable[Any] | None,
        default_model: Provider | LLMCallable,
        *,
        models: Mapping[str, Provider | LLMCallable] | None = None,
        max_depth: int = 3,
        max_turns: int = 50,
        configure: Callable[[Agent], Agent] | None = None,
    ) -> None:
        self._lends_any = registry is None
        self.registry = registry if isinstance(registry, ToolRegistry) else ToolRegistry(registry or ())
        self.default_model = as_provider(default_model)
        self.models = {name: as_provider(llm) for name, llm in (models or {}).items()}
        self.max_depth, self.max_turns = at_least(1, max_depth=max_depth), at_least(1, max_turns=max_turns)
        self.configure = configure

    def spawn(self, spec: AgentSpec | Mapping[str, Any]) -> Agent:
        return self._spawn(spec, self.registry)

    def _spawn(self, spec: AgentSpec | Mapping[str, Any], registry: ToolRegistry) -> Agent:
        try:
            spec = AgentSpec.model_validate(spec)
        except ValidationError as error:
            raise ConfigError(f"That is no valid AgentSpec: {explain(error)}.") from None
        if spec.model and spec.model not in self.models:
            hint = did_you_mean(spec.model, [*self.models])
            raise ConfigError(f"There is no model '{spec.model}'. {hint} Leave it empty for the default.")
        llm, tools = self.models.get(spec.model, self.default_model), registry.select(spec.tools)
        agent = Agent(
            spec.name, llm, spec.system_prompt, spec.description, tools=tools, max_turns=self.max_turns
        )
        return self.configure(agent) if self.configure else agent

    def spec_schema(self) -> dict[str, Any]:
        """The JSON Schema of an `AgentSpec`, with the tools and models to choose from."""
        schema = AgentSpec.model_json_schema()
        schema["properties"]["tools"]["description"] = f"Any of:\n{self.registry.menu()}"
        schema["properties"]["model"]["enum"] = ["", *self.models]
        return schema

    def as_tool(self, name: str = "spawn_agent") -> FunctionTool:
        """A tool through which an agent designs another. That one can get only tools that its parent has."""
        own_name = name

        async def spawn_agent(
            name: Name, system_prompt: str, task: str, tools: list[str] | None = None, model: str = ""
        ) -> str:
            """Design an agent for a subtask, run it, and get its answer.

            Args:
                task: All that it needs to know; it sees nothing of your conversation.
                tools: The names of those of your own tools that it needs.
                model: Leave it empty for the default.
            """
            caller = current_scope()
            held = caller.toolbox.tools if isinstance(caller, ToolStep) else {}
            inherited = ToolRegistry(
                made
                for key, made in held.items()
                if self._lends_any or key in self.registry or key == own_name
            )
            try:
                self.check_depth()
                spec = {"name": name, "system_prompt": system_prompt, "tools": tools or [], "model": model}
                agent = self._spawn(spec, inherited)
            except ConfigError as error:
                raise ToolError(str(error)) from None
            if caller is None:
                return (await agent.run(task)).content
            with Level(self):
                await announce([agent])
                return (await agent.run(task)).content

        # Idempotent, because the new agent's own effects are steps, which a second try replays.
        made = FunctionTool(spawn_agent, name=name, idempotent=True)
        if self.models:
            described = f"{made.spec.description} Models: {', '.join(self.models)}."
            made = FunctionTool(spawn_agent, name=name, description=described, idempotent=True)
        return made

    def check_depth(self, *, own_only: bool = False) -> None:
        if sum(level.factory is self or not own_only for level in _levels()) >= self.max_depth:
            raise ToolError(
                f"Agents are nested max_depth={self.max_depth} deep already. Do the work yourself."
            )


def _levels() -> list[Level]:
    scope = current_scope()
    return [each for each in scope.lineage() if isinstance(each, Level)] if scope else []


async def announce(agents: Iterable[Agent]) -> None:
    """As a step, so that the journal shows each design and a resume does not announce it again."""

    async def note(designs: list[dict[str, Any]]) -> list[dict[str, Any]]:
        for design in designs:
            emit_event("agent_spawned", {**design, "depth": len(_levels())})
        return designs

    designs = [
        {
            "agent_name": agent.name,
            "system_prompt": agent.system_prompt,
            "tools": [made.spec.name for made in agent.tools],
            "model": agent.llm.model_id,
        }
        for agent in agents
    ]
    # Not in the step's address: a fork may give the agents another model.
    await step("spawn", partial(note, designs))
