"""`stretto runs` on the server's runs. Only the server has their models and tools, so it executes them."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from stretto_protocols import ConfigError, RunPaused, RunRecord, StrettoError, UnknownRunError, database_url
from stretto_studio.cli import terminal
from stretto_studio.launch import Launch, home
from stretto_studio.services.runs.records import SERVER_LABEL, find, mode_of

if TYPE_CHECKING:
    from stretto_studio.cli.resuming import Changes
    from stretto_studio.services.access import Caller
    from stretto_studio.services.runs.service import Runs
    from stretto_studio.studio import Studio
    from stretto_trace import BaseJournal

#: How long a command waits for a server to take the run.
PATIENCE_SECONDS = 5.0


def has_studio() -> bool:
    return bool(database_url()) or (home() / "studio.db").exists()


def is_the_servers(journal: BaseJournal, run_id: str) -> bool:
    """A run that is still queued is not in the journal."""
    record = find(journal, run_id)
    return SERVER_LABEL in record.labels if record else has_studio()


@contextmanager
def opened(run_id: str) -> Iterator[tuple[Studio, Caller]]:
    from stretto_studio.services.access import OPERATOR
    from stretto_studio.services.errors import ConflictError, NotFoundError
    from stretto_studio.studio import Studio

    with Studio() as studio:
        studio.runs.flows.at_hand = False
        try:
            yield studio, OPERATOR
        except NotFoundError:
            raise UnknownRunError(f"There is no run {run_id!r}.") from None
        except ConflictError as error:
            raise ConfigError(str(error)) from None


def record_of(studio: Studio, caller: Caller, run_id: str) -> RunRecord:
    """With the server's status, and also for a run that has not begun."""
    run: Any = studio.runs.reading.get(caller, run_id)
    labels = {SERVER_LABEL: {"mode": "simulated" if run.simulated else "real"}}
    record = find(studio.journal, run_id) or RunRecord(
        run_id, run.workflow, run.input, thread=run.thread, labels=labels, created=run.created.timestamp()
    )
    still_open = {question.id for question in run.pending}
    record.status, record.error = run.status, run.error
    record.pending = [question for question in record.pending if question.id in still_open]
    return record


def go_on(
    session: terminal.Session, run_id: str, changes: Changes, quiet: bool, answer: dict[str, Any] | None
) -> NoReturn:
    from stretto_studio.services.runs.models import Again, Answer

    def act(runs: Runs, caller: Caller) -> Any:
        if answer is None:
            return runs.control.resume(caller, run_id, Again(budget=changes.budget))
        if changes.budget is not None:
            raise ConfigError("The server's run keeps its budget. If that runs out, resume it with --budget.")
        return runs.control.answer(caller, run_id, [Answer(**answer)])

    _hand_over(session, run_id, changes, quiet, act)


def fork(
    session: terminal.Session, run_id: str, changes: Changes, quiet: bool, edit: dict[str, Any]
) -> NoReturn:
    from stretto_studio.services.runs.models import NewFork

    new = NewFork(budget=changes.budget, **edit)
    others = replace(changes, models=replace(changes.models, model=None))
    _hand_over(
        session,
        run_id,
        others,
        quiet,
        lambda runs, caller: asyncio.run(runs.starting.fork(caller, run_id, new)),
    )


def _hand_over(
    session: terminal.Session, run_id: str, changes: Changes, quiet: bool, act: Callable[[Runs, Caller], Any]
) -> NoReturn:
    """Do what `act` does through the API's service, and follow the run that it returns."""
    from stretto_patterns import Result
    from stretto_studio.cli import watching

    with opened(run_id) as (studio, caller):
        studio.runs.index.row(caller, run_id)
        if any(vars(changes.models).values()) or changes.blueprint:
            raise ConfigError("The server goes on with this run, with its own models and the run's version.")
        run_id, deadline = act(studio.runs, caller).id, time.monotonic() + PATIENCE_SECONDS
        while (status := studio.runs.reading.state(caller, run_id).status) in ("queued", "running"):
            record = find(studio.journal, run_id)
            if time.monotonic() > deadline and not (record and record.status == "running"):
                break
            time.sleep(0.1)
        record = record_of(studio, caller, run_id)
    launch = Launch("", record.name, "real" if mode_of(record) == "real" else "simulated")
    ending = watching.Ending(launch, record)
    if status in ("queued", "running"):
        if session.json:
            terminal.show_json(watching.ending_data(session, ending))
        terminal.say(f"Run {run_id} is {status}. It goes on when a server takes it.")
        raise typer.Exit(terminal.WAITING)
    if status == "completed":
        ending.result = Result(record.output or "", metadata=(record.result or {}).get("metadata", {}))
    elif status == "waiting":
        ending.error = RunPaused(run_id, record.pending)
    else:
        ending.error = StrettoError(record.error or "The run was cancelled.")
    watching.finish(session, ending, quiet)
