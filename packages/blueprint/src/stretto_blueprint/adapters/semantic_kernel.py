"""Semantic Kernel: a `ChatCompletionAgent` for each blueprint agent, with its tools as kernel functions."""

from __future__ import annotations

import re
from functools import cache
from typing import Any, ClassVar

from stretto_blueprint.adapters.engine import EngineAdapter
from stretto_blueprint.adapters.turns import AgentSetup, Turn
from stretto_protocols import Schema


class SemanticKernelAdapter(EngineAdapter):
    name = "semantic_kernel"
    requires = ("semantic-kernel",)
    environment: ClassVar = {
        "AZURE_TELEMETRY_DISABLED": "true",
        "SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS": "false",
        "SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE": "false",
    }

    def build_agent(self, setup: AgentSetup) -> Any:
        from semantic_kernel import Kernel
        from semantic_kernel.connectors.ai import FunctionChoiceBehavior
        from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion

        kernel = Kernel(services=[OpenAIChatCompletion(setup.model, async_client=setup.openai_client())])
        for spec in setup.tools:
            # To the kernel `a-b` is the function b of the plugin a, and a bare name is in any plugin.
            plugin, _, name = spec.name.partition("-") if "-" in spec.name else ("_", "", spec.name)
            kernel.add_function(plugin, _function(setup, spec, name))
        return _agent_class()(
            kernel=kernel,
            name=re.sub(r"[^0-9A-Za-z_-]", "_", setup.name)[:64],
            description=setup.description,
            instructions=setup.prompt,
            function_choice_behavior=FunctionChoiceBehavior.Auto(
                maximum_auto_invoke_attempts=setup.max_turns
            ),
        )

    async def answer(self, agent: Any, turn: Turn) -> str:
        from semantic_kernel.connectors.ai.open_ai import OpenAIChatPromptExecutionSettings
        from semantic_kernel.contents import ChatMessageContent
        from semantic_kernel.functions import KernelArguments

        # The kernel would put a plugin's name before each tool's, and drop the `$defs` of its schema.
        tools = {"tools": turn.setup.tool_definitions} if turn.setup.tools else {}
        response = await agent.get_response(
            [ChatMessageContent(**message) for message in turn.messages],
            arguments=KernelArguments(OpenAIChatPromptExecutionSettings(extra_body=turn.body | tools)),
        )
        return str(response.message.content)


@cache
def _agent_class() -> Any:
    from semantic_kernel.agents import ChatCompletionAgent

    class BlueprintAgent(ChatCompletionAgent):  # type: ignore[misc]
        async def format_instructions(self, kernel: Any, arguments: Any = None) -> str | None:
            """A prompt is text. As a template, `{{name}}` in it would call a function."""
            return self.instructions or None

    return BlueprintAgent


def _function(setup: AgentSetup, spec: Schema, name: str) -> Any:
    from semantic_kernel import functions

    class BlueprintTool(functions.KernelFunction):  # type: ignore[misc]
        async def _invoke_internal(self, context: Any) -> None:
            text = await setup.call_tool(spec.name, dict(context.arguments))
            context.result = functions.FunctionResult(function=self.metadata, value=text)

        _invoke_internal_stream = _invoke_internal

    required = spec.schema.get("required", ())
    parameters = [
        functions.KernelParameterMetadata(name=key, schema_data=schema, is_required=key in required)
        for key, schema in spec.schema.get("properties", {}).items()
    ]
    return BlueprintTool(
        metadata=functions.KernelFunctionMetadata(
            name=name, description=spec.description, parameters=parameters, is_prompt=False
        )
    )
