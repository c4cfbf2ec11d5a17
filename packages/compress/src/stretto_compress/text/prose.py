"""Chooses the clauses that fit, and writes them out with a mark at each cut."""

from __future__ import annotations

import re

from stretto_compress.text.ranking import Weights, shipped_weights, worth
from stretto_compress.text.sentences import Clause, Sentence, is_pleasantry, split
from stretto_compress.text.words import NOT

CUT = "…"

_filler_opening = re.compile(
    r"(?:(?:Basically|Essentially|Actually|Honestly|Well|Okay|So|Anyway|Of course|In other words|To be honest"
    r"|Needless to say|As you (?:may )?know|As a matter of fact|At the end of the day),"
    r"|It(?: is|'s) (?:worth noting|worth mentioning|important to note) that|It should be noted that) (?=\w)"
).match
# A denial this short is a verdict or a state of affairs, such as "She is not well today."
_SHORT_DENIAL = 12
# So many are always kept. Where there are more, they get up to half the room.
_FEW_DENIALS = 3


def shorten_prose(
    text: str,
    ratio: float,
    query: str | None,
    min_length: int = 20,
    remove_filler: bool = True,
    weights: Weights | None = None,
) -> str:
    sentences = split(text, min_length)
    prose = [sentence for sentence in sentences if not sentence.verbatim]
    if not prose:
        return text
    choice = _Choice(sentences, ratio)
    candidates = _distinct(prose, remove_filler) or prose
    for sentence in candidates:
        if sentence.forbids:
            choice.take(sentence.clauses[-1], force=True)
    denials = [
        s.clauses[0] for s in candidates if NOT in s.terms and len(s.clauses[0].tokens) <= _SHORT_DENIAL
    ]
    reserve, few = choice.tokens_left / 2, len(denials) <= _FEW_DENIALS
    for denial in denials:
        if few or choice.tokens_left > reserve:
            choice.take(denial, force=few)
    runs = _runs(candidates, worth(candidates, query, weights or shipped_weights()))
    _, _, best = max(runs, key=lambda run: run[1])
    if not choice.fits(best[0]):
        # Over the target is better than without the point.
        choice.take(best[0], force=bool(query) or not any(choice.fits(run[0]) for _, _, run in runs))
    for _, _, run in sorted(runs, key=lambda run: -run[0]):
        for clause in run:
            if not choice.take(clause):
                break
    return _write(text, sentences, choice.kept, remove_filler)


def _distinct(sentences: list[Sentence], remove_filler: bool) -> list[Sentence]:
    """Without pleasantries, and without repeats under the same heading."""
    first: dict[tuple[str, Clause | None], Sentence] = {}
    for sentence in sentences:
        if not (remove_filler and is_pleasantry(sentence.text)):
            first.setdefault((sentence.text, sentence.clauses[0].needs), sentence)
    return list(first.values())


def _runs(sentences: list[Sentence], values: list[float]) -> list[tuple[float, float, list[Clause]]]:
    """Clauses to take together, with their value per token and in all.

    A clause that is worth more than the one it needs is joined to it, so a sentence's runs fall in value.
    """
    runs: list[tuple[float, float, list[Clause]]] = []
    remaining = iter(values)
    for sentence in sentences:
        first = len(runs)
        for clause in sentence.clauses:
            value, run = next(remaining), [clause]
            size = len(clause.tokens)
            while len(runs) > first and value / size >= runs[-1][0] * 0.999:
                density, earlier, clauses = runs.pop()
                value, size, run = value + earlier, size + round(earlier / density), clauses + run
            runs.append((value / size, value, run))
    return runs


class _Choice:
    """The clauses kept so far. Both words and characters, marks included, stay within the ratio."""

    def __init__(self, sentences: list[Sentence], ratio: float) -> None:
        clauses = [clause for sentence in sentences for clause in sentence.clauses]
        self._places = {clause: place for place, clause in enumerate(clauses)}
        self._clauses = clauses
        self.kept = {clause for sentence in sentences if sentence.verbatim for clause in sentence.clauses}
        free = [clause for clause in clauses if clause not in self.kept]
        # With nothing kept there is one cut.
        self.tokens_left = int(ratio * sum([len(clause.tokens) for clause in free])) - 1
        self._chars_left = int(ratio * sum([clause.end - clause.start + 1 for clause in free])) - 3

    def fits(self, clause: Clause) -> bool:
        _, tokens, chars = self._cost(clause)
        return tokens <= self.tokens_left and chars <= self._chars_left

    def take(self, clause: Clause, force: bool = False) -> bool:
        """Keep a clause with those that it needs, if they fit."""
        if len(clause.tokens) > self.tokens_left + 1 and not force:
            return clause in self.kept
        added, tokens, chars = self._cost(clause)
        if not force and (tokens > self.tokens_left or chars > self._chars_left):
            return False
        self.kept.update(added)
        self.tokens_left -= tokens
        self._chars_left -= chars
        return True

    def _cost(self, last: Clause) -> tuple[list[Clause], int, int]:
        added: list[Clause] = []
        tokens = chars = 0
        clauses, kept = self._clauses, self.kept
        clause: Clause | None = last
        while clause and clause not in kept:
            place = self._places[clause]
            # It splits a cut in two, shortens it, or fills it.
            marks = (place > 0 and clauses[place - 1] not in kept) - 1
            if place + 1 < len(clauses):
                marks += clauses[place + 1] not in kept and clauses[place + 1] not in added[-1:]
            tokens += len(clause.tokens) + marks
            chars += clause.end - clause.start + 2 + 3 * marks
            added.append(clause)
            clause = clause.needs
        return added, tokens, chars


def _write(text: str, sentences: list[Sentence], kept: set[Clause], remove_filler: bool) -> str:
    pieces: list[str] = []
    written = 0
    cut: tuple[int, int] | None = None
    for sentence in sentences:
        for clause in sentence.clauses:
            if clause not in kept:
                cut = (cut[0] if cut else clause.start, clause.end)
                continue
            if cut:
                after = text[cut[1] : clause.start]
                if "\n" not in after and pieces and text.find("\n", cut[0], cut[1]) >= 0:
                    after = "\n"  # or it would seem to go on from another line
                pieces += (_space(text[written : cut[0]]) if pieces else "", CUT, _space(after, True))
            else:
                pieces.append(text[written : clause.start])
            piece = text[clause.start : clause.end]
            if remove_filler and not sentence.verbatim and clause is sentence.clauses[0]:
                piece = _without_filler(piece)
            pieces.append(piece)
            written, cut = clause.end, None
    pieces += (_space(text[written : cut[0]]), CUT) if cut else (text[written:],)
    return "".join(pieces)


def _space(gap: str, indent: bool = False) -> str:
    """The white space beside a mark: on its own line if the cut began or ended one."""
    if "\n" not in gap:
        return gap[:1]
    return "\n" + gap.rpartition("\n")[2] if indent else "\n"


def _without_filler(sentence: str) -> str:
    if not (match := _filler_opening(sentence)):
        return sentence
    rest = sentence[match.end() :]
    word = rest.partition(" ")[0]
    return rest[0].upper() + rest[1:] if word.isalpha() and word.islower() else rest
