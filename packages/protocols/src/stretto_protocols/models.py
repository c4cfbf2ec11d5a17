"""The base classes of providers."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol

from stretto_protocols.errors import ConfigError, IncompleteOutputError
from stretto_protocols.messages import Image, Message, Reasoning, Role, ToolCall, ToolResult
from stretto_protocols.model_step import Emit, ModelStep, model_step
from stretto_protocols.requests import NO_SETTINGS, Capability, ModelReply, ModelRequest
from stretto_protocols.steps import call_function
from stretto_protocols.usage import Price, Usage, estimate_tokens

# Tokens that servers add: a chat template, role markers, and instructions for using tools or a schema.
_CALL_OVERHEAD = 48
_MESSAGE_OVERHEAD = 8
_PART_OVERHEAD = 48
_SCHEMA_OVERHEAD = 700


class LLMCallable(Protocol):
    """The least that an agent needs: messages in, text out."""

    def __call__(self, messages: list[Message], /) -> Awaitable[str]: ...


class Provider:
    """Anything that answers a `ModelRequest`. Wrappers (fallback, routing) implement `generate`."""

    #: Names the model in events, bills and a definition's fingerprint, such as `openai:gpt-5-mini`.
    model_id: str = "model"
    capabilities: frozenset[Capability] = frozenset({Capability.GENERAL})
    context_window: int | None = None

    def generate(self, request: ModelRequest) -> Awaitable[ModelReply]:
        raise NotImplementedError(f"{type(self).__name__} must implement generate().")

    def price_for(self, input_tokens: int) -> Price | None:
        """The rates for a call with this much input, or `None` if they are not known."""
        return None

    def with_model(self, name: str) -> Provider:
        """The same backend with another of its models."""
        if name in (self.model_id, self.model_id.partition(":")[2]):
            return self
        raise ConfigError(f"{self.model_id} cannot serve the model '{name}'.")

    async def complete(self, messages: str | Sequence[Message], model: str | None = None) -> str:
        """The answer's text. A cut or refused answer is an error."""
        provider = self.with_model(model) if model else self
        request = ModelRequest([Message.user(messages)] if isinstance(messages, str) else messages)
        return require_complete(await provider.generate(request)).message.content

    async def __call__(self, messages: str | Sequence[Message]) -> str:
        return await self.complete(messages)


class Model(Provider):
    """A provider that does the work itself. Implement `respond`; each call of it is one step."""

    price: Price | None = None
    #: The most that the model can write in one answer, if known. A budget never asks for more.
    max_output_tokens: int | None = None
    #: The most input tokens that one image can take.
    image_tokens = 8_000
    #: The model's own options; those of a request take precedence.
    settings = NO_SETTINGS
    #: The step that each call is. A subclass can do more inside it, such as wait for its turn.
    step_type: type[ModelStep] = ModelStep

    async def respond(self, request: ModelRequest, emit: Emit | None) -> ModelReply:
        """Make one attempt. Given `emit`, pass it each piece of the answer as it arrives."""
        raise NotImplementedError(f"{type(self).__name__} must implement respond().")

    def generate(self, request: ModelRequest) -> Awaitable[ModelReply]:
        return model_step(self, request)

    def price_for(self, input_tokens: int) -> Price | None:
        return self.price

    def input_bound(self, request: ModelRequest) -> int:
        """No fewer than the request's input tokens: a token is at least one UTF-8 byte."""
        tokens = _CALL_OVERHEAD
        for message in request.messages:
            if message.parts or message.name or not message.content.isascii():
                size, images = message.derived("size", _measure)
                tokens += size + images * self.image_tokens
            else:
                tokens += len(message.content) + _MESSAGE_OVERHEAD
        if schemas := [*request.tools, request.output] if request.output else request.tools:
            tokens += _SCHEMA_OVERHEAD + sum([len(schema.text.encode()) for schema in schemas])
        return tokens


def _measure(message: Message) -> tuple[int, int]:
    """A message's bytes, and its number of images."""
    texts, images = [message.content, message.name or ""], 0
    for part in message.parts:
        if type(part) is Image:
            images += 1
        elif type(part) is ToolCall:
            texts += (part.id, part.name, repr(part.arguments))  # as long as its JSON, bar escapes
        elif type(part) is ToolResult:
            texts.append(part.call_id)
        elif type(part) is Reasoning:
            texts += (part.text, repr(part.data))
    size = len("".join(texts).encode("utf-8", "replace"))
    return size + _MESSAGE_OVERHEAD + _PART_OVERHEAD * len(message.parts), images


class InputEstimate:
    """Estimates a request's tokens. When it extends the last one, only the new messages are counted."""

    def __init__(self) -> None:
        self._last: tuple[Message | None, Message | None, int, int] = (None, None, 0, 0)

    def __call__(self, messages: Sequence[Message]) -> int:
        first, last, count, size = self._last
        if not (0 < count < len(messages) and messages[0] is first and messages[count - 1] is last):
            count = size = 0
        for message in messages[count:]:
            size += len(message.content)
        if len(messages) > 2:
            self._last = (messages[0], messages[-1], len(messages), size)
        return (size + 3) // 4


class CallableModel(Model):
    """A plain `(messages) -> str` function as a model. Its usage is estimated and it has no price."""

    def __init__(self, function: Callable[[list[Message]], Any]) -> None:
        self.function = function
        self._estimate = InputEstimate()
        self.model_id = getattr(function, "__name__", type(function).__name__)

    async def respond(self, request: ModelRequest, emit: Emit | None) -> ModelReply:
        text = await call_function(self.function, list(request.messages))
        if not isinstance(text, str):
            raise ConfigError(f"The llm '{self.model_id}' must return text, not {type(text).__name__}.")
        usage = Usage(self._estimate(request.messages), estimate_tokens(text), estimated=True)
        return ModelReply(Message(Role.ASSISTANT, text), usage, "stop", self.model_id)


def as_provider(llm: Provider | LLMCallable) -> Provider:
    if isinstance(llm, Provider):
        return llm
    if isinstance(llm, str):
        raise ConfigError(f"An llm is an object, not a name: pass stretto_providers.model({llm!r}).")
    if not callable(llm):
        raise ConfigError(f"An llm is a provider or an async function of messages, not {llm!r}.")
    return CallableModel(llm)


def require_complete(reply: ModelReply) -> ModelReply:
    """Refuse a reply that was cut off or declined."""
    text = reply.message.content
    if reply.finish_reason == "length":
        calls = reply.message.tool_calls
        where = (
            f"inside the arguments of '{calls[-1].name}', so no tool ran" if calls else "before it finished"
        )
        advice = "Raise max_tokens or shorten the input."
        if len(calls) > 2 and (calls[-3].name, calls[-3].arguments) == (calls[-2].name, calls[-2].arguments):
            advice = "It kept repeating one call, as small models do. Set parallel_tool_calls to false."
        raise IncompleteOutputError(f"{reply.model} reached its length limit {where}. {advice}", text)
    if reply.finish_reason == "refusal":
        raise IncompleteOutputError(f"{reply.model} refused to answer. {text[:300]}".strip(), text)
    return reply
