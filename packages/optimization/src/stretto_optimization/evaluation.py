"""One target on one dataset, sealed to what it was measured with."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import islice
from time import time
from typing import Any, Literal, Protocol, Self, Unpack

from stretto_optimization.bench import Bench, Options
from stretto_optimization.datasets import Case, Dataset, DatasetLike, as_dataset, input_of
from stretto_optimization.errors import Stopped, StoreError
from stretto_optimization.evaluators import EvaluatorLike, as_evaluators
from stretto_optimization.meter import Spend
from stretto_optimization.records import Record, new_id
from stretto_optimization.results import CaseResult, Metrics, measure, observe
from stretto_optimization.store import Store
from stretto_optimization.targets import Target, fingerprint_of, name_of
from stretto_protocols import ConfigError, RunJournal

#: `stopped` is by a ceiling, an outage or a request, and `interrupted` by a cancel or an error.
#: A killed process leaves `running`. All but `completed` can be resumed.
State = Literal["running", "completed", "stopped", "interrupted"]
Evaluators = EvaluatorLike | Iterable[EvaluatorLike]

#: The owner of the calls that evaluations share.
REUSED_CALLS = "reused-calls"


@dataclass
class Evaluation(Metrics, Record):
    """The metrics of an evaluation. Its cases stay in the store, and `results()` reads them."""

    KIND = "evaluation"

    id: str = ""
    name: str = ""
    status: State = "running"
    stopped_because: str = ""
    #: The target's definition, the dataset's version and the evaluators' revisions.
    pins: dict[str, Any] = field(default_factory=dict)
    dataset: str = ""
    planned_runs: int = 0
    spent: Spend = field(default_factory=Spend)
    created: float = field(default_factory=time)

    @classmethod
    def load(cls, store: Store, id: str) -> Self:
        return cls.from_dict(store.find(id, cls.KIND)).kept_in(store)

    def kept_in(self, store: Store) -> Self:
        """Say where its cases are."""
        vars(self)["_store"] = store
        return self

    def results(self) -> Iterator[CaseResult]:
        if "_store" not in vars(self):
            raise StoreError("An evaluation's cases are in its store. Use Evaluation.load(store, id).")
        return map(CaseResult.from_dict, vars(self)["_store"].items(self.id, "result"))

    def shortfall(self, threshold: float | None = None) -> str:
        """Why it should fail a build, or nothing. `threshold` is the share of all runs that must pass."""
        if threshold is not None and not 0 <= threshold <= 1:
            raise ConfigError(f"A threshold is a share from 0 to 1, such as 0.9; not {threshold}.")
        if self.status != "completed":
            return f"It did not finish. {self.stopped_because}".strip()
        if self.score is None:
            return "No case could be scored."
        if threshold is None:
            return f"{self.errors} of {self.total} runs ended in an error." if self.errors else ""
        if self.passed / self.total < threshold:
            return (
                f"{self.passed} of {self.total} runs passed, which is below the threshold of {threshold:g}."
            )
        return ""

    def require(self, threshold: float = 1.0) -> None:
        """For a test: raise `AssertionError`, with the first cases that did not pass."""
        __tracebackhide__ = True
        if problem := self.shortfall(threshold):
            others = islice((each for each in self.results() if each.status != "passed"), 10)
            lines = [f"  {each.key} {each.status}: {each.output[:80]!r}. {each.reason}" for each in others]
            raise AssertionError("\n".join([problem, *lines]))


async def evaluate(
    target: Target,
    dataset: DatasetLike,
    evaluators: Evaluators,
    *,
    split: str | None = None,
    id: str | None = None,
    reuse: bool = False,
    **options: Unpack[Options],
) -> Evaluation:
    """Run and score every case. With an `id` that the store knows, only cases without a score are run.

    With `reuse`, a model call that another such evaluation made for the same case and repeat is free.
    """
    data = as_dataset(dataset)
    bench = Bench.of(id or new_id("eval"), as_evaluators(evaluators), options)
    cases = data.split(split)
    evaluation = await describe_evaluation(bench, bench.id, name_of(target), target, data, split, len(cases))
    await bench.store.call(bench.seal, Evaluation.KIND, evaluation.pins)
    async with tracked(bench, evaluation, data):
        await run_evaluation(bench, evaluation, target, cases, REUSED_CALLS if reuse else "")
    return evaluation


async def score_run(
    journal: RunJournal, run_id: str, evaluators: Evaluators, expected: Any = None
) -> CaseResult:
    """Score a finished run, without running or changing it."""
    record, entries = await journal.read(run_id)
    if record.status != "completed":
        raise ConfigError(f"Run {run_id} is {record.status}. Only a completed run can be scored.")
    seen = observe(entries)
    seen.output = record.output or ""
    bench = Bench.of("score", as_evaluators(evaluators), {})
    bench.begin()
    return await bench.score(Case(input_of(record), expected, run_id), 0, run_id, seen)


async def describe_evaluation(
    bench: Bench, id: str, name: str, target: Target, data: Dataset, split: str | None, cases: int
) -> Evaluation:
    pins = bench.pins(definition=fingerprint_of(target), dataset=data.version, split=split)
    evaluation = Evaluation(
        id=id, name=name, pins=pins, dataset=data.name, planned_runs=cases * bench.repeats
    )
    if earlier := await bench.store.call(bench.store.get, Evaluation.KIND, id):
        evaluation.created = earlier["created"]
    return evaluation.kept_in(bench.store)


async def run_evaluation(
    bench: Bench, evaluation: Evaluation, target: Target, cases: Sequence[Case], reuse_from: str
) -> Evaluation:
    evaluation.status = "interrupted"
    try:
        await bench.run(evaluation.id, target, cases, reuse_from, evaluation.name)
        evaluation.status = "completed"
    finally:
        vars(evaluation).update(vars(await bench.store.call(measure, evaluation.results())))
        await bench.store.call(bench.store.put, Evaluation.KIND, evaluation.id, evaluation.to_dict())
    return evaluation


class _Work(Protocol):
    id: str
    status: State
    stopped_because: str
    spent: Spend

    def to_dict(self) -> dict[str, Any]: ...


@asynccontextmanager
async def tracked(bench: Bench, work: _Work, data: Dataset) -> AsyncIterator[None]:
    """Begin a piece of work, and store how it ends. A stop is not an error: its status tells."""
    await bench.store.call(bench.begin)
    await bench.store.call(data.publish, bench.store)
    work.status, work.stopped_because = "running", ""
    try:
        await bench.store.call(save, bench, work)
        yield
        work.status = "completed"
    except Stopped as stop:
        work.status, work.stopped_because = "stopped", str(stop)
    except BaseException:
        work.status = "interrupted"
        raise
    finally:
        await bench.store.call(save, bench, work)


def save(bench: Bench, work: _Work) -> None:
    with bench.meter.saving:
        work.spent = bench.meter.save()
        data = work.to_dict()
        bench.store.put(data["format"].removeprefix("stretto-"), work.id, data)
