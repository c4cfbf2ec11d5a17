"""BM25, fused with embeddings, in which the turns of a conversation lend relevance to their neighbours."""

from __future__ import annotations

import math
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stretto_context.checks import require_share
from stretto_context.search.words import Analyzer, shared_analyzer, words_of
from stretto_protocols import ConfigError

Floats = NDArray[np.float32]

# BM25. Length counts for less than usual: the shortest turns of a chat are mostly small talk.
_K1, _B = 1.2, 0.5
# An item is credited with a query word that is one or two items away, at this share of its weight.
_BORROWED = (0.5, 0.35)
# It then gets a part of the scores around it, so a passage on the topic beats a stray mention.
_NEARBY = np.array([0.75 ** (abs(away) - 1) if away else 0 for away in range(-6, 7)], np.float32)
# What a person says counts for this much more when the query names them.
_NAMED_SPEAKER = 0.5
# That part, and the weight of embeddings, for items of so many terms: single turns, and paragraphs.
# A turn is often the whole answer, and embeds poorly.
_AVERAGE_TERMS, _NEARBY_WEIGHT, _SIMILARITY = (15, 35), (0.25, 0.45), (0.8, 1.4)
# Order counts from nothing to in full as adjacent items share words this much more often than by chance.
_UNRELATED, _RELATED = 1.15, 1.4
# Even in a dialogue that never stays on a subject, an answer follows its question.
_LEAST_IN_DIALOGUE = 0.25
_MAX_QUERY_TERMS = 64

_SPEAKER = re.compile(r"^(?:\[[^\]\n]{1,60}\] ?)?([^\W\d][^:\n]{0,29}): (.*)", re.MULTILINE)


class _Postings:
    __slots__ = ("rows", "weights")

    def __init__(self) -> None:
        self.rows, self.weights = array("i"), array("f")

    def arrays(self) -> tuple[NDArray[np.intp], Floats]:
        # Copies, since an array cannot grow while a view of it exists.
        return np.frombuffer(self.rows, np.intc).astype(np.intp), np.array(self.weights, np.float32)


@dataclass(frozen=True)
class Corpus:
    """What ranking needs to know of a collection, when an index holds only some of its texts."""

    size: int
    #: How many texts have each term of the query.
    frequencies: Mapping[str, int]
    average_length: float
    neighbours: float
    #: To the query.
    average_similarity: float


class SearchIndex:
    """Ranks texts, known by their keys, in the order in which they were added. It is not thread-safe.

    `neighbours`, from 0 to 1, is how much that order matters. By default it is measured: in full
    for a conversation or a document, and not at all for unrelated facts.
    """

    def __init__(
        self,
        *,
        language: str = "english",
        stop_words: Iterable[str] | None = None,
        neighbours: float | None = None,
    ) -> None:
        require_share(neighbours=neighbours or 0)
        self._analyzer = shared_analyzer(language) if stop_words is None else Analyzer(language, stop_words)
        self._neighbours = neighbours
        self.clear()

    def clear(self) -> None:
        self._keys: list[Any] = []
        self._rows: dict[Any, int] = {}
        self._terms: dict[str, _Postings] = {}
        #: By a name's first word, then by the name.
        self._speakers: dict[str, dict[tuple[str, ...], _Postings]] = {}
        self._lengths, self._groups = array("f"), array("b")
        self._total_length = 0.0
        self._vectors: Floats | None = None
        self._embedded = array("b")
        # How often an uncommon word was also in the item before, and how often chance would have it so.
        self._carried = self._by_chance = 0.0
        self._replies = 0
        self._last_speaker: str | None = None

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._rows)

    @property
    def is_wasteful(self) -> bool:
        """Whether most of it is removed items, so that it is worth building again."""
        return len(self._keys) > 2 * len(self._rows) + 64

    @property
    def average_length(self) -> float:
        return self._total_length / (len(self._rows) or 1) or 1

    @property
    def neighbours(self) -> float:
        if self._neighbours is not None:
            return self._neighbours
        # Until the words show otherwise, turns of a dialogue are taken to be related, and other items not.
        is_dialogue = 2 * self._replies > max(len(self._keys), 16)
        assumed, least = (_RELATED, _LEAST_IN_DIALOGUE) if is_dialogue else (1, 0)
        cohesion = (self._carried + 20 * assumed) / (self._by_chance + 20)
        return min(1.0, max(least, (cohesion - _UNRELATED) / (_RELATED - _UNRELATED)))

    def add(self, key: Any, text: str, source: str = "", group: int = 0) -> None:
        """Add a text, in place of any with this key. `group`, 0 to 127, is for `search` to select by."""
        self.remove(key)
        row, terms = len(self._keys), self._analyzer.terms(text)
        self._rows[key] = row
        self._keys.append(key)
        self._groups.append(group)
        self._embedded.append(False)
        self._lengths.append(len(terms))
        self._total_length += len(terms)
        known, uncommon, carried, seen = self._terms, max(1, row // 10), 0, 0
        for term, count in Counter(terms).items():
            postings = known.get(term)
            if postings is None:
                postings = known[term] = _Postings()
            elif len(postings.rows) <= uncommon:
                carried += postings.rows[-1] == row - 1
                seen += len(postings.rows)
            postings.rows.append(row)
            postings.weights.append(count)
        self._carried += carried
        self._by_chance += seen / max(row, 1)
        self._add_speakers(row, text, source)

    def add_gap(self) -> None:
        """Keep the next text from being a neighbour of the last one."""
        size = len(_NEARBY) // 2 + len(_BORROWED)
        self._keys += [None] * size
        self._groups.extend([-1] * size)
        self._embedded.extend([False] * size)
        self._lengths.extend([0] * size)

    def _add_speakers(self, row: int, text: str, source: str) -> None:
        """Note each one's share of the text: by lines such as `Ana: hello`, or else all is the source's."""
        said: dict[str, int] = {}
        for name, line in _SPEAKER.findall(text):
            said[name] = said.get(name, 0) + len(line) + 1
        shares: dict[tuple[str, ...], float] = {}
        for name, size in (said or {source: 1}).items():
            shares[tuple(words_of(name))] = size / (sum(said.values()) or 1) if len(said) < 50 else 0
        speaker = next(iter(said), None)
        for words, share in shares.items():
            if words and share:
                names = self._speakers.setdefault(words[0], {})
                if words not in names:
                    names[words] = _Postings()
                elif len(said) == 1 and self._last_speaker not in (None, speaker):
                    self._replies += 1
                names[words].rows.append(row)
                names[words].weights.append(share)
        self._last_speaker = speaker

    def remove(self, key: Any) -> None:
        row = self._rows.pop(key, None)
        if row is not None:
            self._groups[row], self._embedded[row] = -1, False
            self._total_length -= self._lengths[row]

    def set_vector(self, key: Any, vector: Floats) -> None:
        """Give a text its embedding, of length 1."""
        if (row := self._rows.get(key)) is None:
            return
        if self._vectors is None:
            self._vectors = np.zeros((0, len(vector)), np.float32)
        self._check_size(vector, self._vectors)
        if row >= len(self._vectors):
            grown = np.zeros((len(self._keys) * 3 // 2 + 1, len(vector)), np.float32)
            grown[: len(self._vectors)] = self._vectors
            self._vectors = grown
        self._vectors[row], self._embedded[row] = vector, True

    def vector(self, key: Any) -> Floats | None:
        row = self._rows[key]
        return self._vectors[row] if self._vectors is not None and self._embedded[row] else None

    @staticmethod
    def _check_size(vector: Floats, vectors: Floats) -> None:
        if len(vector) != vectors.shape[1]:
            raise ConfigError(
                f"The embedder gave {len(vector)} numbers where earlier texts have {vectors.shape[1]}. "
                "Give each embedding model its own model_id."
            )

    def search(
        self, query: str, vector: Floats | None = None, group: int | None = None, corpus: Corpus | None = None
    ) -> Iterator[tuple[Any, float]]:
        """Keys and scores from 0 to 1, best first, and of equals the newest. Sorting is done on demand."""
        if not self._rows:
            return iter(())
        groups = np.array(self._groups, np.int8)
        alive, linked = groups >= 0, (corpus or self).neighbours
        average = (corpus or self).average_length
        own, scores, quality = self._lexical(query, alive, linked, average, corpus)
        if vector is not None and (dense := self._dense(vector, corpus)):
            lift, closest = dense
            lift *= np.interp(average, _AVERAGE_TERMS, _SIMILARITY) * (scores.max() or 1)
            own, scores, quality = own + lift, scores + lift, max(quality, closest)
        if linked:
            part = linked * float(np.interp(average, _AVERAGE_TERMS, _NEARBY_WEIGHT))
            scores = scores + part * np.convolve(scores, _NEARBY)[6:-6]
        self._favour_speakers(query, scores)
        wanted = alive if group is None else groups == group
        scores *= wanted
        if not (best := float(scores.max())):
            return iter(())
        if linked:
            # One item that matches far better than any other is the answer, whatever surrounds the rest.
            own *= wanted
            leader = own.argmax()
            if np.count_nonzero(own * 1.5 > own[leader]) == 1:
                scores[leader] = best = best * 1.001
        return _best_first(self._keys, scores * (min(quality, 1.0) / best))

    def _lexical(
        self, query: str, alive: NDArray[np.bool_], linked: float, average: float, corpus: Corpus | None
    ) -> tuple[Floats, Floats, float]:
        """Each item's own score, that with borrowed words, and how much of the query the best one has."""
        size, count = len(self._keys), corpus.size if corpus else len(self._rows)
        asked = dict.fromkeys(self._analyzer.terms(query))
        terms = sorted(
            [term for term in asked if term in self._terms], key=lambda term: len(self._terms[term].rows)
        )
        own = np.zeros(size, np.float32)
        borrowed = np.zeros(size, np.float32) if linked else own
        lengths = np.array(self._lengths, np.float32)
        possible = (len(asked) - len(terms)) * math.log(2 * count + 2) / 2
        for term in terms[:_MAX_QUERY_TERMS]:
            rows, counts = self._terms[term].arrays()
            if len(self._rows) < size:
                rows, counts = rows[alive[rows]], counts[alive[rows]]
            weight = rarity(corpus.frequencies.get(term, len(rows)) if corpus else len(rows), count)
            possible += weight
            gains = weight * (_K1 + 1) * counts / (counts + _K1 * (1 - _B + _B * lengths[rows] / average))
            own[rows] += gains
            if linked:
                borrowed += _with_borrowing(rows, gains, size, linked)
        return own, borrowed, float(own.max()) / (possible or 1)

    def _dense(self, vector: Floats, corpus: Corpus | None) -> tuple[Floats, float] | None:
        """How far each item's similarity is above the average, from 0 to 1, and the highest similarity."""
        rows = np.flatnonzero(np.array(self._embedded, np.int8))
        if self._vectors is None or not len(rows):
            return None
        self._check_size(vector, self._vectors)
        similar = (self._vectors[: rows[-1] + 1] @ vector)[rows]
        closest = float(similar.max())
        if closest <= 0:
            return None
        # The small second part keeps the order of the rest, and serves a store whose items are all alike.
        average = corpus.average_similarity if corpus else similar.mean()
        above = np.maximum(similar - average, 0) + np.maximum(similar, 0) / 1000
        lift = np.zeros(len(self._keys), np.float32)
        lift[rows] = above / above.max()
        return lift, closest

    def _favour_speakers(self, query: str, scores: Floats) -> None:
        words = {word.removesuffix("'s") for word in words_of(query)}
        for word in sorted(words & self._speakers.keys()):
            for name, postings in self._speakers[word].items():
                if words.issuperset(name):
                    rows, shares = postings.arrays()
                    scores[rows] *= 1 + _NAMED_SPEAKER * shares


def rarity(frequency: int, size: int) -> float:
    """The weight of a term that `frequency` of `size` texts have."""
    return math.log(1 + (max(size - frequency, 0) + 0.5) / (frequency + 0.5))


def _with_borrowing(rows: NDArray[np.intp], gains: Floats, size: int, linked: float) -> Floats:
    """One word's worth to each item: its own, or a share of a neighbour's if that is more."""
    own = np.zeros(size, np.float32)
    own[rows] = gains
    best = own.copy()
    for distance, share in enumerate(_BORROWED, 1):
        lent = own * (share * linked)
        np.maximum(best[distance:], lent[:-distance], out=best[distance:])
        np.maximum(best[:-distance], lent[distance:], out=best[:-distance])
    return best


def _best_first(keys: Sequence[Any], scores: Floats) -> Iterator[tuple[Any, float]]:
    rows, wanted = np.flatnonzero(scores > 0)[::-1], 32
    while len(rows):
        values = scores[rows]
        least = np.partition(values, -wanted)[-wanted] if len(rows) > wanted else 0
        batch, rows = rows[values >= least], rows[values < least]
        for row in batch[np.argsort(-scores[batch], kind="stable")]:
            yield keys[row], min(float(scores[row]), 1.0)
        wanted *= 8
