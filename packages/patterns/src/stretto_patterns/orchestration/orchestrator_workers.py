"""Subtasks that are only known once the task is."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import ClassVar

from stretto_patterns.call_counts import CallRange, calls_of, calls_of_any, verdict_calls
from stretto_patterns.context import Context, Result
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.members import (
    FunctionMember,
    MemberLike,
    as_member,
    as_members,
    distinct_names,
    menu,
)
from stretto_patterns.options import at_least
from stretto_patterns.pattern import Pattern
from stretto_patterns.verdicts import Plan, read_verdict
from stretto_protocols import (
    DEFAULT_CONCURRENCY,
)


class OrchestratorWorkers(Pattern):
    """The orchestrator assigns subtasks to workers by name, they run at once, and it merges the results."""

    pattern_type = "orchestrator_workers"
    SHAPE = ("max_assignments",)
    PROMPTS: ClassVar[Mapping[str, str]] = {
        "plan": "Workers:\n{workers}\n\nTask:\n{task}\n\nSplit it into separate subtasks for the workers.",
        "work": "Overall task:\n{task}\n\nYour subtask:\n{subtask}",
        "merge": "Task:\n{task}\n\nResults of its subtasks:\n\n{results}\n\nWrite the final answer.",
    }

    def __init__(
        self,
        orchestrator: MemberLike,
        workers: Iterable[MemberLike],
        *,
        max_assignments: int = 100,
        max_concurrency: int = DEFAULT_CONCURRENCY,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, prompts=prompts)
        self.orchestrator = as_member(orchestrator)
        self.workers = as_members(workers, "workers")
        self.max_assignments = at_least(1, max_assignments=max_assignments)
        self.max_concurrency = at_least(1, max_concurrency=max_concurrency)
        self._plan = Plan(distinct_names(self.workers), max_assignments)

    async def _execute(self, ctx: Context) -> Result:
        workers = dict(zip(distinct_names(self.workers), self.workers, strict=True))
        prompt = self._prompt("plan", workers=menu(workers), task=ctx.task)
        plan, _ = await read_verdict(ctx, self.orchestrator, prompt, self._plan, ctx.input)
        jobs = []
        for name, subtask in plan:
            briefing = ctx.with_text(self._prompt("work", task=ctx.task, subtask=subtask))
            jobs.append((workers[name], subtask if isinstance(workers[name], FunctionMember) else briefing))
        replies = await ctx.call_all(jobs, self.max_concurrency)
        results = "\n\n".join(
            f"[{name}] {subtask}\n{ctx.handoff(reply)}"
            for (name, subtask), reply in zip(plan, replies, strict=True)
        )
        merge = self._prompt("merge", task=ctx.task, results=results)
        return ctx.result(
            await ctx.call(self.orchestrator, ctx.with_text(merge)),
            assignments=[assignment._asdict() for assignment in plan],
            workers_used=len({assignment.worker for assignment in plan}),
        )

    def call_range(self) -> CallRange:
        work = calls_of_any(self.workers).repeated(1, self.max_assignments)
        return verdict_calls(self.orchestrator) + work + calls_of(self.orchestrator)

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        planning, merging = diagram.members([self.orchestrator, self.orchestrator])
        workers = diagram.members(self.workers)
        diagram.edge(start, planning)
        diagram.edge(planning, workers, "subtasks", dotted=True)
        diagram.chain(workers, merging, end)
