"""Splits a text where a cut leaves the meaning of the rest as it was."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from stretto_compress.text.blocks import gaps, paragraphs, verbatim_spans
from stretto_compress.text.words import FUNCTION_WORDS, IF, NOT, stem, terms_of, tokens_of, word_set

_SENTENCE_END = re.compile(
    r"""[.!?\n。！？।؟۔ ](?:(?<=[.!?])[.!?]{0,9}+["'”’»)\]*]{0,9}+(?:\[\w{1,3}\]){0,9}+\s++|(?<=\n)\s*+
    |(?<=[。！？।؟۔])[」』”）]*+\s*+|(?<=[\u0e00-\u0e7f][ ])(?=[\u0e00-\u0e7f]))""",
    re.VERBOSE,
)
# The same, for text with no other script. Not stopping at each space makes it several times as fast.
_LATIN_SENTENCE_END = re.compile(
    r"""[.!?\n](?:(?<=\n)\s*+|[.!?]{0,9}+["'”’»)\]*]{0,9}+(?:\[\w{1,3}\]){0,9}+\s++)"""
)
_has_other_stops = re.compile("[。！？।؟۔\u0e00-\u0e7f]").search
_LONGEST_SPLIT = 2_000
_ABBREVIATIONS = word_set("""
mr mrs ms dr prof st sr jr mt ft gen gov sen rep rev lt col capt sgt inc ltd co corp vs etc approx ca cf al
fig vol pp art sec dept est jan feb aug sept sep oct nov dec nr bzw ggf sra mme ул см руб
""")
# Never before a contrast ("but", "although"), which takes back part of what came first.
_CLAUSE_END = re.compile(
    r"""[;；,](?:(?<=;)\ (?!but|however)|(?<=；)
    |(?<=,)\ (?=(?:and|while|whereas|which|who|whose|where|with|including|such\ as|as|because|since|so
    |(?!pending|barring|excluding|depending)[a-z]{3,}ing|und|während|y|et|котор\w+)\ ))""",
    re.VERBOSE,
)
# "The bridge, which is old, was closed": up to the second comma there is no statement yet.
_verb_resumes = re.compile(
    r", (?:is|are|was|were|ha[sd]|have|will|would|can|could|may|bec[ao]me|[a-z]+ed) "
).search
_opens_dependent = re.compile(
    r"(?:Although|Though|While|When|Because|Since|After|Before|As|Despite) [^,]*,\s*$"
).match
_qualifies = re.compile(r" (?:[Oo]nly|until|but|although|though|however|wrong|incorrect)\b").search
# A sentence that takes back or limits the one before it.
_retracts = re.compile(
    r"(?:(?:But|However,) (?:only|not)|Only (?:if|when|after|once)|Not (?:if|when|before|until)|Unless|Except"
    r"|Provided(?: that|,)|(?:(?:But|However,|Actually,) )?(?:[Tt]h(?:is|at)(?: claim)?|[Ii]t)"
    r"(?:(?: is| was|['’]s) (?:false|untrue|wrong|incorrect|not (?:true|correct|the case))"
    r"|(?: is| was)n['’]t (?:true|correct|the case)))\b"
).match
_starts_item = re.compile(r"(?:[-*+•]|\d{1,3}[.)])\s|[|#{]").match
_is_heading = re.compile(r"#{1,6} |\*\*[^*\n]+\*\*:?$").match
_is_table_head = re.compile(
    r"\|[^\n]*+\n[ |:]*+-[- |:]*+(?=\r?\n)|(?:[\w\"][\w \"]{0,40}+[,\t]){2,}+[\w\"][\w \"]{0,40}+(?=\r?\n)"
).match
is_pleasantry = re.compile(
    r"(?:(?:(?:That's a )?(?:great|good) question|I hope (?:this|that) helps|I(?:'d| would) be happy to help"
    r"|Let me think(?: about (?:this|that|it))?(?: carefully| step by step)?"
    r"|Let me know if you (?:have any (?:other |more |further )?questions|need anything else))[.!] ?)+",
    re.IGNORECASE,
).fullmatch
_forbids = re.compile(
    r"""(?:^[\W\d]*+|[.!:;]\s|\b(?:please|but|so)\s|,\s(?=do\snot|never))(?:do\snot|don['’]?t|never|avoid|no\sone\smay)\b
    |\b(?:must|shall|should|may)(?:\s(?:not|never)|n['’]t)\b|\bnot\s(?:be\s)?(?:allowed|approved|permitted)
    |\b(?:under\sno\scircumstances|(?:is|are)\s(?:forbidden|prohibited))\b|(?-i:\b(?:NOT|NEVER)\b)
    |\b(?:(?:darf|dürfen|bitte)\s(?:\w+\s){0,4}(?:nicht|kein\w*)|auf\skeinen\sfall|niemals|ne\s(?:pas|jamais)
    |ne\s\w+ez\s(?:pas|jamais)|no\s(?:se\s)?debe\w*|não\sdeve\w*|non\sdeve|нельзя|запрещено|не\s\w+[йи]те)\b
    |不要|不得|请勿|請勿|禁止|切勿|ないでください|てはいけ|마세요|마십시오|ห้าม|อย่า(?!ง)""",
    re.IGNORECASE | re.VERBOSE,
).search


@dataclass(slots=True, eq=False)
class Clause:
    """The least that can be kept or cut."""

    start: int
    end: int
    tokens: list[str]
    terms: list[str]
    #: What it cannot be read without: the clause that it goes on from, or its list's or table's head.
    needs: Clause | None = None


@dataclass(slots=True, eq=False)
class Sentence:
    text: str
    clauses: list[Clause]
    terms: list[str]
    paragraph: int
    #: How many sentences of its paragraph come before it.
    position: int
    #: Code or JSON, or the words that share a line with it.
    verbatim: bool = False
    forbids: bool = False


def split(text: str, min_length: int) -> list[Sentence]:
    """The sentences of a text. No clause, and no sentence with a neighbour, is shorter than `min_length`."""
    splitter = _Splitter(text, min_length)
    spans = verbatim_spans(text)
    for (start, end), span in zip(gaps(spans, len(text)), [*spans, None], strict=True):
        splitter.add_prose(start, end)
        if span:
            splitter.add_verbatim(*span)
    return splitter.sentences


class _Splitter:
    def __init__(self, text: str, min_length: int) -> None:
        self.text, self.min_length = text, min_length
        self.sentences: list[Sentence] = []
        self.paragraph = 0
        self.heading: Clause | None = None
        #: A line that ends in a colon, for the list that may follow it.
        self.lead_in: Clause | None = None
        self.ends = _SENTENCE_END if not text.isascii() and _has_other_stops(text) else _LATIN_SENTENCE_END

    def add_verbatim(self, start: int, end: int) -> None:
        if self.sentences and (last := self.sentences[-1]).text[-1] not in ".!?。":
            last.verbatim = True  # the words that lead up to it
        self.paragraph += 1
        clause = Clause(start, end, [], [])
        self.sentences.append(Sentence(self.text[start:end], [clause], [], self.paragraph, 0, True))

    def add_prose(self, start: int, end: int) -> None:
        first = len(self.sentences)
        for left, right in paragraphs(self.text, start, end):
            self._add_paragraph(left, right)
        if first and len(self.sentences) > first:
            after = self.sentences[first]
            after.verbatim |= "\n" not in self.text[start : after.clauses[0].start]

    def _add_paragraph(self, start: int, end: int) -> None:
        self.paragraph += 1
        raw = self.text[start:end]
        start, body = start + len(raw) - len(raw.lstrip()), raw.strip()
        if not _starts_item(body):
            self.lead_in = None
        spans = list(self._bounds(body))
        head = _is_table_head(body) if "\n" in body else None
        if head:
            spans = [(0, head.end()), *[span for span in spans if span[0] >= head.end()]]
        for position, (left, right) in enumerate(spans):
            text = body[left:right]
            if text[0] in "#*" and _is_heading(text):
                self.lead_in = self.heading = None
                self.heading = self._add_sentence(text, start + left, position).clauses[-1]
            elif text[-1] in ":：" or (head and not position):
                self.lead_in = None
                self.lead_in = self._add_sentence(text, start + left, position).clauses[-1]
            else:
                self._add_sentence(text, start + left, position)

    def _bounds(self, body: str) -> Iterator[tuple[int, int]]:
        """The sentences of a paragraph. A short one, such as `No.`, stays with the one before it."""
        wrapped = body[-1] in ".!?" and body.count("\n") < 40
        start, ticks, held = 0, "`" in body, None
        for match in [*self.ends.finditer(body), None]:
            if match is None:
                stop = following = len(body)
            else:
                at, following = match.span()
                if following == len(body) or not _ends_sentence(body, start, at, following, wrapped):
                    continue
                if ticks and "\n" not in match[0] and body.count("`", max(start, at - 500), at) % 2:
                    continue
                stop = following
            text = body[start:stop].rstrip()
            span = (start, start + len(text))
            short = len(text) < self.min_length and len(text.encode("utf-8", "replace")) < self.min_length
            if held and (
                (_retracts(text) and held[1] - held[0] < _LONGEST_SPLIT)
                or (short and "\n" not in body[held[1] : start] and not self._stands_alone(text, held))
            ):
                held = (held[0], span[1])
            elif text:
                if held:
                    yield held
                held = span
            start = following
        if held:
            yield held

    def _stands_alone(self, text: str, before: tuple[int, int]) -> bool:
        return before[1] - before[0] > 25 * self.min_length or bool(_forbids(text) or is_pleasantry(text))

    def _add_sentence(self, text: str, start: int, position: int) -> Sentence:
        lead = self.lead_in or self.heading
        clauses = self._clauses(text, start, lead)
        terms = clauses[0].terms if len(clauses) == 1 else [t for clause in clauses for t in clause.terms]
        negated = NOT in terms
        if len(clauses) > 1 and (negated or IF in terms):
            # A negation or a condition may reach over any of its clauses.
            tokens = [token for clause in clauses for token in clause.tokens]
            clauses = [Clause(start, start + len(text), tokens, terms, lead)]
        sentence = Sentence(text, clauses, terms, self.paragraph, position)
        sentence.forbids = negated and bool(_forbids(text))
        # What is listed under "Never do this:" is forbidden too.
        if self.lead_in and self.sentences[-1].forbids:
            sentence.forbids = True
        self.sentences.append(sentence)
        return sentence

    def _clauses(self, text: str, start: int, lead: Clause | None) -> list[Clause]:
        edges, least = [0], self.min_length
        if 2 * least < len(text) < _LONGEST_SPLIT and text[0] not in "|{" and "`" not in text:
            for match in _CLAUSE_END.finditer(text):
                at, after = match.span()
                long_enough = at - edges[-1] >= least and len(text) - after >= least
                if long_enough and _can_end(text[edges[-1] : after], text[at:]):
                    edges.append(after)
        clauses = []
        for left, right in pairwise([*edges, len(text)]):
            piece = text[left:right].rstrip()
            tokens = tokens_of(piece)
            lead = Clause(start + left, start + left + len(piece), tokens, terms_of(piece, tokens), lead)
            clauses.append(lead)
        return clauses


def _can_end(clause: str, rest: str) -> bool:
    """Whether a sentence that stops after this clause still says something true."""
    if (
        clause.count("(") != clause.count(")")
        or clause.count('"') % 2
        or clause.count("“") != clause.count("”")
    ):
        return False
    return not (_verb_resumes(rest) or _opens_dependent(clause) or _qualifies(rest))


def _ends_sentence(body: str, start: int, at: int, following: int, wrapped: bool) -> bool:
    mark, after = body[at], body[following]
    if mark not in ".\n":
        return mark not in "!?" or not after.islower()
    words = body[max(start, at - 24) : at].split()
    word = words[-1].lstrip("(\"'").lower() if words else ""
    if mark == "\n":
        if _starts_item(body, following) or word.endswith(":"):
            return True
        runs_on = word.endswith((",", "n't")) or word in FUNCTION_WORDS or (word and stem(word) in (NOT, IF))
        return not (runs_on or (wrapped and (after.islower() or at - start > 50)))
    if word in _ABBREVIATIONS or (len(word) == 1 and word.isalpha()):
        return "\n" in body[at:following] and bool(_starts_item(body, following))
    if "\n" in body[at:following]:
        return True
    if word.isdigit():  # the number of a list item, or a German ordinal
        return (
            not after.islower()
            and len(words) > 1
            and not (len(word) < 3 and words[-2] in ("am", "im", "der"))
        )
    if word == "no" and after.isdigit():
        return False
    dotted = len(word) > 2 and word[-2] == "." and word[-1].isalpha()
    return not dotted and (not after.islower() or body[start].islower())
