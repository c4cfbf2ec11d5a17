"""The cookie that keeps a browser signed in."""

from __future__ import annotations

import hashlib

from starlette.requests import HTTPConnection
from starlette.responses import Response

from stretto_studio.studio import Studio


class Cookie:
    def __init__(self, studio: Studio, purpose: str = "session", seconds: float | None = None) -> None:
        # Browsers share cookies among a host's ports, so each installation's has a name of its own.
        installation = hashlib.sha256(b"cookie" + studio.keys.signing_secret()).hexdigest()[:8]
        self.name = f"stretto-{purpose}-{installation}"
        self._seconds = int(seconds or studio.settings.session_days * 86_400)
        self._secure = (studio.settings.public_base_url or "").startswith("https:")

    def read(self, request: HTTPConnection) -> str:
        return request.cookies.get(self.name, "")

    def write(self, response: Response, value: str) -> None:
        """An empty value removes it."""
        seconds = self._seconds if value else 0
        response.set_cookie(self.name, value, seconds, secure=self._secure, httponly=True, samesite="lax")
