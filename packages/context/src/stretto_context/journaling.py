"""What a ledger puts in a run's journal, so that a resume sees what the first execution saw."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from stretto_context.item import ContextItem
from stretto_protocols import CallStep, JournalError, Message, Run, Scope, Step, keep_note

FORMAT = 1

#: The text of the messages before the conversation, and of those before its newest turn.
Reading = tuple[Sequence[str], Sequence[str]]


class Readings:
    """The `context` steps of one run.

    A step stores only the texts that no earlier one did, and names the rest by ranges of their
    numbers. So the journal grows with the context, not with its square.
    """

    def __init__(self, run: Run) -> None:
        self._texts: dict[int, str] = {}
        self._numbers: dict[str, int] = {}
        self._messages: dict[str, Message] = {}
        self._next = 0
        # Read up front, since a resume skips the steps inside a tool that has finished.
        for entry in run.entries if run.durable else ():
            if (entry.status, entry.kind, entry.name) == ("done", "step", "context"):
                self._learn(json.loads(entry.value))

    @classmethod
    async def read(
        cls, run: Run, look: Callable[[], Awaitable[Reading]]
    ) -> tuple[list[Message], list[Message]]:
        self: Readings = run.state.get(cls) or run.state.setdefault(cls, cls(run))

        async def perform() -> Any:
            reading = await look()
            return self._pack(reading) if run.durable else reading

        value = await CallStep[Any]("step", "context", "", perform).execute()
        opening, latest = self._unpack(value) if run.durable else value
        return [self._message(text) for text in opening], [self._message(text) for text in latest]

    def _message(self, text: str) -> Message:
        """The same object each time, which keeps its hash and its wire form."""
        return self._messages.get(text) or self._messages.setdefault(
            text, Message("user", text, None, {"ledger": True})
        )

    def _pack(self, reading: Reading) -> dict[str, Any]:
        first, new, parts = self._next, [], []
        for texts in reading:
            ranges: list[list[int]] = []
            for text in texts:
                number = self._numbers.setdefault(text, self._next)
                if number == self._next:
                    self._next += 1
                    new.append(text)
                if ranges and ranges[-1][1] == number:
                    ranges[-1][1] += 1
                else:
                    ranges.append([number, number + 1])
            parts.append(ranges)
        return {"version": FORMAT, "first": first, "new": new, "shown": parts}

    def _learn(self, value: Any) -> None:
        if isinstance(value, dict) and value.get("version", FORMAT) != FORMAT:
            raise JournalError(
                f"The run's context has format {value['version']}; this Stretto reads {FORMAT}. Upgrade it."
            )
        if isinstance(value, dict) and "shown" in value:  # another kind of ledger stores a list
            for number, text in enumerate(value["new"], value["first"]):
                self._texts[number] = text
                self._numbers.setdefault(text, number)
                self._next = max(self._next, number + 1)

    def _unpack(self, value: Any) -> list[list[str]]:
        self._learn(value)
        try:
            return [[self._texts[n] for span in ranges for n in range(*span)] for ranges in value["shown"]]
        except (KeyError, TypeError):
            raise JournalError(
                "A recorded context step is not this ledger's. Fork the run to go on."
            ) from None


class Additions:
    """Items that were added inside a tool or a function, which a resume does not run again.

    Each is noted in the journal, and comes back when the step around it is replayed.
    """

    def __init__(self, run: Run, ledger: object, name: str) -> None:
        self._run, self._ledger, self._name = run, ledger, f"context:{name}"
        self._position = 0
        #: By the address of each scope around them.
        self._notes: dict[str, list[tuple[str, dict[str, Any]]]] = {}
        for entry in run.entries:
            if entry.status == "note" and entry.name == self._name:
                address, note = entry.address, json.loads(entry.value)
                while address:
                    self._notes.setdefault(address, []).append((entry.address, note))
                    address = address.rpartition("/")[0]

    def keep(self, scope: Scope, item: ContextItem) -> None:
        if self._run.durable and any(isinstance(above, Step) for above in scope.lineage()):
            wired = [len(above.address) for above in scope.lineage() if above.hooks.ledger is self._ledger]
            keep_note(self._name, {"item": item.to_dict(), "wired": wired})

    def replayed(self) -> Iterator[tuple[str, ContextItem]]:
        """The address and item of each note whose step was replayed since the last call."""
        log = self._run.log
        while self._notes and self._position < len(log):
            step = log[self._position]
            self._position += 1
            for address, note in self._notes.pop(step.address, ()) if step.replayed else ():
                # Two ledgers with one name are told apart by which of them the step runs under.
                if (len(step.address) in note["wired"]) == (step.hooks.ledger is self._ledger):
                    yield address, ContextItem.from_dict(note["item"])
