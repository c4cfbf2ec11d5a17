"""Whether a reviewer accepts a draft."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from stretto_patterns.verdicts.prose import (
    CONDITIONS,
    NEGATIONS,
    is_question,
    objects_with,
    sentences,
    strict_schema,
    words_of,
)
from stretto_patterns.verdicts.reader import Verdict
from stretto_protocols import ConfigError

_CLAUSE_END = re.compile(r"[,;:=(—–]|\s-\s")
_QUOTED = re.compile(r"```.*?```|^[ \t]*>[^\n]*", re.DOTALL | re.MULTILINE)
# The only words that may share a clause with the phrase, unless it is tacked on in capitals.
_FRAME = frozenset(
    [
        "it",
        "its",
        "s",
        "this",
        "that",
        "the",
        "is",
        "has",
        "been",
        "i",
        "my",
        "now",
        "hereby",
        "fully",
        "final",
        "verdict",
        "status",
        "draft",
        "answer",
        "work",
        "code",
        "version",
        "revision",
        "essay",
        "text",
        "response",
        "solution",
        "output",
        "plan",
        "looks",
        "good",
        "great",
        "job",
        "well",
        "done",
        "fine",
        "all",
        "and",
        "so",
        "as",
        "written",
        "overall",
        "yes",
    ]
)
# After one of these the phrase is said of something, which may be only a part of the draft.
_LINKS = frozenset({"is", "are", "was", "were", "been", "s"})
_HEDGES = (
    NEGATIONS
    | CONDITIONS
    | frozenset(
        [
            "almost",
            "nearly",
            "far",
            "yet",
            "close",
            "partially",
            "partly",
            "conditionally",
            "provisionally",
            "previously",
            "would",
            "could",
            "will",
            "should",
            "might",
            "may",
            "can",
            "be",
            "get",
            "before",
            "after",
            "say",
            "reply",
            "write",
            "word",
            "un",
        ]
    )
)
_RESERVATIONS = CONDITIONS | {"but", "however", "except", "then", "subject", "conditional"}
_TAKEN_BACK = re.compile(r"(?:no|0|(?:not|false|nope|never|denied)\b.*)$")
_CROSS = re.compile("[❌✗✘🚫👎]")
_REJECTION = re.compile(
    r"(?:^|:)[\W_]{0,8}(?:rejected|needs (?:revision|work|changes)|changes (?:requested|required))[*_]{0,2}"
    r"(?:[.!:,]| -|$)",
    re.IGNORECASE,
)


class Review(NamedTuple):
    approved: bool
    feedback: str


class Approval(Verdict[Review]):
    """Approved only by an outright `phrase`: not a denied, conditional, quoted or incidental one.

    Any other text is a critique, so the cost of doubt is one more round, never a bad draft let through.
    """

    noun = "review"

    def __init__(self, phrase: str = "APPROVED") -> None:
        if not isinstance(phrase, str) or not phrase.strip():
            raise ConfigError(f"stop_phrase must be text that is not empty, not {phrase!r}.")
        self.phrase = phrase
        # A phrase with no letters, such as an emoji, is looked for as it is.
        spelled = r"[\W_]{1,3}".join(map(re.escape, re.findall(r"[^\W_]+", phrase))) or re.escape(phrase)
        self._mention = re.compile(rf"(?<![^\W_]){spelled}(?![^\W_])", re.IGNORECASE)
        self.schema = strict_schema(
            "review",
            {
                "feedback": {"type": "string", "description": "What must change, if anything."},
                "approved": {"type": "boolean", "description": "True only if nothing must change."},
            },
        )
        self.instruction = (
            f"If nothing must change, say {phrase} and no more. Otherwise say what must change."
        )

    def read(self, text: str) -> Review:
        if not text.strip():
            raise ValueError("it is empty")
        if text in ("true", "false"):  # from a function
            return Review(text == "true", "" if text == "true" else "It was not accepted.")
        objects = objects_with(text, "approved")
        # JSON amid prose may be a quote from the draft, unless it has the very shape that was asked for.
        if objects and (
            text.lstrip().startswith(("{", "```")) or objects[-1].keys() == {"feedback", "approved"}
        ):
            approved = all(_flag(value["approved"]) for value in objects)
            return Review(approved, str(objects[-1].get("feedback") or ("" if approved else text)))
        return Review(not objects and self._approves(_QUOTED.sub("", text)), text)

    def _approves(self, text: str) -> bool:
        approved = False
        for sentence in sentences(text):
            if ("not",) in map(words_of, _CLAUSE_END.split(sentence)):  # cut off from what it denies
                return False
            if self._mention.search(sentence):
                stance = self._stance(sentence)
                if stance is False:
                    return False
                approved = approved or bool(stance)
            elif _REJECTION.search(sentence) or (
                approved and words_of(sentence)[:1] in (("but",), ("however",))
            ):
                return False
        return approved

    def _stance(self, sentence: str) -> bool | None:
        """True for approval, false for a denial or a reservation, `None` for the word in passing."""
        rest = self._mention.sub(" ", sentence)
        if is_question(sentence) or _RESERVATIONS.intersection(words_of(rest)) or _CROSS.search(rest):
            return False
        clauses, stance = _CLAUSE_END.split(self._mention.sub(self._marked, sentence)), None
        for clause, following in zip(clauses, [*clauses[1:], ""], strict=True):
            if mark := re.search("[\0\1]", clause):
                before, after = words_of(clause[: mark.start()]), words_of(clause[mark.end() :])
                if _HEDGES.intersection(before + after) or _TAKEN_BACK.match(" ".join(words_of(following))):
                    return False
                tacked_on = mark[0] == "\1" and not after and _LINKS.isdisjoint(before[-1:])
                if tacked_on or _FRAME.issuperset(before + after):
                    stance = True
        return stance

    @staticmethod
    def _marked(mention: re.Match[str]) -> str:
        """One character in place of the phrase, so that its own words and marks are not read as cues."""
        return "\1" if mention[0].isupper() else "\0"


def _flag(value: Any) -> bool:
    word = str(value).casefold()
    if word not in ("true", "false", "yes", "no"):
        raise ValueError(f"'approved' must be true or false, not {value!r:.40}")
    return word in ("true", "yes")
