"""`stretto run` and `stretto simulate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from stretto_blueprint.cli import engines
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
User = Annotated[
    str | None, typer.Option("--user", metavar="NAME", help="Whose long-term memory it reads and writes.")
]


def _launch(
    file: Path,
    workflow: str | None,
    input: str | None,
    live: bool,
    *,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    price: options.Price = None,
    budget: options.Budget = None,
    run_id: NewId = None,
    thread: Thread = None,
    user: User = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
    home: options.Home = None,
    adapter: engines.Adapter = None,
    waive: engines.Waive = None,
) -> None:
    from stretto_protocols import ConfigError
    from stretto_studio.cli.terminal import session
    from stretto_studio.launch import Launch

    with session(json, home) as current:
        if live:
            models = options.model_choice(model, base_url, price)
            launch = Launch(str(file), workflow or "", "real", models, budget, adapter=adapter or "")
        else:
            if (model, base_url, price, budget) != (None, None, None, None):
                raise ConfigError("A simulation calls no model. Add --live to use these options.")
            # Placeholders must not become part of a real conversation.
            thread = thread and f"simulated:{thread}"
            launch = Launch(str(file), workflow or "", "simulated", adapter=adapter or "")
        _start(current, launch, input, run_id, thread, user, quiet, waive)


@options.with_options_of(_launch)
def run(file: engines.Source, workflow: Workflow = None, input: Input = None, **shared: Any) -> None:
    """Run a workflow of a blueprint on real models."""
    _launch(file, workflow, input, live=True, **shared)


@options.with_options_of(_launch)
def simulate(
    file: engines.Source,
    workflow: Workflow = None,
    input: Input = None,
    live: Annotated[bool, typer.Option("--live", help="Use real models and tools, as `run` does.")] = False,
    **shared: Any,
) -> None:
    """Run a workflow on stand-ins: no key, no cost, no side effect."""
    _launch(file, workflow, input, live, **shared)


def _start(
    session: Session,
    launch: Launch,
    input: str | None,
    run_id: str | None,
    thread: str | None,
    user: str | None,
    quiet: bool,
    waive: list[str] | None,
) -> NoReturn:
    from stretto_protocols import ConfigError
    from stretto_studio.cli import other_engines, watching
    from stretto_studio.cli.terminal import say
    from stretto_studio.launch import NATIVE, open_journal

    spec = launch.load()
    if not launch.workflow:
        if len(spec.workflows) != 1:
            raise ConfigError(f"Name one of the workflows: {', '.join(spec.workflows) or 'there is none'}.")
        (launch.workflow,) = spec.workflows
    if launch.choose_adapter(spec) != NATIVE:
        if launch.mode == "real":
            if (run_id, thread, user, launch.budget) != (None, None, None, None):
                raise ConfigError(
                    f"A run on '{launch.adapter}' is not stored, so it takes no --run-id, --thread, "
                    f"--user or --budget. Leave them out, or add --adapter {NATIVE}."
                )
            other_engines.run(session, launch, spec, options.read_task(input), waive, quiet)
        other_engines.announce_simulation(launch, spec, waive)
    chosen_id = watching.checked_run_id(run_id)
    with launch.compile(spec) as graph:
        task, labels = options.read_task(input), launch.labels(spec)
        with open_journal() as journal:
            if launch.continues(spec, journal, chosen_id):
                session = Changes(launch.models, launch.budget).repeated_in(session)
            for held in journal.runs(status="waiting", thread=thread, limit=1) if thread else ():
                if held.id != chosen_id:
                    say(f"To see what the thread waits for: {session.command('show', held.id)}")
            watching.announce(launch, graph)
            ending = watching.watch(
                launch,
                graph,
                journal,
                chosen_id,
                lambda flow: flow.run(task, run_id=chosen_id, thread=thread, user=user, labels=labels),
                "none" if quiet else "auto",
            )
    watching.finish(session, ending, quiet)
