"""The parts of the service for runs, put together."""

from __future__ import annotations

from typing import TYPE_CHECKING

from stretto_studio.services.runs.bell import Bell
from stretto_studio.services.runs.changes import JOB
from stretto_studio.services.runs.control import Control
from stretto_studio.services.runs.erasing import Erasing
from stretto_studio.services.runs.execution import Executor
from stretto_studio.services.runs.flows import Flows
from stretto_studio.services.runs.history import History
from stretto_studio.services.runs.index import Index
from stretto_studio.services.runs.limits import Allowances
from stretto_studio.services.runs.reading import Reading
from stretto_studio.services.runs.spending import Spending
from stretto_studio.services.runs.starting import Starting
from stretto_studio.services.runs.streams import Streams

if TYPE_CHECKING:
    from stretto_studio.studio import Studio


class Runs:
    def __init__(self, studio: Studio) -> None:
        bell, flows, allowances = Bell(), Flows(studio), Allowances(studio)
        self.flows, self.allowances = flows, allowances
        self.index = index = Index(studio, bell)
        self.starting = Starting(studio, index, flows, allowances)
        self.control = Control(studio, index, flows, allowances)
        self.reading, self.history = Reading(studio, index), History(studio, index)
        self.spending = Spending(studio)
        studio.handlers[JOB] = executor = Executor(studio, index, flows, allowances, bell)
        self.streams = Streams(studio, index, self.reading, executor.signals, bell)
        studio.chores.append(index.follow)
        erasing = Erasing(studio, index)
        studio.projects.before_delete.append(erasing.prepare)
        studio.projects.after_delete.append(erasing.erase)
