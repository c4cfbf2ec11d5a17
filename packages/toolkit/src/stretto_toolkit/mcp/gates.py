"""Which discovered servers may be contacted, and which of their tools may be used."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from stretto_toolkit.mcp.config import Names


@dataclass(frozen=True, slots=True)
class DiscoveredServer:
    """A server as a registry or a host describes it. `source` is the address that you named."""

    name: str
    description: str
    url: str
    transport: str
    source: str


class PermissionGate:
    """Denies everything. Subclass it for rules of your own, which must give the same answer each time."""

    def allows_server(self, server: DiscoveredServer) -> bool:
        return False

    def allows_tool(self, server: DiscoveredServer, tool: str) -> bool:
        return False


class DenyAll(PermissionGate):
    pass


class AllowAll(PermissionGate):
    def allows_server(self, server: DiscoveredServer) -> bool:
        return True

    def allows_tool(self, server: DiscoveredServer, tool: str) -> bool:
        return True


class AllowList(PermissionGate):
    """Regular expressions, each for a whole name. Without `servers`, a tool may come from any server."""

    def __init__(self, tools: Iterable[str], *, servers: Iterable[str] | None = None) -> None:
        self._tools, self._servers = Names(tools), None if servers is None else Names(servers)

    def allows_server(self, server: DiscoveredServer) -> bool:
        return bool(self._tools.patterns) and (self._servers is None or server.name in self._servers)

    def allows_tool(self, server: DiscoveredServer, tool: str) -> bool:
        return tool in self._tools
