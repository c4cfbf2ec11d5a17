"""`model()`: from a name to a provider."""

from __future__ import annotations

import os
import re
from difflib import get_close_matches
from typing import NamedTuple, Unpack

from stretto_protocols import ConfigError, did_you_mean
from stretto_providers.endpoints import ANTHROPIC, GEMINI, OLLAMA, OPENAI, key_variable
from stretto_providers.litellm_provider import LiteLLMProvider
from stretto_providers.options import ModelOptions
from stretto_providers.remote import RemoteModel
from stretto_providers.sdk_providers import AnthropicProvider, OpenAIProvider, SdkModel

PREFIXES = ("openai", "openai-chat", "openai-responses", "anthropic", "gemini", "ollama", "litellm")


def model(name: str, **options: Unpack[ModelOptions]) -> RemoteModel:
    """The provider for a name such as `openai:gpt-5.4-mini`, `ollama:qwen3:8b` or `claude-haiku-4-5`.

    Nothing slow is imported and no server is contacted until the first call.
    """
    if not isinstance(name, str):
        raise ConfigError(f"A model's name is text, such as 'openai:gpt-5.4-mini', not {name!r}.")
    prefix, rest = split_name(name.strip(), bool(options.get("base_url")))
    match prefix:
        case "anthropic":
            return AnthropicProvider(rest, **options)
        case "litellm":
            return LiteLLMProvider(rest, **options)
        case "openai-chat":
            return OpenAIProvider(rest, api="chat", **options)
        case "openai-responses":
            return OpenAIProvider(rest, api="responses", **options)
    return OpenAIProvider(rest, vendor={"gemini": GEMINI, "ollama": OLLAMA}.get(prefix, OPENAI), **options)


def split_name(name: str, has_address: bool) -> tuple[str, str]:
    """The provider's prefix, given or guessed, and the model's own name."""
    prefix, colon, rest = name.partition(":")
    return (prefix, rest) if colon and prefix in PREFIXES else (_guess_prefix(name, has_address), name)


def _guess_prefix(name: str, has_address: bool) -> str:
    prefix, colon, rest = name.partition(":")
    if colon and (close := get_close_matches(prefix.lower(), PREFIXES, 1, 0.8)):
        raise ConfigError(f"'{prefix}' is not a provider. Did you mean '{close[0]}:{rest}'?")
    if "/" not in name:
        if name.startswith("claude"):
            return "anthropic"
        if name.startswith("gemini"):
            return "gemini"
        if re.match(r"ft:|gpt-(?!oss)|chatgpt|codex|o\d", name):
            return "openai"
    if has_address or os.environ.get(OPENAI.url_variable):
        return "openai"
    if "/" in prefix:
        return "litellm"
    raise ConfigError(
        f"Cannot tell who serves the model '{name}'. Put one of {', '.join(PREFIXES)} and a colon before"
        " its name, or give the server's base URL."
    )


async def discover(provider: str = "openai", **options: Unpack[ModelOptions]) -> list[RemoteModel]:
    """A provider for each model that a server lists. They share the limits, and each takes the options."""
    if provider not in PREFIXES[:-1]:
        raise ConfigError(f"Cannot list the models of '{provider}'. {did_you_mean(provider, PREFIXES[:-1])}")
    server = model(f"{provider}:*", **options)
    assert isinstance(server, SdkModel)
    return list(await server.list_models(options))


class DefaultModel(NamedTuple):
    #: A name for `model()`.
    name: str
    #: The environment variable that holds its key.
    variable: str


_DEFAULTS = ((OPENAI, "gpt-5.4-mini"), (ANTHROPIC, "claude-haiku-4-5"), (GEMINI, "gemini-3.5-flash-lite"))


def default_model() -> DefaultModel | None:
    """A small, cheap model of the first vendor whose key is in the environment, or `None` with no key."""
    for vendor, name in _DEFAULTS:
        if variable := key_variable(vendor):
            return DefaultModel(f"{vendor.name}:{name}", variable)
    return None
