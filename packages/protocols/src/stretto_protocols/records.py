"""What a journal stores, and the contract that a journal meets."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from time import time
from typing import Any, Literal, Protocol

from stretto_protocols.codec import loads
from stretto_protocols.errors import RunBusyError
from stretto_protocols.messages import Message
from stretto_protocols.usage import Usage

EntryStatus = Literal["done", "failed", "cancelled", "intent", "inherited", "reject", "void", "note"]
#: `interrupted` is never stored: a journal lists a running run so when its executor has died.
RunStatus = Literal["running", "interrupted", "waiting", "completed", "failed", "cancelled"]


@dataclass(slots=True)
class Entry:
    """One line of a run's record, which only ever grows. `seq` counts from 1 in commit order.

    | status | meaning | `value` |
    |---|---|---|
    | done, failed, cancelled | a step ended | its result, its error, nothing |
    | intent | a side effect, or a model call under a budget, is about to start | nothing |
    | inherited | a side effect of the run that this one was forked from | its result, if known |
    | reject | these answers were unusable, so a retry must not reuse them | their `seq`s |
    | void | these failures ended the run, so a resume tries them again | their `seq`s |
    | note | state of a hook, for when the step around it is replayed | the hook's data |

    In a durable run `input` and `value` are JSON text, or `None`.
    """

    seq: int
    status: EntryStatus
    address: str = ""
    kind: str = ""
    name: str = ""
    path: str = ""
    input: str | None = None
    value: Any = None
    usage: Usage | None = None
    started: float = 0.0
    ended: float = 0.0
    #: Whether a replay may pass over it, as with a step copied into a fork.
    optional: bool = False
    #: Whether it ran in a task that the user's code made.
    spawned: bool = False

    def value_seqs(self) -> list[int]:
        """The entries that a `reject` or `void` names."""
        seqs: list[int] = loads(self.value)
        return seqs


def ancestors(address: str) -> Iterator[str]:
    """The addresses of the scopes above one, nearest first."""
    while address := address.rpartition("/")[0]:
        yield address


@dataclass(frozen=True, slots=True)
class Question:
    """Something that a run waits to be told.

    `kind` is `approval`, `unknown_outcome` or `repeat` (with the `tool` and its `arguments`),
    `review`, or `input`, which takes any JSON value.
    """

    id: str
    kind: str
    prompt: str
    data: Any = None
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    path: str = ""
    address: str = field(default="", repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.__slots__}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Question:
        return cls(**data)


@dataclass(slots=True)
class RunRecord:
    """A run as a whole. `input`, `result`, `edit` and `labels` are plain JSON data."""

    id: str
    name: str = ""
    input: Any = None
    #: The definition's fingerprint: a digest for each named part.
    definition: dict[str, str] = field(default_factory=dict)
    thread: str | None = None
    user: str | None = None
    labels: dict[str, Any] = field(default_factory=dict)
    status: RunStatus = "running"
    pending: list[Question] = field(default_factory=list)
    output: str | None = None
    result: Any = None
    error: str | None = None
    usage: Usage | None = None
    #: The run that it was forked from. A fork reads its thread, but neither holds it nor adds to it.
    parent: str | None = None
    edit: dict[str, Any] | None = None
    #: How many messages the thread had when the run began. The journal sets it if it is `None`.
    history_length: int | None = None
    created: float = field(default_factory=time)
    updated: float = field(default_factory=time)


class ThreadBusyError(RunBusyError):
    """Another run is executing on the thread. Runs queue on this error; users do not see it."""


class Lease(Protocol):
    """The sole right to execute one run, with all that is stored of it."""

    record: RunRecord
    created: bool
    entries: Sequence[Entry]
    #: The first `record.history_length` messages of the thread.
    history: Sequence[Message]

    def write(
        self, entries: Sequence[Entry], record: RunRecord | None = None, turn: Sequence[Message] = ()
    ) -> asyncio.Future[None]:
        """Queue one atomic write: append `entries`, replace the run's `record`, add `turn` to its thread.

        Writes commit, and their futures finish, in the order of the calls, even if a future is
        cancelled. Once one fails with `JournalError`, or the lease is replaced, all later ones fail.
        """

    async def release(self) -> None:
        """Give up the run, after the queued writes."""


class RunJournal(Protocol):
    async def acquire(self, run_id: str, new: RunRecord | None, entries: Sequence[Entry] = ()) -> Lease:
        """Take the stored run; if there is none, store `new` with `entries`, or raise `UnknownRunError`.

        Raises `RunBusyError` if a live executor holds the run. Unless the run is completed or a fork,
        it also needs its thread: `ThreadBusyError` if another run executes there, and `RunBusyError`
        if another one waits there.
        """

    async def read(self, run_id: str) -> tuple[RunRecord, Sequence[Entry]]:
        """The stored run, without taking it, or `UnknownRunError`."""
