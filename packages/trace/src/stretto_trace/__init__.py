"""The journal, the event bus, cost tracking, record and replay, and exporters."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stretto_protocols import TraceEvent

if TYPE_CHECKING:
    from stretto_trace.bus import TraceEventBus, TraceExporter
    from stretto_trace.cost import CostEntry, CostTracker
    from stretto_trace.journal import Journal, StepRecord

# Imported on first use, so that a program pays only for what it names.
_LAZY = {
    "CostEntry": "cost",
    "CostTracker": "cost",
    "Journal": "journal",
    "StepRecord": "journal",
    "TraceEventBus": "bus",
    "TraceExporter": "bus",
}

__all__ = [
    "CostEntry",
    "CostTracker",
    "Journal",
    "StepRecord",
    "TraceEvent",
    "TraceEventBus",
    "TraceExporter",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
    return value
