"""Signing in and out."""

from __future__ import annotations

import secrets
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from stretto_protocols import StrettoError
from stretto_studio.server.cookies import Cookie
from stretto_studio.server.parameters import Services, Who
from stretto_studio.services.accounts.models import Credentials, Session
from stretto_studio.services.errors import NotFoundError
from stretto_studio.studio import Studio

router = APIRouter(tags=["session"])

_ATTEMPT_SECONDS = 600


@router.get("/session")
def get_session(studio: Services, caller: Who) -> Session:
    """Who is signed in, if anyone, and how one can sign in."""
    return studio.sessions.describe(caller)


@router.post("/session")
def sign_in(studio: Services, given: Credentials, request: Request, response: Response) -> Session:
    """Sets the session's cookie."""
    token = studio.sessions.sign_in(given, request.client.host if request.client else "")
    request.app.state.cookie.write(response, token)
    return studio.sessions.describe(studio.sessions.caller_in_session(token))


@router.delete("/session", status_code=204)
def sign_out(studio: Services, request: Request, response: Response) -> None:
    studio.sessions.end(request.app.state.cookie.read(request))
    request.app.state.cookie.write(response, "")


@router.get("/oidc/start", status_code=303, response_class=RedirectResponse)
def start_oidc(studio: Services, request: Request) -> Response:
    """Sends the browser to the identity provider."""
    from stretto_studio.services.accounts.oidc import OpenIdSignIn

    secret, callback = secrets.token_urlsafe(32), _callback(studio, request)
    try:
        response = RedirectResponse(OpenIdSignIn(studio, secret, callback).address(), 303)
    except StrettoError as error:
        return _back_to_sign_in(error)
    Cookie(studio, "oidc", _ATTEMPT_SECONDS).write(response, secret)
    return response


@router.get("/oidc/callback", status_code=303, response_class=RedirectResponse)
def finish_oidc(studio: Services, request: Request, code: str = "", state: str = "") -> Response:
    """Where the identity provider sends it back."""
    from stretto_studio.services.accounts.oidc import OpenIdSignIn

    attempt, callback = Cookie(studio, "oidc"), _callback(studio, request)
    try:
        token = OpenIdSignIn(studio, attempt.read(request) or secrets.token_hex(), callback).finish(
            code, state
        )
    except StrettoError as error:
        return _back_to_sign_in(error)
    response = RedirectResponse("/", 303)
    attempt.write(response, "")
    request.app.state.cookie.write(response, token)
    return response


def _callback(studio: Studio, request: Request) -> str:
    if not studio.settings.oidc_issuer:
        raise NotFoundError("way to sign in")
    return f"{studio.settings.public_base_url or str(request.base_url).rstrip('/')}/api/oidc/callback"


def _back_to_sign_in(error: StrettoError) -> Response:
    return RedirectResponse(f"/sign-in?{urlencode({'error': error.code})}", 303)
