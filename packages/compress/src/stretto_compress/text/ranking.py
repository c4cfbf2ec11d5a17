"""How likely each clause is to hold what a reader needs, by two small linear models."""

from __future__ import annotations

import json
from functools import cache
from math import exp
from operator import mul
from pathlib import Path
from typing import NamedTuple

from stretto_compress.text.features import GENERAL, GUIDED, Row, general_rows, guided_rows
from stretto_compress.text.sentences import Sentence
from stretto_compress.text.words import NOT

FORMAT, VERSION = "stretto-compression", 1
PATH = Path(__file__).with_name("weights.json")

# Questions about encyclopedias, on which the weights were fitted, undervalue what a text denies.
_NEGATION_BONUS = 1.25


class Weights(NamedTuple):
    general: Row
    guided: Row


@cache
def shipped_weights() -> Weights:
    data = json.loads(PATH.read_text(encoding="utf-8"))
    return Weights(
        tuple(data["general"][name] for name in GENERAL), tuple(data["guided"][name] for name in GUIDED)
    )


def worth(sentences: list[Sentence], query: str | None, weights: Weights) -> list[float]:
    """A value for each clause, in order."""
    if query and (rows := guided_rows(sentences, query)):
        # A sentence's clauses are worth the same for each token, so it is kept whole if it fits.
        values = []
        for sentence, value in zip(sentences, _scores(rows, weights.guided), strict=True):
            size = sum([len(clause.tokens) for clause in sentence.clauses]) or 1
            values += [value * len(clause.tokens) / size for clause in sentence.clauses]
    else:
        values = _scores(general_rows(sentences), weights.general)
    clauses = [clause for sentence in sentences for clause in sentence.clauses]
    return [
        value * _NEGATION_BONUS if NOT in clause.terms else value
        for clause, value in zip(clauses, values, strict=True)
    ]


def _scores(rows: list[Row], weights: Row) -> list[float]:
    return [exp(sum(map(mul, row, weights))) for row in rows]
