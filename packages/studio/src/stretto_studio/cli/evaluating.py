"""`stretto eval`, `compare`, `experiment` and `report`."""

from __future__ import annotations

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stretto_studio.cli import measure_options as flags
from stretto_studio.cli import options
from stretto_studio.cli.measure_options import option
from stretto_studio.cli.run import Workflow

if TYPE_CHECKING:
    from stretto_optimization import Evaluation


@options.with_options_of(flags.running)
def evaluate(
    file: options.File,
    workflow: Workflow = None,
    *,
    dataset: flags.Data,
    evaluator: flags.Evaluators,
    split: flags.Split = None,
    threshold: Annotated[
        float | None,
        option("--threshold", "SHARE", "Exit 1 unless this share of all runs passes, such as 0.9."),
    ] = None,
    reuse: Annotated[
        bool, option("--reuse", None, "Reuse unchanged model calls of other --reuse runs.")
    ] = False,
    **shared: Any,
) -> None:
    """Run a workflow on a dataset and score its answers."""
    given = locals() | shared
    import stretto_optimization as library
    from stretto_studio.cli import measuring, terminal
    from stretto_studio.measuring import open_store

    with terminal.session(given["json"], given["home"]):
        library.Evaluation().shortfall(threshold)  # a bad threshold is refused before anything is spent
        with measuring.prepare(given, "eval") as work:
            target = work.subject.build(work.subject.spec)
            work.say(f"Evaluating {work.subject.workflow}, as {work.id}.")
            result = work.run(
                library.evaluate(
                    target,
                    work.dataset,
                    work.evaluators,
                    split=split,
                    id=work.id,
                    reuse=reuse,
                    **work.options,
                )
            )
        with open_store() as store:
            result = library.Evaluation.load(store, result.id)
            measuring.present(result, given)
            _say_failures(result, 0 if given["quiet"] else 5)
        measuring.require_finished(result)
        if problem := result.shortfall(threshold):
            terminal.say(problem)
            raise typer.Exit(terminal.FAILED)


def _say_failures(result: Evaluation, most: int) -> None:
    from stretto_studio.cli.terminal import one_line, say

    for status in ("failed", "error", "skipped"):
        matching = (each for each in result.results() if each.status == status)
        for each in islice(matching, most if status == "failed" else 1):
            answer = f" -> {one_line(each.output, 40)}" if each.output else ""
            say(f"{status} {each.key}: {one_line(each.input, 40)}{answer} ({one_line(each.reason, 240)})")


def compare(
    baseline: Annotated[str, typer.Argument(metavar="BASELINE", help="An evaluation's id.")],
    candidate: Annotated[str, typer.Argument(metavar="CANDIDATE", help="Another one's.")],
    fail_if_worse: Annotated[
        bool, option("--fail-if-worse", None, "Exit 1 if it is shown to be worse.")
    ] = False,
    report: flags.Reports = None,
    json: options.Json = False,
    home: options.Home = None,
) -> None:
    """Compare two evaluations, case by case."""
    import stretto_optimization as library
    from stretto_studio.cli import measuring, terminal
    from stretto_studio.measuring import open_store

    with terminal.session(json, home), open_store() as store:
        measuring.check_reports(report)
        result = library.compare(*(library.Evaluation.load(store, id) for id in (baseline, candidate)))
        measuring.present(result, {"json": json, "report": report, "content": True})
        if result.regressions and not json:
            terminal.show(f"\nRegressed: {terminal.one_line(', '.join(result.regressions), 400)}")
        if fail_if_worse and result.verdict == "worse":
            raise typer.Exit(terminal.FAILED)


@options.with_options_of(flags.objective, flags.running)
def experiment(
    file: options.File,
    workflow: Workflow = None,
    *,
    dataset: flags.Data,
    evaluator: flags.Evaluators,
    candidate: Annotated[
        list[str] | None,
        option("--candidate", "FILE|WORKFLOW", "Another blueprint, or workflow. Repeatable."),
    ] = None,
    vary: Annotated[
        list[str] | None,
        option("--vary", "PATH=A,B", "Values to try, such as agents.triage.provider=small,big. Repeatable."),
    ] = None,
    space: Annotated[
        Path | None, option("--space", "FILE", "YAML that maps such paths to lists of values.")
    ] = None,
    vs_single: Annotated[
        bool, option("--vs-single", None, "Does this team beat one agent at the same cost?")
    ] = False,
    agent: Annotated[str | None, option("--agent", "NAME", "That one agent. Default: all in one.")] = None,
    max_candidates: Annotated[int, option("--max-candidates", "N", "The largest search space.")] = 64,
    stop_early: Annotated[bool, option("--stop-early/--no-stop-early", None, "Drop plain losers.")] = True,
    split: flags.Split = None,
    **shared: Any,
) -> None:
    """Rank a workflow and its alternatives on one dataset."""
    given = locals() | shared
    import stretto_optimization as library
    from stretto_protocols import ConfigError
    from stretto_studio.cli import measuring, terminal

    with terminal.session(given["json"], given["home"]):
        if vs_single == bool(candidate or vary or space) or (agent and not vs_single):
            raise ConfigError(
                "Give --candidate, --vary or --space; or else --vs-single, perhaps with --agent."
            )
        with measuring.prepare(given, "exp") as work:
            subject = work.subject
            common: dict[str, Any] = {"split": split, "id": work.id, **work.options}
            if vs_single:
                alone = library.single_agent(subject.spec, subject.workflow, agent)
                sides = subject.build(subject.spec), subject.build(alone)
                work.say(f"Running the team and one agent, as {work.id}.")
                result = work.run(library.team_vs_single(*sides, work.dataset, work.evaluators, **common))
            else:
                others = subject.alternatives(candidate or [], vary or [], space, max_candidates)
                work.say(
                    f"Running the baseline and {terminal.counted(len(others), 'candidate')}, as {work.id}."
                )
                common |= {
                    "build": subject.build,
                    "objective": measuring.objective_of(given),
                    "stop_early": stop_early,
                }
                result = work.run(
                    library.experiment(subject.spec, others, work.dataset, work.evaluators, **common)
                )
        measuring.present(result, given)
        measuring.require_finished(result)
        if result.winner_spec:
            work.say(f"To write the winner into {file}: stretto promote {result.id}")


def report(
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Left out, the latest are listed.")] = None,
    report: Annotated[list[Path] | None, option("--output -o", "FILE", "A .json, .md or .html file.")] = None,
    lineage: Annotated[str | None, option("--lineage", "NAME", "List a blueprint's promotions.")] = None,
    content: flags.Content = False,
    json: options.Json = False,
    home: options.Home = None,
) -> None:
    """Show a stored evaluation, experiment or session, or a blueprint's lineage."""
    given = dict(locals())
    import stretto_optimization as library
    from stretto_studio.cli import measuring, terminal
    from stretto_studio.measuring import open_store

    kinds: dict[str, Any] = {
        kind.KIND: kind for kind in (library.Session, library.Experiment, library.Evaluation)
    }
    with terminal.session(json, home), open_store() as store:
        if id is not None:
            measuring.check_reports(report)
            kind = kinds[store.find(id, *kinds)["format"].removeprefix("stretto-")]
            measuring.present(kind.load(store, id), given)
            return
        if lineage is not None:
            columns = ("from_version", "to_version", "by", "source", "note", "evidence")
            records = [each.to_dict() for each in library.lineage(store, lineage)]
        else:
            columns = ("id", "format", "status", "name", "score", "conclusion")
            stored = (each for kind in kinds for each in store.list(kind) if "." not in each["id"])
            records = sorted(stored, key=lambda each: -each["created"])[:20]
        rows = [{name: each[name] for name in columns if name in each} for each in records]
        if json:
            terminal.show_json(rows)
            return
        lines = (
            "  ".join(f"{v:.1%}" if isinstance(v, float) else v for v in row.values() if v) for row in rows
        )
        terminal.show("\n".join(lines) or "There is none.")
