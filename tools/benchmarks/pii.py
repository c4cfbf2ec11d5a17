"""Measures PIIGuard: accuracy, speed beside Presidio's patterns, false alarms, and growth up to 10 MB.

    uv run --with presidio-analyzer tools/benchmarks/pii.py DATA

DATA holds `pii_synth.jsonl.gz` (rows of `text` and `spans`, from microsoft/presidio-research). Any other
`*.jsonl.gz` there is read as ordinary text, to count false alarms.
"""

import argparse
import gzip
import json
import time
from collections import Counter
from pathlib import Path

from figures import Ratio, ratio_table, table

from stretto_patterns.guardrails import PIIGuard

PRESIDIO_KINDS = {
    "EMAIL_ADDRESS": "email",
    "PHONE_NUMBER": "phone",
    "US_SSN": "ssn",
    "CREDIT_CARD": "credit_card",
    "IBAN_CODE": "iban",
    "IP_ADDRESS": "ip",
}
HOSTILE = ["1", "1 ", "1.", "1-", "(1)", "+1 ", "0", "a@", "a@a.", "a:", "GB82 ", "4111 ", "call 5550100, "]


def presidio():
    import tldextract
    from presidio_analyzer import predefined_recognizers as known

    # The bundled suffix list, in place of the download that tldextract makes by default.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    names = ("Email", "Phone", "UsSsn", "CreditCard", "Iban", "Ip")
    recognizers = [getattr(known, f"{name}Recognizer")() for name in names]
    return lambda text: [
        (result.start, result.end, PRESIDIO_KINDS[result.entity_type])
        for recognizer in recognizers
        for result in recognizer.analyze(text, recognizer.supported_entities, None)
        if result.score >= 0.4  # below this are the patterns that Presidio itself calls very weak
    ]


def read(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def cpu_seconds(find, texts):
    start = time.process_time()
    for text in texts:
        find(text)
    return time.process_time() - start


def accuracy(find, rows):
    """A find is right if it overlaps a labelled span of its kind that no other find has claimed."""
    counts = Counter()
    for row in rows:
        labelled = [span for span in row["spans"] if span["type"] in PRESIDIO_KINDS.values()]
        counts["labelled"] += len(labelled)
        for start, end, kind in sorted(set(find(row["text"]))):
            hits = [s for s in labelled if s["type"] == kind and start < s["end"] and s["start"] < end]
            counts.update(found=1, right=bool(hits))
            if hits:
                labelled.remove(hits[0])
    return counts["right"] / counts["found"], counts["right"] / counts["labelled"]


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--no-peer", action="store_true", help="leave Presidio out")
    parser.add_argument("--megabytes", type=float, default=10, help="the largest input; 0 skips that part")
    options = parser.parse_args()

    rows = read(options.data / "pii_synth.jsonl.gz")
    texts = [row["text"] for row in rows]
    ours = PIIGuard().find
    finders = {"PIIGuard": ours} if options.no_peer else {"PIIGuard": ours, "Presidio": presidio()}
    costs, shown = {}, []
    for name, find in finders.items():
        precision, recall = accuracy(find, rows)
        costs[name] = min(cpu_seconds(find, texts) for _ in range(3)) / sum(map(len, texts)) * 1e6
        shown.append([name, f"{precision:.1%}", f"{recall:.1%}", costs[name]])
    table(["", "Precision", "Recall", "CPU ms per 1,000 characters"], shown)
    if not options.no_peer:
        print(ratio_table([Ratio("Finding PII", "Presidio", costs["Presidio"] / costs["PIIGuard"])]))

    paths = [path for path in sorted(options.data.glob("*.jsonl.gz")) if not path.name.startswith("pii_")]
    ordinary = [text for path in paths for text in strings(read(path))]
    finds = sum(len(ours(text)) for text in ordinary)
    print(f"False alarms in {sum(map(len, ordinary)):,} characters of ordinary text: {finds}.\n")

    if size := int(options.megabytes * 1_000_000):

        def growth(unit):
            text = (unit * (size // len(unit) + 1))[:size]
            return [cpu_seconds(ours, [text[: size // 10]]), cpu_seconds(ours, [text])]

        worst = max(map(growth, HOSTILE), key=lambda times: times[1])
        shown = [["The labelled text, repeated", *growth("\n".join(texts))]]
        shown.append([f"The worst of {len(HOSTILE)} inputs made to be slow", *worst])
        table(["CPU seconds", f"{options.megabytes / 10:g} MB", f"{options.megabytes:g} MB"], shown)


if __name__ == "__main__":
    main()
