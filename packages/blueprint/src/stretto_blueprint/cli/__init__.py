"""The `stretto-blueprint` command. `stretto` has the same commands, through `add_commands`.

Each command imports what it needs when it runs, so that `--help` is quick.
"""

from __future__ import annotations

from collections.abc import Callable

import typer

from stretto_blueprint.cli import checking, engines


def new_app(callback: Callable[..., None]) -> typer.Typer:
    # Rich's help and tracebacks are off: the first is slow to import, and the second can show variables.
    return typer.Typer(
        callback=callback,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def add_commands(app: typer.Typer) -> None:
    """The commands that both programs have."""
    app.command()(checking.validate)
    engines.add_commands(app)


def _top() -> None:
    """Check, test, compare and package blueprints.

    Exit codes: 0 done, 1 a check failed, 2 bad file, arguments or setup.
    """


app = new_app(_top)
add_commands(app)


def main() -> None:
    app(prog_name="stretto-blueprint")
