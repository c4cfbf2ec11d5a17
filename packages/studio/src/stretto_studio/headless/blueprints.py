"""One blueprint file, loaded, checked and compiled."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import stretto_blueprint as blueprints
from stretto_protocols import ConfigError
from stretto_studio.services.definitions.documents import NAMED, listed, mapping

if TYPE_CHECKING:
    from stretto_blueprint import BlueprintSpec, RuntimeGraph, ValidationIssue

_SUFFIXES = (".yaml", ".yml", ".json")


def summarize(data: Mapping[str, Any]) -> dict[str, Any]:
    """A blueprint's metadata, and how many entries each section has. It need not be valid."""
    about = {"version": "0.1.0"} | mapping(data.get("metadata"))
    described = {key: str(about.get(key) or "") for key in ("name", "version", "description", "owner")}
    counts = {section: len(mapping(data.get(section))) for section in NAMED}
    return {**described, "tags": [str(tag) for tag in listed(about.get("tags"))], **counts}


class BlueprintService:
    def __init__(self) -> None:
        self.spec: BlueprintSpec | None = None
        self.graph: RuntimeGraph | None = None
        self.path: Path | None = None

    def load(self, path: str | os.PathLike[str]) -> BlueprintSpec:
        """Raises a `BlueprintError` if its shape is wrong. `validate` finds the rest."""
        self.spec = blueprints.load_blueprint(path, validate=False, allow_unset=True)
        self.path, self.graph = Path(path), None
        return self.spec

    def validate(self) -> list[ValidationIssue]:
        return blueprints.BlueprintValidator().validate(self._loaded())

    def compile(self, **options: Any) -> RuntimeGraph:
        """The options are those of `compile_blueprint`. Close the graph when you are done."""
        self.graph = blueprints.compile_blueprint(self._loaded(), **options)
        return self.graph

    def summary(self) -> dict[str, Any]:
        return summarize(blueprints.as_written(self._loaded()))

    @staticmethod
    def discover_blueprints(directory: str | os.PathLike[str] = ".") -> list[Path]:
        """The files at any depth that have `agents` and `workflows`. Hidden folders are passed over."""
        found = []
        for folder, inner, names in os.walk(directory):
            inner[:] = [name for name in inner if not name.startswith(".") and name != "node_modules"]
            found += [
                path
                for name in names
                if name.endswith(_SUFFIXES) and _is_blueprint(path := Path(folder, name))
            ]
        return sorted(found)

    def _loaded(self) -> BlueprintSpec:
        if self.spec is None:
            raise ConfigError("No blueprint is loaded. Call load(path) first.")
        return self.spec


def _is_blueprint(path: Path) -> bool:
    from stretto_studio.services.definitions.texts import read

    try:
        fits = path.is_file() and path.stat().st_size <= blueprints.LoadLimits().max_bytes
        return fits and {"agents", "workflows"} <= read(path.read_text("utf-8-sig")).keys()
    except (OSError, UnicodeError, ConfigError):
        return False
