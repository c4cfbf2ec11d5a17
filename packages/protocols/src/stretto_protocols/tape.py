"""Records the outcomes of a run's steps, and gives them back to a retry or a resume."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from time import time
from typing import TYPE_CHECKING, Any

from stretto_protocols.codec import describe, dumps, loads
from stretto_protocols.errors import ConfigError, Halt
from stretto_protocols.failures import chain_of, decode_failure, encode_failure, replay_of
from stretto_protocols.history import History, note_effect
from stretto_protocols.records import Entry, EntryStatus, Lease
from stretto_protocols.replay import Replay, settle
from stretto_protocols.scope import Run, Scope, current_scope
from stretto_protocols.secrets import scrub
from stretto_protocols.usage import Usage

if TYPE_CHECKING:
    from stretto_protocols.steps import Step


def tape_of(run: Run) -> Tape:
    """The run's tape. A run without a journal only logs its steps, until it retries or asks."""
    if run.tape is None:
        run.tape = tape = Tape(run, ())
        for step in run.effects:
            tape.add_intent(step)
        for step in run.log:
            tape.add_outcome(step)
    return run.tape


def keep_note(name: str, data: Any) -> None:
    """Journal JSON data with the next result, from any thread. A resume finds it in `Run.entries`."""
    scope = current_scope()
    if scope is None or not scope.run.durable or (tape := scope.run.tape) is None:
        return
    address, text = scope.address, scrub(dumps(data))

    def add() -> None:
        entry = tape.add("note", None, text)
        entry.address, entry.name = address, name

    try:
        on_loop = asyncio.get_running_loop() is scope.run.loop
    except RuntimeError:
        on_loop = False
    if on_loop:
        add()
    else:  # it still comes before the result of the thread's function
        scope.run.loop.call_soon_threadsafe(add)


class Tape:
    def __init__(self, run: Run, entries: Sequence[Entry], lease: Lease | None = None) -> None:
        history = History(entries)
        self.run = run
        self.replay = Replay(run, history)
        self.effects = history.effects
        #: By tool, the addresses of the effects that may belong to abandoned work.
        self.suspects: dict[str, dict[str, None]] = {}
        for address, effect in self.effects.items():
            self.suspects.setdefault(effect.intent.name, {})[address] = None
        run.entries, run.charges = entries, history.charges
        #: The steps that a retry reuses, by address.
        self.finished: dict[str, Step[Any]] = {}
        #: What the run's model calls have used, in all its executions.
        self.spent = [e.usage for e in entries if e.usage and e.kind == "model" and e.status != "intent"]
        #: A failure waits here for the next result: only then is it known that the code handled it.
        self.unwritten: list[Entry] = []
        self._seq = len(entries)
        self._lease = lease
        self._last_write: asyncio.Future[None] | None = None
        self._one_at_a_time = asyncio.Lock()
        self._last_rejection: BaseException | None = None

    async def recall(self, step: Step[Any]) -> bool:
        """Give the step its known outcome and return true, or return false once it may run."""
        if (effect := self.effects.get(step.address)) and effect.unknown:
            effect.step = step  # it is taken up again, so an equal call elsewhere is no repeat of it
            step.claim_effect()
        earlier = self.finished.get(step.address)
        entry = earlier.entry if earlier else await self.replay.take(step)
        if entry is None and step.kind != "attempt" and step.address not in self.replay.containers:
            await self.replay.go_live(step)
            # The wait may have set aside an entry that this step was not yet in line for.
            entry = self.replay.spare.pop(step.address, None)
        if entry is None:
            step.began = time()
            return False
        step.entry, step.replayed, step.reused = entry, True, earlier is not None
        self.run.log.append(step)
        if entry.usage and not earlier:
            step.usages = [entry.usage]
        if step.hooks.buses and step.kind != "attempt":
            step.emit("step_replayed", {"kind": step.kind, "name": step.name, "status": entry.status})
        if entry.status == "failed":
            step.error = decode_failure(loads(entry.value)) if self.run.durable else replay_of(entry.value)
            raise step.error
        step.value = step.codec.decode(loads(entry.value)) if self.run.durable else entry.value
        self.finished[step.address] = step
        if effect := self.effects.get(step.address):
            effect.step = step
            step.claim_effect()
        return True

    async def commit(self, step: Step[Any]) -> None:
        if step.kind == "attempt":
            return
        if step.address in self.replay.containers:
            await self.replay.go_live(step)
        self.add_outcome(step)
        self.run.log.append(step)
        await self.flush()
        if step.spawned:
            await self._keep_distance()

    async def _keep_distance(self) -> None:
        """Space outcomes as a replay does, so that the user's tasks interleave the same way in both."""
        async with self._one_at_a_time:
            await settle()

    async def fail(self, step: Step[Any], error: BaseException) -> None:
        self.add_outcome(step)
        self.run.log.append(step)
        if not isinstance(error, Exception):
            return
        if step.effect is not None and not isinstance(error, Halt):
            await self.flush()  # or a crash would make a known outcome unknown
        elif self._last_write and not self._last_write.done():
            await asyncio.wait([self._last_write])  # or this failure would overtake an earlier result
        if step.spawned:
            await self._keep_distance()

    async def flush(self) -> None:
        if self._lease and self.unwritten:
            entries, self.unwritten = self.unwritten, []
            self._last_write = self._lease.write(entries)
            await self._last_write

    def add(self, status: EntryStatus, step: Step[Any] | None = None, value: Any = None) -> Entry:
        self._seq += 1
        entry = Entry(self._seq, status, value=value, ended=time())
        if step:
            entry.address, entry.kind, entry.name, entry.path = step.address, step.kind, step.name, step.path
            entry.started, entry.spawned = step.began or entry.ended, step.spawned
        self.unwritten.append(entry)
        return entry

    def add_intent(self, step: Step[Any], reserved: Usage | None = None) -> None:
        entry = self.add("intent", step)
        entry.usage = reserved
        if step.effect is not None:
            entry.input = scrub(describe(step.effect))
            note_effect(self.effects, entry)
            self.effects[step.address].step = step

    def add_outcome(self, step: Step[Any]) -> None:
        error, durable = step.error, self.run.durable
        if error is None:
            if step.kind == "attempt":
                return
            entry = self.add("done", step, self._encode(step) if durable else step.value)
            self.finished[step.address] = step
        elif isinstance(error, Exception) and not (step.effect is not None and isinstance(error, Halt)):
            entry = self.add("failed", step, scrub(dumps(encode_failure(error))) if durable else error)
        elif self.run.stopped_by:
            return  # a pause is not something that the run's code did
        else:
            entry = self.add("cancelled", step)
        step.entry = entry
        if durable and (shown := step.shown_input()) is not None:
            entry.input = scrub(describe(shown))
        if step.usage:
            entry.usage = step.usage
            self.spent.append(step.usage)
        elif step.usages and step.kind != "model":
            entry.usage = Usage.total(step.usages)
        if step.kind == "tool":
            note_effect(self.effects, entry)

    def _encode(self, step: Step[Any]) -> str:
        """The value as stored. The step gets it back decoded, as a resume would."""
        try:
            text = scrub(dumps(step.codec.encode(step.value)))
            step.value = step.codec.decode(loads(text))
        except (TypeError, ValueError, AttributeError) as error:
            raise ConfigError(
                f"The result of '{step.name}' cannot be journaled: {error}. Return JSON data, or declare a "
                "type that pydantic can write and read back."
            ) from error
        return text

    def reject_answers(self, scope: Scope, error: BaseException) -> None:
        """Forget the answers since the scope's last tool call or question, which `error` found unusable."""
        if error is self._last_rejection:
            return
        self._last_rejection = error
        rejected = self._reject_inside(scope, error, last_only=False)
        if not rejected and scope.kind == "function" and scope.parent:
            # It asked no model itself, so it is about the answer that it was given.
            rejected = self._reject_inside(scope.parent, error, last_only=True)
        if rejected:
            self.add("reject", None, dumps(rejected))

    def _reject_inside(self, scope: Scope, error: BaseException, last_only: bool) -> list[int]:
        inside = scope.address + "/"
        found: list[Step[Any]] = []
        for step in reversed(self.run.log):
            if step.address.startswith(inside):
                if step.kind in ("tool", "question"):
                    break
                if step.kind != "step" and self.finished.get(step.address) == step:
                    found.append(step)
                    if last_only and step.kind == "model":
                        break
        if not any(step.kind == "model" or step.usages for step in found):
            return []
        for step in found:
            step.rejected_by = error
            del self.finished[step.address]
        return [step.entry.seq for step in found if step.entry]

    def void(self, error: BaseException) -> None:
        """Have a resume try again whatever led to `error`, which ended the run."""
        causes = {id(cause) for cause in (*self.run.lost, *chain_of(error))}
        seqs = set()
        trailing = True
        for step in reversed(self.run.log):
            if (entry := step.entry) is None or entry.status == "cancelled":
                continue
            trailing = trailing and entry.status == "failed"
            if trailing or id(step.error) in causes or id(step.rejected_by) in causes:
                seqs.add(entry.seq)
        if seqs:
            self.add("void", None, dumps(sorted(seqs)))
