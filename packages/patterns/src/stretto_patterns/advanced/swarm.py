"""Many agents, each of which hears only a few others."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import ClassVar, Literal

from stretto_patterns.answers import without_thinking
from stretto_patterns.call_counts import CallRange, calls_of
from stretto_patterns.context import Context, Result, listed
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.members import (
    MemberLike,
    as_members,
    distinct_names,
)
from stretto_patterns.options import at_least, one_of
from stretto_patterns.pattern import Pattern
from stretto_patterns.pruning import Panel
from stretto_patterns.structural.peers import RECONSIDER, reconsiderations
from stretto_patterns.verdicts import Vote
from stretto_patterns.verdicts.vote import count_votes
from stretto_protocols import (
    DEFAULT_CONCURRENCY,
    VerdictError,
)


class Swarm(Pattern):
    """All answer, then in each round revise after reading `neighbor_count` others.

    Neighbours rotate from round to round, so all are heard equally and a run can be repeated. The result
    lists the last answers, or with `aggregation="vote"` is the commonest of them.
    """

    pattern_type = "swarm"
    SHAPE = ("rounds", "neighbor_count", "aggregation")
    PROMPTS: ClassVar[Mapping[str, str]] = {"reconsider": RECONSIDER}

    def __init__(
        self,
        agents: Iterable[MemberLike],
        rounds: int = 3,
        neighbor_count: int = 2,
        aggregation: Literal["last", "vote"] = "last",
        *,
        max_concurrency: int = DEFAULT_CONCURRENCY,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, prompts=prompts)
        self.agents = as_members(agents, "agents", 2)
        self.rounds = at_least(1, rounds=rounds)
        self.neighbor_count = min(at_least(1, neighbor_count=neighbor_count), len(self.agents) - 1)
        self.aggregation = one_of(("last", "vote"), aggregation=aggregation)
        self.max_concurrency = at_least(1, max_concurrency=max_concurrency)

    async def _execute(self, ctx: Context) -> Result:
        template = self.prompts["reconsider"] + (
            f"\n\n{Vote.instruction}" if self.aggregation == "vote" else ""
        )
        answers = await ctx.call_all([(agent, ctx.input) for agent in self.agents], self.max_concurrency)
        panel = Panel(self.agents, ctx.task)
        panel.hear(answers)
        for number in range(1, self.rounds + 1):
            seats = panel.seats
            neighbors = partial(self._neighbors, number, size=len(seats))
            prompts = reconsiderations(ctx, template, [answers[seat] for seat in seats], neighbors)
            turns = [
                (self.agents[seat], ctx.with_text(text)) for seat, text in zip(seats, prompts, strict=True)
            ]
            replies = await ctx.call_all(turns, self.max_concurrency)
            # One that was dropped keeps its last answer, so that pruning cannot turn a vote.
            for seat, reply in zip(seats, replies, strict=True):
                answers[seat] = reply
            panel.hear(replies)
            ctx.end_round(number)
            if number < self.rounds and await panel.adjourns(number):
                break
        states = dict(zip(distinct_names(self.agents), [answer.content for answer in answers], strict=True))
        metadata = {"agents": len(self.agents), "rounds": number, "final_states": states, **panel.metadata}
        if self.aggregation == "last":
            return ctx.result(listed(answers), **metadata)
        _, tally, leaders = count_votes([Vote().read(without_thinking(text)) for text in states.values()])
        if not leaders:
            raise VerdictError(f"No agent of '{self.name}' gave an answer to count.")
        return ctx.result(leaders[0], tally=tally, tie=len(leaders) > 1, **metadata)

    def _neighbors(self, round_number: int, index: int, size: int = 0) -> list[int]:
        size = size or len(self.agents)
        count = min(self.neighbor_count, size - 1)
        first = (round_number - 1) * count
        return [(index + 1 + turn % (size - 1)) % size for turn in range(first, first + count)]

    def call_range(self) -> CallRange:
        return calls_of(*self.agents) * (self.rounds + 1)

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        agents = diagram.members(self.agents)
        counting = [diagram.node("vote", "decision")] if self.aggregation == "vote" else []
        diagram.chain(start, agents, *counting, end)
        for index, agent in enumerate(agents):
            heard = {peer for number in range(1, self.rounds + 1) for peer in self._neighbors(number, index)}
            diagram.edge([agents[peer] for peer in sorted(heard)], agent, dotted=True)
