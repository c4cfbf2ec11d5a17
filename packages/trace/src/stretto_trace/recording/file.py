"""A recording's file: JSON that is laid out to be read, and reviewed in a diff."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stretto_protocols import Halt, Message, ModelRequest, describe, scrub
from stretto_protocols.secrets import MASK
from stretto_trace.recording.playback import Outcome

FORMAT, VERSION = "stretto-recording", 1
_WIDTH = 110
_OUTCOME_KEYS = ("result", "error", "cancelled", "chunks", "spent")

_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
_KEY_SHAPES = (
    r"\b(?:sk-[\w-]{20,}|AIza[\w-]{35}|gh[pousr]_\w{36,}|AKIA[A-Z0-9]{16})|(?<=Bearer )[\w.~+/=-]{20,}"
)


class RecordingError(Halt):
    """A recording is missing or unreadable, or the calls no longer match it."""

    code = "recording"


@dataclass(slots=True)
class Call:
    kind: str
    name: str
    #: The agents and patterns that made it.
    path: str
    request: dict[str, Any]
    outcome: Outcome
    #: How many equal calls began before it.
    repeat: int = 0

    def identity(self) -> dict[str, Any]:
        return {self.kind: self.name, "in": self.path, **self.request}


class Masker:
    """Removes configured keys, the values of secret-looking variables, and text shaped like a key."""

    def __init__(self, redact: Callable[[str], str] | None) -> None:
        values = [
            value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name) and len(value) >= 12
        ]
        self._secrets = re.compile(
            "|".join([*map(re.escape, sorted(values, key=len, reverse=True)), _KEY_SHAPES])
        )
        self._redact = redact or str

    def text(self, text: str) -> str:
        return self._redact(self._secrets.sub(MASK, scrub(text)))

    def data(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.text(key): self.data(item) for key, item in value.items()}
        return [self.data(item) for item in value] if isinstance(value, list | tuple) else value

    def outcome(self, outcome: Outcome) -> Outcome:
        masked: Outcome = self.data(outcome)
        chunks = outcome.get("chunks", ())
        streamed = "".join(chunk if isinstance(chunk, str) else "".join(chunk.values()) for chunk in chunks)
        if chunks and self.text(streamed) != streamed:  # it may be spread over several chunks
            masked["chunks"] = [self.text("".join(chunk for chunk in chunks if isinstance(chunk, str)))]
        return masked


def request_data(request: ModelRequest) -> dict[str, Any]:
    data = {
        "tools": [
            {"name": t.name, "description": t.description, "parameters": t.schema} for t in request.tools
        ],
        "output": request.output and request.output.schema,
        "settings": request.settings.given,
        "messages": [_message_data(message) for message in request.messages],
    }
    plain: dict[str, Any] = json.loads(describe({key: value for key, value in data.items() if value}))
    return plain


def _message_data(message: Message) -> dict[str, Any]:
    data = message.to_dict()
    data.pop("metadata", None)  # no model sees it
    return data


def by_lines(request: dict[str, Any]) -> dict[str, Any]:
    """Long prompts as lists of lines. Call it after masking, since a secret may span lines."""
    for message in request.get("messages", ()):
        if "\n" in message.get("content", ""):
            message["content"] = message["content"].split("\n")
    return request


def lay_out(value: Any, indent: str = "", used: int = 0) -> str:
    """JSON in which each message starts a line, and whatever else fits on one stays on it."""
    flat = json.dumps(value, ensure_ascii=False)
    has_messages = isinstance(value, dict) and "messages" in value
    if (used + len(flat) <= _WIDTH and not has_messages) or not (value and isinstance(value, dict | list)):
        return flat
    inner = indent + "  "
    if isinstance(value, list):
        items = (inner + lay_out(item, inner, len(inner)) for item in value)
        return "[\n" + ",\n".join(items) + f"\n{indent}]"
    lines = []
    for key, item in value.items():
        start = f"{inner}{json.dumps(key, ensure_ascii=False)}: "
        if key in ("chunks", "usage", "types"):
            lines.append(start + json.dumps(item, ensure_ascii=False))
        else:
            lines.append(start + lay_out(item, inner, _WIDTH if key == "messages" else len(start)))
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def write(path: Path, calls: Sequence[Call], asking_tools: Sequence[str]) -> None:
    rows: list[dict[str, Any]] = []
    latest: dict[tuple[str, str], int] = {}
    for number, call in enumerate(calls, 1):
        row = {"call": number, call.kind: call.name, "in": call.path, "request": call.request}
        if call.kind == "model":
            earlier = latest.get((call.name, call.path))
            if earlier and (more := _continuation(calls[earlier - 1].request, call.request)):
                row["request"] = {"continues": earlier, "messages": more}
            latest[call.name, call.path] = number
        rows.append({**row, **({"repeat": call.repeat} if call.repeat else {}), **call.outcome})
    head = {"format": FORMAT, "version": VERSION, **({"asking_tools": asking_tools} if asking_tools else {})}
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}.draft")
    # A lone surrogate becomes its JSON escape.
    draft.write_bytes((lay_out({**head, "calls": rows}) + "\n").encode("utf-8", "backslashreplace"))
    draft.replace(path)


def _continuation(earlier: dict[str, Any], request: dict[str, Any]) -> list[Any]:
    """The messages that were added, if nothing else differs. Whole histories would grow quadratically."""
    size, messages = len(earlier.get("messages", ())), request.get("messages", [])
    return messages[size:] if {**request, "messages": messages[:size]} == earlier else []


def read(path: Path) -> tuple[list[Call], list[str]]:
    """The calls, in the order in which they ended, and the tools that asked a person something."""
    try:
        data = json.loads(path.read_bytes())
        if data["format"] != FORMAT:
            raise ValueError("it has another format")
        if data["version"] != VERSION:
            raise RecordingError(
                f"The recording {path} has version {data['version']}, and this release reads version "
                f"{VERSION}. Upgrade stretto-trace, or record it again."
            )
        calls: dict[int, Call] = {}
        for row in data["calls"]:
            kind, request = next(key for key in ("model", "tool", "step") if key in row), row["request"]
            if kind == "model" and "continues" in request:
                earlier = calls[request["continues"]].request
                request = {**earlier, "messages": earlier["messages"] + request["messages"]}
            outcome = {key: row[key] for key in _OUTCOME_KEYS if key in row}
            if not outcome.keys() & _OUTCOME_KEYS[:3]:
                raise KeyError("result")
            calls[row["call"]] = Call(kind, row[kind], row["in"], request, outcome, row.get("repeat", 0))
        return list(calls.values()), data.get("asking_tools", [])
    except (OSError, ValueError, KeyError, TypeError, StopIteration) as error:
        raise RecordingError(f"{path} cannot be read as a recording ({error!r}). Record it again.") from None
