"""OpenAI, Anthropic and LiteLLM models with real usage, prices and fallback."""

from stretto_providers.litellm_provider import LiteLLMProvider
from stretto_providers.names import DefaultModel, default_model, model
from stretto_providers.options import ModelOptions
from stretto_providers.remote import RemoteModel
from stretto_providers.sdk_providers import AnthropicProvider, OpenAIProvider

__all__ = [
    "AnthropicProvider",
    "DefaultModel",
    "LiteLLMProvider",
    "ModelOptions",
    "OpenAIProvider",
    "RemoteModel",
    "default_model",
    "model",
]
