"""Step values as JSON, decoded by their declared type."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from stretto_protocols.errors import ConfigError


class Codec(NamedTuple):
    """Turns a value into plain JSON data, and back."""

    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


PLAIN = Codec(lambda value: value, lambda data: data)

_PLAIN_TYPES = (None, type(None), Any, object, str, int, float, bool, list, dict)


def codec_for(annotation: Any) -> Codec:
    """The codec for a declared type: plain JSON, a class with `to_dict` and `from_dict`, or pydantic's."""
    if annotation in _PLAIN_TYPES:
        return PLAIN
    if hasattr(annotation, "to_dict") and hasattr(annotation, "from_dict"):
        return Codec(annotation.to_dict, annotation.from_dict)
    return _pydantic_codec(annotation)


@lru_cache(maxsize=1024)
def _pydantic_codec(annotation: Any) -> Codec:
    try:
        from pydantic import PydanticUserError, TypeAdapter
    except ImportError:
        raise ConfigError(f"Recording a value of type {annotation} needs pydantic; install it.") from None
    try:
        adapter = TypeAdapter(annotation)
    except PydanticUserError as error:
        raise ConfigError(
            f"A {annotation} cannot be journaled. Return JSON data, a dataclass or a pydantic model."
        ) from error
    return Codec(
        lambda value: adapter.dump_python(value, mode="json", by_alias=True, round_trip=True),
        lambda data: adapter.validate_json(dumps(data)),
    )


def return_type(function: Callable[..., Any]) -> Any:
    """The declared return type, or `Any` if there is none that can be resolved."""
    owner = getattr(function, "__self__", None)
    while inner := getattr(function, "func", None) or getattr(function, "__wrapped__", None):
        function = inner
    annotation = getattr(function, "__annotations__", {}).get("return", Any)
    if isinstance(annotation, str):
        try:
            # The same evaluation as typing.get_type_hints, which would also need every parameter's type.
            annotation = eval(annotation, getattr(function, "__globals__", {}))
        except NameError:
            return Any
    if getattr(annotation, "_name", None) == "Self" and owner is not None:
        return owner if isinstance(owner, type) else type(owner)
    return annotation


def _describe(value: Any) -> Any:
    """A stable stand-in for an input that is not JSON. It is hashed or shown, never decoded."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if hasattr(value, "__dataclass_fields__"):
        return {key: getattr(value, key) for key in value.__dataclass_fields__}
    if hasattr(value, "items"):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=canonical)
    text = str(value)
    # A default repr holds a memory address, which differs in the process that resumes.
    return type(value).__qualname__ if " at 0x" in text else text


dumps: Callable[[Any], str] = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
loads = json.loads

_described = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_describe).encode


def describe(value: Any) -> str:
    """JSON for people to read: any value is accepted."""
    try:
        return _described(value)
    except TypeError:
        return _described(_with_text_keys(value))


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _with_text_keys(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_text_keys(item) for item in value]
    return (
        value if value is None or isinstance(value, str | int | float) else _with_text_keys(_describe(value))
    )


_sorted = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), default=_describe, sort_keys=True
).encode


def canonical(value: Any) -> str:
    """Equal values give equal text, whatever the order of their keys."""
    try:
        return _sorted(value)
    except TypeError:  # keys of mixed types have no order
        return repr(value)


def new_hasher(size: int = 12) -> Any:
    from hashlib import blake2b

    return blake2b(digest_size=size)


def digest(text: str, size: int = 12) -> str:
    hasher = new_hasher(size)
    hasher.update(text.encode("utf-8", "surrogatepass"))
    return str(hasher.hexdigest())
