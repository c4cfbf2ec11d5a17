"""Where Claude Code and Codex keep their settings, and which of them point at a gateway."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

from stretto_protocols import ConfigError


class Client(NamedTuple):
    folder_variable: str
    folder: str
    file_name: str
    parse: Callable[[str], Any]
    render: Callable[[Any], str]
    #: From an address, a key and a model, to values by their dotted paths.
    settings: Callable[[str, str, str], dict[str, str]]

    @property
    def file(self) -> Path:
        return Path(
            os.environ.get(self.folder_variable) or Path.home() / self.folder, self.file_name
        ).absolute()


def _claude_code(url: str, key: str, model: str) -> dict[str, str]:
    # It sends background work and sub-agents to its own tiers, whose names the gateway may not serve.
    tiers = {f"env.ANTHROPIC_DEFAULT_{tier}_MODEL": model for tier in ("HAIKU", "SONNET", "OPUS")}
    return {
        "env.ANTHROPIC_BASE_URL": url,
        "env.ANTHROPIC_AUTH_TOKEN": key,
        "env.ANTHROPIC_MODEL": model,
        **tiers,
    }


def _codex(url: str, key: str, model: str) -> dict[str, str]:
    provider = {
        "name": "Stretto",
        "base_url": f"{url}/v1",
        "wire_api": "responses",
        "experimental_bearer_token": key,
    }
    own = {f"model_providers.stretto.{name}": value for name, value in provider.items()}
    return {"model": model, "model_provider": "stretto", **own}


def _render_json(data: Any) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


CLIENTS = {
    "claude-code": Client(
        "CLAUDE_CONFIG_DIR",
        ".claude",
        "settings.json",
        lambda text: json.loads(text or "{}"),
        _render_json,
        _claude_code,
    ),
    "codex": Client("CODEX_HOME", ".codex", "config.toml", tomlkit.parse, tomlkit.dumps, _codex),
}


class SettingsFile:
    """A client's file, edited value by value so that the rest stays, TOML's comments included."""

    def __init__(self, client: Client, path: Path) -> None:
        self._client, self.path = client, path
        try:
            self._data = client.parse(path.read_text("utf-8-sig") if path.exists() else "")
        except (OSError, ValueError, tomlkit.exceptions.TOMLKitError) as error:
            raise ConfigError(f"{path} cannot be read, so it was left as it is: {error}") from None

    def get(self, dotted: str) -> Any:
        value = self._data
        for name in dotted.split("."):
            if not isinstance(value, dict):
                raise ConfigError(f"{self.path} has no place for {dotted}, so it was left as it is.")
            if name not in value:
                return None
            value = value[name]
        return value.unwrap() if hasattr(value, "unwrap") else value

    def set(self, dotted: str, value: Any) -> None:
        """`None` removes the setting, and any table that this leaves empty."""
        _set(self._data, dotted.split("."), value)

    def save(self) -> None:
        write_private(self.path, self._client.render(self._data))


def _set(table: Any, names: list[str], value: Any) -> None:
    name, *rest = names
    if rest:
        if name not in table:
            table[name] = {}
        _set(table[name], rest, value)
        if not table[name]:
            del table[name]
    elif value is None:
        table.pop(name, None)
    else:
        table[name] = value


def write_private(path: Path, text: str) -> None:
    """Replace the file in one move, for its owner alone: it holds a key. A link to it stays a link."""
    path = path.resolve()
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            (draft := Path(folder, path.name)).touch(0o600)
            draft.write_text(text, "utf-8")
            os.replace(draft, path)
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"{path} cannot be written, so it was left as it is: {error}") from None
