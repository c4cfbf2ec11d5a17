"""The same task for several members at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import ClassVar

from stretto_patterns.call_counts import CallRange, calls_of
from stretto_patterns.context import Context, Result, listed
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.members import MemberLike, as_member, as_members
from stretto_patterns.options import at_least
from stretto_patterns.pattern import Pattern
from stretto_protocols import DEFAULT_CONCURRENCY


class FanOutFanIn(Pattern):
    """All agents answer at once, and the aggregator merges their answers. Without one, they are listed."""

    pattern_type = "fan_out_fan_in"
    PROMPTS: ClassVar[Mapping[str, str]] = {
        "merge": "Task:\n{task}\n\nIndependent answers:\n\n{answers}\n\nMerge them into one answer.",
    }

    def __init__(
        self,
        agents: Iterable[MemberLike],
        aggregator: MemberLike | None = None,
        *,
        max_concurrency: int = DEFAULT_CONCURRENCY,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, prompts=prompts)
        self.agents = as_members(agents, "agents")
        self.aggregator = None if aggregator is None else as_member(aggregator)
        self.max_concurrency = at_least(1, max_concurrency=max_concurrency)

    async def _execute(self, ctx: Context) -> Result:
        task = ctx.input
        replies = await ctx.call_all([(agent, task) for agent in self.agents], self.max_concurrency)
        metadata = {"parallel_agents": len(self.agents), "agent_names": [agent.name for agent in self.agents]}
        if self.aggregator is None:
            return ctx.result(listed(replies), **metadata)
        prompt = self._prompt("merge", task=ctx.task, answers=ctx.labelled(replies))
        return ctx.result(await ctx.call(self.aggregator, ctx.with_text(prompt)), **metadata)

    def call_range(self) -> CallRange:
        return calls_of(*self.agents, self.aggregator)

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        agents = diagram.members(self.agents)
        diagram.chain(start, agents, *diagram.members([self.aggregator] if self.aggregator else []), end)
