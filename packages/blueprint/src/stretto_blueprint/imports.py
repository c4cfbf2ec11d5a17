"""How compiling reaches other code: Python that a blueprint names, and our other packages."""

from __future__ import annotations

import sys
from functools import cache, reduce
from importlib import import_module, util
from pathlib import Path
from types import ModuleType
from typing import Any

from stretto_protocols import ConfigError, did_you_mean, digest, install_hint

COMPONENT_GROUP = "stretto.components"


def import_object(reference: str, folder: Path | None) -> Any:
    """What `file.py:name` or `package.module:name` names. Both are looked for in `folder` too."""
    origin, _, name = reference.rpartition(":")
    folder = (folder or Path.cwd()).resolve()
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that a neighbouring file never hides an installed package
    try:
        module = (
            _import_file((folder / origin).resolve()) if origin.endswith(".py") else import_module(origin)
        )
    except (Exception, SystemExit) as error:
        raise ConfigError(f"Cannot import {origin}: {type(error).__name__}: {error}") from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [key for key in vars(module) if not key.startswith("_")]
        raise ConfigError(f"{origin} has no '{name}'. {did_you_mean(name, public)}") from None


def _import_file(path: Path) -> ModuleType:
    name = f"{path.stem}_{digest(str(path), 4)}"  # two blueprints may each have a tools.py
    if name not in sys.modules:
        spec = util.spec_from_file_location(name, path)
        assert spec is not None
        assert spec.loader is not None
        sys.modules[name] = module = util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


@cache
def component(name: str, package: str) -> Any:
    """A part of another Stretto package, found by its entry point."""
    from importlib.metadata import entry_points

    for entry_point in entry_points(group=COMPONENT_GROUP, name=name):
        return entry_point.load()
    raise ConfigError(f"This needs the package stretto-{package}. {install_hint(package)}")
