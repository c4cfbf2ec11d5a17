"""A mark from 0 to 10."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from stretto_patterns.verdicts.prose import (
    CONDITIONS,
    LINE_START,
    NEGATIONS,
    objects_with,
    sentences,
    strict_schema,
    words_of,
)
from stretto_patterns.verdicts.reader import Verdict

_MARK = (
    r"(?<![\w./,-])(?P<value>-?\d{1,4}(?:[.,]\d{1,2}(?!\d)|\.\d+)?)(?![.,e]?\d)"
    r"(?P<range> ?(?:[-–]|to|or) ?\d{1,3}\b(?! [a-z]))?"
    r"(?: ?(?:/|\(?out of|of) ?(?P<scale>\d{1,4})(?![\d/])| ?(?P<percent>%))?"
)
_NOUN = r"(?:score|rating|grade|mark)"
_LINK = r"(?: ?[:=–—]\s{0,4}| - | \| | is:? | of | )"
# A number that goes on into a noun counts something else: "3 issues", "9/10 tests".
_COUNTS = re.compile(r" (?!(?:for|because|overall|points|stars|as|since|but|and|on|due|with)\b)[a-z]")
_SCALE_NOTE = re.compile(
    r" ?\((?:out of 10|[01] ?(?:[-–]|to) ?10)\)|(?:scale of|from) [01] ?(?:[-–]|to) ?10\b", re.IGNORECASE
)
_HYPOTHETICAL = CONDITIONS | {"could", "reach", "previous", "previously", "earlier", "needs"}
_CLAUSE_END = re.compile(r"[,;] | [-–—] ")
_OPENS = rf"(?:^{LINE_START}|[.!,;|] )"

_ALONE = re.compile(rf"\s*{_MARK}\)?[.!]?\s*", re.IGNORECASE)
_OVERALL = re.compile(
    rf"{_OPENS}(?:the |my )?(?:overall|(?:final|total)(?= {_NOUN}|\W{{1,4}}[\d.]+/))"
    rf"(?P<noun> {_NOUN})?,?{_LINK}{_MARK}",
    re.IGNORECASE | re.MULTILINE,
)
_HEADED = re.compile(
    rf"(?:{_OPENS}{_NOUN}|(?-i:(?<![A-Z] )SCORE(?=:))){_LINK}{_MARK}", re.IGNORECASE | re.MULTILINE
)
_IN_PROSE = re.compile(
    rf"(?P<cue>\b(?:{_NOUN}{_LINK}|(?:rate|score|give) (?:it|this)(?: an?)? ))?{_MARK}", re.IGNORECASE
)


class Rating(NamedTuple):
    score: float
    feedback: str


class Score(Verdict[Rating]):
    """Reads the overall mark rather than a list number or a part's mark, and brings other scales to 10."""

    noun = "score"
    schema = strict_schema(
        "score",
        {
            "feedback": {"type": "string", "description": "What would make it better."},
            "score": {"type": "integer", "enum": [*range(11)], "description": "10 is the best."},
        },
    )
    instruction = "Say what would make it better, and give one overall score out of ten, as SCORE: n."

    def read(self, text: str) -> Rating:
        if objects := objects_with(text, "score"):
            marks = [_ALONE.fullmatch(str(value["score"])) for value in objects]
            if not all(marks):
                raise ValueError("its score is no number")
            if text.lstrip().startswith(("{", "```")):
                return Rating(_only([mark for mark in marks if mark]), str(objects[-1].get("feedback") or ""))
        for marks_found in _candidates(_SCALE_NOTE.sub("", re.sub(r"[*_`\[\]\"]", "", text))):
            if marks_found:
                return Rating(_only(marks_found), text)
        raise ValueError("it gives no score")


def _candidates(text: str) -> Iterator[list[re.Match[str]]]:
    """Marks, from those that most surely are the overall score to those that least are."""
    yield [mark for mark in _OVERALL.finditer(text) if mark["noun"] or not _counts(mark)]
    yield list(_HEADED.finditer(text))
    first, _, more = text.strip().partition("\n")
    begins_list = more and first.rstrip().endswith((".", ")"))
    yield [mark] if (mark := _ALONE.fullmatch(first)) and not begins_list else []
    asserted = [sentence for sentence in sentences(text) if _HYPOTHETICAL.isdisjoint(words_of(sentence))]
    for group in ([sentence for sentence in asserted if "overall" in sentence.casefold()], asserted):
        clauses = (clause for sentence in group for clause in _CLAUSE_END.split(sentence))
        affirmed = (clause for clause in clauses if NEGATIONS.isdisjoint(words_of(clause)))
        marks = (mark for clause in affirmed for mark in _IN_PROSE.finditer(clause))
        yield [
            mark
            for mark in marks
            if (mark["cue"] or mark["scale"] in ("5", "10", "100")) and not _counts(mark)
        ]


def _counts(mark: re.Match[str]) -> bool:
    return bool(_COUNTS.match(mark.string, mark.end()))


def _only(marks: list[re.Match[str]]) -> float:
    scores = sorted(set(map(_out_of_ten, marks)))
    if len(scores) > 1:
        raise ValueError(f"it gives several scores ({', '.join(map(str, scores[:5]))}) and no overall one")
    return scores[0]


def _out_of_ten(mark: re.Match[str]) -> float:
    value = float(mark["value"].replace(",", "."))
    scale = 100 if mark["percent"] else int(mark["scale"] or 10)
    if mark["range"]:
        raise ValueError("it gives a range instead of one score")
    if not scale or not 0 <= value <= scale:
        raise ValueError(f"{mark['value']} is not between 0 and {scale}")
    score = round(value * 10 / scale, 6)
    return int(score) if score.is_integer() else score
