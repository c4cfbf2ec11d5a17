"""Where the compressor hook is applied: to hand-offs and tool results, never to a final answer."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from stretto_protocols import Compressor, current_scope, digest, emit_event, estimate_tokens

FETCH = "fetch_original"
#: The key of the uncut texts, in a run's state and in the metadata of a thread's tool results.
ORIGINALS = "originals"

# Letters only, so that no guard takes an id for an account number.
_AS_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")


def reference(text: str) -> str:
    return digest(text, 6).translate(_AS_LETTERS)


def shorten(compressor: Compressor, text: str, source: str, task: str = "", fetchable: bool = True) -> str:
    """The text as its reader gets it. Pass `fetchable=False` for one that is read after the run."""
    compress: Callable[..., Any] = compressor.compress
    guided = task and _takes_query(getattr(compress, "__func__", compress))
    result = compress(text, query=task) if guided else compress(text)
    shorter: str = result.compressed
    cut = shorter != text and not getattr(result, "lossless", False)
    if cut and fetchable and getattr(compressor, "fetchable", False) and (scope := current_scope()):
        name = reference(text)
        shorter = _with_note(shorter, f"Shortened. Full text: {FETCH}({name})")
        if len(shorter) < len(text):
            scope.run.state.setdefault(ORIGINALS, {})[name] = text
        else:
            shorter = text
    before, after = estimate_tokens(text), estimate_tokens(shorter)
    emit_event(
        "compression",
        {
            "agent_name": source,
            "original_tokens": before,
            "compressed_tokens": after,
            "savings_pct": 1 - after / before if before else 0.0,
        },
    )
    return shorter


@lru_cache(maxsize=64)
def _takes_query(function: Callable[..., Any]) -> bool:
    return "query" in inspect.signature(function).parameters


def _with_note(text: str, note: str) -> str:
    """In a JSON document the note goes inside, so that it stays valid."""
    if text.startswith(("{", "[")):
        try:
            comma = "," if json.loads(text) else ""
        except (ValueError, RecursionError):
            pass
        else:
            body, key = text.rstrip(), '"…":' if text[0] == "{" else ""
            return f'{body[:-1]}{comma}{key}"{note}"{body[-1]}'
    return f"{text}\n[{note}]"
