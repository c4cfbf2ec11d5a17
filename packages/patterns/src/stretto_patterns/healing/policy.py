"""What to do about a detection."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from stretto_patterns.healing.detectors import Detection, Detector, LoopDetector, StallDetector
from stretto_protocols import ConfigError, Halt


class HealingError(Halt):
    """A watchdog stopped the run, for its `detection`."""

    code = "healing"

    def __init__(self, message: str, detection: Detection | None = None) -> None:
        super().__init__(message)
        self.detection = detection


@dataclass(frozen=True)
class AbortRun:
    """Stop the run with `HealingError`."""


@dataclass(frozen=True)
class RetryWithHint:
    """Go on, telling the model what was seen and then `hint`. A stalled model call is made again."""

    hint: str = "Try a different approach, or answer with what you have."


@dataclass(frozen=True)
class EscalateToUser:
    """Pause the run. Approval lets it go on as it was; a rejection stops it."""

    question: str = "Let it go on?"


Action = AbortRun | RetryWithHint | EscalateToUser


@dataclass(frozen=True)
class HealingConfig:
    """Watchdogs and a policy: one action, or a function from a `Detection` to one.

    Without `detectors` it watches for stalls and loops. After `max_hints` hints a run is stopped.
    """

    detectors: Sequence[Detector] | None = None
    policy: Action | Callable[[Detection], Action] = AbortRun()
    stall_timeout_s: float = 60.0
    max_hints: int = 3

    def __post_init__(self) -> None:
        if self.detectors is None:
            object.__setattr__(self, "detectors", (StallDetector(self.stall_timeout_s), LoopDetector()))
        for detector in self.detectors or ():
            if not isinstance(detector, Detector):
                raise ConfigError(
                    f"Expected a StallDetector, LoopDetector or RegressionDetector, not {detector!r}."
                )
        if not callable(self.policy) or isinstance(self.policy, type):
            _checked(self.policy)

    def decide(self, detection: Detection) -> Action:
        return _checked(self.policy(detection) if callable(self.policy) else self.policy)


def _checked(action: object) -> Action:
    if not isinstance(action, Action):
        raise ConfigError(
            f"A healing policy gives AbortRun(), RetryWithHint() or EscalateToUser(), not {action!r}."
        )
    return action
