"""Whether the tasks of a run can still advance, as far as asyncio lets us see.

This reads coroutine frames and one private attribute. Where a version of Python shows less, the answer is
"not sure", which costs only a wait.
"""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from types import FrameType
from typing import Any

from stretto_protocols.scope import Run


def all_accounted_for(run: Run, timers_matter: bool) -> bool:
    """Whether each task that the user's code awaits is inside a scope, so that none sleeps out of sight."""

    def only_awaits_scopes(task: Any) -> bool:
        children = _awaited_tasks(task, timers_matter)
        return children is not None and all(
            child.done() or child in run.spawned or only_awaits_scopes(child) for child in children
        )

    return all(scope.parent and only_awaits_scopes(scope.parent.task) for scope in run.spawned.values())


def rest_wait_for_locks(run: Run) -> bool:
    """Whether every task is parked, awaits other tasks, or queues for a lock that a parked one may hold."""
    branches = [task for tasks in run.groups.values() for task in tasks]
    return all(_is_stuck(task) for task in (run.root.task, *run.spawned, *branches))


def _is_stuck(task: Any) -> bool:
    frames = _frames(task)
    if any(getattr(frame.f_locals.get("self"), "kind", "") == "model" for frame in frames):
        return bool(frames) and frames[-1].f_code.co_name == "_park"  # a rate limit clears by itself
    return _awaited_tasks(task, False) is not None or (
        bool(frames) and (frames[-1].f_globals["__name__"], frames[-1].f_code.co_name) in _STUCK_IN
    )


_STUCK_IN = {
    ("asyncio.locks", "acquire"),
    ("stretto_protocols.replay", "_park"),
    ("stretto_protocols.branches", "join"),
}


def _awaited_tasks(task: Any, timers_matter: bool) -> Iterable[Any] | None:
    """The tasks that it awaits directly or through gather, a TaskGroup, wait_for or wait."""
    waiter = getattr(task, "_fut_waiter", None)
    if isinstance(waiter, asyncio.Task):
        return [waiter]
    if (gathered := getattr(waiter, "_children", None)) is not None:
        return list(gathered)
    for frame in _frames(task)[-1:]:
        module, names = frame.f_globals["__name__"], frame.f_locals
        if module == "asyncio.taskgroups":
            return getattr(names.get("self"), "_tasks", None)
        if module == "asyncio.tasks" and not (timers_matter and names.get("timeout") is not None):
            return [names["fut"]] if "fut" in names else names.get("fs")
    return None


def _frames(task: Any) -> list[FrameType]:
    frames, coroutine = [], task.get_coro() if isinstance(task, asyncio.Task) else None
    while (frame := getattr(coroutine, "cr_frame", None)) is not None:
        frames.append(frame)
        coroutine = getattr(coroutine, "cr_await", None)
    return frames
