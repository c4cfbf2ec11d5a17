"""Short answers that can be counted."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from stretto_patterns.verdicts.prose import LINE_START, objects_with, strict_schema
from stretto_patterns.verdicts.reader import Verdict

_HEADING = re.compile(
    rf"^{LINE_START}(?:i think )?(?:my |the )?(?:final )?(?:vote|answer|verdict|choice|decision|grade)"
    r"[*_]{0,2}(?: is:?\s|:)",
    re.IGNORECASE | re.MULTILINE,
)
_SHORT_LINE = re.compile(r"\s*[^\s:]+(?: [^\s:]+){0,2}(?<!\.\.)[ \r]*\n")
_LEAD_IN = re.compile(r"(?:[#>•*-]+ |\d\. (?=\D)|I (?:vote(?: for)?|choose|pick|say):? )", re.IGNORECASE)
_REASON = re.compile(r",? (?:because|since) | [-–—] (?=[^\W\d]{2})|—|(?<=[^\W\d]{3})[.!] ", re.IGNORECASE)
_OPTION_LETTER = re.compile(r"\(?([A-Za-z])\)")
_YES_OR_NO = re.compile(r"(yes|no)[*_`\"']{0,3}(?:[,.!:;]| \()", re.IGNORECASE)
# A sign, a leading point and the marks of "C++" or "50%" are part of the answer, so these leave them.
_OPENERS, _CLOSERS = " \t*_`\"'“”‘’", " \t*_`\"'“”‘’.,;:!。"


class Vote(Verdict[str]):
    """A short first line, or else a line such as `Answer: 42`, without markup or reasons. `""` abstains."""

    noun = "vote"
    schema = strict_schema("vote", {"vote": {"type": "string", "description": "The answer alone, in brief."}})
    instruction = "Put your answer alone on the first line, in as few words as possible."

    def read(self, text: str) -> str:
        if objects := objects_with(text, "vote"):
            vote = objects[-1]["vote"]
            text = "" if vote is None else str(vote)
        elif not _SHORT_LINE.match(text) and (headings := list(_HEADING.finditer(text))):
            text = text[headings[-1].end() :]
        for line in map(str.strip, text.splitlines()):
            introduces = line.startswith("```") or line.rstrip("*_").endswith(":")
            if (vote := _bare(line)) and (not introduces or line == text.strip()):
                return vote
        return ""


def _bare(line: str) -> str:
    if lead_in := _LEAD_IN.match(line):
        line = line[lead_in.end() :]
    line = " ".join(line.lstrip(_OPENERS).split())
    if plain := _YES_OR_NO.match(line) or _OPTION_LETTER.match(line):
        return plain[1]
    return _REASON.split(line, maxsplit=1)[0].rstrip(_CLOSERS)


class Count(NamedTuple):
    #: The votes in order, with one spelling for each answer; `""` abstains.
    votes: list[str]
    tally: dict[str, float]
    #: The answers with the most weight, in the order in which they were first given.
    leaders: list[str]


def count_votes(votes: Sequence[str], weights: Sequence[float] | None = None) -> Count:
    """Votes that differ only in case are one answer, which is then spelled in lower case."""
    spelling: dict[str, str] = {}
    for vote in votes:
        if spelling.setdefault(vote.casefold(), vote) != vote:
            spelling[vote.casefold()] = vote.lower()
    spelled = [spelling[vote.casefold()] for vote in votes]
    tally: dict[str, float] = {}
    for vote, weight in zip(spelled, weights or [1] * len(votes), strict=True):
        if vote:
            tally[vote] = tally.get(vote, 0) + weight
    most = max(tally.values(), default=0)
    return Count(
        spelled, tally, [vote for vote, total in tally.items() if most and math.isclose(total, most)]
    )
