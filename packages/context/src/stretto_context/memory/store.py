"""The contract of a long-term memory store, and what agents do with any of them."""

from __future__ import annotations

from typing import Any, Protocol, runtime_checkable

from stretto_context.item import Sensitivity
from stretto_context.memory.entries import SHARED, MemoryEntry, MemoryFilter, resolve_user
from stretto_protocols import ConfigError


@runtime_checkable
class MemoryStore(Protocol):
    """Every call sees one user's entries; `resolve_user` says whose. `MemoryStoreSuite` tests the rest."""

    async def store(self, entry: MemoryEntry) -> MemoryEntry:
        """Keep an entry, and return it as stored. It replaces one with its id, key or skill name.

        A fact that the user already has stays one entry; events may repeat.
        """

    async def recall(
        self,
        query: str | MemoryFilter = "",
        k: int = 5,
        filters: MemoryFilter | None = None,
        *,
        user: str | None = None,
    ) -> list[MemoryEntry]:
        """The `k` best live entries, each with its `score`; without a query, the newest."""

    async def put(
        self, key: str, value: Any, *, user: str | None = None, ttl_seconds: float | None = None
    ) -> MemoryEntry:
        """Keep JSON data under a key."""

    async def get(self, key: str, default: Any = None, *, user: str | None = None) -> Any: ...

    async def forget(
        self, entry_id: str | None = None, *, key: str | None = None, user: str | None = None
    ) -> bool:
        """Delete one entry, by id or by key, and say whether there was one."""

    async def update_reliability(
        self, entry_id: str, success: bool, *, user: str | None = None
    ) -> float | None:
        """Report how using an entry went. Returns its reliability, or `None` if it is gone."""

    async def count(self, *, user: str | None = None) -> int: ...

    async def delete_user(self, user: str) -> int:
        """Delete all of a user's entries, and return how many."""

    async def prune_expired(self) -> int:
        """Delete every user's expired entries, which no call returns anyway."""


def require_store(store: object) -> None:
    if not (hasattr(store, "recall") and hasattr(store, "store")):
        raise ConfigError(f"A memory is a MemoryStore, such as LocalMemoryStore(), not {store!r:.80}.")


def writer(user: str | None) -> str:
    """The scope that an agent writes to. By default it is never the one that everyone reads."""
    if user is None and resolve_user(None) == SHARED:
        raise ConfigError(
            "An agent remembers for one user, and this run has none. Start one with user='ana' "
            "(--user ana); or, if there is only one, set user to 'me' where you gave it the memory."
        )
    return resolve_user(user)


async def recall_for_model(
    store: MemoryStore, query: str, k: int, user: str | None, max_sensitivity: Sensitivity
) -> list[MemoryEntry]:
    """The best of the user's entries and the shared ones that a model may read."""
    allowed = min(max_sensitivity, Sensitivity.CONFIDENTIAL)
    found: list[MemoryEntry] = []
    for scope in dict.fromkeys([resolve_user(user), SHARED]):
        found += await store.recall(MemoryFilter(query, user=scope, max_sensitivity=allowed), k)
    # Checked again, since the store may be anyone's.
    usable = [entry for entry in found if entry.may_reach_model and allowed >= entry.sensitivity]
    return sorted(usable, key=lambda entry: -(entry.score or 0))[:k]
