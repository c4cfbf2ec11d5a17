"""A run and its tree of scopes. All the state of a run is here, none in its definitions."""

from __future__ import annotations

import asyncio
import logging
from asyncio import CancelledError, current_task
from collections.abc import Callable, Collection, Iterator, Sequence
from contextvars import ContextVar, Token
from time import perf_counter, time
from typing import TYPE_CHECKING, Any, Self

from stretto_protocols.codec import digest
from stretto_protocols.errors import LimitExceededError, RunPaused
from stretto_protocols.events import StreamChunk, TraceEvent
from stretto_protocols.failures import blames_the_answer
from stretto_protocols.hooks import NO_HOOKS, Hooks
from stretto_protocols.secrets import scrub
from stretto_protocols.usage import Usage

if TYPE_CHECKING:
    from stretto_protocols.messages import Message
    from stretto_protocols.records import Entry
    from stretto_protocols.steps import Step
    from stretto_protocols.tape import Tape

logger = logging.getLogger("stretto")

Sink = Callable[[StreamChunk], None]

current: ContextVar[Scope | None] = ContextVar("stretto_scope", default=None)

# These shape the tree but are not shown: events name the nearest scope of another kind as parent.
_UNSEEN = frozenset({"run", "group", "branch", "attempt"})


class Run:
    """One execution of a run."""

    thread: str | None = None
    user: str | None = None
    #: The id of the run that this one is a fork of.
    parent: str | None = None
    #: The thread's conversation before this run.
    history: Sequence[Message] = ()
    #: The record of earlier executions.
    entries: Sequence[Entry] = ()
    #: What earlier executions spent or left reserved, for budgets to start from.
    charges: Sequence[Entry] = ()
    stopped_by: BaseException | None = None
    #: What `intercept_all` has put around every run of this process.
    ambient = NO_HOOKS

    def __init__(self, run_id: str, sink: Sink | None) -> None:
        self.id = run_id
        self.loop = asyncio.get_running_loop()
        #: Whether outcomes are stored as JSON. If not, nothing is hashed and values stay as they are.
        self.durable = False
        #: Made when there is a journal, or at the first retry or question.
        self.tape: Tape | None = None
        #: Whether anything failed or is being redone, so that a side effect could be a repeat.
        self.troubled = False
        self.closed = self.completed = self.has_spawned = False
        self.max_steps, self.max_depth = 1_000_000, 100
        self.serial = 0
        #: Per-run state of hooks, keyed by the hook.
        self.state: dict[Any, Any] = {}
        #: Steps in the order in which they ended.
        self.log: list[Step[Any]] = []
        #: Agents' answers so far.
        self.answers: list[Message] = []
        #: Side effects that began before there was a tape.
        self.effects: list[Step[Any]] = []
        #: Side effects inside scopes that have failed.
        self.abandoned: list[Step[Any]] = []
        #: The tasks of each `parallel` that is under way.
        self.groups: dict[Scope, Collection[asyncio.Task[None]]] = {}
        #: Errors of parallel branches that lost to a sibling's.
        self.lost: list[BaseException] = []
        #: Tasks that the user's code made, while they are inside a scope.
        self.spawned: dict[asyncio.Task[Any], Scope] = {}
        self.root = root = Scope("run", "")
        root.run, root.hooks, root.sink, root.depth = self, Run.ambient, sink, 0
        root.task, root._address = current_task(self.loop), "r"

    def discard(self) -> None:
        """Drop what an ended execution holds. Steps point back at their run, so no one else would."""
        self.log, self.effects, self.answers, self.lost, self.state = [], [], [], [], {}
        self.tape = self.root.task = self.root._counts = self.root.effects = self.root.usages = None

    def stop(self, reason: BaseException) -> None:
        """End the run from outside its code: all of it is cancelled, and only the root raises `reason`."""
        if not self.closed and self.root.task:
            self.closed, self.stopped_by = True, reason
            self.root.task.cancel()
            if self.tape:
                self.tape.replay.cancel_parked()


class Scope:
    """A node in a run's tree, entered with `with`.

    Its address is its parent's, its name, its `key` (the input) and how often the parent has entered
    that name and key. A scope that fails gives its occurrence back, so whatever tries it again, our
    retry or the user's own, enters the same address and finds the finished steps there.
    """

    run: Run
    hooks: Hooks
    sink: Sink | None
    depth: int

    # Defaults live on the class, so that entering a scope sets only what it uses.
    parent: Scope | None = None
    task: asyncio.Task[Any] | None = None
    occurrence = 0
    again = False
    spawned = False
    #: Set on a scope that redoes the job of its earlier siblings, such as a fallback.
    replaces = False
    #: Whether something inside it gave a stand-in for an answer.
    degraded = False
    error: BaseException | None = None
    usages: list[Usage] | None = None
    effects: list[Step[Any]] | None = None
    #: The history of the last model call inside it, and the state of its hash.
    hashed: tuple[Sequence[Message], Any] | None = None
    #: The payload of the end event.
    summary: dict[str, Any] | None = None
    #: The agent and pattern that events and cost trackers name inside it, for a kind that has neither.
    shown_as: tuple[str, str] | None = None
    started = 0.0
    # A scope is blocked when it is parked, or when all its open children are blocked.
    open_children = blocked_children = 0
    parked = blocked = False
    _counts: dict[tuple[str, str], int] | None = None
    _vacant: dict[tuple[str, str], list[int]] | None = None
    _address = pattern_type = ""
    _place: tuple[str, str, str, str | None] | None = None
    _token: Token[Scope | None] | None = None

    def __init__(self, kind: str, name: str, key: str = "", hooks: Hooks = NO_HOOKS) -> None:
        self.kind = kind
        self.name = name
        self.key = key
        self.hooks = hooks

    def __enter__(self) -> Self:
        self.enter(current.get())
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.leave(error)

    # `enter` and `leave` run twice for each model call. What few runs need is behind the run's flags.

    def enter(self, parent: Scope | None, *, here: bool = True) -> None:
        """Open the scope under `parent`. With `here`, it is also the current scope until `leave`."""
        assert parent is not None, "a scope can only be entered inside a run"
        self.parent = parent
        self.run = run = parent.run
        self.depth = depth = parent.depth + 1
        if depth > run.max_depth or run.closed:
            raise self._refusal()
        own = self.hooks
        self.hooks = parent.hooks if own is NO_HOOKS else parent.hooks.around(own)
        self.sink = parent.sink
        identity = (self.name, self.key)
        counts = parent._counts
        if counts is None:
            parent._counts = {identity: 1}
        elif identity not in counts:
            counts[identity] = 1
        elif parent._vacant and parent._vacant.get(identity):
            self.occurrence = parent._vacant[identity].pop()
            self.again = True
        else:
            self.occurrence = counts[identity]
            counts[identity] += 1
        parent.open_children += 1
        if run.troubled and parent.again:
            self.again = True
        if run.tape and parent.blocked:
            parent.refresh()
        if run.has_spawned and parent.spawned:
            self.spawned = True
        if here:
            self.task = task = current_task(run.loop)
            if task is not parent.task and task is not None:
                self.spawned = run.has_spawned = True
                run.spawned[task] = self
            self._token = current.set(self)

    def leave(self, error: BaseException | None) -> None:
        parent, run, token = self.parent, self.run, self._token
        assert parent is not None
        # A coroutine that is garbage-collected unwinds in some other context.
        if token is not None and type(error) is not GeneratorExit:
            current.reset(token)
        if run.has_spawned and self.task and run.spawned.get(self.task) is self:
            del run.spawned[self.task]
        self._token = self.task = None  # the run's log keeps the scope, and need not keep these
        if error is not None:
            self._fail(parent, error)
        if usages := self.usages:
            if parent.usages is None:
                parent.usages = usages
            else:
                parent.usages += usages
        if self.started:
            self._announce_end(error)
        parent.open_children -= 1
        if run.tape:
            self.hashed = None
            if self.blocked:
                parent.blocked_children -= 1
                self.blocked = False
            self.open_children = -1  # never blocked again, whatever a stray child does
            parent.refresh()

    def _refusal(self) -> BaseException:
        if self.run.closed:
            return CancelledError()
        return LimitExceededError(
            f"'{self.name}' is nested more than {self.run.max_depth} scopes deep. If that is no endless "
            "recursion, raise it with set_limits(max_depth=...).",
            "max_depth",
        )

    def _fail(self, parent: Scope, error: BaseException) -> None:
        self.error = error
        self.run.troubled = True
        self.run.abandoned += self.effects or ()
        if parent._vacant is None:
            parent._vacant = {}
        parent._vacant.setdefault((self.name, self.key), []).append(self.occurrence)
        if blames_the_answer(error):
            from stretto_protocols.tape import tape_of

            tape_of(self.run).reject_answers(self, error)

    def refresh(self) -> None:
        """Work out whether this scope and those above it are blocked."""
        scope: Scope | None = self
        while scope is not None:
            blocked = scope.parked or 0 < scope.open_children == scope.blocked_children
            if blocked == scope.blocked:
                return
            scope.blocked = blocked
            scope.on_blocked(blocked)
            scope = scope.parent
            if scope is not None:
                scope.blocked_children += 1 if blocked else -1

    def on_blocked(self, blocked: bool) -> None:
        if self.parent is None and self.run.tape:
            self.run.tape.replay.poke()

    def usage_so_far(self) -> Usage:
        """What was used inside it. For the outermost scope, by the whole run in all its executions."""
        usages, run = self.usages or [], self.run
        if self.depth <= 1:
            if run.tape:
                usages = run.tape.spent
            elif self.parent and self.parent.usages:
                usages = self.parent.usages + usages
        return usages[0] if len(usages) == 1 else Usage.total(usages)

    def lineage(self) -> Iterator[Scope]:
        """This scope, then each one above it."""
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    @property
    def address(self) -> str:
        """Stable across processes. A child's address starts with its parent's."""
        if not self._address:
            assert self.parent is not None
            own = digest(f"{self.name}\0{self.occurrence}\0{self.key}", 8)
            self._address = f"{self.parent.address}/{own}"
        return self._address

    @property
    def path(self) -> str:
        """The names of the agents, patterns and nodes above it, for people."""
        names = [scope.name for scope in self.lineage() if scope.kind not in _UNSEEN and scope is not self]
        return "/".join(reversed(names))

    @property
    def id(self) -> str:
        """The `step_id` of its events: its address in a journaled run, else a number."""
        return (self._place or self._locate())[2]

    def place(self) -> tuple[str, str, str | None]:
        """The nearest agent's name and pattern's type, and the id of the scope shown above this one."""
        agent, pattern, _, parent_id = self._place or self._locate()
        return agent, pattern, parent_id

    def _locate(self) -> tuple[str, str, str, str | None]:
        run, parent, kind = self.run, self.parent, self.kind
        if parent is None:
            agent, pattern, parent_id = "", "", None
        else:
            agent, pattern, above, parent_id = parent._place or parent._locate()
            if parent.kind not in _UNSEEN:
                parent_id = above
        if kind == "agent":
            agent = self.name
        elif kind == "pattern":
            agent, pattern = "", self.pattern_type
        elif self.shown_as:
            agent, pattern = self.shown_as
        run.serial = serial = run.serial + 1
        self._place = place = (agent, pattern, self.address if run.durable else str(serial), parent_id)
        return place

    def emit(self, event_type: str, payload: dict[str, Any]) -> None:
        agent, pattern, step_id, parent_id = self._place or self._locate()
        event = TraceEvent(event_type, agent, pattern, payload, time(), self.run.id, step_id, parent_id)
        for bus in self.hooks.buses:
            try:
                bus.emit(event)
            except Exception:
                logger.exception("A trace bus failed on %s; the run goes on.", event_type)

    def announce(self, payload: dict[str, Any]) -> None:
        """Emit the start event. The end event follows when the scope closes, however it does."""
        self.started = perf_counter()
        self.emit(self.kind + "_start", payload)

    def _announce_end(self, error: BaseException | None) -> None:
        payload, self.summary = self.summary or {}, None
        payload["duration_seconds"] = perf_counter() - self.started
        if error is None:
            payload["status"] = "ok"
        elif isinstance(error, Exception):
            payload.update(status="error", error=scrub(str(error)), error_type=type(error).__name__)
        else:
            payload["status"] = "paused" if isinstance(self.run.stopped_by, RunPaused) else "cancelled"
        self.emit(self.kind + "_end", payload)

    def send(self, chunk_type: str, content: str = "", metadata: dict[str, Any] | None = None) -> None:
        """Put a chunk on the stream, if someone is listening."""
        if self.sink:
            speaker = self.speaker()
            self.sink(StreamChunk(content, speaker.name, chunk_type, metadata or {}, speaker.id))

    def speaker(self) -> Scope:
        """The agent, pattern or function that this scope streams for."""
        return next(
            (scope for scope in self.lineage() if scope.kind in ("agent", "pattern", "function")), self
        )


def current_scope() -> Scope | None:
    """The innermost scope, or `None` outside a run. A task that outlives a finished run is outside it."""
    scope = current.get()
    return None if scope is None or scope.run.completed else scope


def emit_event(event_type: str, payload: dict[str, Any]) -> None:
    """Put an event of your own on the buses of the current run."""
    scope = current_scope()
    if scope and scope.hooks.buses:
        next((shown for shown in scope.lineage() if shown.kind not in _UNSEEN), scope).emit(
            event_type, payload
        )


def emit_chunk(chunk_type: str, content: str = "", metadata: dict[str, Any] | None = None) -> None:
    """Put a chunk of your own on the stream of the current run."""
    if scope := current_scope():
        scope.send(chunk_type, content, metadata)
