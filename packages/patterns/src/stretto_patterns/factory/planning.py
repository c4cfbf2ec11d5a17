"""Reads a planner's answer, and builds the topology of each subtask."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from copy import deepcopy

from stretto_patterns.agent import Agent
from stretto_patterns.factory.agents import AgentFactory
from stretto_patterns.factory.specs import Subtask, TeamPlan
from stretto_patterns.orchestration import FanOutFanIn, Pipeline, Supervisor
from stretto_patterns.outputs import TypedOutput
from stretto_patterns.pattern import Pattern
from stretto_patterns.resolution import CrossReflection, Voting
from stretto_patterns.verdicts import Verdict
from stretto_protocols import Message, Schema, describe, did_you_mean

#: The fewest and the most agents that each topology takes.
_SIZES = {
    "single": (1, 1),
    "pipeline": (1, 10),
    "parallel": (3, 10),
    "router": (3, 10),
    "refinement": (2, 2),
    "vote": (2, 10),
}
#: Model APIs refuse a schema with very long lists of choices.
_MAX_CHOICES = 200
_TYPED = TypedOutput(TeamPlan)


class PlanReader(Verdict[TeamPlan]):
    """Accepts only a plan that can be built. Its subtasks may also depend on those that are `finished`."""

    noun = "plan"
    instruction = f"Answer with JSON alone, matching this schema:\n{describe(_TYPED.schema.schema)}"

    def __init__(self, factory: AgentFactory, most: int, finished: Collection[str] = ()) -> None:
        self.factory, self.most, self.finished = factory, most, finished
        self.schema = _offering(factory, most, len(finished))

    def read(self, text: str) -> TeamPlan:
        plan: TeamPlan = _TYPED.read(text)
        if max(len(plan.subtasks), len(plan.agents)) > self.most:
            raise ValueError(f"it has more than max_subtasks={self.most} subtasks or agents")
        names, ids = [spec.name for spec in plan.agents], [*self.finished, *(s.id for s in plan.subtasks)]
        for what, used in (("agent name", names), ("subtask id", ids)):
            if repeated := next((name for name in used if used.count(name) > 1), None):
                raise ValueError(f"the {what} '{repeated}' is taken")
        for spec in plan.agents:
            self.factory.spawn(spec)  # a ConfigError is a ValueError
        for subtask in plan.subtasks:
            for what, wanted, known in (
                ("agent", subtask.agents, names),
                ("subtask", subtask.depends_on, ids),
            ):
                if unknown := [name for name in wanted if name not in known]:
                    raise ValueError(f"there is no {what} '{unknown[0]}'. {did_you_mean(unknown[0], known)}")
            least, most = _SIZES[subtask.topology]
            if not least <= len(subtask.agents) <= most:
                size = f"exactly {least}" if least == most else f"at least {least}"
                raise ValueError(f"the topology {subtask.topology} of '{subtask.id}' takes {size} agents")
        plan.waves()
        return plan


def _offering(factory: AgentFactory, most: int, finished: int) -> Schema:
    """The plan's schema with only what there is, since a model that is held to it cannot then invent more."""
    schema, tools = deepcopy(_TYPED.schema.schema), factory.registry.names
    for listed in ("agents", "subtasks"):
        schema["properties"][listed]["maxItems"] = most
    schema["$defs"]["Subtask"]["properties"]["depends_on"]["maxItems"] = most - 1 + finished
    agent = schema["$defs"]["AgentSpec"]["properties"]
    agent["model"]["enum"] = ["", *factory.models]
    agent["tools"]["maxItems"] = len(tools)
    if 0 < len(tools) <= _MAX_CHOICES:
        agent["tools"]["items"]["enum"] = tools
    return Schema(_TYPED.schema.name, schema, _TYPED.schema.description)


def assemble(subtask: Subtask, agents: Mapping[str, Agent]) -> Agent | Pattern:
    team, name = [agents[each] for each in subtask.agents], subtask.id
    match subtask.topology:
        case "pipeline" if len(team) > 1:
            return Pipeline(team, name=name)
        case "parallel":
            return FanOutFanIn(team[:-1], team[-1], name=name)
        case "router":
            return Supervisor(team[0], {agent.name: agent for agent in team[1:]}, name=name)
        case "refinement":
            return CrossReflection(team[0], team[1], name=name)
        case "vote":
            return Voting(team, name=name)
    return team[0]


def disagreement(subtask: Subtask, reply: Message) -> str:
    """Why a subtask's agents do not stand behind its answer, if they do not."""
    if subtask.topology == "refinement" and not reply.metadata["approved"]:
        return "its reviewer did not approve it."
    if subtask.topology == "vote" and reply.metadata["tie"]:
        return "its vote was tied."
    return ""
