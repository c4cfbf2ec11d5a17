"""Events as lines of JSON in a file, and back."""

from __future__ import annotations

import json
import logging
import os
import threading
from collections.abc import Iterable, Iterator
from io import FileIO
from numbers import Real
from pathlib import Path
from time import perf_counter

from stretto_protocols import ConfigError, StrettoError, TraceEvent
from stretto_trace.exporters.base import QueuedExporter
from stretto_trace.outbox import FLUSH_SECONDS, MAX_QUEUE, Outbox
from stretto_trace.serialize import FORMAT, event_to_json

logger = logging.getLogger("stretto")

STALL_SECONDS = 0.25
_LINE_START = b'{"v":'
_REQUIRED = (("v", int), ("event_type", str), ("payload", dict), ("timestamp", Real))


class TraceFileError(StrettoError, ValueError):
    """A file is not a trace that this version can read."""

    code = "trace_file"


class JsonlExporter(QueuedExporter):
    """Appends each event to a file that only its owner can read. Several processes can share the file.

    A line is with the operating system when `export_event` returns, so a kill loses none. With
    `buffered`, for a pipe, and after a disk has stalled, lines go through a queue instead.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        include_content: bool = True,
        buffered: bool = False,
        max_queue: int = MAX_QUEUE,
    ) -> None:
        self.path, self.include_content = Path(path).expanduser().absolute(), include_content
        self._outbox = Outbox("JsonlExporter", self._write, max_queue, batch=1)
        self._lock = threading.Lock()
        self._file: FileIO | None = None
        self._torn = False
        # Even opening a pipe can block.
        self.buffered = buffered or self.path.is_fifo() or self.path.is_char_device()
        if not self.buffered or self.path.is_file() or not self.path.exists():
            try:
                self._file = self._open()
            except OSError as error:
                raise ConfigError(
                    f"A trace cannot be written to {path}: {error}. Choose another path."
                ) from None

    def export_event(self, event: TraceEvent) -> None:
        line = f"{event_to_json(event, self.include_content)}\n".encode()
        if self.buffered or self._outbox.closed:
            self._outbox.put(line)
            return
        began = perf_counter()
        try:
            self._write([line])
        except OSError as error:
            self._outbox.drop(1, str(error))
        if perf_counter() - began > STALL_SECONDS:
            self.buffered = True
            logger.warning("Writing to %s stalled, so its lines now go through a queue.", self.path)

    def shutdown(self, timeout: float = FLUSH_SECONDS) -> None:
        if self._outbox.close(timeout) and self._file:
            with self._lock:
                self._file.close()

    def _open(self) -> FileIO:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        file = FileIO(self.path, "a", opener=lambda path, flags: os.open(path, flags, 0o600))
        if os.fstat(file.fileno()).st_size and self.path.is_file():
            with self.path.open("rb") as existing:
                existing.seek(-1, os.SEEK_END)
                self._torn = existing.read(1) != b"\n"
        return file

    def _write(self, lines: list[bytes]) -> None:
        with self._lock:
            file = self._file = self._file or self._open()
            # One write for each line, so that those of other processes never land inside it.
            rest = b"\n" + lines[0] if self._torn else lines[0]
            while rest := rest[file.write(rest) :]:
                self._torn = True
            self._torn = False


def read_events(path: str | os.PathLike[str]) -> Iterator[TraceEvent]:
    """The events of a `JsonlExporter` file, one at a time. A line cut short is logged and skipped."""
    with open(os.path.expanduser(path), "rb") as file:
        yield from parse_events(file, str(path))


def parse_events(lines: Iterable[bytes], path: str) -> Iterator[TraceEvent]:
    """As `read_events`. Errors call the lines `path`."""
    for number, line in enumerate(lines, 1):
        if not (line := line.strip()):
            continue
        try:
            data = json.loads(line)
        except (ValueError, RecursionError):
            if not _LINE_START.startswith(line[: len(_LINE_START)]):
                raise TraceFileError(f"{path}, line {number} is not JSON. Is it a trace file?") from None
            logger.warning("%s, line %d was cut short, and is skipped.", path, number)
            continue
        yield _event(data, f"{path}, line {number}")


def _event(data: object, where: str) -> TraceEvent:
    if isinstance(data, dict) and data.get("v", FORMAT) != FORMAT:
        raise TraceFileError(
            f"{where} has format {data['v']!r}; this version reads {FORMAT}. Upgrade stretto-trace."
        )
    if not isinstance(data, dict) or not all(isinstance(data.get(key), kind) for key, kind in _REQUIRED):
        raise TraceFileError(f"{where} is not a trace event. Is it a file that JsonlExporter wrote?")
    return TraceEvent(**{key: data[key] for key in TraceEvent.__dataclass_fields__ if key in data})
