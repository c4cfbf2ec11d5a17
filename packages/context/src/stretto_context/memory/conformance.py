"""The tests that every `MemoryStore` passes."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import wraps
from time import time
from typing import Any

from stretto_context.item import Sensitivity
from stretto_context.memory.entries import MemoryEntry, MemoryFilter, Skill
from stretto_context.memory.store import MemoryStore
from stretto_protocols import call_function

Check = Callable[[Any, MemoryStore], Awaitable[None]]


def _on_a_new_store(check: Check) -> Callable[[MemoryStoreSuite], None]:
    async def run(suite: MemoryStoreSuite) -> None:
        store = suite.make_store()
        store = await store if isinstance(store, Awaitable) else store
        try:
            await check(suite, store)
        finally:
            if close := getattr(store, "close", None):
                await call_function(close)

    @wraps(check)
    def test(self: MemoryStoreSuite) -> None:
        asyncio.run(run(self))

    del test.__wrapped__  # or pytest would look for a fixture named `store`
    return test


def _expect(found: object, expected: object, rule: str) -> None:
    if found != expected:
        raise AssertionError(f"{rule}: expected {expected!r}, got {found!r}")


def _texts(entries: Iterable[MemoryEntry]) -> list[str]:
    return [entry.content for entry in entries]


class MemoryStoreSuite:
    """Subclass it as `TestMyStore` with a `make_store`, and run pytest. It needs no pytest plugin."""

    def make_store(self) -> MemoryStore | Awaitable[MemoryStore]:
        """An empty store with the default policies. Its `close()`, if it has one, is called afterwards."""
        raise NotImplementedError("Implement make_store().")

    @_on_a_new_store
    async def test_an_entry_comes_back_whole(self, store: MemoryStore) -> None:
        entry = MemoryEntry(
            "Zoë's café opens at 7 ☕",
            structured_content={"hours": [7, 18]},
            user="ana",
            source_agent="scout",
            confidence=0.8,
            metadata={"page": 3},
        )
        _expect(await store.store(entry), entry, "store returns the entry")
        _expect(await store.recall("café", user="ana"), [entry], "recall returns every field")

    @_on_a_new_store
    async def test_the_best_match_is_first(self, store: MemoryStore) -> None:
        for text in ("The invoice is paid", "Ana is allergic to peanuts", "Ana rides a bike", "It rains"):
            await store.store(MemoryEntry(text))
        found = await store.recall("What is Ana allergic to?", 2)
        _expect(_texts(found)[:1], ["Ana is allergic to peanuts"], "the best match is first")
        scores = [entry.score or 0 for entry in found]
        _expect(scores, sorted(scores, reverse=True), "scores fall")
        _expect(len(found) <= 2 and 0 < scores[0] <= 1, True, "at most k entries, scored from 0 to 1")

    @_on_a_new_store
    async def test_a_query_is_only_text(self, store: MemoryStore) -> None:
        await store.store(MemoryEntry("Ana likes tea"))
        for query in ('tea" OR *', "NEAR(tea", "tea'; --", "tea % _ \\"):
            _expect(_texts(await store.recall(query)), ["Ana likes tea"], f"the query {query!r} is text")

    @_on_a_new_store
    async def test_a_fact_stays_one_entry_and_events_repeat(self, store: MemoryStore) -> None:
        for _ in range(50):
            await store.store(MemoryEntry("Ana likes tea"))
            await store.recall("tea")
        _expect(await store.count(), 1, "a fact stored and recalled 50 times is one entry")
        await store.store(MemoryEntry("Ana does not like tea"))
        for _ in range(2):
            await store.store(MemoryEntry("Ana called", "episodic"))
        _expect(await store.count(), 4, "other facts, and repeated events, are entries of their own")

    @_on_a_new_store
    async def test_an_id_names_one_entry(self, store: MemoryStore) -> None:
        for text in ("Ana called", "Ana called", "Ana wrote"):
            await store.store(MemoryEntry(text, "episodic", id="../x"))
        _expect(_texts(await store.recall("Ana")), ["Ana wrote"], "an entry replaces the one with its id")
        _expect(
            [await store.forget("../x"), await store.forget("../x")], [True, False], "forget says if it did"
        )
        _expect(await store.recall("Ana"), [], "a forgotten entry is gone")

    @_on_a_new_store
    async def test_the_smallest_change_under_a_key_or_an_id_is_kept(self, store: MemoryStore) -> None:
        for text in ("ab 12", "Ab 12", "Ab  12."):
            await store.store(MemoryEntry(text, key="code"))
            await store.store(MemoryEntry(text, id="code"))
            _expect(_texts(await store.recall()), [text, text], "a key or an id has its latest text")

    @_on_a_new_store
    async def test_users_are_kept_apart(self, store: MemoryStore) -> None:
        for user in ("ana", "an%", "bo"):
            await store.store(MemoryEntry(f"The code of {user}", user=user, id="same"))
            await store.put("name", user, user=user)
        _expect(
            _texts(await store.recall("code", user="an%"))[:1], ["The code of an%"], "recall is one user's"
        )
        _expect({entry.user for entry in await store.recall("code", 9, user="bo")}, {"bo"}, "and no other's")
        _expect(await store.recall("code"), [], "no user does not mean every user")
        _expect(await store.forget("same", user="cy"), False, "one user cannot delete another's entry")
        _expect(await store.update_reliability("same", False, user="cy"), None, "or mark it down")
        _expect(await store.delete_user("an%"), 2, "delete_user counts what it deleted")
        _expect([await store.count(user=user) for user in ("ana", "an%", "bo")], [2, 0, 2], "the others stay")
        _expect(await store.recall("code", user="an%"), [], "a deleted user has no memories")

    @_on_a_new_store
    async def test_an_empty_scope_is_an_error(self, store: MemoryStore) -> None:
        await store.store(MemoryEntry("Ana likes tea"))
        nobody: Any = None
        for call in (
            lambda: store.delete_user(""),
            lambda: store.delete_user(nobody),
            lambda: store.recall("tea", user=""),
            lambda: store.put("a", 1, user=""),
        ):
            try:
                await call()
            except ValueError:
                continue
            raise AssertionError("an empty user must raise ValueError, or our ConfigError")
        _expect(await store.count(), 1, "and nothing is deleted")

    @_on_a_new_store
    async def test_filters_apply_before_the_limit(self, store: MemoryStore) -> None:
        wanted = MemoryEntry(
            "A long note that names tea once", "episodic", source_agent="b", metadata={"a": 1}
        )
        wanted = await store.store(wanted)
        for number in range(40):
            secret = Sensitivity.RESTRICTED
            await store.store(MemoryEntry(f"tea tea {number}", confidence=0.2, sensitivity=secret))
        for filters in (
            MemoryFilter("tea", "episodic"),
            MemoryFilter("tea", source_agent="b"),
            MemoryFilter("tea", min_confidence=0.5),
            MemoryFilter("tea", max_sensitivity=Sensitivity.INTERNAL),
            MemoryFilter(metadata={"a": 1}),
        ):
            _expect(await store.recall(filters, 1), [wanted], f"{filters} selects")

    @_on_a_new_store
    async def test_without_a_query_the_newest_are_first(self, store: MemoryStore) -> None:
        for day in ("Monday", "Tuesday", "Friday"):
            await store.store(MemoryEntry(day, "episodic"))
        _expect(_texts(await store.recall("", 2)), ["Friday", "Tuesday"], "newest first")

    @_on_a_new_store
    async def test_expired_entries_are_never_returned(self, store: MemoryStore) -> None:
        await store.store(MemoryEntry("old offer", key="offer", expires_at=time() - 1))
        await store.store(MemoryEntry("new offer", expires_at=time() + 600))
        for query in ("offer", ""):
            _expect(_texts(await store.recall(query)), ["new offer"], "expiry needs no pruning")
        _expect([await store.get("offer"), await store.count()], [None, 1], "nor for get and count")
        _expect([await store.prune_expired(), await store.prune_expired()], [1, 0], "pruning counts")

    @_on_a_new_store
    async def test_failures_wear_an_entry_out(self, store: MemoryStore) -> None:
        good, bad = [await store.store(MemoryEntry(f"Restart with plan {name}")) for name in ("x", "y")]
        _expect(await store.update_reliability(bad.id, True), 1.0, "success changes nothing")
        _expect(await store.update_reliability(bad.id, False), 0.7, "a failure multiplies by 0.7")
        _expect((await store.recall("restart plan"))[0].id, good.id, "the reliable entry ranks first")
        for _ in range(6):
            left = await store.update_reliability(bad.id, False)
        _expect([left, await store.count()], [None, 1], "below 0.1 it is deleted")

    @_on_a_new_store
    async def test_a_skill_is_found_by_its_trigger(self, store: MemoryStore) -> None:
        for trigger, steps in (
            ("refund a customer", ["pay"]),
            ("reset a password", ["send a link"]),
            ("refund a customer", ["check the order", "pay"]),
        ):
            await store.store(MemoryEntry(memory_type="procedural", structured_content=Skill(trigger, steps)))
        found = await store.recall(MemoryFilter("How do I issue a refund?", "procedural"), 1)
        latest = Skill("refund a customer", ["check the order", "pay"], version=2)
        _expect([entry.skill for entry in found], [latest], "a changed skill is its next version")
        _expect(await store.count(), 2, "and replaces the one before")

    @_on_a_new_store
    async def test_a_key_holds_one_value(self, store: MemoryStore) -> None:
        value: Any
        for value in ("Porto", {"skill": [1, None]}, 0, False, "", None):
            await store.put("city", value)
            _expect(await store.get("city", "unset"), value, "get returns what was put last")
        _expect(
            [await store.count(), await store.get("town", 7)], [1, 7], "one entry; others get the default"
        )
        _expect([await store.forget(key="city"), await store.count()], [True, 0], "forget takes a key")

    @_on_a_new_store
    async def test_concurrent_writes_all_land(self, store: MemoryStore) -> None:
        await asyncio.gather(*[store.store(MemoryEntry(f"Fact {number % 20}")) for number in range(40)])
        _expect(await store.count(), 20, "concurrent writes lose and double nothing")
