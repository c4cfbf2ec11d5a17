"""A manager over teams."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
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
from stretto_protocols import (
    DEFAULT_CONCURRENCY,
)


@dataclass
class Team:
    name: str
    lead: MemberLike
    workers: Sequence[MemberLike]

    def __post_init__(self) -> None:
        self.lead = as_member(self.lead)
        self.workers = as_members(self.workers, f"The workers of the team '{self.name}'")


class Hierarchical(Pattern):
    """The manager plans, all workers act on the plan, each lead sums up a team, and the manager concludes."""

    pattern_type = "hierarchical"
    SHAPE = ("team_sizes",)
    PROMPTS: ClassVar[Mapping[str, str]] = {
        "plan": "Task:\n{task}\n\nYour teams:\n{teams}\n\nWrite a plan that says what each team should do.",
        "work": "Task:\n{task}\n\nPlan:\n{plan}\n\nYou are in the team '{team}'. Do your part.",
        "report": "Task:\n{task}\n\nWork of the team '{team}':\n\n{work}\n\nSum it up for the manager.",
        "conclude": "Task:\n{task}\n\nReports of your teams:\n\n{reports}\n\nWrite the final answer.",
    }

    def __init__(
        self,
        manager: MemberLike,
        teams: Iterable[Team],
        *,
        max_concurrency: int = DEFAULT_CONCURRENCY,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, prompts=prompts)
        self.manager = as_member(manager)
        self.teams = list_of(Team, teams=teams)
        self.team_sizes = [(team.name, len(team.workers)) for team in self.teams]
        self.max_concurrency = at_least(1, max_concurrency=max_concurrency)

    async def _execute(self, ctx: Context) -> Result:
        def prompt(key: str, **values: str) -> Any:
            return ctx.with_text(self._prompt(key, task=ctx.task, **values))

        roster = "\n".join(
            f"- {team.name}: {', '.join(as_member(worker).name for worker in team.workers)}"
            for team in self.teams
        )
        plan = ctx.handoff(await ctx.call(self.manager, prompt("plan", teams=roster)))
        jobs = [
            (worker, prompt("work", plan=plan, team=team.name))
            for team in self.teams
            for worker in team.workers
        ]
        work = iter(await ctx.call_all(jobs, self.max_concurrency))
        summaries = [
            (team.lead, prompt("report", team=team.name, work=ctx.labelled(next(work) for _ in team.workers)))
            for team in self.teams
        ]
        replies = await ctx.call_all(summaries, self.max_concurrency)
        names = [team.name for team in self.teams]
        reports = "\n\n".join(
            f"[{name}]\n{ctx.handoff(reply)}" for name, reply in zip(names, replies, strict=True)
        )
        answer = await ctx.call(self.manager, prompt("conclude", reports=reports))
        return ctx.result(answer, teams=len(names), total_workers=len(jobs), team_names=names)

    def call_range(self) -> CallRange:
        staff = [member for team in self.teams for member in (team.lead, *team.workers)]
        return calls_of(self.manager) * 2 + calls_of(*staff)

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        planning, concluding = diagram.members([self.manager, self.manager])
        diagram.edge(start, planning)
        for team in self.teams:
            workers, lead = diagram.members(team.workers), diagram.member(team.lead)
            diagram.edge(planning, workers, team.name)
            diagram.chain(workers, lead, concluding)
        diagram.edge(concluding, end)
