"""`stretto diff`: the changes of a blueprint, and what they mean for the runs that are stored."""

from __future__ import annotations

from typing import TYPE_CHECKING

from stretto_blueprint.cli import checking
from stretto_studio.cli import options

if TYPE_CHECKING:
    from stretto_blueprint import BlueprintSpec, ResumeCheck


def diff(
    old: checking.Old,
    new: checking.New,
    fail_on: checking.FailOn = None,
    json: options.Json = False,
    home: options.Home = None,
) -> None:
    """Show what changed between two blueprints, and which waiting runs could no longer resume."""
    from stretto_studio.cli.terminal import session

    with session(json, home):
        checking.report_diff(old, new, fail_on, json, _check_open_runs)


def _check_open_runs(old: BlueprintSpec, new: BlueprintSpec) -> dict[str, ResumeCheck]:
    """Each run is judged from the blueprint that it began under, which may be older than `old`."""
    from stretto_blueprint import BlueprintDiffer
    from stretto_protocols import canonical
    from stretto_studio.launch import LABEL, Launch, has_journal, open_journal

    if not has_journal():
        return {}
    with open_journal() as journal:
        records = journal.runs(status=("waiting", "interrupted", "running"), limit=None)
    differ, verdicts = BlueprintDiffer(), {}
    known: dict[str, dict[str, ResumeCheck]] = {"": differ.check_resume(old, new)}
    for record in records:
        if LABEL not in record.labels:  # started from Python, so only its name links it to the blueprint
            if record.name in old.workflows:
                verdicts[record.id] = known[""][record.name]
            continue
        launch = Launch.of(record)
        if launch.name in (old.metadata.name, new.metadata.name):
            one_model = launch.mode != "real" or launch.models.model is not None
            key = canonical([launch.blueprint, launch.environment, one_model])
            if key not in known:
                began = launch.stored_spec(allow_unset=True)
                known[key] = differ.check_resume(began, new, one_model=one_model)
            verdicts[record.id] = known[key][launch.workflow]
    return verdicts
