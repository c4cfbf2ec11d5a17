"""The commands that go on with a stored run: resume, approve, reject and fork."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, NoReturn

import typer

from stretto_studio.cli import options

if TYPE_CHECKING:
    from stretto_patterns import Pattern, Result
    from stretto_protocols import Question
    from stretto_studio.cli.terminal import Session
    from stretto_studio.launch import Launch, ModelChoice
    from stretto_trace import BaseJournal

QuestionId = Annotated[
    str | None, typer.Argument(metavar="QUESTION", help="The question's id, if several are open.")
]
Blueprint = Annotated[
    Path | None, typer.Option("--blueprint", metavar="FILE", help="Where the run's blueprint is now.")
]
AsStarted = Annotated[
    bool, typer.Option("--as-started", help="Use the blueprint as it was when the run began.")
]
AllowChanges = Annotated[
    bool, typer.Option("--allow-changes", help="Accept a changed definition if the stored steps still fit.")
]


class _Reply(NamedTuple):
    question_id: str | None
    #: Gives the fields of the answer.
    to: Callable[[Question], dict[str, Any]]


def _go_on(
    run_id: str,
    reply: _Reply | None,
    *,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    price: options.Price = None,
    budget: options.Budget = None,
    blueprint: Blueprint = None,
    as_started: AsStarted = False,
    allow_changes: AllowChanges = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
    home: options.Home = None,
) -> None:
    from stretto_studio.cli.terminal import session

    with session(json, home) as current:
        changes = Changes(options.model_choice(model, base_url, price), budget, blueprint, as_started)
        _resume(current, run_id, changes, reply, allow_changes, quiet)


@options.with_options_of(_go_on)
def resume(run_id: options.RunId, **shared: Any) -> None:
    """Go on with a run that failed or was interrupted. No finished step runs again."""
    _go_on(run_id, None, **shared)


@options.with_options_of(_go_on)
def approve(
    run_id: options.RunId,
    question_id: QuestionId = None,
    edits: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change an argument of the tool call. Repeatable."),
    ] = None,
    answer: Annotated[
        str | None,
        typer.Option(
            "--answer",
            metavar="VALUE",
            help="The answer to a question, text to replace a draft, or the result of a tool that ran.",
        ),
    ] = None,
    **shared: Any,
) -> None:
    """Approve or answer what a run waits for, and go on with it."""
    from stretto_studio.cli.questions import approval

    reply = _Reply(question_id, lambda question: approval(question, edits or [], answer))
    _go_on(run_id, reply, **shared)


@options.with_options_of(_go_on)
def reject(
    run_id: options.RunId,
    question_id: QuestionId = None,
    reason: Annotated[str, typer.Option("--reason", metavar="TEXT", help="What the model is told.")] = "",
    **shared: Any,
) -> None:
    """Refuse what a run waits for, and go on with it."""
    from stretto_studio.cli.questions import rejection

    reply = _Reply(question_id, lambda question: rejection(question, reason))
    _go_on(run_id, reply, **shared)


def fork(
    run_id: options.RunId,
    at: Annotated[
        int | None, typer.Option("--at", metavar="STEP", help="The step to run again, from `runs show`.")
    ] = None,
    prompt: Annotated[
        str | None, typer.Option("--prompt", metavar="TEXT", help="That agent's new system prompt.")
    ] = None,
    result: Annotated[
        str | None, typer.Option("--result", metavar="VALUE", help="Use this in place of the step's result.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="NAME", help="That agent's new model; without --at, everyone's."),
    ] = None,
    base_url: options.BaseUrl = None,
    price: options.Price = None,
    budget: options.Budget = None,
    new_id: Annotated[str | None, typer.Option("--run-id", metavar="ID", help="Name the new run.")] = None,
    blueprint: Blueprint = None,
    as_started: AsStarted = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
    home: options.Home = None,
) -> None:
    """Start a new run from a stored one. Steps that do not change cost nothing."""
    from stretto_protocols import KEEP, ConfigError
    from stretto_studio.cli import server_runs
    from stretto_studio.cli.questions import json_or_text
    from stretto_studio.cli.terminal import session
    from stretto_studio.cli.watching import checked_run_id
    from stretto_studio.launch import Launch, open_journal
    from stretto_studio.services.runs.decisions import fork_result

    with session(json, home) as current, open_journal(create=False) as journal:
        value = KEEP if result is None else result
        if (at, prompt, result) != (None, None, None):
            try:
                value = fork_result(journal, run_id, at, value, json_or_text)
            except ConfigError:
                raise ConfigError(
                    f"Give --at a step's number from: {current.command('show', run_id)}"
                ) from None
        changes = Changes(options.model_choice(model, base_url, price), budget, blueprint, as_started)
        if server_runs.is_the_servers(journal, run_id):
            if new_id:
                raise ConfigError("The server names its own runs. Leave out --run-id.")
            edit = {"at": at, "prompt": prompt, "model": model, "result": None if value is KEEP else value}
            server_runs.fork(current, run_id, changes, quiet, edit)
        launch, fork_id = Launch.of(journal.get(run_id)), checked_run_id(new_id)
        launch.step_model = launch.models if at and model else None
        changes.apply(launch)

        def start(flow: Pattern, labels: dict[str, Any]) -> Awaitable[Result]:
            return flow.fork(
                run_id,
                at,
                prompt=prompt,
                model=launch.step_model.provider() if launch.step_model else None,
                result=value,
                new_run_id=fork_id,
                labels=labels,
            )

        _execute(current, launch, journal, fork_id, start, as_started, quiet)


@dataclass(frozen=True)
class Changes:
    """What a command changes about the way a run was started."""

    models: ModelChoice
    budget: float | None
    blueprint: Path | None = None
    as_started: bool = False

    def apply(self, launch: Launch) -> None:
        from stretto_protocols import ConfigError
        from stretto_studio.launch import WITHHELD, ModelChoice

        if self.models.model and launch.mode != "real":
            raise ConfigError(f"This is a {launch.mode} run, so it takes no --model. Start a new run.")
        if launch.step_model:
            launch.step_model = launch.step_model.updated(self.models)
            if launch.models.base_url == WITHHELD:
                launch.models = launch.models.updated(ModelChoice(base_url=self.models.base_url))
        else:
            launch.models = launch.models.updated(self.models)
        if self.budget is not None:
            launch.budget = self.budget
        if self.blueprint:
            if not self.blueprint.is_file():
                raise ConfigError(f"There is no file {self.blueprint}.")
            launch.file = str(self.blueprint.resolve())

    def repeated_in(self, session: Session) -> Session:
        """The run keeps the settings that it began with, so a later command must repeat these."""
        from stretto_studio.launch import storable

        url = self.models.base_url
        given = {
            "--model": self.models.model,
            "--base-url": url if url is None or storable(url) == url else "URL",
            "--price": self.models.price and ",".join(map(str, self.models.price)),
            "--budget": self.budget,
            "--blueprint": self.blueprint and self.blueprint.resolve(),
        }
        flags = [word for flag, value in given.items() if value is not None for word in (flag, str(value))]
        if self.as_started:
            flags.append("--as-started")
        return replace(session, flags=(*session.flags, *flags))


def _resume(
    session: Session,
    run_id: str,
    changes: Changes,
    reply: _Reply | None,
    allow_changes: bool,
    quiet: bool,
) -> NoReturn:
    from stretto_protocols import RunMismatchError
    from stretto_studio.cli import server_runs
    from stretto_studio.launch import Launch, open_journal
    from stretto_studio.services.runs.decisions import decide, open_question

    with open_journal(create=False) as journal:
        answers = {}
        if reply:
            question = open_question(journal.get(run_id), reply.question_id)
            given = reply.to(question)
            answers[question.id] = decide(question, **given)
        if server_runs.is_the_servers(journal, run_id):
            answer = {"question": question.id, **given} if reply else None
            server_runs.go_on(session, run_id, changes, quiet, answer)
        launch = Launch.of(journal.get(run_id))
        changes.apply(launch)

        def start(flow: Pattern, labels: dict[str, Any]) -> Awaitable[Result]:
            model = launch.step_model.provider() if launch.step_model else None
            return flow.resume(run_id, answers, allow_changes=allow_changes, model=model)

        session = changes.repeated_in(session)
        try:
            _execute(session, launch, journal, run_id, start, changes.as_started, quiet)
        except RunMismatchError as error:
            raise RunMismatchError(
                f"{error.problem}\nAdd --as-started to use the blueprint as it was, "
                "or --allow-changes to keep the change; or fork the run."
            ) from None


def _execute(
    session: Session,
    launch: Launch,
    journal: BaseJournal,
    run_id: str,
    start: Callable[[Pattern, dict[str, Any]], Awaitable[Result]],
    as_started: bool,
    quiet: bool,
) -> NoReturn:
    from stretto_studio.cli import watching
    from stretto_studio.launch import home

    launch.restore_environment()
    spec = launch.load(as_started)
    os.environ["STRETTO_HOME"] = str(home())  # before the working directory changes
    with chdir(launch.directory if os.path.isdir(launch.directory) else "."), launch.compile(spec) as graph:
        watching.announce(launch, graph)
        labels = launch.labels(spec)
        progress: watching.Progress = "none" if quiet else "auto"
        ending = watching.watch(launch, graph, journal, run_id, lambda flow: start(flow, labels), progress)
    watching.finish(session, ending, quiet)
