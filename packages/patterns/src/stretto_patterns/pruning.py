"""Where the pruner hook is applied: between the rounds of a discussion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stretto_patterns.members import Member, distinct_names
from stretto_protocols import ConfigError, Message, Pruning, call_function, current_scope, emit_event, step

_LEAST = 2


class Panel:
    """Who still takes part in one run of a discussion. `seats` are their places among the members."""

    def __init__(self, members: Sequence[Member], task: str) -> None:
        scope = current_scope()
        self.seats = list(range(len(members)))
        #: For the result. Empty if no pruner is set.
        self.metadata: dict[str, Any] = {}
        self._pruners = scope.hooks.pruners if scope else ()
        if self._pruners:
            self._names, self._task = distinct_names(members), task
            self._rounds: list[list[Message]] = []
            self.metadata = {"stopped_early": False, "pruned_agents": []}

    def hear(self, replies: Sequence[Message]) -> None:
        """Note a round's replies, one for each seat."""
        if self._pruners:
            seated = zip(self.seats, replies, strict=True)
            self._rounds.append([replace(reply, name=self._names[seat]) for seat, reply in seated])

    async def adjourns(self, number: int) -> bool:
        """Whether to end after round `number`. If not, there may now be fewer `seats`, but at least two."""
        if not self._pruners:
            return False

        async def decide(number: int) -> Any:
            return await self._decide(number)

        decision = await step("prune", decide, number)
        if decision["stop"] or decision["drop"]:
            emit_event("pruning", {"round": number, "stopped": decision["stop"], "dropped": decision["drop"]})
        self.seats = [seat for seat in self.seats if self._names[seat] not in decision["drop"]]
        self.metadata["pruned_agents"] += decision["drop"]
        self.metadata["stopped_early"] = stop = bool(decision["stop"])
        return stop

    async def _decide(self, number: int) -> dict[str, Any]:
        drop: dict[str, None] = {}
        for pruner in self._pruners:
            pruning = await call_function(pruner.prune, self._rounds, number, self._task)
            if not isinstance(pruning, Pruning) or not set(pruning.drop) <= set(self._names):
                raise ConfigError(
                    f"{type(pruner).__name__}.prune must return Pruning(stop, drop), where drop is a list of "
                    f"names from {self._names}, not {pruning!r:.80}."
                )
            if pruning.stop:
                return {"stop": True, "drop": []}
            drop |= dict.fromkeys(pruning.drop)
        seated = {self._names[seat] for seat in self.seats}
        return {"stop": False, "drop": [name for name in drop if name in seated][: len(seated) - _LEAST]}
