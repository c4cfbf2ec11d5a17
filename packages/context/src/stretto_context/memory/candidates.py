"""A search in PostgreSQL. Its indexes find a bounded number of candidates, and a `SearchIndex` ranks them."""

from __future__ import annotations

from collections import defaultdict
from heapq import nlargest
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from stretto_context.memory.database import GROUPS, IS_LATEST, Hits, Settings, best_hits, read_entry, size_of
from stretto_context.memory.entries import MemoryFilter
from stretto_context.memory.postgres import MAX_INDEXED_DIMENSIONS, as_text, lexeme
from stretto_context.search.index import Corpus, Floats, SearchIndex, rarity
from stretto_context.search.words import shared_analyzer
from stretto_protocols import ConfigError, Query

#: Up to this many entries are all ranked, exactly as they are in a file.
WHOLE = 400
#: Up to this many vectors are all compared. An index of all users' vectors serves small users poorly.
EXACT = 5_000
# How many entries the words find, and the embedding; and for each of them, how many matches a term may have.
_CANDIDATES, _MATCHES = 100, 10
# The latest entries stand for all in the averages.
_SAMPLE = 200
# The best candidates are ranked with this many entries on each side.
_SURROUNDED, _SIDE = 20, 6
_MAX_TERMS, _MAX_JOINED = 64, 8

_OF_KIND = "kind = coalesce(?, kind)"
# An index gets each entry's similarity as a vector of one number, and this as the query's.
_UNIT = np.ones(1, np.float32)


class _Row(NamedTuple):
    data: str
    is_latest: bool
    similarity: float | None


class Search:
    def __init__(
        self, query: Query, settings: Settings, user: str, filters: MemoryFilter, vector: Floats | None
    ) -> None:
        self._query, self._settings, self._user, self._filters = query, settings, user, filters
        self._vector = None if vector is None else as_text(vector)
        self._dimensions = 0 if vector is None else len(vector)
        self._kind = filters.memory_type and str(filters.memory_type)
        self._size = size_of(query, user)

    def best(self, count: int) -> tuple[Hits, float]:
        wanted = max(_CANDIDATES, 2 * count)
        while self._size > max(WHOLE, wanted):
            hits, linked, found_all = self._among_candidates(count, wanted)
            if len(hits) == count or found_all:
                return hits, linked
            wanted *= 8  # the filters left too few
        rows = self._rows("user = ? ORDER BY seq", self._user)
        index = self._index(rows)
        return self._rank(index, rows, count), index.neighbours

    def _among_candidates(self, count: int, wanted: int) -> tuple[Hits, float, bool]:
        sample = self._rows("user = ? ORDER BY seq DESC LIMIT ?", self._user, _SAMPLE)
        typical = self._index(sample)
        by_words, frequencies = self._by_words(wanted)
        by_meaning = self._by_meaning(wanted) if self._vector else []
        similarities = [row.similarity for row in sample.values() if row.similarity is not None]
        corpus = Corpus(
            self._size, frequencies, typical.average_length, typical.neighbours, fmean(similarities or [0])
        )
        seqs = {*by_words, *by_meaning}
        passages = (
            self._around(by_words[:_SURROUNDED] + by_meaning[:_SURROUNDED]) if corpus.neighbours else []
        )
        rows = self._rows("user = ? AND seq = ANY(?::bigint[])", self._user, list(seqs.union(*passages)))
        adjacent = {pair for passage in passages for pair in pairwise(passage)} if passages else None
        hits = self._rank(self._index(rows, adjacent), rows, count, corpus)
        return hits, corpus.neighbours, max(len(by_words), len(by_meaning)) < wanted

    def _by_words(self, wanted: int) -> tuple[list[int], dict[str, int]]:
        """The entries with the most and the rarest of the query's terms, and how many have each term."""
        asked = list(dict.fromkeys(shared_analyzer(self._settings.language).terms(self._filters.query)))
        lexemes = {term: lexeme(self._user, term) for term in asked[: 8 * _MAX_TERMS]}
        most = wanted * _MATCHES
        matches = dict(zip(lexemes, self._matching(list(lexemes.values()), most), strict=True))
        frequencies = {term: len(seqs) for term, seqs in matches.items()}
        # With a kind, the matches say nothing of the other kinds' entries.
        if unsure := [term for term, seqs in matches.items() if len(seqs) == most or (seqs and self._kind)]:
            for term, share in zip(unsure, self._shares([lexemes[term] for term in unsure]), strict=True):
                frequencies[term] = max(frequencies[term], round(share * self._size))
        terms = sorted(filter(frequencies.get, lexemes), key=frequencies.__getitem__)[:_MAX_TERMS]
        weights = [rarity(frequencies[term], self._size) for term in terms]
        scores: dict[int, float] = defaultdict(float)
        for term, weight in zip(terms, weights, strict=True):
            for seq in matches[term]:
                scores[seq] += weight
        pool = nlargest(most, scores, key=lambda seq: (scores[seq], seq))
        # Not all matches of a common term were read, so look for the entries that have several of them.
        common = [lexemes[term] for term in terms if len(matches[term]) == most][:_MAX_JOINED]
        joined = [" & ".join(common[:end]) for end in range(2, len(common) + 1)]
        pool += [seq for seqs in self._matching(joined, wanted) for seq in seqs]
        if common:
            pool += [seq for (seq,) in self._query(_LATEST, self._user, self._kind, most)]
        best = self._query(_BEST, [lexemes[term] for term in terms], weights, pool, wanted)
        return [seq for seq, score in best if score], frequencies

    def _matching(self, searches: list[str], most: int) -> list[list[int]]:
        return [seqs for (seqs,) in self._query(_MATCHING, self._kind, most, searches)] if searches else []

    def _shares(self, lexemes: list[str]) -> list[float]:
        return [float(share or 0) for (share,) in self._query(_SHARES, self._user, 5 * _SAMPLE, lexemes)]

    def _by_meaning(self, wanted: int) -> list[int]:
        size = self._dimensions
        nearest = (
            f"SELECT seq FROM stretto_memory_vectors WHERE dimensions = {size} AND user = ? AND embedder = ? "
            f"AND {_OF_KIND} ORDER BY {{}} LIMIT ?"
        )
        values = (self._user, self._settings.embedder, self._kind, self._vector, wanted)
        rows: list[Any] = []
        if self._size > EXACT and size <= MAX_INDEXED_DIMENSIONS:
            self._query(
                f"BEGIN; SET LOCAL hnsw.ef_search = {min(2 * wanted, 1_000)}; "
                "SET LOCAL hnsw.iterative_scan = relaxed_order; SET LOCAL enable_sort = off"
            )
            rows = self._query(nearest.format(f"embedding::halfvec({size}) <#> ?::halfvec({size})"), *values)
            self._query("COMMIT")
        if len(rows) < wanted:  # the index gives up if it meets mostly the entries of others
            rows = self._query(nearest.format("embedding <#> ?::vector"), *values)
        return [seq for (seq,) in rows]

    def _around(self, seqs: list[int]) -> list[list[int]]:
        user = self._user
        return [sorted(each) for (each,) in self._query(_AROUND, user, _SIDE, user, _SIDE + 1, seqs)]

    def _rows(self, condition: str, *values: object) -> dict[int, _Row]:
        similarity, size = "NULL, NULL", self._dimensions
        if self._vector:
            own = "FROM stretto_memory_vectors v WHERE v.seq = e.seq AND v.embedder = ?"
            similarity = f"(SELECT -(embedding <#> ?::vector) {own} AND dimensions = {size}), "
            similarity += f"(SELECT dimensions {own})"
            values = (self._vector, self._settings.embedder, self._settings.embedder, *values)
        rows = self._query(
            f"SELECT seq, data, {IS_LATEST}, {similarity} FROM entries e WHERE {condition}", *values
        )
        if other := {row[4] for row in rows} - {None, size}:
            raise ConfigError(
                f"The embedder gave {size} numbers where earlier texts have {min(other)}. "
                "Give each embedding model its own model_id."
            )
        return {row[0]: _Row(*row[1:4]) for row in rows}

    def _index(self, rows: dict[int, _Row], adjacent: set[tuple[int, int]] | None = None) -> SearchIndex:
        index = self._settings.new_index()
        for before, seq in pairwise([0, *sorted(rows)]):
            if adjacent is not None and (before, seq) not in adjacent:
                index.add_gap()
            entry = read_entry(rows[seq].data)
            index.add(seq, entry.text, entry.source_agent, GROUPS[entry.memory_type])
            if (similarity := rows[seq].similarity) is not None:
                index.set_vector(seq, _UNIT * similarity)
        return index

    def _rank(
        self, index: SearchIndex, rows: dict[int, _Row], count: int, corpus: Corpus | None = None
    ) -> Hits:
        vector, group = _UNIT if self._vector else None, GROUPS.get(self._kind or "")
        ranked = index.search(self._filters.query, vector, group, corpus)
        return best_hits(ranked, lambda seq: rows[seq][:2], self._filters, count)


_LATEST = f"SELECT seq FROM entries WHERE user = ? AND {_OF_KIND} ORDER BY seq DESC LIMIT ?"
_MATCHING = f"""
SELECT ARRAY(SELECT seq FROM entries WHERE terms @@ search AND {_OF_KIND} LIMIT ?)
FROM unnest(?::tsquery[]) WITH ORDINALITY AS asked (search, place) ORDER BY place
"""
_SHARES = """
WITH latest AS MATERIALIZED (SELECT terms FROM entries WHERE user = ? ORDER BY seq DESC LIMIT ?)
SELECT (SELECT avg((terms @@ search)::int) FROM latest)
FROM unnest(?::tsquery[]) WITH ORDINALITY AS asked (search, place) ORDER BY place
"""
# As in BM25, a long text counts for less, and of equals the newest wins.
_BEST = """
WITH asked AS MATERIALIZED (SELECT * FROM unnest(?::tsquery[], ?::float8[]) AS given (search, weight))
SELECT seq, coalesce((SELECT sum(weight) FROM asked WHERE terms @@ search), 0) / ln(20 + length(terms))
FROM entries WHERE seq = ANY(?::bigint[]) ORDER BY 2 DESC, seq DESC LIMIT ?
"""
_AROUND = """
SELECT ARRAY(
    (SELECT seq FROM entries WHERE user = ? AND seq < middle ORDER BY seq DESC LIMIT ?)
    UNION ALL (SELECT seq FROM entries WHERE user = ? AND seq >= middle ORDER BY seq LIMIT ?)
) FROM unnest(?::bigint[]) AS middle
"""
