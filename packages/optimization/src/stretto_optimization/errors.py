"""The errors of this package."""

from __future__ import annotations

from stretto_protocols import ConfigError, Halt, StrettoError


class DatasetError(ConfigError):
    """A dataset cannot be read, or cannot be used for this job."""

    code = "bad_dataset"


class MutationError(ConfigError):
    """A change does not fit the blueprint that it is applied to."""

    code = "bad_mutation"


class PromotionError(ConfigError):
    code = "promotion_refused"


class StoreError(StrettoError):
    code = "store"


class Degraded(StrettoError):
    """A case ended with the stand-in that recovery gives once all its tries have failed."""

    code = "degraded"


class SideEffectBlocked(Halt):
    """A case called a tool that is neither allowed nor given a result."""

    code = "tool_blocked"


class Stopped(Halt):
    """A ceiling, an outage or a request ended the work early. What was done is kept."""

    code = "stopped"


def require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not 0 < value < float("inf"):
            raise ConfigError(f"{name} must be above 0, not {value}.")
