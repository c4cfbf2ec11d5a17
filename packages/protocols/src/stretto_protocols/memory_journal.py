"""A journal that lasts as long as its process."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Sequence
from dataclasses import replace

from stretto_protocols.errors import JournalError, RunBusyError, UnknownRunError
from stretto_protocols.messages import Message
from stretto_protocols.records import Entry, Lease, RunRecord, ThreadBusyError


def thread_held_error(thread: str, run_id: str) -> RunBusyError:
    return RunBusyError(
        f"Thread '{thread}' is held by run {run_id}, which waits for a person. Answer or cancel it first."
    )


class MemoryJournal:
    """Keeps runs in memory: for tests, and for the waiting runs and threads of a flow with no journal."""

    def __init__(self, max_runs: int = 100_000, max_threads: int = 100_000) -> None:
        self.max_runs, self.max_threads = max_runs, max_threads
        self._runs: dict[str, tuple[RunRecord, list[Entry]]] = {}
        self._threads: dict[str, list[Message]] = {}
        self._holders: dict[str, str] = {}
        self._leased: set[str] = set()
        self._lock = threading.Lock()

    def __contains__(self, run_id: str) -> bool:
        return run_id in self._runs

    async def read(self, run_id: str) -> tuple[RunRecord, Sequence[Entry]]:
        record, entries = self._find(run_id)
        return replace(record), list(entries)

    async def acquire(self, run_id: str, new: RunRecord | None, entries: Sequence[Entry] = ()) -> Lease:
        with self._lock:
            created = new is not None and run_id not in self._runs
            record, stored = (new, list(entries)) if new and created else self._find(run_id)
            if run_id in self._leased:
                raise RunBusyError(f"Run {run_id} is being executed. Wait for it to finish or pause.")
            if created and len(self._runs) >= self.max_runs:
                raise JournalError(
                    f"Memory holds max_runs={self.max_runs} runs. Use a stretto_trace.Journal."
                )
            history = self._join_thread(record) if record.thread is not None else []
            self._runs[run_id] = (record, stored)
            self._leased.add(run_id)
            return _MemoryLease(self, replace(record), created, list(stored), history)

    def forget(self, run_id: str) -> None:
        """Drop a run. What it added to its thread stays."""
        self._runs.pop(run_id, None)

    def _find(self, run_id: str) -> tuple[RunRecord, list[Entry]]:
        if run_id not in self._runs:
            raise UnknownRunError(
                f"No run '{run_id}' is in memory. A run outlives its process, or its end, only with "
                "set_journal(stretto_trace.Journal(path))."
            )
        return self._runs[run_id]

    def _join_thread(self, record: RunRecord) -> list[Message]:
        thread = record.thread or ""
        if thread not in self._threads and len(self._threads) >= self.max_threads:
            raise JournalError(
                f"Memory holds max_threads={self.max_threads} threads. Use a stretto_trace.Journal."
            )
        if record.status != "completed" and record.parent is None:
            holder = self._holders.setdefault(thread, record.id)
            if holder != record.id:
                raise ThreadBusyError(thread) if holder in self._leased else thread_held_error(thread, holder)
        messages = self._threads.setdefault(thread, [])
        if record.history_length is None:
            record.history_length = len(messages)
        return messages[: record.history_length]


class _MemoryLease:
    def __init__(
        self,
        journal: MemoryJournal,
        record: RunRecord,
        created: bool,
        entries: Sequence[Entry],
        history: Sequence[Message],
    ) -> None:
        self._journal = journal
        self.record, self.created, self.entries, self.history = record, created, entries, history

    def write(
        self, entries: Sequence[Entry], record: RunRecord | None = None, turn: Sequence[Message] = ()
    ) -> asyncio.Future[None]:
        journal, run_id = self._journal, self.record.id
        with journal._lock:
            stored, log = journal._runs[run_id]
            log += entries
            journal._runs[run_id] = (replace(record) if record else stored, log)
            if turn and stored.thread is not None:
                journal._threads[stored.thread] += turn
        done = asyncio.get_running_loop().create_future()
        done.set_result(None)
        return done

    async def release(self) -> None:
        journal, run_id = self._journal, self.record.id
        with journal._lock:
            journal._leased.discard(run_id)
            record, _ = journal._runs[run_id]
            if record.status != "waiting" and journal._holders.get(record.thread or "") == run_id:
                del journal._holders[record.thread or ""]
