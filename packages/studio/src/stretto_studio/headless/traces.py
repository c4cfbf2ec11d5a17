"""A JSONL trace, summed up and searched."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from math import inf
from typing import Any

from stretto_protocols import ConfigError, TraceEvent
from stretto_studio.services.definitions.documents import mapping
from stretto_studio.services.definitions.views import TraceSummary
from stretto_trace import read_events
from stretto_trace.exporters.jsonl import parse_events


class TraceService:
    """A file is read anew for each question, so that it may be large, and may grow."""

    def __init__(self) -> None:
        self._events: Callable[[], Iterable[TraceEvent]] = _nothing_loaded

    def load(self, path: str | os.PathLike[str]) -> TraceService:
        if not os.path.isfile(os.path.expanduser(path)):
            raise ConfigError(f"There is no file {path}.")
        self._events = lambda: read_events(path)
        return self

    def load_text(self, text: str) -> TraceService:
        lines = text.removeprefix("\ufeff").encode("utf-8", "replace").split(b"\n")
        events = list(parse_events(lines, "The trace"))
        self._events = lambda: events
        return self

    def matching(
        self, event_type: str | None = None, agent_name: str | None = None, run_id: str | None = None
    ) -> Iterator[TraceEvent]:
        for each in self._events():
            pairs = ((event_type, each.event_type), (agent_name, each.agent_name), (run_id, each.run_id))
            if all(wanted in (None, own) for wanted, own in pairs):
                yield each

    def query(
        self, event_type: str | None = None, agent_name: str | None = None, run_id: str | None = None
    ) -> list[TraceEvent]:
        """The events that match all that is given, in their order."""
        return list(self.matching(event_type, agent_name, run_id))

    def summary(self) -> TraceSummary:
        types, agents, totals = Counter[str](), Counter[str](), dict.fromkeys(_SUMMED, 0.0)
        runs, first, last, errors, priced = set[str](), inf, -inf, 0, True
        for each in self._events():
            types[each.event_type] += 1
            agents.update([str(each.agent_name)] if each.agent_name else ())
            runs.update([str(each.run_id)] if each.run_id else ())
            first, last = min(first, _number(each.timestamp)), max(last, _number(each.timestamp))
            if each.event_type in ("model_end", "tool_end"):
                errors += each.payload.get("status") == "error" or each.payload.get("is_error") is True
            if each.event_type == "model_end" and (usage := mapping(each.payload.get("usage"))):
                priced = priced and usage.get("cost") is not None
                totals = {key: total + _number(usage.get(key)) for key, total in totals.items()}
        return TraceSummary(
            events=types.total(),
            runs=len(runs),
            model_calls=types["model_end"],
            errors=errors,
            input_tokens=int(totals["input_tokens"]),
            output_tokens=int(totals["output_tokens"]),
            cost_usd=totals["cost"] if priced else None,
            duration_seconds=max(0.0, last - first),
            event_types=types,
            agents=agents,
        )


_SUMMED = ("input_tokens", "output_tokens", "cost")


def _number(value: Any) -> float:
    return float(value) if isinstance(value, int | float) and abs(value) < 1e15 else 0.0


def _nothing_loaded() -> Iterable[TraceEvent]:
    raise ConfigError("No trace is loaded. Call load(path) first.")
