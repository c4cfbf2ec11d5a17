"""The ASGI app: its routes, and who may use them."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route, Router
from starlette.types import Receive, Scope, Send

from stretto_protocols import Budget, ConfigError, CostRecorder, Hooks, Provider, TraceBus
from stretto_providers.gateway.apis.base import Api
from stretto_providers.gateway.apis.chat import CHAT
from stretto_providers.gateway.apis.messages import MESSAGES
from stretto_providers.gateway.apis.responses import RESPONSES
from stretto_providers.gateway.apis.seals import Sealer
from stretto_providers.gateway.calls import GatewayCall, GatewayHook
from stretto_providers.gateway.catalog import Catalog, Served, Source, Upstream
from stretto_providers.gateway.delivery import ClientLeft, Delivery, read_json, send_json
from stretto_providers.gateway.errors import GatewayError, as_gateway_error
from stretto_providers.gateway.exchange import Exchange
from stretto_providers.gateway.keys import ApiKey, KeyStore
from stretto_providers.gateway.limits import GatewayLimits, Rates
from stretto_providers.gateway.payloads import render
from stretto_providers.gateway.stored import ResponseStore
from stretto_providers.remote import RemoteModel
from stretto_providers.wire.common import Json

Handler = Callable[[Request, ApiKey], Awaitable[Any]]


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
        self.responses = ResponseStore(
            Path(responses_path or keys.path.with_name("responses.db")).absolute(), self.limits
        )
        self.sealer = Sealer(keys.signing_secret())
        #: How many calls are being answered now.
        self.calls_in_flight = 0
        self._budgets, self._bus, self._tracker = budgets, trace_bus, cost_tracker
        self._key_hooks: dict[ApiKey, Hooks] = {}
        self._rates = Rates()
        self.routes: list[BaseRoute] = [
            Route("/v1/chat/completions", _Endpoint(self, CHAT), methods=["POST"]),
            Route("/v1/messages", _Endpoint(self, MESSAGES), methods=["POST"]),
            Route("/v1/responses", _Endpoint(self, RESPONSES), methods=["POST"]),
            Route("/v1/runs", _Endpoint(self, RESPONSES), methods=["POST"]),
            Route("/v1/messages/count_tokens", _Endpoint(self, MESSAGES, count_only=True), methods=["POST"]),
            self.route("/v1/models", self._list_models),
            self.route("/v1/models/{name:path}", self._describe_model),
            self.route("/v1/responses/{id}", self._stored_response, methods=["GET", "DELETE"]),
            self.route("/v1/responses/{id}/input_items", self._stored_input),
            Route("/health", JSONResponse({"status": "ok"}), methods=["GET"]),
        ]
        self.routes += [route for hook in hooks for route in hook.routes(self)]
        self._router = Router(self.routes, False, self._not_found, lifespan=self.lifespan)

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

    def hooks_for(self, key: ApiKey) -> Hooks:
        """The budgets, bus and trackers that cover a key. Put them on other work with `runs_under`."""
        if (hooks := self._key_hooks.get(key)) is None:
            budgets = tuple(self._budgets(key)) if self._budgets else ()
            if key.has_budget and not budgets:
                raise GatewayError(
                    "This key has a budget, and the gateway was given no `budgets` to hold it.", 403
                )
            trackers = (_Meter(self.keys, key), *([] if self._tracker is None else [self._tracker]))
            hooks = self._key_hooks[key] = Hooks(() if self._bus is None else (self._bus,), trackers, budgets)
        return hooks

    def route(
        self, path: str, handler: Handler, *, methods: Sequence[str] = ("GET",), admin: bool = False
    ) -> Route:
        """A route that needs a key. `handler(request, key)` returns JSON data or a Starlette response."""

        async def endpoint(request: Request) -> Response:
            try:
                result = await handler(request, self.authenticate(request.headers, admin=admin))
            except ClientLeft:
                return Response(status_code=400)
            except Exception as error:
                return _error_response(as_gateway_error(error), request)
            return (
                result
                if isinstance(result, Response)
                else Response(render(result), media_type="application/json")
            )

        return Route(path, endpoint, methods=list(methods))

    async def read_json(self, request: Request) -> Json:
        """The request's JSON object, within `max_body_bytes`."""
        return await read_json(request.receive, request.headers, self.limits)

    async def _not_found(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        error = GatewayError(f"There is no route {scope['path']!r:.200}. The models are at /v1/models.", 404)
        await _error_response(error, Request(scope))(scope, receive, send)

    async def _list_models(self, request: Request, key: ApiKey) -> Json:
        data = [_entry(name, served) for name, served in (await self.catalog.list_models(key)).items()]
        return _page(data)

    async def _describe_model(self, request: Request, key: ApiKey) -> Json:
        self.catalog.check(name := request.path_params["name"], key)
        return _entry(name, await self.catalog.resolve(name, key))

    async def _stored_response(self, request: Request, key: ApiKey) -> Json:
        response_id = request.path_params["id"]
        if request.method != "DELETE":
            return await self.responses.get(key, response_id)
        await self.responses.delete(key, response_id)
        return {"id": response_id, "object": "response", "deleted": True}

    async def _stored_input(self, request: Request, key: ApiKey) -> Json:
        items = await self.responses.input_items(key, request.path_params["id"])
        return _page(items if request.query_params.get("order") == "asc" else items[::-1])


class _Endpoint:
    """A route that calls a model. It is bare ASGI, since these are the requests that come by the thousand."""

    def __init__(self, gateway: Gateway, api: Api, count_only: bool = False) -> None:
        self._gateway, self._api, self._count_only = gateway, api, count_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        gateway, limits = self._gateway, self._gateway.limits
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        delivery, exchange = Delivery(receive, send, limits), None
        gateway.calls_in_flight += 1
        try:
            key = gateway.authenticate(headers)
            if gateway.calls_in_flight > limits.max_calls:
                raise GatewayError(f"The gateway is answering max_calls ({limits.max_calls}) already.", 503)
            gateway._rates.admit(key)
            call = GatewayCall(
                self._api, await read_json(receive, headers, limits), key, headers, gateway.sealer
            )
            delivery.headers = {"x-request-id": call.id, "request-id": call.id}
            exchange = Exchange(gateway, call, delivery, self._count_only)
            await delivery.during(exchange.run())
            if call.stream and not self._count_only:
                await delivery.end(exchange.ending)
            else:
                await send_json(send, 200, exchange.body, delivery.headers)
        except ClientLeft:
            pass
        except asyncio.CancelledError:
            error = GatewayError("The gateway is shutting down. Send the request again.", 503)
            await self._fail(error, exchange, delivery, send)
        except Exception as error:
            await self._fail(
                as_gateway_error(error, bool(exchange and exchange.relay)), exchange, delivery, send
            )
        finally:
            gateway.calls_in_flight -= 1
            if exchange:
                exchange.release()

    async def _fail(
        self, error: GatewayError, exchange: Exchange | None, delivery: Delivery, send: Send
    ) -> None:
        if exchange and exchange.writer and delivery.has_frames:
            await delivery.end(exchange.writer.failure(error))
        else:
            status, body = error.for_anthropic() if self._api is MESSAGES else error.for_openai()
            await send_json(send, status, body, {**delivery.headers, **error.headers})


class _Meter:
    def __init__(self, keys: KeyStore, key: ApiKey) -> None:
        self._keys, self._key = keys, key

    def record(
        self, pattern: str, agent: str, model: str, inputs: int, outputs: int, cost: float | None, /
    ) -> None:
        self._keys.add_usage(self._key, model, inputs, outputs, cost)


def _error_response(error: GatewayError, request: Request) -> Response:
    status, body = error.for_anthropic() if "anthropic-version" in request.headers else error.for_openai()
    return Response(render(body), status, error.headers, "application/json")


def _page(data: list[Json]) -> Json:
    ends = {"first_id": data[0].get("id"), "last_id": data[-1].get("id")} if data else {}
    return {"object": "list", "data": data, "has_more": False, **ends}


def _entry(name: str, served: Served) -> Json:
    """A model as both vendors' clients expect it."""
    backend = served.model_id if isinstance(served, Provider) else "workflow"
    return {
        "id": name,
        "object": "model",
        "type": "model",
        "display_name": name,
        "created": 0,
        "created_at": "1970-01-01T00:00:00Z",  # Anthropic's value for a date that is not known
        "owned_by": re.split("[:(]", backend)[0],
        "upstream_model": backend,
    }
