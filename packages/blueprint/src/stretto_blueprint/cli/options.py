"""The arguments and options that several commands share."""

from __future__ import annotations

import math
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

File = Annotated[Path, typer.Argument(metavar="FILE", help="The blueprint, in YAML or JSON.")]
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
Json = Annotated[bool, typer.Option("--json", help="Print the result, or the error, as JSON.")]

_MAX_INPUT_BYTES = 16 * 2**20


def read_price(price: str | None) -> tuple[float, float] | None:
    from stretto_protocols import ConfigError

    if price is None:
        return None
    try:
        rates = [float(rate) for rate in price.split(",")]
    except ValueError:
        rates = []
    if len(rates) != 2 or not all(0 <= rate < math.inf for rate in rates):
        raise ConfigError(
            f"--price takes two amounts in dollars per million tokens, such as 3,15; not {price!r}."
        )
    return rates[0], rates[1]


def read_task(given: str | None) -> str:
    from stretto_protocols import ConfigError

    if given == "-" or (given is None and sys.stdin is not None and not sys.stdin.isatty()):
        setting = os.environ.get("STRETTO_MAX_INPUT_BYTES", "")
        most = int(setting) if setting.isdecimal() else _MAX_INPUT_BYTES
        content = sys.stdin.buffer.read(most + 1)
        if len(content) > most:
            raise ConfigError(f"The input is larger than STRETTO_MAX_INPUT_BYTES={most}.")
        content = content.removesuffix(b"\n").removesuffix(b"\r")
    else:
        content = os.fsencode(given or "")
    try:
        task = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError("The input is not UTF-8 text.") from None
    if not task.strip():
        raise ConfigError("There is no input. Give it after the workflow's name, or on stdin.")
    return task
