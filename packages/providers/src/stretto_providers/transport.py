"""The HTTP client under the SDKs: aiohttp, with one pool of connections for each event loop.

The SDKs' own aiohttp client is tied to the first loop that uses it and caps its connections. It also
reports a dropped connection as a failure to connect, which hides that the call may have been billed.
"""

from __future__ import annotations

import asyncio
import atexit
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2

_CONNECT_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10)

# Connections are pooled by context, so every provider has to use the same one.
_tls_context = cache(httpx2.create_ssl_context)

_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, AsyncGenerator[None, None]]] = {}


async def _close_with_loop(loop: asyncio.AbstractEventLoop) -> AsyncGenerator[None, None]:
    """A loop has no shutdown hook, but `asyncio.run` does close every generator that is still open."""
    try:
        yield
    finally:
        if entry := _sessions.pop(loop, None):
            await entry[0].close()


async def _session() -> aiohttp.ClientSession:
    loop = asyncio.get_running_loop()
    if entry := _sessions.get(loop):
        return entry[0]
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar(), timeout=_CONNECT_TIMEOUT
    )
    _sessions[loop] = session, (closer := _close_with_loop(loop))
    await anext(closer)
    for other, (_, closer) in list(_sessions.items()):
        if other.is_closed():
            await closer.aclose()
    return session


@atexit.register
def _close_sessions() -> None:
    """Close the pools of loops that were never shut down, such as one in a daemon thread."""
    for loop, (session, closer) in list(_sessions.items()):
        with suppress(RuntimeError, TimeoutError):
            if loop.is_running():
                asyncio.run_coroutine_threadsafe(session.close(), loop).result(1)
            elif loop.is_closed():
                asyncio.new_event_loop().run_until_complete(closer.aclose())
            else:
                loop.run_until_complete(closer.aclose())


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse, max_bytes: int) -> None:
        self._response, self._max_bytes = response, max_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        try:
            while chunk := await self._response.content.readany():
                if (size := size + len(chunk)) > self._max_bytes:
                    raise httpx2.ReadError(f"the reply is larger than max_reply_bytes ({self._max_bytes})")
                yield chunk
        except (aiohttp.ClientError, OSError) as error:
            raise httpx2.ReadError("the connection broke during the reply") from error
        finally:
            self._response.release()

    async def aclose(self) -> None:
        # This closes the connection of an unfinished reply, which tells the server to stop.
        self._response.release()


class PlainResponse:
    """As much of an httpx response as reading a reply needs."""

    content = b""

    def __init__(self, response: aiohttp.ClientResponse, max_bytes: int) -> None:
        self.status, self.headers, self.raw_headers = response.status, response.headers, response.raw_headers
        self.stream = _Body(response, max_bytes)

    async def aread(self) -> bytes:
        self.content = b"".join([chunk async for chunk in self.stream])
        return self.content

    async def aclose(self) -> None:
        await self.stream.aclose()


class Transport(httpx2.AsyncBaseTransport):
    def __init__(self, url: str, max_bytes: int) -> None:
        parts, proxies = urlsplit(url), getproxies()
        self._proxy = None if proxy_bypass(parts.netloc) else proxies.get(parts.scheme) or proxies.get("all")
        self._tls = _tls_context() if parts.scheme == "https" else True
        self._max_bytes = max_bytes

    async def open(self, method: str, url: Any, headers: Any, content: bytes) -> PlainResponse:
        session = await _session()
        try:
            response = await session.request(
                method,
                url,
                headers=headers,
                data=content or None,
                allow_redirects=False,
                proxy=self._proxy,
                ssl=self._tls,
            )
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise httpx2.ConnectError(getattr(error, "strerror", None) or "no answer") from error
        except (aiohttp.ClientError, OSError) as error:
            raise httpx2.ReadError("the connection broke before the reply") from error
        return PlainResponse(response, self._max_bytes)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        reply = await self.open(
            request.method, str(request.url), request.headers.multi_items(), request.content
        )
        # aiohttp has decompressed the body already.
        headers = [pair for pair in reply.raw_headers if pair[0].lower() != b"content-encoding"]
        return httpx2.Response(reply.status, headers=headers, stream=reply.stream, request=request)


class PooledClient(httpx2.AsyncClient):
    def __init__(self, url: str, max_bytes: int) -> None:
        self.pool = Transport(url, max_bytes)
        super().__init__(transport=self.pool)

    def build_request(self, method: str, url: httpx2.URL | str, **parts: Any) -> httpx2.Request:
        # The SDK's request is complete; merging this client's empty defaults into it would only cost time.
        content = parts.get("content")
        return httpx2.Request(
            method, url, params=parts.get("params"), headers=parts["headers"], content=content
        )

    async def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        if options.get("auth"):  # the SDK fetches and refreshes a token
            return await super().send(request, stream=stream, **options)
        # With a plain key, httpx's layers for cookies, redirects and logins would only cost time.
        response = await self.pool.handle_async_request(request)
        if not stream:
            await response.aread()
        return response
