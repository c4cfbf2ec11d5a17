"""The models to choose among, in order of price, each with the hardest work it is trusted with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from stretto_protocols import Capability, ConfigError, LLMCallable, Provider, as_provider
from stretto_router.estimator import CostEstimate, CostEstimator, listed_context_window
from stretto_router.specs import DEFAULT_MODEL_SPECS, ModelSpec

Registry = Mapping[str, Provider | LLMCallable] | Sequence[Provider | LLMCallable]

_CATALOG = {spec.name: spec for spec in DEFAULT_MODEL_SPECS}
_WIRE_FEATURES = {Capability.TOOLS, Capability.STRUCTURED_OUTPUT, Capability.STREAMING}
# Models are ranked once, on a call of this size, so that a growing history never reorders them.
_TYPICAL_CALL = (750, 250)


def read_registry(models: Registry) -> dict[str, Provider]:
    """Providers by name. In a list, the name is the `model_id`, numbered if it is taken."""
    if isinstance(models, Mapping):
        providers = {name: as_provider(llm) for name, llm in models.items()}
    elif isinstance(models, list | tuple):
        providers = {}
        for number, provider in enumerate(map(as_provider, models), 1):
            name = provider.model_id
            providers[f"{name}#{number}" if name in providers else name] = provider
    else:
        raise ConfigError(f"Give the models as a list, or as a mapping from name to model, not {models!r}.")
    if not providers:
        raise ConfigError("There are no models to choose from. Give at least one.")
    return providers


class Candidate:
    """A spec, filled in from the model's provider and from what is known of its name."""

    def __init__(self, spec: ModelSpec, provider: Provider | None, estimator: CostEstimator) -> None:
        self.name, self.spec, self.provider, self._estimator = spec.name, spec, provider, estimator
        names = [spec.name, provider.model_id] if provider else [spec.name]
        self.known = next(filter(None, [_CATALOG.get(name.split(":")[-1]) for name in names]), None)
        by_name = frozenset(self.known.capabilities or ()) if self.known else Provider.capabilities
        if spec.capabilities is not None:
            self.capabilities = frozenset(spec.capabilities)
        elif provider is None:
            self.capabilities = by_name
        elif provider.capabilities == Provider.capabilities:  # such as a plain function
            self.capabilities = by_name - _WIRE_FEATURES
        else:
            self.capabilities = provider.capabilities | {Capability.GENERAL}

    @cached_property
    def window(self) -> int | None:
        own = self.spec.max_context or (self.provider.context_window if self.provider else None)
        return own or listed_context_window(self.name)

    def estimate(self, input_tokens: int, output_tokens: int) -> CostEstimate | None:
        overridden = self.name in self._estimator.pricing
        if self.provider and not overridden and (price := self.provider.price_for(input_tokens)):
            return CostEstimate.at(price, self.name, input_tokens, output_tokens)
        return self._estimator.find(self.name, input_tokens, output_tokens)

    def rank(self) -> tuple[float, float] | None:
        """Its price, then its name's list price, which orders free stand-ins as the real models would be."""
        own, listed = self.estimate(*_TYPICAL_CALL), self._estimator.find(self.name, *_TYPICAL_CALL)
        return (own.total_cost, listed.total_cost if listed else 0.0) if own else None


class Rung(NamedTuple):
    model: Candidate
    ceiling: int
    window: int | None


class Lineup:
    def __init__(self, candidates: Sequence[Candidate]) -> None:
        self.candidates = candidates

    @cached_property
    def rungs(self) -> list[Rung]:
        """Cheapest first. The first use loads the price list."""
        ranks = {model: rank for model in self.candidates if (rank := model.rank())}
        by_price = iter(sorted(ranks, key=ranks.__getitem__))
        # A model with no price keeps the place that the user gave it.
        ordered = [next(by_price) if model in ranks else model for model in self.candidates]
        # The catalog's ceilings are relative to each other, so they hold only if it knows every model.
        all_known = all(model.known for model in ordered)
        rungs = []
        for place, model in enumerate(ordered, 1):
            usual = model.known.max_difficulty if all_known and model.known else None
            ceiling = model.spec.max_difficulty or usual or max(1, round(10 * place / len(ordered)))
            rungs.append(Rung(model, max(ceiling, model.spec.min_difficulty), model.window))
        return rungs
