"""What the patterns that draft, judge and redraft have in common."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from stretto_patterns.agent import Agent
from stretto_patterns.call_counts import UNKNOWN, CallRange, calls_of, verdict_calls
from stretto_patterns.confidence import (
    ConfidenceProtocol,
    EnsembleProtocol,
    LLMSelfRatingProtocol,
    StructuredOutputProtocol,
    assess,
)
from stretto_patterns.context import Context, Result, as_input
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.inputs import Input
from stretto_patterns.kept_requests import keep_requests
from stretto_patterns.members import (
    MemberLike,
    as_member,
)
from stretto_patterns.options import at_least, between
from stretto_patterns.pattern import Pattern
from stretto_patterns.verdicts import Approval, read_verdict
from stretto_protocols import (
    ConfigError,
    Message,
)

REVISE = "Task:\n{task}\n\nYour draft:\n{draft}\n\nFeedback:\n{feedback}\n\nWrite the improved version alone."


class Refinement(Pattern):
    """A writer and a judge, for at most `max_rounds` drafts. Drafts and verdicts are never compressed.

    With a `confidence_threshold`, a draft that its writer is that sure of ends the run without being judged.
    """

    def __init__(
        self,
        writer: MemberLike,
        judge: MemberLike,
        max_rounds: int,
        confidence_threshold: float | None = None,
        confidence_protocol: ConfidenceProtocol | None = None,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, prompts=prompts)
        self._writer = as_member(writer)
        self._judge = self._writer if judge is writer else as_member(judge)
        self.max_rounds = at_least(1, max_rounds=max_rounds)
        if confidence_threshold is not None:
            between(0, 1, confidence_threshold=confidence_threshold)
        elif confidence_protocol is not None:
            raise ConfigError("confidence_protocol has no effect without a confidence_threshold.")
        if confidence_protocol is not None and not hasattr(confidence_protocol, "assess"):
            raise ConfigError(f"confidence_protocol needs an assess() method: {confidence_protocol!r:.80}.")
        self.confidence_threshold, self.confidence_protocol = confidence_threshold, confidence_protocol

    async def _perform(self, input: Context) -> Result:
        if self.confidence_threshold is not None:
            keep_requests()
        return await super()._perform(input)

    async def _is_confident(self, request: Input, draft: Message, metadata: dict[str, Any]) -> bool:
        """An unknown confidence is not enough. Notes what it finds in `metadata`."""
        if self.confidence_threshold is None:
            return False
        confidence = (await assess(self.confidence_protocol, self._writer, request, draft)).confidence
        confident = confidence is not None and confidence >= self.confidence_threshold
        metadata.update(confidence=confidence, confident=confident)
        return confident

    def _parts(self) -> dict[str, Any]:
        protocol = getattr(self.confidence_protocol, "name", None)
        return {**super()._parts(), "confidence": [self.confidence_threshold, protocol]}

    def _revision(self, ctx: Context, draft: Message, feedback: str) -> Input:
        return ctx.with_text(self._prompt("revise", task=ctx.task, draft=draft.content, feedback=feedback))

    def call_range(self) -> CallRange:
        judging = verdict_calls(self._judge)
        if self.confidence_threshold is not None:
            judging = self._assessing() + judging.repeated(0, 1)
        return (calls_of(self._writer) + judging).repeated(1, self.max_rounds)

    def _assessing(self) -> CallRange:
        protocol, is_agent = self.confidence_protocol, isinstance(self._writer, Agent)
        if protocol is None and is_agent:
            return CallRange(0, 1)
        protocol = protocol or EnsembleProtocol()
        if isinstance(protocol, EnsembleProtocol):
            return (CallRange(1, 1) if is_agent else calls_of(self._writer)) * (protocol.k - 1)
        known = {StructuredOutputProtocol: CallRange(), LLMSelfRatingProtocol: CallRange(1, 1)}
        return known.get(type(protocol), UNKNOWN)

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        writer, judge = diagram.members([self._writer, self._judge])
        diagram.edge(start, writer)
        diagram.edge(writer, judge, "draft")
        if self.max_rounds > 1:
            diagram.edge(judge, writer, f"feedback, up to {self.max_rounds} drafts", dotted=True)
        diagram.edge(judge, end)
        if self.confidence_threshold is not None:
            diagram.edge(writer, end, "confident", dotted=True)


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
        request, metadata = ctx.input, {"approved": False}
        for number in range(1, self.max_rounds + 1):
            draft = await ctx.call_again(number, self._writer, request)
            if await self._is_confident(request, draft, metadata):
                break
            prompt = self._prompt("critique", task=ctx.task, draft=draft.content)
            review, _ = await read_verdict(ctx, self._judge, prompt, self._approval, as_input(draft))
            ctx.end_round(number)
            if review.approved:
                metadata["approved"] = True
                break
            request = self._revision(ctx, draft, review.feedback)
        return ctx.result(
            draft,
            rounds=number,
            max_rounds=self.max_rounds,
            early_stop=number < self.max_rounds,
            **metadata,
        )
