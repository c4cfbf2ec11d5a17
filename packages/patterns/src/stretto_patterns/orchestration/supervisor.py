"""A classifier sends the task to a specialist."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from stretto_patterns.call_counts import CallRange, calls_of, calls_of_any, verdict_calls
from stretto_patterns.context import Context, Result
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.members import MemberLike, as_member, menu
from stretto_patterns.options import at_least
from stretto_patterns.pattern import Pattern
from stretto_patterns.verdicts import Choice, read_verdict
from stretto_protocols import ConfigError, MaxTurnsError, Message, VerdictError, did_you_mean

FINISH = "FINISH"


class Supervisor(Pattern):
    """The classifier names a route, and that route's member gets the task.

    With `max_iterations` above 1 the classifier sees each answer and routes again, until it says
    FINISH. An unreadable route goes to `default_route`, with `used_default_route` in the metadata;
    without one it is a `VerdictError`.
    """

    pattern_type = "supervisor"
    SHAPE = ("labels", "default_route", "max_iterations")
    PROMPTS: ClassVar[Mapping[str, str]] = {
        "classify": "Routes:\n{routes}\n\nChoose the route for this request:\n{task}",
        "next": (
            "Routes:\n{routes}\n\nRequest:\n{task}\n\nWork so far:\n\n{work}\n\n"
            "Choose the route that should work next, or FINISH if the last answer settles the request."
        ),
        "continue": "{task}\n\nWork so far:\n\n{work}",
        "format": "Request:\n{task}\n\nAnswer:\n{answer}\n\nWrite the final reply from this answer.",
    }

    def __init__(
        self,
        classifier: MemberLike,
        routes: Mapping[str, MemberLike],
        formatter: MemberLike | None = None,
        default_route: str | None = None,
        *,
        max_iterations: int = 1,
        name: str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name=name, prompts=prompts)
        if (
            not isinstance(routes, Mapping)
            or not routes
            or not all(isinstance(label, str) for label in routes)
        ):
            raise ConfigError("routes must map one or more text labels to agents, patterns or functions.")
        if default_route is not None and default_route not in routes:
            raise ConfigError(
                f"default_route '{default_route}' is no route. {did_you_mean(default_route, [*routes])}"
            )
        at_least(1, max_iterations=max_iterations)
        self.classifier = as_member(classifier)
        self.routes = {label: as_member(member) for label, member in routes.items()}
        self.formatter = None if formatter is None else as_member(formatter)
        self.labels, self.default_route, self.max_iterations = list(routes), default_route, max_iterations
        self._first = Choice(self.labels)
        self._later = Choice([*self.labels, FINISH], outright=[FINISH]) if max_iterations > 1 else self._first
        self._menu = menu(self.routes)

    async def _execute(self, ctx: Context) -> Result:
        metadata: dict[str, Any] = {"routes_taken": [], "used_default_route": False}
        answers: list[Message] = []
        while not answers or self.max_iterations > 1:
            work = ctx.labelled(answers)
            label = await self._route(ctx, work, metadata)
            if answers and label == FINISH:
                break
            if len(answers) == self.max_iterations:
                raise MaxTurnsError(
                    f"'{self.name}' had not finished after max_iterations={self.max_iterations}."
                )
            metadata["route_key"] = label
            metadata["routes_taken"].append(label)
            task = ctx.with_text(self._prompt("continue", task=ctx.task, work=work)) if answers else ctx.input
            answers.append(await ctx.call(self.routes[label], task))
        answer = answers[-1]
        if self.formatter:
            answer = await ctx.call(
                self.formatter, self._prompt("format", task=ctx.task, answer=ctx.handoff(answer))
            )
        return ctx.result(answer, **metadata)

    async def _route(self, ctx: Context, work: str, metadata: dict[str, Any]) -> str:
        prompt = self._prompt("next" if work else "classify", routes=self._menu, task=ctx.task, work=work)
        subject = self._prompt("continue", task=ctx.task, work=work) if work else ctx.input
        choice = self._later if work else self._first
        try:
            label, reply = await read_verdict(ctx, self.classifier, prompt, choice, subject)
        except VerdictError as error:
            if self.default_route is None:
                raise
            metadata.update(classifier_output=error.text, used_default_route=True)
            return self.default_route
        metadata["classifier_output"] = reply.content
        return label

    def call_range(self) -> CallRange:
        routing = verdict_calls(self.classifier)
        turns = (routing + calls_of_any(self.routes.values())).repeated(1, self.max_iterations)
        finishing = routing if self.max_iterations > 1 else CallRange()
        return turns + finishing + calls_of(self.formatter)

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        classifier, routes = diagram.member(self.classifier), diagram.members(self.routes.values())
        after = [*diagram.members([self.formatter] if self.formatter else []), end]
        diagram.edge(start, classifier)
        for label, route in zip(self.routes, routes, strict=True):
            shown = f"{label}, or by default" if label == self.default_route else label
            diagram.edge(classifier, route, shown, dotted=True)
        if self.max_iterations > 1:
            diagram.edge(routes, classifier)
            diagram.edge(classifier, after[0], FINISH, dotted=True)
        else:
            diagram.edge(routes, after[0])
        diagram.chain(*after)
