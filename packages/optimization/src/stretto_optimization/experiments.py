"""A baseline and candidates on the same cases, ranked, with claims that allow for how many were tried."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass, field
from itertools import product
from math import prod
from time import time
from typing import Any, Self, Unpack

from stretto_optimization.bench import Bench, Options
from stretto_optimization.comparison import Comparison, compare_results
from stretto_optimization.datasets import Case, Dataset, DatasetLike, as_dataset
from stretto_optimization.errors import Stopped
from stretto_optimization.evaluation import (
    Evaluation,
    Evaluators,
    State,
    describe_evaluation,
    run_evaluation,
    save,
    tracked,
)
from stretto_optimization.evaluators import as_evaluators
from stretto_optimization.meter import Spend
from stretto_optimization.mutations import Mutation, SetConfig, mutate
from stretto_optimization.objective import Objective
from stretto_optimization.racing import block_ends, decide
from stretto_optimization.records import Record, new_id
from stretto_optimization.results import Metrics, measure
from stretto_optimization.search import require_no_outage
from stretto_optimization.sessions import BASELINE
from stretto_optimization.specs import Build, Spec, copy_of, version_of
from stretto_optimization.stats import holm
from stretto_optimization.store import Store
from stretto_optimization.targets import Target, fingerprint_of
from stretto_protocols import ConfigError, describe, digest


@dataclass
class Arm:
    """One contestant. `p_value` is that it beats the baseline, adjusted by Holm's method."""

    name: str
    evaluation: str
    metrics: Metrics
    comparison: Comparison | None = None
    violations: list[str] = field(default_factory=list)
    p_value: float | None = None
    stopped_early: bool = False


@dataclass
class Experiment(Record):
    KIND = "experiment"

    id: str
    pins: dict[str, Any]
    objective: Objective
    status: State = "running"
    stopped_because: str = ""
    #: Best first. One that breaks a constraint comes after all that do not.
    ranking: list[Arm] = field(default_factory=list)
    #: The best that is shown to beat the baseline, if any is.
    winner: str | None = None
    conclusion: str = ""
    baseline_spec: dict[str, Any] | None = None
    winner_spec: dict[str, Any] | None = None
    spent: Spend = field(default_factory=Spend)
    created: float = field(default_factory=time)

    @classmethod
    def load(cls, store: Store, id: str) -> Self:
        return cls.from_dict(store.find(id, cls.KIND))


def search_space(
    spec: Mapping[str, Any], space: Mapping[str, Sequence[Any]], max_candidates: int = 64
) -> dict[str, Spec]:
    """A named blueprint for each combination. A key is a path, as for `SetConfig`; or, if its values are
    mutations, only a label."""
    for path, values in space.items():
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise ConfigError(f"'{path}' in the search space needs a list of values.")
    if (count := prod(map(len, space.values()))) > max_candidates:
        raise ConfigError(f"The search space has {count} combinations, over max_candidates={max_candidates}.")
    axes = [
        [
            (
                f"{path}={_label(value, number)}",
                value if isinstance(value, Mutation) else SetConfig(path, value),
            )
            for number, value in enumerate(values, 1)
        ]
        for path, values in space.items()
    ]
    named = {
        ", ".join(name for name, _ in each): mutate(spec, [m for _, m in each]) for each in product(*axes)
    }
    return {name: each for name, each in named.items() if version_of(each) != version_of(spec)}


def _label(value: Any, number: int) -> str:
    """Names appear in redacted reports, so a prompt gets only its number."""
    text = value if isinstance(value, str) else describe(value)
    return text if len(text) <= 40 and " " not in text and not isinstance(value, Mutation) else f"#{number}"


async def experiment(
    baseline: Target | Mapping[str, Any],
    candidates: Mapping[str, Target | Mapping[str, Any]],
    dataset: DatasetLike,
    evaluators: Evaluators,
    *,
    build: Build | None = None,
    objective: Objective | None = None,
    split: str | None = None,
    stop_early: bool = True,
    id: str | None = None,
    **options: Unpack[Options],
) -> Experiment:
    """Contestants are targets, or blueprints as data, which `build` makes into targets.

    A model call that is the same for two of them, on one case and repeat, is made once. With
    `stop_early`, one that is plainly no better than the baseline skips the remaining cases. With an `id`
    that the store knows, it resumes.
    """
    if not candidates or BASELINE in candidates:
        raise ConfigError(
            f"An experiment needs a candidate that differs from the baseline and is not named '{BASELINE}'."
        )
    objective, data = objective or Objective(), as_dataset(dataset)
    bench = Bench.of(id or new_id("exp"), as_evaluators(evaluators), options)
    given = {BASELINE: baseline, **candidates}
    specs = {name: copy_of(each) for name, each in given.items() if isinstance(each, Mapping)}
    targets: dict[str, Any] = dict(given)
    for name, spec in specs.items():
        if build is None:
            raise ConfigError(f"'{name}' is a blueprint, so the experiment needs a build function.")
        targets[name] = build(copy_of(spec))
    definitions = [
        [name, fingerprint_of(each), version_of(specs.get(name, {}))] for name, each in targets.items()
    ]
    pins = bench.pins(contestants=definitions, dataset=data.version, split=split, objective=asdict(objective))
    record = Experiment(bench.id, pins, objective, baseline_spec=specs.get(BASELINE))
    arms = Arms(bench, record, data, split)
    async with arms.tracked():
        first = await arms.run(BASELINE, targets.pop(BASELINE))
        for name, target in targets.items():
            await arms.run(name, target, first, stop_early)
        _conclude(record)
        record.winner_spec = specs.get(record.winner or "")
    return record


class Arms:
    """Runs the contestants of one experiment, and adds each to its ranking."""

    def __init__(self, bench: Bench, record: Experiment, data: Dataset, split: str | None) -> None:
        self.bench, self.record, self.data, self.split = bench, record, data, split
        self.cases: list[Case] = sorted(data.split(split), key=lambda case: digest(case.key))

    @asynccontextmanager
    async def tracked(self) -> AsyncIterator[None]:
        if earlier := await self.bench.store.call(self.bench.seal, Experiment.KIND, self.record.pins):
            self.record.created = earlier["created"]
        async with tracked(self.bench, self.record, self.data):
            yield

    async def run(
        self, name: str, target: Target, rival: Evaluation | None = None, stop_early: bool = False
    ) -> Evaluation:
        bench, objective, cases = self.bench, self.record.objective, self.cases
        id = f"{bench.id}.{len(self.record.ranking)}"
        evaluation = await describe_evaluation(bench, id, name, target, self.data, self.split, len(cases))
        for end in block_ends(len(cases)) if stop_early else [len(cases)]:
            await run_evaluation(bench, evaluation, target, cases[:end], bench.id)
            own = await bench.results(id, cases[:end])
            require_no_outage(own)
            if rival and end < len(cases):
                theirs = await bench.results(rival.id, cases[:end])
                # Only losers stop: a win is always judged on all the cases, so the test keeps its level.
                decision = await bench.store.call(decide, objective, own, theirs, theirs, len(cases) - end)
                if decision and not decision[0]:
                    break
        metrics = await bench.store.call(measure, own)
        if not rival and metrics.score is None:
            raise Stopped(f"No case of '{name}' could be scored. {own[0].reason}")
        arm = Arm(name, id, metrics, None, objective.violations(metrics), stopped_early=end < len(cases))
        if rival:
            theirs = await bench.results(rival.id, cases[:end])
            arm.comparison = await bench.store.call(compare_results, theirs, own, objective.alpha)
            arm.comparison.baseline, arm.comparison.candidate = rival.id, id
        self.record.ranking.append(arm)
        await bench.store.call(save, bench, self.record)
        return evaluation


def _conclude(record: Experiment) -> None:
    objective, candidates = record.objective, record.ranking[1:]
    raw = [
        1.0 if arm.stopped_early or not arm.comparison else objective.p_value(arm.comparison)
        for arm in candidates
    ]
    for arm, p in zip(candidates, holm(raw), strict=True):
        arm.p_value = p
    record.ranking.sort(
        key=lambda arm: (bool(arm.violations), arm.stopped_early, -objective.value(arm.metrics))
    )
    record.conclusion = "No candidate is shown to beat the baseline."
    for arm in record.ranking:
        if (
            arm.comparison
            and not arm.violations
            and arm.p_value is not None
            and arm.p_value <= objective.alpha
        ):
            record.winner = arm.name
            record.conclusion = f"{arm.name} beats the baseline: {objective.evidence(arm.comparison)}"
            allowance = f" ({arm.p_value:.2g} allowing for {len(candidates)} candidates)"
            record.conclusion += f"{allowance if len(candidates) > 1 else ''}."
            return
