"""Whether a provider answers: checked on request, and learned from the calls that it serves."""

from __future__ import annotations

import asyncio
import threading
import time
from dataclasses import dataclass
from enum import StrEnum

from stretto_protocols import (
    BadRequestError,
    ConfigError,
    Halt,
    LLMCallable,
    Message,
    ModelRequest,
    ModelSettings,
    Provider,
    ProviderError,
    RateLimitError,
    as_provider,
    call_function,
    scrub,
)
from stretto_providers.limits import require_positive
from stretto_providers.remote import RemoteModel, fail_fast

# 16 is the lowest limit that OpenAI's Responses API takes.
_PROBE = ModelRequest([Message.user("Say OK.")], settings=ModelSettings(max_tokens=16))
# A server's Retry-After keeps a breaker open for at most this long, or the breaker's own time if longer.
_LONGEST_HINT = 600.0


class HealthStatus(StrEnum):
    HEALTHY = "healthy"
    DEGRADED = "degraded"
    UNHEALTHY = "unhealthy"


@dataclass(frozen=True)
class HealthReport:
    status: HealthStatus
    latency_seconds: float | None = None
    #: What is wrong, and the fix.
    detail: str = ""


async def check_health(provider: Provider | LLMCallable, timeout: float = 30.0) -> HealthReport:
    """Make one tiny call, which proves the address, the key and the model together.

    A provider with a `health()` method of its own is asked that instead.
    """
    token = fail_fast.set(True)
    try:
        if isinstance(provider, RemoteModel):
            await provider.warm_up()
        started = time.perf_counter()
        async with asyncio.timeout(timeout):
            if own_check := getattr(provider, "health", None):
                return HealthReport(HealthStatus(await call_function(own_check)))
            await as_provider(provider).generate(_PROBE)
        return HealthReport(HealthStatus.HEALTHY, time.perf_counter() - started)
    except Exception as error:
        if isinstance(error, Halt) and not isinstance(error, ConfigError):
            raise
        # The server is there and knows the key, but did not answer this request.
        reached = isinstance(error, RateLimitError | BadRequestError)
        detail = scrub(str(error)) or f"No answer within {timeout:g} s."
        return HealthReport(HealthStatus.DEGRADED if reached else HealthStatus.UNHEALTHY, None, detail)
    finally:
        fail_fast.reset(token)


class ProviderBreaker:
    """Opens after so many failures in a row, then lets one trial call through in each reset period."""

    def __init__(self, failure_threshold: int = 3, reset_timeout_seconds: float = 30.0) -> None:
        require_positive(failure_threshold=failure_threshold, reset_timeout_seconds=reset_timeout_seconds)
        self.failure_threshold, self.reset_timeout_seconds = failure_threshold, reset_timeout_seconds
        self.failures = 0
        self._next_trial: float | None = None
        self._lock = threading.Lock()

    @property
    def state(self) -> str:
        """`closed`, `open`, or `half_open` when a trial call is due."""
        next_trial = self._next_trial
        return "closed" if next_trial is None else "open" if time.monotonic() < next_trial else "half_open"

    def allow(self) -> bool:
        with self._lock:
            state = self.state
            if state == "half_open":
                # Re-arming at once means that a trial which never reports back blocks nothing.
                self.trip()
            return state != "open"

    def trip(self, seconds: float | None = None) -> None:
        self._next_trial = time.monotonic() + (self.reset_timeout_seconds if seconds is None else seconds)

    def record_success(self) -> None:
        self.failures, self._next_trial = 0, None

    def record_failure(self, error: Exception | None = None) -> None:
        if isinstance(error, BadRequestError):
            return  # the request was at fault, not the provider
        self.failures += 1
        hint = min(error.retry_after or 0, _LONGEST_HINT) if isinstance(error, ProviderError) else 0
        if self.failures >= self.failure_threshold:
            self.trip(max(hint, self.reset_timeout_seconds))
        elif hint:
            self.trip(hint)
