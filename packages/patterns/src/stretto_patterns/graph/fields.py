"""One key of a graph's state: its type, its reducer, and its values as JSON."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from types import UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin, get_type_hints

from typing_extensions import ReadOnly, is_typeddict

from stretto_protocols import PLAIN, Codec, ConfigError, Message, codec_for

Reducer = Callable[[Any, Any], Any]

_JOINS = (operator.add, operator.iadd, operator.concat, operator.iconcat)
_WRAPPERS = (Annotated, Required, NotRequired, ReadOnly)
_EMPTY: dict[Any, Callable[[], Any]] = {
    **{kind: kind for kind in (list, dict, set, tuple, str, int, float)},
    Sequence: list,
    Mapping: dict,
}


class Field:
    def __init__(self, key: str, hint: Any, extras: Sequence[Any] = ()) -> None:
        while get_origin(inner := _without_none(hint)) in _WRAPPERS:
            bare, *more = get_args(inner)
            hint, extras = bare if inner is hint else bare | None, [*more, *extras]
        reducers = [extra for extra in extras if callable(extra) and not isinstance(extra, type)]
        self.key, self.type = key, hint
        self.reducer: Reducer | None = reducers[-1] if reducers else None
        self._constraints = [extra for extra in extras if extra not in reducers]
        #: The type without `| None`.
        self.core = _without_none(hint)
        # 0 would be a wrong start for these, so their first write is taken as it is.
        starts_empty = self.reducer not in (min, max, operator.mul)
        self.empty = _EMPTY.get(get_origin(self.core) or self.core) if starts_empty else None
        self.is_list = self.empty is list
        self.item = next(iter(get_args(self.core)), Any) if self.is_list else Any
        self.is_conversation = self.item is Message or (key == "messages" and self.is_list)
        #: Whether the reducer joins lists, which can be done in place.
        self.appends = self.is_list and self.reducer in _JOINS

    @cached_property
    def write_type(self) -> Any:
        """What a node writes: a reducer of the user's may take another type than it gives."""
        if self.reducer is None or self.reducer in _JOINS:
            return self.type
        declared = _second_parameter(self.reducer)
        if declared not in (Any, list, dict):
            return declared
        return self.type | self.item if self.is_list and self.item is not Any else self.type

    @cached_property
    def codec(self) -> Codec:
        return codec_of(self.type, self.key)

    @cached_property
    def write_codec(self) -> Codec:
        return codec_of(self.write_type, self.key)

    @cached_property
    def validator(self) -> Callable[[Any], Any]:
        return _validator(Annotated[self.type, *self._constraints] if self._constraints else self.type)

    @cached_property
    def write_validator(self) -> Callable[[Any], Any]:
        if self.reducer is None:
            return self.validator
        return _validator(self.type) if self.reducer in _JOINS else lambda value: value


def codec_of(hint: Any, key: str) -> Codec:
    if _is_plain(hint, set()):
        return PLAIN
    try:
        return codec_for(hint)
    except (TypeError, RuntimeError) as error:  # pydantic has no schema for it
        reason = str(error).partition("\n")[0]
        raise ConfigError(
            f"The state key '{key}' has a type that cannot be stored as JSON: {reason}"
        ) from None


def _validator(hint: Any) -> Callable[[Any], Any]:
    from pydantic import ConfigDict, TypeAdapter

    # Inside a tuple, because a type that is itself a model takes no config.
    validate = TypeAdapter(
        tuple[hint], config=ConfigDict(arbitrary_types_allowed=True)
    ).validator.validate_python
    return lambda value: validate((value,))[0]


def _is_plain(hint: Any, seen: set[Any]) -> bool:
    """Whether JSON holds its values as they are."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal:
        return all(type(value) in (str, int, bool, type(None)) for value in arguments)
    if origin in (list, Sequence, Union, UnionType) or (
        origin in (dict, Mapping) and arguments[:1] == (str,)
    ):
        return all(_is_plain(argument, seen) for argument in arguments)
    if is_typeddict(hint):
        return hint in seen or all(_is_plain(inner, seen | {hint}) for inner in get_type_hints(hint).values())
    return hint in (Any, object, str, int, float, bool, type(None), list, dict)


def _without_none(hint: Any) -> Any:
    others = [argument for argument in get_args(hint) if argument is not type(None)]
    return others[0] if get_origin(hint) in (Union, UnionType) and len(others) == 1 else hint


def _second_parameter(reducer: Reducer) -> Any:
    import inspect

    try:
        return get_type_hints(reducer).get([*inspect.signature(reducer).parameters][1], Any)
    except (NameError, TypeError, ValueError, IndexError):
        return Any


def as_message(item: Any) -> Message:
    """A message from what people put in a conversation: text, `(role, text)` or a dict."""
    try:
        if isinstance(item, Message):
            return item
        if isinstance(item, str):
            return Message.user(item)
        return Message.from_dict(item) if isinstance(item, Mapping) else Message(*item)
    except (KeyError, TypeError, ValueError):
        raise ConfigError(f"A conversation holds Messages, text or (role, text), not {item!r:.80}.") from None
