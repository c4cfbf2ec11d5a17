"""The seam: every effect of a run passes through `Step.execute`."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from stretto_protocols.codec import PLAIN, Codec, canonical, codec_for, digest, return_type
from stretto_protocols.errors import ConfigError, LimitExceededError, StepTimeoutError
from stretto_protocols.failures import ungrouped
from stretto_protocols.hooks import NO_HOOKS, Hooks, Interceptor
from stretto_protocols.scope import Run, Scope, current, current_scope
from stretto_protocols.tape import tape_of

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from stretto_protocols.records import Entry
    from stretto_protocols.usage import Usage

T = TypeVar("T")


class Step(Scope, Generic[T]):
    """A scope whose outcome is recorded. Subclasses say what it does in `perform`."""

    codec: Codec = PLAIN
    value: T
    #: What the step itself spent, apart from the steps inside it.
    usage: Usage | None = None
    entry: Entry | None = None
    #: Whether the outcome came from the record.
    replayed = False
    #: Whether it is a retry's second visit to a step that this execution has already seen.
    reused = False
    #: The arguments of the side effect that it began, if it began one.
    effect: dict[str, Any] | None = None
    #: The error for which its answer was thrown away, so that a retry asks anew.
    rejected_by: BaseException | None = None
    began = 0.0

    def perform(self) -> Awaitable[T]:
        raise NotImplementedError

    def identify(self, durable: bool) -> str:
        """The input as text, for the address. Without a journal, something cheap will do."""
        return self.key

    def shown_input(self) -> Any:
        """The input as the journal shows it to people."""
        return None

    def opening(self) -> dict[str, Any]:
        """The payload of the start event."""
        return {"name": self.name}

    def closing(self, value: T) -> dict[str, Any]:
        """The payload of the end event."""
        return {"name": self.name, "output": value}

    def finished(self, value: T) -> None:
        """Called with the outcome, whether it is new or replayed."""

    def claim_effect(self) -> None:
        """Have each scope above report this side effect as abandoned if that scope fails."""
        scope: Scope | None = self
        while scope is not None:
            if scope.effects is None:
                scope.effects = []
            scope.effects.append(self)
            scope = scope.parent

    async def execute(self) -> T:
        parent = current.get()
        if parent is None or parent.run.completed:
            proceed = self.perform
            for interceptor in reversed(Run.ambient.interceptors):
                proceed = partial(interceptor.intercept, self, proceed)
            return await proceed()
        run = parent.run
        self.key = self.identify(run.durable)
        self.enter(parent)
        try:
            if (run.tape or (run.troubled and self.again)) and await tape_of(run).recall(self):
                value = self.value
            else:
                try:
                    if len(run.log) >= run.max_steps:
                        raise _too_many_steps(run.max_steps)
                    hooks = self.hooks
                    if hooks is NO_HOOKS or self.kind == "attempt":
                        self.value = value = await self.perform()
                    else:
                        if hooks.buses:
                            self.announce(self.opening())
                        self.value = value = await (
                            self._intercepted() if hooks.interceptors else self.perform()
                        )
                        if hooks.buses:
                            self.summary = self.closing(value)
                except BaseException as error:
                    await self._record_failure(ours := ungrouped(error))
                    if ours is not error:
                        raise ours from ours.__cause__
                    raise
                if run.tape:
                    await run.tape.commit(self)
                    value = self.value
                else:
                    run.log.append(self)
            self.finished(value)
        except BaseException as error:
            self.leave(error)
            raise
        self.leave(None)
        return value

    async def _record_failure(self, error: BaseException) -> None:
        self.error = error
        if self.run.tape:
            await self.run.tape.fail(self, error)
        else:
            self.run.log.append(self)

    def _intercepted(self) -> Awaitable[T]:
        proceed = self.perform
        for interceptor in reversed(self.hooks.interceptors):
            proceed = partial(interceptor.intercept, self, proceed)
        return proceed()


def _too_many_steps(limit: int) -> LimitExceededError:
    message = f"The run took {limit} steps. Raise that with set_limits(max_steps=...)."
    return LimitExceededError(message, "max_steps")


class CallStep(Step[T]):
    """A call of a function. `kind` is `function` for a stage or node, whose inner steps may rerun it."""

    def __init__(
        self,
        kind: str,
        name: str,
        key: str,
        function: Callable[..., Any],
        args: tuple[Any, ...] = (),
        codec: Codec = PLAIN,
    ) -> None:
        self.kind = kind
        self.name = name
        self.key = key
        self.hooks = NO_HOOKS
        self.function = function
        self.args = args
        self.codec = codec

    def perform(self) -> Awaitable[T]:
        # The log keeps this step; it must not also keep a state that the run has moved on from.
        args, self.args = self.args, ()
        return call_function(self.function, *args)


@overload
async def step(name: str, function: Callable[..., Awaitable[T]], *args: Any, returns: Any = ...) -> T: ...
@overload
async def step(name: str, function: Callable[..., T], *args: Any, returns: Any = ...) -> T: ...
async def step(name: str, function: Callable[..., Any], *args: Any, returns: Any = None) -> Any:
    """Call `function(*args)` once for the run: a resume or a retry gets the recorded value.

    Use it for clocks, randomness and reads. It is repeated if a crash cuts it short, so a side effect
    belongs in a tool. The value is stored as JSON and decoded by `returns` or the return annotation.
    """
    scope = current_scope()
    if scope is None:
        return await call_function(function, *args)
    codec = codec_for(returns or return_type(function)) if scope.run.durable else PLAIN
    return await CallStep[Any]("step", name, canonical(args) if args else "", function, args, codec).execute()


async def attempt(
    name: str,
    key: str,
    function: Callable[[], Awaitable[T]],
    *,
    timeout: float | None = None,
    replaces: bool = False,
    progress: Callable[[], object] | None = None,
) -> T:
    """One try at a piece of work; call it again with the same name and key to retry.

    Only a failure is recorded, so a resume does not sit through a timeout twice. `replaces` marks
    a try that redoes the job of earlier ones: it asks before calling a tool that they already ran.
    """

    async def work() -> T:
        return await with_timeout(timeout, function(), f"'{name}'", progress)

    trial: CallStep[T] = CallStep("attempt", name, key, work)
    if replaces and (scope := current_scope()):
        trial.replaces = scope.run.troubled = True
    return await trial.execute()


async def with_timeout(
    seconds: float | None, work: Awaitable[T], what: str, progress: Callable[[], object] | None = None
) -> T:
    """Await `work`, or raise `StepTimeoutError`.

    Time spent waiting for a person does not count, nor does a period in which `progress()` changed.
    """
    if seconds is None:
        return await work
    scope, loop = current_scope(), asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def expire(before: object) -> None:
        nonlocal timer
        now = progress and progress()
        if now != before or (scope and scope.blocked):
            timer = loop.call_later(seconds, expire, now)
        else:
            deadline.reschedule(0)

    timer = loop.call_later(seconds, expire, progress and progress())
    try:
        async with asyncio.timeout(None) as deadline:
            return await work
    except TimeoutError:
        if not deadline.expired():
            raise
        error = StepTimeoutError(f"{what} did not finish within {seconds:g} s.")
        error.what = what
        raise error from None
    finally:
        timer.cancel()


@contextmanager
def intercept_all(interceptor: Interceptor) -> Iterator[None]:
    """For tests: wrap the steps of each run that starts meanwhile, in any thread.

    It also gets the model calls made outside a run, whose step has no `parent` and no `run`.
    """
    before = Run.ambient
    Run.ambient = before.around(Hooks(interceptors=(interceptor,)))
    try:
        yield
    finally:
        Run.ambient = before


def idempotency_key() -> str:
    """A key for the current tool call or step, the same on each retry and resume. Pass it to your API."""
    scope = current_scope()
    if scope is None:
        raise ConfigError("idempotency_key() works only inside a run, such as in a tool.")
    return digest(f"{scope.run.id}\0{scope.address}", 16)


def is_async(function: Callable[..., Any]) -> bool:
    if code := getattr(function, "__code__", None):
        return bool(code.co_flags & inspect.CO_COROUTINE)
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def call_function(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Awaitable[Any]:
    """Await an async function here, and run any other in a thread, so that it never blocks the loop."""
    if is_async(function):
        work: Awaitable[Any] = function(*args, **kwargs)
        return work
    return _in_thread(partial(function, *args, **kwargs))


async def _in_thread(function: Callable[[], Any]) -> Any:
    def call() -> Any:
        try:
            return function()
        except StopIteration as error:  # a future cannot carry it, and would never finish
            raise RuntimeError("The function raised StopIteration.") from error

    context = contextvars.copy_context()
    result = await asyncio.get_running_loop().run_in_executor(_threads(os.getpid()), context.run, call)
    return await result if inspect.isawaitable(result) else result


@cache
def _threads(pid: int) -> Executor:
    """One pool per process. asyncio's own has a few threads, which would queue parallel tools."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(int(os.environ.get("STRETTO_MAX_THREADS", 256)), "stretto")
