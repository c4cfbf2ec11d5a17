"""Wherever a pattern takes an agent, it also takes a pattern, a graph or a plain function."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

from stretto_patterns.inputs import Input, input_text
from stretto_patterns.values import as_json
from stretto_protocols import (
    PLAIN,
    CallStep,
    Codec,
    ConfigError,
    Message,
    Provider,
    Role,
    Runnable,
    call_function,
    codec_for,
    current_scope,
    return_type,
)


class FunctionMember:
    """A function of the input text as a member. Its result is recorded, so it runs once in a run.

    If its parameter is annotated with another type than `str`, it gets the typed output of the
    stage before it. A result that is not text is passed on as JSON, and kept in `parsed`.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        source = getattr(function, "func", function)
        self.name: str = getattr(source, "__name__", type(source).__name__)
        self.description = (
            (inspect.getdoc(source) or "").partition("\n")[0] if inspect.isfunction(source) else ""
        )
        parameters = inspect.signature(function).parameters.values() if inspect.isfunction(source) else ()
        annotation = next((parameter.annotation for parameter in parameters), str)
        self._wants_parsed = annotation not in (str, "str", inspect.Parameter.empty)

    @cached_property
    def codec(self) -> Codec:
        declared = return_type(self.function)
        return PLAIN if getattr(declared, "__name__", "") in ("Message", "Result") else codec_for(declared)

    async def run(self, input: Input) -> Message:
        text = input_text(input)
        typed = self._wants_parsed and isinstance(input, Message) and input.parsed is not None
        argument = input.parsed if typed and isinstance(input, Message) else text
        scope = current_scope()
        codec = self.codec if scope and scope.run.durable else PLAIN
        step: CallStep[Any] = CallStep("function", self.name, text, self._call, (argument,), codec)
        value = await step.execute()
        if isinstance(value, str):
            reply = Message(Role.ASSISTANT, str(value), self.name)
        else:
            reply = Message(Role.ASSISTANT, as_json(value), self.name, parsed=value)
        if scope and scope.sink:
            step.send("text", reply.content)
            step.send("stage_complete", reply.content)
        return reply

    async def _call(self, argument: Any) -> Any:
        value = await call_function(self.function, argument)
        if value is None:
            raise ConfigError(f"The function '{self.name}' returned None. Return what should be passed on.")
        if isinstance(value, Message):
            return value.content
        return value.output if type(value).__name__ == "Result" and hasattr(value, "cost_estimate") else value

    def __repr__(self) -> str:
        return f"FunctionMember({self.name!r})"


#: What a pattern holds.
Member = Runnable | FunctionMember
#: What a pattern takes.
MemberLike = Member | Callable[..., Any]


def as_member(candidate: Any) -> Member:
    if hasattr(candidate, "run") and hasattr(candidate, "name"):
        member: Member = candidate
        return member
    if isinstance(candidate, Provider):
        raise ConfigError(f"'{candidate.model_id}' is a model. Wrap it: Agent(name, llm, system_prompt).")
    if not callable(candidate) or isinstance(candidate, type):
        raise ConfigError(f"Expected an agent, a pattern or a function, not {candidate!r:.80}.")
    return FunctionMember(candidate)


def as_members(candidates: Iterable[Any], what: str, least: int = 1) -> list[Member]:
    if isinstance(candidates, str | dict) or not isinstance(candidates, Iterable):
        raise ConfigError(f"{what} must be a list of agents, patterns or functions, not {candidates!r:.80}.")
    members = [as_member(candidate) for candidate in candidates]
    if len(members) < least:
        raise ConfigError(f"{what} needs at least {least}, but has {len(members)}.")
    return members


def distinct_names(members: Iterable[Member]) -> list[str]:
    """The members' names, with a number added to each repeat, for use as keys."""
    uses: Counter[str] = Counter()
    names = []
    for member in members:
        uses[member.name] += 1
        names.append(member.name if uses[member.name] == 1 else f"{member.name}#{uses[member.name]}")
    return names


def menu(members: Mapping[str, Member]) -> str:
    """A list of labels with their members' descriptions, for a model to choose from."""
    described = ((label, getattr(member, "description", "")) for label, member in members.items())
    return "\n".join(f"- {label}: {text}" if text else f"- {label}" for label, text in described)
