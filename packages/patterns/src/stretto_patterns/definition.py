"""What agents and patterns share: hooks, and the ways to start, resume and fork a run."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Awaitable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypedDict, TypeVar, Unpack

from stretto_patterns.guarding import guard_stream, guards_for
from stretto_patterns.inputs import Input, as_messages, decode_input, encode_input, guard_input
from stretto_patterns.streaming import listen, listener
from stretto_patterns.sync import run_blocking
from stretto_protocols import (
    KEEP,
    NO_HOOKS,
    Budget,
    Compressor,
    ConfigError,
    CostRecorder,
    Fork,
    Guard,
    Interceptor,
    Ledger,
    MemoryJournal,
    Message,
    Provider,
    Run,
    RunJournal,
    RunOptions,
    RunRecord,
    Scope,
    StreamChunk,
    TraceBus,
    as_provider,
    current_scope,
    execute,
    fingerprint_part,
)

if TYPE_CHECKING:
    from stretto_patterns.healing import HealingConfig
    from stretto_patterns.limits import Ceilings

R = TypeVar("R")


class RunArguments(TypedDict, total=False):
    """Options of a root run."""

    #: With an id that the journal knows, the run resumes or returns its result.
    run_id: str | None
    #: Runs on one thread share a conversation, and take turns.
    thread: str | None
    #: Whose data this is, so that it can be deleted.
    user: str | None
    #: JSON data to store with the run.
    labels: Mapping[str, Any] | None


class Definition(Generic[R]):
    """Holds no state of any run, so one object serves any number at once. `R` is a run's result.

    Each setter replaces what it set before, removes it when given `None`, and returns `self`.
    """

    name: str
    _hooks = NO_HOOKS
    _ceilings: Ceilings | None = None
    _nested_journal: tuple[int, RunJournal | None] = (0, None)
    _journals_set: ClassVar[int] = 0

    def set_trace_bus(self, bus: TraceBus | None) -> Self:
        return self._set(buses=_one(bus, "emit", "trace bus"))

    def set_cost_tracker(self, tracker: CostRecorder | None) -> Self:
        return self._set(trackers=_one(tracker, "record", "cost tracker"))

    def set_context(self, ledger: Ledger | None) -> Self:
        _one(ledger, "to_messages", "context ledger")
        return self._set(ledger=ledger)

    def set_compressor(self, compressor: Compressor | None) -> Self:
        _one(compressor, "compress", "compressor")
        return self._set(compressor=compressor)

    def set_budget(self, budget: Budget | None, *more: Budget) -> Self:
        """Set one budget, or several that must all hold."""
        budgets = [checked for given in (budget, *more) for checked in _one(given, "reserve", "budget")]
        for each in budgets:
            each.attach(self.name)
        return self._set(budgets=tuple(budgets))

    def set_journal(self, journal: RunJournal | None) -> Self:
        _one(journal, "acquire", "journal")
        Definition._journals_set += 1
        return self._set(journal=journal)

    def set_guardrails(self, guards: Sequence[Guard] | Guard | None) -> Self:
        """Guard its input and output, and every tool call, tool result and stream inside it."""
        given = guards if isinstance(guards, Sequence) and not isinstance(guards, str) else [guards]
        return self._set(
            guards=tuple(checked for each in given for checked in _one(each, "check", "guardrail"))
        )

    def set_limits(
        self,
        *,
        max_steps: int | None = None,
        max_model_calls: int | None = None,
        max_tool_calls: int | None = None,
        timeout_seconds: float | None = None,
        max_depth: int | None = None,
    ) -> Self:
        """Stop a run with `LimitExceededError` at these ceilings. The time is that of one execution."""
        from stretto_patterns.limits import Ceilings

        ceilings = Ceilings(self.name, max_steps, max_model_calls, max_tool_calls, timeout_seconds, max_depth)
        self._ceilings = ceilings
        return self.add_interceptor(ceilings)

    def set_healing(self, config: HealingConfig) -> Self:
        """Watch everything inside it for stalls, loops and falling confidence."""
        from stretto_patterns.healing.watchdog import Watchdog

        return self.add_interceptor(Watchdog(config))

    def add_interceptor(self, interceptor: Interceptor) -> Self:
        """Wrap each step inside it. An interceptor replaces an earlier one of the same class."""
        others = [other for other in self._hooks.interceptors if type(other) is not type(interceptor)]
        return self._set(interceptors=(*others, interceptor))

    # The hooks by name, for wrappers that read them.
    _trace_bus = property(lambda self: next(iter(self._hooks.buses), None))
    _cost_tracker = property(lambda self: next(iter(self._hooks.trackers), None))
    _context_ledger = property(lambda self: self._hooks.ledger)
    _compressor = property(lambda self: self._hooks.compressor)

    def _set(self, **hooks: Any) -> Self:
        self._hooks = self._hooks._replace(**hooks)
        return self

    async def run(self, input: Input, **options: Unpack[RunArguments]) -> R:
        return await self._start(input, options)

    def run_sync(self, input: Input, **options: Unpack[RunArguments]) -> R:
        return run_blocking(self.run(input, **options))

    def stream(self, input: Input, **options: Unpack[RunArguments]) -> AsyncGenerator[StreamChunk, None]:
        """Chunks from every depth, token by token. The last is `final`; leaving early cancels the run."""
        return listen(lambda: self.run(input, **options), self.name)

    async def resume(
        self,
        run_id: str,
        answers: Mapping[str, Any] | None = None,
        *,
        allow_changes: bool = False,
        model: Provider | None = None,
    ) -> R:
        """Continue a run that waits, failed or crashed. `answers` maps question ids to answers.

        `allow_changes` accepts a changed definition if the record still replays. `model` is needed
        only for a fork that was given one.
        """
        options = RunOptions(run_id, resume=True, answers=answers, allow_changes=allow_changes, model=model)
        return await self._execute_root(None, options)

    def resume_sync(self, run_id: str, answers: Mapping[str, Any] | None = None, **options: Any) -> R:
        return run_blocking(self.resume(run_id, answers, **options))

    async def fork(
        self,
        run_id: str,
        at: int | str | None = None,
        *,
        prompt: str | None = None,
        model: Provider | None = None,
        result: Any = KEEP,
        new_run_id: str | None = None,
        labels: Mapping[str, Any] | None = None,
    ) -> R:
        """Start a new run from a journaled one. Only steps whose input differs are paid for again.

        Step `at` runs again, or has its `result` replaced. For a model step, `prompt` and `model` are
        what its agent uses from there on. Without `at`, the fork shows the effect of a changed definition.
        """
        if self._journal() is None:
            raise ConfigError("Only a journaled run can be forked. Call set_journal(...) first.")
        fork = Fork(run_id, at, prompt, as_provider(model) if model else None, result)
        return await self._execute_root(None, RunOptions(new_run_id, labels=labels, fork=fork))

    def members(self) -> Sequence[Any]:
        """The agents, patterns and functions directly inside it."""
        return ()

    def fingerprint(self) -> dict[str, str]:
        """A digest for each part that a resume depends on: never code, keys, budgets or hooks."""
        parts: dict[str, str] = {}
        for label, definition in self._walk():
            for part, value in definition._parts().items():
                parts[f"{label}.{part}"] = fingerprint_part(value)
        return parts

    def _parts(self) -> dict[str, Any]:
        return {}

    def _walk(self) -> Iterator[tuple[str, Definition[Any]]]:
        """Each definition in the tree once, outermost first, with a label of its own."""
        found: list[Definition[Any]] = [self]
        seen, uses = {id(self)}, dict[str, int]()
        for definition in found:
            uses[definition.name] = count = uses.get(definition.name, 0) + 1
            yield (definition.name if count == 1 else f"{definition.name}#{count}"), definition
            for member in definition.members():
                if isinstance(member, Definition) and id(member) not in seen:
                    seen.add(id(member))
                    found.append(member)

    def _start(self, input: Any, options: RunArguments) -> Awaitable[R]:
        if unknown := options and options.keys() - RunArguments.__optional_keys__:
            raise TypeError(f"run() takes run_id, thread, user and labels, not {', '.join(sorted(unknown))}.")
        if current_scope() is None or (options and any(options.values())):
            return self._execute_root(input, RunOptions(**options))
        return self._enter(input)

    def _execute_root(self, input: Any, options: RunOptions) -> Awaitable[R]:
        if current_scope() is not None:
            raise ConfigError(
                f"'{self.name}' was called inside another run, so it is part of that run: it cannot be "
                "resumed or forked there, or have a run_id, thread, user or labels of its own."
            )
        options.sink = listener.get()
        return execute(self, input, options, self._journal() is not None)

    def _enter(self, input: Any) -> Awaitable[R]:
        """Run inside the current run."""
        return self._perform(input) if not self._hooks.guards else self._enter_guarded(input)

    async def _enter_guarded(self, input: Any) -> R:
        return await self._perform(await self._guarded(self._hooks.guards, input))

    async def _guarded(self, guards: Sequence[Guard], input: Any) -> Any:
        # Outside its own scope, so that the unguarded text is in none of its events.
        with Scope("group", "guardrails", "", self._hooks._replace(guards=())):
            return await self._guard_input(guards, input)

    async def _guard_input(self, guards: Sequence[Guard], input: Any) -> Any:
        return await guard_input(guards, input)

    def _entry_guards(self) -> Sequence[Guard]:
        """The guards that its input passes before anything is stored."""
        return self._hooks.guards

    def _hooked(self, scope: Scope, work: Awaitable[R]) -> Awaitable[R]:
        """Put its own hooks to work in its scope."""
        if self._hooks.journal is not None and not scope.run.durable:
            work.close()  # type: ignore[attr-defined]
            raise ConfigError(
                f"'{self.name}' has a journal but runs inside a run that has none. Call set_journal on the "
                "outermost agent or pattern."
            )
        if self._hooks.guards and scope.sink:
            scope.sink = guard_stream(scope.sink, self._hooks.guards)
        return self._ceilings.watch(scope.run, work) if self._ceilings else work

    def _journal(self) -> RunJournal | None:
        """The outermost journal in its tree."""
        if self._hooks.journal is not None:
            return self._hooks.journal
        if self._nested_journal[0] != Definition._journals_set:
            journals = (found._hooks.journal for _, found in self._walk())
            journal = next((journal for journal in journals if journal is not None), None)
            self._nested_journal = (Definition._journals_set, journal)
        return self._nested_journal[1]

    # The rest is what `execute` needs of a root.

    def _store(self) -> tuple[RunJournal, bool]:
        journal = self._journal()
        if journal is None:
            return vars(self).setdefault("_memory", MemoryJournal()), False
        return journal, True

    def _admit(self, input: Any) -> Awaitable[Any] | None:
        guards = self._entry_guards()
        return self._guarded(guards, input) if guards and guards_for(guards, "input") else None

    def _perform(self, input: Any) -> Awaitable[R]:
        raise NotImplementedError

    def _encode_input(self, input: Any) -> Any:
        return encode_input(input)

    def _decode_input(self, data: Any) -> Any:
        return decode_input(data)

    def _conclude(self, input: Any, result: R, run: Run) -> tuple[str, Any, Sequence[Message]]:
        raise NotImplementedError

    def _said(self, input: Any) -> Sequence[Message]:
        return as_messages(input)

    def _restore(self, record: RunRecord) -> R:
        raise NotImplementedError


def _one(hook: Any, method: str, what: str) -> tuple[Any, ...]:
    if hook is None:
        return ()
    if isinstance(hook, type) or not hasattr(hook, method):
        raise ConfigError(f"A {what} is an object with a {method}() method, not {hook!r:.80}.")
    return (hook,)
