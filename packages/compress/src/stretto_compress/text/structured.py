"""Shortens JSON so that it stays JSON. Keys and numbers are never changed."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

from stretto_compress.text.features import rarities
from stretto_compress.text.prose import CUT
from stretto_compress.text.words import IF, NOT, terms_of

#: A document up to this long, in characters, only loses its white space.
SMALL_DOCUMENT = 4_000
_LONG_STRING = 400
_LONG_LIST = 8
_MAX_DEPTH = 100

_STRING_OR_SPACE = re.compile(r'("(?:[^"\\]++|\\.)*+")|\s++')
_quote = json.JSONEncoder(ensure_ascii=False).encode


class _Number(str):
    """A number as it was written: `1.10` and `1e400` do not survive a float."""


class _Object(tuple[tuple[str, Any], ...]):
    """Keys and values in order, with any repeated key."""


_decode = json.JSONDecoder(
    object_pairs_hook=_Object, parse_float=_Number, parse_int=_Number, parse_constant=_Number
).decode


def shorten_json(
    text: str, ratio: float, query: str | None, shorten_string: Callable[[str], str]
) -> tuple[str, bool] | None:
    """The shorter document and whether anything was cut from it, or `None` if the text is not JSON."""
    if not text.lstrip().startswith(("{", "[", '"')):
        return None
    try:
        value = _decode(text)
    except ValueError:
        return None
    except RecursionError:
        return text, False
    compact = "".join(filter(None, _STRING_OR_SPACE.split(text)))
    if len(compact) <= SMALL_DOCUMENT or len(compact) <= ratio * len(text) or isinstance(value, str):
        return compact, False
    writer = _Writer(ratio, query, shorten_string)
    try:
        shorter = writer.write(value, 0, True)
    except RecursionError:
        return compact, False
    return (shorter, True) if writer.has_cut else (compact, False)


class _Writer:
    has_cut = False

    def __init__(self, ratio: float, query: str | None, shorten_string: Callable[[str], str]) -> None:
        self.ratio, self.shorten_string = ratio, shorten_string
        self.wanted = set(terms_of(query or "")) - {NOT, IF}

    def write(self, value: Any, depth: int, may_cut: bool) -> str:
        if type(value) is str:
            if may_cut and len(value) > _LONG_STRING and (shorter := self.shorten_string(value)) != value:
                value, self.has_cut = shorter, True
            return _quote(value)
        if type(value) is _Number:
            return str(value)
        if not isinstance(value, list | _Object):
            return _quote(value)
        if depth > _MAX_DEPTH:
            raise RecursionError
        if isinstance(value, _Object):
            members = [f"{_quote(key)}:{self.write(item, depth + 1, may_cut)}" for key, item in value]
            return "{" + ",".join(members) + "}"
        if may_cut and (chosen := self._choose(value, depth)):
            self.has_cut = True
            return "[" + ",".join(chosen) + "]"
        return "[" + ",".join([self.write(item, depth + 1, may_cut) for item in value]) + "]"

    def _choose(self, items: list[Any], depth: int) -> list[str]:
        """The whole records that the query is about, then a count of the others. Empty if it cannot tell."""
        if len(items) < _LONG_LIST or not self.wanted or not all(type(item) is _Object for item in items):
            return []
        records = [self.write(item, depth + 1, False) for item in items]
        hits = [self.wanted.intersection(terms_of(record)) for record in records]
        telling = self.wanted - set.intersection(*hits)
        weights = rarities(telling, hits)
        scores = [sum([weights.get(term, 0.0) for term in hit]) for hit in hits]
        best, room = max(scores), self.ratio * sum(map(len, records))
        kept = []
        for index in sorted(range(len(records)), key=lambda index: -scores[index]):
            room -= len(records[index])
            # All that match best stay, whatever the ratio: half of "the failed orders" is a wrong answer.
            if room < 0 and scores[index] < best:
                break
            kept.append(index)
        if len(kept) == len(records):
            return []
        mark = f"{CUT} {len(records) - len(kept)} of {len(records)} items cut"
        return [*[records[index] for index in sorted(kept)], _quote(mark)]
