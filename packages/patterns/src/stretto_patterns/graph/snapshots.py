"""The state after each step, put together from the journal without running anything."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from stretto_patterns.graph.copies import own
from stretto_patterns.graph.state import StateSchema, Values, update_of
from stretto_protocols import Entry

_PHASES = ("thread", "before", "node", "after")


@dataclass(frozen=True)
class Snapshot:
    """A run after step number `step`; 0 is its input. An interrupt's edits are a snapshot of their own."""

    step: int
    #: The nodes that ran. `updates` and `entries` are in the same order.
    nodes: tuple[str, ...]
    updates: tuple[Mapping[str, Any], ...]
    #: The nodes' numbers in the journal, for `fork(run_id, at=...)`.
    entries: tuple[int, ...]
    _rebuild: Callable[[], Any] = field(repr=False, compare=False)

    @cached_property
    def state(self) -> Any:
        return self._rebuild()


def read_snapshots(schema: StateSchema, name: str, input: Values, entries: Sequence[Entry]) -> list[Snapshot]:
    rejected = {seq for entry in entries if entry.status == "reject" for seq in entry.value_seqs()}
    steps: dict[tuple[int, int, int], dict[int, Entry]] = {}
    for entry in entries:
        if (entry.status, entry.kind, entry.path) == ("done", "function", name) and entry.input:
            at = json.loads(entry.input)
            if entry.seq not in rejected:
                steps.setdefault((at["step"], _PHASES.index(at["phase"]), at["of"]), {})[at["branch"]] = entry
    history: list[Snapshot] = []

    def state_after(count: int) -> Any:
        values = schema.fill(own(input))
        for snapshot in history[:count]:
            for node, update in zip(snapshot.nodes, snapshot.updates, strict=True):
                schema.merge(values, node, update)
        return schema.viewer(values)(values)

    for (number, _, width), branches in sorted(steps.items()):
        if len(branches) < width:
            break
        done = [branches[branch] for branch in range(width)]
        updates = tuple(update_of(schema.codec.decode(json.loads(entry.value))) for entry in done)
        names, seqs = tuple(entry.name for entry in done), tuple(entry.seq for entry in done)
        history.append(Snapshot(number, names, updates, seqs, partial(state_after, len(history) + 1)))
    return [Snapshot(0, (), (), (), partial(state_after, 0)), *history]
