"""An author and a separate reviewer."""

from __future__ import annotations

from collections.abc import Mapping

from stretto_patterns.confidence import ConfidenceProtocol
from stretto_patterns.context import Context, Result
from stretto_patterns.members import (
    Member,
    MemberLike,
)
from stretto_patterns.resolution.refinement import Reflection
from stretto_patterns.verdicts import Approval


class CrossReflection(Reflection):
    """The generator drafts and redrafts until the reviewer approves."""

    pattern_type = "cross_reflection"

    def __init__(
        self,
        generator: MemberLike,
        reviewer: MemberLike,
        max_rounds: int = 2,
        stop_phrase: str = "APPROVED",
        *,
        confidence_threshold: float | None = None,
        confidence_protocol: ConfidenceProtocol | None = None,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(
            generator, reviewer, max_rounds, confidence_threshold, confidence_protocol, name, prompts
        )
        self.stop_phrase, self._approval = stop_phrase, Approval(stop_phrase)

    @property
    def generator(self) -> Member:
        return self._writer

    @property
    def reviewer(self) -> Member:
        return self._judge

    async def _execute(self, ctx: Context) -> Result:
        result = await super()._execute(ctx)
        result.metadata.update(generator=self.generator.name, reviewer=self.reviewer.name)
        return result
