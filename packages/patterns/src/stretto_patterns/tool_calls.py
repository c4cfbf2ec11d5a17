"""Runs the tool calls that a model asks for, each as one step."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Literal

from stretto_patterns.compression import FETCH, ORIGINALS, shorten
from stretto_patterns.guarding import apply_guards, guard_arguments
from stretto_patterns.tools import as_tool
from stretto_patterns.values import as_json
from stretto_protocols import (
    DEFAULT_CONCURRENCY,
    NO_HOOKS,
    Compressor,
    ConfigError,
    GuardrailError,
    Halt,
    Message,
    Role,
    Step,
    Tool,
    ToolCall,
    ToolError,
    ToolResult,
    ask,
    begin_effect,
    call_function,
    canonical,
    chain_of,
    describe,
    did_you_mean,
    failed_runs,
    parallel,
    scrub,
    ungrouped,
    with_timeout,
)

logger = logging.getLogger("stretto")

#: A tool step's value: `content`, and `is_error` if it failed. Plain data, like the journal's.
Outcome = dict[str, Any]

_LOST_ANSWER = re.compile(
    "Timeout|Disconnected|ConnectionReset|ConnectionAborted|BrokenPipe|RemoteProtocol|^ReadError"
)

MAX_RESULT_CHARS = 2_000_000
# Compressing more characters than this is left to a thread.
_BLOCKS_THE_LOOP = 100_000


def tool_error(text: str) -> Outcome:
    return {"content": text, "is_error": True}


class Toolbox:
    """The tools of one agent or graph node."""

    def __init__(
        self,
        tools: Iterable[Any],
        on_error: Literal["report", "raise"] = "report",
        max_concurrency: int = DEFAULT_CONCURRENCY,
        max_result_chars: int = MAX_RESULT_CHARS,
    ) -> None:
        if on_error not in ("report", "raise"):
            raise ConfigError(f"on_tool_error is 'report' or 'raise', not {on_error!r}.")
        self.on_error, self.max_concurrency, self.max_result_chars = (
            on_error,
            max_concurrency,
            max_result_chars,
        )
        self.tools: dict[str, Tool] = {}
        for made in map(as_tool, tools):
            if self.tools.setdefault(made.spec.name, made) is not made:
                raise ConfigError(f"Two tools are named '{made.spec.name}'. Use tool(function, name=...).")
        self.specs = tuple(made.spec for made in self.tools.values())

    def parts(self) -> dict[str, Any]:
        """For a definition's fingerprint."""
        parts: dict[str, Any] = {}
        for name, made in self.tools.items():
            parts[f"tools.{name}"] = made.spec.text
            parts[f"tools.{name}.approval"] = "rule" if callable(made.approval) else made.approval
        return parts

    def members(self) -> list[Any]:
        return [member for made in self.tools.values() if (member := getattr(made, "member", None))]

    async def answer_all(self, calls: Sequence[ToolCall]) -> list[Message]:
        return await parallel([partial(self.answer, call) for call in calls], self.max_concurrency)

    async def answer(self, call: ToolCall) -> Message:
        """Run one call, and return the message that answers it."""
        step = ToolStep(self, call)
        outcome = await step.execute()
        content, failed = outcome["content"], outcome.get("is_error", False)
        metadata = None
        if step.hooks is not NO_HOOKS:
            content = await apply_guards(step.hooks.guards, content, "tool_result")
            if step.hooks.compressor is not None and not failed:
                content, metadata = await self._shorten(step, step.hooks.compressor, content)
        if step.sink:
            step.send("tool_result", content, {"tool": call.name, "call_id": call.id, "is_error": failed})
        return Message(
            Role.TOOL, content, call.name, metadata, (ToolResult(call.id, call.name, content, failed),)
        )

    async def _shorten(self, step: ToolStep, compressor: Compressor, text: str) -> tuple[str, dict[str, Any]]:
        """A result as the model gets it, and the metadata of its message."""
        member = getattr(self.tools.get(step.name), "member", None)
        if step.name == FETCH or getattr(member, "output_type", None) not in (None, str):
            return text, {}
        task = next((scope.key for scope in step.lineage() if scope.kind in ("agent", "pattern")), "")
        arguments = step.call.arguments
        asked = " ".join([task, *map(str, arguments.values() if isinstance(arguments, dict) else ())])
        work = partial(shorten, compressor, text, step.name, asked)
        shorter = await call_function(work) if len(text) > _BLOCKS_THE_LOOP else work()
        # A thread outlives the run, and a later turn may want the original.
        keep = step.run.thread is not None and FETCH in shorter
        return shorter, {ORIGINALS: [text]} if keep else {}


class ToolStep(Step[Outcome]):
    sink = None
    #: Set once the tool itself is running.
    tool: Tool | None = None

    def __init__(self, toolbox: Toolbox, call: ToolCall) -> None:
        self.kind = "tool"
        self.name = call.name
        self.hooks = NO_HOOKS
        self.toolbox = toolbox
        self.call = call

    def identify(self, durable: bool) -> str:
        return canonical(self.call.arguments) if durable else repr(self.call.arguments)

    def shown_input(self) -> Any:
        return self.call.arguments

    def opening(self) -> dict[str, Any]:
        return {"tool": self.name, "call_id": self.call.id, "arguments": self.call.arguments}

    def closing(self, value: Outcome) -> dict[str, Any]:
        return {"tool": self.name, "output": value["content"], "is_error": value.get("is_error", False)}

    async def perform(self) -> Outcome:
        tool, arguments = self.toolbox.tools.get(self.name), self.call.arguments
        if tool is None:
            return tool_error(
                f"There is no tool '{self.name}'. {did_you_mean(self.name, [*self.toolbox.tools])}"
            )
        if not isinstance(arguments, dict):
            return tool_error("The arguments are not a valid JSON object. Call the tool again.")
        if self.hooks.guards:
            arguments = await guard_arguments(self.hooks.guards, arguments)
        if self.sink:
            self.send("tool_call", describe(arguments), {"tool": self.name, "call_id": self.call.id})
        try:
            valid = tool.validate(arguments)
        except ValueError as error:
            return tool_error(f"Invalid arguments: {error}. Correct them and call the tool again.")
        edited = ""
        if tool.approval and (tool.approval is True or tool.approval(valid)):
            approved = await self._ask_approval(tool, arguments)
            if isinstance(approved, str):
                return tool_error(f"A person rejected this call, so it did not run. {approved}".strip())
            if approved != arguments:
                edited = f"A person changed the arguments to {describe(approved)}. Result: "
                arguments, valid = approved, tool.validate(approved)
        while True:
            if decision := await begin_effect(self, arguments, tool.idempotent):
                return _decided(decision)
            self.tool = tool
            try:
                work = tool.invoke(valid)
                value = await (work if tool.timeout is None else with_timeout(tool.timeout, work, self.name))
            except Exception as error:
                if isinstance(ungrouped(error), Halt):
                    raise
                if tool.idempotent or not _left_it_unknown(error):
                    return self._report(error)
                self.run.troubled = True  # so the next turn asks a person
            else:
                return self.outcome_of(value, edited)

    def outcome_of(self, value: Any, note: str) -> Outcome:
        """It never raises: the tool has run, and a failure would have it run again."""
        try:
            content = value if type(value) is str else as_json(value)
        except ValueError as error:
            logger.warning("The result of the tool '%s' cannot be sent: %s", self.name, error)
            return tool_error(scrub(f"The tool ran, but its result cannot be sent: {error}"))
        if len(content) > self.toolbox.max_result_chars:
            return tool_error(
                f"The tool ran, but its result of {len(content)} characters is over "
                f"max_tool_result_chars={self.toolbox.max_result_chars}."
            )
        return {"content": scrub(note + content)}

    async def _ask_approval(self, tool: Tool, arguments: dict[str, Any]) -> dict[str, Any] | str:
        """The approved arguments, or the reason for a rejection."""
        prompt = f"Approve {self.name}({describe(arguments)})?"
        if failures := failed_runs(self):
            prompt += f" It has been tried {failures} time{'s' * (failures > 1)}, and raised an error."
        problem = ""
        while True:
            decision = await ask(prompt + problem, kind="approval", tool=self.name, arguments=arguments)
            if decision["decision"] != "approve":
                return str(decision.get("reason") or "")
            if not decision.get("arguments"):
                return arguments
            try:
                edited = {**arguments, **await guard_arguments(self.hooks.guards, decision["arguments"])}
                tool.validate(edited)
            except (ValueError, GuardrailError) as error:
                problem = f"\nThe edited arguments were refused: {error}"
            else:
                return edited

    def _report(self, error: Exception) -> Outcome:
        if isinstance(error, ToolError):
            return tool_error(scrub(str(error)))
        if self.toolbox.on_error == "raise":
            raise error
        text = scrub(f"{type(error).__name__}: {error}")
        logger.warning("The tool '%s' failed, and the model is told so: %s", self.name, text)
        return tool_error(text)


def _decided(decision: dict[str, Any]) -> Outcome:
    if decision["decision"] == "result":
        result = decision.get("result")
        return {"content": result if isinstance(result, str) else describe(result)}
    reason = decision.get("reason") or ""
    return tool_error(
        f"This call may already have been made, and a person chose not to repeat it. {reason}".strip()
    )


def _left_it_unknown(error: Exception) -> bool:
    """Whether a request may have gone out and its answer was lost.

    By name, because HTTP and database clients have their own classes for it.
    """
    kinds = (kind.__name__ for cause in chain_of(error) for kind in type(cause).__mro__)
    return any(_LOST_ANSWER.search(name) for name in kinds) and not isinstance(error, ToolError)
