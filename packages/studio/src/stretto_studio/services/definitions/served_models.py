"""The models that an uploaded blueprint, a judge or a fork may name. No address comes from a name."""

from __future__ import annotations

import os
import re
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from stretto_protocols import ConfigError, Provider, as_provider, did_you_mean
from stretto_providers import default_model
from stretto_providers.gateway.catalog import Catalog
from stretto_studio.launch import ModelChoice

if TYPE_CHECKING:
    from stretto_studio.gateway.config import GatewayConfig

#: What the operator must set for Ollama, which needs no key, to count as offered.
OLLAMA_VARIABLE = "OLLAMA_BASE_URL"


class ServedModels:
    def __init__(self, config: GatewayConfig, choice: ModelChoice) -> None:
        self._config, self._choice = config, choice
        #: `--model`, which replaces every agent's.
        self.forced = choice.model
        self._chosen = lru_cache(maxsize=256)(
            lambda name: ModelChoice(name, choice.base_url, choice.price).provider()
        )

    @cached_property
    def catalog(self) -> Catalog:
        config = self._config
        return Catalog(config.models, config.upstreams, config.vendor_models, config.limits.discovery_seconds)

    @property
    def default(self) -> str | None:
        """The model of an agent that names none."""
        vendors = default_model() if self._config.vendor_models else None
        named = self.forced or os.environ.get("STRETTO_MODEL") or next(iter(self._config.models), None)
        return named or (vendors.name if vendors else None)

    def refusal(self, name: str) -> str | None:
        """Why no upload may have this name, whatever keys the server has."""
        if not self._is_operators(name) and re.match(r"litellm:|.*(//|\s)", name, re.DOTALL):
            return "This name could choose an address. Name one of the server's models."
        return None

    def find(self, name: str) -> Provider:
        """Raises a `ConfigError` if the server does not offer it."""
        if name in self._config.models:
            return self._config.models[name]
        if name in (self.forced, os.environ.get("STRETTO_MODEL")):
            return self._chosen(name)
        if reason := self.refusal(name):
            raise ConfigError(reason)
        if self._is_operators(name):
            return self.catalog.provider(name)
        if self._choice.base_url:
            return self._chosen(name)
        try:
            found = as_provider(self.catalog.provider(name))
        except ConfigError as error:
            advice = did_you_mean(name, list(self._config.models)) if self._config.models else ""
            raise ConfigError(f"{error} {advice}".strip()) from None
        if found.model_id.startswith("litellm:"):
            raise ConfigError(f"There is no model '{name}' here. The operator can add it in --config.")
        if found.model_id.startswith("ollama:") and not os.environ.get(OLLAMA_VARIABLE):
            raise ConfigError(f"There is no model '{name}' here. The server has no {OLLAMA_VARIABLE}.")
        return found

    def _is_operators(self, name: str) -> bool:
        upstreams = tuple(f"{each.name}/" for each in self._config.upstreams)
        return name in self._config.models or name == self.forced or name.startswith(upstreams)
