"""What a run has learnt, for tools that build on each other's calls."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, TypeVar

from stretto_protocols import Run

T = TypeVar("T")


def run_state(run: Run, step_name: str, rebuild: Callable[[list[Any]], T]) -> T:
    """State that the steps called `step_name` add to, made once per execution from their recorded values.

    A resume does not enter a finished tool call, so what happened inside one is only in the record.
    """
    key = (__name__, step_name)
    if key not in run.state:
        values = [
            entry.value
            for entry in run.entries
            if entry.name == step_name and entry.kind == "step" and entry.status == "done"
        ]
        run.state[key] = rebuild([json.loads(value) for value in values] if run.durable else values)
    state: T = run.state[key]
    return state
