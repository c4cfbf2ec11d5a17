"""The first draft of a new workflow, which runs as it is."""

from __future__ import annotations

from typing import Any

from stretto_protocols import ConfigError, did_you_mean
from stretto_studio.services.definitions.documents import Entries
from stretto_studio.services.definitions.editing import free_name

_ANSWER = "You are a helpful assistant. Answer briefly."
#: By role. The patterns themselves tell a judge or a classifier what form its answer takes.
_PROMPTS = {
    "aggregator": "Merge the answers that you are given into one.",
    "classifier": "Decide who should handle the request.",
    "evaluator": "Judge the draft strictly.",
    "judge": "Weigh the arguments, and decide.",
    "lead": "Sum up your team's work.",
    "manager": "Plan the work, and give the final answer.",
    "orchestrator": "Split the task among the workers, and merge their results.",
    "planner": "Plan how to carry out the task.",
    "reviewer": "Review the draft, and say what must change.",
}


def starter(existing: Entries, name: str, pattern: str) -> Entries:
    """The workflow, with a new agent in each role."""
    from stretto_blueprint.roles import BUILT_IN, Kind, Records

    made: Entries = {("workflows", name): None}

    def agent(role: str) -> str:
        own = free_name(existing | made, f"{name}_{role}")
        made["agents", own] = {"prompt": _PROMPTS.get(role, _ANSWER)}
        return own

    def fill(role: str, kind: Kind) -> Any:
        if isinstance(kind, Records):
            return [{key: fill(key, inner) for key, inner in kind.fields.items()}]
        if kind == "many":
            return [agent(role.removesuffix("s")) for _ in range(3 if role == "voters" else 2)]
        if kind == "labelled":
            return {label: agent(label) for label in ("question", "other")}
        if kind == "texts":
            return ["answer"] if role == "writes" else []
        return "first" if kind == "text" else agent(role)

    if pattern == "graph":
        shape: dict[str, Any] = {"graph": {"nodes": {"answer": {"run": agent("agent")}}}}
    elif pattern in BUILT_IN:
        kinds = {role: kind for role, kind in BUILT_IN[pattern].kinds.items() if kind != "optional"}
        shape = {"agents": {role: fill(role, kind) for role, kind in kinds.items()}}
    else:
        raise ConfigError(f"There is no pattern '{pattern}'. {did_you_mean(pattern, [*BUILT_IN, 'graph'])}")
    return made | {("workflows", name): {"pattern": pattern, **shape}}
