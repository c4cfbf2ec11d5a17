"""Long-term memory from the plain settings of a blueprint's `memory:` tool."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, cast
from urllib.parse import quote

from stretto_context.memory.entries import MemoryEntry, MemoryFilter, resolve_user
from stretto_context.memory.local import LocalMemoryStore
from stretto_context.memory.store import MemoryStore
from stretto_context.memory.tools import memory_tools
from stretto_protocols import Tool


class MemoryToolset:
    """`memory_tools` on the database at `url`, or the default file. Each `scope` has its own users."""

    def __init__(
        self, url: str | None = None, scope: str | None = None, *, embedder: str | None = None, **options: Any
    ) -> None:
        self._store = LocalMemoryStore(url, embedder)
        seen = cast(MemoryStore, _Scoped(self._store, scope)) if scope else self._store
        self._tools = memory_tools(seen, **options)

    def get_all_tools(self) -> list[Tool]:
        return self._tools

    def close(self) -> None:
        self._store.close()


class _Scoped:
    """The calls that the tools make, with each user stored as `SCOPE/USER`."""

    def __init__(self, store: MemoryStore, scope: str) -> None:
        self._store, self._prefix = store, f"{quote(scope, '')}/"

    async def store(self, entry: MemoryEntry) -> MemoryEntry:
        return await self._store.store(replace(entry, user=self._prefix + resolve_user(entry.user)))

    async def recall(self, query: MemoryFilter, k: int) -> list[MemoryEntry]:
        return await self._store.recall(replace(query, user=self._prefix + resolve_user(query.user)), k)

    async def forget(self, entry_id: str, *, user: str) -> bool:
        return await self._store.forget(entry_id, user=self._prefix + user)
