"""Shows, changes and removes components."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from stretto_protocols import (
    ConfigError,
    Run,
    TraceBus,
    TraceEvent,
    ask,
    current_scope,
    describe,
    emit_chunk,
    emit_event,
    scrub,
    step,
)
from stretto_toolkit.recorded import Backlog
from stretto_toolkit.tools import SchemaTool, require_positive
from stretto_toolkit.ui.components import Answerable, UIComponent
from stretto_toolkit.ui.deltas import Operation, Patch, changed
from stretto_toolkit.ui.registry import ComponentRegistry, UIError

_STEP = "ui"


@dataclass(slots=True)
class _Shown:
    component: dict[str, Any]
    size: int


class UIEmitter:
    """Emits `ui_init`, `ui_delta` and `ui_remove` on `bus` and, inside a run, on its buses and its stream.

    Each run has components of its own. `components` names the types that agents are offered.
    """

    def __init__(
        self,
        bus: TraceBus | None = None,
        registry: ComponentRegistry | None = None,
        *,
        components: Iterable[str] | None = None,
        max_components: int = 1_000,
        max_component_chars: int = 5_000_000,
    ) -> None:
        require_positive(max_components=max_components, max_component_chars=max_component_chars)
        self.bus, self.registry = bus, registry or ComponentRegistry()
        self.components = None if components is None else list(components)
        self.max_components, self.max_component_chars = max_components, max_component_chars
        try:
            for name in self.components or ():
                self.registry.get(name)
        except UIError as error:
            raise ConfigError(str(error)) from None
        self._outside: dict[str, _Shown] = {}

    async def init(self, component: UIComponent) -> str:
        """Show a component, in place of any with the same id. Returns its id."""
        data = component.model_dump(mode="json")
        # A random id must not be part of the step's address; a resume gets the recorded one.
        given_id = data.pop("component_id")
        key = data | ({"component_id": given_id} if "component_id" in component.model_fields_set else {})

        async def show(_: object) -> dict[str, Any]:
            return self._apply({"event": "ui_init", "component_id": given_id, **data})

        return str((await step(_STEP, show, key))["component_id"])

    async def delta(self, component_id: str, op: Operation, path: str, value: Any = None) -> None:
        """Change a component. It must still be valid afterwards."""
        change = {"component_id": component_id, "op": op, "path": path, "value": json.loads(describe(value))}
        await step(_STEP, self._change, {"event": "ui_delta", **change})

    async def remove(self, component_id: str) -> None:
        await step(_STEP, self._change, {"event": "ui_remove", "component_id": component_id})

    async def ask(self, component: UIComponent) -> Any:
        """Show a form, an input or a dialog, and pause the run until a person gives an answer that fits."""
        if not isinstance(component, Answerable):
            raise UIError(
                f"A {component.component_type} takes no answer. Use a form, input or takeover_dialog."
            )
        component_id = await self.init(component)
        shown = component.model_dump(mode="json") | {"component_id": component_id}
        data = {"component": shown, "schema": component.answer_schema()}
        answer = await ask(component.prompt(), data, read=component.read_answer)
        await self.remove(component_id)
        return answer

    def get(self, component_id: str) -> UIComponent:
        """A component as it is now."""
        return self.registry.parse(self._find(self._shown(Backlog.reached), component_id).component)

    def get_all_tools(self) -> list[SchemaTool]:
        """The tools through which an agent shows components and asks with them."""
        from stretto_toolkit.ui.agent_tools import tools_of

        return tools_of(self)

    def _shown(self, recorded: Callable[[Backlog, Run], Iterable[Any]]) -> dict[str, _Shown]:
        """The run's components, which all its emitters share, after the `recorded` changes."""
        if (scope := current_scope()) is None:
            return self._outside
        run = scope.run
        if __name__ not in run.state:
            run.state[__name__] = ({}, Backlog(run, _STEP))
        state: tuple[dict[str, _Shown], Backlog] = run.state[__name__]
        shown, backlog = state
        for change in recorded(backlog, run):
            with suppress(UIError):  # a fork's record may hold changes that no longer apply
                # Another emitter, with other types and limits, may have made it.
                self._update(shown, change, is_new=False)
        return shown

    async def _change(self, change: dict[str, Any]) -> dict[str, Any]:
        return self._apply(change)

    def _apply(self, given: dict[str, Any]) -> dict[str, Any]:
        change: dict[str, Any] = json.loads(scrub(describe(given)))
        component_type, patch = self._update(self._shown(Backlog.rest), change, is_new=True)
        payload = {**deepcopy(change), "component_type": component_type}
        event, scope = payload.pop("event"), current_scope()
        emit_event(event, payload)
        emit_chunk(event, "", {**payload, "patch": patch} if patch else payload)
        if self.bus is not None and not (scope and any(bus is self.bus for bus in scope.hooks.buses)):
            self.bus.emit(TraceEvent(event, payload=payload, run_id=scope.run.id if scope else None))
        return change

    def _update(self, shown: dict[str, _Shown], change: dict[str, Any], is_new: bool) -> tuple[str, Patch]:
        """Only a change that `is_new` is checked."""
        component_id, patch = change["component_id"], Patch()
        if change["event"] == "ui_init":
            if is_new and component_id not in shown and len(shown) >= self.max_components:
                raise UIError(f"There are max_components={self.max_components} already. Remove some.")
            component = {key: deepcopy(change[key]) for key in ("component_type", "component_id", "data")}
            new = _Shown(component, len(describe(component)))
            if is_new:
                self.registry.get(component["component_type"])
        elif change["event"] == "ui_remove":
            self._find(shown, component_id)
            return shown.pop(component_id).component["component_type"], patch
        else:
            new, patch = self._with_delta(self._find(shown, component_id), change, is_new)
        if is_new:
            self._check_size(component_id, new.size)
        shown[component_id] = new
        return new.component["component_type"], patch

    def _with_delta(self, old: _Shown, change: dict[str, Any], is_new: bool) -> tuple[_Shown, Patch]:
        op, path, value, data = change["op"], change["path"], change["value"], old.component["data"]
        kind = old.component["component_type"]
        growing = self.registry.get(kind).growing if kind in self.registry.types else ()
        field = next((name for name in growing if path == f"data.{name}" and name in data), None)
        if op == "append" and field:
            # Tried on an empty list and then done in place, so that a long table grows in linear time.
            trial, patch = changed({**old.component, "data": {**data, field: []}}, op, path, value)
            size = old.size + len(describe(value)) + 1
            if is_new:
                self.registry.parse(trial)
                self._check_size(change["component_id"], size)
            data[field] += trial["data"][field]
            return _Shown(old.component, size), patch
        component, patch = changed(old.component, op, path, value)
        if is_new:
            self.registry.parse(component)
        return _Shown(component, len(describe(component))), patch

    def _check_size(self, component_id: str, size: int) -> None:
        if size > self.max_component_chars:
            raise UIError(f"'{component_id}' would be over max_component_chars={self.max_component_chars}.")

    def _find(self, shown: dict[str, _Shown], component_id: str) -> _Shown:
        if component_id not in shown:
            raise UIError(f"No component '{component_id}' is shown in this run. Show it first.")
        return shown[component_id]
