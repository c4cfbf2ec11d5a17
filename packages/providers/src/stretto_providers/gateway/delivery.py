"""Getting one answer to a client that may be slow, or gone."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from stretto_providers.gateway.errors import GatewayError
from stretto_providers.gateway.limits import GatewayLimits
from stretto_providers.gateway.payloads import parse, render
from stretto_providers.wire.common import Json

if TYPE_CHECKING:
    from starlette.types import Receive, Send

_EVENT_STREAM = {"content-type": "text/event-stream", "cache-control": "no-cache", "x-accel-buffering": "no"}


class ClientLeft(Exception):
    """There is nobody to answer."""


async def read_json(receive: Receive, headers: Mapping[str, str], limits: GatewayLimits) -> Json:
    """The request's body. One that is too large is refused as soon as that is known."""
    if headers.get("content-encoding", "identity") != "identity":
        raise GatewayError("The gateway reads no compressed bodies. Send plain JSON.", 415)
    declared = headers.get("content-length", "")
    _check_size(int(declared) if declared.isdecimal() else 0, limits)
    chunks, size, more = [], 0, True
    try:
        async with asyncio.timeout(limits.client_timeout_seconds):
            while more:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise ClientLeft
                chunks.append(chunk := message.get("body", b""))
                _check_size(size := size + len(chunk), limits)
                more = message.get("more_body", False)
    except TimeoutError:
        late = (
            f"The request did not arrive within client_timeout_seconds ({limits.client_timeout_seconds:g})."
        )
        raise GatewayError(late, 408) from None
    if declared.isdecimal() and size > int(declared):  # budgets go by the declared size
        raise GatewayError("The body is longer than its Content-Length.")
    try:
        body = parse(b"".join(chunks))
    except (ValueError, RecursionError) as error:
        raise GatewayError(f"The body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise GatewayError("The body must be a JSON object.")
    _check_depth(body, limits)
    return body


def _check_depth(body: Json, limits: GatewayLimits) -> None:
    """The parser reads deeper than Python can write."""
    level: list[Any] = [body]
    for _ in range(int(limits.max_json_depth)):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if type(outer) is dict else outer)
            if type(inner) is dict or type(inner) is list
        ]
        if not level:
            return
    raise GatewayError(f"The request is nested deeper than max_json_depth ({limits.max_json_depth}).")


def _check_size(size: int, limits: GatewayLimits) -> None:
    if size > limits.max_body_bytes:
        raise GatewayError(f"The request is larger than max_body_bytes ({limits.max_body_bytes}).", 413)


def _start(status: int, headers: Mapping[str, str]) -> dict[str, Any]:
    pairs = [(name.encode(), value.encode("ascii", "replace")) for name, value in headers.items()]
    return {"type": "http.response.start", "status": status, "headers": pairs}


async def send_json(send: Send, status: int, body: Any, headers: Mapping[str, str]) -> None:
    data = render(body)
    await send(
        _start(status, {**headers, "content-type": "application/json", "content-length": str(len(data))})
    )
    await send({"type": "http.response.body", "body": data})


class Delivery:
    """A stream's headers wait for its first frame, so that an early failure has a true HTTP status."""

    def __init__(self, receive: Receive, send: Send, limits: GatewayLimits) -> None:
        self.headers: dict[str, str] = {}
        self.streaming = False
        self._receive, self._send, self._limits = receive, send, limits
        self._backlog = bytearray()
        self._wakeup: asyncio.Future[None] | None = None
        self._quiet = True
        self._task: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._overflowed = False

    def write(self, frames: bytes) -> None:
        self._quiet = False
        if len(self._backlog) > self._limits.max_backlog_bytes and self._task:
            self._overflowed = self._task.cancel()
            return
        self._backlog += frames
        self._wake()

    def _wake(self, _: object = None) -> None:
        if self._wakeup and not self._wakeup.done():
            self._wakeup.set_result(None)

    def keep_alive(self, ping: Callable[[], bytes]) -> None:
        def tick() -> None:
            if self._quiet:
                self.write(ping())
            self.keep_alive(ping)

        self._quiet = True
        self._timer = asyncio.get_running_loop().call_later(self._limits.keepalive_seconds, tick)

    async def during(self, work: Coroutine[Any, Any, None]) -> None:
        """Do the work, and send what it writes. If the client leaves, the work is cancelled."""
        loop = asyncio.get_running_loop()
        self._task = task = loop.create_task(work)
        left = asyncio.ensure_future(self._receive())  # after the body, only a disconnect can come
        task.add_done_callback(self._wake)
        left.add_done_callback(lambda _: task.cancel())
        try:
            while not task.done():
                if self._backlog:
                    await self._flush(True)
                else:
                    self._wakeup = loop.create_future()
                    await self._wakeup
        finally:
            self._task = None
            left.cancel()
            if self._timer:
                self._timer.cancel()
            if task.cancel():
                await asyncio.wait([task])
        if self._overflowed:
            self._backlog.clear()
            limit = self._limits.max_backlog_bytes
            raise GatewayError(
                f"The client fell more than max_backlog_bytes ({limit}) behind its stream.", 408
            )
        if task.cancelled():
            raise ClientLeft
        task.result()

    @property
    def has_frames(self) -> bool:
        return self.streaming or bool(self._backlog)

    async def end(self, frames: bytes) -> None:
        self._backlog += frames
        with suppress(ClientLeft):
            await self._flush(False)

    async def _flush(self, more: bool) -> None:
        data = bytes(self._backlog)
        self._backlog.clear()
        try:
            async with asyncio.timeout(self._limits.client_timeout_seconds):
                if not self.streaming:
                    self.streaming = True
                    await self._send(_start(200, {**self.headers, **_EVENT_STREAM}))
                await self._send({"type": "http.response.body", "body": data, "more_body": more})
        except OSError:  # a timeout is one too
            raise ClientLeft from None
