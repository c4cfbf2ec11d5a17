"""The outbox: work that is committed, and not yet finished or handed to Temporal."""

from __future__ import annotations

import sqlalchemy as sa

from stretto_studio.storage.columns import Text, created_column, metadata

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("kind", Text, nullable=False),
    sa.Column("subject_id", Text, nullable=False),
    sa.Column("taken", sa.Boolean, nullable=False, default=False),
    created_column(),
    sa.Index(None, "taken", "seq"),
    sqlite_autoincrement=True,
)
