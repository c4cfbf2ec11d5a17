"""`stretto profiles`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stretto_studio.cli import options
from stretto_studio.cli.keys import key_store
from stretto_studio.cli.options import Name, report

if TYPE_CHECKING:
    from stretto_studio.gateway.profiles import ClientProfiles


app = typer.Typer(help="Point Claude Code or Codex at the server.", no_args_is_help=True)


@contextmanager
def _profiles(json: bool, home: Path | None) -> Iterator[ClientProfiles]:
    from stretto_studio.gateway.profiles import ClientProfiles

    with key_store(json, home) as store:
        yield ClientProfiles(store)


@app.command("create")
def create_profile(
    name: Name,
    model: Annotated[str, typer.Option("--model", metavar="NAME", help="A model that the server has.")],
    client: Annotated[str, typer.Option("--client", help="claude-code or codex.")] = "claude-code",
    base_url: Annotated[
        str, typer.Option("--base-url", metavar="URL", envvar="STRETTO_PUBLIC_BASE_URL", help="The server.")
    ] = "http://127.0.0.1:8080",
    key_env: Annotated[
        str | None,
        typer.Option("--key-env", metavar="VARIABLE", help="Use the key in it, instead of a new one."),
    ] = None,
    json: options.Json = False,
    home: options.Home = None,
) -> None:
    """Create or update a profile. The client's settings are not touched yet."""
    from stretto_protocols import ConfigError

    with _profiles(json, home) as store:
        if key_env and not os.environ.get(key_env):
            raise ConfigError(f"The variable {key_env} is not set.")
        profile = store.create(name, model, base_url, client, key_env and os.environ[key_env])
        report(json, profile, f"Saved. To use it: stretto profiles activate {name}")


@app.command("list")
def list_profiles(json: options.Json = False, home: options.Home = None) -> None:
    """List the profiles."""
    from stretto_studio.cli.terminal import show_table

    with _profiles(json, home) as store:
        listed = store.list_profiles()
        if json or not listed:
            report(
                json, listed, "There are no profiles. Make one with: stretto profiles create NAME --model M"
            )
            return
        rows = [
            [each["name"] + " (active)" * each["active"], each["client"], each["model"], each["base_url"]]
            for each in listed
        ]
        show_table(["PROFILE", "CLIENT", "MODEL", "SERVER"], rows)


@app.command("activate")
def activate_profile(
    name: Name,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace values that you set yourself.")
    ] = False,
    json: options.Json = False,
    home: options.Home = None,
) -> None:
    """Add the profile to the client's settings."""
    with _profiles(json, home) as store:
        profile = store.activate(name, overwrite)
        report(
            json, profile, f"Wrote {profile['settings_file']}. To undo: stretto profiles deactivate {name}"
        )


@app.command("deactivate")
def deactivate_profile(name: Name, json: options.Json = False, home: options.Home = None) -> None:
    """Take the profile out of the client's settings, and put back what it replaced."""
    with _profiles(json, home) as store:
        report(json, store.deactivate(name), f"'{name}' is no longer active.")
