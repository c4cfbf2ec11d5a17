"""What the operator has defined, in --config or in a served file, for uploaded blueprints to use."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

import stretto_blueprint as blueprints
import stretto_studio
from stretto_studio.services.definitions import texts
from stretto_studio.services.definitions.documents import Data, Key, mapping
from stretto_studio.storage.accounts import projects
from stretto_studio.storage.definitions import drafts

if TYPE_CHECKING:
    from stretto_blueprint import BlueprintSpec

#: A served file's project, a section or `variables`, and a name.
Grant = tuple[str, str, str]
#: Stands for a file's project in the grants of the example project.
DEMO, DEMO_FILE = "demo", Path(stretto_studio.__file__).with_name("demo") / "support.yaml"
#: The sections whose text is shown or sent to models anyway.
PUBLIC = ("metadata", "agents", "workflows", "contracts")


def variables_in(text: str) -> list[str]:
    return re.findall(r"(?<!\$)\$\{([A-Z_][A-Z0-9_]*)", text)


@dataclass(frozen=True)
class Offer:
    key: Key
    #: The operator's blueprint, and this entry as it is written there.
    spec: BlueprintSpec
    written: Data
    #: `config`, or the file's name.
    source: str
    project_id: str = ""

    @property
    def entry(self) -> Any:
        """It means the same from any folder."""
        entry, folder = getattr(self.spec, self.key[0])[self.key[1]], self.spec.source.folder or Path()
        if getattr(entry, "python", "").rpartition(":")[0].endswith(".py"):
            return entry.model_copy(update={"python": os.path.join(folder, entry.python)})
        if mcp := getattr(entry, "mcp", None):
            placed = mcp.model_copy(update={"cwd": str(folder / (mcp.cwd or ""))})
            return entry.model_copy(update={"mcp": placed})
        return entry

    def load(self) -> Any:
        """The Python object that it names, if it does."""
        from stretto_blueprint.imports import import_object

        python = getattr(self.entry, "python", "")
        return import_object(python, self.spec.source.folder) if python else None


def offers_in(spec: BlueprintSpec, source: str, project_id: str = "") -> dict[Key, Offer]:
    data = spec.source.root.data() if spec.source.root else {}
    keys = [
        (section, name) for section in ("tools", "guardrails", "providers") for name in getattr(spec, section)
    ]
    found = {key: Offer(key, spec, mapping(data[key[0]][key[1]]), source, project_id) for key in keys}
    for at, text in spec.source.references.written.items():
        for name in variables_in(text) if at[0] in PUBLIC else ():
            found["variables", name] = Offer(("variables", name), spec, {}, source, project_id)
    return found


def offers_of_files(connection: sa.Connection, project_ids: Iterable[str]) -> dict[Grant, Offer]:
    """From the database, so that a worker needs to be told of no file."""
    if not (wanted := set(project_ids)):
        return {}
    query = sa.select(projects.c.id, projects.c.file, drafts.c.text).join(drafts)
    rows: list[Any] = [
        *connection.execute(query.where(projects.c.id.in_(wanted), projects.c.file.is_not(None)))
    ]
    rows += [(DEMO, str(DEMO_FILE), DEMO_FILE.read_text("utf-8"))] if DEMO in wanted else []
    return {(row[0], *key): offer for row in rows for key, offer in _offers_of_file(*row).items()}


@lru_cache(maxsize=64)
def _offers_of_file(project_id: str, file: str, text: str) -> dict[Key, Offer]:
    spec = blueprints.load_blueprint_from_str(
        text,
        "json" if texts.is_json(text) else "yaml",
        folder=Path(file).parent,
        validate=False,
        env=os.environ,
        allow_unset=True,
    )
    return offers_in(spec, Path(file).name, project_id)
