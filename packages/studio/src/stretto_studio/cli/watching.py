"""Executes a run in front of the user, and reports how it ended."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, aclosing, redirect_stdout
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import typer

from stretto_patterns import listen
from stretto_protocols import (
    AnswerError,
    BudgetExceededError,
    ConfigError,
    Diverged,
    RunBusyError,
    RunMismatchError,
    RunPaused,
    RunRecord,
    UnknownRunError,
)
from stretto_studio.cli import terminal
from stretto_studio.cli.questions import how_to_answer, pending_data
from stretto_studio.cli.terminal import Session, say
from stretto_studio.gateway.keys import charged_to_its_key
from stretto_studio.launch import Launch

if TYPE_CHECKING:
    from stretto_blueprint import RuntimeGraph
    from stretto_patterns import Pattern, Result
    from stretto_trace import BaseJournal

#: `tree` draws the finished tree even where there is no terminal to show it growing.
Progress = Literal["auto", "tree", "none"]

NOTICES = {
    "simulated": "Simulated: no model is called and no tool runs. The answers are placeholders.",
    "scripted": "Scripted: the demo's script stands in for a model.",
}

_MOST_ROWS = 200


@dataclass
class Ending:
    launch: Launch
    record: RunRecord
    result: Result | None = None
    error: BaseException | None = None

    @property
    def exit_code(self) -> int:
        if isinstance(self.error, KeyboardInterrupt):
            return terminal.INTERRUPTED
        if isinstance(self.error, RunPaused):
            return terminal.WAITING
        return terminal.FAILED if self.error else terminal.DONE


def checked_run_id(given: str | None) -> str:
    """Chosen before the run starts, so that it can be named however the run ends."""
    if given is not None and (not given or given.startswith("-") or not given.isprintable()):
        raise ConfigError("--run-id must be printable text that does not begin with '-'.")
    return given or os.urandom(6).hex()


def watch(
    launch: Launch,
    graph: RuntimeGraph,
    journal: BaseJournal,
    run_id: str,
    start: Callable[[Pattern], Awaitable[Result]],
    progress: Progress = "auto",
) -> Ending:
    """Run until it ends or waits. An error that keeps the run from starting is raised."""
    flow = graph.wire_journal(journal).workflow(launch.workflow)
    result: Result | None = None
    error: BaseException | None = None
    with ExitStack() as stack:
        stack.enter_context(charged_to_its_key(journal, run_id, launch.budget is not None))
        hear = None if progress == "none" else _show_progress(stack, graph, progress)
        stack.callback(graph.close)  # console traces come before the finished tree
        stack.enter_context(redirect_stdout(sys.stderr))  # what a tool prints is not the answer

        async def follow() -> Result:
            if hear is None:
                return await start(flow)
            async with aclosing(listen(lambda: start(flow))) as chunks:
                async for chunk in chunks:
                    hear(chunk)
            final: Result = chunk.result
            return final

        try:
            result = asyncio.run(follow())
        except (RunMismatchError, RunBusyError, AnswerError, UnknownRunError):
            raise
        except (Exception, KeyboardInterrupt) as raised:
            if os.environ.get("STRETTO_DEBUG") and not isinstance(raised, RunPaused):
                raise
            error = raised
    try:
        return Ending(launch, journal.get(run_id), result, error)
    except UnknownRunError:
        if error is None:
            raise
    raise error


def _show_progress(stack: ExitStack, graph: RuntimeGraph, progress: Progress) -> Callable[[Any], None]:
    from rich.console import Console
    from rich.live import Live

    from stretto_studio.cli.tree import RunTree

    console = Console(file=sys.stderr, markup=False, emoji=False, highlight=False)
    redraws = console.is_terminal and not console.is_dumb_terminal
    tree = RunTree(log=not redraws and progress == "auto")
    graph.wire_trace(tree)

    def draw_finished() -> None:
        rows = [line for _, line in tree.rows(console)]
        if len(rows) > _MOST_ROWS:
            say(f"… {len(rows) - _MOST_ROWS} more")
        for line in rows[-_MOST_ROWS:]:
            console.print(line) if redraws else say(line.plain)

    if not tree.log:
        stack.callback(draw_finished)
    if redraws:
        stack.enter_context(Live(tree, console=console, transient=True, refresh_per_second=12))
    return tree.hear


def announce(launch: Launch, graph: RuntimeGraph) -> None:
    if launch.mode in NOTICES:
        say(NOTICES[launch.mode])
    for note in graph.stand_ins:
        say(f"  {note.message}")


def finish(session: Session, ending: Ending, quiet: bool = False) -> NoReturn:
    if session.json:
        terminal.show_json(ending_data(session, ending))
    elif ending.result:
        if not quiet and sys.stdout.isatty():
            say()
        terminal.show_answer(ending.result.output)
    if ending.error or not quiet:
        say()
        say(summary(ending))
    if ending.error:
        say(advice(session, ending))
    raise typer.Exit(ending.exit_code)


def summary(ending: Ending) -> str:
    record = ending.record
    status = "interrupted" if isinstance(ending.error, KeyboardInterrupt) else record.status
    label = "" if ending.launch.mode == "real" else f" ({ending.launch.mode})"
    usage = f" · {terminal.usage_line(record.usage)}" if record.usage and record.usage.calls else ""
    return f"Run {record.id} {status}{label}{usage}"


def advice(session: Session, ending: Ending) -> str:
    """What happened to a run that did not complete, and the commands that go on with it."""
    error, run_id, budget = ending.error, ending.record.id, ending.launch.budget
    if isinstance(error, RunPaused):
        return how_to_answer(session, ending.record)
    resume = session.command("resume", run_id)
    if not isinstance(error, Exception):
        return f"Its finished steps are stored. Go on with: {resume}"
    if isinstance(error, Diverged):
        then = f"To start again from the steps that still fit: {session.command('fork', run_id)}"
    elif isinstance(error, BudgetExceededError) and budget and error.limit in (None, budget):
        higher = float(f"{2 * max(budget, error.needed or 0):.2g}")
        then = f"To go on under a higher --budget: {resume} --budget {higher:g}"
    elif isinstance(error, BudgetExceededError):
        then = (
            "Caps come from the blueprint (sla.cost_max_usd, cost_budget.daily_usd), and from the server's "
            f"key if one started the run. Once there is room: {resume}"
        )
    else:
        then = f"Once that is fixed: {resume}"
    return f"Error: {terminal.error_data(error)['message']}\n{then}"


def ending_data(session: Session, ending: Ending) -> dict[str, Any]:
    record, result, error = ending.record, ending.result, ending.error
    failed = isinstance(error, Exception) and not isinstance(error, RunPaused)
    return {
        "run_id": record.id,
        "status": record.status,
        "workflow": ending.launch.workflow,
        "simulated": ending.launch.mode != "real",
        "output": result.output if result else None,
        "parsed": result.parsed if result else None,
        "metadata": result.metadata if result else {},
        "usage": record.usage,
        "cost": record.usage.cost if record.usage else None,
        "pending": pending_data(session, record),
        "error": terminal.error_data(error) if failed and isinstance(error, Exception) else None,
    }
