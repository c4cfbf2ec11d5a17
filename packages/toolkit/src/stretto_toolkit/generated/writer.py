"""A model writes a tool, and repairs it until its examples pass."""

from __future__ import annotations

import json
import re
from functools import partial
from typing import Any

from stretto_protocols import (
    Capability,
    ConfigError,
    LLMCallable,
    Message,
    ModelRequest,
    OutputError,
    Provider,
    Schema,
    Scope,
    ToolError,
    as_provider,
    call_function,
    current_scope,
    describe,
    did_you_mean,
    emit_event,
    require_complete,
    step,
)
from stretto_toolkit.generated.spec import GeneratedToolSpec
from stretto_toolkit.generated.store import ToolStore
from stretto_toolkit.recorded import run_state
from stretto_toolkit.sandbox.base import SandboxProtocol
from stretto_toolkit.sandbox.monty import Sandbox
from stretto_toolkit.tools import SchemaTool, explain, object_schema, text

PROMPT = (
    "You write one small, general Python tool for the need that you are given. Its code is the body of a "
    "function that reads the dict `args` and returns JSON data. {environment} Give at least two different "
    "examples whose results you are sure of. Answer with JSON alone, matching this schema:\n{schema}"
)
_WRITTEN = "tool_written"


class ToolWritingError(OutputError):
    """No version of the tool passed its own examples."""

    code = "tool_writing"


class ToolWriter:
    """Writes tools with `llm`, and runs them only in `sandbox`.

    With a `store`, tools are kept for the run's `user`, or for the `user` given here if it has none.
    """

    def __init__(
        self,
        llm: Provider | LLMCallable,
        sandbox: SandboxProtocol | None = None,
        store: ToolStore | None = None,
        *,
        user: str | None = None,
        max_repairs: int = 2,
    ) -> None:
        if max_repairs < 0:
            raise ConfigError(f"max_repairs must be at least 0, not {max_repairs}.")
        self.llm, self.sandbox = as_provider(llm), Sandbox() if sandbox is None else sandbox
        self.store, self.user, self.max_repairs = store, user, max_repairs
        self._schema = Schema("GeneratedToolSpec", GeneratedToolSpec.model_json_schema())
        # Where code can leave something behind, a call is a side effect like any other.
        self._is_pure = bool(getattr(self.sandbox, "is_pure", False))

    async def write(self, need: str, *, user: str | None = None, fresh: bool = False) -> SchemaTool:
        """A tool that passed its examples. Unless `fresh`, one written for the same need is reused."""
        user = self._owner(user)
        return self._tool(await self._spec_for(need, user, fresh), user)

    async def adopt(self, spec: GeneratedToolSpec, *, user: str | None = None) -> SchemaTool:
        """Check a spec from elsewhere, such as an agent's typed output, and make a tool of it."""
        if problems := await spec.problems(self.sandbox):
            raise ToolWritingError(f"'{spec.name}' fails its examples. {' '.join(problems)}", spec.code)
        user = self._owner(user)
        await step(_WRITTEN, self._note_written, spec.description, spec.model_dump(), user, 0)
        return self._tool(spec, user)

    async def saved(self, user: str | None = None) -> list[SchemaTool]:
        """The tools that are kept for the user."""
        user = self._owner(user)
        return [self._tool(spec, user) for spec in await self._saved_specs(user)]

    def _owner(self, user: str | None) -> str | None:
        scope = current_scope()
        return user or (scope.run.user if scope else None) or self.user

    async def _saved_specs(self, user: str | None) -> list[GeneratedToolSpec]:
        store = self.store
        if store is None or user is None:
            return []
        found = await step("saved_tools", lambda: [kept.spec.model_dump() for kept in store.tools(user)])
        return [GeneratedToolSpec(**data) for data in found]

    async def _spec_for(self, need: str, user: str | None, fresh: bool) -> GeneratedToolSpec:
        if current_scope() is None:
            return await self._reuse_or_write(need, user, fresh)
        # In a scope of its own, so that a retry after a ToolWritingError asks the model anew.
        with Scope("group", "write_tool", need) as scope:
            scope.sink = None
            return await self._reuse_or_write(need, user, fresh)

    async def _reuse_or_write(self, need: str, user: str | None, fresh: bool) -> GeneratedToolSpec:
        def look_up() -> dict[str, Any] | None:
            known = self.store.written_for(user, need) if self.store and user else None
            return known.model_dump() if known else None

        known = None if fresh else await step("known_tool", look_up)
        spec, drafts = (GeneratedToolSpec(**known), 0) if known else await self._draft(need)
        await step(_WRITTEN, self._note_written, need, spec.model_dump(), user, drafts)
        return spec

    async def _draft(self, need: str) -> tuple[GeneratedToolSpec, int]:
        environment = getattr(self.sandbox, "environment", "")
        prompt = PROMPT.format(environment=environment, schema=describe(self._schema.schema))
        messages = [Message.system(prompt), Message.user(need)]
        output = self._schema if Capability.STRUCTURED_OUTPUT in self.llm.capabilities else None
        for drafts in range(1, self.max_repairs + 2):
            reply = require_complete(await self.llm.generate(ModelRequest(messages, (), output))).message
            try:
                spec = _read(reply.content)
            except ValueError as error:
                problem = f"That is no valid tool: {explain(error)}."
            else:
                if not (problem := " ".join(await spec.problems(self.sandbox))):
                    return spec, drafts
            repair = f"{problem}\nFix the code; change an example only if it is wrong. Send the whole JSON."
            messages = [*messages, reply, Message.user(repair)]
        raise ToolWritingError(
            f"No working tool after max_repairs={self.max_repairs} repairs. {problem}", reply.content
        )

    async def _note_written(self, need: str, data: dict[str, Any], user: str | None, drafts: int) -> Any:
        if self.store and user:
            await call_function(self.store.add_trial, user, need, GeneratedToolSpec(**data))
        _written_in_run()[data["name"]] = data
        emit_event("tool_generated", {"tool": data["name"], "drafts": drafts, "output": data["code"]})
        return data

    def _tool(self, spec: GeneratedToolSpec, user: str | None) -> SchemaTool:
        call = partial(self._call, spec, user)
        return SchemaTool(spec.name, spec.description, spec.parameters, call, idempotent=self._is_pure)

    async def _call(self, spec: GeneratedToolSpec, user: str | None, args: dict[str, Any]) -> Any:
        result, store = await self.sandbox.run(spec.code, args), self.store
        if store and user:

            async def count() -> None:
                if version := await call_function(store.note_call, user, spec, args, result.success):
                    emit_event("tool_saved", {"tool": spec.name, "version": version})

            await step("tool_trial", count)
        if not result.success:
            raise ToolError(f"'{spec.name}' failed: {result.error}")
        return result.output

    def get_all_tools(self) -> list[SchemaTool]:
        """The tools through which an agent writes tools and uses them."""
        need = object_schema(need=text("What the tool must do, in general terms, with inputs and result."))
        call = object_schema(name=text("The tool's name."), arguments={"type": "object"})
        described = "Have a tool written for a computation. Then call it with run_tool."
        tools = [
            SchemaTool("write_tool", described, need, self._write, idempotent=True, requires=("run_tool",)),
            SchemaTool(
                "run_tool", "Call a tool that was written.", call, self._run, idempotent=self._is_pure
            ),
        ]
        if self.store:
            described = "List the tools that were written earlier, which run_tool can call."
            tools.append(SchemaTool("saved_tools", described, object_schema(), self._list, idempotent=True))
            tools[0].requires += ("saved_tools",)
        return tools

    async def _write(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return _summary(await self._spec_for(arguments["need"], self._owner(None), False))
        except ToolWritingError as error:
            raise ToolError(str(error)) from None

    async def _list(self, arguments: dict[str, Any]) -> list[dict[str, Any]]:
        return [_summary(spec) for spec in await self._saved_specs(self._owner(None))]

    async def _run(self, arguments: dict[str, Any]) -> Any:
        name, user = arguments["name"], self._owner(None)

        async def find() -> dict[str, Any] | list[str]:
            known = dict(_written_in_run())
            if name not in known and self.store and user:
                kept = await call_function(self.store.tools, user)
                known |= {each.spec.name: each.spec.model_dump() for each in kept}
            return known.get(name) or list(known)

        found = await step("find_tool", find)
        if isinstance(found, list):
            raise ToolError(
                f"No tool '{name}' was written in this run or kept from an earlier one. "
                f"{did_you_mean(name, found)} Call write_tool to get it."
            )
        tool = self._tool(GeneratedToolSpec(**found), user)
        try:
            valid = tool.validate(arguments["arguments"])
        except ValueError as error:
            raise ToolError(f"Invalid arguments for '{name}': {error}") from None
        return await tool.invoke(valid)


def _written_in_run() -> dict[str, dict[str, Any]]:
    scope = current_scope()
    return run_state(scope.run, _WRITTEN, lambda specs: {s["name"]: s for s in specs}) if scope else {}


def _summary(spec: GeneratedToolSpec) -> dict[str, Any]:
    return spec.model_dump(include={"name", "description", "parameters"})


def _read(answer: str) -> GeneratedToolSpec:
    answer = re.sub(r"\A\s*<think>.*?</think>", "", answer, flags=re.DOTALL)
    opening = re.search(r'\{\s*"', answer)  # words before it may have braces too
    try:
        data, _ = json.JSONDecoder(strict=False).raw_decode(answer, opening.start() if opening else 0)
        return GeneratedToolSpec.model_validate(data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
