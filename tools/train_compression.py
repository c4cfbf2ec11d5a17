"""Fit the weights by which MessageCompressor ranks sentences.

    uv run --with numpy tools/train_compression.py DATA

DATA is as for tools/benchmarks/compression.py. It prints the answers kept under five-fold cross-validation,
by document, and then writes the weights fitted on everything.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

from stretto_compress.text import ranking
from stretto_compress.text.features import GENERAL, GUIDED, general_rows, guided_rows
from stretto_compress.text.prose import shorten_prose
from stretto_compress.text.sentences import split

sys.path.insert(0, str(Path(__file__).with_name("benchmarks")))
from benchmarks.compression import CASES, has_answer, read, survival

CREDIT = (
    "Fitted on questions from XQuAD (Artetxe et al., CC BY-SA 4.0; written by SQuAD's crowd workers) and "
    "Natural Questions (Kwiatkowski et al.), as prepared for Lost in the Middle (Liu et al., MIT)."
)
FOLDS = 5


def examples(row):
    """For each question and each model: the rows of features, and which of them hold an answer."""
    text = row["text"]
    sentences = [sentence for sentence in split(text, 20) if not sentence.verbatim]
    clauses = [text[clause.start : clause.end] for sentence in sentences for clause in sentence.clauses]
    features = np.array(general_rows(sentences), float)
    general, guided = [], []
    for question in row["questions"]:
        found = np.array([has_answer(clause, question["answers"]) for clause in clauses])
        if found.any():
            general.append((features, found))
        rows = guided_rows(sentences, question["question"])
        found = np.array([has_answer(sentence.text, question["answers"]) for sentence in sentences])
        if rows and found.any():
            guided.append((np.array(rows, float), found))
    return general, guided


def fit(cases, penalty):
    """Maximise the probability, under a softmax over each text, of the parts that hold the answer."""
    features = np.concatenate([rows for rows, _ in cases])
    found = np.concatenate([marks for _, marks in cases])
    owner = np.repeat(np.arange(len(cases)), [len(marks) for _, marks in cases])
    weights = np.zeros(features.shape[1])
    for _ in range(40):
        scores = np.exp(features @ weights)
        shares = scores / np.bincount(owner, scores)[owner]
        wanted = scores * found / np.bincount(owner, scores * found)[owner]
        means = np.stack([np.bincount(owner, shares * column) for column in features.T], 1)
        curvature = (features.T * shares) @ features - means.T @ means + penalty * np.eye(len(weights))
        weights += np.linalg.solve(curvature, features.T @ (wanted - shares) - penalty * weights) / 2
    return tuple(round(float(weight), 3) for weight in weights)


def train(documents):
    return ranking.Weights(
        fit([case for general, _ in documents for case in general], 1.0),
        fit([case for _, guided in documents for case in guided], 0.5),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    folder = parser.parse_args().data
    sets = {name: read(folder, name) for name in ("squad", "nq")}
    documents = [(at % FOLDS, examples(row)) for rows in sets.values() for at, row in enumerate(rows)]
    kept = {case: [] for case in CASES}
    for fold in range(FOLDS):
        weights = train([document for place, document in documents if place != fold])

        def compress(text, ratio, query, weights=weights):
            return shorten_prose(text, ratio, query, weights=weights)

        for name, ratio, guided in CASES:
            kept[name, ratio, guided] += survival(compress, sets[name][fold::FOLDS], ratio, guided)[0]
    for (name, ratio, guided), marks in kept.items():
        print(f"{name} at {ratio:.0%} {'with' if guided else 'without'} the query: {np.mean(marks):.1%}")
    weights = train([document for _, document in documents])
    data = {
        "format": ranking.FORMAT,
        "version": ranking.VERSION,
        "credit": CREDIT,
        "general": dict(zip(GENERAL, weights.general, strict=True)),
        "guided": dict(zip(GUIDED, weights.guided, strict=True)),
    }
    ranking.PATH.write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
