"""Runs on one conversation thread take turns."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager

from stretto_protocols.errors import RunBusyError
from stretto_protocols.records import Entry, Lease, RunJournal, RunRecord, ThreadBusyError

MAX_QUEUED = 1_000

_lines: dict[tuple[int, str], list[Future[None]]] = {}
_lock = threading.Lock()


@asynccontextmanager
async def turn_on(journal: RunJournal, thread: str) -> AsyncIterator[None]:
    """Wait behind this process's earlier runs on the thread, whichever event loop they are in."""
    key, ticket = (id(journal), thread), Future[None]()
    ticket.set_running_or_notify_cancel()
    with _lock:
        line = _lines.setdefault(key, [])
        if len(line) >= MAX_QUEUED:
            raise RunBusyError(f"{MAX_QUEUED} runs are already queued on thread '{thread}'.")
        line.append(ticket)
        first = len(line) == 1
    try:
        if not first:
            await asyncio.wrap_future(ticket)
        yield
    finally:
        with _lock:
            was_first = line[0] is ticket
            line.remove(ticket)
            if not line:
                del _lines[key]
            elif was_first:
                line[0].set_result(None)


async def acquire(journal: RunJournal, run_id: str, new: RunRecord | None, entries: Sequence[Entry]) -> Lease:
    """Take the run, waiting for a run that another process executes on its thread."""
    pause = 0.01
    while True:
        try:
            return await journal.acquire(run_id, new, entries)
        except ThreadBusyError:
            await asyncio.sleep(pause)
            pause = min(pause * 2, 0.25)
