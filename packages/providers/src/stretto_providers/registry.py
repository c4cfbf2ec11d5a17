"""Providers by name, with what each can do and how it has been doing."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Unpack

from stretto_protocols import (
    Breaker,
    Capability,
    ConfigError,
    LLMCallable,
    Price,
    Provider,
    Usage,
    as_provider,
    did_you_mean,
)
from stretto_providers.health import HealthReport, HealthStatus, check_health
from stretto_providers.limits import RunningAverage
from stretto_providers.names import discover
from stretto_providers.options import ModelOptions


@dataclass(frozen=True)
class ProviderCapabilities:
    models: list[str]
    capabilities: frozenset[Capability]
    #: `None` if it is not known.
    max_context: int | None

    @property
    def supports_streaming(self) -> bool:
        return Capability.STREAMING in self.capabilities

    @property
    def supports_tools(self) -> bool:
        return Capability.TOOLS in self.capabilities

    @property
    def supports_vision(self) -> bool:
        return Capability.VISION in self.capabilities


@dataclass(frozen=True)
class ProviderInfo:
    name: str
    capabilities: ProviderCapabilities
    #: `None` until the provider has been checked or called.
    health: HealthStatus | None
    latency_seconds: float | None
    detail: str = ""


class Entry:
    """A registered provider and its track record."""

    def __init__(self, name: str, source: Provider | LLMCallable, models: Iterable[str]) -> None:
        self.name, self.source, self.provider = name, source, as_provider(source)
        own = getattr(self.provider, "model", None)
        own = own if isinstance(own, str) else self.provider.model_id
        others = (*getattr(self.provider, "models", ()), *models)
        #: The provider's own model comes first.
        self.models = {own: self.provider} | {model: self.provider.with_model(model) for model in others}
        self.breaker = Breaker()
        self._routed = RunningAverage()
        self._checked: float | None = None
        self.detail = ""
        self._health: HealthStatus | None = None

    @property
    def health(self) -> HealthStatus | None:
        if self.breaker.state == "open":
            return HealthStatus.DEGRADED if self._health is HealthStatus.DEGRADED else HealthStatus.UNHEALTHY
        return getattr(self.provider, "health_status", self._health)

    @property
    def latency(self) -> float | None:
        """Of routed calls; else of the provider's calls from anywhere; else of a health check."""
        known = (self._routed.value, getattr(self.provider, "latency_seconds", None), self._checked)
        return next((seconds for seconds in known if seconds is not None), None)

    def record_success(self, seconds: float | None = None) -> None:
        self.breaker.record_success()
        self._health, self.detail = HealthStatus.HEALTHY, ""
        if seconds is not None:
            self._routed.add(seconds)

    def record_failure(self, error: Exception, detail: str) -> None:
        self.breaker.record_failure(error)
        if self.breaker.failures:
            down = self.breaker.failures >= self.breaker.failure_threshold
            self._health, self.detail = HealthStatus.UNHEALTHY if down else HealthStatus.DEGRADED, detail

    def record_check(self, report: HealthReport) -> None:
        if report.status is HealthStatus.UNHEALTHY:
            self.breaker.trip()
        else:
            self.record_success()
            self._checked = report.latency_seconds
        self._health, self.detail = report.status, report.detail

    def info(self) -> ProviderInfo:
        offer = ProviderCapabilities(
            list(self.models), self.provider.capabilities, self.provider.context_window
        )
        return ProviderInfo(self.name, offer, self.health, self.latency, self.detail)


def quote(provider: Provider, input_tokens: int, output_tokens: int) -> float | None:
    """What a call of this size would cost, or `None` if the model has no price."""
    price: Price | None = getattr(provider, "quote_for", provider.price_for)(input_tokens)
    return price.cost(Usage(input_tokens, output_tokens)) if price else None


class ProviderRegistry:
    def __init__(self, providers: Mapping[str, Provider | LLMCallable] | None = None) -> None:
        self.entries: dict[str, Entry] = {}
        for name, provider in (providers or {}).items():
            self.register(name, provider)

    def register(self, name: str, provider: Provider | LLMCallable, *, models: Iterable[str] = ()) -> None:
        """Add a provider, and optionally more models of its server to choose among."""
        if name in self.entries:
            raise ConfigError(f"A provider named '{name}' is registered already; remove() it first.")
        # Replacing the dict lets other threads and tasks go on reading the old one.
        self.entries = {**self.entries, name: Entry(name, provider, models)}

    def remove(self, name: str) -> None:
        self.get(name)
        self.entries = {other: entry for other, entry in self.entries.items() if other != name}

    def get(self, name: str) -> Provider:
        if name not in self.entries:
            raise ConfigError(f"No provider is named '{name}'. {did_you_mean(name, list(self.entries))}")
        return self.entries[name].provider

    def list_providers(self) -> list[ProviderInfo]:
        return [entry.info() for entry in self.entries.values()]

    async def check_health(self, timeout: float = 30.0) -> dict[str, HealthReport]:
        """Check every provider at once, and remember the results for routing."""
        entries = list(self.entries.values())
        reports = await asyncio.gather(*[check_health(entry.source, timeout) for entry in entries])
        for entry, report in zip(entries, reports, strict=True):
            entry.record_check(report)
        return {entry.name: report for entry, report in zip(entries, reports, strict=True)}

    async def discover(
        self, prefix: str, provider: str = "openai", **options: Unpack[ModelOptions]
    ) -> list[str]:
        """Register each model that a server lists as `prefix/model`, and forget those it no longer lists."""
        found = {f"{prefix}/{listed.model}": listed for listed in await discover(provider, **options)}
        kept = {n: entry for n, entry in self.entries.items() if n in found or not n.startswith(f"{prefix}/")}
        self.entries = kept | {name: Entry(name, found[name], ()) for name in found if name not in kept}
        return list(found)

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)
