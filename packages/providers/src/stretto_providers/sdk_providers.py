"""Models reached through the official OpenAI and Anthropic SDKs.

The SDK supplies the address, credentials and version headers. Bodies are written and read by `wire`,
through the SDK's documented `post`, because its typed methods redo the whole history on every call.
"""

from __future__ import annotations

import asyncio
import importlib
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, Unpack

from stretto_protocols import (
    ConfigError,
    ModelReply,
    ModelRequest,
    ProviderError,
    ProviderUnavailableError,
    install_hint,
)
from stretto_providers.endpoints import ANTHROPIC, OPENAI, Vendor
from stretto_providers.lazy import Lazy
from stretto_providers.options import ModelOptions
from stretto_providers.remote import RemoteModel, unreachable
from stretto_providers.wire import anthropic, chat, responses
from stretto_providers.wire.common import Dialect, Emit, Json
from stretto_providers.wire.errors import decode_error
from stretto_providers.wire.sse import EventDecoder

if TYPE_CHECKING:
    import httpx2

    from stretto_providers.transport import Transport

_RESPONSES_ONLY = re.compile(
    r"(gpt-(?!oss)|o\d).*(-pro|codex|deep-research|cyber|daybreak|rosalind|-law|healthcare)|codex|computer-use"
)
# From GPT-5.4 on, OpenAI's Chat Completions refuses tools together with reasoning.
_BETTER_ON_RESPONSES = re.compile(r"gpt-(5\.([4-9]|\d\d)|[6-9])")
# An answer this long can outlast an idle connection, so it is fetched as a stream.
_LONG_ANSWER = 21_000

# What Anthropic, vLLM, OpenRouter, Groq and llama.cpp call the context window in their lists of models.
_CONTEXT_NAMES = ("max_input_tokens", "max_model_len", "context_length", "context_window", "n_ctx")

_BLANK = b" \t\r\n\xef\xbb\xbf"  # with a byte order mark
_parse = json.JSONDecoder().raw_decode


def import_sdk(extra: str, *modules: str) -> ModuleType:
    try:
        for name in modules:
            importlib.import_module(name)
        return importlib.import_module(extra)
    except ImportError as error:
        raise ConfigError(f"This model needs {error.name}. {install_hint('providers', extra)}") from None


class _Connection(NamedTuple):
    client: Any
    options: Json
    response_type: type[httpx2.Response]
    transport: Transport


class SdkModel(RemoteModel):
    _dialect: Dialect
    _models_path: str

    def __init__(self, model: str, vendor: Vendor, **options: Unpack[ModelOptions]) -> None:
        super().__init__(model, vendor, **options)
        self._connection = Lazy(self._connect)

    def _connect(self) -> _Connection:
        raise NotImplementedError

    def _speaks(self, dialect: Dialect, request: ModelRequest) -> bool:
        """Whether the server is known to take this request in that dialect."""
        return dialect is self._dialect

    def _open(self, sdk: ModuleType, client_type: Any, key: str | None, **arguments: Any) -> _Connection:
        import httpx2

        from stretto_providers.transport import PooledClient

        endpoint = self.endpoint
        http = PooledClient(endpoint.url, self.max_reply_bytes)
        client = client_type(
            api_key=key,
            base_url=endpoint.url,
            max_retries=0,
            timeout=self.timeout,
            default_headers=endpoint.headers,
            default_query=endpoint.query,
            http_client=http,
            **arguments,
        )
        # The SDKs want a key even for a server that needs none; the placeholder is never sent.
        keyless = key and not endpoint.key and "authorization" not in map(str.lower, endpoint.headers)
        return _Connection(
            client, {"headers": {"Authorization": sdk.omit} if keyless else {}}, httpx2.Response, http.pool
        )

    def _missing_key(self) -> ConfigError:
        variable = self.endpoint.vendor.key_variables[0]
        return ConfigError(
            f"{self.model_id} needs a key. Set {variable}; or, for a server of your own, give its base URL."
        )

    async def _prepare(self) -> None:
        await self._connection.load()

    async def _exchange(self, request: ModelRequest, emit: Emit | None, alive: Callable[[], None]) -> Json:
        dialect = self._dialect
        if (
            emit is None
            and dialect is anthropic.ANTHROPIC
            and (request.settings.max_tokens or 0) > _LONG_ANSWER
        ):
            emit = _ignore
        try:
            content = dialect.encode_request(request, self._target, emit is not None)
        except TypeError as error:
            raise ConfigError(f"The request to {self.model_id} cannot be written as JSON: {error}.") from None
        response = await self._post(dialect.path, content, emit is not None)
        if emit is None:
            return _object(response.content)
        try:
            return await self._read_stream(response, emit, alive)
        finally:
            await response.aclose()

    async def _post(self, path: str, content: bytes, stream: bool, headers: Mapping[str, str] = {}) -> Any:
        """The successful response, with its body read unless it is a `stream`."""
        client, options, response_type, _ = self._connection.get()
        if headers:
            options = {**options, "headers": {**options["headers"], **headers}}
        url = self.endpoint.url + path  # the SDK joins a relative path slowly
        return await client.post(url, content=content, cast_to=response_type, options=options, stream=stream)

    async def _read_stream(self, response: httpx2.Response, emit: Emit, alive: Callable[[], None]) -> Json:
        decoder, assembler = EventDecoder(), self._dialect.assembler(emit)

        def feed(events: list[str]) -> None:
            for data in events:
                # Where a server leaves out the blank line between events, one holds several.
                at = 0
                while at < len(data):
                    if data.startswith("[DONE]", at):
                        assembler.done = True
                        return
                    event, at = _parse(data, at)
                    assembler.feed(event)
                    while at < len(data) and data[at].isspace():
                        at += 1

        async with aclosing(response.stream.__aiter__()) as chunks:  # type: ignore[union-attr,type-var]
            begun = False
            async for chunk in chunks:
                # The body tells whether it is a stream; small servers mislabel it both ways.
                if not begun and (begun := bool(start := chunk.lstrip(_BLANK))) and start[:1] == b"{":
                    return _object(b"".join([start, *[rest async for rest in chunks]]))
                events = decoder.feed(chunk)
                # A server that only pings has stalled.
                if any(len(data) > 24 or '"ping"' not in data for data in events):
                    alive()
                feed(events)
                if assembler.done:
                    # Reading on saves the connection for the next call. The answer is safe either way.
                    with suppress(Exception):
                        async with asyncio.timeout(min(0.25, self.timeout / 2)):
                            await anext(chunks, None)
                    break
            else:
                feed([data for data in decoder.finish() if data.endswith(("}", "[DONE]"))])
        return assembler.finish()

    def _decode(self, body: Json, request: ModelRequest) -> ModelReply:
        reply = self._dialect.decode_reply(body, self._target)
        # llama.cpp's Responses API calls an answer completed even when the limit cut it.
        unsure = self._dialect.path == responses.RESPONSES.path and not self._target.is_openai_model
        if unsure and reply.usage.output_tokens == request.settings.max_tokens:
            reply.finish_reason = "length"
        return reply

    def _translate(self, error: Exception) -> ProviderError:
        import httpx2

        if isinstance(response := getattr(error, "response", None), httpx2.Response):
            return decode_error(getattr(error, "body", None), response.status_code, response.headers)
        for cause in (error, error.__cause__):
            if isinstance(cause, httpx2.ConnectError):
                return unreachable(cause)
            if isinstance(cause, httpx2.TransportError):
                return ProviderUnavailableError(str(cause), maybe_billed=True)
        return super()._translate(error)

    async def list_models(self, facts: ModelOptions) -> list[Self]:
        client, options, response_type, _ = await self._connection.load()
        try:
            async with asyncio.timeout(self.timeout):
                response = await client.get(self._models_path, cast_to=response_type, options=options)
            return [self._listed(entry, facts) for entry in _object(response.content)["data"] or ()]
        except Exception as error:
            failure = self._explain(error)
        raise failure

    def _listed(self, entry: Json, facts: ModelOptions) -> Self:
        told = {**(entry.get("meta") or {}), **entry}
        size = next((told[name] for name in _CONTEXT_NAMES if isinstance(told.get(name), int)), None)
        return self._sibling(entry["id"], {**facts, "context_window": facts.get("context_window") or size})


class OpenAIProvider(SdkModel):
    """OpenAI, or any server that speaks its API. `api` is chosen by the model's name unless it is given."""

    _models_path = "/models"

    def __init__(
        self,
        model: str,
        *,
        api: Literal["chat", "responses"] | None = None,
        vendor: Vendor = OPENAI,
        **options: Unpack[ModelOptions],
    ) -> None:
        if api not in (None, "chat", "responses"):
            raise ConfigError(f"api is 'chat' or 'responses', not {api!r}.")
        self._chosen_api = api
        super().__init__(model, vendor, **options)

    def _set_model(self, model: str, facts: ModelOptions) -> None:
        super()._set_model(model, facts)
        needs_responses = self.endpoint.vendor is OPENAI and (
            _RESPONSES_ONLY.match(model) or (self.endpoint.is_default and _BETTER_ON_RESPONSES.match(model))
        )
        self.api = self._chosen_api or ("responses" if needs_responses else "chat")
        self._dialect = responses.RESPONSES if self.api == "responses" else chat.CHAT
        if self._chosen_api == "responses":
            self.model_id = f"openai-responses:{model}"

    def _speaks(self, dialect: Dialect, request: ModelRequest) -> bool:
        if dialect is self._dialect or dialect is anthropic.ANTHROPIC:
            return dialect is self._dialect
        if self._chosen_api or not (self.endpoint.vendor is OPENAI and self.endpoint.is_default):
            return False
        return dialect is responses.RESPONSES or not (request.tools or _RESPONSES_ONLY.match(self.model))

    def _connect(self) -> _Connection:
        if self.endpoint.lacks_key:
            raise self._missing_key()
        sdk = import_sdk("openai", "aiohttp")
        connection = self._open(sdk, sdk.AsyncOpenAI, self.endpoint.key or "none")
        connection.options["security"] = {"bearer_auth": True}  # never OPENAI_ADMIN_KEY
        if self.endpoint.vendor is not OPENAI:
            # What the environment says about an OpenAI account is not for another vendor's eyes.
            custom = re.findall(r"^\s*([^:\s]+)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""), re.M)
            own = {"Authorization": f"Bearer {self.endpoint.key}"} if self.endpoint.key else {}
            foreign = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *custom], sdk.omit)
            connection.options["headers"] |= foreign | own | self.endpoint.headers
        return connection


class AnthropicProvider(SdkModel):
    """Anthropic, or any server that speaks its Messages API."""

    _dialect = anthropic.ANTHROPIC
    _models_path = "/v1/models?limit=1000"

    def __init__(self, model: str, **options: Unpack[ModelOptions]) -> None:
        super().__init__(model, ANTHROPIC, **options)

    def _connect(self) -> _Connection:
        sdk = import_sdk("anthropic", "aiohttp")
        # Given no key, the SDK looks for a login profile or a workload identity.
        key = None if self.endpoint.lacks_key else self.endpoint.key or "none"
        try:
            connection = self._open(sdk, sdk.AsyncAnthropic, key, open_telemetry=False)
        except sdk.AnthropicError as error:
            raise ConfigError(f"{self._missing_key()} {self.endpoint.scrub(str(error))}") from None
        if key is None and connection.client.credentials is None:
            raise self._missing_key()
        return connection


def _object(content: bytes) -> Json:
    body: Json = json.loads(content.decode("utf-8-sig", "replace"))
    return body


def _ignore(*piece: str) -> None:
    pass
