"""Reads a run's entries into what a resume needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from stretto_protocols.records import Entry, ancestors

if TYPE_CHECKING:
    from stretto_protocols.steps import Step


@dataclass(slots=True)
class Effect:
    """A tool call that ran, or may have."""

    intent: Entry
    outcome: Entry | None = None
    #: How many times it began without an outcome.
    unknown: int = 0
    #: The step that ran it or reused its outcome in this execution.
    step: Step[Any] | None = None
    #: How many times it ran and raised.
    failures: int = 0
    #: Whether the run has since taken another course, as a fork does.
    superseded: bool = False

    @property
    def stands(self) -> bool:
        return bool(self.outcome or self.unknown)


class History:
    def __init__(self, entries: Sequence[Entry]) -> None:
        #: Outcomes to hand back, in commit order.
        self.ordered: list[Entry] = []
        #: Results inside a scope that will not be entered in turn. A retry may still ask for them.
        self.spare: dict[str, Entry] = {}
        #: Steps that the run's own code cancelled, such as by a timeout.
        self.cancelled = {entry.address for entry in entries if entry.status == "cancelled"}
        self.effects = read_effects(entries)
        self.charges = _read_charges(entries)

        rejected = {seq for entry in entries if entry.status == "reject" for seq in entry.value_seqs()}
        outcomes = standing_outcomes(entries)
        last_end = {entry.address: entry.seq for entry in outcomes}
        unknown = {address for address, effect in self.effects.items() if effect.unknown}
        for entry in outcomes:
            if entry.optional and entry.address in self.effects:
                self.effects[entry.address].superseded = True
            above = ancestors(entry.address)
            if not any(last_end.get(scope, 0) > entry.seq or scope in unknown for scope in above):
                self.ordered.append(entry)
            elif entry.status == "done" and entry.seq not in rejected:
                self.spare[entry.address] = entry


def standing_outcomes(entries: Sequence[Entry]) -> list[Entry]:
    """The results and handled failures. What followed a voided step may not recur, so it is optional."""
    voided: set[int] = set()
    earliest = len(entries) + 1
    outcomes = []
    for entry in reversed(entries):
        if entry.status == "void":
            voided.update(entry.value_seqs())
            earliest = min(earliest, *entry.value_seqs())
        elif entry.status in ("done", "failed") and entry.seq not in voided:
            outcomes.append(replace(entry, optional=True) if entry.seq > earliest else entry)
    return outcomes[::-1]


def read_effects(entries: Sequence[Entry]) -> dict[str, Effect]:
    effects: dict[str, Effect] = {}
    for entry in entries:
        note_effect(effects, entry)
    return effects


def note_effect(effects: dict[str, Effect], entry: Entry) -> None:
    effect = effects.get(entry.address)
    if entry.status == "inherited":
        effects[entry.address] = Effect(entry, entry, superseded=True)
    elif entry.status == "intent" and entry.kind == "tool":
        unknown, failures = (effect.unknown, effect.failures) if effect else (0, 0)
        effects[entry.address] = Effect(entry, None, unknown + 1, failures=failures)
    elif effect and entry.status == "done":
        effect.outcome, effect.unknown = entry, 0
    elif effect and entry.status == "failed" and effect.unknown:
        effect.failures, effect.unknown = effect.failures + effect.unknown, 0


def _read_charges(entries: Sequence[Entry]) -> list[Entry]:
    """Each model call's usage; for a call whose outcome is unknown, all that it reserved."""
    charges: list[Entry] = []
    reserved: dict[str, int] = {}
    for entry in entries:
        if entry.kind != "model":
            continue
        if entry.status == "intent":
            reserved[entry.address] = len(charges)
            charges.append(entry)
        elif (position := reserved.pop(entry.address, None)) is None:
            charges.append(entry)
        elif charges[position].started != entry.started:
            charges.append(entry)  # a later try, which says nothing of the call that a crash cut short
        elif entry.status == "done" or not (entry.usage and entry.usage.estimated):
            charges[position] = entry
    return [charge for charge in charges if charge.usage]
