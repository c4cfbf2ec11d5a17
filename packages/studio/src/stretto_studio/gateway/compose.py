"""Gives the gateway what other packages own: budgets, blueprints, the journal and traces."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stretto_protocols import ConfigError, StreamChunk
from stretto_providers import Gateway
from stretto_studio.gateway.keys import KEY_LABEL, key_budgets
from stretto_studio.gateway.memory import MemoryHook, open_memory
from stretto_studio.gateway.profiles import ClientProfiles, ProfileRoutes
from stretto_studio.launch import LABEL, Launch
from stretto_trace import ConsoleExporter, JsonlExporter, TraceEventBus

if TYPE_CHECKING:
    from stretto_blueprint import BlueprintSpec
    from stretto_patterns import Pattern
    from stretto_studio.studio import Studio

logger = logging.getLogger("stretto")


class _Launched:
    """A workflow whose runs are stored as `stretto run` stores them, so `stretto runs` can resume them."""

    def __init__(self, flow: Pattern, labels: dict[str, Any]) -> None:
        self.name, self._flow, self._labels = flow.name, flow, labels

    def run(self, input: Any, /, user: str | None = None) -> Awaitable[Any]:
        return self._flow.run(input, user=user, labels={**self._labels, KEY_LABEL: user})

    def stream(self, input: Any, /, user: str | None = None) -> AsyncIterator[StreamChunk]:
        return self._flow.stream(input, user=user, labels={**self._labels, KEY_LABEL: user})


class _Workflows:
    """The served files' workflows: each as BLUEPRINT/WORKFLOW, and by its name alone if no other has that."""

    def __init__(self, studio: Studio, lenient: bool) -> None:
        self._studio, self._lenient = studio, lenient
        self._files: dict[Path, tuple[str, dict[str, _Launched]]] = {}
        self.served: dict[str, _Launched] = {}

    def load(self, file: Path, spec: BlueprintSpec) -> None:
        """Raises a `ConfigError`, and changes nothing, if the file cannot be served."""
        try:
            flows = self._build(file, spec)
        except ConfigError as error:
            if not self._lenient or self._files.get(file, ("", {}))[1]:
                raise
            logger.warning("%s can only be looked at and simulated. %s", file.name, error)
            flows = {}
        if any(name == spec.metadata.name and other != file for other, (name, _) in self._files.items()):
            raise ConfigError(f"Two blueprints are named '{spec.metadata.name}'. Rename the one in {file}.")
        files = {**self._files, file: (spec.metadata.name, flows)}
        found = [(blueprint, *each) for blueprint, own in files.values() for each in own.items()]
        uses = Counter(name for _, name, _ in found)
        served = {f"{blueprint}/{name}": flow for blueprint, name, flow in found}
        served |= {name: flow for _, name, flow in found if uses[name] == 1}
        if clash := served.keys() & self._studio.config.models.keys():
            raise ConfigError(f"'{clash.pop()}' names both a workflow and a model of --config. Rename one.")
        self._files, self.served = files, served

    def _build(self, file: Path, spec: BlueprintSpec) -> dict[str, _Launched]:
        from stretto_blueprint import compile_blueprint

        models = self._studio.models
        Launch(str(file), "", "real", models).require_native(spec)
        shared = Launch(str(file), "", "real", models).labels(spec)[LABEL]  # it holds the whole blueprint
        graph = compile_blueprint(spec, **models.keywords()).wire_journal(self._studio.journal)
        return {
            name: _Launched(flow, {LABEL: {**shared, "workflow": name}})
            for name, flow in self._studio.definitions.graphs.closed_when_unused(graph).workflows.items()
        }


@contextmanager
def open_gateway(
    studio: Studio,
    *,
    trace_file: Path | None = None,
    log_calls: bool = True,
    show_work: bool = False,
    lenient: bool = False,
) -> Iterator[Gateway]:
    """With `lenient`, a file that is valid but cannot run for real does not stop the start."""
    config, models, keys, files = studio.config, studio.models, studio.keys, studio.definitions.files
    workflows, studio.traces.file = _Workflows(studio, lenient), trace_file and trace_file.resolve()
    for file, spec in files.specs.items():
        workflows.load(file, spec)
    with ExitStack() as cleanup:
        served: dict[str, Any] = {**workflows.served, **config.models}
        if models.model:
            served.setdefault(models.model, models.provider())
        elif not files.specs and (models.base_url or models.price):
            raise ConfigError("--base-url and --price need --model, or a blueprint, to apply to.")
        bus = TraceEventBus()
        if log_calls:
            # Waking the log's thread for each call would hold up that call's answer.
            log = ConsoleExporter(linger=0.25, as_json=studio.settings.logs_json)
            bus.subscribe_filter("gateway_end", cleanup.enter_context(log))
        if trace_file:
            bus.subscribe(cleanup.enter_context(JsonlExporter(trace_file, include_content=False)))
        memory = cleanup.enter_context(open_memory())
        gateway = Gateway(
            keys,
            served,
            upstreams=config.upstreams,
            vendor_models=config.vendor_models,
            hooks=[*config.hooks, ProfileRoutes(ClientProfiles(keys)), MemoryHook(memory)],
            budgets=key_budgets,
            trace_bus=bus if log_calls or trace_file else None,
            show_work=show_work,
            limits=config.limits,
        )

        def reload(file: Path, spec: BlueprintSpec) -> None:
            others = {
                name: each for name, each in gateway.catalog.named.items() if name not in workflows.served
            }
            workflows.load(file, spec)
            # In one step, since requests read it from another thread. Runs under way keep what they have.
            gateway.catalog.named = {**workflows.served, **others}

        files.on_change.append(reload)
        cleanup.callback(files.on_change.remove, reload)
        yield gateway
