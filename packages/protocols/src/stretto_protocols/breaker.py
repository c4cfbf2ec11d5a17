"""The state of a circuit breaker, shared by patterns and provider chains."""

from __future__ import annotations

import threading
import time
from enum import StrEnum

from stretto_protocols.errors import BadRequestError, ConfigError, ProviderError

# A server's Retry-After keeps a breaker open for at most this long, or the breaker's own time if longer.
_LONGEST_HINT = 600.0


class CircuitState(StrEnum):
    CLOSED = "closed"
    OPEN = "open"
    HALF_OPEN = "half_open"


class Breaker:
    """Opens after so many failures in a row, then lets one trial call through in each reset period."""

    def __init__(self, failure_threshold: int = 3, reset_timeout_seconds: float = 30.0) -> None:
        if failure_threshold < 1 or not reset_timeout_seconds > 0:
            raise ConfigError("failure_threshold must be at least 1, and reset_timeout_seconds above 0.")
        self.failure_threshold, self.reset_timeout_seconds = failure_threshold, reset_timeout_seconds
        self.failures = 0
        self._next_trial: float | None = None
        self._lock = threading.Lock()

    @property
    def state(self) -> CircuitState:
        next_trial = self._next_trial
        if next_trial is None:
            return CircuitState.CLOSED
        return CircuitState.OPEN if time.monotonic() < next_trial else CircuitState.HALF_OPEN

    def allow(self) -> bool:
        with self._lock:
            state = self.state
            if state is CircuitState.HALF_OPEN:
                # Re-arming at once means that a trial which never reports back blocks nothing.
                self.trip()
            return state is not CircuitState.OPEN

    def trip(self, seconds: float | None = None) -> None:
        self._next_trial = time.monotonic() + (self.reset_timeout_seconds if seconds is None else seconds)

    def record_success(self) -> None:
        self.failures, self._next_trial = 0, None

    def record_failure(self, error: Exception | None = None) -> None:
        if isinstance(error, BadRequestError):
            return  # the request was at fault, not what the breaker protects
        self.failures += 1
        hint = min(error.retry_after or 0, _LONGEST_HINT) if isinstance(error, ProviderError) else 0
        if self.failures >= self.failure_threshold:
            self.trip(max(hint, self.reset_timeout_seconds))
        elif hint:
            self.trip(hint)
