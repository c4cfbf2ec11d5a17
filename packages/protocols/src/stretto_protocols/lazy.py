"""Public names that are imported on first use, so that a program pays only for what it names."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def lazy_names(
    package: str, modules: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. `modules` maps each submodule to its names, spaced apart."""
    namespace = vars(sys.modules[package])

    def load(name: str) -> Any:
        for module, names in modules.items():
            if name in names.split():
                namespace[name] = value = getattr(import_module(f"{package}.{module}"), name)
                return value
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load, lambda: list(namespace["__all__"])
