"""`stretto demo`."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

import typer

from stretto_studio.cli import options

if TYPE_CHECKING:
    from stretto_studio.cli.terminal import Session
    from stretto_studio.cli.watching import Ending
    from stretto_studio.launch import Launch, ModelChoice


def demo(
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    price: options.Price = None,
    json: options.Json = False,
    home: options.Home = None,
) -> None:
    """Watch a support desk answer, and wait for you before a refund."""
    from contextlib import redirect_stderr

    from stretto_studio.cli import terminal, watching
    from stretto_studio.demo import TICKETS

    # Here the story is the result, so all of it goes to stdout.
    with terminal.session(json, home) as session, redirect_stderr(sys.stderr if json else sys.stdout):
        launch = _choose_model(options.model_choice(model, base_url, price))
        endings = []
        for number, ticket in enumerate(TICKETS, 1):
            terminal.say(f"\nTicket {number}: {ticket}")
            endings.append(ending := _answer(session, launch, ticket))
            if ending.exit_code not in (terminal.DONE, terminal.WAITING):
                break
        if json:
            terminal.show_json([watching.ending_data(session, each) for each in endings])
    if ending.exit_code not in (terminal.DONE, terminal.WAITING):
        terminal.say(watching.advice(session, ending))
        raise typer.Exit(ending.exit_code)


def _choose_model(choice: ModelChoice) -> Launch:
    from dataclasses import replace

    from stretto_protocols import ConfigError
    from stretto_providers import default_model
    from stretto_studio.cli.terminal import say
    from stretto_studio.demo import BLUEPRINT, WORKFLOW
    from stretto_studio.launch import Launch

    name = choice.model or os.environ.get("STRETTO_MODEL")
    if name:
        say(f"A support desk, on {name}.")
    elif choice.base_url or choice.price:
        raise ConfigError("--base-url and --price need --model, to say which model they are for.")
    elif found := default_model():
        name = found.name
        say(f"A support desk, on {name}, since {found.variable} is set.")
    else:
        say("This runs on a scripted model. For a real one, give --model or set an API key.")
    return Launch(str(BLUEPRINT), WORKFLOW, "real" if name else "scripted", replace(choice, model=name))


def _answer(session: Session, launch: Launch, ticket: str) -> Ending:
    from stretto_studio.cli import terminal, watching
    from stretto_studio.launch import open_journal

    spec, run_id = launch.load(), watching.checked_run_id(None)
    labels = launch.labels(spec)
    with launch.compile(spec) as graph, open_journal() as journal:
        ending = watching.watch(
            launch,
            graph,
            journal,
            run_id,
            lambda flow: flow.run(ticket, run_id=run_id, labels=labels),
            "tree",
        )
    if ending.result:
        terminal.say(f"Answer: {ending.result.output}")
    terminal.say(watching.summary(ending))
    if ending.exit_code == terminal.WAITING:
        terminal.say("The run is stored, and waits for you without a process. Answer now or in days:")
        terminal.say(watching.advice(session, ending))
    return ending
