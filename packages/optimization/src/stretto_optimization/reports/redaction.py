"""A result as JSON data, with the text of cases, prompts and answers taken out."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from stretto_optimization.comparison import Comparison
from stretto_optimization.evaluation import Evaluation
from stretto_optimization.experiments import Experiment
from stretto_optimization.sessions import Plan, Session
from stretto_protocols import describe, scrub

Reportable = Evaluation | Comparison | Experiment | Session | Plan
Redact = bool | Callable[[str], str]

REDACTED = "[redacted]"

_CONTENT = {
    *("input", "expected", "output", "reason", "detail", "hypothesis", "note", "stopped_because"),
    *("baseline_spec", "winner_spec", "mutations"),
}
#: Their keys are names that the user chose, not ours.
_BY_NAME = {"pins", "evaluator_scores"}


def report_data(result: Reportable, redact: Redact, cases: bool = True) -> dict[str, Any]:
    data = result.to_dict()
    if isinstance(result, Evaluation) and cases:
        data["results"] = [
            {**each.to_dict(), "steps": len(each.steps), "path": each.path} for each in result.results()
        ]
    cleaned: dict[str, Any] = _clean(json.loads(scrub(describe(data))), redact)
    return {**cleaned, "redacted": bool(redact)}


def _clean(value: Any, redact: Redact) -> Any:
    if not redact or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [_clean(item, redact) for item in value]
    cleaned: dict[str, Any] = {}
    for key, item in value.items():
        if key == "verdicts":
            cleaned[key] = {name: _clean(verdict, redact) for name, verdict in item.items()}
        elif key in _CONTENT and item not in (None, ""):
            cleaned[key] = REDACTED if redact is True else _rewrite(item, redact)
        else:
            cleaned[key] = item if key in _BY_NAME else _clean(item, redact)
    return cleaned


def _rewrite(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _rewrite(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_rewrite(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
