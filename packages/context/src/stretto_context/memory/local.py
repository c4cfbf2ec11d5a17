"""Long-term memory in an SQLite file, or in PostgreSQL."""

from __future__ import annotations

import json
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from time import time
from typing import TYPE_CHECKING, Any, Self, TypeVar

from stretto_context.checks import require_id, require_kind, require_positive
from stretto_context.memory.database import Memories, Settings
from stretto_context.memory.entries import (
    MemoryEntry,
    MemoryFilter,
    MemoryPolicy,
    policies_from,
    resolve_user,
)
from stretto_context.memory.postgres import PostgresMemories
from stretto_context.memory.sqlite import SqliteMemories
from stretto_context.search.models import BATCH, RERANKED, EmbedderLike, RerankerLike, SearchModels
from stretto_protocols import (
    PLAIN,
    CallStep,
    Codec,
    ConfigError,
    call_function,
    canonical,
    current_scope,
    digest,
    idempotency_key,
    is_database_url,
    scrub,
    stretto_home,
)

if TYPE_CHECKING:
    from stretto_context.search.index import Floats

T = TypeVar("T")

_ENTRIES = Codec(
    lambda entries: [entry.to_dict() for entry in entries],
    lambda rows: [MemoryEntry.from_dict(row) for row in rows],
)


class LocalMemoryStore:
    """A `MemoryStore` that any number of threads and processes can share. `":memory:"` keeps nothing.

    `path` is an SQLite file, or a `postgresql://` URL. With a file, a user's first search builds their index
    in RAM; those of the least recent users are dropped above `max_indexed` entries.
    `policies` maps a kind of memory to its `MemoryPolicy`. In a run, each call is a step.
    A user has at most `max_entries`: their oldest events make room, and without any a new entry is refused.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        embedder: EmbedderLike | None = None,
        *,
        reranker: RerankerLike | None = None,
        policies: Mapping[str, MemoryPolicy] | None = None,
        language: str = "english",
        neighbours: float | None = None,
        max_entry_chars: int = 100_000,
        max_entries: int = 250_000,
        max_indexed: int = 250_000,
    ) -> None:
        require_positive(max_entry_chars=max_entry_chars, max_entries=max_entries, max_indexed=max_indexed)
        self.max_entry_chars = max_entry_chars
        self._models = models = SearchModels(embedder, reranker)
        model_id = models.model_id if models.embeds else None
        settings = Settings(policies_from(policies), language, neighbours, model_id, max_entries, max_indexed)
        if language != "english" or neighbours is not None:
            settings.new_index()  # a wrong setting fails here, not at the first search
        self._db: Memories
        if is_database_url(path):
            self._db = PostgresMemories(str(path), settings)
        else:
            self._db = SqliteMemories(stretto_home() / "memory.db" if path is None else path, settings)
        self.path = self._db.db.path

    async def store(self, entry: MemoryEntry) -> MemoryEntry:
        return (await self.store_many([entry]))[0]

    async def store_many(self, entries: Iterable[MemoryEntry]) -> list[MemoryEntry]:
        """`store` for each, in one transaction and with few calls of the embedder."""
        given = list(entries)
        checked = [self._admit(entry) for entry in given]
        # Ids and times differ when a resume makes the entries again, so the step's address leaves them out.
        said = [(entry.user, entry.memory_type, entry.text) for entry in checked]
        stored = await _step("memory.store", said, partial(self._store, checked), _ENTRIES)
        if (scope := current_scope()) and scope.run.durable:
            # The caller may go on to use `entry.id`, which must be the same after a resume.
            for entry, kept in zip(given, stored, strict=True):
                entry.id = kept.id
        return stored

    def _admit(self, entry: MemoryEntry) -> MemoryEntry:
        """A copy as it will be read back, with its user and without any configured key."""
        data = json.loads(scrub(require_kind(entry, MemoryEntry, "store()").to_json()))
        size = len(json.dumps(data, ensure_ascii=False))
        if size > self.max_entry_chars:
            raise ConfigError(
                f"A memory of {size} characters is over max_entry_chars={self.max_entry_chars}. Split it."
            )
        return MemoryEntry.from_dict({**data, "user": resolve_user(entry.user), "score": None})

    async def _store(self, entries: list[MemoryEntry]) -> list[MemoryEntry]:
        vectors: list[Floats | None] = [None] * len(entries)
        shown = [at for at, entry in enumerate(entries) if self._models.embeds and entry.may_reach_model]
        if shown:
            for at, vector in zip(
                shown, await self._models.embed([entries[at].text for at in shown]), strict=True
            ):
                vectors[at] = vector
        stored: list[MemoryEntry] = await call_function(self._db.store, entries, vectors, _write_key())
        return stored

    async def recall(
        self,
        query: str | MemoryFilter = "",
        k: int = 5,
        filters: MemoryFilter | None = None,
        *,
        user: str | None = None,
    ) -> list[MemoryEntry]:
        if not isinstance(k, int) or k < 0:
            raise ConfigError(f"k must be zero or more, not {k!r:.60}.")
        if isinstance(query, MemoryFilter):
            filters, query = query, ""
        filters = require_kind(filters or MemoryFilter(), MemoryFilter, "filters")
        scope = resolve_user(filters.user if user is None else user)
        filters = replace(filters, query=filters.query if query == "" else query, user=scope)
        if not k:
            return []
        return await _step("memory.recall", (filters, k), partial(self._recall, scope, filters, k), _ENTRIES)

    async def _recall(self, user: str, filters: MemoryFilter, k: int) -> list[MemoryEntry]:
        db, models, vector = self._db, self._models, None
        if not filters.query.strip():
            newest: list[MemoryEntry] = await call_function(db.newest, user, filters, k)
            return newest
        if models.embeds:
            # A step, so that a resume asks for the embeddings that the record has.
            size, waiting = await _step("memory.backlog", user, partial(call_function, db.backlog, user))
            if not size:
                return []
            for start in range(0, len(waiting), BATCH):
                seqs, texts = zip(*waiting[start : start + BATCH], strict=True)
                await call_function(db.keep_vectors, user, seqs, await models.embed(texts))
            vector = await models.embed_query(filters.query)
        hits, linked = await call_function(
            db.search, user, filters, vector, max(k, RERANKED) if models.reranks else k
        )
        hits = await models.rerank(
            filters.query, hits, lambda hit: hit.text if hit.may_reach_model else None, linked
        )
        for entry, score in hits:
            entry.score = score
        return [entry for entry, _ in hits[:k]]

    async def put(
        self, key: str, value: Any, *, user: str | None = None, ttl_seconds: float | None = None
    ) -> MemoryEntry:
        entry = MemoryEntry(structured_content=value, key=require_id(key, "key"), user=user)
        if ttl_seconds is not None:
            require_positive(ttl_seconds=ttl_seconds)
            entry.expires_at = time() + ttl_seconds
        return await self.store(entry)

    async def get(self, key: str, default: Any = None, *, user: str | None = None) -> Any:
        found = await self._call(
            "get", self._db.lookup, resolve_user(user), require_id(key, "key"), codec=_ENTRIES
        )
        if not found:
            return default
        return (
            (found[0].content or None) if found[0].structured_content is None else found[0].structured_content
        )

    async def forget(
        self, entry_id: str | None = None, *, key: str | None = None, user: str | None = None
    ) -> bool:
        if (entry_id is None) == (key is None):
            raise ConfigError("forget() takes an entry's id or key=. To delete all, use delete_user().")
        return await self._call("forget", self._db.forget, resolve_user(user), entry_id, key)

    async def update_reliability(
        self, entry_id: str, success: bool, *, user: str | None = None
    ) -> float | None:
        def update(user: str, entry_id: str, success: bool) -> float | None:
            return self._db.update_reliability(user, entry_id, success, _write_key())

        return await self._call("update_reliability", update, resolve_user(user), entry_id, success)

    async def count(self, *, user: str | None = None) -> int:
        return await self._call("count", self._db.count, resolve_user(user))

    async def delete_user(self, user: str) -> int:
        return await self._call("delete_user", self._db.delete_user, require_id(user, "user"))

    async def prune_expired(self) -> int:
        return await self._call("prune_expired", self._db.prune_expired)

    def close(self) -> None:
        """Close the connection. A later call opens another."""
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @staticmethod
    def _call(name: str, function: Callable[..., T], *args: Any, codec: Codec = PLAIN) -> Awaitable[T]:
        return _step(f"memory.{name}", args, partial(call_function, function, *args), codec)


async def _step(name: str, key: object, work: Callable[[], Awaitable[T]], codec: Codec = PLAIN) -> T:
    async def perform() -> T:
        return await work()

    if current_scope() is None:
        return await work()
    return await CallStep[T]("step", name, digest(canonical(key)), perform, (), codec).execute()


def _write_key() -> str | None:
    """Names a write of a journaled run, the only kind that makes a finished write again."""
    scope = current_scope()
    return idempotency_key() if scope and scope.run.durable else None
