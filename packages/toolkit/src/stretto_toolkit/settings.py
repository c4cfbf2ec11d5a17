"""Factories that take plain data, for blueprints. Each result has `get_all_tools()`."""

from __future__ import annotations

from typing import Any

import stretto_toolkit as toolkit
from stretto_protocols import ConfigError, Provider, stretto_home

_TIERS = {"monty": "Sandbox", "bubblewrap": "BubblewrapSandbox", "container": "ContainerSandbox"}


def mcp_server(name: str, *, timeout_seconds: float = 300, **server: Any) -> toolkit.MCPServerManager:
    """An open manager for one server. Its variables are filled in already."""
    config = {"mcpServers": {name: {**server, "timeout": timeout_seconds}}}
    try:
        return toolkit.MCPServerManager(config, fill_variables=False).open()
    except toolkit.MCPConnectionError as error:
        raise ConfigError(str(error)) from None


def mcp_discovery(
    *, allow: list[str], servers: list[str] | None = None, **sources: Any
) -> toolkit.MCPDiscovery:
    return toolkit.MCPDiscovery(gate=toolkit.AllowList(allow, servers=servers), **sources)


def sandbox(*, tier: str = "monty", timeout_seconds: float = 5, **options: Any) -> toolkit.BaseSandbox:
    made: toolkit.BaseSandbox = getattr(toolkit, _TIERS[tier])(timeout=timeout_seconds, **options)
    return made


def tool_writer(
    llm: Provider,
    runs_in: toolkit.BaseSandbox,
    blueprint: str,
    *,
    keep: bool = False,
    promote_after: int = 3,
    **options: Any,
) -> toolkit.ToolWriter:
    """Kept tools lie under `STRETTO_HOME`, in one file for each blueprint's name."""
    from urllib.parse import quote

    path = stretto_home() / "tools" / f"{quote(blueprint, '')}.db"
    store = toolkit.ToolStore(path, promote_after=promote_after) if keep else None
    return toolkit.ToolWriter(llm, runs_in, store, **options)
