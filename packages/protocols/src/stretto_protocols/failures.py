"""Failures as JSON, so that a replay takes the same `except` branch as the first run did."""

from __future__ import annotations

from collections.abc import Sequence
from json import JSONDecodeError
from typing import Any

from stretto_protocols.codec import describe, dumps, loads
from stretto_protocols.errors import GuardrailError, Halt, OutputError, StrettoError

_MARK = "_stretto_replayed"
_OS_FIELDS = ("errno", "strerror", "filename")
_RUN_DETAILS = ("run_id", "usage", "partial")


def was_replayed(error: BaseException) -> bool:
    """Whether a failure came from the record. Retry loops use it to skip their back-off."""
    return _MARK in vars(error)


def chain_of(error: BaseException) -> list[BaseException]:
    """The error, and each one that it was raised from, during, or as a group of."""
    chain = [error]
    for link in chain:
        members = link.exceptions if isinstance(link, BaseExceptionGroup) else ()
        for cause in (link.__cause__, link.__context__, *members):
            if cause is not None and not any(cause is known for known in chain):
                chain.append(cause)
    return chain


def ungrouped(error: BaseException) -> BaseException:
    """Our error out of a `TaskGroup`'s group, so that no handler takes a stop for a plain failure."""
    if not isinstance(error, BaseExceptionGroup):
        return error
    members = [ungrouped(member) for member in error.exceptions]
    if halt := next((member for member in members if isinstance(member, Halt)), None):
        return halt
    return members[0] if all(isinstance(member, StrettoError) for member in members) else error


def blames_the_answer(error: BaseException) -> bool:
    """Whether trying again is of use only with a new answer from the model."""
    if isinstance(error, GuardrailError):
        return error.stage == "output"
    return isinstance(error, OutputError | JSONDecodeError) or _is_pydantic(type(error))


def _is_pydantic(kind: type) -> bool:
    return hasattr(kind, "from_exception_data")


def replay_of(error: Exception) -> Exception:
    """A marked copy of a failure that was kept in memory. The original may be raised again for real."""
    if _is_pydantic(type(error)):
        return decode_failure(encode_failure(error))
    try:
        return _bare(type(error), error.args, _attributes(error))
    except TypeError:
        return error


def _attributes(error: BaseException) -> dict[str, Any]:
    fields = _OS_FIELDS if isinstance(error, OSError) else ()
    return {key: value for key in fields if (value := getattr(error, key)) is not None} | vars(error)


def _bare(kind: type[Exception], args: Sequence[Any], attributes: dict[str, Any]) -> Exception:
    """A marked instance, made without running the class's constructor."""
    builtin = next(parent for parent in kind.__mro__ if parent.__module__ == "builtins")
    error: Exception = builtin.__new__(kind)  # type: ignore[call-overload]
    error.args = tuple(args)
    vars(error).update(attributes, **{_MARK: True})
    for key in _OS_FIELDS if isinstance(error, OSError) else ():
        if key in attributes:
            setattr(error, key, attributes[key])
    return error


def encode_failure(error: BaseException) -> dict[str, Any]:
    kinds = [kind for kind in type(error).__mro__ if issubclass(kind, Exception) and _MARK not in vars(kind)]
    attributes = {
        key: value
        for key, value in _attributes(error).items()
        if not key.startswith("_") and key not in _RUN_DETAILS and _is_json(value)
    }
    if _is_pydantic(type(error)):
        invalid: Any = error
        attributes = {
            "title": invalid.title,
            "problems": loads(describe(invalid.errors(include_context=False))),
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
            stand_in = type(base.__name__, (base,), namespace)
            if _is_pydantic(base):
                error = _validation_error(stand_in, **data["attributes"])
            else:
                error = _bare(stand_in, data["args"], data["attributes"])
        except TypeError:  # a final class, or one that cannot exist without its own arguments
            continue
        if not replayed:
            del vars(error)[_MARK]
        return error
    return Exception(data["message"])


def _validation_error(kind: Any, title: str, problems: list[dict[str, Any]]) -> Exception:
    from pydantic_core import PydanticCustomError  # already loaded, or its class would not be known

    lines = [
        {
            "type": PydanticCustomError(item["type"], item["msg"]),
            "loc": tuple(item["loc"]),
            "input": item["input"],
        }
        for item in problems
    ]
    error: Exception = kind.from_exception_data(title, lines)
    vars(error)[_MARK] = True
    return error


def _label(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _is_json(value: Any) -> bool:
    try:
        dumps(value)
    except (TypeError, ValueError):
        return False
    return True
