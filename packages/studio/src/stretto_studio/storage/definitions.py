"""The tables of drafts, agents, workflows and their versions."""

from __future__ import annotations

from time import time
from typing import Any

import sqlalchemy as sa

from stretto_studio.storage.columns import Text, created_column, id_column, metadata, project_column

#: A project's drafts are one blueprint. Every change to its definitions locks this row.
drafts = sa.Table(
    "drafts",
    metadata,
    project_column(primary_key=True),
    sa.Column("data", sa.JSON, nullable=False),
    #: The YAML that it was imported from, for its comments. `data` is what counts.
    sa.Column("text", sa.JSON, nullable=False),
    #: What it may use of served files, each as [the file's project, section, name].
    sa.Column("grants", sa.JSON, nullable=False),
    #: Why the served file, as it now is, cannot be used.
    sa.Column("issues", sa.JSON, nullable=False),
)


def _named(table: str, *columns: sa.Column[Any]) -> sa.Table:
    return sa.Table(
        table,
        metadata,
        id_column(),
        project_column(),
        sa.Column("name", Text, nullable=False),
        #: The number of the current version.
        sa.Column("version", sa.Integer),
        #: A digest of the draft as it was then, to tell whether it has changed since.
        sa.Column("published", Text),
        #: Its served file no longer has it. Its versions stay, for the runs that pin them.
        sa.Column("removed", sa.Boolean, nullable=False, default=False),
        *columns,
        created_column(),
        sa.Column("updated", sa.Double, nullable=False, default=time),
        sa.UniqueConstraint("project_id", "name"),
    )


def _versions(owner: str, *columns: sa.Column[Any]) -> sa.Table:
    return sa.Table(
        f"{owner}_versions",
        metadata,
        id_column(),
        project_column(index=True),
        sa.Column(f"{owner}_id", Text, sa.ForeignKey(f"{owner}s.id", ondelete="CASCADE"), nullable=False),
        #: Null for the snapshot of a draft, until that content is published.
        sa.Column("number", sa.Integer),
        sa.Column("hash", Text, nullable=False),
        *columns,
        sa.Column("created_by", Text, nullable=False),
        sa.Column("note", Text, nullable=False),
        created_column(),
        sa.UniqueConstraint(f"{owner}_id", "number"),
        sa.UniqueConstraint(f"{owner}_id", "hash"),
    )


agents = _named("agents")
agent_versions = _versions("agent", sa.Column("definition", sa.JSON, nullable=False))

workflows = _named(
    "workflows",
    #: The YAML of its draft as it was last saved, and the entries that this defines.
    sa.Column("text", sa.JSON, nullable=False, default=""),
    sa.Column("entries", sa.JSON, nullable=False, default=list),
    sa.Column("layout", sa.JSON, nullable=False, default=dict),
)
workflow_versions = _versions(
    "workflow",
    #: The workflow's name in `blueprint`, which a later renaming leaves as it is.
    sa.Column("name", Text, nullable=False),
    sa.Column("blueprint", sa.JSON, nullable=False),
    sa.Column("text", sa.JSON, nullable=False),
    sa.Column("layout", sa.JSON, nullable=False),
    sa.Column("agent_versions", sa.JSON, nullable=False),
)

agent_pins = sa.Table(
    "agent_pins",
    metadata,
    sa.Column(
        "version_id", Text, sa.ForeignKey("workflow_versions.id", ondelete="CASCADE"), primary_key=True
    ),
    sa.Column(
        "agent_version_id",
        Text,
        sa.ForeignKey("agent_versions.id", ondelete="CASCADE"),
        primary_key=True,
        index=True,
    ),
)
