"""Events as lines for a person to read."""

from __future__ import annotations

import json
import sys
from datetime import datetime
from typing import Any, TextIO

from stretto_protocols import TraceEvent
from stretto_trace.exporters.base import QueuedExporter
from stretto_trace.outbox import MAX_QUEUE, Outbox
from stretto_trace.serialize import event_to_dict, printable

_SUBJECTS = ("tool", "model", "name", "agent_name", "pattern_type")
_NOISE = frozenset({"call_id", "response_id", "response_model", "settings", "stream", "message_count"})


class ConsoleExporter(QueuedExporter):
    """Writes one line for each event to `output`, by default stderr. Values are cut to `width`.

    With `linger`, lines wait up to that many seconds and are written together, which costs a server less.
    With `as_json`, each line is a JSON object, and nothing is cut.
    """

    def __init__(
        self,
        output: TextIO | None = None,
        *,
        include_content: bool = False,
        width: int = 120,
        max_queue: int = MAX_QUEUE,
        linger: float = 0,
        as_json: bool = False,
    ) -> None:
        self.as_json = as_json
        self.output, self.include_content, self.width = output, include_content, width
        self._outbox = Outbox("ConsoleExporter", self._write, max_queue, linger=linger)

    def _write(self, events: list[TraceEvent]) -> None:
        output = self.output or sys.stderr
        text = "".join(printable(self._line(event)) + "\n" for event in events)
        encoding = getattr(output, "encoding", None) or "utf-8"
        output.write(text.encode(encoding, "backslashreplace").decode(encoding))
        output.flush()

    def _line(self, event: TraceEvent) -> str:
        data = event_to_dict(event, include_content=self.include_content)
        if self.as_json:
            return json.dumps(data)
        payload = data["payload"]
        subjects = [payload.pop(key, None) for key in _SUBJECTS]
        subject = next(filter(None, subjects), "")
        agent = data["agent_name"]
        words = [
            datetime.fromtimestamp(event.timestamp).time().isoformat("milliseconds"),
            (data["run_id"] or "-")[:16],
            f"{data['event_type']:<14}",
            f"{agent}: {subject}"
            if agent and subject and agent != subject
            else subject or agent or data["pattern_type"],
        ]
        if isinstance(seconds := payload.pop("duration_seconds", None), int | float):
            words.append(f"{seconds:.3f}s")
        if isinstance(usage := payload.pop("usage", None), dict):
            cost = "unknown" if usage.get("cost") is None else f"${usage['cost']:.6f}"
            words.append(f"in={usage.get('input_tokens')} out={usage.get('output_tokens')} cost={cost}")
        words += [
            f"{key}={self._show(value)}"
            for key, value in payload.items()
            if key not in _NOISE and value not in (None, {}) and (key, value) != ("status", "ok")
        ]
        return " ".join(map(str, words)).rstrip()

    def _show(self, value: Any) -> str:
        text = f"{value:.6g}" if isinstance(value, float) else str(value)
        return text if len(text) <= self.width else text[: self.width] + "..."
