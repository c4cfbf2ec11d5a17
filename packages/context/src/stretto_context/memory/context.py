"""Long-term memory as part of a ledger."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from stretto_context.checks import require_id, require_positive
from stretto_context.item import Sensitivity
from stretto_context.memory.entries import MemoryEntry, MemoryType
from stretto_context.memory.store import MemoryStore, recall_for_model, require_store, writer
from stretto_context.rendering import render_memories
from stretto_protocols import Message, digest, estimate_tokens, step

if TYPE_CHECKING:
    from stretto_context.redaction import ContextRedactor

_CUT = " […] "


class MemoryContext:
    """Shows each agent the `k` memories that best match its task, of `user` or else of the run's user.

    With `remember`, each task and its answer are stored as an event, each cut to `max_chars`.
    """

    def __init__(
        self,
        store: MemoryStore,
        *,
        k: int = 5,
        remember: bool = False,
        user: str | None = None,
        min_score: float = 0.0,
        max_chars: int = 4_000,
    ) -> None:
        require_store(store)
        require_positive(k=k, max_chars=max_chars)
        self.store, self.k, self.remember, self.min_score = store, k, remember, min_score
        self.user, self.max_chars = user if user is None else require_id(user, "user"), max_chars

    async def recall(
        self, conversation: Sequence[Message], budget: int, redactor: ContextRedactor | None = None
    ) -> str:
        """The memories for the last message, as text of at most `budget` tokens."""
        if self.remember:
            writer(self.user)  # fail before the model is paid, not after
        query = self._cut(conversation[-1].content)
        if not query.strip():
            return ""
        allowed = redactor.max_sensitivity if redactor else Sensitivity.CONFIDENTIAL
        kept: list[MemoryEntry] = []
        for entry in await recall_for_model(self.store, query, self.k, self.user, allowed):
            relevant = entry.score is None or entry.score >= self.min_score
            if relevant and estimate_tokens(render_memories([*kept, entry])) <= budget:
                kept.append(entry)
        return render_memories(kept)

    async def note(self, task: str, answer: str, source: str) -> None:
        """Store an exchange, if it remembers. One that recurs word for word stays one entry."""
        if not self.remember:
            return
        task, answer = self._cut(task), self._cut(answer)
        text = f"Asked: {task}\nAnswered: {answer}"
        entry = MemoryEntry(text, MemoryType.EPISODIC, user=writer(self.user), source_agent=source)
        entry.metadata = {"task": task, "answer": answer}

        async def store(id: str) -> None:
            await self.store.store(replace(entry, id=id))

        await step("remember", store, digest(text, 8))

    def _cut(self, text: str) -> str:
        half = self.max_chars // 2
        return text if len(text) <= self.max_chars else text[:half] + _CUT + text[len(text) - half :]
