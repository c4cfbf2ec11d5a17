"""What a planner writes: data only, never code."""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class AgentSpec(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name
    system_prompt: str = Field(min_length=1)
    description: str = ""
    tools: list[str] = []
    model: str = Field("", description="One of the listed models, or empty for the default.")


class Subtask(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: Name
    task: str = Field(min_length=1)
    agents: list[str] = Field(min_length=1, max_length=10)
    topology: Literal["single", "pipeline", "parallel", "router", "refinement", "vote"] = "single"
    depends_on: list[str] = []


class TeamPlan(BaseModel):
    model_config = ConfigDict(extra="forbid")

    agents: list[AgentSpec] = Field(min_length=1)
    subtasks: list[Subtask] = Field(min_length=1)
    reusable: bool = Field(
        True, description="False if anything in it follows from the request's names, places or numbers."
    )

    def waves(self) -> list[list[Subtask]]:
        """The subtasks in groups that can run at once. A `ValueError` if they depend on each other."""
        own = {subtask.id for subtask in self.subtasks}
        order = TopologicalSorter({s.id: own.intersection(s.depends_on) for s in self.subtasks})
        try:
            order.prepare()
        except CycleError as error:
            raise ValueError(
                f"these subtasks depend on each other: {', '.join(sorted({*error.args[1]}))}"
            ) from None
        waves = []
        while ready := set(order.get_ready()):
            waves.append([subtask for subtask in self.subtasks if subtask.id in ready])
            order.done(*ready)
        return waves
