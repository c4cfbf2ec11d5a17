"""A provider that picks one of a registry's for each call."""

from __future__ import annotations

import time
from enum import StrEnum
from functools import partial
from itertools import count
from math import inf

from stretto_protocols import (
    Capability,
    ConfigError,
    Halt,
    ModelReply,
    ModelRequest,
    Provider,
    did_you_mean,
    emit_event,
    scrub,
    was_replayed,
)
from stretto_providers.health import HealthStatus
from stretto_providers.limits import require_positive
from stretto_providers.registry import Entry, ProviderRegistry, quote
from stretto_providers.remote import RemoteModel
from stretto_providers.selection import TYPICAL_OUTPUT_TOKENS, Needs, Required, Task
from stretto_providers.wrappers import as_request, decide

Candidate = tuple[Entry, str, Provider]


class RoutingStrategy(StrEnum):
    CAPABILITY_FIRST = "capability_first"
    COST_FIRST = "cost_first"
    LATENCY_FIRST = "latency_first"
    ROUND_ROBIN = "round_robin"


class ProviderRouter(Provider):
    """Picks among the providers that can take a request, avoiding those that are down.

    Use it as an agent's llm, so that it learns latency and health from the calls; or ask it to `route`.
    `latency_first` sends one call to each slower provider every `remeasure_seconds`, in case it sped up.
    """

    def __init__(
        self,
        registry: ProviderRegistry,
        strategy: RoutingStrategy | str = RoutingStrategy.CAPABILITY_FIRST,
        *,
        remeasure_seconds: float = 60.0,
    ) -> None:
        known = [member.value for member in RoutingStrategy]
        if strategy not in known:
            raise ConfigError(f"'{strategy}' is not a routing strategy. {did_you_mean(str(strategy), known)}")
        require_positive(remeasure_seconds=remeasure_seconds)
        self.registry, self.strategy = registry, RoutingStrategy(strategy)
        self.remeasure_seconds = remeasure_seconds
        self.model_id = f"router({self.strategy})"
        self._turns = count(1)
        self._last_turn: dict[str, int] = {}
        self._last_tried: dict[str, float] = {}

    def _models(self) -> list[Provider]:
        return [model for entry in self.registry.entries.values() for model in entry.models.values()]

    @property
    def capabilities(self) -> frozenset[Capability]:  # type: ignore[override]
        """It picks one that can take the request, so it can do whatever any of them can."""
        offers = [member.capabilities for member in self._models()]
        return frozenset[Capability]().union(*offers) if offers else frozenset(Capability)

    @property
    def context_window(self) -> int | None:  # type: ignore[override]
        windows = [member.context_window for member in self._models()]
        return None if None in windows else max(filter(None, windows), default=None)

    async def route(self, messages: Task, required: Required = None) -> tuple[Provider, str]:
        """The provider for these messages, already set to the chosen model, and that model's name."""
        entry, model, _ = await self._route(as_request(messages), required)
        return entry.models[model], model

    async def generate(self, request: ModelRequest) -> ModelReply:
        entry, model, live = await self._route(request, None)
        started = time.perf_counter()
        try:
            reply = await entry.models[model].generate(request)
        except Exception as error:
            if not isinstance(error, Halt) and not was_replayed(error):
                entry.record_failure(error, scrub(str(error)))
            raise
        if live:
            entry.record_success(time.perf_counter() - started)
        return reply

    async def _route(self, request: ModelRequest, required: Required) -> tuple[Entry, str, bool]:
        (name, model), live = await decide("route_provider", partial(self._choose, request, required))
        self.registry.get(name)  # a resumed run may name one that is gone
        return self.registry.entries[name], model, live

    async def _choose(self, request: ModelRequest, required: Required) -> list[str]:
        for entry in self.registry.entries.values():
            for provider in entry.models.values():
                if isinstance(provider, RemoteModel):
                    await provider.load_prices()
        needs = Needs.of(request, required, healthy=False)
        ranked = sorted(needs.met_by(self.registry), key=partial(self._rank, request, needs.context))
        if not ranked:
            raise needs.unmet(self.registry)
        # If all are down, trying one is still better than refusing.
        entry, model, provider = next((choice for choice in ranked if _is_available(choice[0])), ranked[0])
        self._last_turn[entry.name], self._last_tried[entry.name] = next(self._turns), time.monotonic()
        emit_event(
            "provider_routed", {"provider_name": entry.name, "model": model, "strategy": self.strategy.value}
        )
        if isinstance(provider, RemoteModel):
            await provider.warm_up()  # or the SDK's import would count as this provider's latency
        return [entry.name, model]

    def _rank(self, request: ModelRequest, input_tokens: int, candidate: Candidate) -> float:
        """Lower is better, and ties go to the one registered first."""
        entry, _, provider = candidate
        match self.strategy:
            case RoutingStrategy.COST_FIRST:
                cost = quote(provider, input_tokens, request.settings.max_tokens or TYPICAL_OUTPUT_TOKENS)
                return inf if cost is None else cost
            case RoutingStrategy.ROUND_ROBIN:
                return self._last_turn.get(entry.name, 0)
            case RoutingStrategy.LATENCY_FIRST:
                tried = self._last_tried.get(entry.name)
                if tried is None and entry.latency is not None:
                    tried = self._last_tried[entry.name] = time.monotonic()
                if tried is None or time.monotonic() - tried > self.remeasure_seconds:
                    return -1
                return inf if entry.latency is None else entry.latency
        return 0


def _is_available(entry: Entry) -> bool:
    declared = getattr(entry.provider, "health_status", None)
    return declared is not HealthStatus.UNHEALTHY and entry.breaker.allow()
