"""The commands that check a blueprint: validate, test and diff."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stretto_blueprint.cli import options

if TYPE_CHECKING:
    from stretto_blueprint import BlueprintSpec, ResumeCheck


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    BREAKING = "breaking"


Old = Annotated[Path, typer.Argument(metavar="OLD", help="The blueprint as it was.")]
New = Annotated[Path, typer.Argument(metavar="NEW", help="The blueprint as it will be.")]
FailOn = Annotated[
    Severity | None,
    typer.Option("--fail-on", help="Exit with 1 if a change is this grave, or a waiting run cannot resume."),
]


def validate(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Blueprints, in YAML or JSON.")],
    strict: Annotated[bool, typer.Option("--strict", help="Count warnings as errors.")] = False,
    json: options.Json = False,
) -> None:
    """Report every error and warning in a blueprint. Nothing that it names is imported."""
    from stretto_blueprint.cli.validating import report_validity

    raise typer.Exit(report_validity(files, strict, json))


def check_contracts(
    file: options.File,
    workflows: Annotated[
        list[str] | None, typer.Argument(metavar="WORKFLOW", help="Only these. Default: all.")
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Call real models, and run real tools.")] = False,
    recordings: Annotated[
        Path | None,
        typer.Option(
            "--recordings", metavar="DIR", help="Play the calls from here; with --live, record them."
        ),
    ] = None,
    repeat: Annotated[int, typer.Option("--repeat", metavar="N", help="Run each case this often.")] = 1,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    price: options.Price = None,
    json: options.Json = False,
) -> None:
    """Test each workflow against its contract: on stand-ins, on recordings, or live."""
    import asyncio
    import sys
    from contextlib import redirect_stdout

    from stretto_blueprint import BlueprintTester, load_blueprint
    from stretto_blueprint.cli import terminal

    with terminal.reporting(json):
        spec, tester = load_blueprint(file, allow_unset=True), BlueprintTester()
        models = {"model": model, "base_url": base_url, "price": options.read_price(price)}
        with redirect_stdout(sys.stderr):  # what a tool prints is not the report
            work = tester.test(spec, workflows, live=live, recordings=recordings, repeat=repeat, **models)
            results = asyncio.run(work)
        passed = all(result.passed for result in results)
        if json:
            terminal.show_json({"passed": passed, "results": results})
        else:
            terminal.show(tester.summary(results))
        raise typer.Exit(terminal.DONE if passed else terminal.FAILED)


def diff(old: Old, new: New, fail_on: FailOn = None, json: options.Json = False) -> None:
    """Show what changed between two blueprints, and whose runs could no longer resume."""
    from stretto_blueprint.cli import terminal

    with terminal.reporting(json):
        report_diff(old, new, fail_on, json, lambda before, after: {})


def report_diff(
    old: Path,
    new: Path,
    fail_on: Severity | None,
    json: bool,
    check_runs: Callable[[BlueprintSpec, BlueprintSpec], Mapping[str, ResumeCheck]],
) -> None:
    """`check_runs` judges the stored runs that are not over, by their ids."""
    from stretto_blueprint import BlueprintDiffer, ChangeSeverity, load_blueprint
    from stretto_blueprint.cli import terminal

    before, after = (load_blueprint(file, allow_unset=True) for file in (old, new))
    differ = BlueprintDiffer()
    changes, workflows = differ.diff(before, after), differ.check_resume(before, after)
    runs = check_runs(before, after)
    if json:
        verdicts = [
            {key: {**vars(c), "verdict": c.verdict} for key, c in each.items()} for each in (workflows, runs)
        ]
        terminal.show_json({"changes": changes, "workflows": verdicts[0], "runs": verdicts[1]})
    else:
        terminal.show(differ.summary(changes))
        for name, check in workflows.items():
            if check.blockers or check.risks:
                terminal.show(f"A run of '{name}' that began before this {check}.")
        if runs:
            terminal.show()
            terminal.show_table(
                ["RUN", "WORKFLOW", "UNDER THE NEW FILE"],
                [[key, c.workflow, str(c)] for key, c in runs.items()],
            )
    stranded = any(check.blockers for check in runs.values())
    if stranded and not json:
        terminal.show("They can still finish under their stored blueprint, with --as-started.")
    if fail_on and (stranded or any(each.severity.reaches(ChangeSeverity(fail_on)) for each in changes)):
        raise typer.Exit(terminal.FAILED)
