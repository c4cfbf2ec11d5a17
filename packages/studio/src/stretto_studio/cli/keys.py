"""`stretto keys`."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from stretto_studio.cli import options
from stretto_studio.cli.options import Name, report

if TYPE_CHECKING:
    from stretto_providers import KeyStore


app = typer.Typer(help="Create, list and revoke the server's keys.", no_args_is_help=True)


@contextmanager
def key_store(json: bool, home: Path | None) -> Iterator[KeyStore]:
    from stretto_studio.cli.terminal import session
    from stretto_studio.gateway.keys import open_keys

    with session(json, home), closing(open_keys()) as store:
        yield store


@app.command("create")
def create_key(
    name: Name,
    model: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="PATTERN", help="Allow only these. Repeat it for more."),
    ] = None,
    daily_usd: Annotated[float | None, typer.Option("--daily-usd", help="Dollars per UTC day.")] = None,
    daily_tokens: Annotated[int | None, typer.Option("--daily-tokens", help="Tokens per UTC day.")] = None,
    rpm: Annotated[int | None, typer.Option("--rpm", help="Requests per minute.")] = None,
    project: Annotated[
        str | None, typer.Option("--project", metavar="ID", help="Let it use this project in the API.")
    ] = None,
    role: Annotated[
        Literal["viewer", "editor", "owner"], typer.Option("--role", help="Its role there.")
    ] = "editor",
    admin: Annotated[bool, typer.Option("--admin", help="Let it manage the server.")] = False,
    json: options.Json = False,
    home: options.Home = None,
) -> None:
    """Make a key and print it. Only its hash is stored."""
    from stretto_studio.cli.terminal import show

    with key_store(json, home) as store:
        models = model or ["*"]
        if project is not None:
            from stretto_studio.services.access import NO_MODELS

            _require_project(project, admin)
            models = model or [NO_MODELS]  # the gateway serves other projects' workflows too
        secret = store.create(
            name,
            models=models,
            daily_usd=daily_usd,
            daily_tokens=daily_tokens,
            requests_per_minute=rpm,
            admin=admin,
            project=project,
            role=role if project else None,
        )
        report(json, {**vars(store.get(name)), "key": secret}, f"Made the key {name}. It is shown only once.")
        if not json:
            show(secret)


def _require_project(project_id: str, admin: bool) -> None:
    from stretto_protocols import ConfigError
    from stretto_studio.services.access import OPERATOR
    from stretto_studio.services.paging import everything
    from stretto_studio.studio import Studio

    if admin:
        raise ConfigError("An admin key has every project, so give it none.")
    with Studio() as studio:
        known = {each.id: each.name for each in everything(partial(studio.projects.list, OPERATOR))}
    if project_id not in known:
        listed = ", ".join(f"{id} ({name})" for id, name in islice(known.items(), 20))
        raise ConfigError(f"No project has the id '{project_id}'. The newest are {listed}.")


@app.command("list")
def list_keys(json: options.Json = False, home: options.Home = None) -> None:
    """List the keys, with their limits and what they used today (UTC)."""
    from stretto_protocols import Usage
    from stretto_studio.cli import terminal
    from stretto_studio.cli.terminal import show_table

    with key_store(json, home) as store:
        today = time.strftime("%Y-%m-%d", time.gmtime())
        listed = [(key, store.usage(key, today)) for key in store.list_keys()]
        if json or not listed:
            data = [{**vars(key), "today": used, "total": store.usage(key)} for key, used in listed]
            report(json, data, "There are no keys. Make one with: stretto keys create NAME")
            return
        rows = []
        for key, used in listed:
            limits = (
                (None if key.daily_usd is None else terminal.dollars(key.daily_usd), "{} a day"),
                (key.daily_tokens, "{:,} tokens a day"),
                (key.requests_per_minute, "{} a minute"),
            )
            shown = ", ".join(form.format(limit) for limit, form in limits if limit is not None)
            total = Usage.total(used.values())
            spent = f"{terminal.counted(total.calls, 'call')}, {terminal.dollars(total.cost)}"
            rows.append([key.name + " (admin)" * key.admin, shown or "none", spent, ", ".join(key.models)])
        show_table(["KEY", "LIMITS", "TODAY", "MODELS"], rows)


@app.command("revoke")
def revoke_key(name: Name, json: options.Json = False, home: options.Home = None) -> None:
    """Refuse a key from now on, on a running server too."""
    with key_store(json, home) as store:
        store.revoke(name)
        report(json, {"name": name, "revoked": True}, f"Revoked '{name}'.")
