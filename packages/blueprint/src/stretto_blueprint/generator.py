"""A first blueprint for a pattern, ready to run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from io import StringIO
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from stretto_blueprint.loading import load_blueprint_from_str
from stretto_protocols import ConfigError, did_you_mean

DEFAULT_MODEL = "gpt-5.4-mini"


class _Recipe(NamedTuple):
    #: The roles in order, each with its prompt. One that ends in * takes all the agents that are left over.
    roles: dict[str, str]
    #: The agents when none are named. There must be as many, or with a * at least `least`.
    names: str
    least: int = 0
    #: The workflow's keys, from each role's agents, where they are not simply `agents: {role: agent}`.
    wire: Callable[..., dict[str, Any]] | None = None


_ANSWER = "Answer the task clearly and briefly."
_VIEW = "Answer the task from your own point of view, briefly."
_MERGE = "Combine the answers that you are given into one."
_REVIEW = "Review the draft. Approve it only if it is correct and complete."
_PART = "Do the part of the task that you are given."


def _chain(nodes: list[str]) -> dict[str, Any]:
    """Each agent in turn, with a second try if it says nothing."""
    steps: dict[str, Any] = {f"step{number}": {"run": name} for number, name in enumerate(nodes, 1)}
    for key, following in zip(steps, list(steps)[1:], strict=False):
        steps[key]["branches"] = [{"when": f"{key} == '' && visits.{key} < 2", "next": key}]
        steps[key]["next"] = following
    return {"graph": {"nodes": steps}}


def _board(agents: list[str]) -> dict[str, Any]:
    keys = [f"notes{number}" for number in range(1, len(agents) + 1)]
    writers = [{"agent": name, "reads": keys[:at], "writes": [keys[at]]} for at, name in enumerate(agents)]
    return {"agents": {"agents": writers}}


_RECIPES = {
    "single": _Recipe({"agent": _ANSWER}, "assistant"),
    "pipeline": _Recipe(
        {"stages*": "Do your step of the work on the text that you get."}, "drafter editor", 1
    ),
    "supervisor": _Recipe(
        {"classifier": "Choose who should handle the request.", "routes*": "Handle the request."},
        "triage billing technical",
        2,
        lambda first, rest: {"agents": {"classifier": first, "routes": {name: name for name in rest}}},
    ),
    "fan_out_fan_in": _Recipe({"agents*": _VIEW, "aggregator": _MERGE}, "optimist sceptic editor", 2),
    "hierarchical": _Recipe(
        {"manager": "Plan the work, and conclude it.", "lead": _MERGE, "workers*": _PART},
        "manager lead researcher analyst",
        3,
        lambda manager, lead, workers: {
            "agents": {"manager": manager, "teams": [{"name": "team", "lead": lead, "workers": workers}]}
        },
    ),
    "orchestrator_workers": _Recipe(
        {"orchestrator": "Split the task among your workers, and merge their answers.", "workers*": _PART},
        "planner researcher writer",
        2,
    ),
    "self_reflection": _Recipe({"agent": _ANSWER}, "writer"),
    "cross_reflection": _Recipe({"generator": _ANSWER, "reviewer": _REVIEW}, "writer reviewer"),
    "debate": _Recipe(
        {"debaters*": "Argue your position, briefly.", "judge": "Weigh the arguments and decide."},
        "proponent opponent judge",
        3,
    ),
    "voting": _Recipe({"voters*": "Give your answer in a word or two."}, "first second third", 2),
    "evaluator_optimizer": _Recipe(
        {"generator": _ANSWER, "evaluator": "Score the draft against the criteria."}, "writer grader"
    ),
    "role_based": _Recipe({"agents*": "Add to the conversation in your role, briefly."}, "buyer seller", 2),
    "layered": _Recipe(
        {"first*": _VIEW, "last": _MERGE},
        "researcher analyst writer",
        2,
        lambda first, last: {
            "agents": {
                "layers": [{"name": "gather", "agents": first}, {"name": "conclude", "agents": [last]}]
            }
        },
    ),
    "topology": _Recipe(
        {"hub": _MERGE, "spokes*": _VIEW},
        "hub backend frontend",
        2,
        lambda hub, spokes: {"agents": {"agents": [hub, *spokes]}, "config": {"topology": "star"}},
    ),
    "blackboard": _Recipe({"agents*": "Add what you know to the board."}, "scout builder", 1, _board),
    "talker_reasoner": _Recipe(
        {"talker": "Answer if it is easy. If not, say ESCALATE.", "reasoner": "Work it out step by step."},
        "quick careful",
    ),
    "swarm": _Recipe({"agents*": _VIEW}, "first second third", 2),
    "human_in_the_loop": _Recipe({"agent": _ANSWER}, "writer"),
    "react": _Recipe({"agent": "Answer the task, using your tools where they help."}, "assistant"),
    "meta_orchestrator": _Recipe({"planner": "Design a small team for the task."}, "planner"),
    "graph": _Recipe({"nodes*": "Do your step of the work on the task."}, "drafter editor", 1, _chain),
}


class BlueprintGenerator:
    def __init__(self, default_provider_model: str = DEFAULT_MODEL) -> None:
        self.model = default_provider_model

    def generate(
        self,
        pattern: str,
        agents: Sequence[str] = (),
        name: str = "my-blueprint",
        version: str = "0.1.0",
        description: str = "",
        adapter: str | None = None,
    ) -> str:
        """YAML that is valid. `agents` fill the pattern's roles in order; `adapter` adds a `package`."""
        if pattern not in _RECIPES:
            raise ConfigError(f"There is no pattern '{pattern}'. {did_you_mean(pattern, list(_RECIPES))}")
        recipe = _RECIPES[pattern]
        cast = _cast(pattern, recipe, list(agents) or recipe.names.split())
        prompts = {
            agent: {"provider": "main", "prompt": f"You are {agent}. {prompt}"}
            for members, prompt in zip(cast, recipe.roles.values(), strict=True)
            for agent in (members if isinstance(members, list) else [members])
        }
        roles = {role.removesuffix("*"): members for role, members in zip(recipe.roles, cast, strict=True)}
        about = {"name": name, "version": version} | ({"description": description} if description else {})
        data = {
            "api_version": "stretto/v1",
            "metadata": about,
            **({"package": {"name": name, "version": version, "runtime": adapter}} if adapter else {}),
            "providers": {"main": {"model": self.model}},
            "agents": prompts,
            "workflows": {
                "main": {"pattern": pattern, **(recipe.wire(*cast) if recipe.wire else {"agents": roles})}
            },
        }
        writer, text = YAML(), StringIO()
        writer.width = 110
        writer.indent(sequence=4, offset=2)
        writer.dump(data, text)
        load_blueprint_from_str(text.getvalue(), name="the generated blueprint", allow_unset=True)
        return text.getvalue()


def _cast(pattern: str, recipe: _Recipe, agents: list[str]) -> list[Any]:
    """For each role, its agent or its list of agents."""
    roles = list(recipe.roles)
    if len(agents) < recipe.least or (not recipe.least and len(agents) != len(roles)):
        count = f"at least {recipe.least}" if recipe.least else str(len(roles))
        example = ",".join(recipe.names.split())
        raise ConfigError(f"'{pattern}' takes {count} agent(s), such as {example}; not {len(agents)}.")
    if len(set(agents)) < len(agents) or not all(agents):
        raise ConfigError("Each agent needs a name of its own.")
    start = next((at for at, role in enumerate(roles) if role.endswith("*")), None)
    if start is None:
        return agents
    end = start + len(agents) - len(roles) + 1
    return [*agents[:start], agents[start:end], *agents[end:]]
