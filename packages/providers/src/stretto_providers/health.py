"""Whether a provider answers: checked on request, and learned from the calls that it serves."""

from __future__ import annotations

import asyncio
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
    RateLimitError,
    as_provider,
    call_function,
    scrub,
)
from stretto_providers.remote import RemoteModel, fail_fast

# 16 is the lowest limit that OpenAI's Responses API takes.
_PROBE = ModelRequest([Message.user("Say OK.")], settings=ModelSettings(max_tokens=16))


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
