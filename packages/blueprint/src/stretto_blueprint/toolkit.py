"""Builds the entries under `tools:` that stand for a set of tools from another package."""

from __future__ import annotations

import sys
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from stretto_blueprint.errors import Location
from stretto_blueprint.findings import Findings
from stretto_blueprint.imports import component
from stretto_blueprint.schema import BlueprintSpec, ToolSpec
from stretto_protocols import ConfigError, Provider, Tool, database_url


class Toolsets:
    """Makes each entry once, so that agents share its connections and workers."""

    def __init__(self, spec: BlueprintSpec, findings: Findings, stored_name: str, scope: str | None) -> None:
        self.spec, self.findings, self._stored_name, self._scope = spec, findings, stored_name, scope
        self._made: dict[tuple[str, int], list[Tool]] = {}
        self._open: list[Any] = []

    def tools(self, name: str, llm: Provider | None) -> list[Tool]:
        """`llm` is the model of the agent that gets them."""
        entry = self.spec.tools[name]
        key = (name, id(llm) if entry.writer else 0)
        if key not in self._made:
            self._made[key] = []
            with self.findings.blaming(("tools", name, entry.toolkit_kind or "")):
                self._made[key] = [_as_declared(tool, entry) for tool in self._build(name, entry, llm)]
        return self._made[key]

    def only_tool(self, name: str, at: Location) -> Tool | None:
        """For a graph node, which calls one tool."""
        errors = self.findings.errors
        tools = [] if self.spec.tools[name].writer else self.tools(name, None)
        if len(tools) != 1 and self.findings.errors == errors:
            self.findings.add(
                at, f"A node calls one tool, but '{name}' is a set of them. Give it to an agent."
            )
        return tools[0] if len(tools) == 1 else None

    def distinct(self, tools: list[Tool], at: Location) -> list[Tool]:
        named: dict[str, Tool] = {}
        for tool in tools:
            if named.setdefault(tool.spec.name, tool) is not tool:
                self.findings.add(at, f"Two of these entries have a tool '{tool.spec.name}'. Leave one out.")
        return list(named.values())

    def _build(self, name: str, entry: ToolSpec, llm: Provider | None) -> list[Tool]:
        if entry.sandbox:
            self._open.append(sandbox := _make("sandbox", **_given(entry.sandbox)))
            return [sandbox.as_tool(name)]
        if entry.mcp:
            folder = (self.spec.source.folder or Path.cwd()) / (entry.mcp.cwd or "")
            server = _given(entry.mcp) | {"cwd": str(folder)}
            if entry.mcp.command == "python":  # the one on PATH, if there is one, may lack the MCP SDK
                server["command"] = sys.executable
            self._open.append(source := _make("mcp_server", name, **server))
        elif entry.memory:
            make = component("memory_toolset", "context")
            self._open.append(source := make(database_url(), self._scope, **_given(entry.memory)))
        elif entry.discovery:
            self._open.append(source := _make("mcp_discovery", **_given(entry.discovery)))
        elif entry.writer:
            if llm is None:
                return []  # the agent's lack of a model has been reported
            options = _given(entry.writer)
            self._open.append(sandbox := _make("sandbox", **options.pop("sandbox", {})))
            source = _make("tool_writer", llm, sandbox, self._stored_name, **options)
        else:
            assert entry.ui is not None
            source = _make("ui_emitter", **_given(entry.ui))
        if not (tools := list(source.get_all_tools())):
            raise ConfigError("This gives no tools.")
        return tools

    def close(self) -> None:
        while self._open:
            self._open.pop().close()


def _make(kind: str, /, *args: Any, **options: Any) -> Any:
    return component(kind, "toolkit")(*args, **options)


def _given(section: BaseModel) -> dict[str, Any]:
    return section.model_dump(exclude_none=True)


def _as_declared(tool: Tool, entry: ToolSpec) -> Tool:
    """The entry's options hold for each of its tools."""
    tool = copy(tool)
    if entry.description:
        tool.spec = replace(tool.spec, description=f"{entry.description}\n{tool.spec.description}")
    return with_options(tool, entry)


def with_options(tool: Tool, entry: ToolSpec) -> Tool:
    """Changes `tool`. A blueprint can add an approval, never drop one."""
    tool.approval = entry.approval or tool.approval
    tool.idempotent = tool.idempotent if entry.idempotent is None else entry.idempotent
    if entry.read_only is not None or entry.idempotent is False:
        tool.read_only = bool(entry.read_only)  # type: ignore[attr-defined]  # optional in the protocol
        tool.idempotent = tool.idempotent or bool(entry.read_only)
    tool.timeout = entry.timeout_seconds or tool.timeout
    return tool
