"""Turns keys, passwords and session tokens into callers."""

from __future__ import annotations

import hashlib
import os
import secrets
from time import time
from typing import TYPE_CHECKING, Any, Literal

import sqlalchemy as sa

from stretto_protocols import ConfigError
from stretto_studio.services.access import Caller
from stretto_studio.services.accounts.models import Credentials, Session, SignedIn
from stretto_studio.services.accounts.passwords import Throttle, matches
from stretto_studio.services.errors import NotSignedInError
from stretto_studio.storage.accounts import members, sessions, users

if TYPE_CHECKING:
    from stretto_providers import ApiKey
    from stretto_studio.studio import Studio

_TICKET_SECONDS = 300
_WRONG = "The email address or the password is wrong."


class Sessions:
    def __init__(self, studio: Studio) -> None:
        self._database, self._keys, self._settings = studio.database, studio.keys, studio.settings
        # The owner's key always has the same id, so this is what ends its sessions when it is changed.
        self._salt = os.environ.get("STRETTO_API_KEY", "").strip()

    def caller_with_key(self, secret: str) -> Caller | None:
        return _as_caller(self._keys.find(secret))

    def caller_in_session(self, token: str) -> Caller | None:
        live = sessions.select().where(self._is(token), ~sessions.c.ticket)
        with self._database.read() as connection:
            if (session := connection.execute(live).first()) is None:
                return None
            if session.key_id:
                return _as_caller(self._keys.with_id(session.key_id))
            if (
                user := connection.execute(users.select().where(users.c.id == session.user_id)).first()
            ) is None:
                return None
            joined = connection.execute(members.select().where(members.c.user_id == user.id))
            return Caller(user.email, user.admin, {row.project_id: row.role for row in joined}, user.id)

    def describe(self, caller: Caller | None) -> Session:
        methods: list[Literal["token", "password", "oidc"]] = ["token"]
        with self._database.read() as connection:
            if connection.scalar(sa.select(users.c.id).where(users.c.password_hash.is_not(None)).limit(1)):
                methods.append("password")
        if self._settings.oidc_issuer:
            methods.append("oidc")
        user = SignedIn(id=caller.user_id, name=caller.name, admin=caller.admin) if caller else None
        return Session(user=user, methods=methods)

    def sign_in(self, given: Credentials, address: str) -> str:
        """The token of a new session. Keys are too long to guess, so only passwords are throttled."""
        if given.token is not None:
            return self._redeem(given.token.strip())
        if given.email is None or given.password is None:
            raise ConfigError("Give an email address and a password, or a key as the token.")
        user = self.check_password(given.email, given.password, address)
        # A password that was changed while it was being checked must not leave a session behind.
        unchanged = users.select().filter_by(id=user.id, password_hash=user.password_hash)
        with self._database.write() as connection:
            if connection.execute(unchanged.with_for_update()).first() is None:
                raise NotSignedInError(_WRONG)
            return self._insert(connection, user_id=user.id)

    def check_password(self, email: str, password: str, address: str) -> sa.Row[Any]:
        """The user's row."""
        throttle = Throttle(self._database, email, address)
        throttle.count()
        with self._database.read() as connection:
            user = connection.execute(users.select().where(users.c.email == email)).first()
        if not matches(password, user.password_hash if user else None) or user is None:
            raise NotSignedInError(_WRONG)
        throttle.forgive()
        return user

    def begin(self, *, user_id: str | None = None, key_id: str | None = None, ticket: bool = False) -> str:
        with self._database.write() as connection:
            return self._insert(connection, user_id, key_id, ticket)

    def _insert(
        self, connection: sa.Connection, user_id: str | None, key_id: str | None = None, ticket: bool = False
    ) -> str:
        token = secrets.token_urlsafe(32)
        expires = time() + (_TICKET_SECONDS if ticket else self._settings.session_days * 86_400)
        row = {"token_hash": self._hash(token), "user_id": user_id, "key_id": key_id, "ticket": ticket}
        connection.execute(sessions.delete().where(sessions.c.expires < time()))
        connection.execute(sessions.insert().values(expires=expires, **row))
        return token

    def ticket(self) -> str:
        """A token that signs the server's operator in, once."""
        return self.begin(key_id="owner", ticket=True)

    def end(self, token: str) -> None:
        with self._database.write() as connection:
            connection.execute(sessions.delete().where(self._is(token)))

    def _redeem(self, secret: str) -> str:
        if (caller := self.caller_with_key(secret)) and caller.key:
            caller.require_api()
            return self.begin(key_id=caller.key.id)
        using = sessions.delete().where(self._is(secret), sessions.c.ticket).returning(sessions.c.key_id)
        with self._database.write() as connection:
            key_id = connection.scalar(using)
        if key_id is None:
            raise NotSignedInError("The key is unknown or revoked, or the link has been used.")
        return self.begin(key_id=key_id)

    def _is(self, token: str) -> sa.ColumnElement[bool]:
        return sa.and_(sessions.c.token_hash == self._hash(token), sessions.c.expires > time())

    def _hash(self, token: str) -> str:
        return hashlib.sha256(f"{self._salt} {token}".encode("utf-8", "replace")).hexdigest()


def _as_caller(key: ApiKey | None) -> Caller | None:
    if key is None:
        return None
    roles = {key.project: key.role or "editor"} if key.project else {}
    return Caller(key.name.removesuffix(f"@{key.project}"), key.admin, roles, key=key)
