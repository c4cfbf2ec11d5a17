"""Faults of the setup that can be found before the first call: missing keys and missing prices."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from stretto_blueprint.errors import Location
from stretto_blueprint.findings import Findings
from stretto_blueprint.schema import BlueprintSpec
from stretto_patterns import Agent, Pattern
from stretto_protocols import Provider


def models_behind(provider: Provider) -> list[Provider]:
    """The models that a fallback chain, a router or a cascade can call."""
    inner = getattr(provider, "providers", None)
    if inner is None:
        return [provider]
    members = inner.values() if isinstance(inner, Mapping) else inner
    return [model for member in members for model in models_behind(member)]


def missing_key(model: Provider) -> str:
    """The variable that must be set before this model can be called, or nothing."""
    endpoint = getattr(model, "endpoint", None)
    return endpoint.vendor.key_variables[0] if getattr(endpoint, "lacks_key", False) and endpoint else ""


def check_setup(spec: BlueprintSpec, flows: Iterable[Pattern], capped: Iterable[Pattern]) -> None:
    findings = Findings(spec.source)
    for at, model in _models_in(spec, flows):
        if variable := missing_key(model):
            findings.add(at, f"{model.model_id} needs a key. Set {variable}, or choose another --model.")
    for at, model in _models_in(spec, capped):
        if model.price_for(0) is None:
            message = "has no known price, so a dollar cap cannot hold. Give it a 'price', or --price IN,OUT."
            findings.add(at, f"{model.model_id} {message}")
    findings.raise_errors()


def _models_in(spec: BlueprintSpec, flows: Iterable[Pattern]) -> Iterator[tuple[Location, Provider]]:
    """Each model once, with the binding that names it if there is one."""
    found: list[Any] = list(flows)
    seen = set(map(id, found))
    for each in found:
        for member in models_behind(each.llm) if isinstance(each, Agent) else each.members():
            if id(member) in seen:
                continue
            seen.add(id(member))
            if isinstance(member, Provider):
                names = (member.model_id, member.model_id.partition(":")[2])
                binding = next((key for key, bound in spec.providers.items() if bound.model in names), None)
                yield ("providers", binding) if binding else (), member
            elif hasattr(member, "members"):
                found.append(member)
