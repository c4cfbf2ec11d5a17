"""The working tier: the newest items that fit."""

from __future__ import annotations

from collections import deque

from stretto_context.checks import require_kind, require_positive
from stretto_context.item import ContextItem
from stretto_protocols import LimitExceededError


class WorkingMemory:
    def __init__(self, max_items: int = 100, max_tokens: int = 50_000) -> None:
        require_positive(max_items=max_items, max_tokens=max_tokens)
        self.max_items, self.max_tokens = max_items, max_tokens
        self._held: deque[tuple[ContextItem, int]] = deque()
        self._tokens = 0

    def add(self, item: ContextItem) -> list[ContextItem]:
        """Add an item, and return the oldest ones that had to make room for it."""
        tokens = require_kind(item, ContextItem, "add()").token_count
        if tokens > self.max_tokens:
            raise LimitExceededError(
                f"An item of {tokens} tokens is over max_tokens={self.max_tokens}. Shorten or split it.",
                "max_tokens",
            )
        self._held.append((item, tokens))
        self._tokens += tokens
        evicted = []
        while len(self._held) > self.max_items or self._tokens > self.max_tokens:
            oldest, tokens = self._held.popleft()
            self._tokens -= tokens
            evicted.append(oldest)
        return evicted

    @property
    def items(self) -> list[ContextItem]:
        return [item for item, _ in self._held]

    @property
    def token_count(self) -> int:
        return self._tokens

    total_tokens = token_count

    @property
    def utilization(self) -> float:
        """The share of `max_tokens` in use."""
        return self._tokens / self.max_tokens

    def clear(self) -> None:
        self._held.clear()
        self._tokens = 0

    def __len__(self) -> int:
        return len(self._held)
