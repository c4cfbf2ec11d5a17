"""Cheap patterns first, and costlier ones only when the answer is not good enough."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any

from stretto_patterns.call_counts import CallRange, calls_of
from stretto_patterns.context import Context, Result
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.members import (
    MemberLike,
    as_members,
)
from stretto_patterns.pattern import Pattern
from stretto_protocols import (
    ConfigError,
    attempt,
    call_function,
    step,
)


def always_pass(result: Result) -> bool:
    return True


def min_length_check(min_chars: int = 50) -> Callable[[Result], bool]:
    return lambda result: len(result.output) >= min_chars


class CompositePattern(Pattern):
    """Tries `patterns` in order until `quality_check(result)`, sync or async, is true.

    If none passes, the result is the last one's, with `fully_escalated` in its metadata. A later pattern
    asks a person before it calls a tool that an earlier one ran. `combine_results` keeps the messages of
    all tries rather than the last.
    """

    pattern_type = "composite"
    SHAPE = ("combine_results",)

    def __init__(
        self,
        patterns: Iterable[MemberLike],
        quality_check: Callable[[Result], bool | Awaitable[bool]] = always_pass,
        combine_results: bool = True,
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name)
        if not callable(quality_check):
            raise ConfigError(f"quality_check is a function of a Result, not {quality_check!r:.80}.")
        self.patterns = as_members(patterns, "patterns")
        self.quality_check, self.combine_results = quality_check, combine_results

    async def _execute(self, ctx: Context) -> Result:
        log: list[dict[str, Any]] = []
        for level, pattern in enumerate(self.patterns):
            trial = ctx.branch()
            reply = await attempt("escalation", str(level), partial(trial.call, pattern), replaces=level > 0)
            result = trial.result(reply, **reply.metadata)
            if usage := reply.usage:
                result.usage, result.token_estimate, result.cost_estimate = (
                    usage,
                    usage.total_tokens,
                    usage.cost,
                )
            passed = await step(f"quality_check {level}", partial(self._check, result))
            used = getattr(pattern, "pattern_type", pattern.name)
            log.append(
                {"level": level, "pattern": used, "passed": passed, "output_length": len(result.output)}
            )
            if not self.combine_results:
                ctx.replies.clear()
            ctx.join([trial])
            if passed:
                break
        own = {
            "escalation_level": level,
            "pattern_used": used,
            "escalation_log": log,
            "total_patterns_tried": len(log),
        }
        inner = {key: value for key, value in reply.metadata.items() if key != "fully_escalated"}
        return ctx.result(reply, **{**inner, **own, **({} if passed else {"fully_escalated": True})})

    async def _check(self, result: Result) -> bool:
        return bool(await call_function(self.quality_check, result))

    def call_range(self) -> CallRange:
        return calls_of(self.patterns[0]) | calls_of(*self.patterns)

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        source, label = start, ""
        for pattern in self.patterns:
            node, check = diagram.member(pattern), diagram.node("good enough?", "decision")
            diagram.edge(source, node, label, dotted=bool(label))
            diagram.edge(node, check)
            diagram.edge(check, end, "yes", dotted=True)
            source, label = check, "no"
        diagram.edge(source, end, "no, flagged", dotted=True)
