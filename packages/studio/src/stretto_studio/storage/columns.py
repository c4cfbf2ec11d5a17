"""What all tables are made of. Times are seconds since 1970."""

from __future__ import annotations

import re
import secrets
from time import time
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DontWrapMixin

from stretto_protocols import ConfigError

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class UnstorableTextError(ConfigError, DontWrapMixin):
    pass


class Text(sa.TypeDecorator[str]):
    """Text that both databases can hold. What may have any character in it belongs in a `JSON` column."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        if value is not None and _UNSTORABLE.search(value):
            raise UnstorableTextError("A name or an id holds a NUL character or half a surrogate pair.")
        return value


def storable(text: str) -> str:
    """For text that a run made, which cannot be refused."""
    return _UNSTORABLE.sub("\ufffd", text)


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(8)}"


def id_column() -> sa.Column[Any]:
    return sa.Column("id", Text, primary_key=True)


def project_column(**options: Any) -> sa.Column[Any]:
    """Rows go with their project."""
    return sa.Column(
        "project_id", Text, sa.ForeignKey("projects.id", ondelete="CASCADE"), nullable=False, **options
    )


def created_column() -> sa.Column[Any]:
    return sa.Column("created", sa.Double, nullable=False, default=time)
