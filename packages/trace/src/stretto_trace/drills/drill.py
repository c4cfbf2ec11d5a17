"""Runs a flow once for real, then crashes and resumes a playback of it at every commit."""

from __future__ import annotations

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from stretto_protocols import (
    ConfigError,
    Diverged,
    Message,
    Question,
    RunPaused,
    RunRecord,
    UseResult,
    call_function,
    canonical,
)
from stretto_trace.drills.crashes import CrashingJournal
from stretto_trace.drills.report import DrillProblem, DrillReport
from stretto_trace.drills.script import Script, Trial
from stretto_trace.drills.watch import Sightings, watch_clocks, watch_io
from stretto_trace.recording.playback import ToolChoice

NO_CRASH = "with no crash"
_MAX_PROBLEMS = 5
_UNSET: Any = object()


async def drill(
    flow: Any,
    input: Any,
    *,
    answer: Any = _UNSET,
    real_tools: ToolChoice = False,
    stand_ins: Mapping[str, Any] | None = None,
    effects: Callable[[], Iterable[Any]] | None = None,
    watch: bool = True,
    max_crashes: int = 1_000,
    max_questions: int = 100,
    timeout: float = 60.0,
) -> DrillReport:
    """Crash a flow before and after each commit, resume it, and report whether it still does the same.

    `flow` is an agent, a pattern or a graph; or a function that builds one, as each new process would.
    It runs for real once. Every later run gets that run's model replies, tool results and `step()`
    values, but does execute the flow's own code: patterns, function stages and nodes.

    A tool runs, in the real run only, if `real_tools` is true or names it; `stand_ins` maps the names of
    others to results, or to functions of their arguments. `answer` is the answer to every question, or
    a function from the `Question` to it. `effects` returns all that has happened in the world so far, such
    as an outbox. `watch` reports I/O and clocks outside steps. `timeout` limits each playback, in seconds.
    """
    if max_crashes < 1:
        raise ConfigError(f"max_crashes must be at least 1, not {max_crashes}.")
    session = _Drill(
        flow, input, answer, Script(real_tools, stand_ins or {}), effects, max_questions, timeout
    )
    return await session.conduct(watch, max_crashes)


@dataclass(slots=True)
class _Played:
    journal: CrashingJournal
    trial: Trial
    result: dict[str, str] = field(default_factory=dict)
    effects: Counter[str] = field(default_factory=Counter)
    error: Exception | None = None


@dataclass
class _Drill:
    flow: Any
    input: Any
    answer: Any
    script: Script
    effects: Callable[[], Iterable[Any]] | None
    max_questions: int
    timeout: float
    #: The real run's answers, by the question's address.
    answers: dict[str, Any] = field(default_factory=dict)

    async def conduct(self, watch: bool, max_crashes: int) -> DrillReport:
        seen: Sightings = {}
        with watch_io(seen) if watch else nullcontext():
            record, returned = await self._run_for_real()
        counts, real = self.script.counts, _comparable(record, returned)
        report = DrillReport(record.name, record.output or "", counts["model"], counts["tool"])
        advice = "outside a tool, so a resume can do it again. Use a tool, or step() for a read."
        report.problems += _sighted("io", (what for what, _ in seen), advice)
        if report.problems:
            return report  # each playback would do it again

        run_id = _new_id()
        with watch_clocks(seen, run_id) if watch else nullcontext():
            control = await self._play(run_id, None)
        # A function with no step inside is recorded whole, clock and all.
        read = (what for what, function in seen if function is None or function in self.script.containers)
        report.problems += _sighted(
            "clock", read, "outside a step, so a resume gets another time. Read it through step()."
        )
        # What differs even without a crash, such as a duration, says nothing of resuming.
        expected = {
            key: text for key, text in real.items() if key == "output" or control.result.get(key) == text
        }
        report.problems += [
            DrillProblem(kind, NO_CRASH, text) for kind, text in _compare(control, control, expected)
        ]
        report.crash_points = points = 2 * control.journal.writes
        if report.problems:
            return report

        tried = min(points, max_crashes)
        for number in range(tried):
            # When only some are tried, they are spread evenly, and lie before and after a commit in turn.
            played = await self._play(_new_id(), number * points // tried // 2 * 2 + number % 2)
            when = f"after {played.journal.crash}" if played.journal.crash else NO_CRASH
            report.crashes += bool(played.journal.crash)
            report.problems += [
                DrillProblem(kind, when, text) for kind, text in _compare(played, control, expected)
            ]
            if len(report.problems) >= _MAX_PROBLEMS:
                break
        return report

    def _wired(self, journal: CrashingJournal, interceptor: object) -> Any:
        builds = callable(self.flow) and not hasattr(type(self.flow), "run")
        flow = self.flow() if builds else self.flow
        if not hasattr(type(flow), "add_interceptor"):
            raise ConfigError(
                "A drill takes an agent, a pattern or a graph, or a function that builds one; "
                f"not {flow!r:.80}. Put anything else in a Pipeline."
            )
        return copy(flow).set_journal(journal).add_interceptor(interceptor)

    def _execute(self, flow: Any, run_id: str, answers: Mapping[str, Any] | None) -> asyncio.Task[Any]:
        """In a task of its own, which a crash can cancel."""
        if answers is not None:
            return asyncio.create_task(flow.resume(run_id, answers))
        takes_state = hasattr(flow, "invoke") and not isinstance(self.input, str | list | Message)
        return asyncio.create_task((flow.invoke if takes_state else flow.run)(self.input, run_id=run_id))

    async def _run_for_real(self) -> tuple[RunRecord, Any]:
        journal, run_id, answers = CrashingJournal(), _new_id(), None
        flow = self._wired(journal, self.script)  # built once, or a scripted mock would start over
        while True:
            try:
                returned = await self._execute(flow, run_id, answers)
                return (await journal.read(run_id))[0], returned
            except RunPaused as pause:
                answers = {question.id: await self._ask(question) for question in pause.pending}

    async def _ask(self, question: Question) -> Any:
        if self.answer is _UNSET:
            raise ConfigError(
                f"The flow asks: {question.prompt} Give the drill an answer=, or a function of the question."
            )
        if len(self.answers) >= self.max_questions:
            raise ConfigError(f"The flow is still asking after max_questions={self.max_questions} answers.")
        given = await call_function(self.answer, question) if callable(self.answer) else self.answer
        self.answers[question.address] = given
        return given

    async def _play(self, run_id: str, point: int | None) -> _Played:
        played = _Played(CrashingJournal(point), Trial(self.script, point is None))
        before = self._world()
        try:
            async with asyncio.timeout(self.timeout) as deadline:
                played.result = _comparable(*await self._see_through(run_id, played.journal, played.trial))
        except Exception as error:
            late = TimeoutError(f"it did not finish within timeout={self.timeout:g} s")
            played.error = late if deadline.expired() else error
        played.effects = self._world() - before
        return played

    async def _see_through(
        self, run_id: str, journal: CrashingJournal, trial: Trial
    ) -> tuple[RunRecord, Any]:
        answers = None
        trial.begin(())
        while True:
            execution = self._execute(self._wired(journal, trial), run_id, answers)
            (end,) = await asyncio.gather(execution, return_exceptions=True)
            if isinstance(end, BaseException) and not (journal.down or isinstance(end, RunPaused)):
                raise end
            record, entries = await journal.read(run_id)
            if record.status == "completed" and not journal.down:
                return record, end
            trial.begin(entries, bool(record.pending))
            answers = {question.id: self._answer_again(question, trial) for question in record.pending}

    def _answer_again(self, question: Question, trial: Trial) -> Any:
        """As in the real run; and about a tool that the crash cut short, as someone who knows the truth."""
        call = question.address.rpartition("/")[0]
        if question.kind == "unknown_outcome" and trial.effects[call]:
            trial.skip(call)
            return UseResult(self.script.values[call]["result"]["content"])
        if question.address in self.answers:
            return self.answers[question.address]
        if question.kind == "unknown_outcome":
            return True
        raise Diverged(f"It asked a question that the real run did not: {question.prompt}")

    def _world(self) -> Counter[str]:
        return Counter(map(canonical, self.effects() if self.effects else ()))


def _new_id() -> str:
    return f"drill-{os.urandom(6).hex()}"


def _sighted(kind: str, sightings: Iterable[str], advice: str) -> list[DrillProblem]:
    return [DrillProblem(kind, NO_CRASH, f"{what} {advice}") for what in dict.fromkeys(sightings)]


def _comparable(record: RunRecord, returned: Any) -> dict[str, str]:
    if not hasattr(returned, "usage") or not hasattr(returned, "run_id"):
        return {"output": canonical(returned)}  # a graph's state
    parts = {f"metadata[{key!r}]": value for key, value in returned.metadata.items()}
    parts |= {"messages": getattr(returned, "messages", None), "parsed": returned.parsed}
    return {key: canonical(value) for key, value in {**parts, "output": record.output}.items()}


def _compare(played: _Played, control: _Played, expected: Mapping[str, str]) -> list[tuple[str, str]]:
    if isinstance(played.error, Diverged):
        return [("diverged", str(played.error))]
    if played.error:
        return [("error", f"The run failed with {type(played.error).__name__}: {played.error}")]
    found = [
        ("result", f"The result's {key} was {played.result.get(key, 'missing'):.200}, not {text:.200}.")
        for key, text in expected.items()
        if played.result.get(key) != text
    ][-1:]
    trial = played.trial
    found += [("repeat", f"The finished {call} was made again.") for call in trial.repeated]
    for address, name in {**control.trial.names, **trial.names}.items():
        if (times := trial.effects[address]) != (usual := control.trial.effects[address]):
            found.append(("repeat", f"The {name} took effect {times} times, not {usual}."))
    extra, missing = played.effects - control.effects, control.effects - played.effects
    if extra.total() != missing.total():  # effects that carry a time or an id differ, but not in number
        what = (
            f"{next(iter(extra)):.200} happened again"
            if extra.total() > missing.total()
            else f"{next(iter(missing)):.200} was lost"
        )
        found.append(("effects", f"{what}. A side effect belongs in a tool."))
    return found
