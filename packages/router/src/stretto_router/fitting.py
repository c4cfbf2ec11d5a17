"""Learn a correction to the shipped scorer from a user's outcomes, on the standard library alone."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from operator import mul
from statistics import fmean
from typing import NamedTuple

from stretto_protocols import ConfigError, digest
from stretto_router.features import Features, extract
from stretto_router.outcomes import Outcome
from stretto_router.weights import Fitted, Head, Weights, gain_logit

MIN_PROMPTS = 20
FOLDS = 4
PENALTY = 3.0
PASSES = 8
# Smaller columns are penalised more: counts need more evidence than the shipped score does.
SHAPE_SCALE = 0.1
PRIOR_SCALE = 0.5


class _Row(NamedTuple):
    digest: str
    features: Features
    prior: float
    target: float


def fit(weights: Weights, outcomes: Sequence[Outcome]) -> Fitted:
    scale = max(max(outcome.weak, outcome.strong) for outcome in outcomes) or 1
    rows = []
    for outcome in outcomes:
        features = extract(outcome.prompt)
        target = gain_logit((outcome.strong - outcome.weak) / scale)
        rows.append(_Row(digest(outcome.prompt), features, weights.prior(features), target))
    digests = sorted({row.digest for row in rows})
    if len(digests) < MIN_PROMPTS:
        raise ConfigError(f"fit() needs at least {MIN_PROMPTS} different prompts, and got {len(digests)}.")
    if len({row.target for row in rows}) == 1:
        raise ConfigError("The models differ by the same amount on every prompt, so there is nothing to fit.")

    # A threshold calibrated on scores that had seen their answers would promise too much.
    held_out = {}
    for fold in range(FOLDS):
        unseen = set(digests[fold::FOLDS])
        model = _ridge([row for row in rows if row.digest not in unseen])
        held_out.update({row.digest: model(row.features, row.prior) for row in rows if row.digest in unseen})
    return replace(_ridge(rows), held_out=held_out)


def _ridge(rows: Sequence[_Row]) -> Fitted:
    """Ridge regression on what the prior leaves unexplained, by coordinate descent in the dual."""
    names = list(rows[0].features.shape)
    scales = [PRIOR_SCALE] + [SHAPE_SCALE] * len(names)
    columns = [[row.prior, *row.features.shape.values()] for row in rows]
    centre = [fmean(column) for column in zip(*columns, strict=True)]
    offset = fmean(row.target - row.prior for row in rows)
    # A term from a single prompt teaches nothing, and is the likeliest to be someone's name or number.
    seen = Counter(term for row in {row.digest: row for row in rows}.values() for term in row.features.terms)
    terms = {term: 0.0 for term, count in seen.items() if count > 1}

    examples = []
    for row, values in zip(rows, columns, strict=True):
        dense = [(value - mean) * scale for value, mean, scale in zip(values, centre, scales, strict=True)]
        words, size = [term for term in row.features.terms if term in terms], row.features.term_value
        curvature = sum(map(mul, dense, dense)) + len(words) * size**2 + PENALTY
        examples.append((dense, words, size, row.target - row.prior - offset, curvature))

    slopes, duals = [0.0] * len(scales), [0.0] * len(rows)
    order, rng = list(range(len(rows))), random.Random(0)
    for _ in range(PASSES):
        rng.shuffle(order)
        for index in order:
            dense, words, size, wanted, curvature = examples[index]
            predicted = sum(map(mul, dense, slopes)) + sum(map(terms.__getitem__, words)) * size
            change = (wanted - predicted - PENALTY * duals[index]) / curvature
            duals[index] += change
            slopes = [slope + change * value for slope, value in zip(slopes, dense, strict=True)]
            change *= size
            for word in words:
                terms[word] += change

    slopes = list(map(mul, slopes, scales))
    bias = offset - sum(map(mul, slopes, centre))
    return Fitted(1 + slopes[0], Head(bias, dict(zip(names, slopes[1:], strict=True)), terms))
