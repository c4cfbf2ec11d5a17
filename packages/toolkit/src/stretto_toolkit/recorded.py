"""What a run has learnt, for tools that build on each other's calls.

A resume does not enter a finished tool call, so what happened inside one is only in the record.
"""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from stretto_protocols import Run

T = TypeVar("T")


class Backlog:
    """The values that the steps called `step_name` gave in earlier executions. Each is handed out once."""

    def __init__(self, run: Run, step_name: str) -> None:
        self._entries = deque(
            entry
            for entry in run.entries
            if entry.name == step_name and entry.kind == "step" and entry.status == "done"
        )
        self._steps_seen = 0

    def rest(self, run: Run) -> Iterator[Any]:
        return self._until(run, float("inf"))

    def reached(self, run: Run) -> Iterator[Any]:
        """Only those that the replay has come past, so that code between steps sees what it saw before."""
        steps = run.log[self._steps_seen :] if self._entries else ()
        self._steps_seen = len(run.log)
        return self._until(run, max((step.entry.seq for step in steps if step.entry), default=0))

    def _until(self, run: Run, seq: float) -> Iterator[Any]:
        while self._entries and self._entries[0].seq <= seq:
            value = self._entries.popleft().value
            yield json.loads(value) if run.durable else value


def run_state(run: Run, step_name: str, rebuild: Callable[[list[Any]], T]) -> T:
    """State that the steps called `step_name` add to, made once per execution. Read it only inside a step."""
    key = (__name__, step_name)
    if key not in run.state:
        run.state[key] = rebuild(list(Backlog(run, step_name).rest(run)))
    state: T = run.state[key]
    return state
