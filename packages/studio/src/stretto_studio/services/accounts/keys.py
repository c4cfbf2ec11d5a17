"""API keys, which are the gateway's keys with a project and a role."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from stretto_protocols import ConfigError, Usage
from stretto_studio.services.access import NO_MODELS, Caller
from stretto_studio.services.accounts.models import CreatedKey, Key, NewKey, Spend
from stretto_studio.services.errors import ConflictError, ForbiddenError, NotFoundError

if TYPE_CHECKING:
    from stretto_providers import ApiKey
    from stretto_studio.studio import Studio


class ApiKeys:
    """A key is managed by admins, and by the owners of its project."""

    def __init__(self, studio: Studio) -> None:
        self._studio, self._store = studio, studio.keys

    def create(self, caller: Caller, new: NewKey) -> CreatedKey:
        if new.project is not None:
            with self._studio.database.read() as connection:
                self._studio.projects.choose(connection, caller, new.project, "owner")
        # The gateway serves other projects' workflows too.
        if new.project is None or new.models or new.admin:
            caller.require_admin()
        if caller.key and not caller.admin:
            raise ForbiddenError("This key cannot make others, which would escape its limits. Sign in.")
        if new.admin and new.project:
            raise ConfigError("An admin key has every project, so give it none.")
        # Names are unique in the store, and a clash must not reveal another project's key.
        name = f"{new.name}@{new.project}" if new.project else new.name
        if any(key.name == name for key in self._store.list_keys()):
            raise ConflictError(
                f"There is a key named '{new.name}' already. Revoke it, or choose another name."
            )
        secret = self._store.create(
            name,
            models=new.models or [NO_MODELS if new.project else "*"],
            role=new.role if new.project else None,
            created_by=caller.key.created_by if caller.key else caller.user_id,
            **new.model_dump(exclude={"name", "models", "role"}),
        )
        return CreatedKey(secret=secret, **self._shown(self._store.get(name)))

    def list(self, caller: Caller, project_id: str | None = None) -> list[Key]:
        if project_id is not None:
            caller.require(project_id, "owner")
        return [
            Key(**self._shown(key))
            for key in self._store.list_keys()
            if _manages(caller, key) and project_id in (None, key.project)
        ]

    def revoke(self, caller: Caller, key_id: str) -> None:
        key = self._store.with_id(key_id)
        if key is None or not _manages(caller, key):
            raise NotFoundError("key")
        self._store.revoke(key.name)

    def revoke_made_by(self, user_id: str, project_id: str | None = None) -> None:
        """Someone who loses a right must not keep it through a key."""
        for key in self._store.list_keys():
            if key.created_by == user_id and project_id in (None, key.project):
                self._store.revoke(key.name)

    def _shown(self, key: ApiKey) -> dict[str, Any]:
        ever = self._store.usage(key)
        today = self._store.usage(key, time.strftime("%Y-%m-%d", time.gmtime()))
        return vars(key) | {
            "name": key.name.removesuffix(f"@{key.project}"),
            "models": [pattern for pattern in key.models if pattern != NO_MODELS],
            "created": key.created or None,
            "today": Spend.model_validate(Usage.total(today.values())),
            "total": Spend.model_validate(Usage.total(ever.values())),
            "by_model": {model: Spend.model_validate(used) for model, used in ever.items()},
        }


def _manages(caller: Caller, key: ApiKey) -> bool:
    return caller.admin or (key.project is not None and caller.role(key.project) == "owner")
