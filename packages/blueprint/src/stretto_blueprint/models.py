"""From provider bindings to models."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from stretto_blueprint.expressions import Expression
from stretto_blueprint.findings import Findings
from stretto_blueprint.imports import component
from stretto_blueprint.schema import BlueprintSpec, ProviderBindingSpec, RoutingSpec
from stretto_blueprint.validation import ANSWER
from stretto_protocols import ConfigError, LLMCallable, Provider, as_provider

#: A name for `stretto_providers.model`, or the model itself.
ModelLike = str | Provider | LLMCallable


def declared_models(
    spec: BlueprintSpec, *, base_url: str | None = None, needs_keys: bool = True
) -> dict[str, Provider]:
    """The model of each binding that names one, without its fallbacks.

    Without `needs_keys`, `api_key_env` is not read, and the models are only for looking at.
    """
    findings = Findings(spec.source)
    models = Models(spec, findings, None, None, {}, {"base_url": base_url} if base_url else {}, needs_keys)
    made = {name: models._bound(name) for name, binding in spec.providers.items() if binding.model}
    findings.raise_errors()
    return {name: model for name, model in made.items() if model}


@dataclass
class Models:
    """Makes each binding's model once, so that agents share its connections and limits."""

    spec: BlueprintSpec
    findings: Findings
    override: ModelLike | None
    default: ModelLike | None
    given: Mapping[str, ModelLike]
    #: Keywords for every model that is made from a name.
    options: Mapping[str, Any]
    #: False if the models are only looked at, and never called.
    needs_keys: bool = True
    _made: dict[str, Provider | None] = field(default_factory=dict)
    _chains: dict[str, Provider | None] = field(default_factory=dict)

    def for_agent(self, agent: str, binding: str) -> Provider | None:
        """The model with its fallbacks, or `None` after reporting why not."""
        if self.override is None and binding:
            return self._with_fallbacks(binding)
        model = self.default if self.override is None else self.override
        if model is None:
            message = "This agent has no model. Give it a 'provider', or set --model or STRETTO_MODEL."
            self.findings.add(("agents", agent), message)
            return None
        if "" not in self._made:
            self._made[""] = self._model(model)
        return self._made[""]

    def _with_fallbacks(self, name: str) -> Provider | None:
        if name not in self._chains:
            names = [name]
            while backup := self.spec.providers[names[-1]].fallback_ref:
                names.append(backup)
            models = [self._bound(each) for each in names]
            self._chains[name] = None if None in models else models[0]
            if len(models) > 1 and None not in models:
                self._chains[name] = component("fallback_chain", "providers")(models)
        return self._chains[name]

    def _bound(self, name: str) -> Provider | None:
        if name not in self._made:
            self._made[name] = None
            with self.findings.blaming(("providers", name)):
                given, binding = self.given.get(name), self.spec.providers[name]
                if given is not None:
                    self._made[name] = self._model(given)
                elif binding.routing:
                    self._made[name] = self._routed(name, binding.routing)
                else:
                    self._made[name] = self._declared(binding)
        return self._made[name]

    def _routed(self, name: str, routing: RoutingSpec) -> Provider | None:
        models = {each: self._with_fallbacks(each) for each in routing.models}
        if None in models.values():
            return None
        if routing.strategy == "difficulty":
            selector = component("model_selector", "router")(threshold=routing.threshold)
            return as_provider(component("router", "router")(models, selector=selector).llm)
        at = ("providers", name, "routing", "accept")
        condition = Expression(routing.accept, ANSWER, at, self.findings) if routing.accept else None

        async def accept(answer: str) -> bool:
            return condition is not None and condition.holds({"answer": answer})

        cascade = component("cascade", "router")
        return as_provider(cascade(models, check=condition and accept, min_confidence=routing.min_confidence))

    def _declared(self, binding: ProviderBindingSpec) -> Provider:
        if binding.provider == "mock":
            raise ConfigError("A real run never uses a mock. Name a real provider, set --model, or simulate.")
        variable = binding.api_key_env if self.needs_keys else ""
        if variable and not os.environ.get(variable, "").strip():
            raise ConfigError(
                "The environment variable that 'api_key_env' names is not set. Set it to the key."
            )
        options = {
            "base_url": binding.base_url or None,
            "api_key": os.environ[variable] if variable else None,
            "price": (binding.price.input, binding.price.output) if binding.price else None,
            "timeout": binding.timeout_seconds,
            **binding.model_dump(include={"max_retries", "max_concurrency", "requests_per_minute"}),
        }
        prefix = f"{binding.provider}:" if binding.provider else ""
        return self._model(prefix + binding.model.removeprefix(prefix), **options)

    def _model(self, model: ModelLike, **declared: Any) -> Provider:
        if isinstance(model, str):
            model = component("model", "providers")(model, **{**declared, **self.options})
        return as_provider(model)
