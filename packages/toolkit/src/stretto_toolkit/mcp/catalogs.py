"""Reads registries and server cards. What they say is untrusted."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin, urlsplit

from stretto_toolkit.mcp.gates import DiscoveredServer

MAX_DOCUMENT_BYTES = 5_000_000
_TRANSPORTS = {"streamable-http": "http", "http": "http", "sse": "sse"}
_DOMAIN = re.compile(r"\.[a-z][a-z0-9-]+$")
#: The endings that are reserved for private networks, or in common use on them.
_PRIVATE = re.compile(r"\.(localhost|localdomain|local|internal|intranet|private|corp|home|lan|svc|arpa)$")


async def search_registry(registry: str, query: str, limit: int, timeout: float) -> list[DiscoveredServer]:
    """Through the MCP registry API, version 0.1, whose search is for a part of a server's name."""
    words = re.findall(r"[\w./-]{3,}", query)[:5] or [query]
    pages = [
        _get(f"{registry}/v0.1/servers", {"search": word, "version": "latest", "limit": limit}, timeout)
        for word in words
    ]
    found = []
    for page in await asyncio.gather(*pages):
        for entry in page["servers"]:
            # Anyone can publish an entry, so a malformed one must not cost the others.
            with suppress(AttributeError, TypeError, ValueError):
                status = (entry.get("_meta") or {}).get("io.modelcontextprotocol.registry/official", {})
                if status.get("status") != "deleted":
                    servers = _servers(entry.get("server", entry), registry)
                    found += [each for each in servers if _may_point_at(registry, each.url)][:1]
    return found


async def read_card(host: str, timeout: float) -> list[DiscoveredServer]:
    """A host speaks only for itself, so an address elsewhere is left out."""
    servers = _servers(await _get(f"{host}/.well-known/mcp.json", None, timeout), host)
    return [each for each in servers if urlsplit(each.url)[:2] == urlsplit(host)[:2]][:1]


def _servers(card: dict[str, Any], source: str) -> Iterator[DiscoveredServer]:
    """Only remote servers: a package would have to be installed and run here."""
    name = card.get("name") or card.get("serverInfo", {}).get("name") or urlsplit(source).netloc
    # Drafts of the server card have named the same thing in three ways.
    for remote in card.get("remotes") or card.get("transports") or [card.get("transport") or {}]:
        address, kind = remote.get("url") or remote.get("endpoint"), _TRANSPORTS.get(remote.get("type"))
        if kind and isinstance(address, str) and "{" not in address:
            description = str(card.get("description") or "")[:1000]
            yield DiscoveredServer(str(name)[:200], description, urljoin(f"{source}/", address), kind, source)


def _may_point_at(registry: str, url: str) -> bool:
    """A registry may name its own host, or one that proves its name by TLS; never a private address."""
    target, own = urlsplit(url), urlsplit(registry)
    if target.hostname == own.hostname:
        return target.scheme in ("https", own.scheme)
    # No IP address at all: a private one has too many spellings, some of them inside public ranges.
    host = (target.hostname or "").rstrip(".")
    return target.scheme == "https" and bool(_DOMAIN.search(host)) and not _PRIVATE.search(host)


async def _get(url: str, query: dict[str, Any] | None, timeout: float) -> Any:
    import httpx2

    body = bytearray()
    async with (
        asyncio.timeout(timeout),
        httpx2.AsyncClient(timeout=None, headers={"accept-encoding": "identity"}) as client,
        client.stream("GET", url, params=query) as response,
    ):
        if response.status_code != 200:
            raise ValueError(f"it answered with status {response.status_code}")
        async for piece in response.aiter_raw():
            body += piece
            if len(body) > MAX_DOCUMENT_BYTES:
                raise ValueError(f"its answer is over {MAX_DOCUMENT_BYTES} bytes")
    return json.loads(body)
