"""`stretto serve`, `stretto dashboard` and `stretto openapi`."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from stretto_studio.cli import options

if TYPE_CHECKING:
    from stretto_studio.server.app import Server

_THIS_MACHINE = ("127.0.0.1", "localhost", "::1")


def _command(in_browser: bool) -> Callable[..., None]:
    def command(
        blueprints: options.Served = None,
        host: Annotated[str, typer.Option("--host", help="The address to listen on.")] = "127.0.0.1",
        port: Annotated[int, typer.Option("--port", min=0, max=65_535, help="0 takes a free one.")] = 8080,
        config: options.Config = None,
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
        browser: Annotated[
            bool, typer.Option("--open/--no-open", help="Open the web UI, signed in.")
        ] = in_browser,
        quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Do not log each call.")] = False,
        json: options.Json = False,
        home: options.Home = None,
    ) -> None:
        from stretto_providers import serve as listen
        from stretto_studio.cli.terminal import session
        from stretto_studio.gateway.compose import open_gateway
        from stretto_studio.server.app import Server
        from stretto_studio.server.logs import start_logging
        from stretto_studio.settings import Settings
        from stretto_studio.studio import Studio

        with session(json, home):
            _refuse_loop(host, port)
            settings = Settings.from_environment()
            settings = settings.model_copy(update={"allowed_hosts": (*settings.allowed_hosts, host.lower())})
            if quiet and settings.log_level == "info":
                settings = settings.model_copy(update={"log_level": "warning"})
            models = options.model_choice(model, base_url, price)
            with (
                Studio(blueprints or (), config, models, settings) as studio,
                open_gateway(
                    studio, trace_file=trace, log_calls=not quiet, show_work=show_work, lenient=in_browser
                ) as gateway,
            ):
                server = Server(studio, gateway)

                def ready(url: str) -> None:
                    start_logging(settings)
                    _announce(server, url, json, link=in_browser or browser, browser=browser)

                listen(server, host, port, on_listen=ready, on_stop=studio.stopping.set)

    return command


serve, dashboard = _command(in_browser=False), _command(in_browser=True)


def openapi() -> None:
    """Print the API's OpenAPI document, from which clients are generated."""
    from stretto_studio.cli.terminal import show_json
    from stretto_studio.server.api import Api

    show_json(Api().openapi())


def _refuse_loop(host: str, port: int) -> None:
    """A shell that is set up for a client would have the gateway call itself."""
    from stretto_protocols import ConfigError

    for variable in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
        address = urlsplit(os.environ.get(variable, ""))
        if address.hostname in (host, *_THIS_MACHINE) and address.netloc.endswith(f":{port}"):
            raise ConfigError(f"{variable} points at this server itself. Unset it here; it is for clients.")


def _announce(server: Server, url: str, json: bool, link: bool, browser: bool) -> None:
    from stretto_studio.cli import terminal

    keys = server.studio.keys
    known = [key.name for key in keys.list_keys()]
    secret = None if known else keys.create("admin", admin=True)
    models = ", ".join(server.gateway.catalog.named)
    terminal.say(f"Listening on {url}\nModels: {models}; /v1/models lists them all.")
    if urlsplit(url).hostname not in _THIS_MACHINE:
        terminal.say("Other machines can reach it, and keys travel in the clear: put TLS in front of it.")
    address = None
    if link:
        # A ticket works once, so neither the browser's history nor its command line holds a key.
        here = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
        first = next(iter(server.studio.definitions.files.projects.values()), None)
        page = f"{here}/p/{first}/overview" if first else f"{here}/"
        address = f"{page}?token={server.studio.sessions.ticket()}"
        terminal.say(f"This link signs you in, once: {address}")
        if browser:
            _open(f"{page}?token={server.studio.sessions.ticket()}")
    if secret:
        terminal.say("Its first key is shown only this once:")
    elif "owner" in known:
        terminal.say("The key is STRETTO_API_KEY.")
    else:
        terminal.say(f"It takes the keys {', '.join(known)}. For another: stretto keys create NAME --admin")
    if json:
        terminal.show_json({"url": url, "key": secret, "link": address})
    elif secret:
        terminal.show(secret)


def _open(address: str) -> None:
    import threading
    import webbrowser

    # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
