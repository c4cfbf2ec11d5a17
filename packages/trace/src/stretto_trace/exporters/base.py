"""What exporters share."""

from __future__ import annotations

from typing import Any, Protocol, Self, runtime_checkable

from stretto_protocols import TraceEvent
from stretto_trace.outbox import FLUSH_SECONDS, MAX_QUEUE, Outbox


@runtime_checkable
class TraceExporter(Protocol):
    """Takes events somewhere. A bus calls it from a thread of its own, so it may be slow."""

    def export_event(self, event: TraceEvent, /) -> None: ...


class QueuedExporter:
    """An exporter that never makes a run wait. What it still holds is sent when the process exits."""

    _outbox: Outbox[Any]

    def export_event(self, event: TraceEvent) -> None:
        self._outbox.put(event)

    @property
    def dropped(self) -> int:
        """How much was lost to a full queue or a failing destination."""
        return self._outbox.dropped

    def flush(self, timeout: float = FLUSH_SECONDS) -> bool:
        """Wait until what is queued is sent or dropped. False if that takes longer than `timeout`."""
        return self._outbox.flush(timeout)

    def shutdown(self, timeout: float = FLUSH_SECONDS) -> None:
        """Flush, and take no more events."""
        self._outbox.close(timeout)

    def close(self) -> None:
        self.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()


class BackgroundExporter(QueuedExporter):
    """Puts any exporter behind a queue. A bus does this for you; do it yourself to set `max_queue`."""

    def __init__(self, exporter: TraceExporter, *, max_queue: int = MAX_QUEUE) -> None:
        self.exporter = exporter
        self._outbox = Outbox(type(exporter).__name__, self._send, max_queue, batch=1)

    def _send(self, events: list[TraceEvent]) -> None:
        self.exporter.export_event(events[0])

    def flush(self, timeout: float = FLUSH_SECONDS) -> bool:
        flushed = super().flush(timeout)
        if flushed and hasattr(self.exporter, "flush"):
            self.exporter.flush()
        return flushed

    def shutdown(self, timeout: float = FLUSH_SECONDS) -> None:
        if not self._outbox.closed and self._outbox.close(timeout) and hasattr(self.exporter, "shutdown"):
            self.exporter.shutdown()
