"""The tools of MCP servers, as ordinary tools."""

from __future__ import annotations

import asyncio
import atexit
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Literal, Self

from stretto_protocols import ConfigError, did_you_mean, digest, is_async
from stretto_toolkit.host import hosted, submit
from stretto_toolkit.mcp.config import Names, read_config
from stretto_toolkit.mcp.connection import Connection
from stretto_toolkit.tools import TOOL_NAME, Approval, SchemaTool, require_positive

#: All tools, those that are not read-only, these ones, or a function of server, tool and arguments.
ApprovalRule = bool | Literal["writes"] | Iterable[str] | Callable[[str, str, dict[str, Any]], bool]


class MCPTool(SchemaTool):
    """`server` knows it as `remote_name`."""

    read_only = False

    def __init__(
        self, connection: Connection, listed: dict[str, Any], name: str, idempotent: bool, approval: Approval
    ) -> None:
        self.server, self.remote_name = connection.name, listed["name"]

        async def call(arguments: dict[str, Any]) -> str:
            return await hosted(connection.call(listed["name"], arguments, idempotent))

        schema = {"type": "object", "properties": {}, **listed["schema"]}
        super().__init__(name, listed["description"], schema, call, idempotent=idempotent, approval=approval)

    def validate(self, arguments: dict[str, Any], /) -> dict[str, Any]:
        try:
            return super().validate(arguments)
        except ValueError:
            raise
        except Exception:  # a schema that Python cannot apply, such as an ECMAScript pattern; its server can
            return arguments


def tool_name(wanted: str) -> str:
    """A name that model APIs accept. A changed one gets a digest, so that two never become one."""
    if TOOL_NAME.fullmatch(wanted):
        return wanted
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', wanted)[:57]}_{digest(wanted, 3)}"


class MCPServerManager:
    """Connects to the servers of a `{"mcpServers": ...}` document, or of the JSON file at a path.

    Open it with `async with`, `with` or `open()`. Its tools work from any task, loop or thread.
    """

    def __init__(
        self,
        config: Mapping[str, Any] | str | os.PathLike[str],
        *,
        approval: ApprovalRule = False,
        connect_timeout: float = 60,
        max_tools: int = 1_000,
        fill_variables: bool = True,
    ) -> None:
        require_positive(connect_timeout=connect_timeout, max_tools=max_tools)
        if isinstance(approval, Iterable) and not isinstance(approval, str):
            approval = list(approval)  # it is read once for each tool
        is_function = callable(approval) and not is_async(approval)
        if not (isinstance(approval, bool | list) or approval == "writes" or is_function):
            raise ConfigError("approval is True, 'writes', a list of tool names, or a plain function.")
        self.approval, self.max_tools = approval, max_tools
        self._connections = [
            Connection(name, server, connect_timeout)
            for name, server in read_config(config, fill_variables).items()
        ]
        self._tools: list[MCPTool] | None = None

    def get_all_tools(self) -> list[MCPTool]:
        if self._tools is None:
            raise ConfigError("The manager is not open. Use it inside `async with`, or call open() first.")
        return list(self._tools)

    def get_tools(self, server: str) -> list[MCPTool]:
        names = [connection.name for connection in self._connections]
        if server not in names:
            raise ConfigError(f"There is no MCP server '{server}'. {did_you_mean(server, names)}")
        return [tool for tool in self.get_all_tools() if tool.server == server]

    async def _open(self) -> None:
        atexit.register(self.close)
        for connection in self._connections:
            connection.closed = False
        try:
            listings = await asyncio.gather(*(each.list_tools(self.max_tools) for each in self._connections))
            self._tools = self._make_tools(dict(zip(self._connections, listings, strict=True)))
        except BaseException:
            await self._close()
            raise

    def _make_tools(self, listings: dict[Connection, list[dict[str, Any]]]) -> list[MCPTool]:
        _require_matches("approval", self.approval, [t for listing in listings.values() for t in listing])
        offered = []
        for connection, listing in listings.items():
            config = connection.config
            for key in ("allow", "approval", "idempotent", "read_only"):
                _require_matches(f"'{key}' of '{connection.name}'", getattr(config, key), listing)
            allowed = None if config.allow is None else Names(config.allow)
            offered += [(connection, tool) for tool in listing if allowed is None or tool["name"] in allowed]
        uses = Counter(tool["name"] for _, tool in offered)
        tools = []
        for connection, tool in offered:
            name, config = tool["name"], connection.config
            if config.read_only is not None:
                tool = {**tool, "read_only": name in Names(config.read_only)}
            hinted = tool["read_only"] or tool["idempotent"]
            idempotent = hinted if config.idempotent is None else name in Names(config.idempotent)
            server = connection.name
            approval = _approval(config.approval, server, tool) or _approval(self.approval, server, tool)
            shown = tool_name(name if uses[name] == 1 else f"{server}_{name}")
            made = MCPTool(connection, tool, shown, idempotent, approval)
            made.read_only = tool["read_only"] and idempotent
            tools.append(made)
        return tools

    async def _close(self) -> None:
        atexit.unregister(self.close)
        self._tools = None
        await asyncio.gather(*(connection.close() for connection in self._connections))

    def open(self) -> Self:
        """Connect, blocking until every server has listed its tools."""
        submit(self._open()).result()
        return self

    def close(self) -> None:
        submit(self._close()).result()

    async def aclose(self) -> None:
        await asyncio.shield(hosted(self._close()))

    async def __aenter__(self) -> Self:
        await hosted(self._open())
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()

    def __enter__(self) -> Self:
        return self.open()

    def __exit__(self, *error: object) -> None:
        self.close()


def _approval(rule: ApprovalRule, server: str, tool: dict[str, Any]) -> Approval:
    if isinstance(rule, bool):
        return rule
    if callable(rule):
        return partial(rule, server, tool["name"])
    return not tool["read_only"] if rule == "writes" else tool["name"] in Names(rule)


def _require_matches(what: str, rule: Any, tools: list[dict[str, Any]]) -> None:
    """A misspelt approval rule would otherwise leave its tool unguarded."""
    if isinstance(rule, list):
        names = [tool["name"] for tool in tools]
        for pattern in Names(rule).unmatched(names):
            raise ConfigError(f"In {what}, '{pattern}' matches no tool. {did_you_mean(pattern, names)}")
