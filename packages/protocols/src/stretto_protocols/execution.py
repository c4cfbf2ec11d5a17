"""The root of a run: opening its record, running its code, and storing how it ended."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from time import time
from typing import Any, Protocol

from stretto_protocols import threads
from stretto_protocols.codec import canonical, describe, digest, loads
from stretto_protocols.errors import (
    AnswerError,
    ConfigError,
    Diverged,
    JournalError,
    RunMismatchError,
    RunPaused,
    StrettoError,
)
from stretto_protocols.forks import Fork, ForkedCalls, fork_entries
from stretto_protocols.hooks import NO_HOOKS, Hooks
from stretto_protocols.memory_journal import MemoryJournal
from stretto_protocols.messages import Message
from stretto_protocols.models import Provider
from stretto_protocols.questions import read_answer
from stretto_protocols.records import Entry, Lease, RunJournal, RunRecord
from stretto_protocols.scope import Run, Sink, current, logger
from stretto_protocols.secrets import scrub
from stretto_protocols.tape import Tape, tape_of

MAX_ID_LENGTH = 512


@dataclass(slots=True)
class RunOptions:
    run_id: str | None = None
    thread: str | None = None
    user: str | None = None
    labels: Mapping[str, Any] | None = None
    #: Continue the stored run `run_id` with its own input.
    resume: bool = False
    answers: Mapping[str, Any] | None = None
    allow_changes: bool = False
    fork: Fork | None = None
    #: The model of a fork that is being resumed.
    model: Provider | None = None
    sink: Sink | None = None


class Job(Protocol):
    """A definition as the root of a run."""

    name: str

    def _store(self) -> tuple[RunJournal, bool]:
        """Its journal and true; or its own memory and false."""

    def _admit(self, input: Any, /) -> Awaitable[Any] | None:
        """The input after its guards, if it has any."""

    def _perform(self, input: Any, /) -> Awaitable[Any]: ...

    def fingerprint(self) -> dict[str, str]: ...

    def _encode_input(self, input: Any, /) -> Any: ...

    def _decode_input(self, data: Any, /) -> Any: ...

    def _conclude(self, input: Any, result: Any, run: Run, /) -> tuple[str, Any, Sequence[Message]]:
        """The output text, the result as data (`None`: rebuild it by replay) and the thread's turn."""

    def _said(self, input: Any, /) -> Sequence[Message]:
        """The input as the messages of a thread."""

    def _restore(self, record: RunRecord, /) -> Any: ...


_outer_hooks: ContextVar[Hooks] = ContextVar("stretto_outer_hooks", default=NO_HOOKS)


@contextmanager
def runs_under(hooks: Hooks) -> Iterator[None]:
    """Each run that starts inside is a root of its own, with `hooks` around those of its definition.

    So a server puts one caller's budget on a workflow that all its callers share.
    """
    outer, scope = _outer_hooks.set(hooks), current.set(None)
    try:
        yield
    finally:
        current.reset(scope)
        _outer_hooks.reset(outer)


async def execute(job: Job, input: Any, options: RunOptions, journaled: bool) -> Any:
    """Run `job` as a root. `journaled` says that it may have a journal, which a plain run never looks for."""
    run = Run(options.run_id or os.urandom(8).hex(), options.sink)
    run.user = options.user
    if (outer := _outer_hooks.get()) is not NO_HOOKS:
        run.root.hooks = run.root.hooks.around(outer)
    execution = _Execution(job, run, input, options)
    if options.thread is None:
        named = options.run_id is not None or options.user is not None
        return await execution.drive(journaled or named or options.fork is not None)
    async with threads.turn_on(job._store()[0], options.thread):
        return await execution.drive(True)


class _Execution:
    lease: Lease | None = None

    def __init__(self, job: Job, run: Run, input: Any, options: RunOptions) -> None:
        self.job, self.run, self.input, self.options = job, run, input, options

    async def drive(self, stored: bool) -> Any:
        run, task = self.run, self.run.root.task
        cancelling = task.cancelling() if task else 0
        token = current.set(run.root)
        began = False
        try:
            if (
                not self.options.resume
                and not self.options.fork
                and (admitted := self.job._admit(self.input))
            ):
                self.input = await admitted
            if stored and (finished := await self._open()):
                return self.job._restore(finished)
            began = True
            result = await self.job._perform(self.input)
            if run.stopped_by:  # the user's code swallowed the cancellation
                raise run.stopped_by
            if run.tape and (missed := run.tape.replay.unconsumed()):
                raise run.tape.replay.diverged(missed)
            if run.tape or run.spawned or self.lease:
                await self._stop_tasks()
                await self._store_result(result)
            run.completed = True
            return result
        except GeneratorExit:
            raise
        except BaseException as raised:
            error = raised
            if run.stopped_by and task and task.uncancel() <= cancelling:
                error = run.stopped_by
            await self._stop_tasks()
            if isinstance(error, StrettoError):
                error.run_id, error.usage, error.partial = run.id, run.root.usage_so_far(), run.answers
            if began:
                await self._store_interruption(error)
            if error is raised:
                raise
            raise error from None
        finally:
            current.reset(token)
            if self.lease:
                await self._release(self.lease)
            run.discard()

    async def _open(self) -> RunRecord | None:
        """Take the run from its journal. Returns its record if that already holds the result."""
        job, run, options = self.job, self.run, self.options
        for label, value in (("run_id", options.run_id), ("thread", options.thread), ("user", options.user)):
            if value is not None and not (isinstance(value, str) and 0 < len(value) <= MAX_ID_LENGTH):
                raise ConfigError(
                    f"{label} must be text of 1 to {MAX_ID_LENGTH} characters, not {value!r:.60}."
                )
        journal, run.durable = job._store()
        new: RunRecord | None = None
        entries: Sequence[Entry] = ()
        if options.fork:
            source, entries = await journal.read(options.fork.source)
            entries, edit = fork_entries(options.fork, entries)
            new = RunRecord(run.id, job.name, source.input, job.fingerprint(), source.thread, source.user)
            new.labels = {**source.labels, **(options.labels or {})}
            new.parent, new.edit, new.history_length = source.id, edit, source.history_length
        elif not options.resume:
            new = self._new_record()
        self.lease = lease = await threads.acquire(journal, run.id, new, entries)
        record = lease.record
        if not lease.created:
            self._check_same_run(record, new)
        answers = self._read_answers(record, len(lease.entries))
        if record.status == "completed" and record.result is not None:
            return record
        if not lease.created and not options.allow_changes:
            _check_definition(record, job.fingerprint())
        if answers or record.status not in ("running", "completed"):
            answered = {entry.address for entry in answers}
            record.pending = [question for question in record.pending if question.address not in answered]
            record.status, record.error, record.updated = "running", None, time()
            await lease.write(answers, replace(record))
        self.input = job._decode_input(record.input) if run.durable else record.input
        run.thread, run.user, run.history = record.thread, record.user, lease.history
        run.parent = record.parent
        entries = [*lease.entries, *answers]
        if run.durable or entries:
            run.log.clear()
            run.root._counts = None  # the input guards do not run again on a resume
            run.tape = Tape(run, entries, lease if run.durable else None)
            run.tape.spent += run.root.usages or ()
            run.troubled = bool(entries)
        if record.parent is not None:
            model = options.fork.model if options.fork else options.model
            run.root.hooks = run.root.hooks.around(Hooks(interceptors=(ForkedCalls(record.edit, model),)))
        return None

    def _new_record(self) -> RunRecord:
        job, options = self.job, self.options
        data = loads(scrub(describe(job._encode_input(self.input)))) if self.run.durable else self.input
        labels = loads(scrub(describe(options.labels or {})))
        return RunRecord(self.run.id, job.name, data, job.fingerprint(), options.thread, options.user, labels)

    def _check_same_run(self, record: RunRecord, new: RunRecord | None) -> None:
        if new is None:
            return
        if self.options.fork:
            raise RunMismatchError(f"Run {record.id} already exists. Resume it, or give the fork another id.")
        for label, same in (
            ("input", canonical(record.input) == canonical(new.input)),
            ("thread", new.thread in (None, record.thread)),
            ("user", new.user in (None, record.user)),
        ):
            if not same:
                raise RunMismatchError(
                    f"Run {record.id} already exists with another {label}. Use a new run_id."
                )

    def _read_answers(self, record: RunRecord, seq: int) -> list[Entry]:
        """The answers as entries. If one is wrong, none is used."""
        open_questions = {question.id: question for question in record.pending}
        entries = []
        for question_id, answer in (self.options.answers or {}).items():
            if (question := open_questions.get(question_id)) is None:
                raise AnswerError(
                    f"Run {record.id} has no open question '{question_id}' (unknown or answered). "
                    f"Open questions: {', '.join(open_questions) or 'none'}."
                )
            value = read_answer(question, answer)
            seq, now = seq + 1, time()
            entry = Entry(seq, "done", question.address, "question", question.kind, question.path)
            entry.input, entry.started, entry.ended = describe(question), now, now
            entry.value = scrub(describe(value)) if self.run.durable else value
            entries.append(entry)
        return entries

    async def _stop_tasks(self) -> None:
        """Leave nothing running, not even the siblings that a user's `gather` abandons."""
        run = self.run
        run.closed = True
        if tasks := list(run.spawned):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        if run.tape:
            await run.tape.replay.close()

    async def _store_result(self, result: Any) -> None:
        if self.lease is None or self.lease.record.status == "completed":
            return
        output, data, turn = self.job._conclude(self.input, result, self.run)
        record = self.lease.record
        ended = replace(record, status="completed", pending=[], output=scrub(output))
        if self.run.durable and data is not None:
            ended.result = loads(scrub(describe(data)))
        if record.thread is None or record.parent is not None:
            turn = ()
        elif self.run.durable:
            turn = _scrubbed(turn)
        await self._store(self.lease, ended, turn)

    async def _store_interruption(self, error: BaseException) -> None:
        run = self.run
        if isinstance(error, RunPaused) and error is run.stopped_by:
            if self.lease is None:
                self.lease = await self.job._store()[0].acquire(run.id, self._new_record())
            await self._store(self.lease, replace(self.lease.record, status="waiting", pending=error.pending))
            return
        if self.lease is None or self.lease.record.status == "completed":
            return
        ended = replace(self.lease.record, status="failed" if isinstance(error, Exception) else "cancelled")
        ended.error = scrub(f"{type(error).__name__}: {error}") if isinstance(error, Exception) else None
        if ended.pending:
            ended.status = "waiting"  # its other questions are still open
        if not isinstance(error, Diverged):
            tape_of(run).void(error)
        try:
            await self._store(self.lease, ended, self._unfinished_turn(ended), isinstance(error, Diverged))
        except JournalError as failure:  # the first error is the one to report, and the run can still resume
            if not isinstance(error, JournalError):
                logger.warning("The end of run %s could not be stored: %s", run.id, failure)

    def _unfinished_turn(self, record: RunRecord) -> Sequence[Message]:
        """What the thread's next run must know of this one: the side effects that it began."""
        effects = self.run.tape.effects.values() if self.run.tape else ()
        calls = [
            f"{effect.intent.name}({effect.intent.input}){'' if effect.outcome else ', outcome unknown'}"
            for effect in effects
            if effect.stands and effect.step and effect.step.effect is not None
        ]
        if not calls or record.thread is None or record.parent is not None:
            return ()
        note = f"[I did not finish this answer. I had already called: {'; '.join(calls)}.]"
        return _scrubbed([*self.job._said(self.input), Message.assistant(note)])

    async def _store(
        self, lease: Lease, record: RunRecord, turn: Sequence[Message] = (), diverged: bool = False
    ) -> None:
        tape = self.run.tape
        entries: list[Entry] = []
        if tape:
            entries, tape.unwritten = tape.unwritten, []
        if self.options.allow_changes and not diverged:
            record.definition = self.job.fingerprint()
        record.usage, record.updated = self.run.root.usage_so_far(), time()
        written = lease.write(entries, record, turn)
        lease.record = record
        await written

    async def _release(self, lease: Lease) -> None:
        await lease.release()
        memory, durable = self.job._store()
        # Without a journal only what someone may come back for is kept.
        status = lease.record.status
        over = status == "completed" or (lease.created and status != "waiting")
        if over and not durable and isinstance(memory, MemoryJournal):
            memory.forget(self.run.id)


def _scrubbed(messages: Sequence[Message]) -> list[Message]:
    return [Message.from_dict(data) for data in loads(scrub(describe(messages)))]


def _check_definition(record: RunRecord, now: dict[str, str]) -> None:
    before = record.definition
    changes = [
        f"{part} was {'added' if part not in before else 'removed' if part not in now else 'changed'}"
        for part in {**before, **now}
        if before.get(part) != now.get(part)
    ]
    if changes:
        more = f"; and {len(changes) - 8} more" if len(changes) > 8 else ""
        raise RunMismatchError(
            f"Run {record.id} began under another definition: {'; '.join(changes[:8])}{more}.",
            advice="Restore it, fork the run, or resume with allow_changes=True, which works if the record "
            "still replays.",
        )


def fingerprint_part(value: Any) -> str:
    return digest(canonical(value), 6)
