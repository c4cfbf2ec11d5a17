"""Quality and speed of the difficulty scorer.

    uv run --with scikit-learn --with onnxruntime --with huggingface-hub tools/benchmarks/routing.py DATA

DATA is as for tools/train_router.py, with routing_mtbench.jsonl.gz too. The shipped weights have seen
GSM8K and MMLU, so every figure on those comes from training again without the prompts being scored.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from figures import table
from sklearn.model_selection import GroupKFold, KFold

from stretto_router import CostEstimator, Curve, DifficultyScorer, Outcome
from stretto_router.weights import Head, Weights

sys.path.insert(0, str(Path(__file__).parent.parent))
import train_router as training

FOLDS = 5
SEEDS = (10, 11, 12)
WEAK, STRONG = "mixtral-8x7b", "gpt-4-1106-preview"


def as_scorer(weights):
    with tempfile.TemporaryDirectory() as folder:
        weights.save(Path(folder, "weights.json"))
        return DifficultyScorer.load(Path(folder, "weights.json"))


def pick(rows, indexes):
    return [rows[index] for index in indexes]


def values(scorer, rows):
    return np.array([scorer.score(row["prompt"]).value for row in rows])


def outcomes(rows):
    estimator = CostEstimator()
    return [
        Outcome(
            row["prompt"],
            row["weak"],
            row["strong"],
            *[estimator.estimate_from_text(model, row["prompt"]).total_cost for model in (WEAK, STRONG)],
        )
        for row in rows
    ]


def apgr(runs, results):
    """The mean over runs, and a 95% bootstrap interval over prompts."""
    rng, samples = np.random.default_rng(0), []
    for number in range(210):
        chosen = rng.integers(len(results), size=len(results))
        samples.append(Curve.of(runs[number % len(runs)][chosen].tolist(), pick(results, chosen)).apgr)
    low, high = np.percentile([sample for sample in samples if sample is not None], [2.5, 97.5])
    return f"{np.mean([Curve.of(run.tolist(), results).apgr for run in runs]):.3f} ({low:.2f} to {high:.2f})"


def by_length(rows):
    lengths = np.array([len(row["prompt"]) for row in rows])
    return lengths / (lengths.max() + 1)


def savings(runs, results):
    """Calibrate to 95% on four fifths of the prompts, and route the other fifth."""
    strong = []
    for seed, run in enumerate(runs):
        chosen = np.zeros(len(results), bool)
        for known, new in KFold(FOLDS, shuffle=True, random_state=seed).split(results):
            point = Curve.of(run[known].tolist(), pick(results, known)).at(quality=0.95)
            chosen[new] = run[new] >= point.threshold
        strong.append(chosen)
    table = np.array([[row.weak, row.strong, row.weak_cost, row.strong_cost] for row in results])
    quality = np.where(strong, table[:, 1], table[:, 0]).mean() / table[:, 1].mean()
    saved = 1 - np.where(strong, table[:, 3], table[:, 2]).mean() / table[:, 3].mean()
    return f"{saved:.1%} saved, {np.mean(strong):.0%} strong calls, {quality:.1%} quality"


def cross_validate(sets, embeddings, seed):
    """A value for each prompt of each set, from weights that were trained without it."""
    splits = [list(KFold(FOLDS, shuffle=True, random_state=seed).split(rows)) for rows in sets]
    scores = [np.zeros(len(rows)) for rows in sets]
    for fold in zip(*splits, strict=True):
        known = [pick(rows, train) for rows, (train, _) in zip(sets, fold, strict=True)]
        scorer = as_scorer(training.train(*known, embeddings))
        for rows, (_, test), out in zip(sets, fold, scores, strict=True):
            out[test] = values(scorer, pick(rows, test))
    return scores


def microseconds(scorer, prompts):
    times = []
    for prompt in prompts:
        start = time.process_time()
        scorer.score(prompt)
        times.append((time.process_time() - start) * 1e6)
    return statistics.median(times), float(np.percentile(times, 99))


def speed(gsm8k, mmlu):
    start = time.process_time()
    scorer = DifficultyScorer()
    once = [["Loading the weights", (time.process_time() - start) * 1e3]]
    prompts = {"A GSM8K or MMLU prompt": [row["prompt"] for row in [*gsm8k, *mmlu]]}
    text = " ".join(row["prompt"] for row in mmlu) * 10
    prompts |= {f"{size:,} characters": [text[:size]] * 200 for size in (10_000, 10_000_000)}
    rows = [[name, *microseconds(scorer, each)] for name, each in prompts.items()]
    table(["CPU µs to score", "Median", "99th percentile"], rows)
    for count in (700, 7_000):
        start = time.process_time()
        DifficultyScorer().fit(mmlu[:count])
        once.append([f"`fit` on {count:,} outcomes", (time.process_time() - start) * 1e3])
    table(["Once", "CPU ms"], once)


def quality(gsm8k, mmlu, mtbench):
    labelled = training.read_labelled()
    embeddings = training.embed_words()
    runs = list(zip(*[cross_validate([gsm8k, mmlu, labelled], embeddings, s) for s in SEEDS], strict=True))
    off = Head(-30, {}, {})
    examless = Weights(training.fit_general(labelled, [], embeddings), off, off, off)

    for name, rows, scores in (("GSM8K", gsm8k, runs[0]), ("MMLU", mmlu, runs[1])):
        results = outcomes(rows)
        print(f"\n{name}, {len(rows)} prompts")
        print(f"  APGR, cross-validated: {apgr(scores, results)}")
        print(f"  APGR, prompt length: {apgr([by_length(rows)], results)}")
        print(f"  APGR, trained on no exam: {apgr([values(as_scorer(examless), rows)], results)}")
        fitted = as_scorer(examless).fit(rows)
        unseen = np.array([fitted.score_unseen(row["prompt"]).value for row in rows])
        print(f"  APGR, the same after fit(), cross-validated: {apgr([unseen], results)}")
        print(f"  At 95% quality, scorer: {savings(scores, results)}")
        print(f"  At 95% quality, length: {savings([by_length(rows)] * 3, results)}")
        print(
            f"  At 95% quality, random: {savings(np.random.default_rng(0).random((20, len(rows))), results)}"
        )

    scores = np.zeros(len(mmlu))
    for train, test in GroupKFold(FOLDS).split(mmlu, groups=[row["topic"] for row in mmlu]):
        weights = training.train(gsm8k, pick(mmlu, train), labelled, embeddings)
        scores[test] = values(as_scorer(weights), pick(mmlu, test))
    print(f"  APGR, on subjects left out: {apgr([scores], outcomes(mmlu))}")

    print(f"\nMT-Bench, {len(mtbench)} prompts, never trained on")
    print(f"  APGR, shipped weights: {apgr([values(DifficultyScorer(), mtbench)], outcomes(mtbench))}")
    print(f"  APGR, prompt length: {apgr([by_length(mtbench)], outcomes(mtbench))}")

    levels, scores = np.array([row["level"] for row in labelled]), 1 + (np.array(runs[2]) * 10).astype(int)
    print(f"\nModel-labelled prompts, {len(labelled)}, cross-validated")
    print(f"  Mean error: {np.abs(scores - levels).mean():.1f} points of 10")
    print(f"  Easy ones scored 5 or less: {(scores[:, levels <= 3] <= 5).mean():.0%}")
    print(f"  Hard ones scored 6 or more: {(scores[:, levels >= 7] >= 6).mean():.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--speed-only", action="store_true")
    args = parser.parse_args()
    gsm8k, mmlu, mtbench = (training.read_outcomes(args.data, name) for name in ("gsm8k", "mmlu", "mtbench"))
    speed(gsm8k, mmlu)
    if not args.speed_only:
        quality(gsm8k, mmlu, mtbench)


if __name__ == "__main__":
    main()
