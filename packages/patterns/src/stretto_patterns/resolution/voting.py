"""Independent answers, counted."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import partial
from typing import Any, ClassVar, Literal

from stretto_patterns.answers import without_thinking
from stretto_patterns.call_counts import CallRange, calls_of, verdict_calls
from stretto_patterns.context import Context, Result
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.members import (
    Member,
    MemberLike,
    as_members,
)
from stretto_patterns.options import at_least, between, list_of, one_of
from stretto_patterns.pattern import Pattern
from stretto_patterns.verdicts import Choice, Vote, read_verdict
from stretto_patterns.verdicts.vote import count_votes
from stretto_protocols import (
    DEFAULT_CONCURRENCY,
    ConfigError,
    VerdictError,
)


class VotingStrategy(StrEnum):
    MAJORITY = "majority"
    WEIGHTED = "weighted"


class Voting(Pattern):
    """All voters answer at once, and the answer with the most votes, or the most weight, is the result.

    Empty votes abstain. On a tie the answer given first wins, with `tie` true in the metadata, unless
    `on_tie` is `"raise"`. `options` limits votes to a known set; `normalize` asks for a short first line.
    """

    pattern_type = "voting"
    SHAPE = ("strategy", "weights", "normalize", "options", "on_tie")
    PROMPTS: ClassVar[Mapping[str, str]] = {"vote": "{task}"}

    def __init__(
        self,
        voters: Iterable[MemberLike],
        strategy: VotingStrategy | str = VotingStrategy.MAJORITY,
        weights: Iterable[float] | None = None,
        normalize: bool = True,
        *,
        options: Iterable[str] | None = None,
        on_tie: Literal["first", "raise"] = "first",
        max_concurrency: int = DEFAULT_CONCURRENCY,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, prompts=prompts)
        self.voters = as_members(voters, "voters", 2)
        self.strategy = one_of(VotingStrategy, strategy=strategy)
        given: list[Any] = [1] * len(self.voters) if weights is None else list_of(object, weights=weights)
        self.weights = [between(0, 10**9, weight=weight) for weight in given]
        if len(self.weights) != len(self.voters) or not any(self.weights):
            raise ConfigError(
                f"Give one weight for each of the {len(self.voters)} voters, not all of them 0."
            )
        if self.strategy is VotingStrategy.MAJORITY and len(set(self.weights)) > 1:
            raise ConfigError("Weights count only with strategy='weighted'.")
        self.normalize = normalize
        self.options = None if options is None else list_of(str, 2, options=options)
        self.on_tie = one_of(("first", "raise"), on_tie=on_tie)
        self.max_concurrency = at_least(1, max_concurrency=max_concurrency)
        self._ballot = Choice(self.options, "vote") if self.options else Vote()

    async def _execute(self, ctx: Context) -> Result:
        cast = await ctx.in_parallel(
            [partial(self._vote, voter) for voter in self.voters], self.max_concurrency
        )
        votes, tally, leaders = count_votes(cast, self.weights)
        if not leaders:
            raise VerdictError(f"No voter of '{self.name}' gave a vote that counts.")
        tied = leaders if len(leaders) > 1 else []
        if tied and self.on_tie == "raise":
            raise VerdictError(f"The vote of '{self.name}' is tied between {', '.join(tied)}.")
        return ctx.result(
            leaders[0],
            strategy=self.strategy.value,
            votes=votes,
            tally=tally,
            winner=leaders[0],
            tie=bool(tied),
            tied=tied,
            abstentions=votes.count(""),
        )

    async def _vote(self, voter: Member, ctx: Context) -> str:
        prompt = self._prompt("vote", task=ctx.task)
        if not self.normalize and not self.options:
            return self._ballot.read(without_thinking((await ctx.call(voter, ctx.with_text(prompt))).content))
        try:
            return (await read_verdict(ctx, voter, prompt, self._ballot, ctx.input))[0]
        except VerdictError:
            return ""  # twice for none of the options

    def call_range(self) -> CallRange:
        return verdict_calls(*self.voters) if self.options else calls_of(*self.voters)

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        diagram.chain(
            start, diagram.members(self.voters), diagram.node(f"{self.strategy} vote", "decision"), end
        )
