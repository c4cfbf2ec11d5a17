"""Named settings that point Claude Code or Codex at the gateway, and can be taken back."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stretto_protocols import ConfigError, did_you_mean
from stretto_providers import ApiKey, Gateway, GatewayError, GatewayHook, KeyStore
from stretto_providers.gateway.apis.base import field
from stretto_studio.gateway.clients import CLIENTS, SettingsFile, write_private
from stretto_studio.launch import home

if TYPE_CHECKING:
    from starlette.requests import Request
    from starlette.routing import BaseRoute

VERSION = 1
Json = dict[str, Any]


class SettingsConflictError(ConfigError):
    """Activating a profile would replace settings that the user made."""

    code = "settings_conflict"


class ClientProfiles:
    """Kept in `client-profiles.json` beside the keys. It holds their keys, which clients need."""

    def __init__(self, keys: KeyStore) -> None:
        self._keys, self.path = keys, (keys.path.parent if keys.path else home()) / "client-profiles.json"

    def list_profiles(self) -> list[Json]:
        state = self._load()
        return [_shown(state, name) for name in sorted(state["profiles"])]

    def create(
        self, name: str, model: str, base_url: str, client: str = "claude-code", api_key: str | None = None
    ) -> Json:
        """Create or update a profile. Without `api_key` it gets a key of its own, `profile.NAME`."""
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise ConfigError(f"A profile's name is 1 to 64 letters, digits and . _ -, not {name!r:.80}.")
        if client not in CLIENTS:
            raise ConfigError(f"There is no client '{client}'. {did_you_mean(client, list(CLIENTS))}")
        if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", base_url):
            raise ConfigError("base_url must be an http or https address, such as http://127.0.0.1:8080.")
        if not model.strip():
            raise ConfigError("A profile needs a model.")
        state = self._load()
        if any(active["profile"] == name and other != client for other, active in state["active"].items()):
            raise ConfigError(f"The profile '{name}' is active in another client. Deactivate it first.")
        own_key = state["profiles"].get(name, {}).get("own_key")
        if not api_key and not (own_key and self._keys.find(own_key)):
            own_key = self._keys.create(f"profile.{name}")
        url = base_url.rstrip("/").removesuffix("/v1")
        state["profiles"][name] = {
            "client": client,
            "model": model,
            "base_url": url,
            "api_key": api_key,
            "own_key": own_key,
        }
        self._save(state)
        return _shown(state, name)

    def activate(self, name: str, overwrite: bool = False) -> Json:
        """Write it into the client's settings. The user's own values are replaced only with `overwrite`."""
        state = self._load()
        if (profile := state["profiles"].get(name)) is None:
            raise ConfigError(f"There is no profile '{name}'. {did_you_mean(name, list(state['profiles']))}")
        client = CLIENTS[profile["client"]]
        file = SettingsFile(client, client.file)
        active = state["active"].get(profile["client"]) or {
            "file": str(file.path),
            "written": {},
            "before": {},
        }
        if active["file"] != str(file.path):
            raise ConfigError(
                f"The profile '{active['profile']}' is active in {active['file']}. Deactivate it first."
            )
        wanted = client.settings(
            profile["base_url"], profile["api_key"] or profile["own_key"], profile["model"]
        )
        theirs = {path: value for path in wanted if (value := file.get(path)) != active["written"].get(path)}
        conflicts = [path for path, value in theirs.items() if value not in (None, wanted[path])]
        if conflicts and not overwrite:
            raise SettingsConflictError(
                f"{file.path} sets {', '.join(conflicts)} already, so it was left as it is. "
                "Activate with overwrite to replace them; deactivating puts them back."
            )
        for path, value in wanted.items():
            file.set(path, value)
        active = {**active, "profile": name, "written": wanted, "before": active["before"] | theirs}
        changed = {**state, "active": {**state["active"], profile["client"]: active}}
        self._save(changed)  # first, so that what is replaced cannot be lost
        try:
            file.save()
        except ConfigError:
            self._save(state)
            raise
        return _shown(changed, name)

    def deactivate(self, name: str) -> Json:
        """Put back what activating replaced. A value that the user has changed since then stays."""
        state = self._load()
        client = next(
            (client for client, active in state["active"].items() if active["profile"] == name), None
        )
        if client is None:
            raise ConfigError(f"The profile '{name}' is not active.")
        active = state["active"].pop(client)
        file = SettingsFile(CLIENTS[client], Path(active["file"]))
        for path, value in active["written"].items():
            if file.get(path) == value:
                file.set(path, active["before"].get(path))
        file.save()
        self._save(state)
        return _shown(state, name)

    def _load(self) -> Json:
        if not self.path.exists():
            return {"version": VERSION, "profiles": {}, "active": {}}
        try:
            state: Json = json.loads(self.path.read_bytes())
            if state["version"] != VERSION:
                raise ValueError(f"it has format {state['version']}, and this version reads {VERSION}")
        except (ValueError, KeyError, TypeError) as error:
            raise ConfigError(f"Cannot use {self.path}: {error}. Restore it, or delete it.") from None
        return state

    def _save(self, state: Json) -> None:
        write_private(self.path, json.dumps(state, indent=2))


def _shown(state: Json, name: str) -> Json:
    """A profile without its key."""
    profile = state["profiles"][name]
    file = next((active["file"] for active in state["active"].values() if active["profile"] == name), None)
    public = {field: profile[field] for field in ("client", "model", "base_url")}
    return {"name": name, **public, "active": file is not None, "settings_file": file}


class ProfileRoutes(GatewayHook):
    """They write in the home folder of the server's user, so they need an admin key."""

    def __init__(self, profiles: ClientProfiles) -> None:
        self._profiles = profiles

    def routes(self, gateway: Gateway) -> list[BaseRoute]:
        profiles = self._profiles

        async def list_profiles(request: Request, key: ApiKey) -> Json:
            return {"object": "list", "data": profiles.list_profiles()}

        async def create(request: Request, key: ApiKey) -> Json:
            body = await gateway.read_json(request)
            return profiles.create(
                field(body, "name", str, True),
                field(body, "model", str, True),
                field(body, "base_url", str)
                or os.environ.get("STRETTO_PUBLIC_BASE_URL")
                or str(request.base_url),
                field(body, "client", str) or "claude-code",
                field(body, "api_key", str),
            )

        async def activate(request: Request, key: ApiKey) -> Json:
            body = await gateway.read_json(request)
            try:
                return profiles.activate(field(body, "name", str, True), bool(field(body, "overwrite", bool)))
            except SettingsConflictError as error:
                raise GatewayError(str(error), 409, error.code) from None

        async def deactivate(request: Request, key: ApiKey) -> Json:
            return profiles.deactivate(field(await gateway.read_json(request), "name", str, True))

        table = (
            ("profiles", "GET", list_profiles),
            ("proxy", "POST", create),
            ("activate", "POST", activate),
            ("deactivate", "POST", deactivate),
        )
        return [
            gateway.route(f"/api/v1/client-proxy/{name}", handler, methods=[method], admin=True)
            for name, method, handler in table
        ]
