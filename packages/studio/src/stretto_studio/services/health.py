"""Whether each part that the studio depends on answers."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Literal

from stretto_studio.services.models import Output

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

logger = logging.getLogger("stretto.api")

_SECONDS = 5


class Health(Output):
    status: Literal["ok", "degraded"]
    checks: dict[str, Literal["ok", "failed"]]


async def check_health(studio: Studio) -> Health:
    """Anyone may ask, so causes go only to the log."""
    results = await asyncio.gather(*(_outcome(name, check) for name, check in studio.checks.items()))
    checks = dict(zip(studio.checks, results, strict=True))
    return Health(status="degraded" if "failed" in results else "ok", checks=checks)


async def _outcome(name: str, check: Callable[[], Awaitable[object]]) -> Literal["ok", "failed"]:
    try:
        await asyncio.wait_for(check(), _SECONDS)
    except Exception as error:
        logger.warning("The health check of %s failed: %r", name, error)
        return "failed"
    return "ok"
