"""Reading a blueprint that is held as plain data."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from stretto_optimization.errors import MutationError
from stretto_optimization.targets import Target
from stretto_protocols import describe, did_you_mean, digest

Spec = dict[str, Any]
#: Makes a workflow from a blueprint's data, and raises `ValueError` for one that is not valid.
Build = Callable[[Spec], Target]

#: In the records of a pattern's roles (teams, layers, a blackboard's writers), these hold no member.
_NOT_MEMBERS = ("name", "reads", "writes")
_VARIABLE = r"\$\{([A-Z_][A-Z0-9_]*)(?::-[^{}]*)?\}"


def copy_of(spec: Mapping[str, Any]) -> Spec:
    """Through JSON, so that parts which a YAML alias shared can change apart."""
    copy: Spec = json.loads(describe(spec))
    return copy


def version_of(spec: Mapping[str, Any]) -> str:
    return digest(describe(spec), 6)  # not sorted: the order of stages in a mapping counts


def entry(spec: Spec, section: str, name: str) -> dict[str, Any]:
    entries = spec.get(section) or {}
    if name not in entries:
        raise MutationError(f"There is no '{name}' among the {section}. {did_you_mean(name, [*entries])}")
    found: dict[str, Any] = entries[name]
    return found


def places(roles: Any, is_record: bool = False) -> Iterator[tuple[Any, Any]]:
    """Each list or mapping in a workflow's roles that holds a member's name, with its index or key."""
    for key, value in list(roles.items() if isinstance(roles, dict) else enumerate(roles)):
        if is_record and key in _NOT_MEMBERS:
            continue
        if isinstance(value, str):
            yield roles, key
        elif isinstance(value, dict | list):
            yield from places(value, isinstance(roles, list))


def nodes_of(flow: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The nodes of a workflow that is a graph."""
    return {name: node or {} for name, node in ((flow.get("graph") or {}).get("nodes") or {}).items()}


def reachable(spec: Spec, workflow: str) -> tuple[list[str], list[str]]:
    """The agents and the workflows that a workflow uses, itself included, in the order written."""
    agents: dict[str, None] = {}
    workflows: dict[str, None] = {}

    def visit(name: str) -> None:
        workflows[name] = None
        flow = entry(spec, "workflows", name)
        members = [holder[key] for holder, key in places(flow.get("agents") or {})]
        members += [
            node.get("run") or label for label, node in nodes_of(flow).items() if not node.get("tool")
        ]
        for member in members:
            if member in spec["agents"]:
                agents[member] = None
            elif member in spec["workflows"] and member not in workflows:
                visit(member)

    visit(workflow)
    return list(agents), list(workflows)


def safeguards(spec: Spec, workflow: str) -> set[str]:
    """The guardrails and reviews in force, which no score may trade away."""
    agents, workflows = reachable(spec, workflow)
    parts = [spec["agents"][name] for name in agents] + [spec["workflows"][name] for name in workflows]
    found = {f"the guardrail '{name}'" for part in parts for name in part.get("guardrails") or ()}
    for part in parts:
        asks = any(node.get("approval") for node in nodes_of(part).values())
        if (
            asks
            or part.get("pattern") == "human_in_the_loop"
            or (part.get("config") or {}).get("human_in_the_loop")
        ):
            found.add("a person's review")
    return found


def literal(text: str) -> str:
    """Text from a case as a blueprint must hold it, or `${HOME}` in it would read the environment."""
    return re.sub(_VARIABLE, r"$\g<0>", text)


def variables(spec: Spec) -> set[str]:
    """The environment variables that its agents and workflows read."""
    return set(re.findall(r"(?<!\$)" + _VARIABLE, describe([spec["agents"], spec["workflows"]])))


def require_safeguards(baseline: Spec, changed: Spec, workflow: str) -> None:
    """Raise `MutationError` for a change that no score may justify."""
    if lost := safeguards(baseline, workflow) - safeguards(changed, workflow):
        raise MutationError(f"It would drop {' and '.join(sorted(lost))}.")
    if added := variables(changed) - variables(baseline):
        raise MutationError(f"It would show a model the environment variable {min(added)}.")
