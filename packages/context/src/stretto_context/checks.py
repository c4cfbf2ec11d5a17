"""Checks of settings."""

from __future__ import annotations

import re
from enum import StrEnum
from typing import TypeVar

from stretto_protocols import ConfigError, did_you_mean

E = TypeVar("E", bound=StrEnum)
T = TypeVar("T")

MAX_ID_LENGTH = 512
_YEAR_10000 = 253_402_300_800
_SURROGATE = re.compile(r"[\ud800-\udfff]").search


def choice(kind: type[E], value: object, name: str) -> E:
    if type(value) is kind:
        return value
    try:
        return kind(str(value))
    except ValueError:
        raise ConfigError(f"{value!r:.60} is no {name}. {did_you_mean(str(value), list(kind))}") from None


def require_positive(**values: float) -> None:
    for name, value in values.items():
        if not (isinstance(value, int | float) and value > 0):
            raise ConfigError(f"{name} must be a number above 0, not {value!r:.60}.")


def require_share(**values: float) -> None:
    for name, value in values.items():
        if not (isinstance(value, int | float) and 0 <= value <= 1):
            raise ConfigError(f"{name} must be between 0 and 1, not {value!r:.60}.")


def require_id(value: object, name: str) -> str:
    if not (
        isinstance(value, str) and value.strip() and not _SURROGATE(value) and len(value) <= MAX_ID_LENGTH
    ):
        raise ConfigError(f"{name} must be text of 1 to {MAX_ID_LENGTH} characters, not {value!r:.60}.")
    return value


def require_text(value: object, name: str) -> None:
    if not isinstance(value, str):
        raise ConfigError(f"{name} must be text, not {type(value).__name__}.")


def require_times(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not (isinstance(value, int | float) and abs(value) < _YEAR_10000):
            raise ConfigError(f"{name} must be seconds since 1970, as from time.time(), not {value!r:.60}.")


def require_kind(value: T, kind: type, name: str) -> T:
    if not isinstance(value, kind):
        raise ConfigError(f"{name} takes a {kind.__name__}, not {type(value).__name__}.")
    return value
