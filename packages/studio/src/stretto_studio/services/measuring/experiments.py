"""Experiments: a baseline and candidates on the same cases, ranked."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, cast

import sqlalchemy as sa

import stretto_optimization as library
from stretto_optimization.reports.redaction import report_data
from stretto_optimization.sessions import BASELINE
from stretto_optimization.specs import Spec, reachable, version_of
from stretto_optimization.stats import detectable_gain
from stretto_protocols import ConfigError
from stretto_studio.measuring import in_place_of
from stretto_studio.services.access import Caller
from stretto_studio.services.definitions.models import Pinned
from stretto_studio.services.errors import ConflictError, NotFoundError
from stretto_studio.services.measuring.downloads import download
from stretto_studio.services.measuring.models.experiments import (
    Arm,
    Artifact,
    Contestant,
    Experiment,
    ExperimentDetail,
    ExperimentPlan,
    NewExperiment,
)
from stretto_studio.services.measuring.models.work import Download, ReportFormat
from stretto_studio.services.measuring.promotions import PromotingService, as_yaml
from stretto_studio.services.measuring.results import shown_comparison
from stretto_studio.services.measuring.setups import Setup, require_within, warning, with_providers
from stretto_studio.services.measuring.work import Checked, shown
from stretto_studio.services.models import Issue

_ONE_AGENT = "one agent"


class Experiments(PromotingService[NewExperiment, Experiment, ExperimentDetail]):
    KIND, PREFIX, RECORD = "experiment", "exp", library.Experiment
    request_type, listed_type = NewExperiment, Experiment

    def plan(self, caller: Caller, project_id: str | None, new: NewExperiment) -> ExperimentPlan:
        try:
            with self._studio.setups.preview(caller, project_id, new) as setup:
                checked, issues = self.check(caller, setup), setup.held_back_tools()
        except (ConfigError, ConflictError) as error:
            return ExperimentPlan(ok=False, issues=[Issue(path="", message=str(error))])
        names, cases = [*checked.given["candidates"]], len(setup.data.split(new.split))
        if (gain := detectable_gain(cases, new.objective.alpha / len(names))) > 0.1:
            issues.append(
                warning(f"{cases} cases can only show gains of about {100 * gain:.0f} points.", "dataset")
            )
        if new.allow_tools and not new.simulate:
            issues.append(
                warning("The allowed tools run for real, for every case of every contestant.", "allow_tools")
            )
        if new.ceilings.runs and new.ceilings.runs < checked.most_runs:
            issues.append(
                warning(f"It may need {checked.most_runs} runs, and stops at its ceiling.", "ceilings.runs")
            )
        return ExperimentPlan(
            ok=True,
            issues=issues,
            candidates=names,
            cases=cases,
            most_runs=checked.most_runs,
            detectable_gain=gain,
        )

    def check(self, caller: Caller, setup: Setup[NewExperiment]) -> Checked:
        request, settings, checked = setup.request, self._studio.settings, Checked(0)
        if request.vs_single == bool(request.candidates or request.space):
            raise ConfigError("Give `candidates` or a `space`; or else `vs_single`.")
        require_within("The number of candidates", len(request.candidates), settings, "max_candidates")
        specs: dict[str, Spec] = {}
        origins: dict[str, Pinned] = {}
        for contestant in request.candidates:
            name, spec, origin = self._contestant(caller, setup, contestant)
            if name in (BASELINE, *specs):
                raise ConfigError(f"Two contestants are named '{name}'. Give each its own `name`.")
            specs[name], origins[name] = spec, origin
        if any(each.model for each in request.candidates) or any(
            "provider" in path for path in request.space
        ):
            setup.require_own_models()
        if request.space:
            specs |= library.search_space(setup.spec, request.space, settings.max_candidates)
        if request.vs_single:
            specs[_ONE_AGENT] = library.single_agent(setup.spec, setup.pinned.workflow)
        if not specs:
            raise ConfigError("The search space holds only the baseline. Add another value.")
        require_within("The number of candidates", len(specs), settings, "max_candidates")
        runs = len(setup.data.split(request.split)) * request.repeats
        checked.most_runs = setup.most_runs(runs * (len(specs) + 1 + request.vs_single))
        setup.build(setup.spec)
        for name, spec in specs.items():
            try:
                setup.build(spec, origins.get(name))
            except ConfigError as error:
                raise ConfigError(f"The candidate '{name}' cannot be used. {error}") from None
        checked.given = {
            "candidates": specs,
            "origins": {name: each.version_id for name, each in origins.items()},
        }
        checked.versions = [*checked.given["origins"].values()]
        checked.summary = {"candidates": [*specs]}
        return checked

    def _contestant(
        self, caller: Caller, setup: Setup[NewExperiment], contestant: Contestant
    ) -> tuple[str, Spec, Pinned]:
        """Its name, its blueprint under the baseline's workflow name, and the version that it comes from."""
        other = baseline = setup.pinned
        words = []
        if contestant.workflow or contestant.version or contestant.draft:
            workflow = contestant.workflow or baseline.workflow_id
            choice: dict[str, Any] = {"version": contestant.version, "draft": contestant.draft}
            other = self._studio.definitions.pin(caller, workflow, project=baseline.project_id, **choice)
            words.append(f"{other.workflow} {f'v{other.number}' if other.number else 'draft'}")
        spec = in_place_of(
            with_providers(other.blueprint, setup.providers), baseline.workflow, other.workflow
        )
        if other.workflow != baseline.workflow:
            if baseline.workflow in other.blueprint["workflows"]:
                raise ConfigError(
                    f"'{other.workflow}' uses '{baseline.workflow}', so it cannot take its place. Evaluate "
                    "each, and compare them."
                )
            del spec["workflows"][other.workflow]
            if contract := (spec.get("contracts") or {}).pop(other.workflow, None):
                spec["contracts"][baseline.workflow] = contract
        if contestant.model:
            caller.require_allowed(contestant.model)
            agents = reachable(spec, baseline.workflow)[0]
            spec = library.mutate(spec, [library.SetModel(agent, contestant.model) for agent in agents])
            words.append(contestant.model)
        name = contestant.name or " on ".join(words)
        if version_of(spec) == version_of(setup.spec):
            raise ConfigError(f"The candidate '{name}' is the same as the baseline. Choose another.")
        return name, spec, other

    def prepare(
        self, setup: Setup[NewExperiment], row: sa.Row[Any], extra: library.Options
    ) -> Callable[[], Awaitable[Any]]:
        request, specs = setup.request, row.given["candidates"]
        origins = {name: self._studio.definitions.pinned(id) for name, id in row.given["origins"].items()}
        # Built here, off the event loop. The library's own calls then find them ready.
        targets = [
            setup.build(setup.spec),
            *(setup.build(spec, origins.get(name)) for name, spec in specs.items()),
        ]
        options: dict[str, Any] = {**setup.options(), **extra, "id": row.id, "split": request.split}
        if request.vs_single:
            return partial(
                library.team_vs_single, targets[0], targets[1], setup.data, setup.evaluators, **options
            )
        options |= {
            "objective": library.Objective(**vars(request.objective)),
            "stop_early": request.stop_early,
        }
        return partial(
            library.experiment, setup.spec, specs, setup.data, setup.evaluators, build=setup.build, **options
        )

    def parts(self, row: sa.Row[Any]) -> Sequence[str]:
        # The baseline, the candidates, and perhaps one agent's consensus.
        return [f"{row.id}.{number}" for number in range(len(row.given["candidates"]) + 2)]

    def summary(self, row: sa.Row[Any]) -> dict[str, Any]:
        record = self._record(row) or {}
        return {name: record[name] for name in ("winner", "conclusion") if name in record}

    def detail(self, row: sa.Row[Any]) -> ExperimentDetail:
        record = self._record(row)
        arms = library.Experiment.from_dict(record).ranking if record else []
        ranking = [
            Arm.model_validate(
                vars(arm) | {"comparison": arm.comparison and shown_comparison(arm.comparison)}
            )
            for arm in arms
        ]
        artifacts = ["report.json", "report.md", "report.html", "results.jsonl"] if record else []
        artifacts += ["winner.yaml"] if record and record["winner_spec"] else []
        own = {"ranking": ranking, "artifacts": artifacts, "gate": self._gate(row, record)}
        return ExperimentDetail.model_validate(shown(row) | own)

    def artifact(self, caller: Caller, id: str, name: Artifact, content: bool) -> Download:
        row, (stem, _, format) = self.row(caller, id), name.partition(".")
        record = self._record(row)
        if record is None or (stem == "winner" and not record["winner_spec"]):
            raise NotFoundError("artifact")
        if stem == "report":
            return self.export(caller, id, cast(ReportFormat, format), content)
        if stem == "winner":
            return download(f"{id}-winner", format, as_yaml(record["winner_spec"]))
        lines = []
        for arm in record["ranking"]:
            evaluation = library.Evaluation.load(self.store_of(row), arm["evaluation"])
            results = report_data(evaluation, redact=not content)["results"]
            lines += [json.dumps({"contestant": arm["name"], **result}) + "\n" for result in results]
        return download(f"{id}-results", format, "".join(lines))
