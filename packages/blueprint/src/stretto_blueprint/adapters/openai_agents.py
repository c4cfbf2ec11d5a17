"""The OpenAI Agents SDK: an `Agent` for each blueprint agent, run by its `Runner`."""

from __future__ import annotations

from typing import Any, ClassVar

from stretto_blueprint.adapters.engine import EngineAdapter
from stretto_blueprint.adapters.turns import AgentSetup, Turn
from stretto_protocols import Schema


class OpenAIAgentsAdapter(EngineAdapter):
    name = "openai_agents"
    requires = ("openai-agents",)
    environment: ClassVar = {"OPENAI_AGENTS_DISABLE_TRACING": "1"}

    def build_agent(self, setup: AgentSetup) -> Any:
        import agents

        def tool(spec: Schema) -> Any:
            async def invoke(_context: Any, arguments: str) -> str:
                return await setup.call_tool(spec.name, arguments)

            return agents.FunctionTool(
                spec.name, spec.description, spec.schema, invoke, strict_json_schema=False
            )

        return agents.Agent(
            name=setup.name,
            handoff_description=setup.description or None,
            instructions=setup.prompt or None,
            model=agents.OpenAIChatCompletionsModel(setup.model, setup.openai_client()),
            model_settings=agents.ModelSettings(extra_body=dict(setup.body)),
            tools=[tool(spec) for spec in setup.tools],
        )

    async def answer(self, agent: Any, turn: Turn) -> str:
        import agents

        config = agents.RunConfig(
            tracing_disabled=True,
            model_settings=agents.ModelSettings(extra_body=turn.body),
            tool_not_found_behavior="return_error_to_model",
        )
        # One turn more than allowed, so that the limit is met by the error that every engine gives.
        result = await agents.Runner.run(
            agent, turn.messages, max_turns=turn.setup.max_turns + 1, run_config=config
        )
        return str(result.final_output)
