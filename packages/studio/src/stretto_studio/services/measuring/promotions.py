"""Making a winner its workflow's current version."""

from __future__ import annotations

import io
from collections.abc import Mapping
from time import time
from typing import Any, ClassVar

import sqlalchemy as sa

import stretto_optimization as library
from stretto_optimization.specs import Spec
from stretto_studio.services.access import Caller
from stretto_studio.services.errors import ConflictError
from stretto_studio.services.measuring.downloads import download
from stretto_studio.services.measuring.models.work import (
    Download,
    NewPromotion,
    Promotion,
    PromotionGate,
    ReportFormat,
)
from stretto_studio.services.measuring.work import Detail, Listed, R, WorkService
from stretto_studio.storage.accounts import projects
from stretto_studio.storage.definitions import workflows

_SERVED = (
    "This project mirrors a file, which the server never rewrites. Download the winner's YAML and put its "
    "changes into the file; or run `stretto optimize` or `stretto experiment` on the file, and then "
    "`stretto promote`."
)


class PromotingService(WorkService[R, Listed, Detail]):
    """Work that can have a winner."""

    #: The library's record of it.
    RECORD: ClassVar[type[library.Experiment] | type[library.Session]]

    def promote(self, caller: Caller, id: str, new: NewPromotion) -> Promotion:
        record = self._record(known := self.row(caller, id))
        baseline = self._studio.definitions.pinned(known.pins["workflow"]["version_id"])
        with self._changing(caller, id) as (connection, row, values):
            winner, forced = self._winner(connection, row, record, new.force)
            assert record is not None
            note = " ".join(filter(None, [new.note, f"From the {self.KIND} {id}: {record['conclusion']}"]))
            promoted = self._studio.definitions.promote(connection, caller, baseline, winner, note)
            values["promotion"] = {
                "workflow_id": baseline.workflow_id,
                "from_version": baseline.number,
                "to_version": promoted.number,
                "evidence": record["conclusion"],
                "by": caller.name,
                "note": new.note,
                "forced": forced,
                "time": time(),
            }
        return Promotion.model_validate(values["promotion"])

    def export(self, caller: Caller, id: str, format: ReportFormat, content: bool) -> Download:
        if (record := self._record(self.row(caller, id))) is None:
            raise ConflictError(f"The {self.KIND} has not begun, so there is no report.")
        return download(id, format, library.report(self.RECORD.from_dict(record), format, redact=not content))

    def _record(self, row: sa.Row[Any]) -> dict[str, Any] | None:
        return self.store_of(row).get(self.RECORD.KIND, row.id)

    def _gate(self, row: sa.Row[Any], record: Mapping[str, Any] | None) -> PromotionGate:
        with self._database.read() as connection:
            try:
                forced = self._winner(connection, row, record, force=True)[1]
            except ConflictError as refusal:
                return PromotionGate(allowed=False, forceable=False, reason=str(refusal))
        reason = "The held-out cases did not confirm it, so promoting it takes force." if forced else ""
        return PromotionGate(allowed=not forced, forceable=True, reason=reason)

    def _winner(
        self, connection: sa.Connection, row: sa.Row[Any], record: Mapping[str, Any] | None, force: bool
    ) -> tuple[Spec, bool]:
        if row.promotion:
            raise ConflictError(f"It was promoted already, as version {row.promotion['to_version']}.")
        if record is None or row.status != "completed":
            raise ConflictError(f"The {self.KIND} has not finished.")
        if row.simulated:
            raise ConflictError("It was simulated, so it is no evidence. Measure with real models.")
        try:
            found = library.promotable(record, force)
        except library.PromotionError as refusal:
            message = str(refusal).replace(f"'{record['id']}'", f"The {self.KIND}")
            raise ConflictError(message.replace(" (--force)", "")) from None
        if connection.scalar(sa.select(projects.c.file).filter_by(id=row.project_id)):
            raise ConflictError(_SERVED)
        current = connection.scalar(sa.select(workflows.c.version).filter_by(id=row.workflow_id))
        if current is None or current != row.pins["workflow"]["version"]:
            raise ConflictError("Its baseline is not the workflow's current version. Measure that one.")
        return found


def as_yaml(spec: Spec) -> str:
    from ruamel.yaml import YAML
    from ruamel.yaml.scalarstring import walk_tree

    walk_tree(spec := library.mutate(spec, []))  # prompts as blocks
    YAML().dump(spec, text := io.StringIO())
    return text.getvalue()
