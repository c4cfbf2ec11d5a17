"""What a function returns, as text for a model."""

from __future__ import annotations

from typing import Any


def as_json(value: Any) -> str:
    """All of the value as JSON, or a `ValueError`. Nothing is left out or stood in for."""
    if type(value) is int:
        return str(value)
    from pydantic_core import to_json

    try:
        return to_json(value, fallback=_plain).decode()
    except Exception as error:  # a generator's own code may run here
        raise ValueError(str(error)) from error


def _plain(value: Any) -> Any:
    for method in ("to_dict", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    if hasattr(value, "keys"):
        return dict(value)
    if hasattr(value, "__iter__"):
        return list(value)
    if " at 0x" in (text := str(value)):
        raise ValueError(f"a {type(value).__name__} is not JSON data, a dataclass or a pydantic model")
    return text
