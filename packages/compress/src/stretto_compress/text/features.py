"""What the ranking knows of a sentence or a clause. It sees shapes and overlaps, never particular words."""

from __future__ import annotations

import re
from collections import Counter
from itertools import filterfalse, pairwise
from math import log

from stretto_compress.text.sentences import Sentence
from stretto_compress.text.words import IF, NOT, stem, terms_of, word_set

Row = tuple[float, ...]

GENERAL = (
    "length",
    "offset",
    "paragraph_length",
    "continues",
    "new_terms",
    "new_names",
    "new_numbers",
    "has_number_word",
    "defines",
)
GUIDED = (
    "length",
    "opens_paragraph",
    "position",
    "match",
    "match_of_best",
    "pairs",
    "match_with_previous",
    "match_in_paragraph",
    "paragraph_match",
    "paragraph_pairs",
    "topic_match",
    "has_date",
    "has_number",
    "has_name",
    "names_agent",
    "has_place",
)

# In tokens: the lengths that the weights were fitted on, beyond which they are not stretched.
_SHORT_PARAGRAPH, _LONG_PARAGRAPH = 60, 300
_NUMBER_WORDS = word_set("two three four five six seven eight nine ten hundred thousand million billion half")
_DEFINING = word_set('called known named termed " “ : because due')
_asks_date = re.compile(r"\b(?:when|year|date|century|decade|wann|cuándo|quand|когда)\b", re.I).search
_asks_number = re.compile(
    r"\bhow (?:many|much|long|old|far|big|tall)|\b(?:percent|number|cost|price)", re.I
).search
_asks_name = re.compile(r"\b(?:who|whom|whose|wer|quién|кто)\b", re.I).search
_asks_place = re.compile(r"\b(?:where|wo|dónde|où|где)\b", re.I).search
_has_date = re.compile(r"[12]\d{3}|century|(?:Jan|Febr)uary|March|April|June|July|August|[mo]ber\b").search
_has_number = re.compile(r"\b(?:\d{1,3}|two|three|four|five|six|seven|eight|nine|ten|twelve)\b").search
_has_agent = re.compile(r" by (?:[\w-]+ ){0,4}[A-Z]").search
_has_place = re.compile(r" (?:in|at|from|near) (?:the )?[A-Z]").search


def general_rows(sentences: list[Sentence]) -> list[Row]:
    """A row for each clause: where it stands, and how much it says that the text has not said before."""
    rows: list[Row] = []
    seen: set[str] = set()
    lengths: Counter[int] = Counter()
    for sentence in sentences:
        lengths[sentence.paragraph] += sum([len(clause.tokens) for clause in sentence.clauses])
    paragraph = offset = 0
    for sentence in sentences:
        if sentence.paragraph != paragraph:
            paragraph, offset = sentence.paragraph, 0
        for number, clause in enumerate(sentence.clauses):
            tokens, size = clause.tokens, len(clause.tokens) + 2
            new = set(clause.terms) - seen
            seen |= new
            initials = [token[0] for token in filterfalse(str.islower, tokens[1:]) if stem(token) in new]
            rows.append(
                (
                    log(size),
                    log(1 + min(offset, _LONG_PARAGRAPH) / 20),
                    log(min(max(lengths[paragraph], _SHORT_PARAGRAPH), _LONG_PARAGRAPH)),
                    number > 0,
                    len(new) / max(size, len(clause.terms)),
                    (sum(map(str.isupper, initials)) / size) ** 0.5,
                    (sum(map(str.isdigit, initials)) / size) ** 0.5,
                    not _NUMBER_WORDS.isdisjoint(tokens),
                    not _DEFINING.isdisjoint(tokens),
                )
            )
            offset += len(tokens)
    return rows


def rarities(wanted: set[str], found: list[set[str]]) -> dict[str, float]:
    """Each wanted term that occurs, weighted by how few of the sets have it. The weights add up to 1."""
    counts = Counter([term for terms in found for term in terms & wanted])
    # Sorted, so that sums of these come out the same in every process.
    weights = {term: log(1 + (len(found) - n + 0.5) / (n + 0.5)) for term, n in sorted(counts.items())}
    total = sum(weights.values())
    # Multiples of 2**-30 add up exactly, in whatever order a set gives them.
    return {term: round(weight / total * 2**30) / 2**30 for term, weight in weights.items()}


def guided_rows(sentences: list[Sentence], query: str) -> list[Row]:
    """A row for each sentence: how it, and what is around it, meets the query. Empty if nothing does."""
    asked = [term for term in terms_of(query) if term not in (NOT, IF)]
    wanted, wanted_pairs = set(asked), set(pairwise(asked))
    hits = [wanted.intersection(sentence.terms) for sentence in sentences]
    weight = rarities(wanted, hits).__getitem__
    if not any(hits):
        return []
    pairs = [
        wanted_pairs.intersection(pairwise(sentence.terms)) if len(hit) > 1 else set()
        for sentence, hit in zip(sentences, hits, strict=True)
    ]
    around: dict[int, set[str]] = {}
    pairs_around: dict[int, set[tuple[str, str]]] = {}
    topic: dict[int, float] = {}
    for sentence, hit, pair in zip(sentences, hits, pairs, strict=True):
        if sentence.paragraph not in around:
            around[sentence.paragraph], pairs_around[sentence.paragraph] = set(), set()
            topic[sentence.paragraph] = len(wanted.intersection(sentence.terms[:4])) / 4
        around[sentence.paragraph] |= hit
        pairs_around[sentence.paragraph] |= pair
    paragraph_match = {paragraph: sum(map(weight, hit)) for paragraph, hit in around.items()}
    matches = [sum(map(weight, hit)) for hit in hits]
    best, pair_count = max(matches) or 1, len(wanted_pairs) or 1
    date, number, name, place = _asks_date(query), _asks_number(query), _asks_name(query), _asks_place(query)
    rows: list[Row] = []
    for index, (sentence, hit, match) in enumerate(zip(sentences, hits, matches, strict=True)):
        text, paragraph = sentence.text, sentence.paragraph
        rows.append(
            (
                log(len(sentence.terms) + 2),
                not sentence.position,
                log(1 + min(sentence.position, 8)),
                match,
                match / best,
                len(pairs[index]) / pair_count,
                sum(map(weight, hit | hits[index - 1])) if sentence.position else match,
                match / (paragraph_match[paragraph] or 1),
                paragraph_match[paragraph],
                len(pairs_around[paragraph]) / pair_count,
                topic[paragraph],
                bool(date and _has_date(text)),
                bool(number and _has_number(text)),
                bool(name and _has_other_name(sentence, wanted)),
                bool(name and _has_agent(text)),
                bool(place and _has_place(text)),
            )
        )
    return rows


def _has_other_name(sentence: Sentence, wanted: set[str]) -> bool:
    """Whether it has two capitalised words in a row that the query does not."""
    return any(
        first.istitle()
        and second.istitle()
        and stem(first)
        and wanted.isdisjoint((stem(first), stem(second)))
        for clause in sentence.clauses
        for first, second in pairwise(clause.tokens)
    )
