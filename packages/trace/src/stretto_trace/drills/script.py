"""The real run's outcomes by address, and the trials that are served from them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from stretto_protocols import (
    PLAIN,
    Codec,
    ConfigError,
    Diverged,
    Emit,
    Entry,
    ModelStep,
    Step,
    call_function,
    describe,
)
from stretto_protocols.history import read_effects
from stretto_trace.recording.playback import (
    Keep,
    Order,
    Outcome,
    ToolChoice,
    act_out,
    is_chosen,
    replace_invoke,
    replace_respond,
    take_down,
    take_down_reply,
    tool_of,
    where,
)

Proceed = Callable[[], Awaitable[Any]]

_in_tool: ContextVar[bool] = ContextVar("stretto_drill_tool", default=False)


class Script:
    """Takes down the real run."""

    def __init__(self, real_tools: ToolChoice, stand_ins: Mapping[str, Any]) -> None:
        self._real_tools, self._stand_ins = real_tools, stand_ins
        #: The outcomes at each address, each with its rank among all. A retry adds another.
        self.outcomes: dict[str, list[tuple[int, Outcome]]] = {}
        #: The values of function stages and nodes, and of tool steps as the model saw them.
        self.values: dict[str, Outcome] = {}
        #: Steps with steps inside. A trial enters them.
        self.containers: set[str] = set()
        #: Functions that gave another value the second time. That is allowed, since it is recorded.
        self.varying: set[str] = set()
        self.counts: Counter[str] = Counter()

    async def intercept(self, step: Step[Any], proceed: Proceed, /) -> Any:
        if _in_tool.get():  # a trial serves the whole tool
            if tool := tool_of(step):
                replace_invoke(step, self._invoker(step.name, tool))
            return await proceed()
        self.containers.update(above.address for above in step.lineage() if above is not step)
        if isinstance(step, ModelStep):
            model = step.model
            replace_respond(
                step, lambda request, emit: take_down_reply(model, request, emit, self._keeper(step))
            )
            return await proceed()
        if tool := tool_of(step):
            invoke = self._invoker(step.name, tool)
            replace_invoke(step, lambda arguments: self._run_tool(step, invoke, arguments))
        if step.kind == "question":
            return await proceed()
        if step.kind in ("tool", "function"):
            return await take_down(proceed(), lambda end: self.values.update({step.address: end}), step.codec)
        return await take_down(proceed(), self._keeper(step), step.codec)

    def _invoker(self, name: str, tool: Any) -> Callable[[dict[str, Any]], Awaitable[Any]]:
        async def invoke(arguments: dict[str, Any]) -> Any:
            if name in self._stand_ins:
                given = self._stand_ins[name]
                return await call_function(given, **arguments) if callable(given) else given
            if not is_chosen(self._real_tools, name):
                raise ConfigError(
                    f"The drill stopped before running the tool '{name}'. To let it run, in the one real "
                    f"run, pass real_tools=['{name}'] (or True); or else stand_ins={{'{name}': result}}."
                )
            return await tool.invoke(arguments)

        return invoke

    async def _run_tool(
        self, step: Step[Any], invoke: Callable[[Any], Awaitable[Any]], arguments: Any
    ) -> Any:
        token = _in_tool.set(True)
        try:
            return await take_down(invoke(arguments), self._keeper(step))
        finally:
            _in_tool.reset(token)

    def _keeper(self, step: Step[Any]) -> Keep:
        def keep(outcome: Outcome) -> None:
            if step.kind == "tool" or step.address not in self.containers:
                self.outcomes.setdefault(step.address, []).append((self.counts.total(), outcome))
                self.counts[step.kind] += 1

        return keep


class Trial:
    """Serves one run, through all its executions. It calls no model, tool or `step()` function."""

    def __init__(self, script: Script, is_control: bool) -> None:
        self._script, self._is_control = script, is_control
        #: How often each call that is not idempotent took effect.
        self.effects: Counter[str] = Counter()
        self.names: dict[str, str] = {}
        #: Calls that were made again although their result had been committed.
        self.repeated: list[str] = []

    def begin(self, entries: Sequence[Entry], answered: bool = False) -> None:
        """Start an execution. What the journal lacks is served again."""
        # A branch that stops to ask about its tool falls behind, and the others must not wait for it.
        stalls = not answered and any(effect.unknown for effect in read_effects(entries).values())
        self._next = Counter(
            entry.address for entry in entries if entry.status in ("done", "failed", "cancelled")
        )
        self._committed = {entry.address for entry in entries if entry.status == "done"}
        self._order = Order(
            [
                rank
                for address, outcomes in self._script.outcomes.items()
                for rank, outcome in outcomes[self._next[address] :]
                if "cancelled" not in outcome and not stalls
            ]
        )

    def skip(self, address: str) -> None:
        """A person supplied this call's result."""
        for rank, _ in self._script.outcomes[address]:
            self._order.pass_over(rank)

    async def intercept(self, step: Step[Any], proceed: Proceed, /) -> Any:
        if isinstance(step, ModelStep):
            step.hooks = step.hooks._replace(budgets=(), trackers=())  # nothing is spent
            replace_respond(step, lambda _, emit: self._serve(step, step.codec, emit))
        elif tool_of(step):
            replace_invoke(step, lambda _: self._serve(step, PLAIN))
        elif step.address in self._script.containers or step.kind in ("tool", "question"):
            pass
        elif step.kind == "function":
            return await self._run_function(step, proceed)
        else:
            return await self._serve(step, step.codec)
        return await proceed()

    async def _run_function(self, step: Step[Any], proceed: Proceed) -> Any:
        """It runs, so that an effect in it shows; but a fresh value would change every later address."""
        script, outcome = self._script, dict[str, Any]()
        first = script.values.get(step.address, {})
        value = await take_down(proceed(), outcome.update, step.codec)
        if self._is_control and "result" in first and outcome != first:
            script.varying.add(step.address)
        return await act_out(first, step.codec) if step.address in script.varying else value

    async def _serve(self, step: Step[Any], codec: Codec, emit: Emit | None = None) -> Any:
        address = step.address
        if not (outcomes := self._script.outcomes.get(address)):
            shown = describe(step.shown_input() or step.key)
            raise Diverged(
                f"It asked for the {where(step)} with an input that the real run did not have: "
                f"{shown[:150] + ' … ' + shown[-150:] if len(shown) > 300 else shown}. Code between steps "
                "must be deterministic: read clocks, randomness and I/O through step(), and keep no state "
                "of a run on the flow."
            )
        position = self._next[address]
        self._next[address] += 1
        if position >= len(outcomes) and address in self._committed:
            self.repeated.append(where(step))
        rank, outcome = outcomes[min(position, len(outcomes) - 1)]
        if step.effect is not None and "result" in outcome:
            self.effects[address] += 1
            self.names[address] = where(step)
        if "cancelled" not in outcome:
            await self._order.turn(rank)
        return await act_out(outcome, codec, emit)
