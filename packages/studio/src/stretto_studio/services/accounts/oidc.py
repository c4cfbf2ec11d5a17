"""Signing in with OpenID Connect: the authorization code flow, with PKCE."""

from __future__ import annotations

import base64
import hashlib
import hmac
import logging
from typing import TYPE_CHECKING, Any
from urllib.parse import quote_plus

import httpx2
import jwt

from stretto_studio.services.errors import NotSignedInError

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

logger = logging.getLogger("stretto.api")

_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_FAILURES = (httpx2.HTTPError, jwt.PyJWTError, ValueError, LookupError, TypeError, AttributeError)


class OpenIdSignIn:
    """One attempt. `secret` stays in the browser's cookie; the state, nonce and verifier derive from it."""

    def __init__(self, studio: Studio, secret: str, redirect_uri: str) -> None:
        self._studio, self._settings, self._redirect_uri = studio, studio.settings, redirect_uri
        self._state, self._nonce, self._verifier = (
            _encoded(hmac.digest(secret.encode(), purpose, "sha256"))
            for purpose in (b"state", b"nonce", b"verifier")
        )

    def address(self) -> str:
        """Where to send the browser."""
        query = {
            "response_type": "code",
            "scope": "openid email profile",
            "client_id": self._settings.oidc_client_id,
            "redirect_uri": self._redirect_uri,
            "state": self._state,
            "nonce": self._nonce,
            "code_challenge": _encoded(hashlib.sha256(self._verifier.encode()).digest()),
            "code_challenge_method": "S256",
        }
        try:
            return str(httpx2.URL(self._provider()["authorization_endpoint"]).copy_merge_params(query))
        except _FAILURES as error:
            raise _failed(error) from None

    def finish(self, code: str, state: str) -> str:
        """The token of a new session."""
        if not hmac.compare_digest(state.encode(), self._state.encode()):
            raise NotSignedInError("This sign-in was started in another browser, or too long ago. Try again.")
        try:
            claims = self._claims(code)
        except _FAILURES as error:
            raise _failed(error) from None
        email = claims.get("email") if claims.get("email_verified") in (True, "true") else None
        user_id = self._studio.users.recognise(f"{claims['iss']} {claims['sub']}", email, claims.get("name"))
        return self._studio.sessions.begin(user_id=user_id)

    def _provider(self) -> Any:
        issuer = str(self._settings.oidc_issuer).rstrip("/")
        provider = _json(httpx2.get(f"{issuer}/.well-known/openid-configuration"))
        if provider["issuer"].rstrip("/") != issuer:
            raise ValueError(f"it calls itself {provider['issuer']}, which is not STRETTO_OIDC_ISSUER")
        return provider

    def _claims(self, code: str) -> dict[str, Any]:
        provider, client = self._provider(), str(self._settings.oidc_client_id)
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "client_id": client,
            "redirect_uri": self._redirect_uri,
            "code_verifier": self._verifier,
        }
        secret = self._settings.oidc_client_secret
        auth = (quote_plus(client), quote_plus(secret)) if secret else None
        tokens = _json(httpx2.post(provider["token_endpoint"], data=form, auth=auth))
        keys = jwt.PyJWKSet.from_dict(_json(httpx2.get(provider["jwks_uri"])))
        key_id = jwt.get_unverified_header(tokens["id_token"]).get("kid")
        claims = jwt.decode(
            tokens["id_token"],
            keys[key_id] if key_id else keys.keys[0],
            _ALGORITHMS,
            {"require": ["exp", "sub", "nonce"]},
            audience=client,
            issuer=provider["issuer"],
            leeway=60,
        )
        if claims["nonce"] != self._nonce:
            raise ValueError("its token is for another sign-in")
        if "email" not in claims and "userinfo_endpoint" in provider:
            bearer = {"authorization": f"Bearer {tokens['access_token']}"}
            more = _json(httpx2.get(provider["userinfo_endpoint"], headers=bearer))
            if more["sub"] == claims["sub"]:
                return {**more, **claims}
        return claims


def _json(response: httpx2.Response) -> Any:
    return response.raise_for_status().json()


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _failed(error: Exception) -> NotSignedInError:
    logger.warning("The identity provider could not be used: %s: %s", type(error).__name__, error)
    return NotSignedInError("The identity provider could not sign you in. The server's log has the cause.")
