"""One server's connection, opened again when it is lost. Its coroutines run in the host thread."""

from __future__ import annotations

import asyncio
import logging
import sys
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any

from stretto_protocols import StepTimeoutError, StrettoError, ToolError, describe, scrub
from stretto_toolkit.mcp.config import ServerConfig

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult

logger = logging.getLogger("stretto")


class MCPConnectionError(StrettoError):
    """A server could not be started or reached. No tool call was sent."""

    code = "mcp_connection"


class MCPInterruptedError(StepTimeoutError):
    """A call was sent and no answer came, so it may have taken effect."""

    code = "mcp_interrupted"


class _Session:
    """The SDK's client must be left by the task that entered it, so a task of its own holds it open."""

    def __init__(self, config: ServerConfig) -> None:
        self.ready: asyncio.Future[Client | Exception] = asyncio.get_running_loop().create_future()
        self.stop = asyncio.Event()
        self.task = asyncio.create_task(self._hold(config))

    async def _hold(self, config: ServerConfig) -> None:
        problem: Exception = ConnectionError("it was closed while it started")
        try:
            async with AsyncExitStack() as stack:
                self.ready.set_result(await _connect(config, stack))
                await self.stop.wait()
        except Exception as error:
            problem = error
            logger.debug("An MCP connection ended: %s", _reason(error))
        finally:
            if not self.ready.done():
                self.ready.set_result(problem)

    async def close(self) -> None:
        if not self.stop.is_set():
            self.stop.set()
            if not self.ready.done():
                self.task.cancel()
        await asyncio.wait([self.task])


async def _connect(config: ServerConfig, stack: AsyncExitStack) -> Client:
    import httpx2
    from mcp import Client, StdioServerParameters
    from mcp.client.sse import sse_client
    from mcp.client.stdio import stdio_client
    from mcp.client.streamable_http import streamable_http_client

    transport: Any
    if config.command:
        process = StdioServerParameters(
            command=config.command, args=config.args, env=config.env, cwd=config.cwd
        )
        transport = stdio_client(process, sys.__stderr__ or sys.stderr)  # a notebook's stderr is no real file
    elif config.is_sse:
        transport = sse_client(config.url, config.headers, sse_read_timeout=max(config.timeout, 300))
    else:
        http = httpx2.AsyncClient(headers=config.headers, timeout=httpx2.Timeout(30, read=None))
        transport = streamable_http_client(config.url, http_client=await stack.enter_async_context(http))
    # A result that misses its schema is still the result of a call that took effect.
    return await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))


class Connection:
    def __init__(self, name: str, config: ServerConfig, connect_timeout: float) -> None:
        self.name, self.config, self.connect_timeout = name, config, connect_timeout
        self.closed = False
        self._session: _Session | None = None
        self._closing: set[asyncio.Task[None]] = set()

    async def _open(self) -> tuple[_Session, Client]:
        if self.closed:
            raise MCPConnectionError(
                f"The MCP server '{self.name}' was closed. Use its tools while it is open."
            )
        if self._session is None or self._session.task.done():
            self._session = _Session(self.config)
        session = self._session
        await asyncio.wait([session.ready], timeout=self.connect_timeout)
        client = session.ready.result() if session.ready.done() else self._no_answer()
        if isinstance(client, Exception):
            self._drop(session)
            raise self._unreachable(client)
        return session, client

    def _no_answer(self) -> Exception:
        return TimeoutError(f"no answer within connect_timeout={self.connect_timeout:g} s")

    def _unreachable(self, error: BaseException) -> MCPConnectionError:
        reason = _reason(error).replace(self.config.url or "\0", "its address")  # which may hold a key
        if self.config.command and reason == "Connection closed":
            reason = (
                f"its command, {self.config.command}, ended. Anything that it said about why is on stderr."
            )
        return MCPConnectionError(f"Cannot reach the MCP server '{self.name}': {reason}")

    def _drop(self, session: _Session) -> None:
        if self._session is session:
            self._session = None
            self._closing.add(task := asyncio.create_task(session.close()))
            task.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        self.closed = True
        await self.release()

    async def release(self) -> None:
        """Disconnect until the next call."""
        if self._session:
            self._drop(self._session)
        if self._closing:
            await asyncio.wait(self._closing)

    async def list_tools(self, most: int) -> list[dict[str, Any]]:
        """The server's tools as plain data, which a journal can hold."""
        _, client = await self._verified()
        tools, cursor = [], None
        try:
            async with asyncio.timeout(self.connect_timeout):
                while client.server_capabilities.tools is not None:
                    page = await client.list_tools(cursor=cursor)
                    tools += page.tools
                    if len(tools) > most:
                        raise ValueError(f"it lists more than max_tools={most} tools")
                    if not (cursor := page.next_cursor):
                        break
        except Exception as error:
            raise self._unreachable(self._no_answer() if type(error) is TimeoutError else error) from None
        return [
            {
                "name": tool.name,
                "description": tool.description or "",
                "schema": tool.input_schema,
                "read_only": bool(tool.annotations and tool.annotations.read_only_hint),
                "idempotent": bool(tool.annotations and tool.annotations.idempotent_hint),
            }
            for tool in tools
        ]

    async def _verified(self) -> tuple[_Session, Client]:
        """A connection that works now. On a stale one, a failed call could not be told from a lost answer."""
        is_new = self._session is None
        session, client = await self._open()
        if is_new:
            return session, client
        try:
            async with asyncio.timeout(self.connect_timeout):
                version = client.protocol_version
                await (
                    client.session.send_ping() if version < "2026" else client.session.send_discover(version)
                )
        except TimeoutError:
            pass  # it is busy with other calls, which dropping it would cut short
        except Exception as error:
            if not _is_refusal(error):
                self._drop(session)
                return await self._open()
        return session, client

    async def call(self, tool: str, arguments: dict[str, Any], idempotent: bool) -> str:
        for is_last in (not idempotent, True):
            session, client = await (self._verified() if is_last else self._open())
            try:
                async with asyncio.timeout(self.config.timeout):
                    result = await client.call_tool(tool, arguments)
            except TimeoutError:
                problem = f"did not answer within timeout={self.config.timeout:g} s"
                break
            except Exception as error:
                if _is_refusal(error):
                    raise ToolError(f"'{tool}' failed: {_reason(error)}") from None
                problem = "was cut off before it answered"
                if session.task.done():
                    self._drop(session)
                if is_last:
                    break
            else:
                if result.is_error:
                    raise ToolError(_text(result) or f"'{tool}' failed.")
                return _text(result)
        raise MCPInterruptedError(f"'{tool}' on the MCP server '{self.name}' {problem}.")


def _is_refusal(error: Exception) -> bool:
    """Whether the server itself answered with an error. The SDK's subclasses are faults of the connection."""
    from mcp.shared.exceptions import MCPError, UrlElicitationRequiredError

    return type(error) in (MCPError, UrlElicitationRequiredError) and not _is_from_transport(error)


def _is_from_transport(error: Exception) -> bool:
    # The SDK reports a bare HTTP error, such as a proxy's 504, with this text.
    return str(error).startswith("Server returned an error response")


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return scrub(str(error) or type(error).__name__)[:1000]


def _text(result: CallToolResult) -> str:
    pieces = []
    for block in result.content:
        source: Any = getattr(block, "resource", block)
        if hasattr(source, "text"):
            pieces.append(source.text)
        else:
            details = [getattr(source, key, None) for key in ("mime_type", "uri")]
            pieces.append(f"[{' '.join([block.type, *(str(each) for each in details if each)])}: not shown]")
    if result.structured_content is not None and not any(block.type == "text" for block in result.content):
        pieces.append(describe(result.structured_content))
    return "\n".join(pieces)
