"""Lets an agent pass the conversation on, by calling a tool that ends its turn."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from stretto_patterns.agent import Agent
from stretto_protocols import (
    Capability,
    ConfigError,
    Message,
    ModelReply,
    ModelRequest,
    Provider,
    Schema,
    ToolCall,
)


def check_can_hand_off(node: str, agent: object) -> None:
    if not isinstance(agent, Agent) or agent.output_type or Capability.TOOLS not in agent.llm.capabilities:
        raise ConfigError(
            f"To hand off, '{node}' must be a function, or an Agent with no output_type on a model that can "
            "call tools. A conditional edge can route after any node."
        )


def transfer_tools(descriptions: Mapping[str, str]) -> dict[str, Schema]:
    """A tool for each target."""
    tools: dict[str, Schema] = {}
    for target, description in descriptions.items():
        name = "transfer_to_" + re.sub(r"[^A-Za-z0-9_-]", "_", target)[:48]
        if any(other.name == name for other in tools.values()):
            name += f"_{len(tools)}"
        text = f"Hand the conversation to {target}. {description}".strip()
        tools[target] = Schema(
            name, {"type": "object", "properties": {}, "additionalProperties": False}, text
        )
    return tools


class Transfers(Provider):
    """An agent's model for one turn. A reply that only transfers becomes the agent's last."""

    target: str | None = None

    def __init__(self, llm: Provider, tools: Mapping[str, Schema]) -> None:
        self._llm, self._tools = llm, tuple(tools.values())
        self._targets = {tool.name: target for target, tool in tools.items()}
        self.model_id, self.capabilities, self.context_window = (
            llm.model_id,
            llm.capabilities,
            llm.context_window,
        )

    async def generate(self, request: ModelRequest) -> ModelReply:
        reply = await self._llm.generate(replace(request, tools=(*request.tools, *self._tools)))
        transfers = [call for call in reply.message.tool_calls if call.name in self._targets]
        if not transfers:
            return reply
        parts = [part for part in reply.message.parts if part not in transfers]
        # Beside other calls a transfer is dropped: the agent sees their results, and decides again.
        if not any(isinstance(part, ToolCall) for part in parts):
            self.target = self._targets[transfers[0].name]
        return replace(reply, message=Message.of(reply.message.role, parts, reply.message.name))
