"""What routes ask for."""

from __future__ import annotations

from typing import Annotated, Any

from fastapi import Depends, Query, Request

from stretto_providers import GatewayError
from stretto_studio.services.access import Caller
from stretto_studio.services.errors import ThrottledError
from stretto_studio.services.paging import Paging
from stretto_studio.studio import Studio

# These are async because FastAPI would give each plain function a thread.


async def _studio(request: Request) -> Any:
    return request.app.state.studio


async def _caller(request: Request) -> Any:
    return request.scope["user"]


async def _within_rate(request: Request) -> Caller:
    """A key has one rate, for the gateway's calls and all here that calls a model."""
    caller: Caller = request.scope["user"]
    try:
        if caller.key:
            request.app.state.gateway.rates.admit(caller.key)
    except GatewayError as error:
        raise ThrottledError(str(error), int(error.headers["retry-after"])) from None
    return caller


async def _paging(
    cursor: Annotated[str | None, Query(max_length=1_000, description="The last page's `next`.")] = None,
    limit: Annotated[int, Query(ge=1, le=1_000)] = 50,
) -> Paging:
    return Paging(cursor=cursor, limit=limit)


Services = Annotated[Studio, Depends(_studio)]
Who = Annotated[Caller, Depends(_caller)]
Starter = Annotated[Caller, Depends(_within_rate)]
Paged = Annotated[Paging, Depends(_paging)]
InProject = Annotated[str | None, Query(max_length=100, description="A project's id.")]
