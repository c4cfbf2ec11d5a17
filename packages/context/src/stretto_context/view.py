"""From the items that a run may see to the texts that its model gets."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from stretto_context.compression import GrowingContext
from stretto_context.item import ContextItem, TrustLevel
from stretto_context.rendering import render_item
from stretto_protocols import Message, estimate_tokens

if TYPE_CHECKING:
    from stretto_context.ledger import ContextLedger

# A shorter answer could be part of the task by chance.
_SHORTEST_QUOTE = 40


class View:
    """Withholds, redacts, compresses and fits items. It remembers its work from one call to the next."""

    def __init__(self, ledger: ContextLedger) -> None:
        self._ledger = ledger
        self._growing = ledger.compressor and GrowingContext(ledger.compressor)
        self._rendered: dict[tuple[str, str, str], tuple[str, int]] = {}

    def of(
        self, items: Iterable[ContextItem], budget: int, conversation: Sequence[Message] = ()
    ) -> list[tuple[ContextItem, str]]:
        ledger = self._ledger
        usable = [item for item in items if item.may_reach_model]
        if ledger.redactor:
            usable = ledger.redactor.redact(usable)
        if self._growing:
            usable = self._growing.of(usable)
        task = conversation[-1].content if conversation else ""
        said = {message.content for message in conversation}
        usable = [item for item in usable if not _is_repeat(item, said, task)]
        rendered = [self._render(item) for item in usable]
        kept: Iterable[int] = range(len(usable))
        if sum([tokens for _, tokens in rendered]) > budget:
            kept = []
            for at in self._by_priority(usable, task):
                if rendered[at][1] <= budget:
                    budget -= rendered[at][1]
                    kept.append(at)
            kept.sort()
        return [(usable[at], rendered[at][0]) for at in kept]

    def _render(self, item: ContextItem) -> tuple[str, int]:
        key = (item.content, item.source, item.trust_level)
        if (known := self._rendered.get(key)) is None:
            text = render_item(item)
            known = self._rendered[key] = (text, estimate_tokens(text))
        return known

    def _by_priority(self, items: list[ContextItem], task: str) -> list[int]:
        if self._ledger.retriever and task:
            places = {id(item): at for at, item in enumerate(items)}
            return [places[id(hit.item)] for hit in self._ledger.retriever.retrieve(items, task, len(items))]
        ranks = [
            (item.trust_level == TrustLevel.VERIFIED, item.freshness, at) for at, item in enumerate(items)
        ]
        return [at for _, _, at in sorted(ranks, reverse=True)]


def _is_repeat(item: ContextItem, said: set[str], task: str) -> bool:
    """Whether it is an agent's answer that the model gets anyway, as its task or in the conversation."""
    if item.run_id is None or item.trust_level != TrustLevel.INFERRED:
        return False
    return item.content in said or (len(item.content) >= _SHORTEST_QUOTE and item.content in task)
