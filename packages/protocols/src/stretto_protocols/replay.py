"""Hands recorded outcomes back in commit order, and notices when no branch can advance."""

from __future__ import annotations

import asyncio
from collections import deque
from contextlib import suppress

from stretto_protocols.branches import Branch
from stretto_protocols.errors import Diverged, RunPaused
from stretto_protocols.history import History
from stretto_protocols.records import Entry, Question, ancestors
from stretto_protocols.scope import Run, Scope
from stretto_protocols.waiting import all_accounted_for, rest_wait_for_locks

# Tasks of the user's own may be asleep between steps, where we cannot see them. A run that has such
# tasks counts as stuck only after this long; a replay adds twice the time that the first run took.
PATIENCE = 2.0
MAX_PATIENCE = 60.0
_GLANCE = 0.05


async def settle() -> None:
    """Let what one outcome set off run its course, so that the next one cannot overtake it."""
    for _ in range(8):
        await asyncio.sleep(0)


class Replay:
    def __init__(self, run: Run, history: History) -> None:
        self.run = run
        self.spare = history.spare
        self._cancelled = history.cancelled
        self._order = deque(history.ordered)
        self._began = history.ordered[0].started if history.ordered else 0.0
        self._queues: dict[str, deque[Entry]] = {}
        #: Scopes that have to be entered for their recorded steps to be reached.
        self.containers: set[str] = set()
        for entry in history.ordered:
            self._queues.setdefault(entry.address, deque()).append(entry)
            self.containers.update(ancestors(entry.address))
        #: Required entries that were passed over, by address.
        self._owed: dict[str, Entry] = {}
        self._passed: set[int] = set()
        self._turns: dict[int, Scope] = {}
        self._new: dict[Scope, None] = {}
        self._holding: dict[str, Scope] = {}
        self._questions: dict[Scope, Question] = {}
        self._futures: dict[Scope, asyncio.Future[None]] = {}
        self._changed = asyncio.Event()
        self._watcher: asyncio.Task[None] | None = None

    def unconsumed(self) -> Entry | None:
        """The first entry that still has to be asked for."""
        if self._owed:
            return next(iter(self._owed.values()))
        return next(
            (entry for entry in self._order if not entry.optional and entry.seq not in self._passed), None
        )

    async def take(self, scope: Scope) -> Entry | None:
        """The scope's recorded outcome, once it is its turn."""
        queue = self._queues.get(scope.address)
        if not queue:
            self._owed.pop(scope.address, None)
            return self.spare.pop(scope.address, None)
        entry = queue.popleft()
        if entry is self._order[0] and scope.task is self.run.root.task and not self._futures:
            return self._order.popleft()
        self._turns[entry.seq] = scope
        try:
            await self._park(scope)
        except asyncio.CancelledError:
            self._passed.add(entry.seq)
            self._set_aside(entry)
            raise
        finally:
            self._turns.pop(entry.seq, None)
        return entry

    async def go_live(self, scope: Scope, *, or_until_needed: bool = False) -> None:
        """Wait until the record is used up, and until the scope's branches have their slots back.

        With `or_until_needed`, go on sooner if the next recorded step is one inside this scope.
        """
        if self._order or self._owed:
            self._new[scope] = None
            if or_until_needed:
                self._holding[scope.address] = scope
            try:
                await self._park(scope)
            finally:
                self._new.pop(scope, None)
                self._holding.pop(scope.address, None)
            if self._order:
                return
        if self._watcher:
            for above in reversed(list(scope.lineage())):
                if isinstance(above, Branch):
                    await above.regain_slot()

    async def wait_for_person(self, scope: Scope, question: Question) -> None:
        """Park for good. The answer comes to a later execution, from the record."""
        self._questions[scope] = question
        try:
            await self._park(scope)
        finally:
            del self._questions[scope]

    def poke(self) -> None:
        self._changed.set()

    def cancel_parked(self) -> None:
        """The root's cancellation does not reach a task that is shielded from it, and may then await it."""
        for future in self._futures.values():
            future.cancel()

    async def close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
            await asyncio.wait([self._watcher])

    async def _park(self, scope: Scope) -> None:
        future = self._futures[scope] = self.run.loop.create_future()
        scope.parked = True
        scope.refresh()
        self._watcher = self._watcher or self.run.loop.create_task(self._watch())
        self.poke()
        try:
            await future
        finally:
            self._wake(scope)

    def _wake(self, scope: Scope) -> None:
        if future := self._futures.pop(scope, None):
            scope.parked = False
            scope.refresh()
            self.poke()
            if not future.done():
                future.set_result(None)

    async def _watch(self) -> None:
        try:
            await self._hand_out()
        except Exception as error:  # nothing awaits this task, so the run would hang
            self.run.stop(error)

    async def _hand_out(self) -> None:
        while not self.run.closed:
            await settle()
            self._changed.clear()
            if self._advance():
                continue
            if self.run.root.blocked:
                if not await self._changes_within(self._patience()):
                    self._unstick()
            elif not self._futures:
                await self._changed.wait()
            else:
                # What is not blocked may queue for a lock that a parked branch will never release.
                if await self._changes_within(_GLANCE):
                    continue
                stuck, ended = rest_wait_for_locks(self.run), len(self.run.log)
                patience = MAX_PATIENCE if stuck and self.unconsumed() else PATIENCE
                quiet = not await self._changes_within(patience) and ended == len(self.run.log)
                if quiet and stuck and rest_wait_for_locks(self.run):
                    self._unstick()

    async def _changes_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()
        return self._changed.is_set()

    def _advance(self) -> bool:
        order = self._order
        while order and order[0].seq in self._passed:
            order.popleft()
        if order and order[0].seq in self._turns:
            self._wake(self._turns.pop(order.popleft().seq))
            return True
        if order and (holder := self._holder_of(order[0])):
            self._wake(self._holding.pop(holder))
            return True
        if self._new and not order and not self._owed:
            ready, self._new = self._new, {}
            for scope in ready:
                self._wake(scope)
            return True
        return False

    def _holder_of(self, entry: Entry) -> str | None:
        return next((above for above in ancestors(entry.address) if above in self._holding), None)

    def _unstick(self) -> None:
        """Nothing can advance: pass over what nobody asks for, or else end the execution."""
        if self._order:
            while (
                self._order and self._order[0].seq not in self._turns and not self._holder_of(self._order[0])
            ):
                entry = self._order.popleft()
                if entry.seq not in self._passed:
                    self._queues[entry.address].remove(entry)
                    self._set_aside(entry)
                    if not entry.optional:
                        self._owed[entry.address] = entry
        elif missed := self.unconsumed():
            self.run.stop(self.diverged(missed))
        else:
            self.run.stop(RunPaused(self.run.id, list(self._questions.values())))

    def _set_aside(self, entry: Entry) -> None:
        if entry.status == "done":
            self.spare[entry.address] = entry

    def diverged(self, missed: Entry) -> Diverged:
        asked = next(iter(self._new), None)
        instead = (
            f"it asked for a new {asked.kind} step '{asked.name}' in '{asked.path}'" if asked else "it ended"
        )
        return Diverged(
            f"Run {self.run.id} left its record. Step {missed.seq}, the {missed.kind} step '{missed.name}' "
            f"in '{missed.path}', was not asked for again with the same input; {instead}. Code between "
            "steps must be deterministic: read clocks, randomness and I/O through step(). To go on "
            "anyway, fork the run."
        )

    def _patience(self) -> float:
        """How long to wait before believing that nothing can advance."""
        head = self._order[0] if self._order else self.unconsumed()
        if head and head.optional:
            return 0
        sure = (
            all_accounted_for(self.run, head is not None) if self.run.spawned else not (head and head.spawned)
        )
        if head is None:
            return 0 if sure else PATIENCE
        # A step that the first run's own timeout cancelled is waiting to be cancelled again.
        if sure and not any(scope.address in self._cancelled for scope in self._futures):
            return 0
        return min(MAX_PATIENCE, PATIENCE + 2 * (head.started - self._began))
