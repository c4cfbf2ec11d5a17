"""Builds versions into workflows that can run."""

from __future__ import annotations

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable
from copy import copy
from typing import TYPE_CHECKING, Any

import stretto_blueprint as blueprints
from stretto_blueprint import BlueprintError
from stretto_studio.launch import Launch
from stretto_studio.services.definitions.trust import Checked

if TYPE_CHECKING:
    from stretto_blueprint import RuntimeGraph
    from stretto_studio.studio import Studio

_MOST_KEPT = 128


class Graphs:
    """A graph's servers and sandboxes close once nothing holds its workflows, so no run loses them."""

    def __init__(self, studio: Studio) -> None:
        self._studio = studio
        self._kept: OrderedDict[Hashable, RuntimeGraph] = OrderedDict()
        self._closers: list[Any] = []
        self._lock, self._building = threading.Lock(), threading.Lock()
        studio.cleanup.callback(self.close)

    def cached(self, key: Hashable, build: Callable[[], RuntimeGraph]) -> RuntimeGraph:
        if (graph := self._recall(key)) is None:
            with self._building:  # so that many runs at once start a version's servers once
                graph = self._recall(key) or build()
                with self._lock:
                    self._kept[key] = graph
                    oldest = self._kept.popitem(last=False) if len(self._kept) > _MOST_KEPT else None
                del oldest  # outside the lock, since closing may take a while
        return graph

    def _recall(self, key: Hashable) -> RuntimeGraph | None:
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
            return self._kept.get(key)

    def compile(
        self, checked: Checked, scope: str | None, workflows: list[str] | None, simulate: bool
    ) -> RuntimeGraph:
        """`scope` is an upload's project. A served file has none, and shares its budget with the commands."""
        spec, choice = checked.require(), self._studio.models
        Launch("", "", "simulated" if simulate else "real").require_native(spec)
        if not simulate:
            if checked.lacking:
                raise BlueprintError(checked.lacking)
            for offer in checked.used:
                offer.load()  # a module beside the operator's file is found only from there
        tracing = spec.observability and spec.observability.tracing
        if tracing and (simulate or tracing.exporter == "console"):
            spec = spec.model_copy()  # it would print every step into the server's log
            spec.observability = spec.observability and spec.observability.model_copy(
                update={"tracing": None}
            )
        keywords = choice.keywords()
        if choice.model and not simulate:
            keywords["model"] = self._studio.definitions.models.find(choice.model)
        graph = blueprints.compile_blueprint(
            spec, workflows=workflows, simulate=simulate, providers=checked.providers, scope=scope, **keywords
        )
        return self.closed_when_unused(graph)

    def closed_when_unused(self, graph: RuntimeGraph) -> RuntimeGraph:
        remains = copy(graph)
        remains.workflows, remains.agents = {}, {}
        held: list[object] = [*graph.workflows.values()] if graph.workflows else [graph]
        left = [None] * len(held)

        def release() -> None:
            left.pop()
            if not left:
                remains.close()

        closers = [weakref.finalize(each, release) for each in held]
        with self._lock:
            self._closers = [*(each for each in self._closers if each.alive), *closers]
        return graph

    def close(self) -> None:
        self._kept.clear()
        for closer in self._closers:
            closer()
