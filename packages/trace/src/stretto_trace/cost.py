"""Adds up what model calls cost."""

from __future__ import annotations

import threading
from collections import deque
from dataclasses import dataclass
from time import time
from typing import Any

from stretto_protocols import TraceBus, TraceEvent, current_scope

OTHER = "(other)"


@dataclass(frozen=True, slots=True)
class CostEntry:
    """One model call. `cost_usd` is `None` if the model has no price."""

    pattern_name: str
    agent_name: str
    model: str
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


@dataclass(slots=True)
class _Sum:
    calls: int = 0
    unpriced: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0


class CostTracker:
    """Totals over all the runs that it is wired to. A sum that includes an unpriced call is `None`.

    `entries` keeps the latest `max_entries` calls; the totals count all. Beyond `max_groups`
    combinations of pattern, agent and model, new ones are summed under `"(other)"`.
    """

    def __init__(
        self, event_bus: TraceBus | None = None, *, max_entries: int = 10_000, max_groups: int = 10_000
    ) -> None:
        self.event_bus = event_bus
        self.max_groups = max_groups
        self._recent: deque[tuple[str, str, str, int, int, float | None]] = deque(maxlen=max_entries)
        self._groups: dict[tuple[str, str, str], _Sum] = {}
        self._lock = threading.Lock()

    def record(
        self, pattern: str, agent: str, model: str, input_tokens: int, output_tokens: int, cost: float | None
    ) -> None:
        key = (pattern, agent, model)
        with self._lock:
            group = self._groups.get(key)
            if group is None:
                full = len(self._groups) >= self.max_groups
                group = self._groups.setdefault((OTHER, OTHER, OTHER) if full else key, _Sum())
            group.calls += 1
            group.input_tokens += input_tokens
            group.output_tokens += output_tokens
            if cost is None:
                group.unpriced += 1
            else:
                group.cost += cost
            self._recent.append((pattern, agent, model, input_tokens, output_tokens, cost))
        if self.event_bus is not None:
            tokens = input_tokens + output_tokens
            payload = {"pattern": pattern, "agent": agent, "model": model, "cost_usd": cost, "tokens": tokens}
            event = TraceEvent("cost_recorded", agent, pattern, payload, time())
            if scope := current_scope():
                event.run_id, event.step_id, event.parent_id = scope.run.id, scope.id, scope.place()[2]
            self.event_bus.emit(event)

    @property
    def entries(self) -> list[CostEntry]:
        with self._lock:
            recent = list(self._recent)
        return [CostEntry(*call) for call in recent]

    @property
    def total_cost(self) -> float | None:
        return None if self.unpriced_calls else self.known_cost

    @property
    def known_cost(self) -> float:
        """The cost of the calls that had a price."""
        return float(self._total("cost"))

    @property
    def calls(self) -> int:
        return int(self._total("calls"))

    @property
    def unpriced_calls(self) -> int:
        return int(self._total("unpriced"))

    @property
    def total_tokens(self) -> int:
        return int(self._total("input_tokens") + self._total("output_tokens"))

    def by_pattern(self) -> dict[str, float | None]:
        return self._by(0)

    def by_agent(self) -> dict[str, float | None]:
        return self._by(1)

    def by_model(self) -> dict[str, float | None]:
        return self._by(2)

    def summary(self) -> dict[str, Any]:
        return {
            "total_cost_usd": self.total_cost,
            "known_cost_usd": self.known_cost,
            "total_tokens": self.total_tokens,
            "input_tokens": self._total("input_tokens"),
            "output_tokens": self._total("output_tokens"),
            "calls": self.calls,
            "unpriced_calls": self.unpriced_calls,
            "by_pattern": self.by_pattern(),
            "by_agent": self.by_agent(),
            "by_model": self.by_model(),
        }

    def reset(self) -> None:
        with self._lock:
            self._groups.clear()
            self._recent.clear()

    def _total(self, field: str) -> float:
        with self._lock:
            total: float = sum(getattr(group, field) for group in self._groups.values())
        return total

    def _by(self, position: int) -> dict[str, float | None]:
        costs: dict[str, float | None] = {}
        with self._lock:
            for key, group in self._groups.items():
                so_far = costs.get(key[position], 0.0)
                costs[key[position]] = None if so_far is None or group.unpriced else so_far + group.cost
        return costs
