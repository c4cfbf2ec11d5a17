"""A large user's search in PostgreSQL sees only candidates, so it is checked against a file's."""

import random
import zlib
from itertools import accumulate

import numpy as np
import psycopg
import pytest

from stretto_context import LocalMemoryStore, MemoryEntry, MemoryFilter
from stretto_protocols import ConfigError

WORDS = [f"w{number}" for number in range(3_000)]
ODDS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def bag_of_words(texts):
    rng = np.random.default_rng
    return [sum(rng(zlib.crc32(word.encode())).normal(size=16) for word in text.split()) for text in texts]


@pytest.mark.parametrize(
    ("embedder", "neighbours"), [(None, 0), (None, 1), (bag_of_words, 0)], ids=["facts", "talk", "meaning"]
)
async def test_it_finds_what_a_file_finds(postgres_url, monkeypatch, embedder, neighbours):
    monkeypatch.setattr("stretto_context.memory.candidates.EXACT", 0)
    monkeypatch.setattr("stretto_context.memory.candidates._MATCHES", 2)
    rng = random.Random(1)
    texts = [" ".join(rng.choices(WORDS, cum_weights=ODDS, k=rng.randint(6, 14))) for _ in range(1_500)]
    stores = [LocalMemoryStore(each, embedder, neighbours=neighbours) for each in (":memory:", postgres_url)]
    for store in stores:
        await store.store_many(MemoryEntry(text, "episodic") for text in texts)
        await store.store(MemoryEntry(texts[0], user="bo"))
    shared = first = 0
    for text in rng.sample(texts, 30):
        query = " ".join(rng.sample(text.split(), 4))
        expected, found = [[each.content for each in await store.recall(query)] for store in stores]
        shared, first = shared + len({*expected} & {*found}), first + (expected[0] in found)
    assert first >= 29
    assert shared >= 0.8 * 150


async def test_a_filter_finds_the_one_poor_match_among_many(postgres_url):
    store = LocalMemoryStore(postgres_url)
    await store.store_many(MemoryEntry(f"tea {number}") for number in range(1_200))
    wanted = await store.store(MemoryEntry("A long note that names tea once", "tool", source_agent="b"))
    for filters in (MemoryFilter("tea", "tool"), MemoryFilter("tea", source_agent="b")):
        assert await store.recall(filters) == [wanted]
    assert await store.recall("coffee") == await store.recall("the") == []


async def test_pgvector_is_needed_only_with_an_embedder_and_a_user_takes_their_vectors_along(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as db:
        plain = LocalMemoryStore(postgres_url)
        await plain.store(MemoryEntry("green tea", user="ana"))
        assert len(await plain.recall("tea", user="ana")) == 1
        assert db.execute("SELECT 1 FROM pg_extension WHERE extname = 'vector'").fetchall() == []
        await LocalMemoryStore(postgres_url, bag_of_words).recall("tea", user="ana")
        vectors = "SELECT count(*) FROM stretto_memory_vectors"
        assert db.execute(vectors).fetchone() == (1,)
        await plain.delete_user("ana")
        assert db.execute(vectors).fetchone() == (0,)


async def test_two_models_under_one_id_are_noticed(either_database):
    def of_length(size):
        return LocalMemoryStore(either_database, lambda texts: [[1] * size for _ in texts])

    await of_length(3).store(MemoryEntry("tea"))
    with pytest.raises(ConfigError, match="4 numbers where earlier texts have 3"):
        await of_length(4).recall("tea")


async def test_what_is_no_longer_restricted_gets_embedded(either_database, embedder):
    for sensitivity in ("restricted", "internal"):
        with LocalMemoryStore(either_database, embedder) as store:
            await store.store(MemoryEntry("Rex is a beagle", id="rex", sensitivity=sensitivity))
            assert len(await store.recall("my dog")) == (sensitivity == "internal")
