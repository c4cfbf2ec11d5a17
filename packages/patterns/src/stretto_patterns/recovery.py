"""Retries, fallbacks and circuit breakers around any agent or pattern."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from stretto_patterns.call_counts import CallRange, calls_of
from stretto_patterns.context import Context, Result
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.inputs import Input
from stretto_patterns.members import Member, MemberLike, as_member
from stretto_patterns.pattern import Pattern
from stretto_protocols import (
    Breaker,
    CircuitState,
    ConfigError,
    Halt,
    Hooks,
    ProviderError,
    Scope,
    Step,
    StrettoError,
    attempt,
    current_scope,
    emit_chunk,
    emit_event,
    scrub,
    step,
    was_replayed,
)

__all__ = ["BoundedExecution", "CircuitBreaker", "CircuitOpenError", "CircuitState", "TokenLimitError"]


class CircuitOpenError(StrettoError):
    code = "circuit_open"


class TokenLimitError(StrettoError):
    """A pattern used up the `max_tokens` of its `BoundedExecution`."""

    code = "token_limit"


class BoundedExecution(Pattern):
    """Tries the pattern up to `max_retries` times, then the fallback once, then degrades.

    A retry reuses the steps that finished, so no tool runs twice; a fallback asks before it calls a
    tool that already ran. `timeout_seconds` is for each try, and `max_tokens` for all tries of the
    pattern together, and again for the fallback. The metadata's `recovery_level` is 0, 1 (fallback)
    or 2 (degraded: the output is `fallback_result`). With `degrade=False` the last error is raised
    instead. Cancels, pauses, and budget, limit and guard errors always pass through.
    """

    pattern_type = "bounded_execution"

    def __init__(
        self,
        pattern: MemberLike,
        fallback: MemberLike | None = None,
        max_retries: int = 2,
        timeout_seconds: float | None = 300.0,
        max_tokens: int | None = 100_000,
        *,
        degrade: bool = True,
        fallback_result: str = "",
        name: str | None = None,
    ) -> None:
        super().__init__(name=name)
        if max_retries < 1:
            raise ConfigError(f"max_retries counts all tries, so it must be at least 1, not {max_retries}.")
        for label, limit in (("timeout_seconds", timeout_seconds), ("max_tokens", max_tokens)):
            if limit is not None and not limit > 0:
                raise ConfigError(f"{label} must be above 0, or None for no limit; not {limit}.")
        self.pattern = as_member(pattern)
        self.fallback = None if fallback is None else as_member(fallback)
        self.max_retries, self.timeout_seconds, self.max_tokens = max_retries, timeout_seconds, max_tokens
        self.degrade, self.fallback_result = degrade, fallback_result

    async def _execute(self, ctx: Context) -> Result:
        failures: list[Exception] = []
        for level, (member, tries) in enumerate([(self.pattern, self.max_retries), (self.fallback, 1)]):
            allowance = _TokenAllowance(self.max_tokens)
            for _ in range(tries if member else 0):
                assert member is not None
                work = partial(_run_within, allowance, member, ctx)
                try:
                    result = await attempt(
                        member.name, str(level), work, timeout=self.timeout_seconds, replaces=level > 0
                    )
                except Halt:
                    raise
                except Exception as error:
                    failures.append(error)
                    emit_event("recovery", {"recovery_level": level, "error": _summary(error)})
                    emit_chunk("restart", _summary(error))
                    if not _may_pass_next_time(error):
                        break
                else:
                    result.metadata.update(_report(level, failures, len(failures) + 1))
                    return result
        if not self.degrade:
            raise failures[-1]
        return _degraded(self.fallback_result, _report(2, failures, len(failures)))

    def call_range(self) -> CallRange:
        once = calls_of(self.pattern)
        return once | once * self.max_retries + calls_of(self.fallback)

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        main = diagram.member(self.pattern)
        diagram.chain(start, main, end)
        if self.max_retries > 1:
            diagram.edge(main, main, "retry", dotted=True)
        if self.fallback:
            backup = diagram.member(self.fallback)
            diagram.edge(main, backup, "failed", dotted=True)
            diagram.edge(backup, end)


def _report(level: int, failures: list[Exception], attempts: int) -> dict[str, Any]:
    return {"recovery_level": level, "attempts": attempts, "errors": [_summary(error) for error in failures]}


def _summary(error: Exception) -> str:
    return scrub(f"{type(error).__name__}: {error}")


def _may_pass_next_time(error: Exception) -> bool:
    refused = isinstance(error, ProviderError) and not error.retryable and type(error).code != "provider"
    return not refused and not isinstance(error, TokenLimitError)


async def _run_member(member: Member, ctx: Context) -> Result:
    own = ctx.branch()
    reply = await own.call(member)
    return Result(reply.content, own.replies, dict(reply.metadata), parsed=reply.parsed)


async def _run_within(allowance: _TokenAllowance, member: Member, ctx: Context) -> Result:
    with Scope("group", "allowance", "", Hooks(interceptors=(allowance,))) as scope:
        allowance.start(scope)
        return await _run_member(member, ctx)


class _TokenAllowance:
    """Refuses a model call once the limit is reached. A `TokenBudget` also reserves before each call."""

    def __init__(self, limit: int | None) -> None:
        self.limit = limit
        self.used: int | None = None

    def start(self, scope: Scope) -> None:
        if self.used is None:
            charges = scope.run.charges
            earlier = (e.usage for e in charges if e.usage and e.address.startswith(scope.address + "/"))
            self.used = sum(usage.total_tokens for usage in earlier)

    async def intercept(self, step: Step[Any], proceed: Callable[[], Awaitable[Any]]) -> Any:
        if step.kind != "model" or self.limit is None:
            return await proceed()
        if (self.used or 0) >= self.limit:
            raise TokenLimitError(
                f"{self.used} tokens were used, and BoundedExecution has max_tokens={self.limit}."
            )
        try:
            return await proceed()
        finally:
            self.used = (self.used or 0) + (step.usage.total_tokens if step.usage else 0)


def _degraded(output: str, metadata: dict[str, Any]) -> Result:
    """A stand-in result. Every pattern above it is flagged too, since its answer builds on it."""
    if scope := current_scope():
        for above in scope.lineage():
            above.degraded = True
    return Result(output, [], {**metadata, "degraded": True})


class CircuitBreaker(Breaker):
    """Stops calling something that keeps failing, and tries it again after `reset_timeout_seconds`.

    Its state is shared by all runs. While it is open a call raises `CircuitOpenError`, or gives
    `fallback_result`, flagged `degraded`.
    """

    def __init__(
        self,
        failure_threshold: int = 3,
        reset_timeout_seconds: float = 60.0,
        fallback_result: str | Result | None = None,
    ) -> None:
        super().__init__(failure_threshold, reset_timeout_seconds)
        self.fallback_result = fallback_result

    async def execute(self, pattern: MemberLike, input: Input) -> Result:
        """Run the pattern if the circuit allows it."""
        member = as_member(pattern)
        decided_now = False

        async def allow() -> bool:
            nonlocal decided_now
            decided_now = True
            if self.allow():
                return True
            if self.fallback_result is None:  # as the step's failure, so that a resume asks again
                raise CircuitOpenError(
                    f"The circuit for '{member.name}' is open after {self.failures} failures in a row. It "
                    f"lets a call through every {self.reset_timeout_seconds:g} s."
                )
            return False

        if not await step("circuit", allow):
            return _degraded(str(self.fallback_result), {"circuit_state": CircuitState.OPEN.value})
        try:
            answer = await member.run(input)  # type: ignore[arg-type]
        except Halt:
            raise
        except Exception as error:
            if not was_replayed(error):
                self.record_failure(error)
            raise
        if decided_now:
            self.record_success()
        if not isinstance(answer, Result):
            answer = Result(
                answer.content, [answer], {}, usage=answer.usage, run_id=answer.run_id, parsed=answer.parsed
            )
        answer.metadata["circuit_state"] = CircuitState.CLOSED.value
        return answer

    def wrap(self, pattern: MemberLike) -> Pattern:
        """The pattern behind this breaker, to use as a member of another."""
        return _Protected(self, as_member(pattern))


class _Protected(Pattern):
    pattern_type = "circuit_breaker"

    def __init__(self, breaker: CircuitBreaker, pattern: Member) -> None:
        super().__init__()
        self.breaker, self.pattern = breaker, pattern

    async def _execute(self, ctx: Context) -> Result:
        return await self.breaker.execute(self.pattern, ctx.input)

    def call_range(self) -> CallRange:
        return calls_of(self.pattern)

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        gate = diagram.node("circuit closed?", "decision")
        diagram.chain(start, gate, diagram.member(self.pattern), end)
