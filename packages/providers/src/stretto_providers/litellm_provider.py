"""Any model that LiteLLM can reach: Bedrock, Vertex AI, Azure, Mistral and many more."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Unpack

from stretto_protocols import (
    AuthenticationError,
    ModelNotFoundError,
    ModelReply,
    ModelRequest,
    ProviderError,
    ProviderUnavailableError,
    register_secret,
)
from stretto_providers.endpoints import ANTHROPIC, LITELLM, OPENAI, key_variable
from stretto_providers.lazy import Lazy
from stretto_providers.options import ModelOptions
from stretto_providers.remote import RemoteModel, unreachable
from stretto_providers.sdk_providers import import_sdk
from stretto_providers.wire import chat
from stretto_providers.wire.common import Emit, Json, wants_cache
from stretto_providers.wire.errors import cut_stream, decode_error

_KEY_SUFFIXES = (
    "_API_KEY",
    "_AUTH_TOKEN",
    "_SECRET_ACCESS_KEY",
    "_SESSION_TOKEN",
    "_TOKEN_BEDROCK",
    "HF_TOKEN",
)


def _import_litellm() -> ModuleType:
    # Left alone, LiteLLM downloads lists at import and on first use, and loads the nearest .env file.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    for cap in ("AIOHTTP_CONNECTOR_LIMIT", "AIOHTTP_CONNECTOR_LIMIT_PER_HOST"):
        os.environ.setdefault(cap, "0")  # max_concurrency is the one limit on connections
    litellm = import_sdk("litellm")
    vars(litellm).update(suppress_debug_info=True, disable_hf_tokenizer_download=True)
    return litellm


_litellm = Lazy(_import_litellm)


class LiteLLMProvider(RemoteModel):
    """A model by its LiteLLM name, such as `bedrock/...`. `extra` joins the arguments of `acompletion`."""

    def __init__(self, model: str, **options: Unpack[ModelOptions]) -> None:
        super().__init__(model, LITELLM, **options)
        # Only LiteLLM knows which of these it will send.
        for name, value in os.environ.items():
            if name.endswith(_KEY_SUFFIXES):
                register_secret(value.strip())

    async def _prepare(self) -> None:
        await _litellm.load()

    def _arguments(self, request: ModelRequest, stream: bool) -> Json:
        endpoint, target = self.endpoint, self._target
        fields, messages = chat.encode_fields(request, target, stream)
        fields["messages"] = [item for message in messages for item in chat.encode_message(message, target)]
        if target.is_claude and wants_cache(request):
            fields["cache_control_injection_points"] = [
                {"location": "message", "role": "system"},
                {"location": "message", "index": -1},
            ]
        # LiteLLM insists on a key for these two, even at a private address.
        vendor = next((v for v in (OPENAI, ANTHROPIC) if self.model.startswith(f"{v.name}/")), None)
        placeholder = "none" if vendor and endpoint.url and not key_variable(vendor) else None
        connection = {
            "api_base": endpoint.url,
            "api_key": endpoint.key or placeholder,
            "extra_headers": endpoint.headers,
            "api_version": endpoint.query.get("api-version"),
        }
        arguments = {key: value for key, value in connection.items() if value}
        # LiteLLM edits what it is given, and schemas and thinking blocks are shared with the history.
        return copy.deepcopy(arguments | {"max_retries": 0, "timeout": self.timeout + 1} | fields)

    async def _exchange(self, request: ModelRequest, emit: Emit | None, alive: Callable[[], None]) -> Json:
        response = await _litellm.get().acompletion(**self._arguments(request, emit is not None))
        if emit is None:
            body: Json = response.model_dump(exclude_none=True, warnings=False)
            return body
        assembler = chat.ChatAssembler(emit)
        try:
            async for chunk in response:
                alive()
                assembler.feed(chunk.model_dump(exclude_none=True, warnings=False))
        finally:
            await response.aclose()
        # For some vendors, LiteLLM makes up a normal ending for a stream that was cut.
        if not (response.received_finish_reason or response.intermittent_finish_reason):
            raise cut_stream()
        return assembler.finish()

    def _decode(self, body: Json, request: ModelRequest) -> ModelReply:
        return chat.decode_reply(body, self._target)

    def _translate(self, error: Exception) -> ProviderError:
        status = getattr(error, "status_code", None)
        if not isinstance(status, int):
            return super()._translate(error)
        message = str(error).partition("\nTraceback")[0]
        if "LLM Provider NOT provided" in message:
            return ModelNotFoundError("LiteLLM names a model as provider/model")
        if "Missing credentials" in message or "api_key client option must be set" in message:
            return AuthenticationError("there is no key")
        for cause in _causes(error):
            if type(cause).__name__ in ("ClientConnectorError", "ClientConnectorDNSError", "ConnectError"):
                return unreachable(getattr(cause, "strerror", None) or cause)
        headers = getattr(error, "litellm_response_headers", None) or getattr(error, "headers", None) or {}
        # LiteLLM also reports a broken connection as a 500, but then no headers came.
        broken = type(error).__name__ in ("MidStreamFallbackError", "APIConnectionError", "Timeout")
        if broken or (status == 500 and not headers):
            return ProviderUnavailableError(message, maybe_billed=True)
        return decode_error({"message": message, "code": getattr(error, "code", None)}, status, headers)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(12):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__
