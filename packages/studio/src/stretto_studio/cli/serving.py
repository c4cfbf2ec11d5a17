"""`stretto serve`, `stretto keys` and `stretto profiles`."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

import typer

from stretto_studio.cli import options

if TYPE_CHECKING:
    from stretto_providers import Gateway, KeyStore
    from stretto_studio.gateway.profiles import ClientProfiles

Name = Annotated[str, typer.Argument(metavar="NAME")]

keys = typer.Typer(help="Create, list and revoke the server's keys.", no_args_is_help=True)
profiles = typer.Typer(help="Point Claude Code or Codex at the server.", no_args_is_help=True)

_THIS_MACHINE = ("127.0.0.1", "localhost", "::1")


def serve(
    blueprints: Annotated[
        list[Path] | None, typer.Argument(metavar="[BLUEPRINT]...", help="Serve their workflows as models.")
    ] = None,
    host: Annotated[str, typer.Option("--host", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option("--port", min=0, max=65_535, help="0 takes a free one.")] = 8080,
    config: Annotated[
        Path | None, typer.Option("--config", metavar="FILE", help="Aliases, private servers and limits.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="NAME", help="Serve this model, and use it for every agent."),
    ] = None,
    base_url: options.BaseUrl = None,
    price: options.Price = None,
    trace: Annotated[
        Path | None, typer.Option("--trace", metavar="FILE", help="Append every event, without content.")
    ] = None,
    show_work: Annotated[
        bool, typer.Option("--show-work", help="Stream what a workflow's agents say, as reasoning.")
    ] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Do not log each call.")] = False,
    json: options.Json = False,
    home: options.Home = None,
) -> None:
    """Serve models and workflows in the OpenAI and Anthropic APIs."""
    from stretto_providers import serve as run_server
    from stretto_studio.cli.terminal import session
    from stretto_studio.gateway.compose import open_gateway

    with session(json, home):
        _refuse_loop(host, port)
        models = options.model_choice(model, base_url, price)
        with open_gateway(
            blueprints or (), config, models, trace_file=trace, log_calls=not quiet, show_work=show_work
        ) as gateway:
            run_server(gateway, host, port, on_listen=lambda url: _announce(gateway, url, json))


def _refuse_loop(host: str, port: int) -> None:
    """A shell that is set up for a client would have the gateway call itself."""
    from stretto_protocols import ConfigError

    for variable in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
        address = urlsplit(os.environ.get(variable, ""))
        if address.hostname in (host, *_THIS_MACHINE) and address.netloc.endswith(f":{port}"):
            raise ConfigError(f"{variable} points at this server itself. Unset it here; it is for clients.")


def _announce(gateway: Gateway, url: str, json: bool) -> None:
    from stretto_studio.cli import terminal

    known = [key.name for key in gateway.keys.list_keys()]
    secret = None if known else gateway.keys.create("admin", admin=True)
    terminal.say(
        f"Listening on {url}\nModels: {', '.join(gateway.catalog.named)}; /v1/models lists them all."
    )
    if urlsplit(url).hostname not in _THIS_MACHINE:
        terminal.say("Other machines can reach it, and keys travel in the clear: put TLS in front of it.")
    if secret:
        terminal.say("Its first key is shown only this once:")
    elif "owner" in known:
        terminal.say("The key is STRETTO_API_KEY.")
    else:
        terminal.say(f"It takes the keys {', '.join(known)}. For another: stretto keys create NAME")
    if json:
        terminal.show_json({"url": url, "key": secret})
    elif secret:
        terminal.show(secret)


@contextmanager
def _keys(json: bool, home: Path | None) -> Iterator[KeyStore]:
    from stretto_studio.cli.terminal import session
    from stretto_studio.gateway.keys import open_keys

    with session(json, home), closing(open_keys()) as store:
        yield store


def _report(json: bool, data: Any, text: str) -> None:
    from stretto_studio.cli import terminal

    if json:
        terminal.show_json(data)
    else:
        terminal.say(text)


@keys.command("create")
def create_key(
    name: Name,
    model: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="PATTERN", help="Allow only these. Repeat it for more."),
    ] = None,
    daily_usd: Annotated[float | None, typer.Option("--daily-usd", help="Dollars per UTC day.")] = None,
    daily_tokens: Annotated[int | None, typer.Option("--daily-tokens", help="Tokens per UTC day.")] = None,
    rpm: Annotated[int | None, typer.Option("--rpm", help="Requests per minute.")] = None,
    admin: Annotated[bool, typer.Option("--admin", help="Let it manage the server.")] = False,
    json: options.Json = False,
    home: options.Home = None,
) -> None:
    """Make a key and print it. Only its hash is stored."""
    from stretto_studio.cli.terminal import show

    with _keys(json, home) as store:
        secret = store.create(
            name,
            models=model or "*",
            daily_usd=daily_usd,
            daily_tokens=daily_tokens,
            requests_per_minute=rpm,
            admin=admin,
        )
        _report(json, {**vars(store.get(name)), "key": secret}, "It is shown only this once:")
        if not json:
            show(secret)


@keys.command("list")
def list_keys(json: options.Json = False, home: options.Home = None) -> None:
    """List the keys, with their limits and what they used today (UTC)."""
    from stretto_protocols import Usage
    from stretto_studio.cli import terminal
    from stretto_studio.cli.terminal import show_table

    with _keys(json, home) as store:
        today = time.strftime("%Y-%m-%d", time.gmtime())
        listed = [(key, store.usage(key, today)) for key in store.list_keys()]
        if json or not listed:
            data = [{**vars(key), "today": used, "total": store.usage(key)} for key, used in listed]
            _report(json, data, "There are no keys. Make one with: stretto keys create NAME")
            return
        rows = []
        for key, used in listed:
            limits = (
                (key.daily_usd, "${:g} a day"),
                (key.daily_tokens, "{:,} tokens a day"),
                (key.requests_per_minute, "{} a minute"),
            )
            shown = ", ".join(form.format(limit) for limit, form in limits if limit is not None)
            total = Usage.total(used.values())
            spent = f"{terminal.counted(total.calls, 'call')}, {terminal.dollars(total.cost)}"
            rows.append([key.name + " (admin)" * key.admin, shown or "none", spent, ", ".join(key.models)])
        show_table(["KEY", "LIMITS", "TODAY", "MODELS"], rows)


@keys.command("revoke")
def revoke_key(name: Name, json: options.Json = False, home: options.Home = None) -> None:
    """Refuse a key from now on, on a running server too."""
    with _keys(json, home) as store:
        store.revoke(name)
        _report(json, {"name": name, "revoked": True}, f"Revoked '{name}'.")


@contextmanager
def _profiles(json: bool, home: Path | None) -> Iterator[ClientProfiles]:
    from stretto_studio.gateway.profiles import ClientProfiles

    with _keys(json, home) as store:
        yield ClientProfiles(store)


@profiles.command("create")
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
        _report(json, profile, f"Saved. To use it: stretto profiles activate {name}")


@profiles.command("list")
def list_profiles(json: options.Json = False, home: options.Home = None) -> None:
    """List the profiles."""
    from stretto_studio.cli.terminal import show_table

    with _profiles(json, home) as store:
        listed = store.list_profiles()
        if json or not listed:
            _report(
                json, listed, "There are no profiles. Make one with: stretto profiles create NAME --model M"
            )
            return
        rows = [
            [each["name"] + " (active)" * each["active"], each["client"], each["model"], each["base_url"]]
            for each in listed
        ]
        show_table(["PROFILE", "CLIENT", "MODEL", "SERVER"], rows)


@profiles.command("activate")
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
        _report(
            json, profile, f"Wrote {profile['settings_file']}. To undo: stretto profiles deactivate {name}"
        )


@profiles.command("deactivate")
def deactivate_profile(name: Name, json: options.Json = False, home: options.Home = None) -> None:
    """Take the profile out of the client's settings, and put back what it replaced."""
    with _profiles(json, home) as store:
        _report(json, store.deactivate(name), f"'{name}' is no longer active.")
