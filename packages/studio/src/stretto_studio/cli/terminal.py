"""What both commands print with, and what only commands with stored runs need."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stretto_blueprint.cli.terminal import (
    BAD_INPUT,
    DONE,
    FAILED,
    INTERRUPTED,
    WAITING,
    as_json,
    counted,
    dollars,
    error_data,
    one_line,
    printable,
    reporting,
    say,
    show,
    show_answer,
    show_json,
    show_table,
    usage_line,
    write,
)
from stretto_protocols import UnknownRunError

__all__ = [
    "BAD_INPUT",
    "DONE",
    "FAILED",
    "INTERRUPTED",
    "WAITING",
    "Session",
    "as_json",
    "counted",
    "dollars",
    "error_data",
    "one_line",
    "printable",
    "reporting",
    "say",
    "session",
    "show",
    "show_answer",
    "show_json",
    "show_table",
    "usage_line",
    "write",
]


@dataclass(frozen=True)
class Session:
    """What all commands are told about how to report."""

    json: bool
    #: What a later command needs in order to find the same runs, and to go on as this one did.
    flags: tuple[str, ...] = ()

    def command(self, *words: str) -> str:
        """A `stretto runs` command that can be pasted."""
        program = "uv run stretto" if "UV_RUN_RECURSION_DEPTH" in os.environ else "stretto"
        return f"{program} runs {shlex.join([*words, *self.flags])}"


@contextmanager
def session(wants_json: bool, home: Path | None) -> Iterator[Session]:
    """Runs a command's body, and turns an error into a short message and an exit code."""
    if home is not None:
        home = home.expanduser().resolve()
        os.environ["STRETTO_HOME"] = str(home)
    current = Session(wants_json, () if home is None else ("--home", str(home)))
    with reporting(wants_json):
        try:
            yield current
        except UnknownRunError as error:
            raise UnknownRunError(error.problem, advice=f"See: {current.command('list')}") from None
