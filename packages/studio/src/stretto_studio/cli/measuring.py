"""What `eval`, `experiment` and `optimize` share: their inputs, their progress bar and their ending."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import typer

from stretto_optimization import (
    Ceilings,
    Dataset,
    Evaluator,
    Objective,
    Options,
    Reportable,
    summarize,
    write_report,
)
from stretto_optimization.records import new_id
from stretto_optimization.reports.redaction import report_data
from stretto_protocols import ConfigError
from stretto_studio.cli import options, terminal
from stretto_studio.launch import open_journal
from stretto_studio.measuring import Subject, named_evaluator, open_store

T = TypeVar("T")


@dataclass
class Work:
    id: str
    subject: Subject
    dataset: Dataset
    evaluators: list[Evaluator]
    options: Options
    say: Callable[[str], object]

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            with redirect_stdout(sys.stderr):  # what tools and evaluators print is not the result
                return asyncio.run(work)
        except KeyboardInterrupt:
            terminal.say(f"Paused. {resume_hint(self.id)}")
            raise typer.Exit(terminal.INTERRUPTED) from None


def resume_hint(id: str) -> str:
    return f"To go on, give the same command with --id {id}"


@contextmanager
def prepare(given: Mapping[str, Any], prefix: str) -> Iterator[Work]:
    """`given` has a command's arguments by name."""
    check_reports(given["report"])
    models = options.model_choice(given["model"], given["base_url"], given["price"])
    with ExitStack() as stack:
        with redirect_stdout(sys.stderr):
            subject = stack.enter_context(
                Subject(given["file"], given["workflow"], models, given["simulate"])
            )
            evaluators = [named_evaluator(text, subject.model) for text in given["evaluator"]]
        columns = _pairs(given["column"], "--column", "input=text")
        dataset = Dataset.load(given["dataset"], columns=columns, encoding=given["encoding"])
        allowed = given["allow_tool"] or []
        limits = {name: value for name in vars(Ceilings()) if (value := given.get(f"max_{name}")) is not None}
        settings = Options(
            ceilings=Ceilings(**limits),
            store=stack.enter_context(open_store()),
            journal=stack.enter_context(open_journal()),
            concurrency=given["concurrency"],
            repeats=given["repeats"],
            timeout=given["timeout"],
            allow_tools=given["simulate"] or "*" in allowed or allowed,
            tool_results=_pairs(given["tool_result"], "--tool-result", "refund=done"),
            about=subject.about(),
        )
        say: Callable[[str], object] = (lambda _: None) if given["quiet"] else terminal.say
        if not given["quiet"] and sys.stderr.isatty():
            settings["on_progress"] = _progress_bar(stack)
        yield Work(given["id"] or new_id(prefix), subject, dataset, evaluators, settings, say)


def objective_of(given: Mapping[str, Any]) -> Objective:
    return Objective(
        given["goal"],
        given["min_quality"],
        given["max_case_cost"],
        given["max_latency"],
        tolerance=given["tolerance"],
    )


def _pairs(texts: Sequence[str] | None, flag: str, example: str) -> dict[str, str]:
    if any("=" not in text for text in texts or ()):
        raise ConfigError(f"{flag} takes NAME=VALUE, such as {example}.")
    return dict(text.split("=", 1) for text in texts or ())


def _progress_bar(stack: ExitStack) -> Callable[[str, int, int], None]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("", total=None)
    stack.callback(bar.stop)

    def advance(label: str, done: int, total: int) -> None:
        bar.start()
        bar.update(task, description=terminal.one_line(label, 40), completed=done, total=total)

    return advance


def check_reports(paths: Sequence[Path] | None) -> None:
    """Before anything is spent."""
    for path in paths or ():
        if path.suffix.lower() not in (".json", ".md", ".html"):
            raise ConfigError(f"A report's name ends in .json, .md or .html; not {path}.")
        if not os.access(path.parent, os.W_OK) or path.is_dir():
            raise ConfigError(f"The report {path} cannot be written. Check that its folder exists.")


def present(result: Reportable, given: Mapping[str, Any]) -> None:
    if given["json"]:
        terminal.show_json(report_data(result, redact=not given["content"]))
    else:
        terminal.show(summarize(result))
    for path in given["report"] or ():
        write_report(result, path, redact=not given["content"])
        redacted = (
            ""
            if given["content"]
            else " Its cases, prompts and answers are redacted; --content includes them."
        )
        terminal.say(f"Wrote {path}.{redacted}")


def require_finished(result: Any) -> None:
    if result.status != "completed":
        terminal.say(f"{result.stopped_because} {resume_hint(result.id)}")
        raise typer.Exit(terminal.FAILED)
