"""A scripted provider, for testing code that routes or falls back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from stretto_protocols import (
    Capability,
    ConfigError,
    Emit,
    MockLLM,
    Model,
    ModelReply,
    ModelRequest,
    Price,
    Provider,
    ProviderUnavailableError,
    did_you_mean,
)
from stretto_providers.health import HealthStatus
from stretto_providers.options import as_capabilities
from stretto_providers.prices import Listing, as_price


class MockProvider(MockLLM):
    """A `MockLLM` with a name, models and a health. While it is unhealthy, its calls fail.

    It is free unless given a `price`. Routing by cost still ranks it as its models' names would be priced.
    """

    def __init__(
        self,
        name: str = "mock",
        responses: Sequence[Any] | None = None,
        models: Sequence[str] | None = None,
        capabilities: Iterable[Capability | str] | None = None,
        max_context: int | None = 128_000,
        health_status: HealthStatus = HealthStatus.HEALTHY,
        delay: float = 0.0,
        *,
        price: Price | tuple[float, float] | None = None,
        strict: bool = False,
    ) -> None:
        super().__init__(responses, delay, price=as_price(price), strict=strict)
        self.name, self.models = name, list(models or ["mock-model"])
        self.model = self.models[0]
        self.model_id = f"{name}:{self.model}" if models else name
        self.context_window, self.health_status = max_context, HealthStatus(health_status)
        self._has_own_price = price is not None
        if capabilities is not None:
            protocol = {Capability.GENERAL, Capability.STREAMING, Capability.STRUCTURED_OUTPUT}
            self.capabilities = as_capabilities(capabilities) | protocol

    async def health(self) -> HealthStatus:
        return self.health_status

    @property
    def latency_seconds(self) -> float | None:
        return self.delay or None

    def quote_for(self, input_tokens: int, model: str | None = None) -> Price | None:
        """The price to rank it by."""
        listed = None if self._has_own_price else Listing(model or self.model, "").price_for(input_tokens)
        return listed or self.price

    def with_model(self, name: str) -> Provider:
        name = name.removeprefix(f"{self.name}:")
        if name in (self.model, self.model_id):
            return self
        if name not in self.models:
            raise ConfigError(f"{self.name} has no model '{name}'. {did_you_mean(name, self.models)}")
        return _OtherModel(self, name)

    async def respond(self, request: ModelRequest, emit: Emit | None) -> ModelReply:
        if self.health_status is HealthStatus.UNHEALTHY:
            raise ProviderUnavailableError(f"{self.name} is unhealthy.", model=self.model_id)
        return await super().respond(request, emit)


class _OtherModel(Model):
    """Another model of a mock, with the same script and call log."""

    def __init__(self, mock: MockProvider, model: str) -> None:
        self._mock, self.name, self.model, self.model_id = mock, mock.name, model, f"{mock.name}:{model}"
        self.price, self.capabilities, self.context_window = (
            mock.price,
            mock.capabilities,
            mock.context_window,
        )

    def quote_for(self, input_tokens: int) -> Price | None:
        return self._mock.quote_for(input_tokens, self.model)

    def input_bound(self, request: ModelRequest) -> int:
        return self._mock.input_bound(request)

    async def respond(self, request: ModelRequest, emit: Emit | None) -> ModelReply:
        reply = await self._mock.respond(request, emit)
        reply.model = self.model_id
        return reply
