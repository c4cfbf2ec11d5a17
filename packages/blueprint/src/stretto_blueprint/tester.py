"""Runs each workflow against its contract: on stand-ins, on a recording, or on real models."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any, Literal
from urllib.parse import quote

from stretto_blueprint.adapters.base import logger
from stretto_blueprint.adapters.registry import AdapterRegistry
from stretto_blueprint.compiler import compile_blueprint
from stretto_blueprint.errors import ExpressionError
from stretto_blueprint.expressions import Expression, as_text
from stretto_blueprint.findings import Findings
from stretto_blueprint.imports import component
from stretto_blueprint.readiness import models_behind
from stretto_blueprint.runtime import require_workflow
from stretto_blueprint.schema import NATIVE, BlueprintSpec, CaseSpec, ContractSpec
from stretto_blueprint.shapes import split_contract
from stretto_blueprint.simulation import sample
from stretto_blueprint.validation import OUTCOME
from stretto_patterns import Pattern, Result
from stretto_protocols import (
    BudgetExceededError,
    ConfigError,
    GuardrailError,
    MemoryJournal,
    RunPaused,
    describe,
    scrub,
)

Mode = Literal["simulated", "recorded", "live"]

_MOST_PAUSES = 1_000


@dataclass
class CaseResult:
    input: str
    output: str = ""
    #: Whether the answer is what the case expects. `None` if it expects nothing, or was not judged.
    correct: bool | None = None
    #: What the answer lacks, or why the run failed.
    detail: str = ""
    #: The check that the run failed, if it did.
    failed: str | None = None
    latency_ms: float = 0.0
    cost: float | None = None


@dataclass
class TestResult:
    """`checks` has only what was measured. What was not is in `skipped`, with the reason."""

    __test__ = False

    workflow: str
    passed: bool
    output: str = ""
    checks: dict[str, bool] = field(default_factory=dict)
    error: str | None = None
    mode: Mode = "simulated"
    #: For a check, the figure and its limit.
    details: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    cases: list[CaseResult] = field(default_factory=list)


class BlueprintTester:
    async def test(
        self,
        spec: BlueprintSpec,
        workflows: Iterable[str] | None = None,
        *,
        live: bool = False,
        recordings: str | os.PathLike[str] | None = None,
        repeat: int = 1,
        **options: Any,
    ) -> list[TestResult]:
        """Run each case `repeat` times, one after another. Other keywords go to `compile_blueprint`.

        By default models and tools are stand-ins. With `live` they are real, and are recorded if a folder
        of `recordings` is given. With that folder alone, the recordings are played.
        """
        if repeat < 1:
            raise ConfigError(f"repeat must be at least 1, not {repeat}.")
        mode: Mode = "live" if live else "simulated" if recordings is None else "recorded"
        if mode == "simulated" and any(
            options.get(key) for key in ("model", "base_url", "price", "providers")
        ):
            raise ConfigError("A model is used only in a live or recorded test. Add --live, or live=True.")
        names = [require_workflow(name, spec.workflows) for name in workflows or spec.workflows]
        files = {name: Path(recordings, f"{quote(name, '')}.json") for name in names} if recordings else {}
        for file in () if live else files.values():
            if not file.is_file():
                raise ConfigError(f"There is no recording {file}. Make it by adding --live, or live=True.")
        if mode != "simulated" and (runtime := AdapterRegistry.runtime_of(spec)) != NATIVE:
            logger.warning("Tests run on '%s', not on the blueprint's runtime '%s'.", NATIVE, runtime)
        with compile_blueprint(
            _prepared(spec, mode), workflows=names, simulate=mode == "simulated", **options
        ) as graph:
            graph.wire_journal(MemoryJournal()).check_setup(keys=live)
            for agent in graph.agents.values() if live else ():
                for model in models_behind(agent.llm):
                    if hasattr(model, "warm_up"):  # or the first case's latency would include imports
                        await model.warm_up()
            return [await _test(spec, graph.workflow(name), mode, files.get(name), repeat) for name in names]

    def summary(self, results: Sequence[TestResult]) -> str:
        lines = []
        for result in results:
            runs = f"{len(result.cases)} {result.mode} run{'s' * (len(result.cases) != 1)}"
            lines.append(f"{'PASS' if result.passed else 'FAIL'} {result.workflow} ({runs})")
            for name, passed in result.checks.items():
                lines.append(
                    f"  {'ok' if passed else 'FAILED':<7} {name} {result.details.get(name, '')}".rstrip()
                )
            lines += [f"  skipped {name}: {why}" for name, why in result.skipped.items()]
            faults = [f"  {case.input[:40]!r}: {case.detail}" for case in result.cases if case.detail]
            lines += dict.fromkeys(faults) or [f"  {result.error}"] * bool(result.error)
        return "\n".join([*lines, f"{sum(result.passed for result in results)} of {len(results)} passed."])


async def _test(spec: BlueprintSpec, flow: Pattern, mode: Mode, file: Path | None, repeat: int) -> TestResult:
    contract = spec.contracts.get(flow.name)
    cases = (contract and contract.cases) or [_any_case(contract)]
    recording = file and component("recording", "trace")(file, "all" if mode == "live" else "none")
    runs: list[CaseResult] = []
    try:
        with recording or nullcontext():
            for index, case in [*enumerate(cases)] * repeat:
                runs.append(await _run(spec, flow, index, case, mode))
    except Exception as error:  # a recording that no longer fits says so as it closes
        if not runs:
            raise ConfigError(str(error)) from error
        result = _report(flow.name, contract, runs, mode)
        result.passed, result.checks["recording"], result.error = False, False, scrub(str(error))
        result.details["recording"] = "does not fit. If that is intended, record it again with --live."
        return result
    return _report(flow.name, contract, runs, mode)


def _prepared(spec: BlueprintSpec, mode: Mode) -> BlueprintSpec:
    """A run that calls no model needs no key, and belongs in no trace or daily budget."""
    if mode == "live":
        return spec
    providers = {name: each.model_copy(update={"api_key_env": ""}) for name, each in spec.providers.items()}
    return spec.model_copy(update={"observability": None, "providers": providers})


def _any_case(contract: ContractSpec | None) -> CaseSpec:
    schema, max_tokens = split_contract(contract.input if contract else {})
    return CaseSpec(input=sample(schema) if schema else "Hello, can you help me?"[: 4 * (max_tokens or 99)])


async def _run(spec: BlueprintSpec, flow: Pattern, index: int, case: CaseSpec, mode: Mode) -> CaseResult:
    run, began = CaseResult(as_text(case.input)), perf_counter()
    # Stand-ins do nothing, so only with them does a case go on without its own say.
    answer = True if case.approve is None and mode == "simulated" else case.approve
    try:
        result = await _to_the_end(flow, run.input, answer)
    except RunPaused as pause:
        run.failed = "runs"
        run.detail = f"It waits for a person: {pause.pending[0].prompt[:200]} Give the case 'approve: true'."
    except Exception as error:
        run.failed, run.detail = _check_failed_by(error), scrub(str(error) or repr(error))
    else:
        run.output, run.cost = result.output, result.cost_estimate
    run.latency_ms = (perf_counter() - began) * 1000
    if case.is_graded and mode != "simulated":
        run.detail = run.detail or _shortfall(spec, flow.name, index, case, result)
        run.correct = not run.detail
    return run


async def _to_the_end(flow: Pattern, task: str, answer: bool | None) -> Result:
    work = flow.run(task)
    for _ in range(_MOST_PAUSES):
        try:
            return await work
        except RunPaused as pause:
            if answer is None or any(each.kind not in ("approval", "review") for each in pause.pending):
                raise
            work = flow.resume(pause.run_id or "", {question.id: answer for question in pause.pending})
    return await work


def _check_failed_by(error: Exception) -> str:
    if isinstance(error, GuardrailError) and error.guard == "Contract":
        return error.stage
    return "cost_max_usd" if isinstance(error, BudgetExceededError) else "runs"


def _shortfall(spec: BlueprintSpec, workflow: str, index: int, case: CaseSpec, result: Result) -> str:
    output, shown = result.output, repr(result.output[:120])
    if case.equals is not None and output.strip().casefold() != case.equals.strip().casefold():
        return f"Expected {case.equals!r}, not {shown}."
    if missing := [text for text in case.contains if text.casefold() not in output.casefold()]:
        return f"{missing[0]!r} is not in {shown}."
    if case.expect:
        at = ("contracts", workflow, "cases", index, "expect")
        values = {"input": case.input, "output": output, "parsed": result.parsed, "metadata": result.metadata}
        try:
            if not Expression(case.expect, OUTCOME, at, Findings(spec.source)).holds(
                json.loads(describe(values))
            ):
                return f"`{case.expect}` is false for {shown}."
        except ExpressionError as error:
            return str(error)
    return ""


def _report(name: str, contract: ContractSpec | None, runs: list[CaseResult], mode: Mode) -> TestResult:
    failures = [run for run in runs if run.failed]
    result = TestResult(name, False, runs[-1].output, {"runs": not failures}, mode=mode, cases=runs)
    result.error = failures[-1].detail if failures else None
    finished = [run for run in runs if not run.failed]
    if contract and finished:
        result.checks |= {end: True for end in ("input", "output") if getattr(contract, end)}
    if contract:
        _measure(contract, finished, result)
    result.checks |= {run.failed: False for run in runs if run.failed}
    result.passed = all(result.checks.values())
    return result


def _measure(contract: ContractSpec, finished: list[CaseResult], result: TestResult) -> None:
    def check(name: str, passed: bool, detail: str) -> None:
        result.checks[name], result.details[name] = passed, detail

    sla = contract.sla
    # Without a stated minimum, every case that expects something must be right.
    least = sla.quality_min if "quality_min" in sla.model_fields_set else 1.0
    wants_quality = sla.quality_min > 0 or any(case.is_graded for case in contract.cases)
    if result.mode == "simulated":
        names = ["cost_max_usd", "latency_p95_ms", *["quality_min"] * wants_quality]
        result.skipped = dict.fromkeys(names, "it needs real answers")
        return
    if finished:
        dearest = max(run.cost or 0 for run in finished)  # under a cap, every model has a price
        check("cost_max_usd", dearest <= sla.cost_max_usd, f"${dearest:.6f}, at most ${sla.cost_max_usd:g}")
    if result.mode == "recorded":
        result.skipped["latency_p95_ms"] = "a recording has no timing"
    elif finished:
        p95 = sorted(run.latency_ms for run in finished)[math.ceil(0.95 * len(finished)) - 1]
        check("latency_p95_ms", p95 <= sla.latency_p95_ms, f"{p95:.0f} ms, at most {sla.latency_p95_ms:g}")
    if graded := [run.correct for run in result.cases if run.correct is not None]:
        quality = sum(graded) / len(graded)
        check("quality_min", quality >= least, f"{sum(graded)} of {len(graded)} right, at least {least:.0%}")
    elif wants_quality:
        check("quality_min", False, "cannot be measured: no case has 'equals', 'contains' or 'expect'")
