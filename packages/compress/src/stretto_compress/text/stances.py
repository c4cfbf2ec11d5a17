"""Whether two answers say the same, as far as their words tell."""

from __future__ import annotations

import re
from typing import NamedTuple

from stretto_compress.text.words import IF, NOT, stem, terms_of, tokens_of

_THINKING = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)
_CLAUSES = re.compile(r"[.!?;:,]\s+|[\n。！？；，]")
_NUMBERS = re.compile(r"(?<![\w.])-?\d++(?:[.,]\d++)*+")
_LIST_NUMBERS = re.compile(r"^[ \t]*+\d++[.)] ", re.MULTILINE)
_YES_OR_NO = re.compile(r"\b(yes|no(?=[*_\"]*+(?:[.,!:;\n]|$)))\b", re.IGNORECASE)
_CHOICE = re.compile(
    r"\b(?:answer is|choose|pick|recommend|prefer|vote for|go with|should use) ([^.,;\n]{1,30})"
)
_VERDICT = re.compile(
    r"^[*# ]*+(?:final )?(?:answer|verdict|vote)\**:\**[ ]*+(\S.{0,59})$", re.I | re.MULTILINE
)
_BARE_VERDICT = re.compile(r"\A\**+(yes|no|-?\d++(?:[.,]\d++)*+)[.!*]*+\r?$", re.I | re.MULTILINE)
_OPPOSITES = [
    (frozenset(map(stem, one.split())), frozenset(map(stem, other.split())))
    for one, _, other in (
        pair.partition("/")
        for pair in (
            "approve accept allow grant support adopt/reject decline oppose block",
            "buy long/sell short hold",
            "increase raise higher rise/decrease reduce lower fall cut",
            "good better best positive/bad worse worst negative",
            "pass succeed/fail",
            "right correct/wrong",
            "guilty/innocent",
            "safe/dangerous risky",
        )
    )
]


class Stance(NamedTuple):
    #: The terms of its clauses; those of a negated clause start with "!".
    claims: frozenset[str]
    #: In the order in which they first appear.
    names: tuple[str, ...]
    numbers: frozenset[str]
    #: Each outright yes or no, and each term that follows words such as "I recommend".
    choices: frozenset[str]
    #: What it gives as its answer on a line of its own.
    verdict: str


def claims_of(text: str) -> frozenset[str]:
    claims: set[str] = set()
    for clause in _CLAUSES.split(_THINKING.sub("", text)):
        terms = set(terms_of(clause)) - {IF}
        claims |= {f"!{term}" for term in terms} if NOT in terms else terms
    return frozenset(claims)


def stance_of(text: str) -> Stance:
    text = _LIST_NUMBERS.sub("", _THINKING.sub("", text))
    names: dict[str, None] = {}
    for clause in _CLAUSES.split(text):
        tokens = [token for token in tokens_of(clause) if token.isalnum()]
        # A capital says nothing at the start of a clause, unless the word stands alone.
        names.update({token.casefold(): None for token in tokens[len(tokens) > 1 :] if token[0].isupper()})
    names.pop("i", None)
    numbers = frozenset(number.replace(",", "") for number in _NUMBERS.findall(text))
    choices = {word.lower() for word in _YES_OR_NO.findall(text)}
    choices |= {term for words in _CHOICE.findall(text) for term in terms_of(words)[:1]}
    stated = _VERDICT.findall(text) or _BARE_VERDICT.findall(text.lstrip())
    verdict = "".join(stated[-1:]).strip("*_`\"'.! \r").casefold()
    claims = claims_of(text) or frozenset(text.casefold().split())
    return Stance(claims, tuple(names), numbers, frozenset(choices), verdict)


def _conflict(one: Stance, other: Stance) -> bool:
    """Whether two texts differ on a point, however alike the rest of their words."""
    if one.choices - other.choices and other.choices - one.choices:
        return True
    if one.numbers - other.numbers and other.numbers - one.numbers:
        return True
    ours, theirs = set(one.names), set(other.names)
    if ours - theirs and theirs - ours:
        return True
    if [name for name in one.names if name in theirs][:1] != [name for name in other.names if name in ours][
        :1
    ]:
        return True  # "Postgres over Mongo", "Mongo over Postgres"
    only_one, only_other = one.claims - other.claims, other.claims - one.claims
    return _opposes(only_one, only_other) or _opposes(only_other, only_one)


def _opposes(ours: frozenset[str], theirs: frozenset[str]) -> bool:
    for claim in ours:
        if f"!{claim}" in theirs:
            return True
        if len(claim) > 2 and any(
            stem(prefix + claim) in theirs for prefix in ("un", "in", "im", "il", "dis")
        ):
            return True
    return any(ours & pro and theirs & contra for pro, contra in _OPPOSITES)


def agreement(one: Stance, other: Stance) -> float:
    if one.verdict and other.verdict:
        return float(one.verdict == other.verdict)
    if not one.claims or not other.claims or _conflict(one, other):
        return 0.0
    return 2 * len(one.claims & other.claims) / (len(one.claims) + len(other.claims))
