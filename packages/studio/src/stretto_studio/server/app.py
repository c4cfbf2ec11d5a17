"""One ASGI app for the gateway, the API and the web UI."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from stretto_providers import Gateway
from stretto_studio.server.api import Api
from stretto_studio.server.cookies import Cookie
from stretto_studio.server.guard import Guard
from stretto_studio.server.pages import Pages
from stretto_studio.studio import Studio


class Server:
    def __init__(self, studio: Studio, gateway: Gateway) -> None:
        self.studio, self.gateway, self.limits = studio, gateway, gateway.limits
        cookie = Cookie(studio)
        self.api, self._pages = Api(), Pages(studio, cookie)
        self.api.state.studio, self.api.state.gateway, self.api.state.cookie = studio, gateway, cookie
        self._guarded = Guard(self._api_or_page, studio, cookie)
        self._gateway_paths = {getattr(route, "path", "") for route in gateway.routes}
        self._gateway_prefixes = (
            "/v1/",
            *{path.partition("{")[0] for path in self._gateway_paths if "{" in path},
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await Router(lifespan=self.lifespan)(scope, receive, send)
        elif scope["path"] in self._gateway_paths or scope["path"].startswith(self._gateway_prefixes):
            await self.gateway(scope, receive, send)  # it takes keys only, which no other site can borrow
        else:
            await self._guarded(scope, receive, send)

    async def _api_or_page(self, scope: Scope, receive: Receive, send: Send) -> None:
        if "user" in scope:
            await self.api(scope, receive, send)
        elif scope["method"] in ("GET", "HEAD"):
            await self._pages(scope, receive, send)
        else:  # most likely a model's client with a wrong base URL, which the gateway explains
            await self.gateway(scope, receive, send)

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        async with self.gateway.lifespan(), self.studio.running():
            yield
