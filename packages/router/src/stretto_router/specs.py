"""What each model is trusted with. Prices and context windows are not kept here."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from stretto_protocols import Capability, ConfigError, did_you_mean


def as_capability(name: Capability | str) -> Capability:
    try:
        return Capability(name)
    except ValueError:
        hint = did_you_mean(str(name).lower(), [capability.value for capability in Capability])
        raise ConfigError(f"{name!r} is not a capability. {hint}") from None


@dataclass(frozen=True, slots=True)
class ModelSpec:
    """A model and the difficulties it should take. What is left `None` is worked out.

    `max_difficulty` then follows its rank by price; `capabilities` and `max_context` come from its provider.
    """

    name: str
    min_difficulty: int = 1
    max_difficulty: int | None = None
    capabilities: Collection[Capability] | None = None
    max_context: int | None = None

    def __post_init__(self) -> None:
        ceiling = 10 if self.max_difficulty is None else self.max_difficulty
        if not 1 <= self.min_difficulty <= ceiling <= 10:
            raise ConfigError(f"'{self.name}' needs 1 <= min_difficulty <= max_difficulty <= 10.")
        if self.max_context is not None and self.max_context < 1:
            raise ConfigError(f"The max_context of '{self.name}' must be at least 1 token.")
        if self.capabilities is not None:
            given = [self.capabilities] if isinstance(self.capabilities, str) else self.capabilities
            object.__setattr__(self, "capabilities", frozenset(map(as_capability, [*given, "general"])))


_LARGE = frozenset(Capability)
_SMALL = _LARGE - {Capability.MATH, Capability.REASONING}

#: What a selector chooses from when it is given no models. The ceilings are judgements, not measurements.
DEFAULT_MODEL_SPECS: tuple[ModelSpec, ...] = (
    ModelSpec("gpt-4.1-nano", 1, 3, _SMALL - {Capability.CODE, Capability.CREATIVE}),
    ModelSpec("gpt-4o-mini", 1, 5, _SMALL),
    ModelSpec("gpt-4.1-mini", 1, 6, _SMALL),
    ModelSpec("gemini-2.5-flash", 1, 6, _LARGE),
    ModelSpec("claude-haiku-4-5", 1, 6, _LARGE),
    ModelSpec("gpt-4o", 1, 7, _LARGE),
    ModelSpec("gpt-4.1", 1, 8, _LARGE),
    ModelSpec("o3-mini", 1, 9, _LARGE - {Capability.VISION, Capability.CREATIVE}),
    ModelSpec("claude-sonnet-4-5", 1, 10, _LARGE),
    ModelSpec("o3", 1, 10, _LARGE),
)
