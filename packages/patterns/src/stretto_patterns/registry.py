"""Patterns by name, as blueprints refer to them."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from stretto_protocols import ConfigError, did_you_mean

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

    from stretto_patterns.pattern import Pattern

ENTRY_POINT_GROUP = "stretto.patterns"

_BUILT_IN = {
    "fan_out_fan_in": "FanOutFanIn",
    "hierarchical": "Hierarchical",
    "orchestrator_workers": "OrchestratorWorkers",
    "pipeline": "Pipeline",
    "supervisor": "Supervisor",
    "cross_reflection": "CrossReflection",
    "debate": "Debate",
    "evaluator_optimizer": "EvaluatorOptimizer",
    "self_reflection": "SelfReflection",
    "voting": "Voting",
    "blackboard": "Blackboard",
    "layered": "Layered",
    "role_based": "RoleBased",
    "topology": "Topology",
    "human_in_the_loop": "HumanInTheLoop",
    "react": "ReAct",
    "swarm": "Swarm",
    "talker_reasoner": "TalkerReasoner",
}
_registered: dict[str, type[Pattern]] = {}


def _installed() -> EntryPoints:
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINT_GROUP)


def register_pattern(name: str, cls: type[Pattern]) -> None:
    from stretto_patterns.pattern import Pattern

    if not (isinstance(cls, type) and issubclass(cls, Pattern)):
        raise ConfigError(f"Only a subclass of Pattern can be registered, not {cls!r}.")
    if name in _BUILT_IN:
        raise ConfigError(f"'{name}' is a built-in pattern. Choose another name.")
    _registered[name] = cls


def get_pattern_class(name: str) -> type[Pattern]:
    if name in _BUILT_IN:
        built_in: type[Pattern] = getattr(import_module("stretto_patterns"), _BUILT_IN[name])
        return built_in
    if name not in _registered:
        for entry_point in _installed().select(name=name):
            register_pattern(name, entry_point.load())
    if name not in _registered:
        raise ConfigError(f"There is no pattern '{name}'. {did_you_mean(name, list_patterns())}")
    return _registered[name]


def list_patterns() -> list[str]:
    """Ours, the registered ones, and those that installed packages offer, which are not imported."""
    return sorted({*_BUILT_IN, *_registered, *_installed().names})
