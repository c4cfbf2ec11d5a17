"""Questions to a registry: who can do this, and who does it for least."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import inf

from stretto_protocols import Capability, Image, Message, ModelRequest, Provider, ProviderError
from stretto_providers.health import HealthStatus
from stretto_providers.options import as_capabilities
from stretto_providers.registry import Entry, ProviderRegistry, quote
from stretto_providers.remote import estimate_request
from stretto_providers.wrappers import as_request

Required = Iterable[Capability | str] | None
Task = str | Sequence[Message] | ModelRequest

#: The length of answer that prices are compared at, when the request sets no limit.
TYPICAL_OUTPUT_TOKENS = 500


class NoProviderError(ProviderError):
    """No registered provider can do the job. The message says why, for each."""

    code = "no_provider"


@dataclass(frozen=True)
class Needs:
    capabilities: frozenset[Capability]
    context: int = 0
    #: Whether a model whose context window is not known is ruled out.
    certain: bool = False
    healthy: bool = True

    @classmethod
    def of(cls, request: ModelRequest, required: Required, healthy: bool) -> Needs:
        needed = set(as_capabilities(required))
        if request.tools:
            needed.add(Capability.TOOLS)
        if any(type(part) is Image for message in request.messages for part in message.parts):
            needed.add(Capability.VISION)
        return cls(frozenset(needed), estimate_request(request), healthy=healthy)

    def objection(self, entry: Entry, provider: Provider) -> str:
        if missing := self.capabilities - provider.capabilities:
            return f"lacks {', '.join(sorted(missing))}"
        if self.context and (window := provider.context_window) and window < self.context:
            return f"holds {window} tokens, not {self.context}"
        if self.context and self.certain and not provider.context_window:
            return "has no known context window; pass context_window="
        return "is unhealthy" if self.healthy and entry.health is HealthStatus.UNHEALTHY else ""

    def met_by(self, registry: ProviderRegistry) -> Iterator[tuple[Entry, str, Provider]]:
        for entry in registry.entries.values():
            for model, provider in entry.models.items():
                if not self.objection(entry, provider):
                    yield entry, model, provider

    def unmet(self, registry: ProviderRegistry) -> NoProviderError:
        reasons = [
            f"{entry.name} {self.objection(entry, entry.provider) or 'has no price; pass price='}"
            for entry in list(registry.entries.values())[:20]
        ]
        return NoProviderError(f"No provider fits: {'; '.join(reasons) or 'none is registered'}.")


@dataclass(frozen=True)
class NegotiationResult:
    provider_name: str
    provider: Provider
    model: str
    matched_capabilities: frozenset[Capability]
    max_context: int | None


class CapabilityNegotiator:
    """Finds the providers that meet every requirement and are not known to be down."""

    def __init__(self, registry: ProviderRegistry) -> None:
        self.registry = registry

    def negotiate(
        self,
        required: Required = None,
        min_context: int = 0,
        needs_streaming: bool = False,
        needs_tools: bool = False,
        needs_vision: bool = False,
    ) -> NegotiationResult:
        """The first of `negotiate_all`, or a `NoProviderError` that says what each provider lacks."""
        needs = _needs(required, min_context, needs_streaming, needs_tools, needs_vision)
        if matches := self._matches(needs):
            return matches[0]
        raise needs.unmet(self.registry)

    def negotiate_all(
        self,
        required: Required = None,
        min_context: int = 0,
        needs_streaming: bool = False,
        needs_tools: bool = False,
        needs_vision: bool = False,
    ) -> list[NegotiationResult]:
        """Each fitting provider's first fitting model, in the order registered, degraded ones last."""
        return self._matches(_needs(required, min_context, needs_streaming, needs_tools, needs_vision))

    def _matches(self, needs: Needs) -> list[NegotiationResult]:
        matches: dict[str, NegotiationResult] = {}
        fitting = sorted(needs.met_by(self.registry), key=lambda fit: fit[0].health is HealthStatus.DEGRADED)
        for entry, model, provider in fitting:
            match = NegotiationResult(
                entry.name, provider, model, needs.capabilities, provider.context_window
            )
            matches.setdefault(entry.name, match)
        return list(matches.values())


def _needs(required: Required, context: int, streaming: bool, tools: bool, vision: bool) -> Needs:
    flags = {Capability.STREAMING: streaming, Capability.TOOLS: tools, Capability.VISION: vision}
    return Needs(as_capabilities(required) | {name for name in flags if flags[name]}, context, certain=True)


@dataclass(frozen=True)
class ProviderCostEstimate:
    provider_name: str
    provider: Provider
    model: str
    input_tokens: int
    output_tokens: int
    #: In US dollars; `None` if the model has no price.
    cost: float | None


class CostOptimizer:
    """Estimates what a task would cost on each registered model that can do it."""

    def __init__(self, registry: ProviderRegistry) -> None:
        self.registry = registry

    def compare(
        self,
        task: Task,
        healthy_only: bool = True,
        limit: int | None = None,
        *,
        required: Required = None,
        output_tokens: int | None = None,
    ) -> list[ProviderCostEstimate]:
        """Cheapest first. Models with no price come last."""
        request = as_request(task)
        needs = Needs.of(request, required, healthy_only)
        outputs = output_tokens or request.settings.max_tokens or TYPICAL_OUTPUT_TOKENS
        estimates = [
            ProviderCostEstimate(
                entry.name, provider, model, needs.context, outputs, quote(provider, needs.context, outputs)
            )
            for entry, model, provider in needs.met_by(self.registry)
        ]
        return sorted(estimates, key=lambda estimate: inf if estimate.cost is None else estimate.cost)[:limit]

    def cheapest(
        self,
        task: Task,
        healthy_only: bool = True,
        *,
        required: Required = None,
        output_tokens: int | None = None,
    ) -> ProviderCostEstimate:
        estimates = self.compare(task, healthy_only, 1, required=required, output_tokens=output_tokens)
        if estimates and estimates[0].cost is not None:
            return estimates[0]
        raise Needs.of(as_request(task), required, healthy_only).unmet(self.registry)

    def cheapest_provider(
        self,
        task: Task,
        healthy_only: bool = True,
        *,
        required: Required = None,
        output_tokens: int | None = None,
    ) -> tuple[Provider, str]:
        """The provider, already set to its cheapest model, and that model's name."""
        estimate = self.cheapest(task, healthy_only, required=required, output_tokens=output_tokens)
        return estimate.provider, estimate.model
