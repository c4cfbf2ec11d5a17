"""Server-Sent Events. Each stream reads what is stored at its reader's pace, so nothing queues for it."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing
from time import monotonic
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from pydantic import BaseModel

from stretto_protocols import ConfigError, digest, scrub
from stretto_studio.services.access import Caller
from stretto_studio.services.errors import NotFoundError
from stretto_studio.services.runs import views
from stretto_studio.services.runs.bell import ANY_RUN, Bell
from stretto_studio.services.runs.events import (
    ActiveEvent,
    EndEvent,
    ProjectEvent,
    StateEvent,
    StepEvent,
    TextEvent,
)
from stretto_studio.services.runs.index import Index
from stretto_studio.services.runs.live import Live
from stretto_studio.services.runs.models import Run, RunState
from stretto_studio.services.runs.reading import Reading
from stretto_studio.services.runs.signals import POLL_SECONDS, WATCH_SECONDS, Signals
from stretto_studio.storage.runs import ACTIVE, run_feed, runs

if TYPE_CHECKING:
    from stretto_studio.studio import Studio

#: How often the caller's access is checked. A comment then also keeps the connection open.
CHECK_SECONDS = 15.0
_IDLE_SECONDS = 1.0
#: How often a stream reads although no bell rang.
_REREAD_SECONDS = WATCH_SECONDS / 3
#: With more streams than this, each looks less often for what another process executes.
_EAGER_STREAMS = 40
#: What arrives within this time goes out together.
_PACE_SECONDS = 0.02
_PAGE = 500
_OPENING = "retry: 1000\n\n"
_NOTHING: dict[str, Any] = {"messages": {}, "active": [], "over": True}

#: Gives the caller with the access that they have now, if any.
Identify = Callable[[], Caller | None]


def _frame(event: BaseModel, id: str = "") -> str:
    return (f"id: {id}\n" if id else "") + f"data: {event.model_dump_json()}\n\n"


def _position(event_id: str) -> tuple[int, str]:
    if not (match := re.fullmatch(r"([0-9]{1,15})(?:\.(\w*))?", event_id)):
        raise ConfigError("Last-Event-ID is not an id that this stream gave.")
    return int(match[1]), match[2] or ""


class _Sent:
    """What one reader of a run has."""

    def __init__(self, seq: int, stamp: str) -> None:
        self.seq, self.stamp = seq, stamp
        self._texts: dict[tuple[str, str], str] = {}
        self._active: list[Any] = []

    @property
    def id(self) -> str:
        return f"{self.seq}.{self.stamp}"

    def state(self, run: RunState) -> str:
        stamp = digest(repr([run.status, run.cancelling, run.ended, [each.id for each in run.pending]]), 4)
        known, self.stamp = stamp == self.stamp, stamp
        return "" if known else _frame(StateEvent(run=run), self.id)

    def progress(self, progress: dict[str, Any]) -> Iterator[str]:
        before, self._texts = self._texts, {}
        for message, (agent, *said) in progress["messages"].items():
            for kind, raw in (("reasoning", said[1]), ("text", said[0])):
                self._texts[message, kind] = text = scrub(raw)
                if text != (known := before.get((message, kind), "")):
                    adds = bool(known) and text.startswith(known)
                    data = {"message": message, "agent": agent, "kind": kind, "replace": not adds}
                    data["text"] = text[len(known) :] if adds else text
                    yield _frame(TextEvent.model_validate(views.sendable(data)))
        if progress["active"] != self._active:
            self._active = progress["active"]
            yield _frame(ActiveEvent(active=views.sendable(self._active)))


class Streams:
    def __init__(self, studio: Studio, index: Index, reading: Reading, signals: Signals, bell: Bell) -> None:
        self._studio, self._index, self._reading = studio, index, reading
        self._signals, self._bell = signals, bell

    def of_run(
        self, caller: Caller, identify: Identify, run_id: str, after: str | None
    ) -> AsyncIterator[str]:
        project_id = self._index.row(caller, run_id).project_id
        frames = self._run_frames(caller, run_id, _Sent(*_position(after or "0")))
        return self._while_allowed(frames, identify, lambda now: now.role(project_id) is not None)

    async def settled(self, caller: Caller, run_id: str, seconds: float) -> Run:
        """The run, as soon as it has ended or waits for a person, or else after that time."""
        deadline = monotonic() + seconds
        with self._bell.listening(run_id) as listener:
            while True:
                listener.stored = False
                run = await asyncio.to_thread(self._reading.get, caller, run_id)
                busy = run.status in ("queued", "running")
                if not busy or monotonic() >= deadline or self._studio.stopping.is_set():
                    return run
                reread = min(monotonic() + _IDLE_SECONDS, deadline)
                while not listener.stored and monotonic() < reread:
                    await listener.wait(reread - monotonic())
                await asyncio.sleep(_PACE_SECONDS)

    def of_projects(
        self, caller: Caller, identify: Identify, project: str | None, after: str | None
    ) -> AsyncIterator[str]:
        visible = caller.sees(runs.c.project_id, project)
        with self._studio.database.read() as connection:
            latest = connection.execute(run_feed.select()).one().revision
        frames = self._project_frames(visible, min(_position(after)[0], latest) if after else latest)
        # With other projects, the client connects again and gets a stream of those.
        return self._while_allowed(
            frames, identify, lambda now: (now.admin, now.roles.keys()) == (caller.admin, caller.roles.keys())
        )

    async def _while_allowed(
        self, frames: AsyncGenerator[str, None], identify: Identify, allowed: Callable[[Caller], bool]
    ) -> AsyncIterator[str]:
        checked = monotonic()
        yield _OPENING
        async with aclosing(frames):
            async for text in frames:  # they come at least each second, if only empty
                if self._studio.stopping.is_set():
                    return
                if monotonic() - checked > CHECK_SECONDS:
                    if not ((now := await asyncio.to_thread(identify)) and allowed(now)):
                        return
                    checked, text = monotonic(), f":\n\n{text}"
                if text:
                    yield text

    async def _run_frames(self, caller: Caller, run_id: str, sent: _Sent) -> AsyncGenerator[str, None]:
        live: Live | None = None
        progress, read, asked, lingered = _NOTHING, 0.0, 0.0, False
        pause = _REREAD_SECONDS
        with self._bell.listening(run_id) as listener:
            while True:
                stored, here = "", self._signals.executing.get(run_id)
                live = here.live if here else live
                if listener.stored or monotonic() - read >= pause:
                    listener.stored, read = False, monotonic()
                    try:
                        run, stored, more = await asyncio.to_thread(self._stored, caller, run_id, sent)
                    except NotFoundError:
                        break
                    here = self._signals.executing.get(run_id)
                    live = here.live if here else live
                    if elsewhere := run.status in ("queued", "running") and not here:
                        may_move = run.status == "running" or self._studio.database.shared
                        if may_move and read - asked >= _REREAD_SECONDS:
                            await asyncio.to_thread(self._signals.watch, run_id)
                            asked = read
                    if asked and not here and (elsewhere or not progress["over"] or not live):
                        shared = await asyncio.to_thread(self._signals.progress, run_id)
                        live, progress = (None, shared) if shared else (live, progress)
                progress = live.snapshot() if live else progress
                if run.status != "running" and not here:
                    progress = {**progress, "active": []}
                text = "".join(sent.progress(progress)) + stored
                if more:
                    listener.stored = True
                elif run.status in ACTIVE or progress["over"] or lingered or live:
                    yield text + sent.state(run)
                    if run.status not in ACTIVE:
                        break
                    text = ""
                else:  # another machine is about to share the last of its text
                    lingered = True
                yield text
                if not more:
                    pause = _REREAD_SECONDS
                    if lingered or (elsewhere and run.status == "running"):
                        pause = min(POLL_SECONDS * max(self._bell.followed / _EAGER_STREAMS, 1), pause)
                    await asyncio.sleep(_PACE_SECONDS)
                    await listener.wait(min(pause, _IDLE_SECONDS))
        yield _frame(EndEvent())

    def _stored(self, caller: Caller, run_id: str, sent: _Sent) -> tuple[RunState, str, bool]:
        """The state is read first, so that no step of a run that has ended is missed."""
        run, frames = self._reading.state(caller, run_id), []
        page = self._reading.steps_after(run_id, sent.seq, _PAGE)
        for step in page.items:
            sent.seq = step.seq
            frames.append(_frame(StepEvent(step=step), sent.id))
        return run, "".join(frames), page.next is not None

    async def _project_frames(
        self, visible: sa.ColumnElement[bool], revision: int
    ) -> AsyncGenerator[str, None]:
        changed = runs.select().where(visible, runs.c.evaluation_id.is_(None))
        changed = (
            changed.where(runs.c.revision > sa.bindparam("after")).order_by(runs.c.revision).limit(_PAGE)
        )

        def read(after: int) -> list[sa.Row[Any]]:
            with self._studio.database.read() as connection:
                return list(connection.execute(changed, {"after": after}))

        with self._bell.listening(ANY_RUN) as listener:
            yield f"id: {revision}\n\n"  # so that a drop before the first event loses nothing
            while True:
                rows = await asyncio.to_thread(read, revision)
                revision = rows[-1].revision if rows else revision
                yield "".join(_frame(ProjectEvent(run=views.summary(row)), str(row.revision)) for row in rows)
                if len(rows) < _PAGE:
                    await asyncio.sleep(5 * _PACE_SECONDS)
                    await listener.wait(_IDLE_SECONDS)
