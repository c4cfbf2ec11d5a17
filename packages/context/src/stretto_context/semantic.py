"""The semantic tier: items in RAM, found by what they say."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from stretto_context.checks import require_kind, require_text
from stretto_context.item import ContextItem, ScoredItem
from stretto_context.search.models import BATCH, RERANKED, EmbedderLike, RerankerLike, SearchModels
from stretto_protocols import ConfigError, current_scope, step

if TYPE_CHECKING:
    from stretto_context.search.index import Floats


@runtime_checkable
class SemanticMemoryProtocol(Protocol):
    def add(self, item: ContextItem) -> object: ...

    def search(self, query: str, top_k: int = 5) -> Sequence[ScoredItem]: ...

    def remove(self, item_id: str) -> bool: ...

    def clear(self) -> None: ...

    def __len__(self) -> int: ...


class InMemorySemanticStore:
    """Searches by words, and by meaning too if it has an `embedder`. Add a conversation in its order.

    Items are embedded together at the next search. Restricted ones are found by their words alone.
    """

    def __init__(
        self,
        embedder: EmbedderLike | None = None,
        *,
        reranker: RerankerLike | None = None,
        language: str = "english",
        stop_words: Iterable[str] | None = None,
        neighbours: float | None = None,
    ) -> None:
        from stretto_context.search.index import SearchIndex

        self._models = SearchModels(embedder, reranker)
        self._index = SearchIndex(language=language, stop_words=stop_words, neighbours=neighbours)
        self._items: dict[str, ContextItem] = {}
        self._unembedded: dict[str, ContextItem] = {}
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self._items)

    @property
    def items(self) -> list[ContextItem]:
        return list(self._items.values())

    def add(self, item: ContextItem) -> None:
        """Add an item, in place of any with its id."""
        require_kind(item, ContextItem, "add()")
        with self._lock:
            self.remove(item.id)
            self._items[item.id] = item
            self._index.add(item.id, item.content, item.source)
            if self._models.embeds:
                self._unembedded[item.id] = item

    def remove(self, item_id: str) -> bool:
        with self._lock:
            if self._items.pop(item_id, None) is None:
                return False
            self._unembedded.pop(item_id, None)
            self._index.remove(item_id)
            if self._index.is_wasteful:
                self._rebuild()
            return True

    def clear(self) -> None:
        with self._lock:
            self._items.clear()
            self._unembedded.clear()
            self._index.clear()

    def search(self, query: str, top_k: int = 5) -> list[ScoredItem]:
        """The best matches that have not expired. In async code with a model, use `search_async`."""
        _check(query, top_k)
        models = self._models
        if not models.embeds and not models.reranks:
            return [ScoredItem(*hit) for hit in self._hits(query, None, top_k)]
        if models.is_async and current_scope():
            raise ConfigError(
                "In a run, use `await store.search_async(...)`, so that its calls are budgeted."
            )
        with ThreadPoolExecutor(1) as thread:  # this thread may have a running loop
            return thread.submit(asyncio.run, self.search_async(query, top_k)).result()

    async def search_async(self, query: str, top_k: int = 5) -> list[ScoredItem]:
        """`search` without blocking. In a run it is a step, so a resume gets the same result."""
        _check(query, top_k)
        found = await step("search", self._search, query, top_k, returns=list)
        return [
            ScoredItem(self._items.get(data["id"]) or ContextItem.from_dict(data), score)
            for data, score in found
        ]

    async def _search(self, query: str, top_k: int) -> list[tuple[dict[str, Any], float]]:
        models = self._models
        if models.embeds:
            # A step, so that a resume asks for the embeddings that the record has.
            waiting = await step("unembedded", self._waiting, returns=list)
            for start in range(0, len(waiting), BATCH):
                ids, texts = zip(*waiting[start : start + BATCH], strict=True)
                self._keep(ids, texts, await models.embed(texts))
        vector = await models.embed_query(query) if self._items else None
        hits = self._hits(query, vector, max(top_k, RERANKED) if models.reranks else top_k)
        hits = await models.rerank(
            query, hits, lambda item: item.content if item.may_reach_model else None, self._index.neighbours
        )
        return [(item.to_dict(), score) for item, score in hits[:top_k]]

    async def _waiting(self) -> list[tuple[str, str]]:
        with self._lock:
            self._unembedded = {
                id: item
                for id, item in self._unembedded.items()
                if item.may_reach_model and item.content.strip()
            }
            return [(id, item.content) for id, item in self._unembedded.items()]

    def _keep(self, ids: Sequence[str], texts: Sequence[str], vectors: Floats) -> None:
        with self._lock:
            for id, text, vector in zip(ids, texts, vectors, strict=True):
                if (item := self._unembedded.get(id)) and item.content == text:
                    self._index.set_vector(id, vector)
                    del self._unembedded[id]

    def _hits(self, query: str, vector: Floats | None, count: int) -> list[tuple[ContextItem, float]]:
        with self._lock:
            ranked = ((self._items[id], score) for id, score in self._index.search(query, vector))
            return list(islice((hit for hit in ranked if not hit[0].is_expired), count))

    def _rebuild(self) -> None:
        vectors = [self._index.vector(id) for id in self._items]
        self._index.clear()
        for item, vector in zip(self._items.values(), vectors, strict=True):
            self._index.add(item.id, item.content, item.source)
            if vector is not None:
                self._index.set_vector(item.id, vector)


def _check(query: str, top_k: int) -> None:
    require_text(query, "A query")
    if not isinstance(top_k, int) or top_k < 0:
        raise ConfigError(f"top_k must be zero or more, not {top_k!r:.60}.")
