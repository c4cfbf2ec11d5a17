"""The journal as one execution in a server or a worker sees it."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from stretto_protocols import Entry, JournalError, Lease, Message, RunJournal, RunRecord


class Holding:
    """A journal and its one lease, which can end without a trace, as if the process had died.

    `confirm` may refuse the run once it is held. `inherited` are the side effects of a retry's predecessors.
    """

    created = False
    entries: Sequence[Entry] = ()
    history: Sequence[Message] = ()
    record: RunRecord

    def __init__(
        self,
        journal: RunJournal,
        inherited: Sequence[Entry],
        confirm: Callable[[Lease], Awaitable[None]],
        written: Callable[[object], object],
    ) -> None:
        self._journal, self._inherited, self._confirm, self._written = journal, inherited, confirm, written
        self.read = journal.read
        #: From now on, nothing more is written.
        self.abandoned = False
        #: How the run ends says nothing about it, and is not written.
        self.excused = False
        #: The write that says how the run ended, or that it waits.
        self.ending: asyncio.Future[None] | None = None

    async def acquire(self, run_id: str, new: RunRecord | None, entries: Sequence[Entry] = ()) -> Lease:
        if self._inherited:
            entries = [replace(entry, seq=seq) for seq, entry in enumerate([*self._inherited, *entries], 1)]
        self._lease = lease = await self._journal.acquire(run_id, new, entries)
        try:
            await self._confirm(lease)
        except BaseException:
            await lease.release()
            raise
        self.record, self.created = lease.record, lease.created
        self.entries, self.history = lease.entries, lease.history
        self._written(None)
        return self

    def write(
        self, entries: Sequence[Entry], record: RunRecord | None = None, turn: Sequence[Message] = ()
    ) -> asyncio.Future[None]:
        ends = record is not None and record.status != "running"
        if ends and self.excused:
            self.abandoned = True
        if self.abandoned:
            dropped = asyncio.get_running_loop().create_future()
            if ends:
                dropped.set_result(None)
            else:  # above all, no tool may take its intent for stored
                dropped.set_exception(JournalError("This process has let go of the run."))
            return dropped
        written = self._lease.write(entries, record, turn)
        written.add_done_callback(self._written)
        if ends:
            self.ending = written
        return written

    async def release(self) -> None:
        await self._lease.release()
