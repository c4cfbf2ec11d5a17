"""Pauses around a node, at which a person may edit the state."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from stretto_patterns.advanced import RejectedError
from stretto_patterns.graph.commands import Overwrite
from stretto_patterns.graph.copies import own
from stretto_patterns.graph.guards import guard_data
from stretto_protocols import GuardrailError, ask, describe

if TYPE_CHECKING:
    from stretto_patterns.graph.state import Values
    from stretto_patterns.graph.walk import Walk


class NodeRejectedError(RejectedError):
    """A person rejected the run at an interrupt of `node`. Their reason is in `feedback`."""

    node = ""
    # Private, since the journal stores a failure's public attributes.
    _state: Any = None

    @property
    def state(self) -> Any:
        """The state at the interrupt."""
        return self._state


async def interrupt(walk: Walk, phase: str, node: str, _: None) -> Values:
    """The edits of the person who approves. They replace values, and pass no reducer."""
    schema, keys = walk.schema, walk.graph._interrupts[phase, node]
    shown = json.loads(describe({key: walk.values[key] for key in keys if key in walk.values}))
    prompt, problem = f"Run '{node}'?" if phase == "before" else f"Go on after '{node}'?", ""
    while True:
        data = {"node": node, "when": phase, "step": walk.number}
        decision: dict[str, Any] = await ask(
            prompt + problem, data, kind="approval", tool=node, arguments=shown
        )
        if decision["decision"] != "approve":
            reason = str(decision.get("reason") or "")
            message = f"A person stopped the run {phase} '{node}'. {reason}".strip()
            error = NodeRejectedError(message, feedback=reason)
            error.node, error._state = node, walk.view(own(walk.values))
            raise error
        edits = decision.get("arguments") or {}
        try:
            changed = {key: value for key, value in edits.items() if key not in shown or shown[key] != value}
            for key in changed:
                schema.field(key, "The edit")
            values = await guard_data(walk.scope.hooks.guards, schema.decode(changed), "input")
            return schema.check(node, {key: Overwrite(value) for key, value in values.items()})
        except (ValueError, KeyError, GuardrailError) as refused:
            problem = f"\nThe edits were refused: {refused}"
