"""Finds what a model meant to hand over inside what it wrote."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

_THINKING_END = re.compile(r"</(?:think|thinking|reasoning)>", re.IGNORECASE)
_THINKING_START = re.compile(r"\s*<(?:think|thinking|reasoning)>", re.IGNORECASE)
_JSON_START = re.compile(r"[{\[]")
_MAX_FALSE_STARTS = 100

_decode = json.JSONDecoder(strict=False).raw_decode


def without_thinking(text: str) -> str:
    """The text after a reasoning block. A block that never closes leaves nothing."""
    answer = _THINKING_END.split(text)[-1]
    return "" if _THINKING_START.match(answer) else answer.strip()


def json_values(text: str) -> Iterator[Any]:
    """Each JSON object or array in the text, whether bare, fenced or amid prose."""
    position = failures = 0
    while failures < _MAX_FALSE_STARTS and (start := _JSON_START.search(text, position)):
        try:
            value, position = _decode(text, start.start())
        except json.JSONDecodeError as error:
            # Skip what did parse, or a piece of a broken value would pass for the whole.
            position, failures = max(error.pos, start.end()), failures + 1
        except (ValueError, RecursionError):
            return
        else:
            yield value
