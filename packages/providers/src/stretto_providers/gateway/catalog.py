"""From the name in a request to a provider or a workflow. No address ever comes from a request."""

from __future__ import annotations

import asyncio
import logging
import os
import re
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Unpack

from stretto_protocols import (
    ConfigError,
    Emit,
    MockLLM,
    Model,
    ModelReply,
    ModelRequest,
    Provider,
    Runnable,
    StrettoError,
    as_provider,
    did_you_mean,
)
from stretto_providers.endpoints import ANTHROPIC, GEMINI, OLLAMA, OPENAI, key_variable
from stretto_providers.fallback import FallbackChain
from stretto_providers.gateway.errors import GatewayError
from stretto_providers.gateway.keys import ApiKey
from stretto_providers.names import model, split_name
from stretto_providers.options import ModelOptions
from stretto_providers.remote import RemoteModel
from stretto_providers.sdk_providers import SdkModel

logger = logging.getLogger("stretto")

Served = Provider | Runnable
Source = Served | str | Sequence[Provider | str]

_VENDORS = {vendor.name: vendor for vendor in (OPENAI, ANTHROPIC, GEMINI, OLLAMA)}
# LiteLLM would take an address inside a model's name.
_PLAIN_NAME = re.compile(r"\w[\w.:@+\[\]-]*(/[\w@][\w.:@+\[\]-]*)*", re.ASCII)
_LITELLM_CREDENTIALS = {"bedrock": "AWS_ACCESS_KEY_ID", "vertex_ai": "GOOGLE_APPLICATION_CREDENTIALS"}
# Claude Code waits three seconds for the list of models.
_LISTING_SECONDS = 2.5


class EchoModel(Model):
    """Repeats the last user message after `[mock]`, so that a client can be tried with no provider."""

    model_id, price, capabilities = "mock:echo", MockLLM.price, MockLLM.capabilities

    async def respond(self, request: ModelRequest, emit: Emit | None) -> ModelReply:
        reply = await MockLLM().respond(request, emit)  # a new one each time: a mock keeps its calls
        reply.model = self.model_id
        return reply


class Upstream:
    """A private server, each of whose models is served as `name/MODEL`. The options are `model()`'s.

    It gets only the key and the headers that are given here, never a vendor's key from the environment.
    """

    def __init__(self, name: str, provider: str = "openai", **options: Unpack[ModelOptions]) -> None:
        if not options.get("base_url"):
            raise ConfigError(f"The upstream '{name}' needs a base_url.")
        options["api_key"] = options.get("api_key") or ""
        server = model(f"{provider}:*", **options)
        if not isinstance(server, SdkModel) or server.model != "*":
            raise ConfigError(
                f"The upstream '{name}' speaks openai, openai-responses or anthropic, not '{provider}'."
            )
        self.name, self.server, self.options = name, server, options


class _Listing:
    """What one server lists, under a prefix. If it cannot be asked, the last list stands."""

    def __init__(self, prefix: str, server: SdkModel, options: ModelOptions) -> None:
        self.prefix, self._server, self._options = prefix, server, options
        self.models: dict[str, SdkModel] = {}
        self.failed = False
        self._asked = float("-inf")
        self._lock = asyncio.Lock()

    def unlisted(self, name: str) -> SdkModel:
        return self._server._sibling(name, self._options)

    async def refresh(self, max_age: float) -> None:
        async with self._lock:
            if time.monotonic() - self._asked < max_age:
                return
            try:
                await self._server._prepare()
                async with asyncio.timeout(_LISTING_SECONDS):
                    found = {
                        self.prefix + each.model: each
                        for each in await self._server.list_models(self._options)
                    }
                self.models = {name: self.models.get(name, each) for name, each in found.items()}
                self.failed = False
            except (StrettoError, TimeoutError) as error:
                logger.warning(
                    "Cannot list the models under '%s': %s", self.prefix, str(error) or "no answer in time"
                )
                self.failed = True
            self._asked = time.monotonic()


class Catalog:
    def __init__(
        self, models: Mapping[str, Source], upstreams: Sequence[Upstream], vendors: bool, max_age: float
    ) -> None:
        self.named: dict[str, Served] = {name: _build(source) for name, source in models.items()}
        self.named.setdefault(EchoModel.model_id, EchoModel())
        self._private = [_Listing(f"{each.name}/", each.server, each.options) for each in upstreams]
        self._vendors, self._max_age = vendors, max_age
        self._server = lru_cache(maxsize=None)(lambda prefix: model(f"{prefix}:*"))
        self._vendor_model = lru_cache(maxsize=1024)(self._find_vendor_model)
        self._public = [
            _Listing(f"{name}:", server, {})
            for name in _VENDORS
            if vendors and _is_configured(name) and isinstance(server := self._server(name), SdkModel)
        ]

    async def list_models(self, key: ApiKey | None) -> dict[str, Served]:
        await asyncio.gather(*[each.refresh(self._max_age) for each in (*self._private, *self._public)])
        return self._known(key)

    def _known(self, key: ApiKey | None) -> dict[str, Served]:
        known = dict(self.named)
        for listing in (*self._private, *self._public):
            known |= {name: each for name, each in listing.models.items() if name not in known}
        return {name: each for name, each in known.items() if key is None or key.allows(name)}

    def check(self, name: str, key: ApiKey) -> None:
        """Refuse a model that is not among the key's. A vendor's model counts under its full name too."""
        if key.allows(name):
            return
        configured = name in self.named or any(name.startswith(each.prefix) for each in self._private)
        if configured or not (parts := _split(name)) or not key.allows(":".join(parts)):
            raise GatewayError(
                f"This key may not use '{name}'. Its models are: {', '.join(key.models)}.", 403
            )

    async def resolve(self, name: str, key: ApiKey) -> Served:
        if (found := self.named.get(name)) is not None:
            return found
        if name.startswith("mock:"):
            return self.named[EchoModel.model_id]
        for listing in self._private:
            if name.startswith(listing.prefix):
                if name not in listing.models:
                    await listing.refresh(min(self._max_age, 1))
                if name in listing.models:
                    return listing.models[name]
                if listing.failed:
                    raise GatewayError(f"The server behind '{listing.prefix}' did not list its models.", 502)
                raise self._unknown(name, key)
        if isinstance(answer := self._vendor_model(name), str):
            raise self._unknown(name, key, answer)
        return answer

    def provider(self, name: str) -> RemoteModel:
        """An upstream's or a vendor's model, without asking whether its server lists it."""
        for listing in self._private:
            if name.startswith(listing.prefix) and _PLAIN_NAME.fullmatch(own := name[len(listing.prefix) :]):
                return listing.models.get(name) or listing.unlisted(own)
        if isinstance(answer := self._vendor_model(name), str):
            raise ConfigError(f"There is no model '{name}' here. {answer}".strip())
        return answer

    def _find_vendor_model(self, name: str) -> RemoteModel | str:
        """The model, or what to say of why there is none."""
        if not self._vendors or not (parts := _split(name)):
            return ""
        if variable := _lacking(*parts):
            return f"The server has no {variable}. "
        return self._server(parts[0])._sibling(parts[1], {})

    def _unknown(self, name: str, key: ApiKey, cause: str = "") -> GatewayError:
        advice = did_you_mean(name, list(self._known(key)))
        return GatewayError(f"There is no model '{name}' here. {cause}{advice}", 404, "model_not_found")


def _build(source: Source) -> Served:
    if isinstance(source, str):
        return EchoModel() if source.startswith("mock:") else model(source)
    if isinstance(source, Sequence):
        return FallbackChain([as_provider(_build(each)) for each in source])  # type: ignore[arg-type]
    return source if isinstance(source, Runnable) else as_provider(source)


def _split(name: str) -> tuple[str, str] | None:
    try:
        prefix, rest = split_name(name, False)
    except ConfigError:
        return None
    return (prefix, rest) if _PLAIN_NAME.fullmatch(rest) else None


def _is_configured(vendor: str) -> bool:
    return bool(key_variable(_VENDORS[vendor]) or os.environ.get(_VENDORS[vendor].url_variable))


def _lacking(prefix: str, name: str) -> str | None:
    """The environment variable that the server would need to reach this model."""
    if prefix == "litellm":
        provider = name.partition("/")[0]
        variable = _LITELLM_CREDENTIALS.get(provider, f"{provider.upper()}_API_KEY")
        return None if os.environ.get(variable) else variable
    vendor = _VENDORS[prefix.partition("-")[0]]
    return vendor.key_variables[0] if vendor.needs_key and not _is_configured(vendor.name) else None
