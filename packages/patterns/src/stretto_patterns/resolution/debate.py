"""Opposed positions before a judge."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from stretto_patterns.call_counts import CallRange, calls_of
from stretto_patterns.context import Context, Result
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.members import (
    MemberLike,
    as_member,
    as_members,
)
from stretto_patterns.options import at_least, list_of
from stretto_patterns.pattern import Pattern
from stretto_patterns.pruning import Panel
from stretto_protocols import (
    DEFAULT_CONCURRENCY,
    ConfigError,
)


class Debate(Pattern):
    """In each round the debaters answer the round before it. The judge reads all, and decides."""

    pattern_type = "debate"
    SHAPE = ("rounds", "positions")
    PROMPTS: ClassVar[Mapping[str, str]] = {
        "open": "Question:\n{task}\n\nYou argue: {position}\n\nMake your case.",
        "rebut": (
            "Question:\n{task}\n\nYou argue: {position}\n\nYou said:\n{own}\n\n"
            "The others said:\n\n{others}\n\nAnswer their points and strengthen your case."
        ),
        "judge": "Question:\n{task}\n\nThe debate:\n\n{debate}\n\nWeigh the arguments and decide.",
    }

    def __init__(
        self,
        debaters: Iterable[MemberLike],
        judge: MemberLike,
        rounds: int = 3,
        positions: Iterable[str] | None = None,
        *,
        max_concurrency: int = DEFAULT_CONCURRENCY,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, prompts=prompts)
        self.debaters = as_members(debaters, "debaters", 2)
        self.judge = as_member(judge)
        self.rounds = at_least(1, rounds=rounds)
        numbered = [f"Position {number}" for number in range(1, len(self.debaters) + 1)]
        self.positions = numbered if positions is None else list_of(str, positions=positions)
        if len(self.positions) != len(self.debaters):
            raise ConfigError(f"Give one position for each of the {len(self.debaters)} debaters.")
        self.max_concurrency = at_least(1, max_concurrency=max_concurrency)

    async def _execute(self, ctx: Context) -> Result:
        log: list[dict[str, Any]] = []
        transcript: list[str] = []
        last_round: dict[int, str] = {}
        panel = Panel(self.debaters, ctx.task)
        for number in range(1, self.rounds + 1):
            turns = [
                (self.debaters[seat], ctx.with_text(self._turn(ctx.task, seat, last_round)))
                for seat in panel.seats
            ]
            replies = await ctx.call_all(turns, self.max_concurrency)
            panel.hear(replies)
            last_round = {}
            for seat, reply in zip(panel.seats, replies, strict=True):
                position = self.positions[seat]
                log.append(
                    {"round": number, "debater": reply.name, "position": position, "argument": reply.content}
                )
                last_round[seat] = f"[{reply.name}, round {number}: {position}]\n{ctx.handoff(reply)}"
            transcript += last_round.values()
            ctx.end_round(number)
            if number < self.rounds and await panel.adjourns(number):
                break
        prompt = self._prompt("judge", task=ctx.task, debate="\n\n".join(transcript))
        decision = await ctx.call(self.judge, ctx.with_text(prompt))
        return ctx.result(
            decision, rounds=number, positions=[*self.positions], debate_log=log, **panel.metadata
        )

    def _turn(self, task: str, index: int, last_round: dict[int, str]) -> str:
        position = self.positions[index]
        if not last_round:
            return self._prompt("open", task=task, position=position)
        others = "\n\n".join([said for seat, said in last_round.items() if seat != index])
        return self._prompt("rebut", task=task, position=position, own=last_round[index], others=others)

    def call_range(self) -> CallRange:
        return calls_of(*self.debaters) * self.rounds + calls_of(self.judge)

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        debaters, arguments = diagram.members(self.debaters), diagram.node("arguments", "store")
        for position, debater in zip(self.positions, debaters, strict=True):
            diagram.edge(start, debater, position)
        diagram.chain(debaters, arguments, diagram.member(self.judge), end)
        if self.rounds > 1:
            diagram.edge(arguments, debaters, f"{self.rounds} rounds", dotted=True)
