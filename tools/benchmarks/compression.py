"""How many answers survive compression, and what it costs.

    uv run tools/benchmarks/compression.py DATA [quality] [speed]

DATA holds compress_squad.jsonl.gz (XQuAD's English part) and compress_nq.jsonl.gz (Natural Questions, as
prepared for Lost in the Middle): one JSON object a line, with `text` and `questions[{question, answers}]`.
An answer survives if it is still there as consecutive words, ignoring case, punctuation and articles.
Output beyond the ratio is cut off before looking.
"""

import argparse
import gzip
import json
import re
import time
from pathlib import Path

from figures import table

TOKEN = re.compile(r"[^\W_]+|\S")
#: Set, ratio, and whether the question is given.
CASES = [("squad", 0.25, True), ("nq", 0.25, True), ("squad", 0.5, False), ("nq", 0.5, False)]


def read(folder, name):
    with gzip.open(Path(folder) / f"compress_{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def plain(text):
    words = [word for word in re.findall(r"[^\W_]+", text.lower()) if word not in ("a", "an", "the")]
    return f" {' '.join(words)} "


def has_answer(text, answers):
    words = plain(text)
    return any(plain(answer).strip() and plain(answer) in words for answer in answers)


def head(text, count):
    return " ".join(TOKEN.findall(text)[:count])


def survival(compress, rows, ratio, guided):
    """Whether each answer survived, and the CPU milliseconds for 1,000 tokens."""
    kept, seconds, tokens = [], 0.0, 0
    for row in rows:
        size, output = len(TOKEN.findall(row["text"])), None
        for question in row["questions"]:
            if guided or output is None:
                began = time.process_time()
                output = compress(row["text"], ratio, question["question"] if guided else None)
                seconds += time.process_time() - began
                tokens += size
                output = head(output, int(size * ratio))
            kept.append(has_answer(output, question["answers"]))
    return kept, seconds / tokens * 1e6


def ours(text, ratio, query):
    from stretto_compress import MessageCompressor

    return MessageCompressor(ratio).compress(text, query).compressed


def quality(folder):
    shown = []
    for name, ratio, guided in CASES:
        rows = read(folder, name)
        kept, cost = survival(ours, rows, ratio, guided)
        baseline, _ = survival(lambda text, ratio, query: text, rows, ratio, guided)
        shares = [f"{sum(each) / len(each):.1%}" for each in (kept, baseline)]
        shown.append([name, f"{ratio:.0%}", "yes" if guided else "no", *shares, cost])
    table(["Set", "Kept", "Query", "Answers kept", "Head of the text", "CPU ms per 1,000 tokens"], shown)


def speed(folder):
    paragraphs = [part for row in read(folder, "nq") for part in row["text"].split("\n\n")]
    # Numbered, so that no sentence is dropped as a repeat.
    text = "\n\n".join(part.replace(". ", f" {n}. ") for n, part in enumerate(paragraphs * 16))
    ours(text[:1000], 0.25, None)
    times = {}
    for megabytes in (0.1, 1, 10):
        began = time.process_time()
        ours(text[: int(megabytes * 1e6)], 0.25, "who wrote the song")
        times[f"{megabytes} MB"] = time.process_time() - began
    table(["", *times], [["CPU seconds to keep a quarter", *times.values()]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("parts", nargs="*", default=["quality", "speed"])
    arguments = parser.parse_args()
    for part in (quality, speed):
        if part.__name__ in arguments.parts:
            part(arguments.data)


if __name__ == "__main__":
    main()
