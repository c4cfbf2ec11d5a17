"""Drafts that are scored against criteria."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from stretto_patterns.confidence import ConfidenceProtocol
from stretto_patterns.context import Context, Result, as_input
from stretto_patterns.members import (
    Member,
    MemberLike,
)
from stretto_patterns.options import between, list_of
from stretto_patterns.resolution.refinement import REVISE, Refinement
from stretto_patterns.verdicts import Score, read_verdict


class EvaluatorOptimizer(Refinement):
    """The generator redrafts until the evaluator's score, out of 10, reaches `pass_threshold`.

    If none does, the result is the best draft, with `passed` false.
    """

    pattern_type = "evaluator_optimizer"
    SHAPE = ("max_rounds", "criteria", "pass_threshold")
    PROMPTS: ClassVar[Mapping[str, str]] = {
        "evaluate": "Task:\n{task}\n\nDraft:\n{draft}\n\nJudge this draft by these criteria:\n{criteria}",
        "revise": REVISE,
    }

    def __init__(
        self,
        generator: MemberLike,
        evaluator: MemberLike,
        criteria: Iterable[str] | None = None,
        max_rounds: int = 3,
        pass_threshold: float = 7,
        *,
        confidence_threshold: float | None = None,
        confidence_protocol: ConfidenceProtocol | None = None,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(
            generator, evaluator, max_rounds, confidence_threshold, confidence_protocol, name, prompts
        )
        default = ("correctness", "clarity", "completeness")
        self.criteria = list_of(str, criteria=default if criteria is None else criteria)
        self.pass_threshold = between(0, 10, pass_threshold=pass_threshold)

    @property
    def generator(self) -> Member:
        return self._writer

    @property
    def evaluator(self) -> Member:
        return self._judge

    async def _execute(self, ctx: Context) -> Result:
        criteria = "\n".join(f"- {criterion}" for criterion in self.criteria)
        scores: list[float] = []
        metadata: dict[str, Any] = {"scores": scores, "final_score": None, "passed": False}
        request = ctx.input
        for number in range(1, self.max_rounds + 1):
            draft = await ctx.call_again(number, self.generator, request)
            if await self._is_confident(request, draft, metadata):
                best, metadata["final_score"] = draft, None
                break
            prompt = self._prompt("evaluate", task=ctx.task, draft=draft.content, criteria=criteria)
            (score, feedback), _ = await read_verdict(ctx, self.evaluator, prompt, Score(), as_input(draft))
            scores.append(score)
            if score == max(scores):
                best, metadata["final_score"] = draft, score
            ctx.end_round(number)
            if score >= self.pass_threshold:
                metadata["passed"] = True
                break
            request = self._revision(ctx, draft, f"Scored {score} out of 10 on:\n{criteria}\n{feedback}")
        return ctx.result(best, rounds=number, **metadata)
