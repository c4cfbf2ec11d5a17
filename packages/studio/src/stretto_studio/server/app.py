"""One ASGI app for the gateway, the API and the web UI."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from stretto_providers import Gateway
from stretto_studio.server.cookies import Cookie
from stretto_studio.server.guard import Guard
from stretto_studio.server.pages import Pages
from stretto_studio.studio import Studio


class Server:
    def __init__(self, studio: Studio, gateway: Gateway) -> None:
        self.studio, self.gateway, self.limits = studio, gateway, gateway.limits
        self._cookie = cookie = Cookie(studio)
        self._pages = Pages(studio, cookie)
        self._api: ASGIApp | None = None
        self._loading = asyncio.Lock()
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
            api = self._api or await self._loaded_api()
            await api(scope, receive, send)
        elif scope["method"] in ("GET", "HEAD"):
            await self._pages(scope, receive, send)
        else:  # most likely a model's client with a wrong base URL, which the gateway explains
            await self.gateway(scope, receive, send)

    async def _loaded_api(self) -> ASGIApp:
        """On first use: it is a third of the start-up, and a server that is only a gateway never needs it."""
        async with self._loading:
            self._api = self._api or await asyncio.to_thread(self._make_api)
            return self._api

    def _make_api(self) -> ASGIApp:
        from stretto_studio.server.api import Api

        api = Api()
        api.state.studio, api.state.gateway, api.state.cookie = self.studio, self.gateway, self._cookie
        return api

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        async with self.gateway.lifespan(), self.studio.running():
            yield
