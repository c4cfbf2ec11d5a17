"""Stages in a row."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from stretto_patterns.call_counts import CallRange, calls_of
from stretto_patterns.context import Context, Result
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.members import MemberLike, as_members
from stretto_patterns.pattern import Pattern


class Pipeline(Pattern):
    """Each stage gets the output of the one before it; the last output is the result."""

    pattern_type = "pipeline"

    def __init__(self, stages: Iterable[MemberLike], *, name: str | None = None) -> None:
        super().__init__(name=name)
        self.stages = as_members(stages, "stages")

    async def _execute(self, ctx: Context) -> Result:
        reply = await ctx.relay(self.stages)
        return ctx.result(reply, stages=len(self.stages), stage_names=[stage.name for stage in self.stages])

    def call_range(self) -> CallRange:
        return calls_of(*self.stages)

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        diagram.chain(start, *diagram.members(self.stages), end)

    def _readers(self) -> Sequence[Any]:
        return self.stages[:1]
