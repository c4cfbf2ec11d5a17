"""Watchdogs for stalls, loops and falling confidence, and a policy for what they find."""

from stretto_patterns.healing.detectors import Detection, LoopDetector, RegressionDetector, StallDetector
from stretto_patterns.healing.policy import (
    AbortRun,
    EscalateToUser,
    HealingConfig,
    HealingError,
    RetryWithHint,
)

__all__ = [
    "AbortRun",
    "Detection",
    "EscalateToUser",
    "HealingConfig",
    "HealingError",
    "LoopDetector",
    "RegressionDetector",
    "RetryWithHint",
    "StallDetector",
]
