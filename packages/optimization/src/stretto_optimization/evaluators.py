"""Ways to score an answer."""

from __future__ import annotations

import inspect
import json
import re
import unicodedata
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any

from stretto_optimization.datasets import Case, as_text
from stretto_optimization.results import Observation, Verdict
from stretto_protocols import ConfigError, call_function, canonical, describe, digest

Check = Callable[[Case, Observation], Verdict | Awaitable[Verdict]]

_NO_EXPECTED = "The case has no 'expected' value."
_NOT_JSON = object()


@dataclass(frozen=True)
class Evaluator:
    """A named check. Its `revision` changes whenever its configuration does."""

    name: str
    config: Mapping[str, Any]
    check: Check
    #: What its verdicts are listed under, if not its name.
    label: str = ""

    @property
    def revision(self) -> str:
        return digest(canonical([self.name, self.config]), 6)


EvaluatorLike = Evaluator | Callable[..., Any]


def exact_match(*, ignore_case: bool = False) -> Evaluator:
    """The answer, or its typed value, is `expected`. Space around it does not count."""

    def check(case: Case, run: Observation) -> Verdict:
        if case.expected is None:
            return Verdict("skipped", reason=_NO_EXPECTED)
        answers = [run.output] if run.parsed is None else [run.output, as_text(run.parsed)]
        if isinstance(case.expected, str):
            same = _fold(case.expected, ignore_case) in [_fold(answer, ignore_case) for answer in answers]
        else:
            same = any(_same_json(read_json(answer), case.expected) for answer in answers)
        return Verdict.of(same, f"The answer must be exactly: {as_text(case.expected)}")

    return Evaluator("exact_match", {"ignore_case": ignore_case}, check)


def contains(text: str | Sequence[str] | None = None, *, ignore_case: bool = True) -> Evaluator:
    """The answer holds `text`, or else `expected`; all of them, if that is a list. 4 is not found in 42."""

    def check(case: Case, run: Observation) -> Verdict:
        wanted = case.expected if text is None else text
        if wanted is None or wanted == []:
            return Verdict("skipped", reason=_NO_EXPECTED)
        parts = [as_text(part) for part in (wanted if isinstance(wanted, list | tuple) else [wanted])]
        answer = _fold(run.output, ignore_case)
        missing = [part for part in parts if not _holds(answer, _fold(part, ignore_case))]
        return Verdict.of(not missing, f"The answer must contain: {', '.join(missing)}")

    return Evaluator("contains", {"text": text, "ignore_case": ignore_case}, check)


def json_schema(schema: Mapping[str, Any] | None = None, *, validator_class: Any = None) -> Evaluator:
    """The answer is JSON that fits `schema`; without one, any JSON. `validator_class` is jsonschema's."""
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.exceptions import best_match
    from referencing import Registry

    try:
        Draft202012Validator.check_schema(dict(schema or {}))
    except SchemaError as error:
        raise ConfigError(f"json_schema was given an invalid schema: {error.message}.") from None
    # An empty registry, or a $ref to an address would be fetched.
    validator = (validator_class or Draft202012Validator)(dict(schema or {}), registry=Registry())

    def check(case: Case, run: Observation) -> Verdict:
        value = read_json(run.output if run.parsed is None else describe(run.parsed))
        if value is _NOT_JSON:
            return Verdict.of(False, "The answer must be JSON alone.")
        problem = best_match(validator.iter_errors(value))
        return Verdict.of(problem is None, f"{problem.json_path}: {problem.message}" if problem else "")

    return Evaluator("json_schema", {"schema": schema}, check)


def tool_usage(
    required: Iterable[str] = (),
    forbidden: Iterable[str] = (),
    *,
    ordered: bool = False,
    max_calls: int | None = None,
) -> Evaluator:
    """The run called these tools (with `ordered`, in this order) and not those.

    Given nothing, it requires the tools that `expected` names, as a list or separated by commas.
    """
    must, never = _names(required), _names(forbidden)

    def check(case: Case, run: Observation) -> Verdict:
        wanted = must
        if not (must or never or max_calls is not None):
            if case.expected is None:
                return Verdict("skipped", reason=_NO_EXPECTED)
            wanted = _names(case.expected)
        called = [step.name for step in run.tool_calls]
        problems = _presence("call", called, wanted, never)
        remaining = iter(called)
        if ordered and not problems and not all(name in remaining for name in wanted):
            problems.append(f"It must call the tools in the order {', '.join(wanted)}.")
        problems += _over(max_calls=(len(called), max_calls))
        return Verdict.of(not problems, " ".join(problems))

    config = {"required": must, "forbidden": never, "ordered": ordered, "max_calls": max_calls}
    return Evaluator("tool_usage", config, check)


def harness_compliance(
    required: Iterable[str] = (),
    forbidden: Iterable[str] = (),
    *,
    max_model_calls: int | None = None,
    max_tool_calls: int | None = None,
    max_tokens: int | None = None,
    max_cost: float | None = None,
    max_seconds: float | None = None,
) -> Evaluator:
    """The run went through these agents or nodes and not those, and kept within these limits."""
    must, never = _names(required), _names(forbidden)
    limits = [max_model_calls, max_tool_calls, max_tokens, max_cost, max_seconds]
    if not (must or never) and all(limit is None for limit in limits):
        raise ConfigError("harness_compliance needs required or forbidden nodes, or a limit.")

    def check(case: Case, run: Observation) -> Verdict:
        if max_cost is not None and run.usage.cost is None:
            return Verdict("error", reason="max_cost cannot be checked: a model has no price. Set one.")
        problems = _presence("go through", run.nodes, must, never) + _over(
            max_model_calls=(run.usage.calls, max_model_calls),
            max_tool_calls=(len(run.tool_calls), max_tool_calls),
            max_tokens=(run.usage.total_tokens, max_tokens),
            max_cost=(run.usage.cost or 0, max_cost),
            max_seconds=(run.seconds, max_seconds),
        )
        return Verdict.of(not problems, " ".join(problems))

    return Evaluator("harness_compliance", {"required": must, "forbidden": never, "limits": limits}, check)


def evaluator(
    function: Callable[..., Any],
    *,
    name: str | None = None,
    threshold: float = 0.5,
    revision: str | None = None,
) -> Evaluator:
    """Any function, sync or async, of some of `output`, `expected`, `input`, `case` and `run`.

    It returns a bool, a score from 0 to 1 (which passes at `threshold`), a `Verdict`, or `None` to skip.
    Its revision follows its source code, unless you give one.
    """
    label: str = name or getattr(function, "__name__", type(function).__name__).strip("<>")
    known = ("output", "expected", "input", "case", "run")
    wanted: dict[str, bool] = {}
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        by_name = parameter.kind is not parameter.POSITIONAL_ONLY and parameter.name in known
        if by_name:
            wanted[parameter.name] = True
        elif parameter.default is parameter.empty and not str(parameter).startswith("*"):
            if position > 1 or any(wanted.values()):
                raise ConfigError(f"The evaluator '{label}' cannot take '{parameter.name}'. Use: {known}.")
            wanted[known[position]] = False

    async def check(case: Case, run: Observation) -> Verdict:
        values = dict(zip(known, (run.output, case.expected, case.input, case, run), strict=True))
        positional = [values[key] for key, named in wanted.items() if not named]
        keywords = {key: values[key] for key, named in wanted.items() if named}
        return _as_verdict(await call_function(function, *positional, **keywords), threshold)

    return Evaluator(label, {"source": revision or _source_of(function), "threshold": threshold}, check)


def as_evaluators(given: EvaluatorLike | Iterable[EvaluatorLike]) -> dict[str, Evaluator]:
    """By name, with a number added to a repeated one."""
    named: dict[str, Evaluator] = {}
    for each in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        if any(each is factory for factory in BUILT_IN.values()):
            each = each()  # type: ignore[operator]
        if not isinstance(each, Evaluator) and not callable(each):
            raise ConfigError(f"An evaluator is a function or one such as exact_match(), not {each!r:.60}.")
        made = each if isinstance(each, Evaluator) else evaluator(each)
        label = made.label or made.name
        named[f"{label}#{len(named) + 1}" if label in named else label] = made
    if not named:
        raise ConfigError("Give at least one evaluator, such as exact_match().")
    return named


BUILT_IN: dict[str, Callable[..., Evaluator]] = {
    each.__name__: each for each in (exact_match, contains, json_schema, tool_usage, harness_compliance)
}


def read_json(text: str) -> Any:
    """The JSON that a text is, with or without a code fence around it."""
    fenced = re.fullmatch(r"\s*```\w*\n(.*)```\s*", text, re.DOTALL)
    try:
        return json.loads(fenced[1] if fenced else text)
    except (ValueError, RecursionError):
        return _NOT_JSON


def _as_verdict(value: Any, threshold: float) -> Verdict:
    if value is None:
        return Verdict("skipped")
    if isinstance(value, Verdict):
        if value.status in ("error", "skipped"):
            return Verdict(value.status, None, value.reason)
        if value.status not in ("passed", "failed"):
            raise ValueError(f"its status is {value.status!r:.60}, not passed, failed, error or skipped")
        score = _checked(value.status == "passed" if value.score is None else value.score)
        return Verdict("passed" if value.status == "passed" else "failed", score, value.reason)
    score = _checked(value)
    return Verdict("passed" if score >= threshold else "failed", score)


def _checked(score: Any) -> float:
    score = score.item() if hasattr(score, "item") else score  # NumPy's
    if not (isinstance(score, Real) and 0 <= float(score) <= 1):
        raise ValueError(f"it returned {score!r:.60}, not a bool or a score from 0 to 1")
    return float(score)


def _source_of(function: Any) -> str:
    """Its code, and the plain values that it was made with."""
    bound = [getattr(function, name, None) for name in ("args", "keywords", "__defaults__")]
    function = getattr(function, "func", function)
    cells = [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
    source = getattr(function, "__qualname__", type(function).__qualname__)
    with suppress(OSError, TypeError):  # typed at a prompt, or not written in Python
        source = inspect.getsource(function if inspect.isroutine(function) else type(function))
    return digest(canonical([source, bound, [cell for cell in cells if isinstance(cell, str | Real)]]), 6)


def _fold(text: str, ignore_case: bool) -> str:
    text = unicodedata.normalize("NFC", text.strip().replace("\xa0", " "))
    return text.casefold() if ignore_case else text


def _holds(answer: str, part: str) -> bool:
    before = r"(?<!\d)(?<!\d[.,])" if part[:1].isdigit() else ""
    after = r"(?!\d|,\d|\.\d*[1-9])" if part[-1:].isdigit() else ""
    return re.search(before + re.escape(part) + after, answer) is not None


def _same_json(answer: Any, expected: Any) -> bool:
    """Python's equality, but true is not 1."""
    if isinstance(answer, dict) and isinstance(expected, dict):
        return answer.keys() == expected.keys() and all(_same_json(answer[k], expected[k]) for k in answer)
    if isinstance(answer, list) and isinstance(expected, list):
        return len(answer) == len(expected) and all(map(_same_json, answer, expected))
    return bool(answer == expected) and isinstance(answer, bool) == isinstance(expected, bool)


def _names(names: Iterable[str]) -> list[str]:
    return names.replace(",", " ").split() if isinstance(names, str) else list(names)


def _presence(verb: str, seen: Sequence[str], must: Sequence[str], never: Sequence[str]) -> list[str]:
    missing = [f"It must {verb} '{name}'." for name in must if name not in seen]
    return missing + [f"It must not {verb} '{name}'." for name in never if name in seen]


def _over(**limits: tuple[float, float | None]) -> list[str]:
    return [
        f"It used {used:g}, over {name}={limit:g}."
        for name, (used, limit) in limits.items()
        if limit is not None and used > limit
    ]
