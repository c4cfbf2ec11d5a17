"""The queue and the index of runs. The journal is their record; most of this is mirrored from it."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from stretto_studio.storage.columns import Text, created_column, id_column, metadata, project_column

ACTIVE = ("queued", "running", "waiting")


def _count(name: str) -> sa.Column[Any]:
    return sa.Column(name, sa.BigInteger, nullable=False, default=0)


def _amounts() -> list[sa.Column[Any]]:
    counts = [_count(name) for name in ("calls", "input_tokens", "output_tokens", "unpriced_calls")]
    return [*counts, sa.Column("cost", sa.Double, nullable=False, default=0.0)]


def _run_column() -> sa.Column[Any]:
    return sa.Column("run_id", Text, sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


#: One row. Each change to these tables locks it first, so that revisions commit in order.
run_feed = sa.Table(
    "run_feed", metadata, sa.Column("id", sa.Integer, primary_key=True), _count("cursor"), _count("revision")
)

runs = sa.Table(
    "runs",
    metadata,
    id_column(),
    project_column(),
    #: The list that shows it: its project's id, or that and its evaluation's.
    sa.Column("shelf", Text, nullable=False),
    sa.Column("evaluation_id", Text),
    sa.Column("workflow", Text, nullable=False),
    sa.Column("workflow_id", Text),
    sa.Column("version_id", Text, sa.ForeignKey("workflow_versions.id")),
    sa.Column("version", sa.Integer),
    sa.Column("source", Text, nullable=False),
    sa.Column("simulated", sa.Boolean, nullable=False),
    sa.Column("title", Text, nullable=False),
    #: The title in lower case, as bytes, which both databases sort alike.
    sa.Column("search", sa.LargeBinary, nullable=False),
    sa.Column("thread", Text),
    #: The journal's name of the thread that it takes turns on, and the revision at which it joined.
    sa.Column("line", Text),
    sa.Column("turn", sa.BigInteger),
    sa.Column("fork_of", Text),
    sa.Column("retry_of", Text),
    #: For a retry, the run that was tried first.
    sa.Column("origin", Text),
    sa.Column("created_by", Text),
    sa.Column("key_id", Text),
    sa.Column("idempotency_key", Text),
    sa.Column("status", Text, nullable=False),
    #: Whether a job answers for it, so that it goes on when its executor dies.
    sa.Column("managed", sa.Boolean, nullable=False, default=False),
    sa.Column("cancelling", sa.Boolean, nullable=False, default=False),
    #: The `updated` of the journal's record as last mirrored, and of one that was told to resume.
    sa.Column("mirrored", sa.Double),
    sa.Column("resumes", sa.Double),
    #: Why it failed before the journal had it.
    sa.Column("error", Text),
    #: The `seq` up to which its steps are in the sums.
    _count("counted"),
    _count("step_count"),
    *_amounts(),
    _count("revision"),
    created_column(),
    sa.Column("started", sa.Double),
    sa.Column("ended", sa.Double),
    sa.Index(None, "shelf", "created", "id"),
    *(
        sa.Index(None, "shelf", column, "created", "id")
        for column in ("status", "workflow", "source", "simulated")
    ),
    *(
        sa.Index(None, column, "shelf", "created", "id", **_where(f"{column} IS NOT NULL"))
        for column in ("workflow_id", "version_id", "thread")
    ),
    *(
        sa.Index(None, column, **_where(f"{column} IS NOT NULL"))
        for column in ("fork_of", "retry_of", "origin")
    ),
    sa.Index(None, "shelf", "search"),
    sa.Index(None, "revision"),
    sa.Index(None, "project_id", "revision"),
    sa.Index(None, "line", "ended", "turn", **_where("line IS NOT NULL")),
    sa.Index(None, "status", "id"),
    sa.Index("ix_runs_cancelling", "id", **_where("cancelling")),
    sa.Index(None, "project_id", "idempotency_key", unique=True, **_where("idempotency_key IS NOT NULL")),
)

#: What the server was asked to do, after the input guards. It is apart, so that lists read short rows.
run_requests = sa.Table("run_requests", metadata, _run_column(), sa.Column("data", sa.JSON, nullable=False))

run_agents = sa.Table(
    "run_agents",
    metadata,
    _run_column(),
    sa.Column("agent", Text, primary_key=True),
    sa.Column("shelf", Text, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
    sa.Index(None, "shelf", "agent", "created", "run_id"),
)

run_questions = sa.Table(
    "run_questions",
    metadata,
    _run_column(),
    sa.Column("id", Text, primary_key=True),
    sa.Column("project_id", Text, nullable=False),
    #: `open`; `answered`, until the journal has the answer; then `closed`. An evaluation's have no row.
    sa.Column("state", Text, nullable=False),
    sa.Column("question", sa.JSON, nullable=False),
    sa.Column("asked", sa.Double, nullable=False),
    sa.Column("answer", sa.JSON),
    sa.Column("decision", Text),
    sa.Column("answered_by", Text),
    sa.Column("answered", sa.Double),
    sa.Index(None, "state", "asked", "run_id", "id"),
    sa.Index(None, "project_id", "state", "asked", "run_id", "id"),
)

#: Until `watched`, a run's executor shares what it is doing.
run_signals = sa.Table(
    "run_signals",
    metadata,
    _run_column(),
    sa.Column("watched", sa.Double, nullable=False, index=True),
    sa.Column("progress", sa.JSON),
)

#: The runs and threads of deleted projects, until the journal has erased them too.
erasures = sa.Table(
    "erasures",
    metadata,
    sa.Column("project_id", Text, primary_key=True),
    sa.Column("kind", Text, primary_key=True),
    sa.Column("name", Text, primary_key=True),
)

threads = sa.Table(
    "threads",
    metadata,
    project_column(primary_key=True),
    sa.Column("simulated", sa.Boolean, primary_key=True),
    sa.Column("name", Text, primary_key=True),
    #: Its first and its latest run.
    sa.Column("title", Text),
    sa.Column("run_id", Text, nullable=False),
    sa.Column("workflow", Text, nullable=False),
    sa.Column("workflow_id", Text),
    sa.Column("updated", sa.Double, nullable=False),
    sa.Index(None, "project_id", "updated", "run_id"),
)

#: Sums for each hour and for each day, which outlast their runs.
spend = sa.Table(
    "spend",
    metadata,
    project_column(primary_key=True),
    sa.Column("seconds", sa.Integer, primary_key=True),
    sa.Column("start", sa.BigInteger, primary_key=True),
    *(sa.Column(name, Text, primary_key=True) for name in ("workflow", "agent", "model")),
    *_amounts(),
    sa.Index(None, "seconds", "start"),
)
