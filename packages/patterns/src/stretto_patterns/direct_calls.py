"""A tool that the user's own code calls inside a run."""

from __future__ import annotations

import inspect
from typing import Any

from stretto_patterns.tool_calls import Outcome, Toolbox, ToolStep
from stretto_patterns.tools import FunctionTool
from stretto_protocols import (
    PLAIN,
    Codec,
    ToolCall,
    ToolError,
    codec_for,
    current_scope,
    describe,
    return_type,
)


class _DirectStep(ToolStep):
    value_codec: Codec

    def outcome_of(self, value: Any, note: str) -> Outcome:
        outcome = super().outcome_of(value, note)
        if self.run.durable and outcome.get("is_error"):
            return outcome
        return {"content": outcome["content"], "value": self.value_codec.encode(value)}


async def call_directly(tool: FunctionTool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The function's own result. A rejection, or invalid arguments, is a `ToolError`."""
    signature = inspect.signature(tool.function)
    arguments: dict[str, Any] = {}
    for key, value in signature.bind(*args, **kwargs).arguments.items():
        spread = signature.parameters[key].kind is inspect.Parameter.VAR_KEYWORD
        arguments.update(value if spread else {key: value})
    step, scope = _DirectStep(Toolbox([tool], "raise"), ToolCall(tool.name, arguments)), current_scope()
    step.value_codec = codec = codec_for(return_type(tool.function)) if scope and scope.run.durable else PLAIN
    outcome = await step.execute()
    if outcome.get("is_error"):
        raise ToolError(f"{tool.name}({describe(arguments)}): {outcome['content']}")
    return codec.decode(outcome["value"]) if "value" in outcome else outcome["content"]
