"""A scripted model for tests and simulations."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence
from typing import Any

from stretto_protocols.codec import describe
from stretto_protocols.errors import ConfigError
from stretto_protocols.messages import Message, Part, Role, Text, ToolCall
from stretto_protocols.model_step import Emit
from stretto_protocols.models import InputEstimate, Model
from stretto_protocols.requests import Capability, ModelReply, ModelRequest
from stretto_protocols.usage import Price, Usage

_WORDS = re.compile(r"\s*\S+\s*|\s+")


class MockLLM(Model):
    """Answers with `responses` in turn, and starts over after the last; with none it echoes its input.

    A response is text; a `ToolCall` or a list of parts; a dict or pydantic model, sent as JSON; a
    `Message` or `ModelReply`; an exception to raise; or a function from the `ModelRequest` to any of
    these. With `strict`, a call beyond the script is an error. It is free unless given a `price`.
    """

    model_id = "mock"
    capabilities = frozenset(Capability)
    price = Price(0, 0)

    def __init__(
        self,
        responses: Sequence[Any] | None = None,
        delay: float = 0.0,
        *,
        price: Price | tuple[float, float] | None = None,
        strict: bool = False,
    ) -> None:
        self.responses = [responses] if isinstance(responses, str) else list(responses or ())
        self.delay, self.strict = delay, strict
        self.call_log: list[list[Message]] = []
        self.call_count = 0
        self._estimate = InputEstimate()
        self.last_request: ModelRequest | None = None
        if price is not None:
            self.price = price if isinstance(price, Price) else Price(*price)

    def input_bound(self, request: ModelRequest) -> int:
        return self._estimate(request.messages)

    async def respond(self, request: ModelRequest, emit: Emit | None) -> ModelReply:
        number = self.call_count
        self.call_count += 1
        self.call_log.append(list(request.messages))
        self.last_request = request
        if self.delay:
            await asyncio.sleep(self.delay)
        response = self._script(number, request)
        if isinstance(response, ModelReply):
            return response
        message = (
            Message(Role.ASSISTANT, response) if type(response) is str else _as_message(response, number)
        )
        usage = Usage(self.input_bound(request), (len(message.content) + 3) // 4 or 1, estimated=True)
        reply = ModelReply(
            message, usage, "tool_calls" if message.parts and message.tool_calls else "stop", self.model_id
        )
        limit = request.settings.max_tokens
        if limit and usage.output_tokens > limit:
            reply.message = Message(Role.ASSISTANT, message.content[: limit * 4])
            reply.finish_reason, usage.output_tokens = "length", limit
        if emit:
            for word in _WORDS.findall(reply.message.content):
                emit(word)
        return reply

    def _script(self, number: int, request: ModelRequest) -> Any:
        if self.strict and number >= len(self.responses):
            raise ConfigError(
                f"The mock was called {number + 1} times but has {len(self.responses)} responses."
            )
        if not self.responses:
            asked = (message.content for message in reversed(request.messages) if message.role is Role.USER)
            return f"[mock] {next(asked, '')}"
        response = self.responses[number % len(self.responses)]
        if callable(response):
            response = response() if isinstance(response, type) else response(request)
        if isinstance(response, BaseException):
            raise response
        return response


def _as_message(response: Any, number: int) -> Message:
    if isinstance(response, Message):
        return response
    if isinstance(response, str):
        return Message(Role.ASSISTANT, str(response))
    items = response if isinstance(response, list | tuple) else [response]
    parts: list[Part] = []
    for item in items:
        if isinstance(item, ToolCall) and not item.id:
            parts.append(ToolCall(item.name, item.arguments, f"call_{number}_{len(parts)}"))
        elif isinstance(item, Part):
            parts.append(item)
        elif isinstance(item, str) and any(isinstance(other, Part) for other in items):
            parts.append(Text(item))
        else:
            return Message(Role.ASSISTANT, describe(response))
    return Message.of(Role.ASSISTANT, parts)
