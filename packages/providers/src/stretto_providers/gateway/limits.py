"""The gateway's own bounds, and each key's rate."""

from __future__ import annotations

import math
import time
from collections import deque
from dataclasses import asdict, dataclass

from stretto_providers.gateway.errors import GatewayError
from stretto_providers.gateway.keys import ApiKey
from stretto_providers.limits import require_positive


@dataclass(frozen=True)
class GatewayLimits:
    #: The largest request, and the largest conversation behind a `previous_response_id`.
    max_body_bytes: int = 32 * 2**20
    #: How deep a request's lists and objects may be nested.
    max_json_depth: int = 128
    #: Calls in flight at once.
    max_calls: int = 10_000
    #: How far a client may fall behind its stream.
    max_backlog_bytes: int = 32 * 2**20
    #: How long a client may take to send its request, or go without reading its stream.
    client_timeout_seconds: float = 120
    #: A stream that is silent for this long gets a ping.
    keepalive_seconds: float = 15
    #: How long calls in flight may go on after the signal to stop.
    drain_seconds: float = 30
    #: How long a stored response is kept.
    response_days: float = 30
    #: How long a server's list of models is trusted.
    discovery_seconds: float = 60

    def __post_init__(self) -> None:
        require_positive(**asdict(self))


class Rates:
    """Lets through at most `requests_per_minute` of a key's calls in any 60 seconds."""

    def __init__(self) -> None:
        self._recent: dict[str, deque[float]] = {}

    def admit(self, key: ApiKey) -> None:
        if key.requests_per_minute is None:
            return
        now, recent = time.monotonic(), self._recent.setdefault(key.id, deque())
        while recent and recent[0] <= now - 60:
            recent.popleft()
        if len(recent) >= key.requests_per_minute:
            wait = math.ceil(recent[0] + 60 - now)
            raise GatewayError(
                f"This key may make {key.requests_per_minute} requests a minute (requests_per_minute). "
                f"Please try again in {wait}s.",
                429,
                headers={"retry-after": str(wait)},
            )
        recent.append(now)
