"""A node as it was declared."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal, TypeVar, get_args, get_origin

from stretto_patterns.tools import FunctionTool
from stretto_protocols import (
    ConfigError,
    Halt,
    Provider,
    ProviderError,
    Tool,
    is_async,
    return_type,
    was_replayed,
)

T = TypeVar("T")

Kind = Literal["function", "agent", "graph", "tool", "tools"]
#: A state key, or a pure function.
Port = str | Callable[[Any], Any] | None
Errors = type[Exception] | tuple[type[Exception], ...]

MAX_BACKOFF = 60.0


@dataclass(frozen=True, slots=True)
class Node:
    """`Graph.add_node` explains the fields. The kind `agent` covers patterns too."""

    name: str
    action: Any
    kind: Kind
    input: Port = None
    output: Port = None
    over: str | None = None
    handoffs: tuple[str, ...] = ()
    retries: int = 0
    retry_delay: float = 0.5
    retry_on: Errors | None = None
    timeout: float | None = None
    #: Whether it is an async function of the state with nothing around it.
    bare: bool = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if self.retries < 0 or self.retry_delay < 0 or not (self.timeout is None or self.timeout > 0):
            raise ConfigError(
                f"For '{self.name}', retries and retry_delay must be at least 0, and timeout above 0."
            )
        bare = self.kind == "function" and not (self.input or self.output or self.timeout or self.retries)
        object.__setattr__(self, "bare", bare and is_async(self.action))

    async def retrying(self, work: Callable[[], Awaitable[T]]) -> T:
        """Each try enters the same scope, so it finds the steps that an earlier one finished."""
        delay = self.retry_delay
        for tried in count():
            try:
                return await work()
            except Exception as error:
                if tried == self.retries or not self._may_retry(error):
                    raise
                asked = getattr(error, "retry_after", None) or 0
                pause = 0 if was_replayed(error) else min(max(delay, asked), MAX_BACKOFF)
            await asyncio.sleep(pause)
            delay *= 2
        raise AssertionError

    def _may_retry(self, error: Exception) -> bool:
        if isinstance(error, Halt):
            return False
        if self.retry_on is not None:
            return isinstance(error, self.retry_on)
        return not isinstance(error, ProviderError) or error.retryable


def kind_of(action: Any) -> Kind:
    if isinstance(action, list | tuple):
        return "tools"
    if isinstance(action, FunctionTool | Tool):
        return "tool"
    if hasattr(action, "run") and hasattr(action, "name"):
        return "agent"
    if isinstance(action, Provider):
        raise ConfigError(f"'{action.model_id}' is a model. Wrap it: Agent(name, llm, system_prompt).")
    if not callable(action) or isinstance(action, type):
        raise ConfigError(
            f"A node is a function, an agent, a pattern, a tool or a list of tools, not {action!r:.80}."
        )
    return "function"


def named_targets(function: Callable[..., Any], inside: Any = None) -> Sequence[str]:
    """The names in a return annotation of `Literal[...]`, or of `inside[Literal[...]]`."""
    hint = return_type(function)
    if inside is not None:
        hint = get_args(hint)[0] if get_origin(hint) is inside else None
    return get_args(hint) if get_origin(hint) is Literal else ()
