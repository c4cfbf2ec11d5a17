"""A conversation between roles."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import ClassVar

from stretto_patterns.call_counts import CallRange, calls_of
from stretto_patterns.context import Context, Result
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.members import (
    MemberLike,
    as_members,
)
from stretto_patterns.options import at_least
from stretto_patterns.pattern import Pattern
from stretto_protocols import (
    Message,
)


class RoleBased(Pattern):
    """Agents speak in turn, and the last turn is the result.

    Each sees the task and the whole conversation, or without `shared_context` only the turn before.
    """

    pattern_type = "role_based"
    SHAPE = ("rounds", "shared_context")
    PROMPTS: ClassVar[Mapping[str, str]] = {
        "turn": "Task:\n{task}\n\nThe conversation so far:\n\n{conversation}\n\nIt is your turn, as {role}.",
    }

    def __init__(
        self,
        agents: Iterable[MemberLike],
        rounds: int = 1,
        shared_context: bool = True,
        *,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, prompts=prompts)
        self.agents = as_members(agents, "agents")
        self.rounds, self.shared_context = at_least(1, rounds=rounds), shared_context

    async def _execute(self, ctx: Context) -> Result:
        turns: list[str] = []
        reply: Message | None = None
        for number in range(1, self.rounds + 1):
            for agent in self.agents:
                if reply is None:
                    request = ctx.input
                elif self.shared_context:
                    turns.append(ctx.labelled([reply]))
                    prompt = self._prompt(
                        "turn", task=ctx.task, conversation="\n\n".join(turns), role=agent.name
                    )
                    request = ctx.with_text(prompt)
                else:
                    request = ctx.handoff(reply)
                reply = await ctx.call(agent, request)
            ctx.end_round(number)
        assert reply is not None
        roles = [agent.name for agent in self.agents]
        return ctx.result(reply, rounds=self.rounds, roles=roles, shared_context=self.shared_context)

    def call_range(self) -> CallRange:
        return calls_of(*self.agents) * self.rounds

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        agents = diagram.members(self.agents)
        diagram.chain(start, *agents, end)
        if self.rounds > 1:
            diagram.edge(agents[-1], agents[0], f"{self.rounds} rounds", dotted=True)
