"""Functions as tools."""

from __future__ import annotations

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable
from copy import copy
from functools import partial
from typing import Any, overload

from stretto_patterns.sync import run_blocking
from stretto_protocols import ConfigError, Schema, Scope, Tool, call_function, current_scope, is_async

Approval = bool | Callable[[dict[str, Any]], bool]

_VALID_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class FunctionTool:
    """A function with the schema that its type hints and docstring give."""

    #: The agent or pattern that it runs, if it was made by `as_tool`.
    member: Any = None
    function: Callable[..., Any]
    spec: Schema
    name: str
    idempotent: bool
    read_only: bool
    timeout: float | None

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        description: str | None = None,
        idempotent: bool | None = None,
        read_only: bool | None = None,
        approval: Approval | None = None,
        timeout: float | None = None,
    ) -> None:
        from stretto_patterns.schemas import arguments_of, read_docstring

        source = getattr(function, "func", function)
        #: The tool that `function` renames, binds or decorates. What that one declared still holds.
        self.inner = inner = _tool_inside(function)
        if read_only and idempotent is False:
            raise ConfigError("A read_only tool is always idempotent. Leave out one of the two.")
        if inner:
            read_only = inner.read_only and idempotent is not False if read_only is None else read_only
            idempotent = inner.idempotent if idempotent is None else idempotent
            approval = inner.approval if approval is None else approval
            timeout = timeout or inner.timeout
            description = inner.spec.description if description is None else description
            if source is inner:
                name = name or inner.name
                if isinstance(function, partial):
                    function = partial(inner.function, *function.args, **function.keywords)
                else:
                    function = inner.function
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise ConfigError(f"The tool '{name or source.__name__}' is a generator. Return a list instead.")
        self.name = name or getattr(source, "__name__", type(source).__name__)
        if not _VALID_NAME.fullmatch(self.name):
            raise ConfigError(
                f"'{self.name}' cannot name a tool: use 1 to 64 letters, digits, _ or -, as in "
                "tool(function, name=...)."
            )
        if timeout is not None and not timeout > 0:
            raise ConfigError(f"The timeout of the tool '{self.name}' must be above 0, not {timeout}.")
        if callable(approval) and is_async(approval):
            raise ConfigError(f"The approval rule of the tool '{self.name}' must be a plain function.")
        documented, parameters = read_docstring(function)
        adapter, schema, self._positional = arguments_of(self.name, function, parameters)
        self._validator = adapter.validator
        self.spec = Schema(self.name, schema, documented if description is None else description)
        self.function, self.__doc__, self.__name__ = function, function.__doc__, self.name
        self.idempotent, self.read_only = bool(idempotent or read_only), bool(read_only)
        self.timeout = timeout
        self.approval: Approval = approval or False
        self._is_async = is_async(function)

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            valid: dict[str, Any] = self._validator.validate_python(arguments)
        except ValueError as error:
            from stretto_patterns.schemas import explain

            raise ValueError(explain(error)) from None
        return valid

    def invoke(self, arguments: dict[str, Any]) -> Awaitable[Any]:
        if self._is_async and not self._positional:
            work: Awaitable[Any] = self.function(**arguments)
            return work
        named = {key: value for key, value in arguments.items() if key not in self._positional}
        return call_function(self.function, *[arguments[key] for key in self._positional], **named)

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        return self.function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Outside a run this is the plain function. Inside one the call is a step, approvals included."""
        scope = current_scope()
        if scope is None or self._is_covered(scope):
            return self.function(*args, **kwargs)
        if self._is_async:
            return self.call(*args, **kwargs)
        if asyncio._get_running_loop() is None:
            return run_blocking(self.call(*args, **kwargs))
        if self.idempotent and not self.approval:
            return self.function(*args, **kwargs)
        raise ConfigError(
            f"In async code, call the tool as `await {self.name}.call(...)`, which makes it a step."
        )

    async def call(self, /, *args: Any, **kwargs: Any) -> Any:
        """Call it from your own async code as a step: approved if need be, recorded, and never run twice."""
        from stretto_patterns.direct_calls import call_directly

        if current_scope() is None:
            return await call_function(self.function, *args, **kwargs)
        return await call_directly(self, args, kwargs)

    def _is_covered(self, scope: Scope) -> bool:
        """Whether the tool step that calls it already gives what it declares."""
        caller = getattr(next(above for above in scope.lineage() if above.kind != "attempt"), "tool", None)
        if caller is None:
            return False
        if getattr(caller, "inner", None) is self:
            return True
        if getattr(caller, "read_only", False) and not self.read_only:
            return False  # an evaluation let the caller through, and must see this one too
        return not self.approval and (self.idempotent or not caller.idempotent)


def _tool_inside(function: Any) -> FunctionTool | None:
    while function is not None and not isinstance(function, FunctionTool):
        function = function.func if isinstance(function, partial) else getattr(function, "__wrapped__", None)
    return function


class _MethodTool:
    """`@tool` on a method: each instance gets a tool bound to it."""

    def __init__(self, method: Callable[..., Any], options: dict[str, Any]) -> None:
        self.method, self.options = method, options
        self._template: FunctionTool | None = None

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        bound = self.method.__get__(instance, owner)
        self._template = self._template or FunctionTool(bound, **self.options)
        made = copy(self._template)
        made.function = bound
        return made


@overload
def tool(function: Callable[..., Any], /, **options: Any) -> FunctionTool: ...
@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    idempotent: bool = False,
    read_only: bool = False,
    approval: Approval = False,
    timeout: float | None = None,
) -> Callable[[Callable[..., Any]], FunctionTool]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Make a tool of a function or method, sync or async.

    `idempotent` says that repeating a call is harmless, so one that a crash or `timeout` cut short is
    simply made again; otherwise a person decides. `read_only` says that it changes nothing at all, so
    evaluations may run it too. `approval` makes the run wait for a person before each call, or before
    those whose arguments a function picks.
    """
    if function is None:
        return partial(tool, **options)
    code = getattr(function, "__code__", None)
    if code and code.co_argcount and code.co_varnames[0] == "self" and not hasattr(function, "__self__"):
        return _MethodTool(function, options)
    return FunctionTool(function, **options)


def as_tool(candidate: Any) -> Tool:
    """A tool, from a tool, a plain function, an agent or a pattern."""
    # functools.wraps copies a tool's attributes onto a plain function.
    if not inspect.isfunction(candidate) and isinstance(candidate, FunctionTool | Tool):
        return candidate
    if hasattr(candidate, "run") and hasattr(candidate, "name"):
        return member_tool(candidate)
    if not callable(candidate):
        raise ConfigError(f"A tool is a function, an agent or a pattern, not {candidate!r:.80}.")
    return FunctionTool(candidate)


def member_tool(member: Any, name: str | None = None, description: str | None = None) -> FunctionTool:
    from stretto_patterns.streaming import text_of

    async def delegate(task: str) -> str:
        return text_of(await member.run(task))

    # Idempotent, because the member's own effects are steps, which a second try replays.
    made = FunctionTool(
        delegate,
        name=name or re.sub(r"[^A-Za-z0-9_-]", "_", member.name)[:64],
        description=description or getattr(member, "description", "") or f"Give a task to {member.name}.",
        idempotent=True,
    )
    made.member = member
    return made
