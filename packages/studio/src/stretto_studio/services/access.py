"""Who is asking, and what they may see and do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, get_args

import sqlalchemy as sa

from stretto_studio.services.errors import ForbiddenError, NotFoundError
from stretto_studio.services.models import Role

if TYPE_CHECKING:
    from stretto_providers import ApiKey

_RANK = {role: rank for rank, role in enumerate(get_args(Role))}

#: The `models` of a project's key that is kept out of the gateway. No name matches it.
NO_MODELS = "(none)"


@dataclass(frozen=True)
class Caller:
    """A viewer reads; an editor also changes, runs and answers; an owner also manages members and keys."""

    #: What the things that they do are attributed to.
    name: str
    admin: bool = False
    roles: Mapping[str, Role] = field(default_factory=dict)
    user_id: str | None = None
    #: The key that they used. Its budget covers the work that they start.
    key: ApiKey | None = None

    def role(self, project_id: str) -> Role | None:
        return "owner" if self.admin else self.roles.get(project_id)

    def require(self, project_id: str, role: Role = "viewer", what: str = "project") -> None:
        if (own := self.role(project_id)) is None:
            raise NotFoundError(what)
        if _RANK[own] < _RANK[role]:
            raise ForbiddenError(f"This takes the role {role} in the project, and yours is {own}.")

    def require_admin(self) -> None:
        if not self.admin:
            raise ForbiddenError("Only an admin of the server can do this.")

    def require_allowed(self, *names: str) -> None:
        """That a key's `models` have one of the names. One with `NO_MODELS` has all of its project."""
        key = self.key
        if key and NO_MODELS not in key.models and not any(map(key.allows, names)):
            raise ForbiddenError(f"This key may not use '{names[0]}'. It may use: {', '.join(key.models)}.")

    def require_api(self) -> None:
        if self.key and not (self.admin or self.roles):
            raise ForbiddenError("This key is only for the gateway. Use one with a project, or an admin's.")

    def sees(self, column: sa.ColumnElement[Any], project_id: str | None = None) -> sa.ColumnElement[bool]:
        """The condition that `column` is one of the caller's projects, or that one of them."""
        if project_id is not None:
            self.require(project_id)
            return column == project_id
        return sa.true() if self.admin else column.in_(list(self.roles))

    def fetch(
        self,
        connection: sa.Connection,
        table: sa.Table,
        id: str,
        what: str,
        role: Role = "viewer",
        *,
        lock: bool = False,
    ) -> sa.Row[Any]:
        """The row of a table with `id` and `project_id`. `lock` keeps it until the transaction ends."""
        query = table.select().where(table.c.id == id)
        row = connection.execute(query.with_for_update() if lock else query).first()
        if row is None:
            raise NotFoundError(what)
        self.require(row.project_id, role, what)
        return row


#: Whoever has the server's files, such as a command or a worker.
OPERATOR = Caller("operator", admin=True)
