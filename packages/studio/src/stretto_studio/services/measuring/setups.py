"""From a request to pins, and from pins to what the optimization library is given."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import sqlalchemy as sa

import stretto_optimization as library
from stretto_optimization.specs import Spec, copy_of, reachable, require_safeguards, version_of
from stretto_protocols import ConfigError, Provider, describe
from stretto_studio.services.access import Caller
from stretto_studio.services.definitions.documents import entries_of, part
from stretto_studio.services.errors import NotFoundError
from stretto_studio.services.measuring.cases import find_version
from stretto_studio.services.measuring.models.datasets import DatasetVersion
from stretto_studio.services.measuring.models.evaluators import EvaluatorChoice
from stretto_studio.services.measuring.models.work import NewWork, PinnedDataset, PinnedWorkflow, WorkPins
from stretto_studio.services.measuring.store import ProjectStore
from stretto_studio.services.models import Issue
from stretto_studio.storage.definitions import drafts
from stretto_studio.storage.measuring import datasets, measurements

if TYPE_CHECKING:
    from stretto_patterns import Pattern
    from stretto_studio.services.definitions.models import Pinned
    from stretto_studio.studio import Studio

R = TypeVar("R", bound=NewWork)


@dataclass
class Setup(Generic[R]):
    """Leaving it closes all that it built."""

    studio: Studio
    request: R
    pinned: Pinned
    data: library.Dataset
    evaluators: Sequence[library.Evaluator]
    #: The project's providers that the request names and the baseline lacks.
    providers: dict[str, Any]
    store: ProjectStore = field(init=False)
    _targets: dict[str, Pattern] = field(default_factory=dict)
    _agents: dict[str, Any] = field(default_factory=dict)
    _built: ExitStack = field(default_factory=ExitStack)

    def __post_init__(self) -> None:
        self.store = ProjectStore(self.studio.result_store, self.pinned.project_id)
        _ = self.data.version, self.data.splits  # computed here, and not later on the event loop

    @property
    def spec(self) -> Spec:
        return with_providers(self.pinned.blueprint, self.providers)

    def build(self, spec: Spec, origin: Pinned | None = None) -> Pattern:
        """The baseline or a variant, under the operator's rules. `origin` is the version it varies."""
        if (version := version_of(spec)) not in self._targets:
            pinned = replace(origin or self.pinned, workflow=self.pinned.workflow)
            if pinned.file:  # these come from the operator's own file
                pinned = replace(pinned, blueprint=with_providers(pinned.blueprint, self.providers))
            graph = self.studio.definitions.build(pinned, spec, simulate=self.request.simulate)
            self._built.enter_context(graph)
            if pinned.file and origin is None:
                require_safeguards(self.spec, spec, pinned.workflow)
            self._targets[version] = graph.check_setup().workflow(pinned.workflow)
            self._agents[version] = graph.agents
        return self._targets[version]

    def helper(self, name: str | None) -> Provider:
        """A model to propose or analyse: one that the project may use, or the first agent's."""
        if self.request.simulate:
            raise ConfigError("A simulation calls no model, so it cannot reflect, design or analyse.")
        if name is not None:
            return self.studio.definitions.model(self.pinned.project_id, name)
        if not (agents := reachable(self.spec, self.pinned.workflow)[0]):
            raise ConfigError("The workflow has no agent whose model could propose. Name a `proposer`.")
        self.build(self.spec)
        model: Provider = self._agents[version_of(self.spec)][agents[0]].llm
        return model

    def options(self, **ceilings: int) -> library.Options:
        request = self.request
        return library.Options(
            store=self.store,
            journal=self.studio.journal,
            concurrency=request.concurrency,
            repeats=request.repeats,
            timeout=min(request.timeout, self.studio.settings.run_max_seconds),
            allow_tools=request.simulate or "*" in request.allow_tools or request.allow_tools,
            tool_results=request.tool_results,
            ceilings=library.Ceilings(**request.ceilings.model_dump(), **ceilings),
        )

    def most_runs(self, runs: int) -> int:
        """`runs`, unless the request asks for more than the server allows."""
        settings, request = self.studio.settings, self.request
        require_within("concurrency", request.concurrency, settings, "max_case_concurrency")
        require_within("The number of runs", runs, settings, "max_case_runs")
        require_within("repeats", request.repeats, settings, "max_case_repeats")
        return runs

    def require_own_models(self) -> None:
        if self.studio.models.model and not self.request.simulate:
            raise ConfigError(
                "The server's --model puts every agent on one model, so trying others could change nothing."
            )

    def held_back_tools(self) -> list[Issue]:
        request, spec = self.request, self.spec
        if request.simulate or "*" in request.allow_tools:
            return []
        agents = reachable(spec, self.pinned.workflow)[0]
        used = {tool for agent in agents for tool in spec["agents"][agent].get("tools") or ()}
        if not (held := sorted(used - {*request.allow_tools, *request.tool_results})):
            return []
        message = f"A case that calls {', '.join(held)} is skipped. Allow the tool, or give it a result."
        return [warning(message, "allow_tools")]

    def close(self) -> None:
        self._built.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Setups:
    def __init__(self, studio: Studio) -> None:
        self._studio, self._database = studio, studio.database

    def preview(self, caller: Caller, project_id: str | None, request: R) -> Setup[R]:
        """As it would be sealed, but with no dataset published or installed."""
        studio, (request, pinned) = self._studio, self._resolve(caller, project_id, request)
        if request.bundle:
            bundle = studio.bundles.find(request.bundle)
            made = [studio.evaluators.make(pinned.project_id, *each) for each in bundle.evaluators.items()]
            return Setup(studio, request, pinned, bundle.data, made, self._providers(pinned, request))
        dataset = studio.datasets.get(caller, request.dataset or "")
        data = studio.datasets.load(dataset.id, request.dataset_version, dataset.name)
        pins = studio.evaluators.pin(caller, pinned.project_id, request.evaluators)
        evaluators = studio.evaluators.load(pinned.project_id, pins)
        return Setup(studio, request, pinned, data, evaluators, self._providers(pinned, request))

    def seal(self, caller: Caller, project_id: str | None, request: NewWork) -> WorkPins:
        studio, (request, pinned) = self._studio, self._resolve(caller, project_id, request)
        if request.bundle:
            installed = studio.bundles.install(caller, pinned.project_id, request.bundle)
            request.dataset = installed.dataset.id
            request.evaluators = [each.id for each in installed.evaluators]
        evaluators = studio.evaluators.pin(caller, pinned.project_id, request.evaluators)
        if request.simulate and any(each.kind == "llm_judge" for each in evaluators):
            raise ConfigError("A simulation calls no model, so it cannot have a judge.")
        dataset = studio.datasets.get(caller, request.dataset or "")
        if request.dataset_version is None:
            version = studio.datasets.publish(caller, dataset.id)
        else:
            with self._database.read() as connection:
                version = DatasetVersion.model_validate(
                    find_version(connection, dataset.id, request.dataset_version)
                )
        return WorkPins(
            workflow=PinnedWorkflow(
                id=pinned.workflow_id,
                name=pinned.workflow,
                version_id=pinned.version_id,
                version=pinned.number,
                hash=pinned.hash,
            ),
            dataset=PinnedDataset(
                id=dataset.id,
                name=dataset.name,
                version_id=version.id,
                version=version.number,
                hash=version.hash,
                cases=version.cases,
            ),
            evaluators=[*evaluators],
        )

    def load(self, pins: WorkPins, request: R, providers: dict[str, Any] | None = None) -> Setup[R]:
        """From the database alone, so that any worker can."""
        studio, dataset = self._studio, pins.dataset
        pinned = studio.definitions.pinned(pins.workflow.version_id)
        data = studio.datasets.load(dataset.id, dataset.version, dataset.name)
        evaluators = studio.evaluators.load(pinned.project_id, pins.evaluators)
        providers = self._providers(pinned, request) if providers is None else providers
        return Setup(studio, request, pinned, data, evaluators, providers)

    def require_usable(self, caller: Caller, workflow_id: str) -> None:
        """For work that is pinned already: the caller's key must allow the workflow all the same."""
        definitions = self._studio.definitions
        with self._database.read() as connection:
            definitions.require_usable(
                caller, definitions.find(connection, caller, workflow_id, None, "editor")
            )

    def _providers(self, pinned: Pinned, request: NewWork) -> dict[str, Any]:
        """A version holds only the providers that it uses, but candidates may name the project's others."""
        asked = describe(request.model_dump(include={"candidates", "space", "try_models"}))
        with self._database.read() as connection:
            data = connection.scalar(sa.select(drafts.c.data).filter_by(project_id=pinned.project_id))
        entries = entries_of(data or {})
        named = [key for key in entries if key[0] == "providers" and describe(key[1]) in asked]
        used = (each for key in named for each in part(entries, key).items())
        return {name: entry for (section, name), entry in used if section == "providers"}

    def _resolve(self, caller: Caller, project_id: str | None, request: R) -> tuple[R, Pinned]:
        """A copy with what its `evaluation` adds, and the workflow. All that it names is in one project."""
        request, source = request.model_copy(), None
        with self._database.read() as connection:
            for table, id, what in (
                (measurements, request.evaluation, "evaluation"),
                (datasets, request.dataset, "dataset"),
            ):
                if id is None:
                    continue
                row = caller.fetch(connection, table, id, what, "editor")
                if row.project_id != (project_id := project_id or row.project_id):
                    raise NotFoundError(what)
                if table is measurements:
                    source = WorkPins.model_validate(row.pins)
        if source and not request.bundle:
            if request.dataset is None:
                request.dataset = source.dataset.id
                request.dataset_version = request.dataset_version or source.dataset.version
            same = [EvaluatorChoice(id=each.id, revision=each.revision) for each in source.evaluators]
            request.evaluators = request.evaluators or [*same]
        if bool(request.bundle) == bool(request.dataset) or (request.bundle and request.evaluators):
            raise ConfigError("Name a `dataset` and its `evaluators`, or else a `bundle`.")
        definitions = self._studio.definitions
        if source and not (request.workflow or request.version or request.draft):
            self.require_usable(caller, source.workflow.id)
            return request, definitions.pinned(source.workflow.version_id)
        if not (workflow := request.workflow or (source and source.workflow.id)):
            raise ConfigError("Name the `workflow` to measure.")
        choice: dict[str, Any] = {"project": project_id, "version": request.version, "draft": request.draft}
        return request, definitions.pin(caller, workflow, **choice)


def with_providers(blueprint: Spec, providers: dict[str, Any]) -> Spec:
    own = blueprint.get("providers") or {}
    spec = copy_of(blueprint | {"providers": providers | own} if providers.keys() - own.keys() else blueprint)
    spec.setdefault("agents", {})  # a graph of tools has none
    return spec


def require_within(what: str, value: int, settings: object, name: str) -> None:
    if value > (most := getattr(settings, name)):
        raise ConfigError(f"{what} is {value}, over STRETTO_{name.upper()}={most}.")


def warning(message: str, path: str = "") -> Issue:
    return Issue(path=path, message=message, severity="warning")
