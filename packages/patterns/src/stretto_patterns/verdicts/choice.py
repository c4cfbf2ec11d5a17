"""One label out of a known set."""

from __future__ import annotations

import re
from collections.abc import Sequence

from stretto_patterns.answers import json_values
from stretto_patterns.verdicts.reader import Verdict
from stretto_protocols import ConfigError, Schema

_WORD = re.compile(r"[^\W_]+")
_CLAUSE_END = re.compile(r"[.,;:!?\n]|\bbut\b", re.IGNORECASE)
_NEGATIONS = frozenset(
    {"not", "no", "never", "neither", "nor", "t", "than", "instead", "unrelated", "cannot"}
)


def words_of(text: str) -> tuple[str, ...]:
    """Text without its case, punctuation and markup."""
    return tuple(_WORD.findall(text.casefold()))


class Choice(Verdict[str]):
    def __init__(self, labels: Sequence[str], noun: str = "route") -> None:
        self.labels, self.noun = list(labels), noun
        self._exact = {label.casefold(): label for label in labels}
        if len(self._exact) != len(self.labels):
            raise ConfigError(f"Each {noun} must differ in more than letter case: {', '.join(labels)}.")
        properties = {noun: {"type": "string", "enum": self.labels}}
        shape = {
            "type": "object",
            "properties": properties,
            "required": [noun],
            "additionalProperties": False,
        }
        self.schema = Schema(noun, shape)
        self.instruction = f"Answer with exactly one {noun} out of: {', '.join(labels)}."

    def read(self, text: str) -> str:
        if found := self._whole(text):
            return found
        for value in json_values(text):
            if isinstance(value, dict):
                fields = [value[self.noun]] if self.noun in value else value.values()
                return self._only({label for field in fields if (label := self._whole(str(field)))})
        return self._whole(text.strip().partition("\n")[0]) or self._only(self._mentioned(text))

    def _whole(self, text: str) -> str | None:
        if label := self._exact.get(text.strip(" \t\n\"'`*.").casefold()):
            return label
        words = words_of(text)
        alike = [label for label in self.labels if words and words_of(label) == words]
        return alike[0] if len(alike) == 1 else None

    def _mentioned(self, text: str) -> set[str]:
        """The labels named in prose and not denied. A longer label hides the shorter ones inside it."""
        longest_first = sorted(
            ((words_of(label), label) for label in self.labels), key=lambda pair: -len(pair[0])
        )
        found: set[str] = set()
        for clause in _CLAUSE_END.split(text):
            words, position, denied = words_of(clause), 0, False
            while position < len(words):
                here = [
                    pair
                    for pair in longest_first
                    if pair[0] and words[position : position + len(pair[0])] == pair[0]
                ]
                if here and not denied:
                    found.update(label for parts, label in here if parts == here[0][0])
                denied = denied or (not here and words[position] in _NEGATIONS)
                position += len(here[0][0]) if here else 1
        return found

    def _only(self, found: set[str]) -> str:
        if len(found) == 1:
            return found.pop()
        named = f"several ({', '.join(sorted(found))})" if found else "none"
        raise ValueError(f"it names {named} of {', '.join(self.labels)}")
