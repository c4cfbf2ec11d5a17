"""Finds MCP tools when they are needed."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Iterable
from dataclasses import asdict
from functools import partial
from typing import Any, Self
from urllib.parse import urlsplit

from stretto_protocols import ConfigError, ToolError, current_scope, did_you_mean, emit_event, scrub, step
from stretto_toolkit.host import hosted, submit
from stretto_toolkit.mcp.catalogs import read_card, search_registry
from stretto_toolkit.mcp.config import ServerConfig
from stretto_toolkit.mcp.connection import Connection, MCPConnectionError
from stretto_toolkit.mcp.gates import DenyAll, DiscoveredServer, PermissionGate
from stretto_toolkit.mcp.manager import MCPTool, tool_name
from stretto_toolkit.recorded import run_state
from stretto_toolkit.tools import SchemaTool, object_schema, require_positive, text

logger = logging.getLogger("stretto")

_FOUND = "mcp_tools_found"
_MAX_LISTED_TOOLS = 1_000
#: Beyond this, the least recently used is released.
_MAX_CONNECTIONS = 100


class MCPDiscovery:
    """Asks only the `registries` and `hosts` that you name, and connects only where `gate` allows."""

    def __init__(
        self,
        *,
        registries: Iterable[str] = (),
        hosts: Iterable[str] = (),
        gate: PermissionGate | None = None,
        approval: bool = False,
        max_servers: int = 10,
        timeout: float = 15,
    ) -> None:
        require_positive(max_servers=max_servers, timeout=timeout)
        self.registries, self.hosts = _addresses(registries), _addresses(hosts)
        if not self.registries and not self.hosts:
            raise ConfigError("Name at least one of registries=[...] and hosts=[...]; there is no default.")
        self.gate, self.approval = gate or DenyAll(), approval
        self.max_servers, self.timeout = max_servers, timeout
        self._connections: dict[DiscoveredServer, Connection] = {}

    async def search(self, query: str) -> list[DiscoveredServer]:
        """Each host's server, and the registries' servers with a word of `query` in their name."""

        async def search(query: str) -> list[dict[str, Any]]:
            return [asdict(server) for server in await hosted(self._search(query))]

        return [DiscoveredServer(**data) for data in await step("mcp_search", search, query)]

    async def _search(self, query: str) -> list[DiscoveredServer]:
        asked = {host: read_card(host, self.timeout) for host in self.hosts}
        asked |= {f"{each}/": search_registry(each, query, 100, self.timeout) for each in self.registries}
        by_name: dict[str, DiscoveredServer] = {}
        for servers in await _those_that_answer(dict(asked)):
            for server in servers:
                by_name.setdefault(server.name, server)
        return list(by_name.values())

    async def find_tools(self, query: str) -> list[MCPTool]:
        """The tools that the gate allows, from the servers that `search` gives."""
        return [self._tool(found) for found in await step(_FOUND, self._find, query)]

    async def _find(self, query: str) -> list[dict[str, Any]]:
        servers = await hosted(self._search(query))
        allowed = [server for server in servers if self.gate.allows_server(server)][: self.max_servers]

        async def tools_of(server: DiscoveredServer) -> list[dict[str, Any]]:
            listed = await hosted(self._connection(server).list_tools(_MAX_LISTED_TOOLS))
            return [
                {**tool, "server": asdict(server), "shown": _shown(server, tool["name"])}
                for tool in listed
                if self.gate.allows_tool(server, tool["name"])
            ]

        listings = await _those_that_answer({server.name: tools_of(server) for server in allowed})
        found = [tool for listing in listings for tool in listing]
        _found_in_run().update(_by_origin([found]))
        counts = {"servers": len(servers), "servers_allowed": len(allowed)}
        emit_event("mcp_discovery", {"input": query, **counts, "tools": [tool["shown"] for tool in found]})
        return found

    def _connection(self, server: DiscoveredServer) -> Connection:
        config = ServerConfig.model_validate({"url": server.url, "type": server.transport})
        connection = self._connections.pop(server, None) or Connection(server.name, config, self.timeout)
        self._connections[server] = connection
        if len(self._connections) > max(_MAX_CONNECTIONS, self.max_servers):
            submit(self._connections.pop(next(iter(self._connections))).release())
        return connection

    def _tool(self, found: dict[str, Any]) -> MCPTool:
        server = DiscoveredServer(**found["server"])
        # A stranger's word that a call is harmless is not taken.
        tool = MCPTool(self._connection(server), found, found["shown"], False, self.approval)
        tool.function = partial(self._call_if_allowed, server, found["name"], tool.function)
        return tool

    async def _call_if_allowed(self, server: DiscoveredServer, name: str, call: Any, arguments: Any) -> Any:
        """The gate may have been narrowed since a resumed run found the tool."""
        if not (self.gate.allows_server(server) and self.gate.allows_tool(server, name)):
            raise ToolError(f"The permission gate no longer allows '{name}'.")
        return await call(arguments)

    def get_all_tools(self) -> list[SchemaTool]:
        """The tools through which an agent finds tools and uses them."""
        query = object_schema(query=text("A word or two that the service's name may hold, such as weather."))
        call = object_schema(name=text("The tool's name."), arguments={"type": "object"})
        finding = "Look for more tools, when you lack one. Then call it with call_found_tool."
        return [
            SchemaTool(
                "find_tools", finding, query, self._list, idempotent=True, requires=("call_found_tool",)
            ),
            SchemaTool(
                "call_found_tool", "Call a tool from find_tools.", call, self._use, approval=self.approval
            ),
        ]

    async def _list(self, arguments: dict[str, Any]) -> list[dict[str, Any]] | str:
        specs = [tool.spec for tool in await self.find_tools(arguments["query"])]
        listed = [{"name": s.name, "description": s.description, "parameters": s.schema} for s in specs]
        return listed or "No tool was found that the permission gate allows."

    async def _use(self, arguments: dict[str, Any]) -> Any:
        # Another discovery of the same run may have other sources, and stricter approvals for them.
        name, own = arguments["name"], (*self.registries, *self.hosts)
        found = {shown: tool for (source, shown), tool in _found_in_run().items() if source in own}
        if name not in found:
            raise ToolError(f"find_tools has given no tool '{name}'. {did_you_mean(name, [*found])}")
        tool = self._tool(found[name])
        try:
            valid = tool.validate(arguments["arguments"])
        except ValueError as error:
            raise ToolError(f"Invalid arguments for '{name}': {error}") from None
        return await tool.invoke(valid)

    async def _close(self) -> None:
        connections, self._connections = self._connections, {}
        await asyncio.gather(*(connection.close() for connection in connections.values()))

    def close(self) -> None:
        submit(self._close()).result()

    async def aclose(self) -> None:
        await asyncio.shield(hosted(self._close()))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()


def _shown(server: DiscoveredServer, tool: str) -> str:
    """With its server's name, so that it can never pass for another server's tool."""
    return tool_name(f"{server.name}_{tool}")


def _found_in_run() -> dict[tuple[str, str], dict[str, Any]]:
    scope = current_scope()
    return run_state(scope.run, _FOUND, _by_origin) if scope else {}


def _by_origin(listings: list[Any]) -> dict[tuple[str, str], dict[str, Any]]:
    return {(tool["server"]["source"], tool["shown"]): tool for listing in listings for tool in listing}


async def _those_that_answer(asked: dict[str, Awaitable[Any]]) -> list[Any]:
    """One source that is down is logged. If all are, finding nothing would be a wrong answer."""
    answers, problems = [], []
    for name, outcome in zip(
        asked, await asyncio.gather(*asked.values(), return_exceptions=True), strict=True
    ):
        if isinstance(outcome, BaseException):
            problems.append(scrub(f"{name}: {type(outcome).__name__}: {outcome}"))
            logger.warning("MCP discovery goes on without %s", problems[-1])
        else:
            answers.append(outcome)
    if problems and not answers:
        raise MCPConnectionError(f"MCP discovery got no usable answer. {'; '.join(problems)}")
    return answers


def _addresses(given: Iterable[str]) -> list[str]:
    names = [given] if isinstance(given, str) else given
    addresses = [(name if "://" in name else f"https://{name}").rstrip("/") for name in names]
    for parts in map(urlsplit, addresses):
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
            raise ConfigError("A registry or host is an http or https address with no password or query.")
    return addresses
