"""What providers that stand in front of other providers share, and the simplest of them."""

from __future__ import annotations

import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol, TypeVar, runtime_checkable

from stretto_protocols import (
    Capability,
    LLMCallable,
    Message,
    ModelReply,
    ModelRequest,
    Price,
    Provider,
    TraceBus,
    TraceEvent,
    as_provider,
    current_scope,
    scrub,
    step,
)

T = TypeVar("T")

logger = logging.getLogger("stretto")


@runtime_checkable
class ProviderProtocol(Protocol):
    """The least that a provider offers. Subclass `stretto_protocols.Model` for tools, streams and usage."""

    async def complete(self, messages: list[Message], model: str | None = None) -> str: ...

    async def __call__(self, messages: list[Message]) -> str: ...


def name_of(provider: Provider | LLMCallable) -> str:
    return getattr(provider, "name", None) or as_provider(provider).model_id


def as_request(messages: str | Sequence[Message] | ModelRequest) -> ModelRequest:
    if isinstance(messages, ModelRequest):
        return messages
    return ModelRequest([Message.user(messages)] if isinstance(messages, str) else messages)


async def decide(name: str, choose: Callable[[], Awaitable[T]]) -> tuple[T, bool]:
    """Make a choice that depends on state outside the run as a step, so that a resume makes the same one.

    Also says whether the choice is new. If not, what follows may be a replay, which says nothing of a server.
    """
    live = False

    async def fresh() -> Any:
        nonlocal live
        live = True
        return await choose()

    return await step(name, fresh, returns=object), live


class Group(Provider):
    """Stands for several providers, and so promises only what all of them can do."""

    def _members(self) -> Sequence[Provider]:
        raise NotImplementedError

    @property
    def capabilities(self) -> frozenset[Capability]:  # type: ignore[override]
        return frozenset(Capability).intersection(*[member.capabilities for member in self._members()])

    @property
    def context_window(self) -> int | None:  # type: ignore[override]
        return min(filter(None, [member.context_window for member in self._members()]), default=None)


class TracedProvider(Group):
    """Emits `provider_call_start`, then `provider_call_end` or `provider_call_error`, around each call."""

    def __init__(self, provider: Provider | LLMCallable, trace_bus: TraceBus) -> None:
        self.provider, self.trace_bus = as_provider(provider), trace_bus
        self.name, self.model_id = name_of(provider), self.provider.model_id

    def __getattr__(self, name: str) -> Any:
        if name == "provider":  # not set yet, as while the object is being copied
            raise AttributeError(name)
        return getattr(self.provider, name)

    def _members(self) -> Sequence[Provider]:
        return (self.provider,)

    def price_for(self, input_tokens: int) -> Price | None:
        return self.provider.price_for(input_tokens)

    def with_model(self, name: str) -> TracedProvider:
        return TracedProvider(self.provider.with_model(name), self.trace_bus)

    async def generate(self, request: ModelRequest) -> ModelReply:
        self._emit("provider_call_start", message_count=len(request.messages))
        started = time.perf_counter()
        try:
            reply = await self.provider.generate(request)
        except BaseException as error:
            reason = scrub(str(error) or type(error).__name__)
            self._emit("provider_call_error", error=reason, duration_seconds=time.perf_counter() - started)
            raise
        duration = time.perf_counter() - started
        self._emit("provider_call_end", duration_seconds=duration, output_length=len(reply.message.content))
        return reply

    def _emit(self, event_type: str, **payload: Any) -> None:
        event = TraceEvent(
            event_type, payload={"provider_name": self.name, "model": self.model_id, **payload}
        )
        if scope := current_scope():
            event.agent_name, event.pattern_type, event.parent_id = scope.place()
            event.run_id, event.step_id = scope.run.id, scope.id
        try:
            self.trace_bus.emit(event)
        except Exception:
            logger.exception("A trace bus failed on %s; the call goes on.", event_type)
