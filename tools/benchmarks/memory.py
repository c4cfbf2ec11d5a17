"""Recall and speed of memory search.

    uv run --with pyagent-context tools/benchmarks/memory.py DATA [recall] [speed] [--embedder MODEL]

DATA holds memory_qmsum.jsonl.gz: QMSum meetings (Zhong et al., MIT) as `items` in order, with `questions` and
the items that its annotators marked as `evidence`. The ranking's constants were chosen on the even meetings.
"""

import argparse
import asyncio
import gzip
import importlib.util
import json
import math
import random
import re
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import Stemmer
from figures import Ratio, ratio_table, table
from memory_chats import chat

from stretto_context import (
    ContextItem,
    InMemorySemanticStore,
    LocalMemoryStore,
    MemoryEntry,
    OnnxEmbedder,
    OnnxReranker,
)

HAS_PEER = importlib.util.find_spec("pyagent_context") is not None


def stemmed_bm25(texts):
    stem = Stemmer.Stemmer("porter").stemWords
    documents = [Counter(stem(re.findall(r"\w+", text.lower()))) for text in texts]
    found_in = Counter(term for document in documents for term in document)
    average = statistics.mean(document.total() for document in documents)

    def score(document, terms):
        norm = 1.2 * (0.25 + 0.75 * document.total() / average)
        rarity = [math.log(1 + (len(texts) - found_in[t] + 0.5) / (found_in[t] + 0.5)) for t in terms]
        return sum(idf * document[t] / (document[t] + norm) for t, idf in zip(terms, rarity, strict=True))

    def search(query):
        terms = set(stem(re.findall(r"\w+", query.lower())))
        return sorted(range(len(texts)), key=lambda at: -score(documents[at], terms))[:10]

    return search


def searcher(store, items):
    places = {item.id: at for at, item in enumerate(items)}
    for item in items:
        store.add(item)
    return lambda query: [places[hit.item.id] for hit in store.search(query, 10)]


def ours(**options):
    return lambda texts: searcher(
        InMemorySemanticStore(**options), [ContextItem(text, "log") for text in texts]
    )


def pyagent(texts):
    import pyagent_context as peer

    return searcher(peer.InMemorySemanticStore(), [peer.ContextItem(text, "log") for text in texts])


def recall_at_10(build, conversations):
    shares = []
    for conversation in conversations:
        search = build([item["text"] for item in conversation["items"]])
        for question in conversation["questions"]:
            found = {conversation["items"][at]["id"] for at in search(question["question"])}
            shares.append(len(found & set(question["evidence"])) / len(question["evidence"]))
    error = 1.96 * statistics.stdev(shares) / len(shares) ** 0.5
    return f"{100 * statistics.mean(shares):.1f} ± {100 * error:.0f}"


def recall(meetings, embedder, reranker):
    sets = {
        "QMSum, tuned on": meetings[::2],
        "QMSum, held out": meetings[1::2],
        "model-made chats": [chat(seed) for seed in range(100, 104)],
    }
    systems = {"stemmed BM25": stemmed_bm25, **({"pyagent": pyagent} if HAS_PEER else {})}
    systems |= {"Stretto, order ignored": ours(neighbours=0), "Stretto": ours()}
    if embedder:
        systems["with the embedder"] = ours(embedder=OnnxEmbedder(embedder))
    if reranker:
        systems["with the reranker too"] = ours(embedder=embedder, reranker=OnnxReranker(reranker))
    sizes = [f"{name} ({sum(len(each['questions']) for each in rows)})" for name, rows in sets.items()]
    print("Recall@10, % (questions)", *sizes, sep=" | ")
    for name, build in systems.items():
        print(name, *[recall_at_10(build, rows) for rows in sets.values()], sep=" | ", flush=True)


async def cpu_ms(function, arguments):
    """The median over the arguments."""
    times = []
    for argument in arguments:
        start = time.process_time()
        if asyncio.iscoroutine(result := function(argument)):
            await result
        times.append(1e3 * (time.process_time() - start))
    return statistics.median(times)


async def speed(meetings, folder, size):
    pool = [item["text"] for meeting in meetings for item in meeting["items"]]
    texts = [f"{pool[number % len(pool)]} ({number})" for number in range(size + 500)]
    queries = random.Random(0).sample([q["question"] for each in meetings for q in each["questions"]], 7)
    ram, disk = InMemorySemanticStore(), LocalMemoryStore(folder / "memory.db")
    systems = {
        "InMemorySemanticStore": (
            lambda text: ram.add(ContextItem(text, "log")),
            lambda q: ram.search(q, 10),
        ),
        "LocalMemoryStore": (lambda text: disk.store(MemoryEntry(text)), lambda q: disk.recall(q, 10)),
    }
    if HAS_PEER:
        import pyagent_context as peer

        theirs = peer.InMemorySemanticStore()
        systems["pyagent"] = (
            lambda text: theirs.add(peer.ContextItem(text, "log")),
            lambda q: theirs.search(q, 10),
        )
    rows = {}
    for name, (add, search) in systems.items():
        await cpu_ms(add, texts[:1_000])
        early = await cpu_ms(add, texts[1_000:1_500])
        if name == "LocalMemoryStore":  # in one commit, as a sync for each would take minutes
            await disk.store_many(map(MemoryEntry, texts[1_500:size]))
        else:
            await cpu_ms(add, texts[1_500:size])
        late = await cpu_ms(add, texts[size:])
        rows[name] = early, late, await cpu_ms(search, queries[:1]), await cpu_ms(search, queries)
    disk.close()
    heads = ["Median CPU ms", "Add at 1,000", f"Add at {size:,}", "First search", f"Search at {size:,}"]
    table(heads, [[name, *row] for name, row in rows.items()])
    if peer_row := rows.pop("pyagent", None):
        ratios = [Ratio(f"Search, {name}", "pyagent", peer_row[3] / row[3]) for name, row in rows.items()]
        adding = Ratio(
            "Add, InMemorySemanticStore", "pyagent", peer_row[1] / rows["InMemorySemanticStore"][1]
        )
        print(ratio_table([*ratios, adding]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["recall", "speed"])
    parser.add_argument("--embedder", help="an ONNX model, such as Xenova/all-MiniLM-L6-v2")
    parser.add_argument("--reranker", help="an ONNX cross-encoder")
    parser.add_argument("--items", type=int, default=100_000, help="for the speed; over 1,500")
    arguments = parser.parse_args()
    with gzip.open(arguments.data / "memory_qmsum.jsonl.gz", "rt", encoding="utf-8") as file:
        meetings = [json.loads(line) for line in file]
    if "recall" in arguments.parts:
        recall(meetings, arguments.embedder, arguments.reranker)
    if "speed" in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(speed(meetings, Path(folder), arguments.items))


if __name__ == "__main__":
    main()
