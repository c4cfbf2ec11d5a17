"""OpenAI, Anthropic and LiteLLM models with real usage, prices and fallback."""

from typing import TYPE_CHECKING

from stretto_protocols import Breaker, Capability, Price
from stretto_protocols.lazy import lazy_names
from stretto_providers.embeddings import EmbeddingModel
from stretto_providers.fallback import AllProvidersFailedError, FallbackAttempt, FallbackChain, FallbackResult
from stretto_providers.health import HealthReport, HealthStatus, check_health
from stretto_providers.litellm_provider import LiteLLMProvider
from stretto_providers.mock import MockProvider
from stretto_providers.names import DefaultModel, default_model, discover, model
from stretto_providers.options import ModelOptions
from stretto_providers.registry import ProviderCapabilities, ProviderInfo, ProviderRegistry
from stretto_providers.remote import RemoteModel
from stretto_providers.routing import ProviderRouter, RoutingStrategy
from stretto_providers.sdk_providers import AnthropicProvider, OpenAIProvider
from stretto_providers.selection import (
    CapabilityNegotiator,
    CostOptimizer,
    NegotiationResult,
    NoProviderError,
    ProviderCostEstimate,
)
from stretto_providers.wrappers import ProviderProtocol, TracedProvider

if TYPE_CHECKING:
    from stretto_providers.gateway import (
        ApiKey,
        Gateway,
        GatewayCall,
        GatewayError,
        GatewayHook,
        GatewayLimits,
        KeyStore,
        Upstream,
        serve,
    )

__all__ = [
    "AllProvidersFailedError",
    "AnthropicProvider",
    "ApiKey",
    "Breaker",
    "Capability",
    "CapabilityNegotiator",
    "CostOptimizer",
    "DefaultModel",
    "EmbeddingModel",
    "FallbackAttempt",
    "FallbackChain",
    "FallbackResult",
    "Gateway",
    "GatewayCall",
    "GatewayError",
    "GatewayHook",
    "GatewayLimits",
    "HealthReport",
    "HealthStatus",
    "KeyStore",
    "LiteLLMProvider",
    "MockProvider",
    "ModelOptions",
    "NegotiationResult",
    "NoProviderError",
    "OpenAIProvider",
    "Price",
    "ProviderCapabilities",
    "ProviderCostEstimate",
    "ProviderInfo",
    "ProviderProtocol",
    "ProviderRegistry",
    "ProviderRouter",
    "RemoteModel",
    "RoutingStrategy",
    "TracedProvider",
    "Upstream",
    "check_health",
    "default_model",
    "discover",
    "model",
    "serve",
]

_LAZY = {
    "gateway": "ApiKey Gateway GatewayCall GatewayError GatewayHook GatewayLimits KeyStore Upstream serve"
}
__getattr__, __dir__ = lazy_names(__name__, _LAZY)
