"""How a workflow's `agents:` and `config:` become the arguments of its pattern."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import stretto_patterns
from stretto_blueprint.errors import Location
from stretto_blueprint.findings import Findings
from stretto_blueprint.schema import WorkflowSpec
from stretto_patterns import Pattern, get_pattern_class

#: Gives the agent or workflow of a name that stands at a location.
Resolver = Callable[[str, Location], Any]


@dataclass(frozen=True)
class Records:
    """A list of mappings, each of which makes one object of the class `name`."""

    name: str
    fields: Mapping[str, Kind]


Kind = Literal["one", "optional", "many", "labelled", "text", "texts"] | Records


@dataclass(frozen=True)
class Roles:
    kinds: Mapping[str, Kind]
    #: The role that takes all other keys when it is left out.
    flat: str = ""
    #: Arguments that only Python can give.
    hidden: tuple[str, ...] = ()


_TEAMS = Records("Team", {"name": "text", "lead": "one", "workers": "many"})
_LAYERS = Records("Layer", {"name": "text", "agents": "many"})
_WRITERS = Records("BlackboardAgent", {"agent": "one", "reads": "texts", "writes": "texts"})

BUILT_IN = {
    "single": Roles({"agent": "one"}, hidden=("stages",)),
    "pipeline": Roles({"stages": "many"}, "stages"),
    "supervisor": Roles({"classifier": "one", "routes": "labelled", "formatter": "optional"}),
    "fan_out_fan_in": Roles({"agents": "many", "aggregator": "optional"}, "agents"),
    "hierarchical": Roles({"manager": "one", "teams": _TEAMS}),
    "orchestrator_workers": Roles({"orchestrator": "one", "workers": "many"}),
    "self_reflection": Roles({"agent": "one", "critic": "optional"}),
    "cross_reflection": Roles({"generator": "one", "reviewer": "one"}),
    "debate": Roles({"debaters": "many", "judge": "one"}, "debaters"),
    "voting": Roles({"voters": "many"}, "voters"),
    "evaluator_optimizer": Roles({"generator": "one", "evaluator": "one"}),
    "role_based": Roles({"agents": "many"}, "agents"),
    "layered": Roles({"layers": _LAYERS}),
    "topology": Roles({"agents": "many"}, "agents"),
    "blackboard": Roles({"agents": _WRITERS}),
    "talker_reasoner": Roles({"talker": "one", "reasoner": "one", "classifier": "optional"}),
    "swarm": Roles({"agents": "many"}, "agents"),
    "human_in_the_loop": Roles({"agent": "one"}, hidden=("review_fn",)),
    "meta_orchestrator": Roles({"planner": "one"}, hidden=("registry", "default_model", "models")),
    "react": Roles({"agent": "one"}, hidden=("tools",)),
}

#: Switches that the `config` of any pattern may have.
RESERVED_CONFIG = ("human_in_the_loop", "checkpoint")


def is_ours(pattern: str) -> bool:
    return pattern in BUILT_IN or pattern == "graph"


def build_pattern(
    name: str, workflow: WorkflowSpec, resolve: Resolver, findings: Findings, tool: Resolver | None = None
) -> Pattern | None:
    """The workflow's pattern, or `None` after reporting why not. A third-party pattern is imported."""
    at, errors = ("workflows", name), findings.errors
    if workflow.pattern == "graph":
        return _build_graph(name, workflow, resolve, tool or (lambda name, at: None), findings)
    cls: type[Pattern]
    if workflow.pattern == "meta_orchestrator":
        cls = stretto_patterns.MetaOrchestrator
    else:
        cls = get_pattern_class("pipeline" if workflow.pattern == "single" else workflow.pattern)
    reader, roles = RoleReader(resolve, findings), BUILT_IN.get(workflow.pattern)
    if roles:
        members = reader.fields(roles.kinds, workflow.agents, (*at, "agents"), roles.flat)
        taken = [*roles.kinds, *roles.hidden, "name", "confidence_protocol"]
    else:
        members, taken = reader.free(workflow.agents, (*at, "agents")), [*workflow.agents, "name"]
    config = {key: value for key, value in workflow.config.items() if key not in RESERVED_CONFIG}
    keywords = findings.read_keywords(cls, config, (*at, "config"), taken)
    if findings.errors > errors:
        return None
    if workflow.pattern == "single":
        members = {"stages": [members["agent"]]}
    with findings.blaming(at, config):
        pattern = cls(**members, **keywords)
        pattern.name = name
        return pattern
    return None


def _build_graph(
    name: str, workflow: WorkflowSpec, resolve: Resolver, tool: Resolver, findings: Findings
) -> Pattern | None:
    from stretto_blueprint.graph_reading import build_graph

    at = ("workflows", name)
    if workflow.agents:
        findings.add((*at, "agents"), "A graph names its agents in its 'nodes'.", at_key=True)
    for key in workflow.config:
        if key not in RESERVED_CONFIG:
            findings.unknown_key((*at, "config", key), RESERVED_CONFIG)
    if workflow.graph is None:
        findings.add(at, "The key 'graph' is missing.")
        return None
    return build_graph(name, workflow.graph, resolve, tool, findings)


class RoleReader:
    def __init__(self, resolve: Resolver, findings: Findings) -> None:
        self.resolve, self.findings = resolve, findings

    def fields(self, kinds: Mapping[str, Kind], given: Any, at: Location, flat: str = "") -> dict[str, Any]:
        if not isinstance(given, dict):
            self.findings.add(at, f"This must be a mapping with the keys {', '.join(kinds)}.")
            return {}
        values = {}
        others = {key: value for key, value in given.items() if key not in kinds}
        # A list or mapping under another key is a misspelt role, not a member of a flat map.
        is_flat = flat and flat not in given and all(isinstance(value, str) for value in others.values())
        if is_flat and others:
            values[flat], others = self.value("many", others, at), {}
        for key in others:
            self.findings.unknown_key((*at, key), kinds)
        for key, kind in kinds.items():
            if given.get(key) is not None:
                values[key] = self.value(kind, given[key], (*at, key))
            elif kind != "optional" and key not in values:
                self.findings.add(at, f"The key '{key}' is missing.")
        return values

    def value(self, kind: Kind, given: Any, at: Location) -> Any:
        if kind in ("one", "optional"):
            name = self._text(given, at, "the name of an agent or a workflow")
            return None if name is None else self.resolve(name, at)
        if kind == "text":
            return self._text(given, at, "text")
        if kind in ("many", "labelled") and isinstance(given, dict):
            members = {key: self.value("one", item, (*at, key)) for key, item in given.items()}
            return members if kind == "labelled" else list(members.values())
        if kind == "labelled" or not isinstance(given, list):
            expected = "a mapping of labels to agents" if kind == "labelled" else "a list"
            return self.findings.add(at, f"This must be {expected}.")
        places = [(item, (*at, index)) for index, item in enumerate(given)]
        if isinstance(kind, Records):
            return [self._record(kind, *place) for place in places]
        return [self.value("one" if kind == "many" else "text", *place) for place in places]

    def free(self, given: Any, at: Location) -> Any:
        """For a third-party pattern: the same lists and mappings, with each name resolved."""
        if isinstance(given, dict):
            return {key: self.free(item, (*at, key)) for key, item in given.items()}
        if isinstance(given, list):
            return [self.free(item, (*at, index)) for index, item in enumerate(given)]
        return self.value("one", given, at)

    def _record(self, kind: Records, given: Any, at: Location) -> Any:
        errors = self.findings.errors
        values = self.fields(kind.fields, given, at)
        if self.findings.errors == errors:
            with self.findings.blaming(at):
                return getattr(stretto_patterns, kind.name)(**values)
        return None

    def _text(self, given: Any, at: Location, expected: str) -> str | None:
        text = given if isinstance(given, str) else self.findings.source.written(at)
        if not text:
            self.findings.add(at, f"This must be {expected}.")
        return text or None
