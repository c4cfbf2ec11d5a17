"""A journal that ends its executor at a chosen write, as a crash would."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from stretto_protocols import Entry, JournalError, Lease, MemoryJournal, Message, RunRecord, current_scope


class CrashingJournal(MemoryJournal):
    """Crash point 0 lies just before the first write, 1 just after it, 2 before the second, and so on."""

    def __init__(self, point: int | None = None) -> None:
        super().__init__()
        self.point = point
        self.writes = 0
        #: Where the crash came, in words.
        self.crash = ""
        #: From the crash until the next executor takes the run.
        self.down = False

    async def acquire(self, run_id: str, new: RunRecord | None, entries: Sequence[Entry] = ()) -> Lease:
        self.down = False
        return _CrashingLease(self, await super().acquire(run_id, new, entries))


class _CrashingLease:
    def __init__(self, journal: CrashingJournal, lease: Lease) -> None:
        self._journal, self._lease = journal, lease
        self.record, self.created = lease.record, lease.created
        self.entries, self.history = lease.entries, lease.history

    def write(
        self, entries: Sequence[Entry], record: RunRecord | None = None, turn: Sequence[Message] = ()
    ) -> asyncio.Future[None]:
        journal, loop = self._journal, asyncio.get_running_loop()
        future = loop.create_future()
        if not journal.down:
            before = 2 * journal.writes
            journal.writes += 1
            if journal.point != before:
                self._lease.write(entries, record, turn)
            if journal.point not in (before, before + 1):
                # A real commit takes time, in which other branches go on.
                loop.call_soon(lambda: None if future.done() else future.set_result(None))
                return future
            when = "before" if journal.point == before else "after"
            journal.down, journal.crash = True, f"a crash {when} recording {_subject(entries, record)}"
            if scope := current_scope():
                scope.run.stop(JournalError("The drill crashed this execution."))
        future.cancel()  # no handler of the user's gets to deal with a crash
        return future

    async def release(self) -> None:
        await self._lease.release()


def _subject(entries: Sequence[Entry], record: RunRecord | None) -> str:
    if record:
        return "the answers" if record.status == "running" else f"that the run is {record.status}"
    entry = entries[-1]
    part = "the start of " if entry.status == "intent" else ""
    return f"{part}{entry.kind} '{entry.name}'" + (f" in '{entry.path}'" if entry.path else "")
