"""Subtasks for named workers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from stretto_patterns.answers import json_values
from stretto_patterns.verdicts.choice import Choice
from stretto_patterns.verdicts.prose import LINE_START, closed_object, strict_schema
from stretto_patterns.verdicts.reader import Verdict
from stretto_protocols import describe

_LINE = re.compile(rf"{LINE_START}(\w[\w .-]{{0,80}}?)[*_`]{{0,3}}(?::| [-–—] | -> )[*_`]{{0,3}}(.*)")


class Assignment(NamedTuple):
    worker: str
    subtask: str


class Plan(Verdict[list[Assignment]]):
    """Reads JSON, or `worker: subtask` lines. One unusable assignment makes the whole plan unusable."""

    noun = "plan"

    def __init__(self, workers: Sequence[str], max_assignments: int = 100) -> None:
        self._workers, self.max_assignments = Choice(workers, "worker"), max_assignments
        item = closed_object(
            {"worker": {"type": "string", "enum": [*workers]}, "subtask": {"type": "string"}}
        )
        self.schema = strict_schema("plan", {"assignments": {"type": "array", "items": item}})
        self.instruction = (
            'Answer with JSON: an object whose "assignments" list holds objects with a "worker" and a '
            f'"subtask". Each worker is one of: {", ".join(workers)}.'
        )

    def read(self, text: str) -> list[Assignment]:
        items = _in_json(text)
        if items is None:
            items = _in_lines(text)
        if not items:
            raise ValueError("it assigns no work")
        if len(items) > self.max_assignments:
            raise ValueError(f"its {len(items)} assignments are over max_assignments={self.max_assignments}")
        return [self._assignment(item) for item in items]

    def _assignment(self, item: Any) -> Assignment:
        if not isinstance(item, dict) or "worker" not in item:
            raise ValueError(f"{describe(item)[:80]} names no worker")
        worker = self._workers.match(str(item["worker"]))
        if worker is None:
            known = ", ".join(self._workers.labels)
            raise ValueError(f"there is no worker {item['worker']!r:.80}, only {known}")
        subtask = item.get("subtask", item.get("task"))
        if not isinstance(subtask, str) or not subtask.strip():
            raise ValueError(f"it gives {worker} no subtask")
        return Assignment(worker, subtask.strip())


def _in_json(text: str) -> list[Any] | None:
    plans: list[list[Any]] = []
    singles = []
    for value in json_values(text):
        if isinstance(value, dict) and "assignments" in value:
            listed = value["assignments"]
            plans.append(listed if isinstance(listed, list) else [listed])
        elif isinstance(value, dict) and "worker" in value:
            singles.append(value)
        elif isinstance(value, list) and any(isinstance(item, dict) and "worker" in item for item in value):
            plans.append(value)
    if any(plan != plans[0] for plan in plans):
        raise ValueError("it holds several different plans")
    if not plans and '"assignments"' in text:
        raise ValueError("its JSON is not valid")  # what can be read of it is only part of the plan
    return plans[0] if plans else singles or None


def _in_lines(text: str) -> list[dict[str, str]]:
    items: list[dict[str, str]] = []
    for line in text.splitlines():
        match = _LINE.match(line)
        if match and (match[2].strip() or items):
            items.append({"worker": match[1], "subtask": match[2]})
        elif items and line.strip() and not line.startswith("```"):
            items[-1]["subtask"] += "\n" + line.strip()
    return items
