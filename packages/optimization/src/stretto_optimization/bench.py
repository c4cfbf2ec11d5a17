"""Runs cases and scores them. Evaluations, experiments and the optimizer all work through this."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from time import perf_counter
from typing import Any, TypedDict, TypeVar

from stretto_optimization.datasets import Case
from stretto_optimization.errors import Degraded, SideEffectBlocked, Stopped, StoreError, require_positive
from stretto_optimization.evaluators import Evaluator
from stretto_optimization.gate import Gate
from stretto_optimization.meter import Ceilings, Meter, UnpricedError
from stretto_optimization.results import CaseResult, Observation, Verdict, observe
from stretto_optimization.store import Store
from stretto_optimization.targets import Target, answer_of, journal_of, run_helper, start
from stretto_protocols import (
    ConfigError,
    Diverged,
    GuardrailError,
    JournalError,
    MaxTurnsError,
    MemoryJournal,
    OutputError,
    ProviderError,
    RunJournal,
    RunPaused,
    StrettoError,
    UnknownRunError,
    current_scope,
    digest,
    scrub,
    with_timeout,
)

T = TypeVar("T")

#: The workflow ran and gave no usable answer. That is its result, unlike an outage or a crash.
_NO_ANSWER = (OutputError, MaxTurnsError, GuardrailError)


class Options(TypedDict, total=False):
    """How cases are run."""

    #: Keeps results, so that the work can be resumed and compared. By default a temporary one.
    store: Store | None
    #: Keeps each case's run. By default the target's own journal; without one, runs are not kept.
    journal: RunJournal | None
    concurrency: int
    repeats: int
    #: Seconds for one case.
    timeout: float | None
    #: The tools that may run for real: all, or these.
    allow_tools: bool | Collection[str]
    #: What a tool gives back in place of running: a value, or a function of its arguments.
    tool_results: Mapping[str, Any]
    ceilings: Ceilings
    #: Called after each run with a label, the runs done and the runs to do.
    on_progress: Callable[[str, int, int], object] | None
    #: Called with an evaluation's id and each new result, once that is stored.
    on_result: Callable[[str, CaseResult], object] | None
    #: More labels for each case's run in the journal.
    labels: Mapping[str, Any]
    #: JSON data to keep with the result, such as a file's name. It is sealed too.
    about: Mapping[str, Any]


@dataclass
class Bench:
    """The evaluators, options and meter of one piece of work, named `id`."""

    id: str
    evaluators: Mapping[str, Evaluator]
    store: Store
    journal: RunJournal | None = None
    concurrency: int = 8
    repeats: int = 1
    timeout: float | None = 600.0
    allow_tools: bool | Collection[str] = False
    tool_results: Mapping[str, Any] = field(default_factory=dict)
    ceilings: Ceilings = field(default_factory=Ceilings)
    on_progress: Callable[[str, int, int], object] | None = None
    on_result: Callable[[str, CaseResult], object] | None = None
    labels: Mapping[str, Any] = field(default_factory=dict)
    about: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, id: str, evaluators: Mapping[str, Evaluator], options: Options) -> Bench:
        given: dict[str, Any] = {**options, "store": options.get("store") or Store()}
        return cls(id, evaluators, **given)

    def __post_init__(self) -> None:
        require_positive(concurrency=self.concurrency, repeats=self.repeats, timeout=self.timeout)
        if not (0 < len(self.id) <= 100 and self.id.replace("-", "a").replace("_", "a").isalnum()):
            raise ConfigError(f"An id is 1 to 100 letters, digits, - or _; not {self.id!r:.60}.")
        if current_scope() is not None:
            raise ConfigError("Each case is a run of its own, so an evaluation cannot start inside a run.")
        if isinstance(self.allow_tools, str):
            self.allow_tools = [self.allow_tools]

    def begin(self) -> None:
        """Start the clock. Until now nothing was written."""
        self.meter = Meter(self.store, self.id, self.ceilings)
        if (salt := self.store.get("salt", self.id)) is None:
            self.store.put("salt", self.id, salt := {"value": digest(repr(perf_counter()), 3)})
        # The journal may outlive the store, and must not answer a new job with an old one's runs.
        self._salt = salt["value"]
        self._unscored: set[tuple[str, str]] = set()

    def seal(self, kind: str, pins: Mapping[str, Any]) -> dict[str, Any] | None:
        """The stored record, if this id is being resumed with the same pins."""
        for other in {"evaluation", "experiment", "session"} - {kind}:
            if self.store.get(other, self.id):
                raise ConfigError(f"'{self.id}' already names a stored {other}. Use another id.")
        earlier = self.store.get(kind, self.id)
        if earlier and (changed := [name for name in pins if earlier["pins"].get(name) != pins[name]]):
            raise ConfigError(
                f"The {kind} '{self.id}' is sealed, and its {' and '.join(changed)} changed. Restore that "
                "to resume it, or use another id."
            )
        return earlier

    def pins(self, **own: Any) -> dict[str, Any]:
        revisions = {name: each.revision for name, each in self.evaluators.items()}
        return {**own, "evaluators": revisions, "repeats": self.repeats, "setup": dict(self.about)}

    def stored(self, evaluation: str, cases: Sequence[Case]) -> Iterator[CaseResult]:
        slots = (f"{repeat}.{case.key}" for case in cases for repeat in range(self.repeats))
        return map(CaseResult.from_dict, self.store.items_named(evaluation, "result", slots))

    async def results(self, evaluation: str, cases: Sequence[Case]) -> list[CaseResult]:
        return await self.store.call(lambda: list(self.stored(evaluation, cases)))

    async def run(
        self, evaluation: str, target: Target, cases: Sequence[Case], reuse_from: str = "", label: str = ""
    ) -> None:
        """Store a result for each case that has no score yet."""
        jobs = ((case, repeat) for case in cases for repeat in range(self.repeats))
        done, total = 0, len(cases) * self.repeats
        stops: list[Stopped] = []

        async def work() -> None:
            nonlocal done
            for case, repeat in jobs:
                slot = f"{repeat}.{case.key}"
                earlier = await self.store.call(self.store.item, evaluation, "result", slot)
                # A run that broke off is tried again by a resume, but gets no second chance before that.
                if not earlier or (_broke_off(earlier) and (evaluation, slot) not in self._unscored):
                    try:
                        await self.meter.begin_run()
                        run_id = self._run_id(evaluation, case, repeat, earlier)
                        result = await self._run_case(evaluation, target, case, repeat, run_id, reuse_from)
                    except Stopped as stop:  # the cases in flight are paid for, so they may finish
                        stops.append(stop)
                        return
                    await self.store.call(self.store.put_item, evaluation, "result", slot, result.to_dict())
                    if self.on_result:
                        self.on_result(evaluation, result)
                    if result.score is None:
                        self._unscored.add((evaluation, slot))
                    await asyncio.sleep(0)  # a mock never waits, and a cancel must get its turn
                done += 1
                if self.on_progress:
                    self.on_progress(label or evaluation, done, total)

        workers = [asyncio.ensure_future(work()) for _ in range(min(self.concurrency, total))]
        try:
            await self._in_time(asyncio.gather(*workers))
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
            await self.store.call(self.meter.save)
        if stops:
            raise stops[0]

    async def ask(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run code that calls a judge or a proposing model."""
        gate = Gate(self.meter, self.allow_tools, self.tool_results, helper=True)
        answer: T = await self._in_time(with_timeout(self.timeout, run_helper(work, gate), "A model's reply"))
        return answer

    async def _in_time(self, work: Awaitable[T]) -> T:
        try:
            async with asyncio.timeout(self.meter.seconds_left) as deadline:
                return await work
        except TimeoutError:
            if deadline.expired():
                raise self.meter.reached("seconds") from None
            raise

    def _run_id(self, evaluation: str, case: Case, repeat: int, earlier: Mapping[str, Any] | None) -> str:
        if earlier and earlier["code"] != Degraded.code:
            return str(earlier["run_id"])
        # A run that ended with a stand-in is complete, so the journal would only give that again.
        name = earlier["run_id"] if earlier else case.key
        return f"{evaluation}.{self._salt}{digest(name, 6)}.{repeat}"

    async def _run_case(
        self, evaluation: str, target: Target, case: Case, repeat: int, run_id: str, reuse_from: str
    ) -> CaseResult:
        journal = self.journal or journal_of(target) or MemoryJournal()
        gate = Gate(self.meter, self.allow_tools, self.tool_results, reuse_from, f"{repeat}.{case.key}")
        labels = {**self.labels, "stretto.evaluation": evaluation, "stretto.case": case.key}
        error: Exception | None = None
        answer: tuple[str, Any] = ("", None)
        began = perf_counter()
        try:
            work = start(target, case.input, run_id, labels, journal, gate)
            answer = answer_of(await with_timeout(self.timeout, work, "The case (timeout)"))
        except Exception as raised:
            _raise_if_fatal(error := raised)
        seconds, seen = perf_counter() - began, Observation()
        with suppress(UnknownRunError):  # an input guard refused it before anything was stored
            seen = observe((await journal.read(run_id))[1])
        seen.output, seen.parsed = answer
        seen.seconds = max(
            max(seconds, seen.seconds) - gate.warm_up_seconds,
            gate.seconds_if_fresh() if seen.reused_calls else 0,
        )
        return await self.score(case, repeat, run_id, seen, error)

    async def score(
        self, case: Case, repeat: int, run_id: str, seen: Observation, error: Exception | None = None
    ) -> CaseResult:
        result = CaseResult(
            case.key, repeat, "error", None, run_id, case.digest, case.input, case.expected, seen.output
        )
        result.steps, result.seconds, result.reused_calls = seen.steps, seen.seconds, seen.reused_calls
        result.cost, result.tokens, result.calls = seen.usage.cost, seen.usage.total_tokens, seen.usage.calls
        if error is not None:
            result.reason = _explain(error)
            result.code = error.code if isinstance(error, StrettoError) else "exception"
            if isinstance(error, _NO_ANSWER):
                result.status, result.score, result.output = "failed", 0.0, getattr(error, "text", "")
            elif isinstance(error, SideEffectBlocked | RunPaused):
                result.status = "skipped"
            return result
        result.verdicts = {
            name: await self._judge(each, case, seen, result) for name, each in self.evaluators.items()
        }
        verdicts = result.verdicts.values()
        statuses = {verdict.status for verdict in verdicts}
        result.status = next(each for each in ("error", "failed", "passed", "skipped") if each in statuses)
        if result.status != "passed":
            result.reason = " ".join(each.reason for each in verdicts if each.status == result.status).strip()
        if result.status in ("passed", "failed"):
            result.score = fmean(verdict.score for verdict in verdicts if verdict.score is not None)
        return result

    async def _judge(
        self, evaluator: Evaluator, case: Case, seen: Observation, result: CaseResult
    ) -> Verdict:
        check: Any = evaluator.check
        try:
            is_async = inspect.iscoroutinefunction(check)
            verdict: Verdict = await self.ask(partial(check, case, seen)) if is_async else check(case, seen)
        except Exception as error:
            _raise_if_fatal(error)
            if isinstance(error, ProviderError):  # a judge that is down is an outage like any other
                result.code = error.code
            return Verdict("error", reason=f"The evaluator '{evaluator.name}' failed: {_explain(error)}")
        return verdict


def _broke_off(result: Mapping[str, Any]) -> bool:
    return result["score"] is None and bool(result["code"] or result["status"] == "error")


def _raise_if_fatal(error: Exception) -> None:
    """These are not about one case."""
    if isinstance(error, Stopped | UnpricedError | StoreError | JournalError) and not isinstance(
        error, Diverged
    ):
        raise error


def _explain(error: Exception) -> str:
    return scrub(str(error) if isinstance(error, StrettoError) else f"{type(error).__name__}: {error}")
