"""A run's record as people read it: its steps, and its export."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from stretto_protocols import Entry, Message, RunRecord, Usage, describe, scrub
from stretto_trace.journal.format import record_data

EXPORT_VERSION = 1
REDACTED = "[redacted]"

_RUN_CONTENT = ("input", "output", "result", "error", "labels", "edit", "thread", "user")
_QUESTION_CONTENT = ("prompt", "data", "arguments")
_STEP_CONTENT = ("input", "output", "error")


@dataclass(frozen=True, slots=True)
class StepRecord:
    """One step of a stored run. `fork(at=...)` takes the `seq` of one that is done, failed or cancelled.

    The other statuses are `started` (it is running, or its outcome is unknown) and `inherited` (a
    side effect of the run that this one was forked from). A model's `input` is the messages since it
    last spoke, and its `output` its message; a tool's are its arguments and its result.
    """

    seq: int
    kind: str
    name: str
    path: str
    status: str
    input: Any
    output: Any
    error: str | None
    usage: Usage | None
    started: float
    duration_seconds: float
    address: str

    @property
    def text(self) -> str:
        """The outcome as text."""
        if self.kind == "model" and self.output:
            message = Message.from_dict(self.output)
            calls = [f"{call.name}({describe(call.arguments)})" for call in message.tool_calls]
            return "\n".join(filter(None, [message.content, *calls]))
        if self.output is None:
            return self.error or ""
        return self.output if isinstance(self.output, str) else describe(self.output)

    def to_dict(self) -> dict[str, Any]:
        data = {field: getattr(self, field) for field in self.__slots__}
        return {**data, "usage": self.usage.to_dict() if self.usage else None}


@dataclass(frozen=True, slots=True)
class RunChange:
    """A run whose record was written, as it is now. `record` is `None` if it was deleted or pruned."""

    cursor: int
    run_id: str
    record: RunRecord | None


def read_step(entry: Entry, content: bool = True) -> StepRecord:
    output: Any = None
    if entry.value and (content or entry.status == "failed" or entry.kind == "tool"):
        output = json.loads(entry.value)
    error = None
    if entry.status == "failed":
        output, error = None, f"{output['types'][0].rpartition('.')[2]}: {output['message']}"
    elif output and entry.kind == "model":
        output = output["message"]
    elif output and entry.kind == "tool":
        output, error = (None, output["content"]) if output.get("is_error") else (output["content"], None)
    status = "started" if entry.status == "intent" else entry.status
    what = (entry.seq, entry.kind, entry.name, entry.path, status)
    input, output = (json.loads(entry.input or "null"), output) if content else (None, None)
    return StepRecord(
        *what, input, output, error, entry.usage, entry.started, entry.ended - entry.started, entry.address
    )


def export_run(
    record: RunRecord, steps: Sequence[StepRecord], redact: bool | Callable[[str], str]
) -> dict[str, Any]:
    def clean(data: dict[str, Any], fields: Sequence[str]) -> dict[str, Any]:
        for field in fields:
            if data[field] is not None:
                data[field] = REDACTED if redact is True else _map_text(data[field], redact or str)
        return data

    run = clean(record_data(record), _RUN_CONTENT)
    run["pending"] = [clean(question, _QUESTION_CONTENT) for question in run["pending"]]
    return {
        "format": "stretto-run",
        "version": EXPORT_VERSION,
        "redacted": bool(redact),
        "run": run,
        "steps": [clean(step.to_dict(), _STEP_CONTENT) for step in steps],
    }


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(scrub(value))
    if isinstance(value, dict):
        return {_map_text(key, change): _map_text(item, change) for key, item in value.items()}
    return [_map_text(item, change) for item in value] if isinstance(value, list) else value
