"""`stretto run` and `stretto simulate`."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from stretto_studio.cli import options
from stretto_studio.cli.resuming import Changes

if TYPE_CHECKING:
    from stretto_studio.cli.terminal import Session
    from stretto_studio.launch import Launch

Workflow = Annotated[
    str | None, typer.Argument(metavar="WORKFLOW", help="Its name. With only one, it may be left out.")
]
Input = Annotated[str | None, typer.Argument(metavar="INPUT", help="The task. Left out or -, it is stdin.")]
NewId = Annotated[
    str | None,
    typer.Option(
        "--run-id", metavar="ID", help="Name the run. Used again, it resumes or returns its result."
    ),
]
Thread = Annotated[
    str | None, typer.Option("--thread", metavar="NAME", help="Runs on one thread share a conversation.")
]

_MAX_INPUT_BYTES = 16 * 2**20


def run(
    file: options.File,
    workflow: Workflow = None,
    input: Input = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    price: options.Price = None,
    budget: options.Budget = None,
    run_id: NewId = None,
    thread: Thread = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
    home: options.Home = None,
) -> None:
    """Run a workflow of a blueprint on real models."""
    from stretto_studio.cli.terminal import session
    from stretto_studio.launch import Launch

    with session(json, home) as current:
        launch = Launch(
            str(file), workflow or "", "real", options.model_choice(model, base_url, price), budget
        )
        _start(current, launch, input, run_id, thread, quiet)


def simulate(
    file: options.File,
    workflow: Workflow = None,
    input: Input = None,
    live: Annotated[bool, typer.Option("--live", help="Use real models and tools, as `run` does.")] = False,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    price: options.Price = None,
    budget: options.Budget = None,
    run_id: NewId = None,
    thread: Thread = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
    home: options.Home = None,
) -> None:
    """Run a workflow on stand-ins: no key, no cost, no side effect."""
    from stretto_protocols import ConfigError
    from stretto_studio.cli.terminal import session
    from stretto_studio.launch import Launch

    if live:
        run(file, workflow, input, model, base_url, price, budget, run_id, thread, json, quiet, home)
        return
    with session(json, home) as current:
        if (model, base_url, price, budget) != (None, None, None, None):
            raise ConfigError("A simulation calls no model. Add --live to use these options.")
        # Placeholders must not become part of a real conversation.
        thread = thread and f"simulated:{thread}"
        _start(current, Launch(str(file), workflow or "", "simulated"), input, run_id, thread, quiet)


def _start(
    session: Session, launch: Launch, input: str | None, run_id: str | None, thread: str | None, quiet: bool
) -> NoReturn:
    from stretto_protocols import ConfigError
    from stretto_studio.cli import watching
    from stretto_studio.launch import open_journal

    spec = launch.load()
    if not launch.workflow:
        if len(spec.workflows) != 1:
            raise ConfigError(f"Name one of the workflows: {', '.join(spec.workflows) or 'there is none'}.")
        (launch.workflow,) = spec.workflows
    chosen_id = watching.checked_run_id(run_id)
    with launch.compile(spec) as graph:
        task, labels = _read_task(input), launch.labels(spec)
        with open_journal() as journal:
            if launch.continues(spec, journal, chosen_id):
                session = Changes(launch.models, launch.budget).repeated_in(session)
            watching.announce(launch, graph)
            ending = watching.watch(
                launch,
                graph,
                journal,
                chosen_id,
                lambda flow: flow.run(task, run_id=chosen_id, thread=thread, labels=labels),
                "none" if quiet else "auto",
            )
    watching.finish(session, ending, quiet)


def _read_task(given: str | None) -> str:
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
