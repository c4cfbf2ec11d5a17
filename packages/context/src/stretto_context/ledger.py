"""The context that agents read before they answer, and add their answers to."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from time import time
from typing import TYPE_CHECKING, Any, Self

from stretto_context.checks import choice, require_id, require_positive
from stretto_context.errors import StorageError
from stretto_context.holdings import Items, RunContext, Shelf, put
from stretto_context.item import ContextItem, Sensitivity, TrustLevel, tokens_in
from stretto_context.journaling import Reading, Readings
from stretto_context.view import View
from stretto_protocols import (
    ConfigError,
    Message,
    Run,
    Scope,
    call_function,
    current_scope,
    digest,
    estimate_tokens,
)

if TYPE_CHECKING:
    from stretto_context.compression import ContextCompressor
    from stretto_context.memory.context import MemoryContext
    from stretto_context.memory.store import MemoryStore
    from stretto_context.redaction import ContextRedactor
    from stretto_context.retrieval import TrustAwareRetriever
    from stretto_context.session import SessionMemory

FORMAT = 1


class ContextLedger:
    """Items for `set_context`. Those added outside a run are shared; a run's are its own and its thread's.

    A model gets at most `max_tokens` of it, after the `redactor` and the `compressor`. If more is left,
    verified and then newer items go first, or the best for the task if there is a `retriever`.
    `sessions` maps a thread to the `SessionMemory` that stores it, and `memory` adds long-term memory.
    The last `max_runs` runs and threads stay in RAM, with the last `max_items` items of each.
    """

    def __init__(
        self,
        items: Iterable[ContextItem] | None = None,
        *,
        max_tokens: int = 50_000,
        redactor: ContextRedactor | None = None,
        compressor: ContextCompressor | None = None,
        retriever: TrustAwareRetriever | None = None,
        sessions: Callable[[str], SessionMemory] | None = None,
        memory: MemoryStore | MemoryContext | None = None,
        max_runs: int = 1_000,
        max_items: int = 10_000,
        name: str = "ledger",
    ) -> None:
        from stretto_context.memory.context import MemoryContext

        require_positive(max_tokens=max_tokens, max_runs=max_runs, max_items=max_items)
        if compressor is not None and not hasattr(compressor, "floor_tokens"):
            raise ConfigError(
                "A ledger takes a ContextCompressor; a MessageCompressor is for set_compressor()."
            )
        if sessions is not None and not callable(sessions):
            raise ConfigError(
                "sessions is a function from a thread to its SessionMemory, such as that class."
            )
        self.max_tokens, self.max_runs, self.max_items, self.name = max_tokens, max_runs, max_items, name
        self.redactor, self.compressor, self.retriever, self.sessions = (
            redactor,
            compressor,
            retriever,
            sessions,
        )
        self.memory = memory if memory is None or isinstance(memory, MemoryContext) else MemoryContext(memory)
        self._fill(items or ())

    def _fill(self, items: Iterable[ContextItem]) -> None:
        self._lock = threading.RLock()
        self._shared: Items = {}
        self._runs, self._threads = Shelf(self.max_runs), Shelf(self.max_runs)
        #: Those that it began with, which need not be in a stored session.
        self._given: set[str] = set()
        for item in items:
            self._shelve(_checked(item))
            self._given.add(item.id)

    def with_items(self, items: Iterable[ContextItem]) -> Self:
        """A ledger with the same settings and these items, each still visible only to its owner."""
        twin = copy(self)
        twin._fill(items)
        return twin

    # Adding

    def add(
        self,
        content: str,
        source: str,
        trust_level: TrustLevel | str = TrustLevel.INFERRED,
        sensitivity: Sensitivity | str = Sensitivity.INTERNAL,
        *,
        ttl_seconds: float | None = None,
        **fields: Any,
    ) -> ContextItem:
        """Make an item and append it. `fields` are those of `ContextItem`, such as `thread=`."""
        if scope := current_scope():
            for name, own in (
                ("run_id", scope.run.id),
                ("thread", scope.run.thread),
                ("user", scope.run.user),
            ):
                if fields.get(name) not in (None, own):
                    raise ConfigError(
                        f"A run adds only to its own context. Add for another {name} outside it."
                    )
        if ttl_seconds is not None:
            fields["expires_at"] = time() + ttl_seconds
        trust, secrecy = (
            choice(TrustLevel, trust_level, "trust level"),
            choice(Sensitivity, sensitivity, "sensitivity"),
        )
        return self.append(ContextItem(content, source, trust, secrecy, **fields))

    def append(self, item: ContextItem) -> ContextItem:
        """Add an item, and return it as it is held. In a run, a retry or a resume does not add it twice."""
        _checked(item)
        if scope := current_scope():
            item = self._add_in_run(scope, item, f"{item.source}\0{item.content}")
        else:
            with self._lock:
                self._shelve(item)
        self._save(item)
        return item

    def _add_in_run(self, scope: Scope, item: ContextItem, identity: str) -> ContextItem:
        item = replace(item, id=digest(scope.address + identity, 8))
        with self._lock:
            state = self._state(scope.run)
            held = self._hold(scope.run, state, scope.address, item)
        state.additions.keep(scope, item)
        return held

    def _hold(self, run: Run, state: RunContext, address: str, item: ContextItem) -> ContextItem:
        thread = None if run.parent else run.thread  # a fork leaves its thread as it was
        item = replace(
            item, id=digest(f"{run.id}\0{item.id}", 8), run_id=run.id, thread=thread, user=run.user
        )
        state.addresses[item.id] = address
        put(self._runs.use(run.id, state.items), item, self.max_items)
        if thread:
            put(self._threads.use(thread), item, self.max_items)
        return item

    def _shelve(self, item: ContextItem) -> None:
        if item.run_id is not None:
            put(self._runs.use(item.run_id), item, self.max_items)
        if item.thread is not None:
            put(self._threads.use(item.thread), item, self.max_items)
        if item.run_id is None and item.thread is None:
            if item.user is not None:
                raise ConfigError("A ledger keeps items by run or thread. For one user's, use a MemoryStore.")
            self._shared[item.id] = item

    def _save(self, item: ContextItem) -> None:
        if self.sessions and item.thread is not None:
            self.sessions(item.thread).save([item])

    def _state(self, run: Run) -> RunContext:
        state: RunContext | None = run.state.get(self)
        if state is None:
            # Without a journal, a run that waited finds its items only here.
            items = self._runs.held.get(run.id, {}) if run.entries and not run.durable else {}
            state = run.state[self] = RunContext(self, run, items)
        for address, item in state.additions.replayed():
            self._hold(run, state, address, item)
        return state

    # Reading

    @property
    def items(self) -> list[ContextItem]:
        """In a run, what it may see. Outside, everything in RAM, whichever run added it."""
        scope = current_scope()
        return self._visible(scope) if scope else self._everything()

    def _everything(self) -> list[ContextItem]:
        with self._lock:
            owned = {item.id: item for item in (*self._threads, *self._runs)}
            return [*self._shared.values(), *owned.values()]

    def _visible(self, scope: Scope) -> list[ContextItem]:
        run = scope.run
        with self._lock:
            state = self._state(run)
        if state.earlier is None:
            items = self._of_thread(str(run.thread), trim=True)
            # A fork sees the thread as its source did.
            end = next(
                (at for at, item in enumerate(items) if run.parent and item.run_id == run.parent), None
            )
            state.earlier = items[:end]
        with self._lock:
            # What this run added before a resume comes back in its turn, as the run's own.
            earlier = [item for item in state.earlier if item.run_id != run.id]
            return [*self._shared.values(), *earlier, *state.visible_from(scope)]

    def _of_thread(self, thread: str, trim: bool = False) -> list[ContextItem]:
        """A thread's items. With `trim` the last `max_items`, and the rest leave its stored session."""
        session = self.sessions(thread) if self.sessions else None
        stored = {} if session is None else {item.id: item for item in session.load()}
        if trim and session is not None and (excess := list(stored)[: -self.max_items]):
            session.remove(*excess)
        with self._lock:
            # What was saved and is no longer stored has been removed, perhaps by another process.
            held = self._threads.held.get(thread, {})
            stored |= {id: held[id] for id in held if session is None or id in stored or id in self._given}
        return list(stored.values())[-self.max_items if trim else 0 :]

    def query(
        self,
        *,
        run_id: str | None = None,
        thread: str | None = None,
        source: str | None = None,
        min_trust: TrustLevel | str | None = None,
        max_sensitivity: Sensitivity | str | None = None,
        max_age_seconds: float | None = None,
        include_expired: bool = False,
    ) -> list[ContextItem]:
        """The items that pass every filter given."""
        trust = choice(TrustLevel, min_trust or TrustLevel.INFERRED, "trust level")
        secrecy = choice(Sensitivity, max_sensitivity or Sensitivity.RESTRICTED, "sensitivity")
        return [
            item
            for item in (self._of_thread(thread) if thread and not current_scope() else self.items)
            if run_id in (None, item.run_id)
            and thread in (None, item.thread)
            and source in (None, item.source)
            and trust <= item.trust_level
            and secrecy >= item.sensitivity
            and (max_age_seconds is None or item.age_seconds <= max_age_seconds)
            and (include_expired or not item.is_expired)
        ]

    def to_messages(self, budget: int | None = None, *, max_tokens: int | None = None) -> list[Message]:
        """What a model may read, within `budget` tokens. Outside a run, of the shared items alone."""
        limit = next(each for each in (budget, max_tokens, self.max_tokens) if each is not None)
        scope = current_scope()
        items = self._visible(scope) if scope else list(self._shared.values())
        return [Message.user(text) for _, text in View(self).of(items, limit)]

    @property
    def total_tokens(self) -> int:
        return tokens_in(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[ContextItem]:
        return iter(self.items)

    # Removing and storing

    def remove(self, item_id: str) -> bool:
        """Remove one of `items`, from its stored session too."""
        item = next((item for item in self.items if item.id == item_id), None)
        if item:
            self._discard([item])
        return item is not None

    def forget(self, *, run_id: str | None = None, thread: str | None = None, user: str | None = None) -> int:
        """Remove the items of a run, a thread or a user, and return how many.

        A stored session that is no longer in RAM is found only by its `thread`.
        """
        given = {"run_id": run_id, "thread": thread, "user": user}
        wanted = {name: require_id(value, name) for name, value in given.items() if value is not None}
        if not wanted:
            raise ConfigError(
                "forget() needs a run_id, a thread or a user. To remove everything, use clear()."
            )

        def matching(items: Iterable[ContextItem]) -> Items:
            return {
                i.id: i for i in items if all(getattr(i, name) == value for name, value in wanted.items())
            }

        found = matching(self._everything())
        if current_scope():
            found |= matching(self.items)
        for name in {thread, *[item.thread for item in found.values()]}:
            found |= matching(self._of_thread(name) if name else ())
        self._discard(list(found.values()))
        return len(found)

    def clear(self) -> None:
        """Remove everything in RAM; stored sessions stay. In a run, only that run's own items."""
        if scope := current_scope():
            self.forget(run_id=scope.run.id)
            return
        with self._lock:
            for held in (self._shared, self._runs.held, self._threads.held):
                held.clear()

    def _discard(self, items: list[ContextItem]) -> None:
        scope, by_thread = current_scope(), dict[str, list[str]]()
        with self._lock:
            if scope:
                state, gone = self._state(scope.run), {item.id for item in items}
                state.items = self._runs.use(scope.run.id, state.items)
                state.earlier = [item for item in state.earlier or () if item.id not in gone]
            for item in items:
                self._shared.pop(item.id, None)
                self._runs.held.get(item.run_id or "", {}).pop(item.id, None)
                if item.thread is not None:
                    self._threads.held.get(item.thread, {}).pop(item.id, None)
                    by_thread.setdefault(item.thread, []).append(item.id)
        if self.sessions:
            for thread, ids in by_thread.items():
                self.sessions(thread).remove(*ids)

    def snapshot(self) -> dict[str, Any]:
        """`items` as JSON data, restricted ones included."""
        return {"version": FORMAT, "items": [item.to_dict() for item in self.items]}

    @classmethod
    def from_snapshot(cls, data: Mapping[str, Any], **settings: Any) -> Self:
        try:
            if data.get("version", FORMAT) > FORMAT:
                raise StorageError(f"The snapshot has format {data['version']}; this Stretto reads {FORMAT}.")
            items = [ContextItem.from_dict(row) for row in data["items"]]
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise StorageError(f"This is no snapshot of a ledger ({error!r:.120}).") from error
        return cls(items, **settings)

    # What an agent calls

    async def read_context(self, conversation: Sequence[Message]) -> tuple[list[Message], list[Message]]:
        """Shared items go before the conversation and the rest before its last turn, for prompt caches."""
        scope = _in_run()

        async def look() -> Reading:
            with self._lock:
                state = self._state(scope.run)
            from_disk = self.sessions and state.earlier is None
            items = await call_function(self._visible, scope) if from_disk else self._visible(scope)
            recalled = (
                await self.memory.recall(conversation, self.max_tokens // 2, self.redactor)
                if self.memory
                else ""
            )
            shown = state.view.of(items, self.max_tokens - estimate_tokens(recalled), conversation)
            opening = [text for item, text in shown if item.id in self._shared]
            latest = [text for item, text in shown if item.id not in self._shared]
            return opening, [*latest, recalled] if recalled else latest

        return await Readings.read(scope.run, look)

    async def write_context(self, task: Message, answer: str, source: str) -> None:
        """Add an agent's answer, in place of the one that it gave before a retry."""
        scope = _in_run()
        if answer.strip():
            item = self._add_in_run(scope, ContextItem(answer, source), "")
            if self.sessions and item.thread is not None:
                await call_function(self._save, item)
            if self.memory:
                await self.memory.note(task.content, answer, source)


def _checked(item: ContextItem) -> ContextItem:
    if not isinstance(item, ContextItem):
        raise ConfigError(f"A ledger holds ContextItems, not {type(item).__name__}. For text, use add().")
    return item


def _in_run() -> Scope:
    if (scope := current_scope()) is None:
        raise ConfigError("Only an agent in a run calls this. Use to_messages() and add().")
    return scope
