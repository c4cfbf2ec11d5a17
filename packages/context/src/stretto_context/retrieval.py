"""Ranking items by relevance, trust and age together."""

from __future__ import annotations

from collections.abc import Iterable

from stretto_context.checks import require_positive, require_text
from stretto_context.item import ContextItem, ScoredItem, TrustLevel
from stretto_protocols import ConfigError


class TrustAwareRetriever:
    """Scores are the weighted mean of three parts, each from 0 to 1, times the item's `freshness`.

    The best match has relevance 1. The default weights put it above any item that does not match at all.
    """

    def __init__(
        self,
        weight_trust: float = 0.25,
        weight_recency: float = 0.15,
        weight_relevance: float = 0.6,
        recency_half_life: float = 3600.0,
        *,
        language: str = "english",
    ) -> None:
        self.weights = (weight_trust, weight_recency, weight_relevance)
        if min(self.weights) < 0 or not sum(self.weights) > 0:
            raise ConfigError("The weights must be zero or more, and one of them above 0.")
        require_positive(recency_half_life=recency_half_life)
        self.recency_half_life, self.language = recency_half_life, language

    def retrieve(
        self, items: Iterable[ContextItem], query: str, top_k: int = 10, *, min_score: float = 0.0
    ) -> list[ScoredItem]:
        """The best of a ledger or a list, for a model to read: no item is restricted or expired."""
        from stretto_context.search.index import SearchIndex

        require_text(query, "A query")
        usable = [item for item in items if item.may_reach_model]
        index = SearchIndex(language=self.language)
        for at, item in enumerate(usable):
            index.add(at, item.content, item.source)
        matches = dict(index.search(query))
        best, scored = max(matches.values(), default=1), []
        for at, item in reversed(list(enumerate(usable))):
            parts = (
                item.trust_level.rank / TrustLevel.VERIFIED.rank,
                0.5 ** (max(item.age_seconds, 0) / self.recency_half_life),
                matches.get(at, 0) / best,
            )
            mean = sum([weight * part for weight, part in zip(self.weights, parts, strict=True)])
            scored.append(ScoredItem(item, item.freshness * mean / sum(self.weights), *parts))
        scored.sort(key=lambda hit: -hit.score)
        return [hit for hit in scored[: max(top_k, 0)] if hit.score >= min_score]
