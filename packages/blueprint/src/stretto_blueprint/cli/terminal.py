"""Everything that a command prints: answers on stdout, the rest on stderr."""

from __future__ import annotations

import json
import logging
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from stretto_protocols import (
    AnswerError,
    ConfigError,
    RunMismatchError,
    StrettoError,
    UnknownRunError,
    Usage,
    describe,
    scrub,
)

DONE, FAILED, BAD_INPUT, WAITING, INTERRUPTED = 0, 1, 2, 3, 130

# Control characters, and those that reorder text: either could make an approval show what it is not.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text that a terminal shows and does not obey."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], scrub(text).replace("\r\n", "\n"))


def one_line(text: str, width: int) -> str:
    line = printable(" ".join(text[: width * 8].split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "replace").decode(encoding) + "\n")
    stream.flush()


def say(text: str = "") -> None:
    write(sys.stderr, printable(text))


def show(text: str = "") -> None:
    write(sys.stdout, printable(text))


def show_answer(text: str) -> None:
    """A pipe or a file gets the answer exactly."""
    write(sys.stdout, printable(text) if sys.stdout.isatty() else scrub(text))


def as_json(data: Any) -> str:
    return json.dumps(json.loads(scrub(describe(data))), indent=2)


def show_json(data: Any) -> None:
    write(sys.stdout, as_json(data))


def show_table(header: list[str], rows: Sequence[list[str]]) -> None:
    """Only the last column is cut to fit, so that an id can always be copied whole."""
    cells = [[one_line(cell, 512) for cell in row[:-1]] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    room = max(shutil.get_terminal_size((120, 24)).columns - sum(widths) - 2 * len(widths), 24)
    for fixed, row in zip(cells, (header, *rows), strict=True):
        show("  ".join([*map(str.ljust, fixed, widths), one_line(row[-1], room)]).rstrip())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:,.2f}" if cost == 0 or cost >= 1 else f"${cost:.{6 if cost < 0.01 else 4}f}"


def usage_line(usage: Usage) -> str:
    about = "~" if usage.estimated else ""
    cost = "cost unknown (set --price IN,OUT)" if usage.cost is None else dollars(usage.cost)
    tokens = f"{about}{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    return f"{counted(usage.calls, 'call')} · {tokens} · {cost}"


def error_data(error: Exception) -> dict[str, Any]:
    ours = isinstance(error, StrettoError)
    message = str(error) if ours else f"{type(error).__name__}: {error}"
    data = {"code": getattr(error, "code", "") if ours else "exception", "message": message}
    return {**data, "issues": error.issues} if ours and hasattr(error, "issues") else data


class _LogHandler(logging.Handler):
    """Warnings may quote a model or a tool."""

    def emit(self, record: logging.LogRecord) -> None:
        cause = f" ({record.exc_info[1]!r})" if record.exc_info else ""
        say(f"Warning: {record.getMessage()}{cause}")


@contextmanager
def reporting(wants_json: bool = False) -> Iterator[None]:
    """Runs a command's body, and turns an error into a short message and an exit code."""
    logger, handler = logging.getLogger("stretto"), _LogHandler(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    except Exception as error:
        import typer

        if isinstance(error, typer.Exit | BrokenPipeError) or os.environ.get("STRETTO_DEBUG"):
            raise
        data = error_data(error)
        say(data["message"] if "issues" in data else f"Error: {data['message']}")
        if wants_json:
            show_json({"status": "error", "error": data})
        bad_input = isinstance(error, ConfigError | AnswerError | UnknownRunError | RunMismatchError)
        sys.exit(BAD_INPUT if bad_input else FAILED)
    finally:
        logger.removeHandler(handler)
