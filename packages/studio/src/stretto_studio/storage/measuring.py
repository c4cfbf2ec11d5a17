"""The tables of datasets, evaluators and the work that is measured with them."""

from __future__ import annotations

from time import time
from typing import Any

import sqlalchemy as sa

from stretto_studio.storage.columns import Text, created_column, id_column, metadata, project_column

#: The `version` of the cases that are being edited.
WORKING_SET = 0


def _part_of(table: str, name: str, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, Text, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False, **options)


def _pin(table: str, name: str, **options: Any) -> sa.Column[Any]:
    """Checked at the commit, so that a project can go with both what pins and what is pinned."""
    key = sa.ForeignKey(f"{table}.id", deferrable=True, initially="DEFERRED")
    return sa.Column(name, Text, key, index=True, **options)


def _named(table: str, *columns: sa.Column[Any]) -> sa.Table:
    return sa.Table(
        table,
        metadata,
        id_column(),
        project_column(),
        sa.Column("name", Text, nullable=False),
        sa.Column("description", Text, nullable=False),
        *columns,
        #: The built-in bundle that it came from.
        sa.Column("bundle", Text),
        created_column(),
        sa.Column("updated", sa.Double, nullable=False, default=time),
        sa.Index(None, "project_id", "created", "id"),
    )


def _versions(table: str, owner: str, *columns: sa.schema.SchemaItem) -> sa.Table:
    return sa.Table(
        table,
        metadata,
        id_column(),
        _part_of(f"{owner}s", f"{owner}_id"),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("hash", Text, nullable=False),
        *columns,
        sa.Column("created_by", Text, nullable=False),
        created_column(),
        sa.UniqueConstraint(f"{owner}_id", "number"),
    )


datasets = _named(
    "datasets",
    sa.Column("cases", sa.Integer, nullable=False, default=0),
    sa.Column("last_position", sa.Integer, nullable=False, default=0),
    sa.Column("version", sa.Integer),
    sa.Column("edited", sa.Boolean, nullable=False, default=True),
)
dataset_versions = _versions(
    "dataset_versions",
    "dataset",
    sa.Column("cases", sa.Integer, nullable=False),
    sa.Column("splits", sa.JSON, nullable=False),
    sa.UniqueConstraint("dataset_id", "hash"),
)
dataset_cases = sa.Table(
    "dataset_cases",
    metadata,
    _part_of("datasets", "dataset_id", primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("key", Text, nullable=False),
    #: What a search looks through.
    sa.Column("words", Text, nullable=False),
    sa.Column("data", sa.JSON, nullable=False),
    sa.UniqueConstraint("dataset_id", "version", "key"),
)

evaluators = _named(
    "evaluators",
    sa.Column("kind", Text, nullable=False),
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("config", sa.JSON, nullable=False),
)
evaluator_revisions = _versions(
    "evaluator_revisions", "evaluator", sa.Column("config", sa.JSON, nullable=False)
)

#: Evaluations, experiments and optimizations. Their results are in the optimization library's store.
measurements = sa.Table(
    "measurements",
    metadata,
    id_column(),
    project_column(),
    sa.Column("kind", Text, nullable=False),
    sa.Column("name", Text, nullable=False),
    sa.Column("status", Text, nullable=False),
    sa.Column("reason", Text, nullable=False, default=""),
    #: Counts the times that it was taken up. Only the latest executor may write.
    sa.Column("epoch", sa.Integer, nullable=False, default=0),
    sa.Column("workflow_id", Text, nullable=False),
    sa.Column("dataset_id", Text, nullable=False),
    sa.Column("simulated", sa.Boolean, nullable=False),
    sa.Column("pins", sa.JSON, nullable=False),
    sa.Column("progress", sa.JSON, nullable=False),
    #: What lists show of its result.
    sa.Column("summary", sa.JSON, nullable=False, default=dict),
    sa.Column("promotion", sa.JSON),
    sa.Column("request", sa.JSON, nullable=False),
    #: An experiment's blueprints, or an optimization's hand-built candidates and reviews.
    sa.Column("given", sa.JSON, nullable=False),
    #: The key whose budget covers it.
    sa.Column("key_id", Text),
    sa.Column("created_by", Text, nullable=False),
    created_column(),
    sa.Column("started", sa.Double),
    sa.Column("ended", sa.Double),
    sa.Index(None, "project_id", "kind", "created", "id"),
)
#: Each row holds on to one version or revision.
measurement_pins = sa.Table(
    "measurement_pins",
    metadata,
    _part_of("measurements", "measurement_id", primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    _pin("workflow_versions", "workflow_version_id"),
    _pin("dataset_versions", "dataset_version_id"),
    _pin("evaluator_revisions", "evaluator_revision_id"),
)
#: An index of the results in the store, for paging and filtering.
case_results = sa.Table(
    "case_results",
    metadata,
    #: The measurement's id, or that of one contestant or candidate in it.
    sa.Column("evaluation", Text, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("repeat", sa.Integer, primary_key=True),
    _part_of("measurements", "measurement_id", index=True),
    sa.Column("key", Text, nullable=False),
    sa.Column("status", Text, nullable=False),
    sa.Column("score", sa.Double),
    sa.Index(None, "evaluation", "status", "position", "repeat"),
    sa.Index(None, "evaluation", "key"),
)
