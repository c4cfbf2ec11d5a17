"""The tools that designed agents may be given."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from stretto_patterns.tools import as_tool
from stretto_protocols import ConfigError, Tool, did_you_mean

T = TypeVar("T")


class ToolRegistry:
    """Tools by name. It takes what an agent takes as a tool, and anything with `get_all_tools()`."""

    def __init__(self, tools: Iterable[Any] | Any = ()) -> None:
        self._tools: dict[str, Tool] = {}
        for candidate in tools if isinstance(tools, Iterable) else [tools]:
            self.register(candidate)

    def register(self, candidate: T) -> T:
        """Also usable as a decorator."""
        several = getattr(candidate, "get_all_tools", None)
        for made in map(as_tool, several() if several else [candidate]):
            if self._tools.setdefault(made.spec.name, made) is not made:
                raise ConfigError(f"Two tools are named '{made.spec.name}'. Use tool(function, name=...).")
        return candidate

    def get(self, name: str) -> Tool:
        if name not in self._tools:
            raise ConfigError(f"There is no tool '{name}'. {did_you_mean(name, self.names)}")
        return self._tools[name]

    def select(self, names: Iterable[str]) -> list[Tool]:
        """These tools, and those here that one of them `requires`."""
        chosen = {name: self.get(name) for name in names}
        for made in list(chosen.values()):
            chosen |= {name: self._tools[name] for name in getattr(made, "requires", ()) if name in self}
        return list(chosen.values())

    @property
    def names(self) -> list[str]:
        return list(self._tools)

    def menu(self) -> str:
        """The names and descriptions, for a model to choose from."""
        lines = [f"- {name}: {' '.join(made.spec.description.split())}" for name, made in self._tools.items()]
        return "\n".join(lines) or "(none)"

    def __contains__(self, name: object) -> bool:
        return name in self._tools

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __len__(self) -> int:
        return len(self._tools)
