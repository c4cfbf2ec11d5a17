"""One label out of a known set."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from stretto_patterns.answers import json_values
from stretto_patterns.verdicts.prose import (
    CONDITIONS,
    LINE_START,
    NEGATIONS,
    is_question,
    sentences,
    strict_schema,
)
from stretto_patterns.verdicts.reader import Verdict
from stretto_protocols import ConfigError

# "C++" and "C#" are not "C". Chinese and Japanese have no spaces, so each character counts as a word.
_TOKEN = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_\u3040-\u30ff\u4e00-\u9fff]+(?:\+\+|#)?")
_CLAUSE_END = re.compile(r"[,;:(—–]|\s-\s|\b(?:but|so|because|therefore)\b", re.IGNORECASE)
_DENIALS = NEGATIONS | {"unrelated", "nothing", "none", "except", "unlikely", "不", "非"}
_DOUBTS = CONDITIONS | {"unsure", "unclear"}
_DENIED_AFTER = re.compile(
    r"(?:(?:is|are|does|do|would|seems) (?:not|wrong|irrelevant|unlikely)|(?:isn|aren|doesn|wouldn) t|no$)\b"
)


def _tokens(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(text.casefold()))


class Choice(Verdict[str]):
    """Reads JSON, a bare label, a line such as `Route: billing`, or prose that affirms just one label.

    A label in `outright` counts only when it stands alone, never inside a sentence that talks about it.
    """

    def __init__(self, labels: Sequence[str], noun: str = "route", outright: Sequence[str] = ()) -> None:
        self.labels, self.noun, self.outright = list(labels), noun, outright
        if not self.labels or not all(isinstance(label, str) and label.strip() for label in self.labels):
            raise ConfigError(f"Each {noun} needs a label that is not empty, but they are {self.labels!r}.")
        self._exact = {label.casefold(): label for label in self.labels}
        if len(self._exact) != len(self.labels):
            raise ConfigError(f"Each {noun} must differ in more than letter case: {', '.join(labels)}.")
        self._by_tokens: dict[tuple[str, ...], list[str]] = {}
        for label in self.labels:
            if tokens := _tokens(label):
                self._by_tokens.setdefault(tokens, []).append(label)
        self._lengths = sorted({len(tokens) for tokens in self._by_tokens}, reverse=True)
        self._heading = re.compile(
            rf"^{LINE_START}(?:final )?(?:{re.escape(noun)}|answer|category|label|decision|choice)"
            r"[*_` ]{0,4}[:=](.*)",
            re.IGNORECASE | re.MULTILINE,
        )
        self.schema = strict_schema(noun, {noun: {"type": "string", "enum": self.labels}})
        self.instruction = f"Answer with exactly one {noun} out of: {', '.join(labels)}."

    def read(self, text: str) -> str:
        if label := self.match(text):
            return label
        objects = [value for value in json_values(text) if isinstance(value, dict)]
        if named := [value[self.noun] for value in objects if self.noun in value]:
            return self._only({self.match(str(field)) for field in named})
        stated = {self.match(str(field)) for value in objects for field in value.values()} - {None}
        stated |= {self.match(rest) for rest in self._heading.findall(text)} - {None}
        if stated:
            return self._only(stated)
        # A label alone on the first line decides, unless it only begins a list of them.
        alone = [None if is_question(line) else self.match(line) for line in text.strip().splitlines()]
        if alone and alone[0] and len(set(alone) - {None}) == 1:
            return alone[0]
        return self._only(set(self._affirmed(text)))

    def match(self, text: str) -> str | None:
        """The label that the text is, but for case, punctuation and markup."""
        if label := self._exact.get(text.strip(" \t\n\"'`*.").casefold()):
            return label
        alike = self._by_tokens.get(_tokens(text), [])
        return alike[0] if len(alike) == 1 else None

    def _affirmed(self, text: str) -> Iterator[str]:
        for sentence in sentences(text):
            if not is_question(sentence):
                denied = False
                for clause in _CLAUSE_END.split(sentence):
                    tokens = _tokens(clause)
                    # A denial runs on through a list: "not tech, billing or sales".
                    denied = denied and not {"or", "nor"}.isdisjoint(tokens)
                    found, denied = self._in_clause(tokens, denied)
                    yield from (label for label in found if label not in self.outright or self.match(clause))

    def _in_clause(self, tokens: tuple[str, ...], denied: bool) -> tuple[list[str], bool]:
        """The labels not denied, and whether it ends in denial. A longer label hides those inside it."""
        found: list[str] = []
        position = 0
        while position < len(tokens):
            starts = (tokens[position : position + length] for length in self._lengths)
            here = next((start for start in starts if start in self._by_tokens), None)
            if here is None:
                denied = denied or tokens[position] in _DENIALS or tokens[position] in _DOUBTS
                position += 1
                continue
            position += len(here)
            after = tokens[position : position + 2]
            # With labels such as "a" and "no", these are ordinary words when more words follow.
            ordinary = (
                here in (("a",), ("i",), ("no",)) and bool(after) and after[0] not in ("is", "or", "and")
            )
            if ordinary:
                denied = denied or here == ("no",)
            elif not denied and not _DENIED_AFTER.match(" ".join(after)):
                found += self._by_tokens[here]
        return found, denied

    def _only(self, found: set[str | None]) -> str:
        known = sorted(label for label in found if label)
        if len(known) == len(found) == 1:
            return known[0]
        named = f"several ({', '.join(known)})" if len(found) > 1 and known else "none"
        raise ValueError(f"it names {named} of {', '.join(self.labels)}")
