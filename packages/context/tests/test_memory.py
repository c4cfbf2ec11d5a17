import asyncio
import sqlite3
import time
from contextlib import closing

import pytest

from stretto_context import (
    ContextItem,
    InMemorySemanticStore,
    LocalMemoryStore,
    MemoryEntry,
    MemoryFilter,
    MemoryPolicy,
    MemoryStore,
    MemoryStoreSuite,
    SearchIndex,
    Skill,
    StorageError,
)
from stretto_protocols import ConfigError, register_secret


class TestInRam(MemoryStoreSuite):
    def make_store(self):
        return LocalMemoryStore(":memory:")


class TestOnDisk(MemoryStoreSuite):
    def make_store(self):
        return LocalMemoryStore()


class TestInPostgres(MemoryStoreSuite):
    @pytest.fixture(autouse=True)
    def _url(self, postgres_url):
        self.url = postgres_url

    def make_store(self):
        return LocalMemoryStore(self.url)


class TestInPostgresThroughItsIndexes(TestInPostgres):
    """With limits so low that even these few entries are searched as a large store's are."""

    @pytest.fixture(autouse=True)
    def _low_limits(self, monkeypatch):
        monkeypatch.setattr("stretto_context.memory.candidates.WHOLE", 0)
        monkeypatch.setattr("stretto_context.memory.candidates._CANDIDATES", 1)


@pytest.fixture
def store(either_database):
    with LocalMemoryStore(either_database) as store:
        yield store


@pytest.fixture
def file_store(tmp_path):
    with LocalMemoryStore(tmp_path / "memory.db") as store:
        yield store


def test_the_suite_catches_a_store_that_ignores_users():
    class Leaky(LocalMemoryStore):
        async def store(self, entry):
            entry.user = None
            return await super().store(entry)

    class Suite(MemoryStoreSuite):
        async def make_store(self):
            return Leaky(":memory:")

    with pytest.raises(AssertionError, match="recall is one user's"):
        Suite().test_users_are_kept_apart()


def texts(entries):
    return [entry.content for entry in entries]


async def test_two_stores_on_one_file_see_each_others_changes(either_database, store):
    assert isinstance(store, MemoryStore)
    with LocalMemoryStore(either_database) as other:
        tea = await store.store(MemoryEntry("Ana likes tea"))
        assert texts(await other.recall("likes")) == ["Ana likes tea"]
        await store.forget(tea.id)
        await store.store(MemoryEntry("Ana likes coffee"))
        assert texts(await other.recall("likes tea")) == ["Ana likes coffee"]


async def test_what_another_store_deleted_no_longer_counts_in_a_search(either_database, store):
    with LocalMemoryStore(either_database, neighbours=1) as other:
        _, nuts = await store.store_many([MemoryEntry("It rains"), MemoryEntry("Allergic to peanuts")])
        assert len(await other.recall("peanuts")) == 2
        await store.forget(nuts.id)
        assert await other.recall("peanuts") == []


async def test_both_stores_rank_alike(store):
    turns = [f"{'Ana' if n % 2 else 'Bo'}: about topic{n // 5} and thing{n % 7} ({n})" for n in range(60)]
    ram = InMemorySemanticStore()
    for turn in turns:
        ram.add(ContextItem(turn, ""))
    await store.store_many(MemoryEntry(turn, "episodic") for turn in turns)
    query = "What did Ana say of topic4 and thing2?"
    assert texts(await store.recall(query, 10)) == [hit.item.content for hit in ram.search(query, 10)]


async def test_a_deleted_users_text_leaves_the_disk(file_store):
    store = file_store
    await store.store(MemoryEntry("Ana has pneumonia", user="ana"))
    await store.store(MemoryEntry("Bo is fine", user="bo"))
    await store.delete_user("ana")
    files = list(store.path.parent.glob("memory.db*"))
    assert not any(b"pneumonia" in file.read_bytes() for file in files)
    assert all(file.stat().st_mode & 0o077 == 0 for file in files if file.suffix != ".lock")
    assert texts(await store.recall("fine", user="bo")) == ["Bo is fine"]


async def test_hearing_a_fact_again_keeps_its_failures_and_its_sensitivity(store):
    first = await store.store(MemoryEntry("The door code is Ab12", sensitivity="restricted"))
    await store.update_reliability(first.id, False)
    again = await store.store(MemoryEntry("the door  code is Ab12."))
    assert (again.id, again.reliability_score, again.sensitivity) == (first.id, 0.7, "restricted")
    await store.store(MemoryEntry("The door code is AB12"))
    assert await store.count() == 2


async def test_a_skill_falls_back_to_its_last_version(either_database):
    store = LocalMemoryStore(either_database, policies={"procedural": MemoryPolicy(0.05, keep_versions=True)})
    for steps in (["pay"], ["check", "pay"], ["check", "pay"]):
        latest = await store.store(MemoryEntry(structured_content=Skill("refund a customer", steps)))

    async def versions(query, **options):
        filters = MemoryFilter(query, skill_name="refund a customer", **options)
        return [entry.skill.version for entry in await store.recall(filters)]

    assert await versions("refund") == await versions("") == [2]
    assert await versions("", all_versions=True) == [2, 1]
    assert await store.update_reliability(latest.id, False) is None
    assert await versions("refund") == [1]


async def test_a_kind_has_its_own_time_to_live(either_database):
    store = LocalMemoryStore(either_database, policies={"episodic": MemoryPolicy(ttl_seconds=60)})
    for kind in ("episodic", "semantic"):
        await store.store(MemoryEntry(f"An old {kind} note", kind, created_at=time.time() - 61))
    assert texts(await store.recall("note")) == ["An old semantic note"]
    assert (await store.put("a", 1, ttl_seconds=60)).expires_at == pytest.approx(time.time() + 60, abs=30)


async def test_at_the_limit_expired_entries_go_then_the_oldest_events_and_never_a_fact(either_database):
    store = LocalMemoryStore(either_database, max_entries=3)
    await store.store(MemoryEntry("note of Bo", "episodic", user="bo"))
    await store.store_many([MemoryEntry("note 1", "episodic"), MemoryEntry("note 2", expires_at=1.0)])
    await store.store_many([MemoryEntry("note 3"), MemoryEntry("note 4", "episodic")])
    assert texts(await store.recall("note")) == ["note 4", "note 3", "note 1"]
    await store.put("a", 1)
    with pytest.raises(StorageError, match="max_entries=3"):
        await store.store_many([MemoryEntry("note 5"), MemoryEntry("note 6")])
    assert texts(await store.recall("note")) == ["note 4", "note 3"]
    for value in (1, 2):
        await store.put("b", value)
    await store.store(MemoryEntry("note 3"))
    assert (await store.get("b"), await store.count(), await store.count(user="bo")) == (2, 3, 1)


async def test_vectors_are_made_once_for_each_model(either_database, store, embedder):
    await store.store(MemoryEntry("Rex is a beagle"))
    await store.store(MemoryEntry("A secret puppy", sensitivity="restricted"))
    for _ in range(2):
        with LocalMemoryStore(either_database, embedder) as dense:
            await dense.store(MemoryEntry("I drive a Skoda"))
            assert texts(await dense.recall("my dog", 1)) == ["Rex is a beagle"]
    assert embedder.seen.count("Rex is a beagle") == 1
    embedder.model_id = "another"
    with LocalMemoryStore(either_database, embedder) as dense:
        assert texts(await dense.recall("vehicle", 1)) == ["I drive a Skoda"]
    assert embedder.seen.count("Rex is a beagle") == 2
    assert "A secret puppy" not in embedder.seen


async def test_a_reranker_orders_facts_and_reads_no_restricted_one(either_database):
    def rerank(query, texts):
        assert len(texts) == 2
        return [float("long" in text) for text in texts]

    store = LocalMemoryStore(either_database, reranker=rerank)
    await store.store_many([MemoryEntry("tea, tea"), MemoryEntry("A long note on tea")])
    await store.store(MemoryEntry("secret tea", sensitivity="restricted"))
    assert texts(await store.recall("tea", 1)) == ["A long note on tea"]


async def test_users_beyond_the_index_limit_are_still_found():
    store = LocalMemoryStore(":memory:", max_indexed=1)
    for user in "abab":
        await store.store(MemoryEntry(f"code of {user}", user=user))
        assert texts(await store.recall("code", user=user)) == [f"code of {user}"]


async def test_other_users_are_served_while_a_large_index_is_built(monkeypatch):
    store, add, indexed, served = LocalMemoryStore(":memory:"), SearchIndex.add, [], []
    await store.store_many(MemoryEntry(f"note {number}", user="ana") for number in range(3_000))
    loop, started = asyncio.get_running_loop(), asyncio.Event()

    def watched(index, *arguments):
        if not index:
            loop.call_soon_threadsafe(started.set)
        if not served:
            time.sleep(0.001)
        indexed.append(add(index, *arguments))

    monkeypatch.setattr(SearchIndex, "add", watched)
    search = asyncio.create_task(store.recall("2999", user="ana"))
    await started.wait()
    await store.count(user="bo")
    served.append(len(indexed))
    assert texts(await search)[0] == "note 2999"
    assert served[0] < 3_000


async def test_a_configured_key_is_not_stored(store):
    register_secret("sk-memory-0123456789abcdef")
    assert "0123456789" not in (await store.store(MemoryEntry("Use sk-memory-0123456789abcdef"))).content


async def test_bad_input_names_its_cause(store):
    for call, message in [
        (lambda: store.store("text"), "takes a MemoryEntry"),
        (lambda: store.store(MemoryEntry(" ")), "needs content"),
        (lambda: store.store(MemoryEntry("x", "semantc")), "Did you mean 'semantic'"),
        (lambda: store.store(MemoryEntry("x" * 100_001)), "max_entry_chars=100000"),
        (lambda: store.store(MemoryEntry("x", user="\ud800")), "user must be text"),
        (lambda: store.put("a", object()), "must be JSON data"),
        (lambda: store.recall(None), "must be text"),
        (lambda: store.recall("x", -1), "k must be"),
        (lambda: store.forget(), "delete_user"),
        (lambda: store.store(MemoryEntry("x", expires_at="2030-01-01")), "expires_at must be seconds"),
        (lambda: store.store(MemoryEntry("x", created_at=1e20)), "created_at must be seconds"),
        (lambda: store.store(MemoryEntry("x", metadata=["a"])), "metadata takes a dict"),
        (lambda: store.store(MemoryEntry("x", source_agent=5)), "source_agent must be text"),
        (lambda: store.recall("x", filters={"memory_type": "tool"}), "takes a MemoryFilter"),
        (lambda: LocalMemoryStore(policies={"tool": {"ttl_seconds": 1}}), "takes a MemoryPolicy"),
    ]:
        with pytest.raises(ConfigError, match=message):
            await call()


async def test_a_newer_format_is_refused(file_store):
    store = file_store
    with closing(sqlite3.connect(store.path)) as db:
        db.execute("PRAGMA user_version=2")
    with pytest.raises(StorageError, match="format 2"):
        await store.count()
