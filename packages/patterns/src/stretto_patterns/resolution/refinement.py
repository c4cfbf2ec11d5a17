"""What the patterns that draft, judge and redraft have in common."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from stretto_patterns.call_counts import CallRange, calls_of, verdict_calls
from stretto_patterns.context import Context, Result, as_input
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.members import (
    MemberLike,
    as_member,
)
from stretto_patterns.options import at_least
from stretto_patterns.pattern import Pattern
from stretto_patterns.verdicts import Approval, read_verdict
from stretto_protocols import (
    Message,
)

REVISE = "Task:\n{task}\n\nYour draft:\n{draft}\n\nFeedback:\n{feedback}\n\nWrite the improved version alone."


class Refinement(Pattern):
    """A writer and a judge, for at most `max_rounds` drafts. Drafts and verdicts are never compressed."""

    def __init__(
        self,
        writer: MemberLike,
        judge: MemberLike,
        max_rounds: int,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, prompts=prompts)
        self._writer = as_member(writer)
        self._judge = self._writer if judge is writer else as_member(judge)
        self.max_rounds = at_least(1, max_rounds=max_rounds)

    def _revision(self, ctx: Context, draft: Message, feedback: str) -> Any:
        return ctx.with_text(self._prompt("revise", task=ctx.task, draft=draft.content, feedback=feedback))

    def call_range(self) -> CallRange:
        return (calls_of(self._writer) + verdict_calls(self._judge)).repeated(1, self.max_rounds)

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        writer, judge = diagram.members([self._writer, self._judge])
        diagram.edge(start, writer)
        diagram.edge(writer, judge, "draft")
        if self.max_rounds > 1:
            diagram.edge(judge, writer, f"feedback, up to {self.max_rounds} drafts", dotted=True)
        diagram.edge(judge, end)


class Reflection(Refinement):
    """Redrafts until the judge approves. The result is the last draft, with `approved` in its metadata."""

    SHAPE = ("max_rounds", "stop_phrase")
    PROMPTS: ClassVar[Mapping[str, str]] = {
        "critique": "Task:\n{task}\n\nDraft:\n{draft}\n\nReview this draft for errors and gaps.",
        "revise": REVISE,
    }
    stop_phrase: str
    _approval: Approval

    async def _execute(self, ctx: Context) -> Result:
        request = ctx.input
        for number in range(1, self.max_rounds + 1):
            draft = await ctx.call(self._writer, request)
            prompt = self._prompt("critique", task=ctx.task, draft=draft.content)
            review, _ = await read_verdict(ctx, self._judge, prompt, self._approval, as_input(draft))
            ctx.end_round(number)
            if review.approved:
                break
            request = self._revision(ctx, draft, review.feedback)
        return ctx.result(
            draft,
            rounds=number,
            max_rounds=self.max_rounds,
            early_stop=number < self.max_rounds,
            approved=review.approved,
        )
