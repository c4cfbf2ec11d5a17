"""How the time of a memory search in PostgreSQL grows with one user's entries.

    uv run tools/benchmarks/memory_postgres.py URL [SIZE ...]

URL is an empty database with pgvector. Words are drawn by Zipf's law, and a text's vector is the sum of its
words' random vectors. A query is four words of one entry, which counts as found if it is in the first five.
"""

import argparse
import asyncio
import random
import statistics
import time
from itertools import accumulate

import numpy as np
from figures import table

from stretto_context import LocalMemoryStore, MemoryEntry

WORDS = [f"w{number}" for number in range(30_000)]
ODDS = list(accumulate(1 / (rank + 30) for rank in range(len(WORDS))))
VECTORS = np.random.default_rng(0).normal(size=(len(WORDS), 32))
QUERIES = 50


def embed(texts):
    return [VECTORS[[int(word[1:]) for word in text.split()]].sum(axis=0) for text in texts]


async def main(url, sizes):
    rng, texts = random.Random(0), []
    stores = {"words": LocalMemoryStore(url), "words and vectors": LocalMemoryStore(url, embed)}
    rows = []
    for size in sizes:
        rows.append(row := [f"{size:,}"])
        while missing := min(size - len(texts), 500):
            batch = [" ".join(rng.choices(WORDS, cum_weights=ODDS, k=12)) for _ in range(missing)]
            await stores["words and vectors"].store_many(MemoryEntry(text, "episodic") for text in batch)
            texts += batch
        for store in stores.values():
            times, found = [], 0
            for text in rng.sample(texts, QUERIES):
                began = time.perf_counter()
                hits = await store.recall(" ".join(rng.sample(text.split(), 4)))
                times.append(time.perf_counter() - began)
                found += text in [hit.content for hit in hits]
            row += [1000 * statistics.median(times), found]
    table(["Entries", *(head for name in stores for head in (f"By {name}, ms", f"Found of {QUERIES}"))], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("sizes", nargs="*", type=int, default=[1_000, 10_000, 100_000])
    given = parser.parse_args()
    asyncio.run(main(given.url, sorted(given.sizes)))
