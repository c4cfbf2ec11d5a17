"""What a pattern's code is given, and what it returns."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

from stretto_patterns.agent import Agent
from stretto_patterns.compression import shorten
from stretto_patterns.definition import Definition
from stretto_patterns.inputs import Input, as_messages
from stretto_patterns.members import FunctionMember, MemberLike, as_member
from stretto_patterns.streaming import text_of
from stretto_protocols import (
    DEFAULT_CONCURRENCY,
    NO_HOOKS,
    Compressor,
    Image,
    Message,
    Role,
    Schema,
    Usage,
    attempt,
    current_scope,
    emit_chunk,
    parallel,
)

T = TypeVar("T")


@dataclass(slots=True)
class Result:
    """A pattern's answer. `messages` holds its members' replies; the run fills in the figures."""

    output: str
    messages: list[Message] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    duration_seconds: float = 0.0
    token_estimate: int = 0
    #: US dollars, from reported usage; `None` if a model has no price.
    cost_estimate: float | None = None
    usage: Usage | None = None
    run_id: str | None = None
    #: The typed output of the member that gave the answer.
    parsed: Any = None

    def __str__(self) -> str:
        return self.output


@dataclass
class Context:
    """One run of one pattern: its `task`, the `messages` that came before it, and its members' `replies`."""

    task: str
    messages: list[Message] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    parent_id: str | None = None
    images: tuple[Image, ...] = ()
    #: The typed value that the task is the text of, if an earlier stage gave one.
    parsed: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.replies: list[Message] = []
        self._compressors: dict[str | None, Compressor] = {}

    @classmethod
    def of(cls, input: Input, base: Context | None = None) -> Context:
        """A fresh context for an input. `base` lends its earlier messages and its metadata."""
        context = cls("", list(base.messages), dict(base.metadata), base.parent_id) if base else cls("")
        if isinstance(input, str):
            context.task = input
        else:
            *earlier, last = as_messages(input)
            context.messages += earlier
            context.task, context.parsed = last.content, last.parsed
            context.images = tuple(part for part in last.parts if isinstance(part, Image))
        return context

    @cached_property
    def id(self) -> str:
        return os.urandom(8).hex()

    def fresh(self) -> Context:
        """A copy with no replies, whose changes do not reach this one."""
        twin = object.__new__(type(self))
        own = {"messages": self.messages.copy(), "metadata": self.metadata.copy(), "replies": []}
        twin.__dict__ = self.__dict__ | own
        return twin

    def child(self, task: str | None = None) -> Context:
        task = self.task if task is None else task
        return Context(task, list(self.messages), dict(self.metadata), self.id, self.images)

    @property
    def input(self) -> Input:
        """The task as it was given, to pass to a member."""
        if self.parsed is not None and not self.messages:
            return Message(Role.USER, self.task, parsed=self.parsed)
        return self.with_text(self.task)

    def with_text(self, text: str) -> Input:
        """A prompt built from the task, with the task's images and earlier messages."""
        if self.messages or self.images:
            return [*self.messages, Message.user(text, *self.images)]
        return text

    def call(
        self, member: MemberLike, input: Input | None = None, schema: Schema | None = None
    ) -> Coroutine[Any, Any, Message]:
        """Run a member on `input` (by default the task) and keep its reply."""
        return self._call(member, self.input if input is None else input, self.replies, schema)

    def call_again(
        self, number: int, member: MemberLike, input: Input, schema: Schema | None = None
    ) -> Awaitable[Message]:
        """Try number 1, 2, ... at one job. After the first, it asks before it repeats a side effect."""
        if number == 1:
            return self.call(member, input, schema)
        return attempt("again", str(number), partial(self.call, member, input, schema), replaces=True)

    async def call_all(
        self, calls: Iterable[tuple[MemberLike, Input]], limit: int = DEFAULT_CONCURRENCY
    ) -> list[Message]:
        """Run members concurrently. Replies keep the order of the calls, whichever ends first."""
        kept: list[list[Message]] = []
        branches = []
        for member, input in calls:
            own: list[Message] = []
            kept.append(own)
            branches.append(self._call(member, input, own, None))
        replies = await parallel(branches, limit)
        for own in kept:
            self.replies += own
        return replies

    async def in_parallel(
        self, jobs: Sequence[Callable[[Context], Awaitable[T]]], limit: int = DEFAULT_CONCURRENCY
    ) -> list[T]:
        """Run functions of a context concurrently, for branches that do more than make one call."""
        branches = [self.branch() for _ in jobs]
        values = await parallel(
            [partial(job, branch) for job, branch in zip(jobs, branches, strict=True)], limit
        )
        self.join(branches)
        return values

    async def relay(self, members: Sequence[MemberLike]) -> Message:
        """Give the task to the first member, and each one's reply to the next. Returns the last reply."""
        reply = await self.call(members[0])
        for member in members[1:]:
            if reply.parsed is not None:
                reply = await self.call(member, as_input(reply))
            else:
                # A function pays for no tokens and cannot fetch an original, so it gets the whole text.
                whole = type(member) is FunctionMember
                reply = await self.call(member, reply.content if whole else self.handoff(reply))
        return reply

    def branch(self) -> Context:
        """A context for one branch of your own `parallel`; `join` then adds its replies in a fixed order."""
        branch = replace(self)
        branch._compressors = self._compressors
        return branch

    def join(self, branches: Sequence[Context]) -> None:
        for branch in branches:
            self.replies += branch.replies

    async def _call(self, member: Any, input: Input, kept: list[Message], schema: Schema | None) -> Message:
        if isinstance(member, Agent) and type(member).run is Agent.run:
            reply: Message = await (member._ask_for(input, schema) if schema else member._enter(input))
            kept.append(reply)
        else:
            member = as_member(member)
            passes_on = self.metadata and isinstance(member, Definition) and hasattr(member, "pattern_type")
            result = await (
                member.run(input, Context("", [], self.metadata)) if passes_on else member.run(input)
            )
            reply = result if isinstance(result, Message) else _as_reply(result, member.name)
            kept += getattr(result, "messages", None) or [reply]
        hooks = getattr(member, "_hooks", NO_HOOKS)
        if hooks is not NO_HOOKS and hooks.compressor is not None:
            self._compressors[reply.name] = hooks.compressor
        return reply

    def handoff(self, reply: Message) -> str:
        """A reply's text as the next member should get it: compressed, if a compressor is set."""
        scope = current_scope()
        compressor = self._compressors.get(reply.name, scope.hooks.compressor if scope else None)
        if compressor is None or reply.parsed is not None:
            return reply.content
        return shorten(compressor, reply.content, reply.name or "", self.task)

    def labelled(self, replies: Iterable[Message]) -> str:
        """Several hand-offs, each under its author's name."""
        return "\n\n".join([f"[{reply.name}]\n{self.handoff(reply)}" for reply in replies])

    def end_round(self, number: int) -> None:
        """Mark the end of a round on the stream."""
        emit_chunk("round_complete", "", {"round": number})

    def result(self, answer: Message | str, **metadata: Any) -> Result:
        if isinstance(answer, str):
            return Result(answer, self.replies, metadata)
        return Result(answer.content, self.replies, metadata, parsed=answer.parsed)


def as_input(reply: Message) -> Message:
    """A reply as another member's input, with its typed value."""
    return Message(Role.USER, reply.content, parsed=reply.parsed)


def listed(replies: Iterable[Message]) -> str:
    """Replies under their authors' names, as a final answer: never compressed."""
    return "\n\n".join([f"[{reply.name}]\n{reply.content}" for reply in replies])


def _as_reply(result: Any, name: str) -> Message:
    metadata, parsed = getattr(result, "metadata", None), getattr(result, "parsed", None)
    return Message(
        Role.ASSISTANT, text_of(result), name, metadata, (), parsed, getattr(result, "usage", None)
    )
