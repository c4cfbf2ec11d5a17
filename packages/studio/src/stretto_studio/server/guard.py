"""What every request to the API or the UI passes first: host, origin, caller and body."""

from __future__ import annotations

import asyncio
import ipaddress
import json
import logging
import re
from contextlib import suppress
from dataclasses import replace
from time import perf_counter
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stretto_protocols import ConfigError, scrub
from stretto_providers import GatewayError
from stretto_providers.gateway.delivery import ClientLeft, read_json
from stretto_studio.server.cookies import Cookie
from stretto_studio.server.errors import as_response
from stretto_studio.services.access import Caller
from stretto_studio.services.errors import ForbiddenError, NotSignedInError
from stretto_studio.studio import Studio

logger = logging.getLogger("stretto.api")

#: The only routes of the API that answer someone who is not signed in.
PUBLIC = frozenset({"/api/health", "/api/session", "/api/oidc/start", "/api/oidc/callback"})

#: Someone may well try to revoke a key by its secret.
_KEY = re.compile(r"stretto-[\w-]{43}")

_HEADERS = {
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
    # The UI's pages replace this. Nothing else that is served may run or load anything.
    "content-security-policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
}


class Guard:
    def __init__(self, app: ASGIApp, studio: Studio, cookie: Cookie) -> None:
        self._app, self._sessions, self._cookie = app, studio.sessions, cookie
        self._keys = studio.keys
        self._limits, self._origin = studio.config.limits, (studio.settings.public_base_url or "").lower()
        self._hosts = {"localhost", urlsplit(self._origin).hostname or "localhost"}
        self._hosts.update(studio.settings.allowed_hosts)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = perf_counter(), 0

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request, caller = HTTPConnection(scope), None
        try:
            self._check_host(request.headers)
            if f"{scope['path']}/".startswith("/api/"):
                self._check_origin(request.headers)
                scope["user"] = caller = await self._identify(request)
                if scope["path"] not in PUBLIC:
                    if caller is None:
                        raise NotSignedInError("Sign in, or send a key as 'Authorization: Bearer KEY'.")
                    caller.require_api()
                receive = await self._read_body(scope, receive, caller)
            await self._app(scope, receive, answer)
        except ClientLeft:
            return
        except Exception as error:
            if status:
                raise
            await as_response(error)(scope, receive, answer)
        # An open UI reads all the time, so reads are logged only when asked for.
        level = logging.DEBUG if scope["method"] in ("GET", "HEAD") and status < 400 else logging.INFO
        if logger.isEnabledFor(level):
            facts = {
                "method": scope["method"],
                "path": _KEY.sub("[key]", scrub(scope["path"])),
                "status": status,
            }
            facts |= {"ms": round((perf_counter() - began) * 1_000, 1), "caller": caller and caller.name}
            logger.log(level, "request", extra={"facts": facts})

    def _check_host(self, headers: Headers) -> None:
        """Another site could point its own name at this machine. It cannot do that with an IP address."""
        with suppress(ValueError):
            host = urlsplit(f"//{headers.get('host', '')}").hostname or ""
            if host in self._hosts or ipaddress.ip_address(host):
                return
        raise ForbiddenError("This server does not answer to that Host. Add it to STRETTO_ALLOWED_HOSTS.")

    def _check_origin(self, headers: Headers) -> None:
        origin = headers.get("origin", "").lower()
        if origin and origin != self._origin and origin.partition("://")[2] != headers["host"].lower():
            raise ForbiddenError(
                "Pages of another Origin cannot use this API. Behind a proxy, set STRETTO_PUBLIC_BASE_URL."
            )

    async def _identify(self, request: HTTPConnection) -> Caller | None:
        headers = request.headers
        scheme, _, given = headers.get("authorization", "").rpartition(" ")
        # A browser behind a proxy with a password of its own sends that with every request.
        if secret := (scheme.lower() != "basic" and given) or headers.get("x-api-key"):
            if self._keys.is_remote:
                return await asyncio.to_thread(self._sessions.caller_with_key, secret)
            return self._sessions.caller_with_key(secret)  # quicker than a thread, and it never waits
        token = self._cookie.read(request)
        return await asyncio.to_thread(self._sessions.caller_in_session, token) if token else None

    async def _read_body(self, scope: Scope, receive: Receive, caller: Caller | None) -> Receive:
        """Every body is a JSON object within the limits, whatever type it claims to be."""
        headers = MutableHeaders(scope=scope)
        if headers.get("content-length", "0") == "0" and "transfer-encoding" not in headers:
            return receive
        limits = self._limits if caller else replace(self._limits, max_body_bytes=16_384)
        try:
            data = await read_json(receive, headers, limits)
            body = json.dumps(data, ensure_ascii=False, allow_nan=False).encode()
        except GatewayError as error:
            raise HTTPException(error.status, str(error)) from None
        except ValueError:
            raise ConfigError(
                "The body holds half a surrogate pair, or a number that is too large."
            ) from None
        headers["content-type"] = "application/json"
        unread = [{"type": "http.request", "body": body}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        return again
