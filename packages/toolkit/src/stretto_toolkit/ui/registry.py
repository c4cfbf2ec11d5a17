"""Components by type."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from stretto_protocols import ConfigError, ToolError, did_you_mean
from stretto_toolkit.tools import explain
from stretto_toolkit.ui.components import BUILT_IN, UIComponent

C = TypeVar("C", bound=type[UIComponent])


class UIError(ToolError, ValueError):
    """A component or a change to one is not valid. Nothing was emitted."""

    code = "ui"


class ComponentRegistry:
    """The 17 built-in components, and yours."""

    def __init__(self, components: Iterable[type[UIComponent]] = ()) -> None:
        self._classes: dict[str, type[UIComponent]] = {}
        for component in (*BUILT_IN, *components):
            self.register(component)

    def register(self, component: C) -> C:
        """Also usable as a class decorator."""
        given: Any = component
        is_component = isinstance(given, type) and issubclass(given, UIComponent)
        name = given.model_fields["component_type"].default if is_component else None
        if not isinstance(name, str):
            raise ConfigError(f"{component!r} is no subclass of UIComponent with a default component_type.")
        if self._classes.setdefault(name, component) is not component:
            raise ConfigError(f"There is a component '{name}' already.")
        return component

    @property
    def types(self) -> list[str]:
        return list(self._classes)

    def get(self, component_type: str) -> type[UIComponent]:
        if component_type not in self._classes:
            hint = did_you_mean(str(component_type), self.types)
            raise UIError(f"There is no component '{component_type}'. {hint}")
        return self._classes[component_type]

    def parse(self, data: Mapping[str, Any]) -> UIComponent:
        name = data.get("component_type", "")
        try:
            return self.get(name).model_validate(data)
        except ValidationError as error:
            raise UIError(f"That is no valid {name}: {explain(error)}") from None

    def data_schema(self, component_type: str) -> dict[str, Any]:
        """The JSON Schema of a component's `data`."""
        declared: Any = self.get(component_type).model_fields["data"].annotation
        return TypeAdapter(declared).json_schema()
