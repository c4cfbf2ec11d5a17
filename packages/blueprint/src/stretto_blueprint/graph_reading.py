"""Checks a workflow's `graph:`, and builds it."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stretto_blueprint.errors import Location
from stretto_blueprint.expressions import TYPE_NAMES, Expression, Template, Variables, templated
from stretto_blueprint.findings import Findings
from stretto_blueprint.graphs import THE_END, DeclaredGraph, Station
from stretto_blueprint.schema import GraphSpec, NodeSpec
from stretto_patterns import Agent

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_CEL_WORDS = "as break const continue else false for function if import in let loop namespace null package"
_TAKEN = {THE_END, "START", "input", "item", "visits", "return", "true", "var", "void", "while"}
_TAKEN |= {*TYPE_NAMES, *_CEL_WORDS.split()}
_TEXT = {"type": "string"}

Resolver = Callable[[str, Location], Any]


def build_graph(
    name: str, spec: GraphSpec, member: Resolver, tool: Resolver, findings: Findings
) -> DeclaredGraph | None:
    """The graph, or `None` after reporting why not."""
    at, errors = ("workflows", name, "graph"), findings.errors
    actions = {}
    for key, node in spec.nodes.items():
        here = (*at, "nodes", key)
        if not _NAME.fullmatch(key) or key in _TAKEN:
            why = "is a reserved word" if key in _TAKEN else "needs a letter, then only letters, digits and _"
            message = f"This name {why}, since expressions read it. Rename it, and give 'run: {key}'."
            findings.add(here, message, at_key=True)
        if node.tool:
            actions[key] = tool(node.tool, (*here, "tool"))
        else:
            actions[key] = member(node.run or key, (*here, "run") if node.run else here)
    variables = {key: _shape(actions[key], node) for key, node in spec.nodes.items()}
    variables |= {"input": _TEXT, "visits": {"properties": dict.fromkeys(spec.nodes)}}
    targets = {**spec.nodes, THE_END: None}
    _check_targets(spec.start, (*at, "start"), spec.nodes, findings)
    stations = []
    for key, node in spec.nodes.items():
        here = (*at, "nodes", key)
        _check_targets(node.next, (*here, "next"), targets, findings)
        for index, branch in enumerate(node.branches):
            _check_targets(branch.next, (*here, "branches", index, "next"), targets, findings)
        stations.append(_station(key, node, actions[key], variables, here, findings))
    output = Template(spec.output, variables, (*at, "output"), findings) if spec.output else None
    if findings.errors == errors and None not in actions.values():
        with findings.blaming(at):
            _check_reachable(spec, stations, at, findings)
            if findings.errors == errors:
                return DeclaredGraph(name, spec, stations, output)
    return None


def _station(
    name: str, node: NodeSpec, action: Any, variables: Variables, at: Location, findings: Findings
) -> Station:
    inner = ChainMap({"item": {}}, variables) if node.over else variables  # type: ignore[arg-type]

    def template(given: Any, *keys: str) -> Any:
        return templated(given, inner, (*at, *keys), findings)

    return Station(
        name,
        node,
        action,
        template(node.input or None, "input"),
        {key: template(value, "arguments", key) for key, value in node.arguments.items()},
        Expression(node.over, variables, (*at, "over"), findings) if node.over else None,
        [
            Expression(branch.when, variables, (*at, "branches", index, "when"), findings)
            for index, branch in enumerate(node.branches)
        ],
    )


def _shape(action: Any, node: NodeSpec) -> Mapping[str, Any]:
    if node.over or not isinstance(action, Agent):
        return {}
    return _TEXT if action.output_type is None else getattr(action.output_type, "schema", {})


def _check_targets(names: Sequence[str], at: Location, known: Mapping[str, Any], findings: Findings) -> None:
    for index, name in enumerate(names):
        if name not in known:
            findings.unknown(at if len(names) == 1 else (*at, index), "node", name, known)


def _check_reachable(spec: GraphSpec, stations: list[Station], at: Location, findings: Findings) -> None:
    after = {station.name: station.targets for station in stations}
    queue = list(spec.start or [stations[0].name])
    reached = set(queue)
    for name in queue:
        queue += (new := [target for target in after.get(name, ()) if target not in reached])
        reached.update(new)
    for name in after:
        if name not in reached:
            message = "Nothing leads to this node. Name it in 'start', or in another node's 'next'."
            findings.add((*at, "nodes", name), message, at_key=True)
