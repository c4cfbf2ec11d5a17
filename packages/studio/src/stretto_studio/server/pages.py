"""The web UI's files. Any other path outside the API is one of its pages."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from stretto_studio.server.cookies import Cookie
from stretto_studio.server.frames import frame_at
from stretto_studio.services.accounts.models import Credentials
from stretto_studio.services.errors import ForbiddenError, NotSignedInError
from stretto_studio.studio import Studio

_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "font-src 'self' data:; media-src 'self' data: blob:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)


class Pages:
    def __init__(self, studio: Studio, cookie: Cookie) -> None:
        self._sessions, self._cookie = studio.sessions, cookie
        self._folder = studio.settings.ui_dir or Path(__file__).with_name("static")
        self._files = StaticFiles(directory=self._folder, check_dir=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        response = await (self._sign_in if "token" in request.query_params else self._file)(request)
        await GZipMiddleware(response, compresslevel=1)(scope, receive, send)

    async def _sign_in(self, request: Request) -> Response:
        """Trade `?token=` for a cookie, and take it out of the address."""
        query = request.url.remove_query_params("token").query
        path = "/" + quote(request.scope["path"].lstrip("/"))
        response = RedirectResponse(f"{path}?{query}" if query else path, 303)
        if request.headers.get("sec-fetch-site") == "cross-site" and self._cookie.read(request):
            return response  # another site's link must not swap the account that someone is working in
        given = Credentials(token=request.query_params["token"][:1_000])
        # The page then asks them to sign in, unless they are already.
        with suppress(NotSignedInError, ForbiddenError):
            self._cookie.write(response, await asyncio.to_thread(self._sessions.sign_in, given, ""))
        return response

    async def _file(self, request: Request) -> Response:
        if frame := frame_at(request.scope["path"]):
            return frame
        path = self._files.get_path(request.scope)
        hashed = request.scope["path"].startswith("/assets/")
        try:
            response = await self._files.get_response(path, request.scope)
        except HTTPException as error:
            if hashed or error.status_code != 404:
                raise
            if not (self._folder / "index.html").exists():
                raise HTTPException(404, "This installation was built without the web UI.") from None
            response = await self._files.get_response("index.html", request.scope)
        response.headers["cache-control"] = "max-age=31536000, immutable" if hashed else "no-cache"
        response.headers["content-security-policy"] = _POLICY
        return response
