"""What can go wrong in a run that raises no error."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from stretto_protocols import ConfigError


@dataclass(frozen=True)
class Detection:
    detector: str
    severity: str
    summary: str
    payload: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class StallDetector:
    """A tool call that is open, or a model call that sends nothing, for `timeout_s` seconds."""

    timeout_s: float = 60.0

    def __post_init__(self) -> None:
        if not self.timeout_s > 0:
            raise ConfigError(f"timeout_s must be above 0, not {self.timeout_s}.")

    def detection(self, kind: str, name: str) -> Detection:
        summary = f"The {kind} call '{name}' made no progress for {self.timeout_s:g} s."
        return Detection("stall", "error", summary, {"kind": kind, "name": name})


@dataclass(frozen=True)
class LoopDetector:
    """The same tool and arguments more than `threshold` times in an agent's last `window` calls."""

    threshold: int = 3
    window: int = 10

    def __post_init__(self) -> None:
        if not 0 < self.threshold < self.window:
            raise ConfigError("A LoopDetector needs a threshold of at least 1, and a larger window.")

    def check(self, calls: Sequence[tuple[str, str]]) -> Detection | None:
        """`calls` are tool names with their arguments; the last is about to be made."""
        count = calls[-self.window :].count(calls[-1])
        if count <= self.threshold:
            return None
        name = calls[-1][0]
        summary = f"'{name}' was called {count} times with the same arguments."
        return Detection("loop", "warning", summary, {"tool": name, "count": count})


@dataclass(frozen=True)
class RegressionDetector:
    """Of the last `window` confidence values, the later half averages `drop` or more below the earlier."""

    window: int = 5
    drop: float = 0.2

    def __post_init__(self) -> None:
        if self.window < 2 or not 0 < self.drop <= 1:
            raise ConfigError("A RegressionDetector needs a window of at least 2, and a drop from 0 to 1.")

    def check(self, values: Sequence[float]) -> Detection | None:
        if len(values) < self.window:
            return None
        recent, half = values[-self.window :], self.window // 2
        before, after = fmean(recent[:half]), fmean(recent[half:])
        if round(before - after, 9) < self.drop:
            return None
        summary = f"Confidence fell from {before:.2f} to {after:.2f}."
        return Detection("regression", "warning", summary, {"values": list(recent)})


Detector = StallDetector | LoopDetector | RegressionDetector
