"""The files named on the command line, each mirrored in a project of its own."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

import stretto_blueprint as blueprints
from stretto_protocols import ConfigError, encoding_of
from stretto_studio.services.definitions import texts
from stretto_studio.services.definitions.documents import entries_of
from stretto_studio.services.definitions.trust import issues_in, issues_of
from stretto_studio.services.definitions.versions import Publisher
from stretto_studio.services.definitions.workspace import Workspace
from stretto_studio.storage.accounts import projects
from stretto_studio.storage.columns import new_id, storable
from stretto_studio.storage.definitions import drafts

if TYPE_CHECKING:
    from stretto_blueprint import BlueprintSpec
    from stretto_studio.studio import Studio

logger = logging.getLogger("stretto")

#: Some file systems, such as a container's mounts, tell of no change.
_RECHECK_MS = 2_000


class ServedFiles:
    def __init__(self, studio: Studio) -> None:
        self._studio = studio
        self.projects: dict[Path, str] = {}
        #: The last good blueprint of each.
        self.specs: dict[Path, BlueprintSpec] = {}
        #: Each is given a changed file before it is accepted, and may refuse it with a `ConfigError`.
        self.on_change: list[Callable[[Path, BlueprintSpec], None]] = []
        self._seen: dict[Path, bytes | None] = {}

    def open(self) -> None:
        """A file that is broken at the start stops the start."""
        for file in self._studio.files:
            self._seen[file] = _content(file)
            self._load(file)
        if self.projects:
            self._studio.chores.append(self._watch)

    def reload(self) -> None:
        """Take in each file that has changed. A broken one leaves its last good version running."""
        for file in self.projects:
            if (content := _content(file)) != self._seen[file]:
                try:
                    self._load(file, content)
                    logger.info("Reloaded %s.", file.name)
                except ConfigError as error:
                    logger.warning("%s stays as it was before this edit. %s", file.name, error)
                    self._report(file, error)
                self._seen[file] = content

    async def _watch(self) -> None:
        from watchfiles import awatch

        logging.getLogger("watchfiles").setLevel(logging.WARNING)
        names = {file.name for file in self.projects}
        await asyncio.to_thread(self.reload)
        # Their folders, since many editors save by renaming another file over the old one.
        async for _ in awatch(
            *{file.parent for file in self.projects},
            watch_filter=lambda _, path: os.path.basename(path) in names,
            recursive=False,
            rust_timeout=_RECHECK_MS,
            yield_on_timeout=True,
        ):
            await asyncio.to_thread(self.reload)

    def _load(self, file: Path, content: bytes | None = None) -> None:
        spec = blueprints.load_blueprint(file, allow_unset=True)
        content = content or self._seen[file] or b""
        if _content(file) != content:
            raise ConfigError(f"{file.name} changed while it was being read.")
        text = content.decode(encoding_of(content, "utf-8-sig"))
        for accept in self.on_change:
            accept(file, spec)
        about = {
            "name": storable(spec.metadata.name)[:100],
            "description": storable(spec.metadata.description),
        }
        with self._studio.database.write() as connection:
            insert = self._studio.database.upsert(projects).values(id=new_id("prj"), file=str(file), **about)
            upsert = insert.on_conflict_do_update(index_elements=[projects.c.file], set_=about)
            project_id = connection.execute(upsert.returning(projects.c.id)).scalar_one()
            space = Workspace(self._studio, connection, project_id, lock=True)
            note = f"{file.name} {'changed' if space.text else 'was first served'}."
            space.text = text
            space.store(entries_of(texts.read(text)), issues=[])
            Publisher(space, blueprints.as_written(spec), "operator", note).everything(text)
        self.projects[file], self.specs[file] = project_id, spec

    def _report(self, file: Path, error: ConfigError) -> None:
        issues = [each.model_dump() for each in issues_of(issues_in(error))]
        with self._studio.database.write() as connection:
            mine = drafts.c.project_id == self.projects[file]
            connection.execute(sa.update(drafts).where(mine).values(issues=issues))


def _content(file: Path) -> bytes | None:
    try:
        with file.open("rb") as opened:
            return opened.read(blueprints.LoadLimits().max_bytes + 1)
    except OSError:
        return None
