"""Notices when a flow's own code does I/O or reads the date where no step records it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import FrameType
from typing import Any

from stretto_protocols import Step, current_scope
from stretto_trace.recording.playback import tool_of

_EFFECTS = {
    "open": "writes a file",
    "os.remove": "removes a file",
    "os.rename": "renames a file",
    "os.system": "starts a program",
    "subprocess.Popen": "starts a program",
    "socket.connect": "opens a connection",
    "socket.sendto": "sends a datagram",
    "http.client.send": "sends a request",
    "smtplib.send": "sends mail",
    "sqlite3.connect": "opens a database",
}
_WRITING = os.O_WRONLY | os.O_RDWR
# Timers such as perf_counter are left alone: they measure the run, and seldom steer it.
_CLOCKS = frozenset(
    {"time", "time_ns", "date.today", "datetime.today", "datetime.now", "datetime.utcnow"}
    | {"strftime", "localtime", "gmtime", "ctime"}
)

#: Sightings, each with the address of the function stage or node that it was in, if any.
Sightings = dict[tuple[str, str | None], None]

_io: ContextVar[Sightings | None] = ContextVar("stretto_drill", default=None)


@contextmanager
def watch_io(seen: Sightings) -> Iterator[None]:
    _install_audit_hook()
    token = _io.set(seen)
    try:
        yield
    finally:
        _io.reset(token)


@cache
def _install_audit_hook() -> None:
    """Python cannot remove it again, so it does nothing outside a drill."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if (
            event in _EFFECTS
            and (seen := _io.get()) is not None
            and (event != "open" or arguments[2] & _WRITING)
        ):
            _note(seen, sys._getframe(1), _EFFECTS[event])

    sys.addaudithook(audit)


@contextmanager
def watch_clocks(seen: Sightings, run_id: str) -> Iterator[None]:
    """A clock that ticks by the day or the second would not move in the time that a drill takes."""

    def profile(frame: FrameType, event: str, function: Any) -> None:
        if event != "c_call" or (name := function.__qualname__) not in _CLOCKS or not _is_users(frame):
            return
        if (scope := current_scope()) and scope.run.id == run_id:
            _note(seen, frame, f"calls {name}()")

    free = sys.getprofile() is None  # a profiler, or another drill, keeps its place
    if free:
        sys.setprofile(profile)
    try:
        yield
    finally:
        if free:
            sys.setprofile(None)


def _note(seen: Sightings, frame: FrameType | None, what: str) -> None:
    if (scope := current_scope()) is None:
        return
    steps = [each for each in scope.lineage() if isinstance(each, Step) and each.kind != "attempt"]
    if any(step.kind != "function" and (step.kind != "tool" or tool_of(step)) for step in steps):
        return
    place = None
    while frame is not None:
        module = frame.f_globals.get("__name__", "").partition(".")[0]
        if module in ("importlib", "logging") or frame.f_code.co_qualname == "Scope.emit":
            return  # imports, logs and traces may well be repeated
        if place is None and module.startswith("stretto_"):
            return  # our own parts see to their own writes
        if place is None and _is_users(frame):
            place = f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
        frame = frame.f_back
    if place:
        seen[f"{place} {what}", steps[0].address if steps else None] = None


def _is_users(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__", "").partition(".")[0]
    ours = module.startswith("stretto_") or module in sys.stdlib_module_names
    return not ours and "site-packages" not in frame.f_code.co_filename
