"""The same agents, wired in one of three ways."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import ClassVar

from stretto_patterns.call_counts import CallRange, calls_of
from stretto_patterns.context import Context, Result, listed
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.members import (
    MemberLike,
    as_members,
)
from stretto_patterns.options import at_least, between, one_of
from stretto_patterns.pattern import Pattern
from stretto_patterns.structural.peers import RECONSIDER, reconsiderations
from stretto_protocols import (
    DEFAULT_CONCURRENCY,
    Message,
)


class TopologyType(StrEnum):
    CHAIN = "chain"
    STAR = "star"
    MESH = "mesh"


class Topology(Pattern):
    """A chain relays the task. In a star the spokes answer and the hub merges.

    In a mesh all answer, then for `rounds` rounds revise after reading all others; the result lists them.
    """

    pattern_type = "topology"
    SHAPE = ("hub_index", "rounds")
    PROMPTS: ClassVar[Mapping[str, str]] = {
        "merge": "Task:\n{task}\n\nAnswers:\n\n{answers}\n\nMerge them into one answer.",
        "reconsider": RECONSIDER,
    }

    def __init__(
        self,
        agents: Iterable[MemberLike],
        topology: TopologyType | str = TopologyType.CHAIN,
        hub_index: int = 0,
        rounds: int = 1,
        *,
        max_concurrency: int = DEFAULT_CONCURRENCY,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, prompts=prompts)
        self.agents = as_members(agents, "agents", 2)
        self.topology = one_of(TopologyType, topology=topology)
        self.pattern_type = f"topology_{self.topology}"
        self.hub_index, self.rounds = at_least(0, hub_index=hub_index), at_least(1, rounds=rounds)
        between(0, len(self.agents) - 1, hub_index=hub_index)
        self.max_concurrency = at_least(1, max_concurrency=max_concurrency)

    async def _execute(self, ctx: Context) -> Result:
        answer: Message | str
        if self.topology is TopologyType.CHAIN:
            answer = await ctx.relay(self.agents)
        else:
            answer = await (self._star(ctx) if self.topology is TopologyType.STAR else self._mesh(ctx))
        return ctx.result(answer, topology=self.topology.value)

    def _others(self, index: int) -> list[int]:
        return [other for other in range(len(self.agents)) if other != index]

    async def _star(self, ctx: Context) -> Message:
        spokes = [(self.agents[index], ctx.input) for index in self._others(self.hub_index)]
        answers = ctx.labelled(await ctx.call_all(spokes, self.max_concurrency))
        prompt = self._prompt("merge", task=ctx.task, answers=answers)
        return await ctx.call(self.agents[self.hub_index], ctx.with_text(prompt))

    async def _mesh(self, ctx: Context) -> str:
        answers = await ctx.call_all([(agent, ctx.input) for agent in self.agents], self.max_concurrency)
        for number in range(1, self.rounds + 1):
            prompts = reconsiderations(ctx, self.prompts["reconsider"], answers, self._others)
            answers = await ctx.call_all(
                zip(self.agents, map(ctx.with_text, prompts), strict=True), self.max_concurrency
            )
            ctx.end_round(number)
        return listed(answers)

    def call_range(self) -> CallRange:
        return calls_of(*self.agents) * (self.rounds + 1 if self.topology is TopologyType.MESH else 1)

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        agents = diagram.members(self.agents)
        if self.topology is TopologyType.CHAIN:
            diagram.chain(start, *agents, end)
        elif self.topology is TopologyType.STAR:
            hub = agents.pop(self.hub_index)
            diagram.chain(start, agents, hub, end)
        else:
            diagram.chain(start, agents, end)
            for index, agent in enumerate(agents):
                diagram.edge([agents[other] for other in self._others(index)], agent, dotted=True)
