"""Failures as JSON, so that a replay takes the same `except` branch as the first run did."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stretto_protocols.codec import dumps

_MARK = "_stretto_replayed"
_RUN_DETAILS = ("run_id", "usage", "partial")


def was_replayed(error: BaseException) -> bool:
    """Whether a failure came from the record. Retry loops use it to skip their back-off."""
    return _MARK in vars(error)


def replay_of(error: Exception) -> Exception:
    """A marked copy of a failure that was kept in memory. The original may be raised again for real."""
    try:
        return _bare(type(error), error.args, vars(error))
    except TypeError:
        return error


def _bare(kind: type[Exception], args: Sequence[Any], attributes: dict[str, Any]) -> Exception:
    """A marked instance, made without running the class's constructor."""
    builtin = next(parent for parent in kind.__mro__ if parent.__module__ == "builtins")
    error: Exception = builtin.__new__(kind)  # type: ignore[call-overload]
    error.args = tuple(args)
    vars(error).update(attributes, **{_MARK: True})
    return error


def encode_failure(error: BaseException) -> dict[str, Any]:
    kinds = [kind for kind in type(error).__mro__ if issubclass(kind, Exception) and _MARK not in vars(kind)]
    attributes = {
        key: value
        for key, value in vars(error).items()
        if not key.startswith("_") and key not in _RUN_DETAILS and _is_json(value)
    }
    return {
        "types": [_label(kind) for kind in kinds],
        "message": str(error),
        "args": error.args if _is_json(error.args) else [str(error)],
        "attributes": attributes,
    }


def decode_failure(data: dict[str, Any], replayed: bool = True) -> Exception:
    """A stand-in that the same handlers catch. Unless `replayed`, they take it for a new failure.

    The stored names only choose among exception classes that this process has already defined.
    Nothing is imported, and no constructor of theirs runs.
    """
    known: dict[str, type[Exception]] = {}
    unseen = [Exception]
    while unseen:
        kind = unseen.pop()
        known[_label(kind)] = kind
        unseen += [child for child in kind.__subclasses__() if _MARK not in vars(child)]
    for label in data["types"]:
        if (base := known.get(label)) is None:
            continue
        try:
            namespace = {"__str__": lambda self: data["message"], "__module__": base.__module__, _MARK: True}
            error = _bare(type(base.__name__, (base,), namespace), data["args"], data["attributes"])
        except TypeError:  # a final class, or one that cannot exist without its own arguments
            continue
        if not replayed:
            del vars(error)[_MARK]
        return error
    return Exception(data["message"])


def _label(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _is_json(value: Any) -> bool:
    try:
        dumps(value)
    except (TypeError, ValueError):
        return False
    return True
