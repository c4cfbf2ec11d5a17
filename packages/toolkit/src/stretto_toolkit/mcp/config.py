"""The `{"mcpServers": ...}` document."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from stretto_protocols import ConfigError, did_you_mean, register_secret
from stretto_toolkit.tools import explain

# Other clients' keys that say nothing to us. Their lists of calls that need no approval are our default.
_IGNORED = ("description", "autoApprove", "alwaysAllow")
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_SECRET_NAME = re.compile(r"key|token|secret|passw|auth|credential|cookie", re.IGNORECASE)


class ServerConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "sse"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = Field({}, repr=False)
    cwd: str | None = None
    url: str = Field("", repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    disabled: bool = False
    #: Seconds for one call.
    timeout: float = Field(300, gt=0)
    allow: list[str] | None = None
    approval: bool | Literal["writes"] | list[str] = False
    #: Without these two, the server's own hints decide.
    idempotent: list[str] | None = None
    read_only: list[str] | None = None

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either 'command' or 'url'")
        if self.type and (self.type == "stdio") != bool(self.command):
            raise ValueError(f"the type '{self.type}' does not go with '{'url' if self.url else 'command'}'")
        if self.url and not self.url.startswith(("http://", "https://")):
            raise ValueError("'url' must begin with http:// or https://")
        return self

    @property
    def is_sse(self) -> bool:
        return self.type == "sse" or (self.type is None and self.url.partition("?")[0].endswith("/sse"))


class Names:
    """Regular expressions, one of which must match a whole name: `read` is not `delete_thread`."""

    def __init__(self, patterns: Iterable[str]) -> None:
        try:
            self.patterns = [re.compile(p) for p in ([patterns] if isinstance(patterns, str) else patterns)]
        except re.error as error:
            raise ConfigError(f"{error.pattern!r} is no valid regular expression: {error}.") from None

    def __contains__(self, name: str) -> bool:
        return any(pattern.fullmatch(name) for pattern in self.patterns)

    def unmatched(self, names: list[str]) -> list[str]:
        return [pattern.pattern for pattern in self.patterns if not any(map(pattern.fullmatch, names))]


def read_config(config: Mapping[str, Any] | str | os.PathLike[str], fill: bool) -> dict[str, ServerConfig]:
    """The servers that are not disabled, with `${VARIABLE}`s filled in if `fill`."""
    if not isinstance(config, Mapping):
        try:
            config = json.loads(Path(config).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise ConfigError(f"Cannot read the MCP configuration {config}: {error}") from None
    servers = config.get("mcpServers") if isinstance(config, Mapping) else None
    if not isinstance(servers, Mapping) or not all(isinstance(each, Mapping) for each in servers.values()):
        raise ConfigError('An MCP configuration looks like {"mcpServers": {"NAME": {"command": ...}}}.')
    return {
        name: _server(name, _filled(name, given) if fill else given)
        for name, given in servers.items()
        if given.get("disabled") is not True
    }


def _server(name: str, given: Mapping[str, Any]) -> ServerConfig:
    for key in given.keys() - {*ServerConfig.model_fields, *_IGNORED}:
        hint = did_you_mean(key, [*ServerConfig.model_fields])
        raise ConfigError(f"The MCP server '{name}' has an unknown key '{key}'. {hint}")
    try:
        server = ServerConfig(**{k: v for k, v in given.items() if k not in _IGNORED})
    except ValidationError as error:
        raise ConfigError(f"The MCP server '{name}' is misconfigured: {explain(error)}.") from None
    for key, value in (server.env | server.headers).items():
        if _SECRET_NAME.search(key):
            register_secret(value.removeprefix("Bearer "))
    return server


def _filled(server: str, value: Any) -> Any:
    def look_up(match: re.Match[str]) -> str:
        found = os.environ.get(match[1], match[2])
        if found is None:
            raise ConfigError(f"The MCP server '{server}' needs the environment variable {match[1]}.")
        if _SECRET_NAME.search(match[1]):
            register_secret(found)
        return found

    if isinstance(value, Mapping):
        return {key: _filled(server, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(server, item) for item in value]
    return _VARIABLE.sub(look_up, value) if isinstance(value, str) else value
