"""The four policies that keep a list of items within a number of tokens."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any, overload

from stretto_context.checks import choice, require_positive
from stretto_context.item import ContextItem, TrustLevel, by_owner, tokens_in
from stretto_context.sentences import sentences_of
from stretto_protocols import ConfigError

if TYPE_CHECKING:
    from stretto_context.ledger import ContextLedger

CUT = " […]"
# A shorter sentence, such as "Yes.", means something new each time.
_SHORTEST_REPEAT = 12


class CompressionPolicy(StrEnum):
    NONE = "none"
    FIFO = "fifo"
    SEMANTIC_LOSSLESS = "semantic_lossless"
    SAWTOOTH = "sawtooth"


class ContextCompressor:
    """Cuts items down to `floor_tokens` (half the threshold by default) once they pass `threshold_tokens`.

    Items trusted at `preserve_trust` or above are never changed or dropped, even if they alone are too many.
    """

    def __init__(
        self,
        policy: CompressionPolicy | str = CompressionPolicy.FIFO,
        threshold_tokens: int = 10_000,
        floor_tokens: int | None = None,
        preserve_trust: TrustLevel | str = TrustLevel.VERIFIED,
    ) -> None:
        require_positive(threshold_tokens=threshold_tokens)
        self.policy = choice(CompressionPolicy, policy, "compression policy")
        self.preserve_trust = choice(TrustLevel, preserve_trust, "trust level")
        self.threshold_tokens = threshold_tokens
        self.floor_tokens = threshold_tokens // 2 if floor_tokens is None else floor_tokens
        if not 0 <= self.floor_tokens <= threshold_tokens:
            raise ConfigError(f"floor_tokens must be between 0 and threshold_tokens ({threshold_tokens}).")

    def should_compress(self, items: Iterable[ContextItem]) -> bool:
        return self.policy is not CompressionPolicy.NONE and tokens_in(items) > self.threshold_tokens

    @overload
    def compress(self, items: ContextLedger, target_tokens: int | None = None) -> ContextLedger: ...
    @overload
    def compress(
        self, items: Sequence[ContextItem], target_tokens: int | None = None
    ) -> list[ContextItem]: ...
    def compress(self, items: Any, target_tokens: int | None = None) -> Any:
        """What is left of a list, in order. Of a ledger, a copy in which each run's items are cut apart."""
        target = self.floor_tokens if target_tokens is None else target_tokens
        if target < 0:
            raise ConfigError(f"target_tokens must be zero or more, not {target}.")
        if hasattr(items, "with_items"):
            return items.with_items([kept for own in by_owner(items) for kept in self.compress(own, target)])
        items = list(items)
        if self.policy is CompressionPolicy.NONE or tokens_in(items) <= target:
            return items
        items = [item for item in items if not item.is_expired]
        if self.policy is CompressionPolicy.SEMANTIC_LOSSLESS:
            return self._drop(self._without_repeats(items), target, least_trusted_first=True)
        if self.policy is CompressionPolicy.SAWTOOTH:
            halfway = (tokens_in(items) + target) // 2
            items = self._shorten(self._drop(items, halfway, keep_newest=True), target)
        return self._drop(items, target)

    def _drop(
        self,
        items: list[ContextItem],
        target: int,
        least_trusted_first: bool = False,
        keep_newest: bool = False,
    ) -> list[ContextItem]:
        excess, dropped = tokens_in(items) - target, set()
        order = [at for at in range(len(items) - keep_newest) if items[at].trust_level < self.preserve_trust]
        if least_trusted_first:
            order.sort(key=lambda at: items[at].trust_level.rank)
        for at in order:
            if excess <= 0:
                break
            dropped.add(at)
            excess -= items[at].token_count
        return [item for at, item in enumerate(items) if at not in dropped]

    def _shorten(self, items: list[ContextItem], target: int) -> list[ContextItem]:
        """Cut items to their first sentence, oldest first, until they fit."""
        excess, kept = tokens_in(items) - target, []
        for item in items:
            if excess > 0 and item.trust_level < self.preserve_trust:
                short = replace(item, content=sentences_of(item.content)[0].removesuffix(CUT) + CUT)
                if short.token_count < item.token_count:
                    excess, item = excess - item.token_count + short.token_count, short
            kept.append(item)
        return kept

    def _without_repeats(self, items: list[ContextItem]) -> list[ContextItem]:
        """Keep each sentence once: where it is most trusted, and there at its latest."""
        seen: set[tuple[object, ...]] = set()
        kept: dict[int, ContextItem] = {}
        for at in sorted(range(len(items)), key=lambda at: (-items[at].trust_level.rank, -at)):
            item, fresh = items[at], []
            sentences = sentences_of(item.content)
            for sentence in sentences:
                # A copy that expires, or that fewer may see, is no substitute.
                said = (sentence, item.sensitivity, item.expires_at, item.run_id is None)
                if said not in seen or len(sentence) < _SHORTEST_REPEAT:
                    fresh.append(sentence)
                seen.add(said)
            if len(fresh) == len(sentences) or item.trust_level >= self.preserve_trust:
                kept[at] = item
            elif fresh:
                kept[at] = replace(item, content=" ".join(fresh))
        return [kept[at] for at in sorted(kept)]


class GrowingContext:
    """Applies a compressor as if the items had come one by one.

    Between two cuts the result only grows at its end, so a provider's prompt cache keeps hitting.
    """

    def __init__(self, compressor: ContextCompressor) -> None:
        self._compressor = compressor
        self._restart()

    def _restart(self) -> None:
        self._seen: list[ContextItem] = []
        self._kept: list[ContextItem] = []
        self._tokens, self._limit = 0, self._compressor.threshold_tokens

    def of(self, items: list[ContextItem]) -> list[ContextItem]:
        compressor = self._compressor
        if items[: len(self._seen)] != self._seen:
            self._restart()
        for item in items[len(self._seen) :]:
            self._tokens += item.token_count
            if self._tokens > self._limit:
                # The newest item is what the next agent most needs, so it stays if the threshold has room.
                if item.token_count <= compressor.threshold_tokens:
                    room = max(compressor.floor_tokens - item.token_count, 0)
                    self._kept = [*compressor.compress(self._kept, room), item]
                else:
                    self._kept += compressor.compress([item], max(self._limit - tokens_in(self._kept), 0))
                self._tokens = tokens_in(self._kept)
                # Preserved items may be over the threshold by themselves; cutting again at once is futile.
                over = self._tokens > compressor.threshold_tokens
                self._limit = self._tokens * 9 // 8 if over else compressor.threshold_tokens
            else:
                self._kept.append(item)
        self._seen = items
        return list(self._kept)
