"""The options that several commands share."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from stretto_blueprint.cli.options import BaseUrl as BaseUrl
from stretto_blueprint.cli.options import File as File
from stretto_blueprint.cli.options import Json as Json
from stretto_blueprint.cli.options import Model as Model
from stretto_blueprint.cli.options import Price as Price
from stretto_blueprint.cli.options import read_price
from stretto_blueprint.cli.options import read_task as read_task

if TYPE_CHECKING:
    from stretto_studio.launch import ModelChoice

Command = TypeVar("Command", bound=Callable[..., None])

Name = Annotated[str, typer.Argument(metavar="NAME")]
Served = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[BLUEPRINT]...", help="Load these, and again when they change."),
]
Config = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="The server's models, tools and limits.")
]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")]
Budget = Annotated[
    float | None, typer.Option("--budget", metavar="USD", help="Stop before the run can cost more than this.")
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]
Home = Annotated[
    Path | None,
    typer.Option("--home", metavar="DIR", help="Where runs are stored. Default: STRETTO_HOME, or .stretto."),
]


def with_options_of(*sources: Callable[..., object]) -> Callable[[Command], Command]:
    """Gives a command the keyword-only parameters of `sources` too. They arrive in its `**shared`."""

    def extend(command: Command) -> Command:
        signature = inspect.signature(command, eval_str=True)
        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        added = [
            each
            for source in sources
            for each in inspect.signature(source, eval_str=True).parameters.values()
            if each.kind is each.KEYWORD_ONLY
        ]
        vars(command)["__signature__"] = signature.replace(parameters=[*own, *added])
        return command

    return extend


def model_choice(model: str | None, base_url: str | None, price: str | None) -> ModelChoice:
    from stretto_studio.launch import ModelChoice

    return ModelChoice(model, base_url, read_price(price))


def report(json: bool, data: Any, text: str) -> None:
    from stretto_studio.cli import terminal

    if json:
        terminal.show_json(data)
    else:
        terminal.say(text)
