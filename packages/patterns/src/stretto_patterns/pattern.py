"""The base of every pattern, ours and yours."""

from __future__ import annotations

import json
import re
from collections.abc import AsyncGenerator, Awaitable, Iterator, Mapping, Sequence
from dataclasses import is_dataclass, replace
from string import Formatter
from time import perf_counter
from typing import Any, ClassVar, Self, Unpack

from stretto_patterns.agent import Agent
from stretto_patterns.call_counts import UNKNOWN, CallRange
from stretto_patterns.context import Context, Result
from stretto_patterns.definition import Definition, RunArguments, _one
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.guarding import guard_answer, masked
from stretto_patterns.inputs import Input, as_messages, decode_input, encode_input, guard_input
from stretto_patterns.members import FunctionMember
from stretto_patterns.streaming import listen
from stretto_patterns.tools import FunctionTool, member_tool
from stretto_protocols import (
    NO_HOOKS,
    ConfigError,
    Guard,
    Message,
    Pruner,
    Role,
    Run,
    RunRecord,
    Scope,
    StreamChunk,
    Usage,
    did_you_mean,
    ungrouped,
)


class Pattern(Definition[Result]):
    """Subclass it and write `_execute` as plain async code.

    Streaming, tracing, budgets, pausing and resuming come from the steps that its members take. Keep
    the state of a run in local variables, and take clocks, randomness and I/O through `step()`.
    """

    pattern_type: str = "pattern"
    #: Its prompts by name, as `str.format` templates. Replace any of them with `prompts={...}`.
    PROMPTS: ClassVar[Mapping[str, str]] = {}
    #: The attributes that decide which steps it takes. A resume refuses a change to them.
    SHAPE: ClassVar[tuple[str, ...]] = ()

    _name: str | None = None
    _prompts: Mapping[str, str] | None = None

    def __init__(self, *, name: str | None = None, prompts: Mapping[str, str] | None = None) -> None:
        self._name = name
        for key, template in (prompts or {}).items():
            self._check_prompt(key, template)
        self._prompts = {**self.PROMPTS, **prompts} if prompts else None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.pattern_type == "pattern":
            cls.pattern_type = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()

    async def _execute(self, ctx: Context) -> Result:
        raise NotImplementedError(f"{type(self).__name__} must implement _execute(ctx).")

    @property
    def name(self) -> str:
        return self._name or self.pattern_type

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    @property
    def prompts(self) -> Mapping[str, str]:
        return self._prompts or self.PROMPTS

    def _prompt(self, key: str, /, **values: Any) -> str:
        return self.prompts[key].format(**values)

    def _check_prompt(self, key: str, template: str) -> None:
        owner = type(self).__name__
        if key not in self.PROMPTS:
            raise ConfigError(f"{owner} has no prompt '{key}'. {did_you_mean(key, [*self.PROMPTS])}")
        known = _placeholders(self.PROMPTS[key])
        try:
            unknown = _placeholders(template) - known
        except ValueError:
            unknown = {"a single brace"}
        if unknown:
            raise ConfigError(
                f"The prompt '{key}' of {owner} has the placeholders {sorted(known)}, "
                f"not {sorted(unknown)}. Write a literal brace twice."
            )

    async def run(
        self, input: Input, context: Context | None = None, **options: Unpack[RunArguments]
    ) -> Result:
        return await self._start(Context.of(input, context), options)

    def stream(
        self, input: Input, context: Context | None = None, **options: Unpack[RunArguments]
    ) -> AsyncGenerator[StreamChunk, None]:
        return (
            listen(lambda: self.run(input, context, **options), self.name)
            if context
            else super().stream(input, **options)
        )

    def set_pruner(self, pruner: Pruner | None, *more: Pruner) -> Self:
        """Let pruners end each debate or swarm inside it early, or drop members. The nearest ones win."""
        return self._set(
            pruners=tuple(p for given in (pruner, *more) for p in _one(given, "prune", "pruner"))
        )

    def as_tool(self, name: str | None = None, description: str | None = None) -> FunctionTool:
        """A tool through which an agent gives this pattern a task."""
        return member_tool(self, name, description)

    def call_range(self) -> CallRange:
        """The fewest and the most model calls of a run. Override it, building on `calls_of(member)`."""
        return UNKNOWN

    def to_mermaid(self) -> str:
        """Its shape as a Mermaid flowchart, with nested patterns in frames."""
        return Diagram().render(self)

    def _draw(self, diagram: Diagram, start: Node, end: Node) -> None:
        """Override it to draw the way from `start` to `end`; that also serves when it is nested."""
        itself = diagram.node(self.name)
        diagram.chain(start, itself, end)
        diagram.edge(itself, diagram.members(self.members()), dotted=True)

    def members(self) -> Sequence[Any]:
        return list(_members_in([value for key, value in vars(self).items() if key != "_hooks"], 4))

    def _parts(self) -> dict[str, Any]:
        return {
            "pattern": self.pattern_type,
            "members": [member.name for member in self.members()],
            **{key: getattr(self, key) for key in self.SHAPE},
            **{f"prompts.{key}": template for key, template in self.prompts.items()},
        }

    async def _perform(self, input: Context) -> Result:
        began = perf_counter()
        with Scope("pattern", self.name, input.task, self._hooks) as scope:
            scope.pattern_type = kind = self.pattern_type
            if scope.depth == 1:
                input = input.fresh()  # the run keeps its input as it was, for a resume and for its thread
            if scope.hooks.buses:
                scope.announce({"pattern_type": kind, "name": scope.name, "input": input.task})
            first_answer = len(scope.run.answers)
            try:
                work: Awaitable[Result] = self._execute(input)
                result = self._as_result(
                    input, await (work if self._hooks is NO_HOOKS else self._hooked(scope, work))
                )
                if self._hooks.guards:
                    await self._guard_output(result)
            except Exception as error:
                answers = scope.run.answers
                answers[first_answer:] = masked(self._hooks.guards, answers[first_answer:])
                if (ours := ungrouped(error)) is not error:
                    raise ours from ours.__cause__
                raise
            usage = scope.usage_so_far()
            result.metadata["pattern_type"] = kind
            if scope.degraded:
                result.metadata["degraded"] = True
            result.usage, result.token_estimate, result.cost_estimate = usage, usage.total_tokens, usage.cost
            result.run_id, result.duration_seconds = scope.run.id, perf_counter() - began
            if scope.started:
                scope.summary = {
                    "pattern_type": kind,
                    "output": result.output,
                    "output_length": len(result.output),
                    "token_estimate": result.token_estimate,
                    "usage": usage,
                    "metadata": result.metadata,
                }
            return result

    def _as_result(self, ctx: Context, returned: object) -> Result:
        if isinstance(returned, Result):
            return returned
        if not isinstance(returned, str | Message):
            raise ConfigError(f"{type(self).__name__}._execute must return a Result, a Message or text.")
        return ctx.result(returned)

    def _readers(self) -> Sequence[Any]:
        """The members that may see the input, if nothing else does. A pattern of the user's may read it."""
        return self.members() if type(self)._execute.__module__.startswith("stretto_patterns.") else ()

    def _entry_guards(self) -> Sequence[Guard]:
        # What the guards of every reader remove need never be stored. A guard that needs the whole
        # text may be a paid call, which is not made twice.
        if self._journal() is None or not (readers := self._readers()):
            return self._hooks.guards
        shared: list[Guard] | None = None
        for reader in readers:
            own = reader._entry_guards() if isinstance(reader, Definition) else ()
            quick = [guard for guard in own if getattr(guard, "lookback", None) is not None]
            shared = quick if shared is None else [guard for guard in shared if guard in quick]
            if not shared:
                break
        return [*self._hooks.guards, *(shared or ())]

    async def _guard_input(self, guards: Sequence[Guard], input: Context) -> Context:
        guarded = await guard_input(guards, input.input)
        return Context.of(guarded, Context("", [], input.metadata, input.parent_id))

    async def _guard_output(self, result: Result) -> None:
        guards, original, author = self._hooks.guards, result.output, self._author(result)
        result.output = await guard_answer(guards, original, result.parsed is not None)
        if result.output != original:
            result.parsed = author._reparse(result.output) if author else None
        # The replies that it came from must not keep what was removed.
        result.messages = [
            masked(guards, reply)
            if reply.content != original
            else replace(reply, content=result.output, parts=(), parsed=result.parsed)
            for reply in result.messages
        ]
        result.metadata = masked(guards, result.metadata)

    def _author(self, result: Result) -> Agent | None:
        """The agent whose typed output the result has."""
        if result.parsed is None:
            return None
        agents = (found for _, found in self._walk() if isinstance(found, Agent) and found.output_type)
        names = {reply.name for reply in result.messages if reply.parsed is result.parsed}
        return next((agent for agent in agents if agent.name in names), None)

    def _encode_input(self, input: Context) -> Any:
        data = encode_input(input.input)
        if not input.metadata and input.parent_id is None:
            return data
        try:
            json.dumps(input.metadata)
        except (TypeError, ValueError) as error:
            raise ConfigError(f"In a journaled run, Context.metadata must be JSON data: {error}.") from None
        return {"input": data, "metadata": input.metadata, "parent_id": input.parent_id}

    def _decode_input(self, data: Any) -> Context:
        if isinstance(data, dict):
            return Context.of(
                decode_input(data["input"]), Context("", [], data["metadata"], data["parent_id"])
            )
        return Context.of(decode_input(data))

    def _said(self, input: Context) -> Sequence[Message]:
        return as_messages(input.input)

    def _conclude(self, input: Context, result: Result, run: Run) -> tuple[str, Any, Sequence[Message]]:
        turn = [*self._said(input), Message(Role.ASSISTANT, result.output)]
        author = self._author(result)
        if result.parsed is not None and author is None:
            return result.output, None, turn  # only a replay can give the value its type back
        data = {
            "messages": result.messages,
            "metadata": result.metadata,
            "duration_seconds": result.duration_seconds,
            "parsed_by": author.name if author else None,
        }
        return result.output, data, turn

    def _restore(self, record: RunRecord) -> Result:
        data, output, usage = record.result, record.output or "", record.usage or Usage.total(())
        agents = (found for _, found in self._walk() if isinstance(found, Agent))
        author = next((agent for agent in agents if agent.name == data["parsed_by"]), None)
        return Result(
            output,
            [Message.from_dict(message) for message in data["messages"]],
            data["metadata"],
            data["duration_seconds"],
            usage.total_tokens,
            usage.cost,
            usage,
            record.id,
            author._reparse(output) if author else None,
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(member.name for member in self.members())})"


def _placeholders(template: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def _members_in(value: Any, depth: int) -> Iterator[Any]:
    """Members held in attributes, directly or inside lists, dicts and dataclasses."""
    if isinstance(value, Definition | FunctionMember):
        yield value
    elif hasattr(type(value), "stream") and hasattr(type(value), "run") and hasattr(value, "name"):
        yield value  # a wrapper from another package
    elif depth:
        if isinstance(value, dict):
            value = list(value.values())
        elif is_dataclass(value) and not isinstance(value, type):
            value = [getattr(value, key) for key in value.__dataclass_fields__]
        if isinstance(value, list | tuple):
            for item in value:
                yield from _members_in(item, depth - 1)
