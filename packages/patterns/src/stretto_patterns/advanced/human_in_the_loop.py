"""A person reviews each draft."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from stretto_patterns.agent import Agent
from stretto_patterns.call_counts import CallRange, calls_of
from stretto_patterns.context import Context, Result
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.members import (
    MemberLike,
    as_member,
)
from stretto_patterns.options import at_least, one_of
from stretto_patterns.pattern import Pattern
from stretto_patterns.resolution.refinement import REVISE
from stretto_protocols import (
    Approve,
    ConfigError,
    Halt,
    Message,
    OutputError,
    Reject,
    Role,
    ask,
    call_function,
    step,
)


@dataclass(frozen=True, slots=True)
class HumanDecision:
    """A reviewer's answer. `modified_output` replaces the draft: as the result, or as what gets revised."""

    approved: bool
    feedback: str = ""
    modified_output: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.approved, bool):
            raise ConfigError(f"approved is True or False, not {self.approved!r:.80}.")
        if not isinstance(self.modified_output, str | None):
            raise ConfigError(f"modified_output is text, not {self.modified_output!r:.80}.")

    def to_dict(self) -> dict[str, Any]:
        decision = "approve" if self.approved else "reject"
        return {"decision": decision, "reason": self.feedback, "modified_output": self.modified_output}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> HumanDecision:
        return cls(data["decision"] == "approve", str(data.get("reason") or ""), data.get("modified_output"))


class RejectedError(Halt):
    """A person still rejected the last draft. No retry or fallback overrules that."""

    code = "rejected"

    def __init__(self, message: str, draft: str = "", feedback: str = "") -> None:
        super().__init__(message)
        self.draft, self.feedback = draft, feedback


class HumanInTheLoop(Pattern):
    """The agent drafts, and redrafts from a person's feedback until they approve.

    `review_fn(output, info)`, sync or async, returns a `HumanDecision` or a bool. Without one the run
    pauses with a question. A draft rejected after `max_revisions` is a `RejectedError`, or with
    `on_rejected="return"` a result whose `approved` is false.
    """

    pattern_type = "human_in_the_loop"
    SHAPE = ("max_revisions", "on_rejected", "pauses")
    PROMPTS: ClassVar[Mapping[str, str]] = {"review": "Approve this draft?\n\n{draft}", "revise": REVISE}

    def __init__(
        self,
        agent: MemberLike,
        review_fn: Callable[[str, dict[str, Any]], Any] | None = None,
        max_revisions: int = 3,
        *,
        on_rejected: Literal["raise", "return"] = "raise",
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, prompts=prompts)
        if review_fn is not None and not callable(review_fn):
            raise ConfigError(f"review_fn is a function of (output, info), not {review_fn!r:.80}.")
        self.agent, self.review_fn, self.pauses = as_member(agent), review_fn, review_fn is None
        self.max_revisions = at_least(0, max_revisions=max_revisions)
        self.on_rejected = one_of(("raise", "return"), on_rejected=on_rejected)

    async def _execute(self, ctx: Context) -> Result:
        request, modified = ctx.input, False
        for revision in range(self.max_revisions + 1):
            draft = await ctx.call_again(revision + 1, self.agent, request)
            decision = await self._review(draft.content, {"revision": revision, "task": ctx.task})
            if decision.modified_output not in (None, draft.content):
                draft, modified = self._edited(decision.modified_output or ""), True
            ctx.end_round(revision + 1)
            if decision.approved:
                break
            feedback = decision.feedback or "It was rejected, with no reason given."
            request = ctx.with_text(
                self._prompt("revise", task=ctx.task, draft=draft.content, feedback=feedback)
            )
        if not decision.approved and self.on_rejected == "raise":
            raise RejectedError(
                f"The draft of '{self.agent.name}' was still rejected after "
                f"max_revisions={self.max_revisions}. {decision.feedback}".strip(),
                draft.content,
                decision.feedback,
            )
        return ctx.result(draft, approved=decision.approved, revisions=revision, human_modified=modified)

    async def _review(self, draft: str, info: dict[str, Any]) -> HumanDecision:
        if self.review_fn is not None:
            return await step("review", self._call_reviewer, draft, info, returns=HumanDecision)
        prompt = self._prompt("review", draft=draft)
        decision: HumanDecision = await ask(prompt, {"output": draft, **info}, kind="review", read=self._read)
        return decision

    async def _call_reviewer(self, draft: str, info: dict[str, Any]) -> HumanDecision:
        assert self.review_fn is not None
        answer = await call_function(self.review_fn, draft, info)
        if isinstance(answer, bool):
            return HumanDecision(answer)
        if not isinstance(answer, HumanDecision | Approve | Reject):
            raise ConfigError(f"review_fn must return a HumanDecision, True or False, not {answer!r:.80}.")
        return self._read(answer.to_dict())

    def _read(self, answer: Mapping[str, Any]) -> HumanDecision:
        """Checks an edit at once: after a `ValueError` the person is asked again."""
        decision = HumanDecision.from_dict(answer)
        if decision.modified_output is not None:
            self._edited(decision.modified_output)
        return decision

    def _edited(self, text: str) -> Message:
        try:
            parsed = self.agent._reparse(text) if isinstance(self.agent, Agent) else None
        except OutputError:
            raise ConfigError(
                f"modified_output does not fit the output_type of '{self.agent.name}'."
            ) from None
        return Message(Role.ASSISTANT, text, self.agent.name, parsed=parsed)

    def call_range(self) -> CallRange:
        return calls_of(self.agent).repeated(1, self.max_revisions + 1)

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        agent, person = diagram.member(self.agent), diagram.node("person", "decision")
        diagram.chain(start, agent, person)
        if self.max_revisions:
            diagram.edge(person, agent, "feedback", dotted=True)
        diagram.edge(person, end, "approved", dotted=True)
