"""What is pinned stays."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from stretto_studio.services.errors import ConflictError
from stretto_studio.storage.measuring import measurement_pins, measurements


def require_unpinned(connection: sa.Connection, pin: sa.Column[Any], versions: sa.Select[Any]) -> None:
    """`pin` is a column of `measurement_pins`, and `versions` selects the ids that are about to go."""
    query = sa.select(measurements.c.kind, measurements.c.name, measurements.c.id).join(measurement_pins)
    if user := connection.execute(query.where(pin.in_(versions)).limit(1)).first():
        raise ConflictError(f"The {user.kind} '{user.name}' ({user.id}) pins this. Delete that first.")
