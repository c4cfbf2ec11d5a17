"""The `stretto` command. Each command imports what it needs when it runs, so that `--help` is quick."""

from __future__ import annotations

from typing import Annotated

import typer

from stretto_blueprint.cli.commands import add_commands, new_app
from stretto_studio.__main__ import main as main
from stretto_studio.cli import (
    changes,
    demo,
    evaluating,
    improving,
    inspecting,
    keys,
    mcp,
    profiles,
    providers,
    resuming,
    run,
    serving,
    users,
    worker,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"stretto {version('stretto-studio')}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Multi-agent systems that you can resume, replay and improve. Start with: stretto demo

    Exit codes: 0 done, 1 the run failed, 2 bad file, arguments or setup, 3 waiting for a person.
    """


app = new_app(_top)
runs = typer.Typer(help="Inspect, answer, resume and fork stored runs.", no_args_is_help=True)

app.command()(demo.demo)
app.command()(run.run)
app.command()(run.simulate)
app.command("serve", help="Start the server: the API, the model gateway and the web UI.")(serving.serve)
app.command("dashboard", help="Start the server, and open the web UI.")(serving.dashboard)
app.command()(worker.worker)
app.command()(serving.openapi)
app.command("eval")(evaluating.evaluate)
app.command()(evaluating.compare)
app.command()(evaluating.experiment)
app.command()(improving.optimize)
app.command()(improving.promote)
app.command()(evaluating.report)
app.command()(mcp.mcp)
add_commands(app, changes.diff)
app.add_typer(providers.app, name="providers")
app.add_typer(keys.app, name="keys")
app.add_typer(users.app, name="users")
app.add_typer(profiles.app, name="profiles")
app.add_typer(runs, name="runs")
runs.command("list")(inspecting.list_runs)
runs.command()(inspecting.show)
runs.command()(resuming.resume)
runs.command()(resuming.approve)
runs.command()(resuming.reject)
runs.command()(resuming.fork)
runs.command()(inspecting.cancel)
runs.command()(inspecting.export)
runs.command()(inspecting.prune)
