"""Whether the server can do its work."""

from __future__ import annotations

from fastapi import APIRouter, Response

from stretto_studio.server.parameters import Services
from stretto_studio.services.health import Health, check_health

router = APIRouter(tags=["health"])


@router.get("/health", responses={503: {"model": Health}})
async def get_health(studio: Services, response: Response) -> Health:
    """Needs no key."""
    health = await check_health(studio)
    response.status_code = 200 if health.status == "ok" else 503
    return health
