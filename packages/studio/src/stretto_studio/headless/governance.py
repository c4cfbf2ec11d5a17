"""Which safeguards hold for a blueprint's workflows, and what a change does to them."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import stretto_blueprint as blueprints
from stretto_studio.services.definitions.safeguards import report, safeguards
from stretto_studio.services.definitions.views import Governance
from stretto_studio.services.models import Issue

if TYPE_CHECKING:
    from stretto_blueprint import BlueprintSpec, Change, RuntimeGraph

    #: A blueprint, or its file.
    Given = BlueprintSpec | str | os.PathLike[str]


class GovernanceService:
    def check_compliance(self, spec: BlueprintSpec, graph: RuntimeGraph | None = None) -> Governance:
        """Nothing is imported. Give the compiled `graph` to count what the tools' own code declares."""
        found = blueprints.BlueprintValidator().validate(spec)
        names = () if any(issue.severity == "error" for issue in found) else spec.workflows
        return report([safeguards(spec, name, graph) for name in names], [*map(Issue.model_validate, found)])

    def format_report(self, report: Governance) -> str:
        lines = [f"{report.passed} of {report.total} checks pass."]
        for workflow in report.workflows:
            lines += ["", workflow.name]
            lines += [
                f"  {'pass' if each.passed else 'FAIL'}  {each.title}: {each.detail}"
                for each in workflow.checks
            ]
        issues = [f"{each.severity}: {each.path}: {each.message}" for each in report.issues]
        return "\n".join([*lines, *([""] if issues else []), *issues])

    def diff(self, old: Given, new: Given) -> list[Change]:
        return blueprints.BlueprintDiffer().diff(_spec(old), _spec(new))

    def diff_summary(self, old: Given, new: Given) -> str:
        return blueprints.BlueprintDiffer().summary(self.diff(old, new))


def _spec(given: Given) -> BlueprintSpec:
    return (
        blueprints.load_blueprint(given, allow_unset=True) if isinstance(given, str | os.PathLike) else given
    )
