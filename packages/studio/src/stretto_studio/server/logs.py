"""The log of a server or a worker: a line for each record, on stderr."""

from __future__ import annotations

import json
import logging
from datetime import UTC, datetime
from typing import Any

from stretto_protocols import scrub
from stretto_studio.settings import Settings
from stretto_trace.serialize import printable


class _Lines(logging.Formatter):
    """A record's `facts`, given through `extra=`, become fields."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        moment, level = datetime.fromtimestamp(record.created, UTC), record.levelname.lower()
        message, facts = scrub(record.getMessage()), getattr(record, "facts", {})
        trace = scrub(self.formatException(record.exc_info)) if record.exc_info else None
        if self._as_json:
            line: dict[str, Any] = {"time": moment.isoformat(timespec="milliseconds"), "level": level}
            line |= {"logger": record.name, "message": message, **facts}
            return json.dumps(line | ({"exception": trace} if trace else {}), default=str)
        words = [f"{moment.astimezone():%H:%M:%S} {level:<7}", message]
        words += [f"{name}={value}" for name, value in facts.items() if value not in (None, {})]
        return printable(" ".join(words)) + (f"\n{trace}" if trace else "")


def start_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(settings.logs_json))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    ours = logging.getLogger("stretto")
    ours.handlers, ours.propagate = [], True
    ours.setLevel(settings.log_level.upper())
