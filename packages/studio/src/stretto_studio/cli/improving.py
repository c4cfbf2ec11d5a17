"""`stretto optimize` and `stretto promote`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stretto_studio.cli import measure_options as flags
from stretto_studio.cli import options
from stretto_studio.cli.measure_options import option
from stretto_studio.cli.run import Workflow

if TYPE_CHECKING:
    from stretto_optimization import Strategy
    from stretto_studio.measuring import Subject


@options.with_options_of(flags.objective, flags.running)
def optimize(
    file: options.File,
    workflow: Workflow = None,
    *,
    dataset: flags.Data,
    evaluator: flags.Evaluators,
    strategy: Annotated[
        list[str] | None,
        option(
            "--strategy", "NAME", "tune, examples, reflect or design. Repeatable. Default: the first three."
        ),
    ] = None,
    proposer: Annotated[
        str | None,
        option("--proposer", "MODEL", "The model or provider that proposes. Default: the first agent's."),
    ] = None,
    try_model: Annotated[
        list[str] | None, option("--try-model", "MODEL", "A model or provider to move agents to. Repeatable.")
    ] = None,
    analyze: Annotated[bool, option("--analyze", None, "Have the proposer guess why cases fail.")] = False,
    keep_format: Annotated[
        bool, option("--keep-format", None, "Never give an agent an output schema.")
    ] = False,
    max_iterations: Annotated[int, option("--max-iterations", "N", "Turns for each strategy.")] = 10,
    max_candidates: Annotated[int, option("--max-candidates", "N", "A ceiling on candidates.")] = 30,
    max_cases: Annotated[int, option("--max-cases", "N", "The most validation, and held-out, cases.")] = 500,
    seed: Annotated[int, option("--seed", "N", "For the order of cases and examples.")] = 0,
    plan: Annotated[bool, option("--plan", None, "Show the plan, and stop.")] = False,
    yes: Annotated[bool, option("--yes -y", None, "At a terminal, start without asking.")] = False,
    **shared: Any,
) -> None:
    """Search for a better workflow, and confirm it on held-out cases. The file is not changed."""
    given = locals() | shared
    import stretto_optimization as library
    from stretto_studio.cli import measuring, terminal

    with terminal.session(given["json"], given["home"]):
        with measuring.prepare(given, "opt") as work:
            subject = work.subject
            optimizer = library.Optimizer(
                subject.spec,
                subject.workflow,
                subject.build,
                work.dataset,
                work.evaluators,
                strategies=_strategies(subject, given),
                objective=measuring.objective_of(given),
                analyst=subject.model(proposer) if analyze else None,
                max_cases=max_cases,
                seed=seed,
                id=work.id,
                on_event=lambda event: work.say(
                    f"{event.message} {terminal.one_line(event.detail, 200)}".strip()
                ),
                **work.options,
            )
            if plan:
                measuring.present(optimizer.plan(), given)
                return
            work.say(library.summarize(optimizer.plan()))
            if not (yes or given["quiet"]) and sys.stdin.isatty() and sys.stderr.isatty():
                typer.confirm("Start?", default=True, abort=True, err=True)
            result = work.run(optimizer.run())
        measuring.present(result, given)
        measuring.require_finished(result)
        if result.improved:
            work.say(f"To write it into {file}: stretto promote {result.id}")


def _strategies(subject: Subject, given: dict[str, Any]) -> list[Strategy]:
    from stretto_protocols import ConfigError
    from stretto_studio.measuring import named_strategies

    if given["try_model"] and given["model"]:
        raise ConfigError("--model puts every agent on one model, so --try-model could change nothing.")
    names = given["strategy"] or ["tune", "examples", "reflect"]
    return named_strategies(
        names, given["try_model"] or [], given["keep_format"], lambda: subject.model(given["proposer"])
    )


def promote(
    source: Annotated[str, typer.Argument(metavar="ID", help="A session's or an experiment's id.")],
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Default: the one that it measured.")
    ] = None,
    by: Annotated[str | None, option("--by", "NAME", "Who decides this. Default: your login name.")] = None,
    note: Annotated[str, option("--note", "TEXT", "Why.")] = "",
    force: Annotated[bool, option("--force", None, "Promote a leader that was not confirmed.")] = False,
    dry_run: Annotated[bool, option("--dry-run", None, "Show the change, and write nothing.")] = False,
    json: options.Json = False,
    home: options.Home = None,
) -> None:
    """Write a winner into its blueprint, as the next version."""
    from getpass import getuser

    import stretto_optimization as library
    from stretto_protocols import ConfigError
    from stretto_studio.cli import terminal
    from stretto_studio.measuring import open_store

    with terminal.session(json, home), open_store() as store:
        record = store.find(source, "session", "experiment")
        setup = record["pins"]["setup"]
        if setup.get("simulated") or not (file or setup.get("file")):
            raise ConfigError(
                f"'{source}' was simulated, or names no file. Promote a real run, and name its FILE."
            )
        done = library.promote(
            store,
            source,
            file or setup["file"],
            by=getuser() if by is None else by,
            note=note,
            force=force,
            dry_run=dry_run,
        )
        terminal.show_json(done.to_dict()) if json else terminal.show(done.diff())
        for caution in record.get("cautions", ()):
            terminal.say(f"Note: {caution}")
        verb = "would become" if dry_run else "is now"
        terminal.say(f"{done.file} {verb} version {done.to_version}, promoted by {done.by}.")
