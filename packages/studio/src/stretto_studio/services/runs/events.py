"""The messages of the event streams. Only those that are stored have an id, and are sent exactly once."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, RootModel

from stretto_studio.services.models import Output
from stretto_studio.services.runs.models import RunState, RunStep, RunSummary


class StepEvent(Output):
    type: Literal["step"] = "step"
    step: RunStep


class StateEvent(Output):
    """The run's state at first, and whenever its status or its questions change."""

    type: Literal["run"] = "run"
    run: RunState


class TextEvent(Output):
    """A piece of what an agent is saying, after its output guards."""

    type: Literal["text"] = "text"
    message: str = Field(description="The same for all the pieces of one message.")
    agent: str
    kind: Literal["text", "reasoning"]
    text: str
    replace: bool = Field(description="Whether this is all of the message so far, and not an addition.")


class Activity(Output):
    id: str
    kind: str = Field(description="pattern, agent, function, model, tool, step or question.")
    name: str
    path: list[str]
    started: datetime


class ActiveEvent(Output):
    """All that is under way now."""

    type: Literal["active"] = "active"
    active: list[Activity]


class EndEvent(Output):
    """The run is over, so do not connect again."""

    type: Literal["end"] = "end"


class RunEvent(
    RootModel[
        Annotated[StepEvent | StateEvent | TextEvent | ActiveEvent | EndEvent, Field(discriminator="type")]
    ]
):
    pass


class ProjectEvent(Output):
    """A run that is new or has changed, as it is now."""

    type: Literal["run"] = "run"
    run: RunSummary
