"""Checks of a pattern's arguments, which often come from a blueprint and so may be of any type."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from stretto_protocols import ConfigError, did_you_mean

T = TypeVar("T")


def at_least(least: int, /, **option: int) -> int:
    ((name, value),) = option.items()
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise ConfigError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return value


def between(least: float, most: float, /, **option: float) -> float:
    ((name, value),) = option.items()
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
        raise ConfigError(f"{name} must be a number from {least} to {most}, not {value!r}.")
    return value


def one_of(choices: Iterable[T], /, **option: Any) -> T:
    ((name, value),) = option.items()
    by_name = {str(choice): choice for choice in choices}
    if str(value).lower() not in by_name:
        raise ConfigError(f"{name} cannot be {value!r}. {did_you_mean(str(value), [*by_name])}")
    return by_name[str(value).lower()]


def list_of(kind: type[T], least: int = 1, /, **option: Iterable[T]) -> list[T]:
    ((name, value),) = option.items()
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else None
    if items is None or len(items) < least or not all(isinstance(item, kind) for item in items):
        size = f"{least} or more " if least else ""
        raise ConfigError(f"{name} must be a list of {size}{kind.__name__} values, not {value!r:.80}.")
    return items
