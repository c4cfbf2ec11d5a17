"""What one `stretto optimize` does for a plain classification prompt, on a real model.

    uv run tools/benchmarks/optimizer_banking.py DATA --base-url URL --model openai-chat:smollm2

DATA holds classify_banking10.jsonl.gz (from Banking77: PolyAI, CC BY 4.0). Its `val` rows are held out.
The rival has the winner's settings and as many examples, drawn at random.
"""

import argparse
import asyncio
import gzip
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from stretto_optimization import (
    Dataset,
    Evaluation,
    Session,
    SetExamples,
    Store,
    compare,
    evaluate,
    exact_match,
    mutate,
)
from stretto_studio.launch import ModelChoice
from stretto_studio.measuring import Subject

COLUMNS = {"input": "text", "expected": "label", "split": "role"}


def names_label_alone(result, labels):
    """A kinder reading of an answer: any case, any text around it, and spaces for underscores."""
    answer = result.output.lower().replace("_", " ")
    return [label for label in labels if label.replace("_", " ") in answer] == [result.expected]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--cases", default="60")
    parser.add_argument("--iterations", default="1")
    parser.add_argument("--folder", type=Path, help="Keeps the work, so that it can be resumed.")
    options = parser.parse_args()
    folder = options.folder or Path(tempfile.mkdtemp())
    folder.mkdir(exist_ok=True)
    cases, file = folder / "banking10.jsonl", folder / "banking.json"
    cases.write_bytes(gzip.decompress((options.data / "classify_banking10.jsonl.gz").read_bytes()))
    data = Dataset.load(cases, columns=COLUMNS)
    labels = sorted({case.expected for case in data})
    prompt = "Classify the customer's message. Answer with exactly one of these labels and nothing else: "
    agent = {"prompt": f"{prompt}{', '.join(labels)}.", "settings": {"temperature": 0, "max_tokens": 12}}
    flow = {"pattern": "single", "agents": {"agent": "classifier"}}
    file.write_text(
        json.dumps(
            {
                "metadata": {"name": "banking"},
                "agents": {"classifier": agent},
                "workflows": {"classify": flow},
            }
        )
    )

    flags = f"--evaluator exact_match --strategy tune --strategy examples --max-cases {options.cases} "
    flags += (
        f"--max-iterations {options.iterations} --concurrency 1 --id banking --yes --model {options.model} "
    )
    flags += " ".join(f"--column {ours}={theirs}" for ours, theirs in COLUMNS.items())
    command = [
        Path(sys.executable).with_name("stretto"),
        "optimize",
        file,
        "--dataset",
        cases,
        "--home",
        folder,
    ]
    subprocess.run([*command, "--base-url", options.base_url, *flags.split()], check=True)

    store = Store(folder / "evaluations.db")
    session = Session.load(store, "banking")
    if session.confirmation is None:
        return
    plain, winner = (
        Evaluation.load(store, id) for id in (session.confirmation.baseline, session.confirmation.candidate)
    )
    kindly = sum(names_label_alone(result, labels) for result in plain.results()) / plain.total
    drawn = random.Random(0).sample(data.splits["train"], 2 * len(labels))
    examples = SetExamples("classifier", [{"input": case.input, "output": case.expected} for case in drawn])
    keys = {result.key for result in winner.results()}
    with Subject(file, None, ModelChoice(options.model, options.base_url), False) as subject:
        rival = subject.build(mutate(session.winner_spec, [examples]))
        held_out = [case for case in data if case.key in keys]
        chance = asyncio.run(
            evaluate(rival, held_out, exact_match(), id="random", store=store, concurrency=1)
        )
    change = compare(chance, winner).score
    print(
        f"\nplain {plain.score:.1%} ({kindly:.1%} read kindly), "
        f"random examples {chance.score:.1%}, winner {winner.score:.1%}"
    )
    print(
        f"winner minus random: {change.difference:+.1%} "
        f"({change.interval[0]:+.1%} to {change.interval[1]:+.1%})"
    )


if __name__ == "__main__":
    main()
