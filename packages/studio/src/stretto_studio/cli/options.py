"""The options that several commands share."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from stretto_studio.launch import ModelChoice

RunId = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")]
Model = Annotated[
    str | None,
    typer.Option(
        "--model", metavar="NAME", help="Use this model for every agent, such as openai:gpt-5.4-mini."
    ),
]
BaseUrl = Annotated[
    str | None, typer.Option("--base-url", metavar="URL", help="Send model calls to this server.")
]
Price = Annotated[
    str | None,
    typer.Option("--price", metavar="IN,OUT", help="US dollars per million input and output tokens."),
]
Budget = Annotated[
    float | None, typer.Option("--budget", metavar="USD", help="Stop before the run can cost more than this.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result, or the error, as JSON.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]
Home = Annotated[
    Path | None,
    typer.Option("--home", metavar="DIR", help="Where runs are stored. Default: STRETTO_HOME, or .stretto."),
]


def model_choice(model: str | None, base_url: str | None, price: str | None) -> ModelChoice:
    from stretto_protocols import ConfigError
    from stretto_studio.launch import ModelChoice

    if price is None:
        return ModelChoice(model, base_url)
    try:
        rates = [float(rate) for rate in price.split(",")]
    except ValueError:
        rates = []
    if len(rates) != 2 or not all(0 <= rate < math.inf for rate in rates):
        raise ConfigError(
            f"--price takes two amounts in dollars per million tokens, such as 3,15; not {price!r}."
        )
    return ModelChoice(model, base_url, (rates[0], rates[1]))
