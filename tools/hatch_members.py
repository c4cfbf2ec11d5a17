"""Build hook that makes the root project depend on every package in the workspace."""

import os
import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class MembersHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        # A checkout points at its own folders, so that pip finds siblings that no index has.
        release = os.environ.get("STRETTO_RELEASE") == "1"
        dependencies = []
        for path in sorted(Path(self.root).glob("packages/*/pyproject.toml")):
            project = tomllib.loads(path.read_text(encoding="utf-8"))["project"]
            source = f"~={project['version']}" if release else f" @ {path.parent.as_uri()}"
            dependencies.append(project["name"] + source)
        metadata["dependencies"] = dependencies
