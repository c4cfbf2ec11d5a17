"""The `stretto-blueprint` command. `stretto` has the same commands, through `add_commands`.

Each command imports what it needs when it runs, so that `--help` is quick.
"""

from __future__ import annotations

import sys
from collections.abc import Callable

import typer

from stretto_blueprint.cli import checking, engines, showing


def new_app(callback: Callable[..., None]) -> typer.Typer:
    # Rich's help and tracebacks are off: the first is slow to import, and the second can show variables.
    return typer.Typer(
        callback=callback,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def start(app: typer.Typer, name: str) -> None:
    """Run `app` as this process's program, without building the commands that are not asked for."""
    wanted = sys.argv[1] if sys.argv[1:] else ""
    # Typer builds every command before it runs one.
    named = [
        each
        for each in app.registered_commands
        if wanted == (each.name or getattr(each.callback, "__name__", ""))
    ]
    if named:
        app.registered_commands, app.registered_groups = named, []
    app(prog_name=name)


def add_commands(app: typer.Typer, diff: Callable[..., None] = checking.diff) -> None:
    """The commands that both programs have. `stretto` has a `diff` that also reads stored runs."""
    app.command()(checking.validate)
    app.command("test")(checking.check_contracts)
    for command in (showing.plan, diff, showing.render, showing.generate):
        app.command()(command)
    for command in (showing.apply, showing.get, showing.describe, showing.schema):
        app.command()(command)
    engines.add_commands(app)


def _top() -> None:
    """Check, test, compare and package blueprints.

    Exit codes: 0 done, 1 a check failed, 2 bad file, arguments or setup.
    """


app = new_app(_top)
add_commands(app)
