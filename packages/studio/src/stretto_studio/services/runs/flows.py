"""Builds the workflow of a run, in a server or in a worker."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import sqlalchemy as sa

from stretto_protocols import Job, Provider, RunJournal, RunOptions, RunRecord, current_scope, execute
from stretto_studio.launch import LABEL, WITHHELD, Launch
from stretto_studio.services.errors import ConflictError
from stretto_studio.services.runs.holding import Holding
from stretto_studio.services.runs.requests import RunRequest

if TYPE_CHECKING:
    from stretto_blueprint import RuntimeGraph
    from stretto_patterns import Pattern
    from stretto_studio.services.definitions.models import Pinned
    from stretto_studio.studio import Studio


_INSTEAD = "Go on with it through `stretto runs`."


@dataclass(frozen=True)
class Built:
    graph: RuntimeGraph
    flow: Pattern
    #: The model that a fork gives to one agent.
    model: Provider | None = None


class Flows:
    def __init__(self, studio: Studio) -> None:
        self._studio, self._pinned = studio, lru_cache(maxsize=64)(studio.definitions.pinned)
        #: False in a command, which lacks the server's models and settings. The server checks in its place.
        self.at_hand = True

    def of_version(self, pinned: Pinned, simulated: bool) -> Built:
        graph = self._studio.definitions.graph(pinned, simulate=simulated)
        flow = graph.workflow(pinned.workflow)
        if flow._journal() is not self._studio.journal:  # only then does it guard all that is stored
            graph.wire_journal(self._studio.journal)
        return Built(graph, flow)

    @contextmanager
    def of_run(self, row: sa.Row[Any], request: RunRequest) -> Iterator[Built]:
        definitions, edit = self._studio.definitions, request.edit
        model = definitions.model(row.project_id, edit.model) if edit and edit.model else None
        if row.version_id and not request.launch:
            built = self.of_version(self._pinned(row.version_id), row.simulated)
            yield Built(built.graph, built.flow, model)
            return
        launch = self._launch(row, request)
        if launch.step_model and not edit:
            model = launch.step_model.provider()
        with launch.compile(launch.stored_spec(row.simulated)) as graph:
            yield Built(graph, graph.wire_journal(self._studio.journal).workflow(launch.workflow), model)

    @contextmanager
    def offered(
        self, row: sa.Row[Any], request: RunRequest, record: RunRecord | None = None
    ) -> Iterator[Built]:
        """For a caller. A run that began elsewhere needs its file served, and must fit its `record`."""
        if request.launch and (file := Path(request.launch["file"])) not in self._studio.files:
            raise ConflictError(f"The run's file, {file.name}, is not being served. {_INSTEAD}")
        with self.of_run(row, request) as built:
            if request.launch and record and record.definition != built.flow.fingerprint():
                raise ConflictError(
                    f"The run's models or tools are no longer those that it began with. {_INSTEAD}"
                )
            yield built

    def _launch(self, row: sa.Row[Any], request: RunRequest) -> Launch:
        """How a command or the gateway started the run, if this process can do the very same."""
        if request.launch is None:
            starter = "an evaluation" if row.evaluation_id else "Python code"
            raise ConflictError(f"This run was started by {starter}, and only that can go on with it.")
        launch = Launch.of(RunRecord(row.id, labels={LABEL: request.launch}))
        for name, value in launch.environment.items():
            # A run that began on a private server must not go on at the vendor's.
            if not os.environ.get(name) or value not in (WITHHELD, os.environ[name]):
                raise ConflictError(f"The run began with another {name} than the server has. {_INSTEAD}")
        if launch.models.base_url == WITHHELD and launch.models.model == self._studio.models.model:
            launch.models = self._studio.models if self._studio.models.base_url else launch.models
        return launch


class Root:
    """A workflow as the `Job` of one execution. Its input was guarded before it was queued."""

    def __init__(self, flow: Pattern, holding: Holding, excuses: Callable[[BaseException], bool]) -> None:
        self._flow, self._holding, self._excuses = flow, holding, excuses

    def __getattr__(self, name: str) -> Any:
        return getattr(self._flow, name)

    def _store(self) -> tuple[RunJournal, bool]:
        return self._holding, True

    async def _perform(self, input: Any) -> Any:
        try:
            return await self._flow._perform(input)
        except BaseException as error:
            scope = current_scope()
            self._holding.excused = self._excuses((scope and scope.run.stopped_by) or error)
            raise

    def _admit(self, input: Any) -> None:
        return None


class _Admission:
    """A `Job` that is only the guards of a workflow's input."""

    def __init__(self, flow: Pattern) -> None:
        self.name, self._admit, self._encode = flow.name, flow._admit, flow._encode_input

    async def _perform(self, input: Any) -> Any:
        return self._encode(input)


async def admitted(flow: Pattern, text: str) -> Any:
    """The input as it may be stored, or a `GuardrailError`."""
    return await execute(cast(Job, _Admission(flow)), flow._decode_input(text), RunOptions(), False)
