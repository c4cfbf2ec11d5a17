"""The ASGI app: what it serves, and to whom."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, cast

from stretto_protocols import Budget, ConfigError, CostRecorder, Hooks, TraceBus
from stretto_providers.gateway.apis.seals import Sealer
from stretto_providers.gateway.calls import GatewayHook
from stretto_providers.gateway.catalog import Catalog, Source, Upstream
from stretto_providers.gateway.delivery import read_json
from stretto_providers.gateway.errors import GatewayError
from stretto_providers.gateway.extra import require
from stretto_providers.gateway.keys import ApiKey, KeyStore
from stretto_providers.gateway.limits import GatewayLimits, Rates
from stretto_providers.gateway.stored import ResponseStore
from stretto_providers.remote import RemoteModel
from stretto_providers.wire.common import Json

if TYPE_CHECKING:
    from starlette.requests import Request
    from starlette.routing import BaseRoute, Route
    from starlette.types import Receive, Scope, Send

Handler = Callable[["Request", ApiKey], Awaitable[Any]]


class Gateway:
    """Serves models and workflows in the Chat Completions, Responses and Messages APIs.

    `models` maps a name to a provider, a workflow, a name for `model()`, or a list to fall back through.
    With `vendor_models`, any model of a vendor whose key is in the environment is served too.
    `budgets` gives the budgets that enforce a key's `daily_usd` and `daily_tokens`. With `show_work`,
    what a workflow's agents say on the way is streamed to the caller as reasoning.
    """

    def __init__(
        self,
        keys: KeyStore,
        models: Mapping[str, Source] | None = None,
        *,
        upstreams: Sequence[Upstream] = (),
        vendor_models: bool = True,
        hooks: Sequence[GatewayHook] = (),
        budgets: Callable[[ApiKey], Sequence[Budget]] | None = None,
        trace_bus: TraceBus | None = None,
        cost_tracker: CostRecorder | None = None,
        show_work: bool = False,
        limits: GatewayLimits | None = None,
        responses_path: str | os.PathLike[str] | None = None,
    ) -> None:
        for hook in hooks:
            if not isinstance(hook, GatewayHook):
                raise ConfigError(f"A hook is an instance of a GatewayHook subclass, not {hook!r:.80}.")
        self.keys, self.hooks, self.show_work = keys, tuple(hooks), show_work
        self.limits = limits or GatewayLimits()
        self.catalog = Catalog(models or {}, upstreams, vendor_models, self.limits.discovery_seconds)
        self.responses = ResponseStore(responses_path or keys.beside("responses.db"), self.limits)
        self.sealer = Sealer(keys.signing_secret())
        #: How many calls are being answered now.
        self.calls_in_flight = 0
        self._budgets, self._bus, self._tracker = budgets, trace_bus, cost_tracker
        self._key_hooks: dict[ApiKey, Hooks] = {}
        self.rates = Rates()
        self._http = require("stretto_providers.gateway.routes")
        self.routes: list[BaseRoute] = self._http.Routes(self).all()
        self.routes += [route for hook in hooks for route in hook.routes(self)]
        self._router = self._http.router(self)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._router(scope, receive, send)

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """An app that mounts the gateway, or takes its `routes`, has to enter this in its own lifespan."""
        for served in self.catalog.named.values():
            if isinstance(served, RemoteModel):
                await served.warm_up()
        try:
            yield
        finally:
            # The server has drained or cancelled the calls. Cancelled ones still have to say so, and settle.
            for _ in range(500):
                if self.calls_in_flight:
                    await asyncio.sleep(0.01)
            await self.responses.close()
            await asyncio.to_thread(self.keys.flush)

    def authenticate(self, headers: Mapping[str, str], *, admin: bool = False) -> ApiKey:
        """The key in `Authorization: Bearer` or `x-api-key`, or a `GatewayError`. Names are in lower case."""
        # Claude Code may send both, and only one of them need be ours.
        for secret in (headers.get("authorization", "").rpartition(" ")[2], headers.get("x-api-key")):
            if secret and (key := self.keys.find(secret)):
                if admin and not key.admin:
                    raise GatewayError("This route needs an admin key.", 403)
                return key
        raise GatewayError(
            "The key is missing, unknown or revoked. Send one in 'Authorization: Bearer' or 'x-api-key'.",
            401,
            headers={"www-authenticate": "Bearer"},
        )

    async def authenticate_async(self, headers: Mapping[str, str], *, admin: bool = False) -> ApiKey:
        """`authenticate`, in a thread if the keys are on a server."""
        if self.keys.is_remote:
            return await asyncio.to_thread(self.authenticate, headers, admin=admin)
        return self.authenticate(headers, admin=admin)

    def hooks_for(self, key: ApiKey) -> Hooks:
        """The budgets, bus and trackers that cover a key. Put them on other work with `runs_under`."""
        if (hooks := self._key_hooks.get(key)) is None:
            budgets = tuple(self._budgets(key)) if self._budgets else ()
            if key.has_budget and not budgets:
                raise GatewayError(
                    "This key has a budget, and the gateway was given no `budgets` to hold it.", 403
                )
            trackers = (self.keys.meter(key), *([] if self._tracker is None else [self._tracker]))
            hooks = self._key_hooks[key] = Hooks(() if self._bus is None else (self._bus,), trackers, budgets)
        return hooks

    def route(
        self, path: str, handler: Handler, *, methods: Sequence[str] = ("GET",), admin: bool = False
    ) -> Route:
        """A route that needs a key. `handler(request, key)` returns JSON data or a Starlette response."""

        return cast("Route", self._http.keyed_route(self, path, handler, methods, admin))

    async def read_json(self, request: Request) -> Json:
        """The request's JSON object, within `max_body_bytes`."""
        return await read_json(request.receive, request.headers, self.limits)
