"""Applies guardrails to a state."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import fields, is_dataclass, replace
from typing import Any

from stretto_patterns.guarding import apply_guards
from stretto_protocols import Guard, Message


async def guard_data(guards: Sequence[Guard], value: Any, stage: str) -> Any:
    """The value with each text in it guarded, at any depth."""
    if not guards:
        return value
    if isinstance(value, str):
        text = await apply_guards(guards, value, stage) if value else value
        return value if text == value else text
    if isinstance(value, Message):
        text = await guard_data(guards, value.content, stage)
        return value if text == value.content else replace(value, content=text, parsed=None)
    if isinstance(value, dict):
        return {key: await guard_data(guards, item, stage) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = [await guard_data(guards, item, stage) for item in value]
        return items if isinstance(value, list) else getattr(value, "_make", type(value))(items)
    if hasattr(type(value), "model_fields"):
        return value.model_copy(update=await guard_data(guards, dict(value), stage))
    if is_dataclass(value) and not isinstance(value, type):
        value = copy(value)
        for field in fields(value):
            object.__setattr__(value, field.name, await guard_data(guards, getattr(value, field.name), stage))
    return value
