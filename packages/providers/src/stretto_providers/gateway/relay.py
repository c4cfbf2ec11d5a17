"""The gateway's two ways of calling an SDK model. Each is a view of the model, and shares its limits."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from stretto_protocols import Message, Model, ModelReply, ModelRequest
from stretto_providers.gateway.apis.base import Api, Reader, Writer
from stretto_providers.gateway.payloads import parse, render
from stretto_providers.sdk_providers import SdkModel
from stretto_providers.wire.common import Assembler, Dialect, Emit, Json, Target
from stretto_providers.wire.errors import decode_error

if TYPE_CHECKING:
    from stretto_providers.lazy import Lazy
    from stretto_providers.transport import Transport

#: The kind of stream chunk that holds frames in the caller's own dialect.
FRAMES = "frames"

_UNKNOWN_CONTEXT = 1_000_000
# An hour's caching costs twice the input rate. The price list has only the rate for five minutes.
_LONG_CACHE_RATE, _LONG_OVER_SHORT = 2.0, 1.6


@lru_cache(maxsize=256)
def _plain_connection(connection: Lazy[Any]) -> tuple[Transport, dict[str, str]] | None:
    """The headers that the SDK would send on every call, or `None` if it has a token to refresh."""
    client, options, _, transport = connection.get()
    if client.custom_auth is not None:
        return None
    layers = (client.auth_headers, client.default_headers, options["headers"])
    merged = {name.lower(): value for layer in layers for name, value in layer.items()}
    return transport, {name: value for name, value in merged.items() if isinstance(value, str)}


class Direct(SdkModel):
    """Posts without the SDK's request builder, which takes longer than all the rest of a short call."""

    def __init__(self, leaf: SdkModel) -> None:
        vars(self).update(vars(leaf), _dialect=leaf._dialect)

    async def _post(self, path: str, content: bytes, stream: bool, headers: Mapping[str, str] = {}) -> Any:
        if self.endpoint.query or (plain := _plain_connection(self._connection)) is None:
            return await super()._post(path, content, stream, headers)
        transport, own = plain
        response = await transport.open("POST", self.endpoint.url + path, {**own, **headers}, content)
        if response.status >= 300:
            text = (await response.aread()).decode("utf-8", "replace")
            try:
                body = parse(text)
            except ValueError:
                body = text
            raise decode_error(body, response.status, response.headers)
        if not stream:
            await response.aread()
        return response


class Relay(Direct):
    """Sends the caller's own body and passes on the upstream's own events, so unknown fields survive."""

    #: The upstream's whole answer, and the message that was read from it.
    answer: tuple[Json, Message] | None = None

    def __init__(
        self,
        leaf: SdkModel,
        api: Api,
        reader: Reader,
        writer: Writer,
        headers: Mapping[str, str],
        bounded: bool,
    ) -> None:
        super().__init__(leaf)
        self._reader, self._bounded, self._native = reader, bounded, api.dialect
        self._headers = {name: headers[name] for name in api.relayed_headers if name in headers}
        for name, value in self.endpoint.headers.items():
            if "beta" in (name := name.lower()) and name in self._headers:
                self._headers[name] += f",{value}"
        self._dialect = Dialect(
            api.dialect.path,
            self.encode,
            api.dialect.decode_reply,
            lambda emit: _Tap(api.dialect.assembler, writer, emit),
        )

    def release(self) -> None:
        """Let go of the request, and of the dialect, which refers back to this."""
        del self._reader, self._dialect
        self.answer = None

    def encode(self, request: ModelRequest, target: Target, stream: bool) -> bytes:
        body = self._reader.for_upstream(target, request.settings.max_tokens, stream, self._bounded)
        return render({**self._own_fields(), **body} if self.settings.given else body)

    def _own_fields(self) -> Json:
        """The fields that the model's own options stand for."""
        blank, own = (
            parse(self._native.encode_request(request, self._target, False))
            for request in (
                ModelRequest(()),
                ModelRequest((), settings=self.settings.updated(max_tokens=None)),
            )
        )
        return {name: value for name, value in own.items() if blank.get(name) != value}

    def _post(self, path: str, content: bytes, stream: bool, headers: Mapping[str, str] = {}) -> Any:
        return super()._post(path, content, stream, self._headers)

    def input_bound(self, request: ModelRequest) -> int:
        """Counted on the body, since that may hold more than the request's messages and tools."""
        reader = self._reader
        tokens = Model.input_bound(self, ModelRequest((), request.tools[:1])) + (
            reader.size or len(render(reader.body))
        )
        tokens += reader.hidden_tokens
        for image in reader.images:
            tokens += self.image_tokens - len(image.url.partition(",")[2])
        if reader.has_documents:
            tokens = max(tokens, self.context_window or _UNKNOWN_CONTEXT)
        return int(tokens * _LONG_OVER_SHORT) if reader.caches_long else tokens

    def _decode(self, body: Json, request: ModelRequest) -> ModelReply:
        reply = super()._decode(body, request)
        self.answer = body, reply.message
        long = ((body.get("usage") or {}).get("cache_creation") or {}).get("ephemeral_1h_input_tokens")
        if long and (price := self.price_for(reply.usage.input_tokens)) and price.cache_write:
            extra = long * (price.input * _LONG_CACHE_RATE - price.cache_write) / 1e6
            reply.usage.cost = price.cost(reply.usage) + extra
        return reply

    async def count_tokens(self) -> Json:
        await self._prepare()
        content = render(self._reader.for_upstream(self._target, None, False, False))
        try:
            async with asyncio.timeout(self.timeout):
                count: Json = parse(
                    (await self._post(f"{self._native.path}/count_tokens", content, False)).content
                )
                return count
        except Exception as error:
            failure = self._explain(error)
        raise failure


class _Tap:
    """An assembler that also passes each event on. Nothing goes before the first content, so that a
    backup can still take over from an upstream that opens its stream and then fails."""

    def __init__(self, assembler: Callable[[Emit], Assembler], writer: Writer, emit: Emit) -> None:
        self._pieces: list[tuple[str, ...]] = []
        pieces = self._pieces
        self._assembler = assembler(lambda *piece: pieces.append(piece))
        self._writer, self._emit = writer, emit
        self._held: list[bytes] = []
        self._flowing = self.done = False

    def feed(self, event: Json) -> None:
        self._held.append(self._writer.relay(event))
        self._assembler.feed(
            event
        )  # it raises at an error, which the gateway then sends without any key in it
        self.done = self._assembler.done
        if self._flowing or self._pieces or self._writer.is_content(event):
            self._flush()

    def _flush(self) -> None:
        self._flowing = True
        self._emit(b"".join(self._held).decode(), FRAMES)
        for piece in self._pieces:  # the step counts these, to price a stream that is abandoned
            self._emit(*piece)
        self._held.clear()
        self._pieces.clear()

    def finish(self) -> Json:
        body = self._assembler.finish()
        self._flush()
        return body
