"""What the readers of verdicts share: words, sentences, and the cues that take a statement back."""

from __future__ import annotations

import re
from typing import Any

from stretto_patterns.answers import json_values
from stretto_protocols import Schema

_WORD = re.compile(r"[^\W_]+")
# Each keeps its closing mark, so that a question can be told from a statement.
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n|(?<=[。！？])")

#: "t" is what `words_of` leaves of "isn't" and "can't".
NEGATIONS = frozenset(
    [
        "not",
        "no",
        "never",
        "neither",
        "nor",
        "t",
        "cannot",
        "cant",
        "isnt",
        "wont",
        "dont",
        "non",
        "unable",
        "without",
        "hardly",
        "than",
        "instead",
    ]
)
CONDITIONS = frozenset(
    ["if", "once", "unless", "until", "when", "whether", "provided", "assuming", "pending", "otherwise"]
)

#: What may stand before a line's first word: indentation, a bullet or number, a heading mark, emphasis.
LINE_START = r"[ \t>#*_`•+-]{0,12}(?:\d{1,3}[.)][ \t*_`]{1,6})?"


def words_of(text: str) -> tuple[str, ...]:
    """Text without its case, punctuation and markup."""
    return tuple(_WORD.findall(text.casefold()))


def sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


def is_question(sentence: str) -> bool:
    return sentence.rstrip("*_`\"' ").endswith(("?", "？"))


def objects_with(text: str, *keys: str) -> list[dict[str, Any]]:
    """The JSON objects in the text that have one of the keys, with their keys in lower case."""
    objects = (value for value in json_values(text) if isinstance(value, dict))
    lowered = ({key.casefold(): field for key, field in value.items()} for value in objects)
    return [value for value in lowered if any(key.casefold() in value for key in keys)]


def closed_object(properties: dict[str, Any]) -> dict[str, Any]:
    """Every property required and no other allowed, as OpenAI's strict mode demands."""
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def strict_schema(name: str, properties: dict[str, Any]) -> Schema:
    return Schema(re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64], closed_object(properties))
