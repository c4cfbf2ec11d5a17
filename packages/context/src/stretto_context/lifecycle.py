"""Housekeeping of a ledger. Each method returns a copy with the same settings."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from stretto_context.checks import require_positive, require_share
from stretto_context.item import ContextItem, TrustLevel
from stretto_context.search.words import shared_analyzer
from stretto_context.sentences import sentences_of

if TYPE_CHECKING:
    from stretto_context.ledger import ContextLedger

# An item is compared with this many before it, so that a large ledger takes linear time.
_LOOK_BACK = 200


class ContextLifecycle:
    def __init__(self, consolidation_threshold: float = 0.6) -> None:
        require_share(consolidation_threshold=consolidation_threshold)
        self.consolidation_threshold = consolidation_threshold

    def sweep_expired(self, ledger: ContextLedger) -> tuple[ContextLedger, list[ContextItem]]:
        """The ledger without its expired items, and those items."""
        live: list[ContextItem] = []
        expired: list[ContextItem] = []
        for item in ledger.items:
            (expired if item.is_expired else live).append(item)
        return ledger.with_items(live), expired

    def apply_freshness_decay(
        self, ledger: ContextLedger, half_life_seconds: float = 3600.0, drop_below: float = 0.0
    ) -> ContextLedger:
        """Set each item's `freshness` from its age; verified items do not fade."""
        require_positive(half_life_seconds=half_life_seconds)
        aged = [
            item
            if item.trust_level is TrustLevel.VERIFIED
            else replace(item, freshness=0.5 ** (max(item.age_seconds, 0) / half_life_seconds))
            for item in ledger.items
        ]
        return ledger.with_items([item for item in aged if item.freshness >= drop_below])

    def consolidate(self, ledger: ContextLedger, threshold: float | None = None) -> ContextLedger:
        """Merge items that share this much of their words. Every distinct sentence is kept, in order.

        Only items of one source, owner, trust, sensitivity and expiry are merged.
        """
        threshold = self.consolidation_threshold if threshold is None else threshold
        require_share(threshold=threshold)
        analyzer = shared_analyzer()
        merged: dict[str, ContextItem] = {}
        earlier: dict[tuple[object, ...], list[tuple[set[str], ContextItem]]] = {}
        for item in ledger.items:
            terms = set(analyzer.terms(item.content))
            alike = earlier.setdefault(
                (item.source, item.run_id, item.thread, item.trust_level, item.sensitivity, item.expires_at),
                [],
            )
            for at in reversed(range(max(len(alike) - _LOOK_BACK, 0), len(alike))):
                known, other = alike[at]
                if other.content == item.content or (
                    terms and len(terms & known) >= threshold * len(terms | known)
                ):
                    del alike[at], merged[other.id]
                    item, terms = _merge(other, item), terms | known
                    break
            alike.append((terms, item))
            merged[item.id] = item
        return ledger.with_items(merged.values())


def _merge(older: ContextItem, newer: ContextItem) -> ContextItem:
    again = set(sentences_of(newer.content))
    rest = " ".join([sentence for sentence in sentences_of(older.content) if sentence not in again])
    joint = " " if rest.endswith((".", "!", "?")) and "\n" not in rest + newer.content else "\n"
    return replace(
        newer, content=rest + joint + newer.content if rest else newer.content, derived_from=older.id
    )
