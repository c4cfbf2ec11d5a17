"""Finds what earlier executions of a resumed run spent under one budget."""

from __future__ import annotations

from collections.abc import Iterator, Set

from stretto_protocols import Entry, Scope


def own_charges(budget: object, holders: Set[str], scope: Scope) -> Iterator[tuple[str, Entry]]:
    """Each charge that was made under `budget`, with the path of the agent that made it."""
    run = scope.run
    covering = [above for above in scope.lineage() if budget in above.hooks.budgets]
    whole_run = any(above.depth <= 1 and above.kind in ("run", "agent", "pattern") for above in covering)
    names = [f"/{name}/" for name in holders | {above.name for above in covering[-1:]}]
    # Names can repeat, but a step that was replayed knows its budgets exactly.
    known = {step.address: budget in step.hooks.budgets for step in run.log if step.kind == "model"}
    calls = {f"{entry.path}/{entry.name}" for entry in run.entries if entry.kind != "model"}
    for charge in run.charges:
        if whole_run or known.get(charge.address, any(name in f"/{charge.path}/" for name in names)):
            path = charge.path
            while path in calls:  # a model that a tool calls is charged to the tool's agent
                path = path.rpartition("/")[0]
            yield f"/{path}", charge
