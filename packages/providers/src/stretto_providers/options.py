"""The keywords that `model()` and every provider class take."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

from stretto_protocols import NO_SETTINGS, Capability, ConfigError, ModelSettings, Price, did_you_mean


class ModelOptions(TypedDict, total=False):
    # Where the model is
    base_url: str | None
    api_key: str | None
    headers: Mapping[str, str] | None
    # What is known about it
    price: Price | tuple[float, float] | None
    context_window: int | None
    max_output_tokens: int | None
    capabilities: Iterable[Capability | str] | None
    # Limits
    timeout: float | None
    max_retries: int | None
    max_retry_wait: float | None
    max_reply_bytes: int | None
    max_concurrency: int | None
    requests_per_minute: float | None
    tokens_per_minute: float | None
    # The fields of ModelSettings
    temperature: float | None
    top_p: float | None
    max_tokens: int | None
    stop: Sequence[str] | None
    seed: int | None
    reasoning_effort: str | None
    tool_choice: str | None
    parallel_tool_calls: bool | None
    cache: bool | None
    extra: Mapping[str, Any] | None


def settings_from(options: Mapping[str, Any]) -> ModelSettings:
    """The model settings among `options`. A misspelt option is an error, not a setting that does nothing."""
    known = list(ModelOptions.__annotations__)
    for name in options:
        if name not in known:
            raise ConfigError(
                f"A model has no option '{name}'. {did_you_mean(name, known)}"
                " Fields for the request body go in extra={...}."
            )
    try:
        return NO_SETTINGS.updated(
            **{k: v for k, v in options.items() if k in ModelSettings.__dataclass_fields__}
        )
    except ValueError as error:
        raise ConfigError(str(error)) from None


def as_capabilities(names: Iterable[Capability | str] | None) -> frozenset[Capability]:
    known = [capability.value for capability in Capability]
    names = [names] if isinstance(names, str) else list(names or ())
    for name in names:
        if name not in known:
            raise ConfigError(f"'{name}' is not a capability. {did_you_mean(str(name), known)}")
    return frozenset(map(Capability, names))
