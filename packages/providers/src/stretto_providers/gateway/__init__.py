"""An ASGI app that serves any model or workflow in the OpenAI and Anthropic APIs."""

from stretto_providers.gateway.app import Gateway
from stretto_providers.gateway.calls import GatewayCall, GatewayHook
from stretto_providers.gateway.catalog import Upstream
from stretto_providers.gateway.errors import GatewayError
from stretto_providers.gateway.keys import ApiKey, KeyStore
from stretto_providers.gateway.limits import GatewayLimits
from stretto_providers.gateway.server import serve

__all__ = [
    "ApiKey",
    "Gateway",
    "GatewayCall",
    "GatewayError",
    "GatewayHook",
    "GatewayLimits",
    "KeyStore",
    "Upstream",
    "serve",
]
