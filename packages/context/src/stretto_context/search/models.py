"""The optional models of a search: an embedder and a reranker."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from stretto_context.search.onnx import OnnxEmbedder, OnnxReranker
from stretto_protocols import ConfigError, call_function, is_async

if TYPE_CHECKING:
    from stretto_context.search.index import Floats

T = TypeVar("T")

#: How many results a reranker reads.
RERANKED = 30
#: How many texts are embedded before they are saved.
BATCH = 256


class Embedder(Protocol):
    """Turns texts into vectors. `embed` may be async. An `embed_query(text)` is used if it has one."""

    #: Stored vectors are used only with the model that made them.
    @property
    def model_id(self) -> str: ...

    def embed(self, texts: Sequence[str], /) -> Any: ...


class Reranker(Protocol):
    """Reads a query together with each text, and scores it from 0 to 1. `rerank` may be async."""

    def rerank(self, query: str, texts: Sequence[str], /) -> Any: ...


#: An object, a plain function, or the name or folder of an ONNX model.
EmbedderLike = Embedder | Callable[[Sequence[str]], Any] | str | os.PathLike[str]
RerankerLike = Reranker | Callable[[str, Sequence[str]], Any] | str | os.PathLike[str]


class SearchModels:
    def __init__(self, embedder: EmbedderLike | None, reranker: RerankerLike | None) -> None:
        if isinstance(embedder, str | os.PathLike):
            embedder = OnnxEmbedder(embedder)
        if isinstance(reranker, str | os.PathLike):
            reranker = OnnxReranker(reranker)
        self._embed, self._rerank = _method(embedder, "embed"), _method(reranker, "rerank")
        self._embed_query = getattr(embedder, "embed_query", None)
        self.embeds, self.reranks = embedder is not None, reranker is not None
        self.is_async = any(is_async(each) for each in (self._embed, self._rerank) if each)
        self.model_id: str = getattr(embedder, "model_id", None) or str(
            getattr(embedder, "__qualname__", type(embedder).__qualname__)
        )

    async def embed(self, texts: Sequence[str]) -> Floats:
        return _unit_rows(await call_function(self._embed, texts), len(texts))

    async def embed_query(self, query: str) -> Floats | None:
        if not self.embeds or not query.strip():
            return None
        if self._embed_query:
            vectors = _unit_rows([await call_function(self._embed_query, query)], 1)
        else:
            vectors = await self.embed([query])
        vector: Floats = vectors[0]
        return vector

    async def rerank(
        self, query: str, hits: list[tuple[T, float]], text_of: Callable[[T], str | None], linked: float
    ) -> list[tuple[T, float]]:
        """Blend the reranker's scores in. A hit that has no text for a model to read keeps its own."""
        texts = {at: text for at, (hit, _) in enumerate(hits) if (text := text_of(hit)) is not None}
        if not self.reranks or not texts:
            return hits
        scores = [float(score) for score in await call_function(self._rerank, query, list(texts.values()))]
        if len(scores) != len(texts) or not all(0 <= score <= 1 for score in scores):
            raise ConfigError(f"A reranker gives a score from 0 to 1 for each of the {len(texts)} texts.")
        # A reranker sees each text alone, so it has less say the more a text depends on its neighbours.
        say, blended = 0.9 - 0.7 * linked, list(hits)
        for at, score in zip(texts, scores, strict=True):
            blended[at] = (hits[at][0], (1 - say) * hits[at][1] + say * score)
        return sorted(blended, key=lambda hit: -hit[1])


def _method(model: object, name: str) -> Any:
    if model is None or hasattr(model, name):
        return getattr(model, name, None)
    if not callable(model) or hasattr(model, "generate"):
        raise ConfigError(
            f"{model!r:.80} cannot {name}. Pass an object with {name}(), a function, or an ONNX model's name."
        )
    return model


def _unit_rows(vectors: Any, count: int) -> Floats:
    import numpy as np

    try:
        rows = np.array(vectors, np.float32)
    except (TypeError, ValueError):
        rows = np.empty(0, np.float32)
    if rows.ndim != 2 or len(rows) != count or not rows.size or not np.isfinite(rows).all():
        raise ConfigError(f"An embedder gives one vector of finite numbers for each of the {count} texts.")
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
    return rows
