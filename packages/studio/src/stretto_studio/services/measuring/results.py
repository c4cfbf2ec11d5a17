"""The results of cases, a page at a time, and two evaluations side by side."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import sqlalchemy as sa

import stretto_optimization as library
from stretto_protocols import ConfigError, GuardrailError
from stretto_studio.services.access import Caller
from stretto_studio.services.measuring.models.evaluations import (
    CaseChange,
    CaseResult,
    CaseStatus,
    ComparedCase,
    ComparedSide,
    Comparison,
    EvaluationComparison,
)
from stretto_studio.services.measuring.store import ProjectStore
from stretto_studio.services.paging import Page, Paging, paginate
from stretto_studio.storage.columns import storable
from stretto_studio.storage.measuring import case_results, measurements

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

_KEPT_COMPARISONS = 16
#: The library's advice names its own and the command line's options, in brackets.
_OPTIONS = re.compile(r" \(\w+, --[^)]*\)")
_ORDER = get_args(CaseChange)


@dataclass(frozen=True)
class _Side:
    """An evaluation, or one contestant or candidate. It equals another while it has the same results."""

    id: str
    state: tuple[Any, ...]
    row: sa.Row[Any] = field(compare=False)


class _Row(NamedTuple):
    key: str
    change: CaseChange
    difference: float | None
    failing: bool


@dataclass
class _Grid:
    comparison: EvaluationComparison
    rows: list[_Row]


class Results:
    def __init__(self, studio: Studio) -> None:
        self._studio, self._database = studio, studio.database
        # A comparison reads all the cases of both sides, so its pages share one.
        self._grid = lru_cache(_KEPT_COMPARISONS)(self._make_grid)

    def cases(
        self, caller: Caller, id: str, status: CaseStatus | None, key: str | None, paging: Paging
    ) -> Page[CaseResult]:
        side, filters = self._side(caller, id), {"evaluation": id, "status": status, "key": key}
        query = case_results.select().filter_by(**{name: value for name, value in filters.items() if value})
        order = (case_results.c.position, case_results.c.repeat)
        with self._database.read() as connection:
            page = paginate(connection, query, order, paging, lambda row: row, descending=False)
        return Page(items=self._read(side, page.items), next=page.next)

    def compare(self, caller: Caller, baseline: str, candidate: str) -> EvaluationComparison:
        return self._grid(self._side(caller, baseline), self._side(caller, candidate)).comparison

    def side_by_side(
        self, caller: Caller, baseline: str, candidate: str, change: str | None, failing: bool, paging: Paging
    ) -> Page[ComparedCase]:
        sides = self._side(caller, baseline), self._side(caller, candidate)
        if not (cursor := paging.cursor or "0").isdecimal():
            raise ConfigError("The cursor is not one that this list gave. Use the `next` of its last page.")
        wanted = {None: _ORDER, "changed": _ORDER[:2]}.get(change, (change,))
        rows, page, at = self._grid(*sides).rows, list[_Row](), int(cursor)
        while at < len(rows):
            if rows[at].change in wanted and (rows[at].failing or not failing):
                if len(page) == paging.limit:
                    break
                page.append(rows[at])
            at += 1
        before, after = (self._by_key(side, [row.key for row in page]) for side in sides)
        items = [
            ComparedCase(
                key=key,
                change=change,
                difference=difference,
                input=(first := (after[key] or before[key])[0]).input,
                expected=first.expected,
                baseline=before[key],
                candidate=after[key],
            )
            for key, change, difference, _ in page
        ]
        return Page(items=items, next=str(at) if at < len(rows) else None)

    def _side(self, caller: Caller, id: str) -> _Side:
        with self._database.read() as connection:
            row = caller.fetch(connection, measurements, id.partition(".")[0], "evaluation")
        return _Side(id, (row.name, row.epoch, row.status, *row.progress.values()), row)

    def _store(self, side: _Side) -> ProjectStore:
        return ProjectStore(self._studio.result_store, side.row.project_id)

    def _read(self, side: _Side, rows: Iterable[sa.Row[Any]]) -> list[CaseResult]:
        stored = self._store(side).items_named(side.id, "result", (f"{row.repeat}.{row.key}" for row in rows))
        return [shown_result(library.CaseResult.from_dict(each)) for each in stored]

    def _by_key(self, side: _Side, keys: Sequence[str]) -> dict[str, list[CaseResult]]:
        query = case_results.select().filter_by(evaluation=side.id).where(case_results.c.key.in_(keys))
        with self._database.read() as connection:
            rows = sorted(connection.execute(query), key=lambda row: row.repeat)
        grouped = defaultdict(list)
        for result in self._read(side, rows):
            grouped[result.key].append(result)
        return grouped

    def _mean_scores(self, side: _Side) -> dict[str, tuple[float | None, bool]]:
        """In the dataset's order, each with whether a run of it did not pass."""
        column = case_results.c
        failing = sa.func.max(sa.case((column.status == "passed", 0), else_=1))
        query = sa.select(column.key, sa.func.avg(column.score), failing).filter_by(evaluation=side.id)
        query = query.group_by(column.position, column.key).order_by(column.position)
        with self._database.read() as connection:
            return {key: (score, bool(failed)) for key, score, failed in connection.execute(query)}

    def _make_grid(self, baseline: _Side, candidate: _Side) -> _Grid:
        if baseline.row.dataset_id != candidate.row.dataset_id:
            raise ConfigError("The two used different datasets. Evaluate both on one.")
        before, after = self._mean_scores(baseline), self._mean_scores(candidate)
        evaluations = []
        for side in (baseline, candidate):
            # By content, so that renaming an evaluator keeps its results comparable.
            pins = {"evaluators": sorted(each["hash"] for each in side.row.pins["evaluators"])}
            evaluations.append(library.Evaluation(id=side.id, pins=pins).kept_in(self._store(side)))
        found = library.compare(*evaluations)
        changes: dict[str, CaseChange] = {
            **dict.fromkeys(found.regressions, "regressed"),
            **dict.fromkeys(found.improvements, "improved"),
            **dict.fromkeys(found.unpaired, "unpaired"),
        }
        rows = []
        for key in after | before:
            change = changes.get(key, "unchanged")
            (old, old_fails), (new, new_fails) = (side.get(key, (None, False)) for side in (before, after))
            difference = None if old is None or new is None or change == "unpaired" else new - old
            rows.append(_Row(key, change, difference, old_fails or new_fails))
        rows.sort(key=lambda row: (_ORDER.index(row.change), -abs(row.difference or 0)))
        old_side, new_side = (
            ComparedSide(id=s.id, name=s.row.name, pins=s.row.pins) for s in (baseline, candidate)
        )
        figures = vars(shown_comparison(found))
        return _Grid(EvaluationComparison(**figures, baseline_side=old_side, candidate_side=new_side), rows)


def shown_comparison(comparison: library.Comparison) -> Comparison:
    counts = {name: len(getattr(comparison, name)) for name in ("improvements", "regressions", "unpaired")}
    return Comparison.model_validate(vars(comparison) | counts, from_attributes=True)


def shown_result(result: library.CaseResult) -> CaseResult:
    for verdict in result.verdicts.values():
        verdict.reason = storable(verdict.reason)
    result.output, result.reason = storable(result.output), storable(result.reason)
    shown = CaseResult.model_validate(result)
    if result.status == "skipped":
        shown.reason = _OPTIONS.sub("", shown.reason)
    if result.code == GuardrailError.code and not result.steps:
        shown.run_id = None
    return shown
