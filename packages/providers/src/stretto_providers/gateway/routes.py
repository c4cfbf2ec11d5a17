"""The gateway's HTTP routes."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route, Router
from starlette.types import Receive, Scope, Send

from stretto_protocols import Provider
from stretto_providers.gateway.apis.base import Api
from stretto_providers.gateway.apis.chat import CHAT
from stretto_providers.gateway.apis.messages import MESSAGES
from stretto_providers.gateway.apis.responses import RESPONSES, listed_item
from stretto_providers.gateway.app import Gateway, Handler
from stretto_providers.gateway.calls import GatewayCall
from stretto_providers.gateway.catalog import Served
from stretto_providers.gateway.delivery import ClientLeft, Delivery, read_json, send_json
from stretto_providers.gateway.errors import GatewayError, as_gateway_error
from stretto_providers.gateway.exchange import Exchange
from stretto_providers.gateway.keys import ApiKey
from stretto_providers.gateway.payloads import render
from stretto_providers.wire.common import Json


class _Route(Route):
    """Refuses a wrong method in the caller's dialect, where Starlette would in plain text."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self.methods or scope["method"] in self.methods:
            await self.app(scope, receive, send)
            return
        allowed = ", ".join(sorted(self.methods))
        error = GatewayError(f"This route takes {allowed}.", 405, headers={"allow": allowed})
        await _error_response(error, Request(scope))(scope, receive, send)


def router(gateway: Gateway) -> Router:
    return Router(gateway.routes, False, Routes(gateway).not_found, lifespan=gateway.lifespan)


def keyed_route(gateway: Gateway, path: str, handler: Handler, methods: Sequence[str], admin: bool) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            result = await handler(request, await gateway.authenticate_async(request.headers, admin=admin))
        except ClientLeft:
            return Response(status_code=400)
        except Exception as error:
            return _error_response(as_gateway_error(error), request)
        return (
            result
            if isinstance(result, Response)
            else Response(render(result), media_type="application/json")
        )

    return _Route(path, endpoint, methods=list(methods))


class Routes:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._catalog, self._responses = gateway, gateway.catalog, gateway.responses

    def all(self) -> list[BaseRoute]:
        gateway = self._gateway
        return [
            _Route("/v1/chat/completions", _Endpoint(gateway, CHAT), methods=["POST"]),
            _Route("/v1/messages", _Endpoint(gateway, MESSAGES), methods=["POST"]),
            _Route("/v1/responses", _Endpoint(gateway, RESPONSES), methods=["POST"]),
            _Route("/v1/runs", _Endpoint(gateway, RESPONSES), methods=["POST"]),
            _Route(
                "/v1/messages/count_tokens", _Endpoint(gateway, MESSAGES, count_only=True), methods=["POST"]
            ),
            gateway.route("/v1/models", self._list_models),
            gateway.route("/v1/models/{name:path}", self._describe_model),
            gateway.route("/v1/responses/{id}", self._stored_response, methods=["GET", "DELETE"]),
            gateway.route("/v1/responses/{id}/input_items", self._stored_input),
            _Route("/health", JSONResponse({"status": "ok"}), methods=["GET"]),
        ]

    async def not_found(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        error = GatewayError(f"There is no route {scope['path']!r:.200}. The models are at /v1/models.", 404)
        await _error_response(error, Request(scope))(scope, receive, send)

    async def _list_models(self, request: Request, key: ApiKey) -> Json:
        data = [_entry(name, served) for name, served in (await self._catalog.list_models(key)).items()]
        return _page(data)

    async def _describe_model(self, request: Request, key: ApiKey) -> Json:
        self._catalog.check(name := request.path_params["name"], key)
        return _entry(name, await self._catalog.resolve(name, key))

    async def _stored_response(self, request: Request, key: ApiKey) -> Json:
        response_id = request.path_params["id"]
        if request.query_params.get("stream") == "true":  # the SDK would read JSON as an empty stream
            raise GatewayError("A stored response is not streamed again. Leave out 'stream'.")
        if request.method != "DELETE":
            return await self._responses.get(key, response_id)
        await self._responses.delete(key, response_id)
        return {"id": response_id, "object": "response", "deleted": True}

    async def _stored_input(self, request: Request, key: ApiKey) -> Json:
        stored = await self._responses.input_items(key, response_id := request.path_params["id"])
        items = [listed_item(item, response_id, position) for position, item in enumerate(stored)]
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
            key = await gateway.authenticate_async(headers)
            if gateway.calls_in_flight > limits.max_calls:
                raise GatewayError(f"The gateway is answering max_calls ({limits.max_calls}) already.", 503)
            gateway.rates.admit(key)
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
            failure = as_gateway_error(error, bool(exchange and exchange.relay))
            error.__traceback__ = None  # it leads to this frame, and so to the request
            await self._fail(failure, exchange, delivery, send)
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


def _error_response(error: GatewayError, request: Request) -> Response:
    anthropic = "anthropic-version" in request.headers or "/v1/messages" in request.scope["path"]
    status, body = error.for_anthropic() if anthropic else error.for_openai()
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
