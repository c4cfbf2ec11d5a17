"""Evaluations: one version of a workflow, on one version of a dataset."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import sqlalchemy as sa

import stretto_optimization as library
from stretto_optimization.evaluation import REUSED_CALLS
from stretto_optimization.results import measure
from stretto_protocols import runs_under
from stretto_studio.services.access import Caller
from stretto_studio.services.errors import ConflictError
from stretto_studio.services.measuring.budgets import charging
from stretto_studio.services.measuring.cases import find_run
from stretto_studio.services.measuring.downloads import download
from stretto_studio.services.measuring.models.evaluations import (
    CaseResult,
    Evaluation,
    EvaluationDetail,
    NewEvaluation,
    RunScoring,
)
from stretto_studio.services.measuring.models.work import Download, ReportFormat
from stretto_studio.services.measuring.results import shown_result
from stretto_studio.services.measuring.setups import Setup
from stretto_studio.services.measuring.work import Checked, WorkService, shown


class Evaluations(WorkService[NewEvaluation, Evaluation, EvaluationDetail]):
    KIND, PREFIX = "evaluation", "eval"
    request_type, listed_type = NewEvaluation, Evaluation

    def check(self, caller: Caller, setup: Setup[NewEvaluation]) -> Checked:
        setup.build(setup.spec)
        return Checked(setup.most_runs(len(setup.data.split(setup.request.split)) * setup.request.repeats))

    def prepare(
        self, setup: Setup[NewEvaluation], row: sa.Row[Any], extra: library.Options
    ) -> Callable[[], Awaitable[Any]]:
        given = (setup.build(setup.spec), setup.data, setup.evaluators)
        options: dict[str, Any] = {**setup.options(), **extra, "split": setup.request.split}
        reuse = setup.request.reuse and not row.simulated
        return partial(library.evaluate, *given, id=row.id, reuse=reuse, **options)

    def parts(self, row: sa.Row[Any]) -> Sequence[str]:
        return [row.id]

    def summary(self, row: sa.Row[Any]) -> dict[str, Any]:
        metrics = measure(library.Evaluation(id=row.id).kept_in(self.store_of(row)).results())
        return {"metrics": asdict(metrics) if metrics.total else None}

    def detail(self, row: sa.Row[Any]) -> EvaluationDetail:
        return EvaluationDetail.model_validate(shown(row))

    def export(self, caller: Caller, id: str, format: ReportFormat, content: bool) -> Download:
        store = self.store_of(row := self.row(caller, id))
        if store.get(library.Evaluation.KIND, id) is None:
            raise ConflictError("The evaluation has not begun, so there is nothing to export.")
        evaluation = library.Evaluation.load(store, id)
        if evaluation.status == "running":  # its metrics are stored only when it stops
            vars(evaluation).update(vars(measure(evaluation.results())))
        return download(row.id, format, library.report(evaluation, format, redact=not content))

    async def score_run(self, caller: Caller, run_id: str, scoring: RunScoring) -> CaseResult:
        studio = self._studio

        def load() -> Sequence[library.Evaluator]:
            project_id, run = find_run(studio, caller, run_id, "editor")
            pins = studio.evaluators.pin(caller, project_id, scoring.evaluators)
            if run.status != "completed":
                raise ConflictError(f"The run is {run.status}. Only a completed run can be scored.")
            return studio.evaluators.load(project_id, pins)

        evaluators = await asyncio.to_thread(load)
        with runs_under(await asyncio.to_thread(charging, studio, caller.key, False, stop=False)):
            result = await library.score_run(studio.journal, run_id, evaluators, scoring.expected)
        return shown_result(result)

    def _can_resume(self, row: sa.Row[Any]) -> bool:
        """A resume tries errors again."""
        return super()._can_resume(row) or (row.status == "completed" and row.progress["errors"] > 0)

    def _erase(self, row: sa.Row[Any]) -> None:
        if row.request["reuse"]:  # its answers are among them
            self.store_of(row).delete(REUSED_CALLS)
        super()._erase(row)
