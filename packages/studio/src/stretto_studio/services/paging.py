"""Lists that cost the same at any depth."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel, Field

from stretto_protocols import ConfigError
from stretto_studio.services.models import Output

T = TypeVar("T")


class Paging(BaseModel, frozen=True):
    cursor: str | None = Field(default=None, max_length=1_000)
    limit: int = Field(default=50, ge=1, le=1_000)


FIRST_PAGE = Paging()


class Page(Output, Generic[T]):
    items: list[T]
    #: The `cursor` of the next page, if there is one.
    next: str | None = None


def paginate(
    connection: sa.Connection,
    query: sa.Select[Any],
    order: Sequence[sa.Column[Any]],
    paging: Paging,
    convert: Callable[[sa.Row[Any]], T],
    *,
    descending: bool = True,
) -> Page[T]:
    """`order` names selected columns that are never null, and together unique."""
    if paging.cursor:
        key, last = sa.tuple_(*order), _position(paging.cursor, order)
        query = query.where(key < last if descending else key > last)
    query = query.order_by(*(column.desc() if descending else column for column in order))
    rows = connection.execute(query.limit(paging.limit + 1)).all()
    cursor = None
    if len(rows) > paging.limit:
        rows = rows[:-1]
        position = json.dumps([rows[-1]._mapping[column] for column in order])
        cursor = base64.urlsafe_b64encode(position.encode()).decode()
    return Page(items=[convert(row) for row in rows], next=cursor)


def everything(fetch: Callable[[Paging], Page[T]]) -> Iterator[T]:
    page = fetch(Paging(limit=1_000))
    yield from page.items
    while page.next:
        page = fetch(Paging(cursor=page.next, limit=1_000))
        yield from page.items


def _position(cursor: str, order: Sequence[sa.Column[Any]]) -> tuple[Any, ...]:
    try:
        values = json.loads(base64.urlsafe_b64decode(cursor))
        kinds = [getattr(column.type, "impl", column.type).python_type for column in order]
        position = tuple(kind(value) for kind, value in zip(kinds, values, strict=True))
        if all(abs(value) < 2**31 for value in position if isinstance(value, int)):
            return position
    except (ValueError, TypeError, OverflowError, RecursionError):
        pass
    raise ConfigError("The cursor is not one that this list gave. Use the `next` of its last page.")
