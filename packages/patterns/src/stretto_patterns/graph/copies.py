"""Copies that keep a node's changes to itself, and cost only as much as the node reads."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from stretto_patterns.graph.commands import Overwrite, Writes
from stretto_protocols import Message

IMMUTABLE = frozenset({str, int, float, bool, type(None), bytes, Message})
all_immutable = IMMUTABLE.issuperset

# Up to this length a container is copied outright, which is no slower than setting up a lazy one.
_SHORT = 16


def own(value: Any) -> Any:
    """A deep copy. What cannot be copied, such as a connection, is shared."""
    kind = type(value)
    if kind in IMMUTABLE:
        return value
    if kind is dict or kind is _LazyDict:
        return {key: item if type(item) in IMMUTABLE else own(item) for key, item in dict.items(value)}
    if kind is list and all_immutable(map(type, value)):
        return value.copy()
    if kind is list or kind is _LazyList:
        return [item if type(item) in IMMUTABLE else own(item) for item in list.__iter__(value)]
    if kind is Overwrite:
        return Overwrite(own(value.value))
    if kind is Writes:
        return Writes(own(value.values))
    try:
        return deepcopy(value)
    except TypeError:
        return value


def lend(value: Any) -> Any:
    """As good as a deep copy, but the items of a list or dict are copied when they are first read."""
    kind = type(value)
    if kind is dict:
        if len(value) > _SHORT:
            return _lazy(value)
        for item in value.values():
            if type(item) not in IMMUTABLE:
                return _lazy(value)
        return value.copy()
    if kind is _LazyDict:
        return _lazy(dict.items(value))
    if (kind is list or kind is _LazyList) and len(value) > _SHORT:
        lent = _LazyList(list.copy(value))
        lent._copied = set()
        return lent
    return own(value)


def _lazy(items: Any) -> _LazyDict:
    lent = _LazyDict(items)
    lent._copied = set()
    return lent


def _after_copying(method: Callable[..., Any]) -> Any:
    """A container's method that shows or moves its items, so that they must be copies first."""

    def call(self: _LazyDict | _LazyList, *args: Any, **kwargs: Any) -> Any:
        self._copy_all()
        return method(self, *args, **kwargs)

    return call


class _LazyDict(dict[Any, Any]):
    #: The keys whose values are already the borrower's, or `None` for all.
    _copied: set[Any] | None = None

    def __getitem__(self, key: Any) -> Any:
        value = dict.__getitem__(self, key)
        if type(value) not in IMMUTABLE and self._copied is not None and key not in self._copied:
            self._copied.add(key)
            dict.__setitem__(self, key, value := lend(value))
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._copied is not None:
            self._copied.add(key)
        dict.__setitem__(self, key, value)

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def __iter__(self) -> Iterator[Any]:
        # With its own __iter__, `{**state}`, `dict(state)` and `|` read through __getitem__.
        return dict.__iter__(self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return dict, (dict(self),)

    def _copy_all(self) -> None:
        if self._copied is not None:
            for key in self:
                self[key]
            self._copied = None


class _LazyList(list[Any]):
    #: The positions whose items are already the borrower's, or `None` for all.
    _copied: set[int] | None = None

    def __getitem__(self, index: Any) -> Any:
        if self._copied is None:
            return list.__getitem__(self, index)
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        item = list.__getitem__(self, index)
        if type(item) not in IMMUTABLE and index % len(self) not in self._copied:
            self._copied.add(index % len(self))
            list.__setitem__(self, index, item := own(item))
        return item

    def __radd__(self, other: Any) -> Any:
        self._copy_all()
        return NotImplemented

    def __reduce_ex__(self, protocol: Any) -> Any:
        return list, (list(self),)

    def _copy_all(self) -> None:
        if self._copied is not None:
            if not all_immutable(map(type, list.__iter__(self))):
                for position in range(len(self)):
                    self[position]
            self._copied = None


for _name in ("values", "items", "pop", "popitem", "setdefault", "update", "__ior__"):
    setattr(_LazyDict, _name, _after_copying(getattr(dict, _name)))
for _name in (
    *("__iter__", "__reversed__", "__add__", "__iadd__", "__mul__", "__rmul__", "__imul__", "__setitem__"),
    *("__delitem__", "append", "clear", "copy", "extend", "insert", "pop", "remove", "reverse", "sort"),
):
    setattr(_LazyList, _name, _after_copying(getattr(list, _name)))
