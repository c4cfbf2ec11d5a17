"""Rows and steps as the API shows them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from stretto_protocols import Message, Question, Reasoning, describe
from stretto_studio.services.runs.decisions import decisions_for
from stretto_studio.services.runs.models import RunQuestion, RunStep, RunSummary, StepMessage
from stretto_studio.storage.columns import storable

if TYPE_CHECKING:
    from stretto_trace import StepRecord

_PREVIEW_CHARS = 200


def sendable(value: Any) -> Any:
    """A model or a tool can return half a surrogate pair, which UTF-8 cannot carry."""
    if isinstance(value, str):
        return value if value.isascii() else storable(value)
    if isinstance(value, dict):
        return {sendable(key): sendable(item) for key, item in value.items()}
    return [sendable(item) for item in value] if isinstance(value, list) else value


def summary_data(row: sa.Row[Any]) -> dict[str, Any]:
    data = row._asdict()
    data["usage"] = {name: data[name] for name in ("input_tokens", "output_tokens", "calls")}
    data["usage"]["cost"] = None if data["unpriced_calls"] else data["cost"]
    started, ended = data["started"], data["ended"]
    data["duration_seconds"] = max(ended - started, 0) if started and ended else None
    return data


def summary(row: sa.Row[Any]) -> RunSummary:
    return RunSummary.model_validate(summary_data(row))


def question(row: sa.Row[Any], workflow: str, simulated: bool) -> RunQuestion:
    asked = Question.from_dict(sendable(row.question))
    known = {"workflow": workflow, "simulated": simulated, "decisions": decisions_for(asked)}
    return RunQuestion.model_validate(
        {**asked.to_dict(), **row._asdict(), **known, "path": _path(asked.path)}
    )


def ui_change(step: StepRecord) -> dict[str, Any] | None:
    change = step.output if (step.kind, step.name) == ("step", "ui") else None
    is_ours = isinstance(change, dict) and change.get("event") in ("ui_init", "ui_delta", "ui_remove")
    return sendable(change) if is_ours else None


def step_data(step: StepRecord) -> dict[str, Any]:
    path = _path(sendable(step.path))
    about_a_call = step.kind == "question" and step.name in ("approval", "unknown_outcome", "repeat")
    callers = path[:-1] if about_a_call else path
    return {
        "seq": step.seq,
        "id": step.address,
        "parent": step.address.rpartition("/")[0],
        "path": path,
        "agent": callers[-1] if callers else "",
        "kind": step.kind,
        "name": sendable(step.name),
        "status": step.status,
        "started": step.started,
        "duration_seconds": step.duration_seconds,
        "usage": None if step.status == "started" else step.usage,  # that would be what it reserved
        "arguments": sendable(describe(step.input)[:_PREVIEW_CHARS]) if step.kind == "tool" else None,
        "preview": sendable(step.text[:_PREVIEW_CHARS]),
        "error": sendable(step.error),
        "ui": ui_change(step),
    }


def step(record: StepRecord) -> RunStep:
    return RunStep.model_validate(step_data(record))


def message(said: Message) -> StepMessage:
    data = {
        "role": said.role.value,
        "name": said.name,
        "content": said.content,
        "reasoning": "".join(part.text for part in said.parts if isinstance(part, Reasoning)),
        "tool_calls": [
            {"id": each.id, "name": each.name, "arguments": each.arguments} for each in said.tool_calls
        ],
    }
    return StepMessage.model_validate(sendable(data))


def _path(path: str) -> list[str]:
    return path.split("/") if path else []
