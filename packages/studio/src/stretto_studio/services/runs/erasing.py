"""Erases a deleted project's runs and conversations from the journal."""

from __future__ import annotations

from typing import TYPE_CHECKING

import sqlalchemy as sa

from stretto_studio.services.errors import ConflictError
from stretto_studio.services.runs.index import Index
from stretto_studio.services.runs.requests import scoped
from stretto_studio.storage.runs import erasures, runs, threads

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

_AT_ONCE = 500


class Erasing:
    def __init__(self, studio: Studio, index: Index) -> None:
        self._database, self._journal, self._index = studio.database, studio.journal, index

    def prepare(self, connection: sa.Connection, project_id: str) -> None:
        """Refuse, or note what there is to erase. No run can be queued until the project is gone."""
        with self._index.within(connection) as change:
            while self._index.mirror_next(change):
                pass
        ours = sa.select(runs.c.id).filter_by(project_id=project_id)
        if busy := connection.scalar(ours.where(runs.c.status.in_(["queued", "running"])).limit(1)):
            raise ConflictError(f"The project has runs under way, such as {busy}. Cancel them first.")
        mode = sa.case((threads.c.simulated, "simulated"), else_="real")
        for found in (
            sa.select(runs.c.project_id, sa.literal("run"), runs.c.id),
            sa.select(threads.c.project_id, mode, threads.c.name),
        ):
            names = erasures.c.keys()
            connection.execute(erasures.insert().from_select(names, found.filter_by(project_id=project_id)))

    def erase(self, project_id: str) -> None:
        for kind in ("run", "real", "simulated"):
            noted = (erasures.c.project_id == project_id, erasures.c.kind == kind)
            while True:
                with self._database.read() as connection:
                    names = connection.scalars(sa.select(erasures.c.name).where(*noted).limit(_AT_ONCE)).all()
                if not names:
                    break
                if kind == "run":
                    self._journal.delete(names, compact=False)
                else:
                    lines = [scoped(project_id, kind == "simulated", name) or "" for name in names]
                    self._journal.delete(thread=lines, compact=False)
                with self._database.write() as connection:
                    connection.execute(erasures.delete().where(*noted, erasures.c.name.in_(names)))
