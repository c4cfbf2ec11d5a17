"""Events as plain data. Every export passes through here, where secrets and content are removed."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from math import isfinite
from typing import Any

from stretto_protocols import TraceEvent, describe, scrub

FORMAT = 1
MAX_DEPTH = 32

# Without an opt-in, text is exported only under these keys, so a new payload is private until it is listed.
_NAMES = frozenset(
    """action agent agent_name alternatives call_id detector error_type finish_reason from_model kind model
    name next_provider pattern pattern_type protocol provider_name response_id response_model scope
    selected_model severity status strategy to_model tool unit""".split()  # noqa: SIM905
)
# These are content even when they are numbers.
_CONTENT = frozenset({"input", "output", "arguments", "response", "error", "answer", "value"})
_KEEP_NUMBERS_OF = frozenset({"usage", "settings", "metadata"})

# What a terminal would act on or a reader take for a line end, and the marks that reverse text.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def event_to_dict(event: TraceEvent, *, include_content: bool = False) -> dict[str, Any]:
    """The event as versioned JSON data, without registered secrets."""
    return {
        "v": FORMAT,
        "event_type": clean(event.event_type),
        "timestamp": event.timestamp,
        "run_id": event.run_id and clean(event.run_id),
        "step_id": event.step_id,
        "parent_id": event.parent_id,
        "agent_name": plain(event.agent_name),
        "pattern_type": plain(event.pattern_type),
        "payload": exported_payload(event, include_content),
    }


def event_to_json(event: TraceEvent, include_content: bool) -> str:
    """One line, which is safe to print."""
    return printable(_encode(event_to_dict(event, include_content=include_content)))


def exported_payload(event: TraceEvent, include_content: bool) -> dict[str, Any]:
    payload = event.payload
    if not include_content:
        payload = {}
        for key, value in event.payload.items():
            if key in _NAMES or _is_figure(key, value):
                payload[key] = value
            elif key in _KEEP_NUMBERS_OF:
                inner = value.to_dict() if hasattr(value, "to_dict") else value
                if isinstance(inner, Mapping):
                    payload[key] = {name: each for name, each in inner.items() if _is_figure(name, each)}
    data: dict[str, Any] = plain(payload)
    return data


def _is_figure(key: str, value: object) -> bool:
    return key not in _CONTENT and (value is None or isinstance(value, int | float))


def plain(value: Any, above: tuple[int, ...] = ()) -> Any:
    """Any value as JSON data. Secrets go before encoding, which could change how they are spelled."""
    if isinstance(value, str):
        return clean(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return value if isfinite(value) else None
    if len(above) > MAX_DEPTH or id(value) in above:
        return "..."
    above = (*above, id(value))
    if isinstance(value, dict):
        return {clean(str(key)): plain(each, above) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each, above) for each in value]
    try:
        data = value.to_dict() if hasattr(value, "to_dict") else json.loads(describe(value))
    except Exception:  # a user's object that cannot be shown must not cost the whole event
        return type(value).__qualname__
    return plain(data, above)


def clean(text: str) -> str:
    """Without secrets, or the lone surrogates that UTF-8 cannot carry."""
    text = scrub(text)
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def printable(text: str) -> str:
    """Control characters spelled out, in the way that JSON reads back."""
    return text if text.isprintable() else _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
