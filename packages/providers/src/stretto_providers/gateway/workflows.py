"""A caller's request as the run of a workflow."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from inspect import signature
from typing import Any, cast

from stretto_protocols import Message, Role, Runnable, StreamChunk
from stretto_providers.gateway.apis.base import SYSTEM_TEXT
from stretto_providers.gateway.calls import GatewayCall
from stretto_providers.gateway.errors import GatewayError


def task_of(call: GatewayCall) -> Any:
    request = call.request
    if request.output or request.settings.tool_choice not in (None, "auto", "none"):
        raise GatewayError(
            f"'{call.model}' is a workflow. It decides the form of its answer, and calls only its own tools."
        )
    messages = request.messages
    if len(messages) == 1 and not messages[0].parts and messages[0].role is Role.USER:
        return messages[0].content
    # A workflow takes the last message as its task, and clients may put system text after that.
    return sorted(messages, key=lambda message: not _is_system_text(message))


def _is_system_text(message: Message) -> bool:
    return message.role is Role.SYSTEM or bool(message.metadata.get(SYSTEM_TEXT))


def as_user(workflow: Runnable, user: str) -> dict[str, Any]:
    """The option that keeps a workflow's memory apart for each caller. A bare `Runnable` takes none."""
    parameters = signature(workflow.run).parameters.values()
    takes_it = any(each.name == "user" or each.kind is each.VAR_KEYWORD for each in parameters)
    return {"user": user} if takes_it else {}


async def narrate(stream: AsyncIterator[StreamChunk], hear: Callable[[StreamChunk], None]) -> Any:
    """The run's result. Only its end says which text is the answer, so all before is passed as reasoning."""
    speaker, result = None, None
    async with aclosing(cast(AsyncGenerator[StreamChunk, None], stream)) as chunks:
        async for chunk in chunks:
            result = chunk.result
            if chunk.chunk_type == "text":
                label = "" if chunk.step_id == speaker else f"\n\n{chunk.agent_name}: "
                hear(StreamChunk((label if speaker else label.lstrip()) + chunk.content, "", "reasoning"))
                speaker = chunk.step_id
    return result
