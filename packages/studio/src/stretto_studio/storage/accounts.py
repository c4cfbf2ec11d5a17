"""The tables of projects, people and their sessions."""

from __future__ import annotations

import sqlalchemy as sa

from stretto_studio.storage.columns import Text, created_column, id_column, metadata, project_column

#: The project of runs that belong to no other.
DEFAULT_PROJECT = "default"

projects = sa.Table(
    "projects",
    metadata,
    id_column(),
    sa.Column("name", Text, nullable=False),
    sa.Column("description", Text, nullable=False, default=""),
    #: The blueprint that it mirrors, if it was named on the command line.
    sa.Column("file", Text, unique=True),
    created_column(),
)

users = sa.Table(
    "users",
    metadata,
    id_column(),
    sa.Column("email", Text, nullable=False, unique=True),
    sa.Column("name", Text, nullable=False),
    sa.Column("admin", sa.Boolean, nullable=False),
    sa.Column("password_hash", Text),
    #: The issuer and the subject, once they have signed in with OpenID Connect.
    sa.Column("identity", Text, unique=True),
    created_column(),
)

members = sa.Table(
    "members",
    metadata,
    project_column(primary_key=True),
    sa.Column("user_id", Text, sa.ForeignKey("users.id", ondelete="CASCADE"), primary_key=True, index=True),
    sa.Column("role", Text, nullable=False),
    created_column(),
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("token_hash", Text, primary_key=True),
    sa.Column("user_id", Text, sa.ForeignKey("users.id", ondelete="CASCADE"), index=True),
    sa.Column("key_id", Text),
    #: A ticket works once, to get a session.
    sa.Column("ticket", sa.Boolean, nullable=False),
    sa.Column("expires", sa.Double, nullable=False, index=True),
)

sign_in_attempts = sa.Table(
    "sign_in_attempts",
    metadata,
    #: A hash of the account or the address that is counted.
    sa.Column("subject", Text, primary_key=True),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("expires", sa.Double, nullable=False, index=True),
)
