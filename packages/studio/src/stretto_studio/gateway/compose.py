"""Gives the gateway what other packages own: budgets, blueprints, the journal and traces."""

from __future__ import annotations

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stretto_protocols import ConfigError, StreamChunk
from stretto_providers import Gateway
from stretto_studio.gateway.keys import KEY_LABEL, key_budgets
from stretto_studio.gateway.memory import MemoryHook, open_memory
from stretto_studio.gateway.profiles import ClientProfiles, ProfileRoutes
from stretto_studio.launch import Launch, ModelChoice, open_journal
from stretto_trace import ConsoleExporter, JsonlExporter, TraceEventBus

if TYPE_CHECKING:
    from stretto_patterns import Pattern
    from stretto_studio.studio import Studio


class _Launched:
    """A workflow whose runs are stored as `stretto run` stores them, so `stretto runs` can resume them."""

    def __init__(self, flow: Pattern, labels: dict[str, Any]) -> None:
        self.name, self._flow, self._labels = flow.name, flow, labels

    def run(self, input: Any, /, user: str | None = None) -> Awaitable[Any]:
        return self._flow.run(input, user=user, labels={**self._labels, KEY_LABEL: user})

    def stream(self, input: Any, /, user: str | None = None) -> AsyncIterator[StreamChunk]:
        return self._flow.stream(input, user=user, labels={**self._labels, KEY_LABEL: user})


def _workflows(files: Sequence[Path], models: ModelChoice, cleanup: ExitStack) -> dict[str, _Launched]:
    """Each as BLUEPRINT/WORKFLOW, and by its name alone if no other has that."""
    from stretto_blueprint import compile_blueprint, load_blueprint

    journal = cleanup.enter_context(open_journal())
    found: dict[tuple[str, str], _Launched] = {}
    for file in files:
        spec = load_blueprint(file)
        Launch(str(file), "", "real", models).require_native(spec)
        graph = cleanup.enter_context(compile_blueprint(spec, **models.keywords())).wire_journal(journal)
        for name, flow in graph.workflows.items():
            if (spec.metadata.name, name) in found:
                raise ConfigError(
                    f"Two blueprints are named '{spec.metadata.name}'. Rename the one in {file}."
                )
            found[spec.metadata.name, name] = _Launched(
                flow, Launch(str(file), name, "real", models).labels(spec)
            )
    uses = Counter(name for _, name in found)
    full = {f"{blueprint}/{name}": flow for (blueprint, name), flow in found.items()}
    return full | {name: flow for (_, name), flow in found.items() if uses[name] == 1}


@contextmanager
def open_gateway(
    studio: Studio,
    *,
    trace_file: Path | None = None,
    log_calls: bool = True,
    show_work: bool = False,
) -> Iterator[Gateway]:
    blueprints, config, models, keys = studio.files, studio.config, studio.models, studio.keys
    with ExitStack() as cleanup:
        served: dict[str, Any] = dict(_workflows(blueprints, models, cleanup)) if blueprints else {}
        if clash := served.keys() & config.models.keys():
            raise ConfigError(f"'{clash.pop()}' names both a workflow and a model of --config. Rename one.")
        served |= config.models
        if models.model:
            served.setdefault(models.model, models.provider())
        elif not blueprints and (models.base_url or models.price):
            raise ConfigError("--base-url and --price need --model, or a blueprint, to apply to.")
        bus = TraceEventBus()
        if log_calls:
            # Waking the log's thread for each call would hold up that call's answer.
            log = ConsoleExporter(linger=0.25, as_json=studio.settings.logs_json)
            bus.subscribe_filter("gateway_end", cleanup.enter_context(log))
        if trace_file:
            bus.subscribe(cleanup.enter_context(JsonlExporter(trace_file, include_content=False)))
        memory = cleanup.enter_context(open_memory())
        yield Gateway(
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
