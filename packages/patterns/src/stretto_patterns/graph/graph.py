"""Running a graph: on a state, or on text like any other pattern."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar, Unpack

from stretto_patterns.context import Context, Result
from stretto_patterns.definition import RunArguments
from stretto_patterns.graph.commands import MessagesState
from stretto_patterns.graph.copies import own
from stretto_patterns.graph.fields import as_message
from stretto_patterns.graph.guards import guard_data
from stretto_patterns.graph.ports import as_item, as_text, write_one
from stretto_patterns.graph.snapshots import Snapshot, read_snapshots
from stretto_patterns.graph.state import Values
from stretto_patterns.graph.structure import Structure
from stretto_patterns.graph.threads import join_thread, thread_turn
from stretto_patterns.graph.walk import Walk
from stretto_patterns.inputs import Input, as_messages
from stretto_patterns.streaming import listen
from stretto_patterns.sync import run_blocking
from stretto_protocols import (
    DEFAULT_CONCURRENCY,
    ConfigError,
    Guard,
    Message,
    Role,
    Run,
    StreamChunk,
    canonical,
    current_scope,
    digest,
)

S = TypeVar("S")

MAX_STEPS = 1_000
MAX_HANDOFFS = 25
_SUMMARY_CHARS = 2_000


@dataclass
class _Invocation(Context):
    """A run that was given a state, and so gives one back."""

    values: Values = field(default_factory=dict)
    #: Whether it is a subgraph, whose values are lent by its parent.
    inside: bool = False


@dataclass(slots=True)
class _Ending(Result):
    walk: Walk | None = None


class Graph(Structure, Generic[S]):
    """Nodes and edges over a `state`, which is a TypedDict or a pydantic model.

    A key annotated with a reducer, as in `Annotated[list[str], operator.add]`, combines what nodes
    write; any other key is replaced. Nodes that are due together run as one step, and a run stops
    after `max_steps` of those. `input` and `output` are the keys for the task and the answer of
    `run(text)`. The keys in `remember` carry over to the next run on a thread, as `messages` does.
    """

    def __init__(
        self,
        state: type[S] = MessagesState,  # type: ignore[assignment]
        *,
        input: str | None = None,
        output: str | None = None,
        remember: Iterable[str] = (),
        max_steps: int = MAX_STEPS,
        max_handoffs: int = MAX_HANDOFFS,
        max_concurrency: int = DEFAULT_CONCURRENCY,
        name: str | None = None,
        description: str = "",
    ) -> None:
        super().__init__(state, name, input, output)
        if max_steps < 1 or max_concurrency < 1 or max_handoffs < 0:
            raise ConfigError(
                "max_steps and max_concurrency must be at least 1, and max_handoffs at least 0."
            )
        self.max_steps, self.max_handoffs, self.max_concurrency = max_steps, max_handoffs, max_concurrency
        self.description = description
        keys = [remember] if isinstance(remember, str) else remember
        self.remember = tuple(self._schema.field(key, "remember=").key for key in keys)

    async def invoke(self, state: S | Mapping[str, Any], **options: Unpack[RunArguments]) -> S:
        """Run it from this state, and return the final one."""
        self.validate()
        final: Any = await self._start(_invocation(self._schema.admit(state)), options)
        return final  # type: ignore[no-any-return]

    def invoke_sync(self, state: S | Mapping[str, Any], **options: Unpack[RunArguments]) -> S:
        return run_blocking(self.invoke(state, **options))

    async def run(
        self, input: Input, context: Context | None = None, **options: Unpack[RunArguments]
    ) -> Result:
        if self._is_state(input):
            raise ConfigError("run() takes text or messages. For a state, use invoke().")
        if self.input is None or self.output is None:
            raise ConfigError(
                f"To run '{self.name}' on text, say which keys hold the task and the answer: "
                "Graph(State, input=..., output=...)."
            )
        self.validate()
        return await super().run(input, context, **options)

    def stream(
        self,
        input: Input | S | Mapping[str, Any],
        context: Context | None = None,
        **options: Unpack[RunArguments],
    ) -> AsyncGenerator[StreamChunk, None]:
        """Stream a run on text or on a state. After each node comes a `node_complete` chunk."""
        start: Any = self.invoke if self._is_state(input) else partial(self.run, context=context)
        return listen(lambda: start(input, **options), self.name)

    async def snapshots(self, run_id: str) -> list[Snapshot]:
        """The state of a journaled run at its start and after each finished step."""
        if (journal := self._journal()) is None:
            raise ConfigError("Only a journaled run has snapshots. Call set_journal(...) first.")
        record, entries = await journal.read(run_id)
        if record.name != self.name:
            raise ConfigError(f"Run {run_id} is one of '{record.name}', not of '{self.name}'.")
        return read_snapshots(
            self._schema, self.name, self._first_values(self._decode_input(record.input)), entries
        )

    if TYPE_CHECKING:
        # They give what the run's first call would have: a state after invoke, a Result after run.
        async def resume(
            self, run_id: str, answers: Mapping[str, Any] | None = None, **options: Any
        ) -> Any: ...
        def resume_sync(
            self, run_id: str, answers: Mapping[str, Any] | None = None, **options: Any
        ) -> Any: ...
        async def fork(self, run_id: str, at: int | str | None = None, **options: Any) -> Any: ...

    def _is_state(self, input: Any) -> bool:
        return isinstance(input, Mapping) or (self._schema.is_model and isinstance(input, self.state_type))

    async def _perform(self, input: Context) -> Any:
        result = await super()._perform(input)
        if not isinstance(result, _Ending) or result.walk is None:
            return result
        return (
            result.walk
            if isinstance(input, _Invocation) and input.inside
            else self._schema.finish(result.walk.values)
        )

    async def _run_inside(self, values: Values, ctx: Context) -> Walk:
        """Run as a node of another graph."""
        inner = _Invocation("", values=values, inside=True)
        inner.replies = ctx.replies
        walk: Any = await self._enter(inner)
        return walk  # type: ignore[no-any-return]

    def _first_values(self, ctx: Context) -> Values:
        if isinstance(ctx, _Invocation):
            return self._schema.admit(ctx.values) if ctx.inside and self._schema.is_model else ctx.values
        task = self._schema.field(self.input or "", "The graph's input")
        if task.is_conversation:
            return self._schema.admit(
                {task.key: [as_item(task, message) for message in as_messages(ctx.input)]}
            )
        return self._schema.admit(
            {task.key: write_one(task, Message(Role.USER, ctx.task, parsed=ctx.parsed), {})}
        )

    async def _execute(self, ctx: Context) -> Result:
        scope = current_scope()
        assert scope is not None
        values = first = self._first_values(ctx)
        if not (isinstance(ctx, _Invocation) and ctx.inside):
            # Without a journal, a resume is given this same context again.
            values, ctx.replies = own(values), []
        # The scope's address has the task, but not the messages that came before it.
        walk = Walk(self, values, ctx, scope, digest(canonical(ctx.messages)) if ctx.messages else "")
        if not scope.path:
            scope.run.state[self] = (
                walk,
                None if scope.run.thread is None else await join_thread(walk, first),
            )
        await walk.run()
        if isinstance(ctx, _Invocation):
            return _Ending(self._summary(walk), ctx.replies, {"steps": walk.number}, walk=walk)
        self._schema.finish(walk.values)
        if (answer := self._answer(walk)) is None:
            raise ConfigError(f"'{self.name}' ended without writing its output key '{self.output}'.")
        parsed = answer.parsed if isinstance(answer, Message) else None if isinstance(answer, str) else answer
        return Result(as_text(answer), ctx.replies, {"steps": walk.number}, parsed=parsed)

    def _answer(self, walk: Walk) -> Any:
        if self.output is None or not any(self.output in update for update in reversed(walk.updates)):
            return None
        answer = walk.values[self.output]
        if self._schema.fields[self.output].is_conversation:
            return as_message(answer[-1]) if answer else None
        return answer

    def _summary(self, walk: Walk) -> str:
        """What journals and traces show as the output of an invocation."""
        answer = self._answer(walk)
        if isinstance(answer, str | Message):
            return as_text(answer)[:_SUMMARY_CHARS]
        return f"Finished after step {walk.number}."

    async def _guard_input(self, guards: Sequence[Guard], input: Context) -> Context:
        if not isinstance(input, _Invocation):
            return await super()._guard_input(guards, input)
        guarded = _invocation(await guard_data(guards, input.values, "input"))
        guarded.inside, guarded.replies = input.inside, input.replies
        return guarded

    async def _guard_output(self, result: Result) -> None:
        if not isinstance(result, _Ending) or (walk := result.walk) is None:
            return await super()._guard_output(result)
        guards = self._hooks.guards
        for key in dict.fromkeys(key for update in walk.updates for key in update):
            walk.values[key] = await guard_data(guards, walk.values[key], "output")
        if isinstance(walk.ctx, _Invocation) and walk.ctx.inside:  # the parent gets its writes
            walk.updates = await guard_data(guards, walk.updates, "output")
        result.output = self._summary(walk)
        return None

    def _encode_input(self, input: Context) -> Any:
        if isinstance(input, _Invocation):
            return {"state": self._schema.encode(input.values)}
        return super()._encode_input(input)

    def _decode_input(self, data: Any) -> Context:
        if isinstance(data, dict) and "state" in data:
            invocation = _invocation(self._schema.decode(data["state"]))
            invocation.task = canonical(data["state"])  # the one text that is the same in every process
            return invocation
        return super()._decode_input(data)

    def _readers(self) -> Sequence[Any]:
        return ()  # any node may read the state

    def _conclude(self, input: Context, result: Any, run: Run) -> tuple[str, Any, Sequence[Message]]:
        # No result is stored: a finished run is rebuilt from its steps.
        walk: Walk = run.state[self][0]
        if isinstance(input, _Invocation):
            output, said = self._summary(walk), None
        else:
            output, said = result.output, [*as_messages(input.input), Message.assistant(result.output)]
        if run.thread is None:
            return output, None, ()
        if isinstance(input, _Invocation) and self.input in input.values and (answer := self._answer(walk)):
            task = input.values[self.input]
            said = [Message.user(task), Message.assistant(as_text(answer))] if isinstance(task, str) else None
        # Only the answer of a run on text has passed the output guards.
        whole = isinstance(input, _Invocation) or not self._hooks.guards
        return output, None, thread_turn(walk, run.state[self][1] if whole else None, said or (), output)


def _invocation(values: Values) -> _Invocation:
    return _Invocation(canonical(values), values=values)
