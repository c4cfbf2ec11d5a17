"""The base of every pattern, ours and yours."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from dataclasses import is_dataclass, replace
from string import Formatter
from time import perf_counter
from typing import Any, ClassVar, Self, Unpack

from stretto_patterns.agent import Agent
from stretto_patterns.call_counts import UNKNOWN, CallRange
from stretto_patterns.context import Context, Result
from stretto_patterns.definition import Definition, RunArguments, _one
from stretto_patterns.diagram import Diagram, Node
from stretto_patterns.guarding import apply_guards
from stretto_patterns.inputs import Input, as_messages, decode_input, encode_input, guard_input
from stretto_patterns.members import FunctionMember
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
    Usage,
    did_you_mean,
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
            work: Awaitable[Result] = self._execute(input)
            result: object = await (work if self._hooks is NO_HOOKS else self._hooked(scope, work))
            if not isinstance(result, Result):
                if not isinstance(result, str | Message):
                    raise ConfigError(
                        f"{type(self).__name__}._execute must return a Result, a Message or text."
                    )
                result = input.result(result)
            if self._hooks.guards:
                await self._guard_output(result)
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

    async def _guard_input(self, guards: Sequence[Guard], input: Context) -> Context:
        guarded = await guard_input(guards, input.input)
        return Context.of(guarded, Context("", [], input.metadata, input.parent_id))

    async def _guard_output(self, result: Result) -> None:
        original = result.output
        result.output = await apply_guards(self._hooks.guards, original, "output")
        if result.output != original:
            # The reply that it came from, and its typed value, must not keep what was removed.
            author = self._author(result)
            result.parsed = author._reparse(result.output) if author else None
            result.messages = [
                replace(reply, content=result.output, parts=(), parsed=result.parsed)
                if reply.content == original
                else reply
                for reply in result.messages
            ]

    def _author(self, result: Result) -> Agent | None:
        """The agent whose typed output the result has."""
        if result.parsed is None:
            return None
        agents = (found for _, found in self._walk() if isinstance(found, Agent) and found.output_type)
        names = {reply.name for reply in result.messages if reply.parsed is result.parsed}
        return next((agent for agent in agents if agent.name in names), None)

    def _encode_input(self, input: Context) -> Any:
        data = encode_input(input.input)
        return {"input": data, "metadata": input.metadata} if input.metadata else data

    def _decode_input(self, data: Any) -> Context:
        if isinstance(data, dict):
            return Context.of(decode_input(data["input"]), Context("", [], data["metadata"]))
        return Context.of(decode_input(data))

    def _conclude(self, input: Context, result: Result, run: Run) -> tuple[str, Any, Sequence[Message]]:
        turn = [*as_messages(input.input), Message(Role.ASSISTANT, result.output)]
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
