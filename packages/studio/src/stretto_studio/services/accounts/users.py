"""People's accounts."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from pydantic import ValidationError

from stretto_studio.services.access import Caller
from stretto_studio.services.accounts.models import NewUser, User, UserChange
from stretto_studio.services.accounts.passwords import hash_password
from stretto_studio.services.errors import ConflictError, ForbiddenError, NotFoundError, NotSignedInError
from stretto_studio.services.paging import FIRST_PAGE, Page, Paging, paginate
from stretto_studio.storage.accounts import sessions, users
from stretto_studio.storage.columns import new_id

if TYPE_CHECKING:
    from stretto_studio.studio import Studio


class Users:
    def __init__(self, studio: Studio) -> None:
        self._studio, self._database = studio, studio.database

    def create(self, caller: Caller, new: NewUser) -> User:
        caller.require_admin()
        hashed = new.password and hash_password(new.password)
        with self._database.write() as connection:
            return _shown(_insert(connection, new, password_hash=hashed))

    def list(self, caller: Caller, paging: Paging = FIRST_PAGE) -> Page[User]:
        caller.require_admin()
        with self._database.read() as connection:
            return paginate(connection, users.select(), [users.c.email], paging, _shown, descending=False)

    def with_email(self, caller: Caller, email: str) -> User:
        caller.require_admin()
        with self._database.read() as connection:
            return _shown(_one(connection, users.c.email == email.strip().lower()))

    def change(self, caller: Caller, user_id: str, change: UserChange) -> User:
        """A new password ends all the user's sessions."""
        own = user_id == caller.user_id
        if not own or change.admin is not None:
            caller.require_admin()
        values = change.model_dump(include={"name", "admin"}, exclude_none=True)
        if change.password:
            if own:
                try:
                    self._studio.sessions.check_password(caller.name, change.current_password or "", user_id)
                except NotSignedInError:
                    raise ForbiddenError("The current password is wrong.") from None
            values["password_hash"] = hash_password(change.password)
        with self._database.write() as connection:
            before = _one(connection, users.c.id == user_id)
            if values:
                connection.execute(users.update().where(users.c.id == user_id).values(values))
            if change.password:
                connection.execute(sessions.delete().where(sessions.c.user_id == user_id))
            after = _one(connection, users.c.id == user_id)
        if before.admin and not after.admin:
            self._studio.api_keys.revoke_made_by(user_id)
        return _shown(after)

    def delete(self, caller: Caller, user_id: str) -> None:
        """Also revokes the keys that they made."""
        caller.require_admin()
        if user_id == caller.user_id:
            raise ConflictError("You cannot delete your own account. Ask another admin.")
        with self._database.write() as connection:
            _one(connection, users.c.id == user_id)
            connection.execute(users.delete().where(users.c.id == user_id))
        self._studio.api_keys.revoke_made_by(user_id)

    def recognise(self, identity: str, verified_email: object, name: object) -> str:
        """The id of someone whom the identity provider vouches for. Their address counts only once."""
        with self._database.write() as connection:
            if known := connection.scalar(sa.select(users.c.id).where(users.c.identity == identity)):
                return str(known)
            new = _vouched_for(verified_email, name)
            invited = users.update().where(users.c.email == new.email, users.c.identity.is_(None))
            if known := connection.scalar(invited.values(identity=identity).returning(users.c.id)):
                return str(known)
            if new.email.rpartition("@")[2] not in self._studio.settings.oidc_domains:
                raise ForbiddenError("You have no account here. Ask an admin to add you.")
            return str(_insert(connection, new, identity=identity).id)


def _vouched_for(email: object, name: object) -> NewUser:
    with suppress(ValidationError):
        new = NewUser.model_validate({"email": email, "name": str(name or "").strip()[:100] or None})
        # In lower case the Kelvin sign is a plain k, which would make it someone else's address.
        if new.email.isascii() == str(email).isascii():
            return new
    raise ForbiddenError("Your identity provider did not confirm an email address.")


def _insert(connection: sa.Connection, new: NewUser, **more: str | None) -> sa.Row[Any]:
    if connection.scalar(sa.select(users.c.id).where(users.c.email == new.email)):
        raise ConflictError("An account has this email address already.")
    name = new.name or new.email.partition("@")[0]
    adding = users.insert().values(id=new_id("usr"), email=new.email, name=name, admin=new.admin, **more)
    return connection.execute(adding.returning(users)).one()


def _one(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> sa.Row[Any]:
    if (row := connection.execute(users.select().where(condition)).first()) is None:
        raise NotFoundError("user")
    return row


def _shown(row: sa.Row[Any]) -> User:
    return User.model_validate({**row._asdict(), "has_password": row.password_hash is not None})
