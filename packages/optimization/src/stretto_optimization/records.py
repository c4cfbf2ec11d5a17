"""Dataclasses as versioned JSON."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, ClassVar, Self, get_args, get_origin, get_type_hints

from stretto_optimization.errors import StoreError

VERSION = 1


class Record:
    """A result that can be stored, sent and read back."""

    KIND: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        assert is_dataclass(self)
        return {"format": f"stretto-{self.KIND}", "version": VERSION, **asdict(self)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        record: Self = _read(cls, readable(data, cls.KIND))
        return record


def readable(data: Mapping[str, Any], kind: str) -> Mapping[str, Any]:
    """The data, unless it is of another kind or version."""
    if (data.get("format"), data.get("version")) != (f"stretto-{kind}", VERSION):
        raise StoreError(
            f"This is {data.get('format')} version {data.get('version')}, and this release reads "
            f"stretto-{kind} version {VERSION}."
        )
    return data


_fields = cache(get_type_hints)


def _read(kind: Any, data: Any) -> Any:
    if data is None:
        return None
    if isinstance(kind, type) and is_dataclass(kind):
        hints = _fields(kind)
        names = [name for name in data if name in hints]
        return kind(**{name: _read(hints[name], data[name]) for name in names})
    origin, inner = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return _read(inner[0], data)
    if origin is list:
        return [_read(inner[0], item) for item in data]
    return data


def new_id(prefix: str) -> str:
    return f"{prefix}-{os.urandom(4).hex()}"
