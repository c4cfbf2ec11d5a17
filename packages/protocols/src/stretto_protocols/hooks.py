"""The contracts through which other packages attach to a run."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, runtime_checkable

if TYPE_CHECKING:
    from stretto_protocols.events import StreamChunk, TraceEvent
    from stretto_protocols.messages import Message
    from stretto_protocols.records import RunJournal
    from stretto_protocols.requests import Schema
    from stretto_protocols.steps import Step
    from stretto_protocols.usage import Price, Usage

T = TypeVar("T")


class TraceBus(Protocol):
    def emit(self, event: TraceEvent, /) -> object: ...


class CostRecorder(Protocol):
    def record(
        self,
        pattern: str,
        agent: str,
        model: str,
        input_tokens: int,
        output_tokens: int,
        cost: float | None,
        /,
    ) -> object: ...


class Ledger(Protocol):
    """Context that agents read before they answer, and add their answers to."""

    def to_messages(self) -> Sequence[Message]: ...

    def add(self, content: str, source: str, /) -> object: ...


class TaskLedger(Ledger, Protocol):
    """A ledger that sees the task and can await. Agents call these two instead, outside any step."""

    async def read_context(
        self, conversation: Sequence[Message], /
    ) -> tuple[Sequence[Message], Sequence[Message]]:
        """Messages for before the conversation and before its last turn, read in a step named `context`."""

    async def write_context(self, task: Message, answer: str, source: str, /) -> None:
        """Called again on a retry or a resume, at the same address."""


class Compressed(Protocol):
    @property
    def compressed(self) -> str: ...


class Compressor(Protocol):
    """Shortens hand-offs and tool results. The same text must give the same result.

    If `compress` has a parameter `query`, it gets the task. If the compressor has a true `fetchable`,
    the receiving agent can read the original, unless the result has a true `lossless`.
    """

    def compress(self, text: str, /) -> Compressed: ...


class Pruning(NamedTuple):
    """What to do after a round: end the discussion, or go on without the members named in `drop`."""

    stop: bool = False
    drop: Sequence[str] = ()


class Pruner(Protocol):
    def prune(
        self, rounds: Sequence[Sequence[Message]], number: int, task: str, /
    ) -> Pruning | Awaitable[Pruning]:
        """Judge the replies so far, each named after its member. The last are those of round `number`."""


@dataclass(slots=True)
class Quote:
    """The most that one model call can use."""

    model_id: str
    agent: str
    input_tokens: int
    max_output_tokens: int
    price: Price | None


class Reservation(Protocol):
    #: The quoted limit, or less if that is all the budget has left.
    max_output_tokens: int

    def settle(self, usage: Usage | None, /) -> None:
        """Replace the reservation with what was used. `None` is an unknown outcome, charged in full."""


class Budget(Protocol):
    def attach(self, holder: str, /) -> None:
        """Note the name of an agent or pattern that it is set on, to find its own `Run.charges` later."""

    async def reserve(self, quote: Quote, step: Step[Any], /) -> Reservation:
        """Hold the quoted amount, waiting for calls in flight if need be, or raise `BudgetExceededError`."""


class Interceptor(Protocol):
    """Wraps each step that is about to run for real: ceilings, watchdogs, recordings."""

    async def intercept(self, step: Step[Any], proceed: Callable[[], Awaitable[Any]], /) -> Any: ...


@dataclass(frozen=True, slots=True)
class GuardrailResult:
    passed: bool
    message: str = ""
    sanitized_content: str | None = None


class Guard(Protocol):
    """Checks text.

    A guard may also have `stages`, a subset of `input`, `output`, `tool_call` and `tool_result`
    (default: all), and `lookback`, the number of trailing characters that a stream must hold back.
    Without a `lookback` it needs the whole text, so its agent does not stream.
    """

    def check(self, content: str, /) -> GuardrailResult | Awaitable[GuardrailResult]: ...


@runtime_checkable
class Tool(Protocol):
    """It may also have `read_only`: true if it changes nothing, so that evaluations may run it."""

    spec: Schema
    #: Whether running it again with the same arguments and `idempotency_key()` is harmless.
    idempotent: bool
    #: Whether a person must approve each call; or a function of the arguments that says so.
    approval: bool | Callable[[dict[str, Any]], bool]
    timeout: float | None

    def validate(self, arguments: dict[str, Any], /) -> dict[str, Any]:
        """The arguments for `invoke`. A `ValueError` goes back to the model."""

    def invoke(self, arguments: dict[str, Any], /) -> Awaitable[Any]: ...


@runtime_checkable
class Runnable(Protocol):
    """An agent, a pattern, a graph, or a wrapper around one."""

    @property
    def name(self) -> str: ...

    def run(self, input: str, /) -> Awaitable[Any]: ...

    def stream(self, input: str, /) -> AsyncIterator[StreamChunk]: ...


class Hooks(NamedTuple):
    """The hooks of one definition, or all that are in force in one scope."""

    buses: tuple[TraceBus, ...] = ()
    trackers: tuple[CostRecorder, ...] = ()
    budgets: tuple[Budget, ...] = ()
    interceptors: tuple[Interceptor, ...] = ()
    guards: tuple[Guard, ...] = ()
    ledger: Ledger | None = None
    compressor: Compressor | None = None
    journal: RunJournal | None = None
    pruners: tuple[Pruner, ...] = ()

    def around(self, inner: Hooks) -> Hooks:
        """What is in force inside a definition with the hooks `inner`."""
        if self is NO_HOOKS:
            return inner
        # `is None`, not truth: an empty ledger may be falsy.
        return Hooks(
            _stack(self.buses, inner.buses),
            _stack(self.trackers, inner.trackers),
            _stack(self.budgets, inner.budgets),
            _stack(self.interceptors, inner.interceptors),
            _stack(self.guards, inner.guards),
            self.ledger if inner.ledger is None else inner.ledger,
            self.compressor if inner.compressor is None else inner.compressor,
            inner.journal if self.journal is None else self.journal,
            inner.pruners or self.pruners,
        )


NO_HOOKS = Hooks()


def _stack(outer: tuple[T, ...], inner: tuple[T, ...]) -> tuple[T, ...]:
    """The same object set on a pattern and on its agent counts once."""
    if not inner:
        return outer
    return outer + tuple([hook for hook in inner if not any(hook is other for other in outer)])
