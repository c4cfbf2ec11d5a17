"""The journal, the event bus, cost tracking, record and replay, and exporters."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stretto_protocols import TraceEvent
    from stretto_trace.bus import TraceEventBus
    from stretto_trace.cost import CostEntry, CostTracker
    from stretto_trace.drills import DrillProblem, DrillReport, drill
    from stretto_trace.exporters.base import BackgroundExporter, TraceExporter
    from stretto_trace.exporters.console import ConsoleExporter
    from stretto_trace.exporters.jsonl import JsonlExporter, TraceFileError, read_events
    from stretto_trace.exporters.langfuse import LangfuseExporter
    from stretto_trace.exporters.otel import OTelExporter
    from stretto_trace.journal import BaseJournal, Journal, PostgresJournal, RunChange, StepRecord
    from stretto_trace.recording import RecordEntry, Recorder, Recording, RecordingError
    from stretto_trace.serialize import event_to_dict
    from stretto_trace.spans.attributes import StrettoAttributes
    from stretto_trace.spans.decorators import traced_agent, traced_pattern
    from stretto_trace.spans.emitter import PatternSpanEmitter
    from stretto_trace.sse import SSEStream

# Every pytest run imports this package for its plugin, so even stretto_protocols waits for first use.
_LAZY = {
    "BackgroundExporter": "exporters.base",
    "BaseJournal": "journal",
    "ConsoleExporter": "exporters.console",
    "CostEntry": "cost",
    "CostTracker": "cost",
    "DrillProblem": "drills",
    "DrillReport": "drills",
    "Journal": "journal",
    "JsonlExporter": "exporters.jsonl",
    "LangfuseExporter": "exporters.langfuse",
    "OTelExporter": "exporters.otel",
    "PatternSpanEmitter": "spans.emitter",
    "PostgresJournal": "journal",
    "RecordEntry": "recording",
    "Recorder": "recording",
    "Recording": "recording",
    "RecordingError": "recording",
    "RunChange": "journal",
    "SSEStream": "sse",
    "StepRecord": "journal",
    "StrettoAttributes": "spans.attributes",
    "TraceEvent": "bus",
    "TraceEventBus": "bus",
    "TraceExporter": "exporters.base",
    "TraceFileError": "exporters.jsonl",
    "drill": "drills",
    "event_to_dict": "serialize",
    "read_events": "exporters.jsonl",
    "traced_agent": "spans.decorators",
    "traced_pattern": "spans.decorators",
}

__all__ = [
    "BackgroundExporter",
    "BaseJournal",
    "ConsoleExporter",
    "CostEntry",
    "CostTracker",
    "DrillProblem",
    "DrillReport",
    "Journal",
    "JsonlExporter",
    "LangfuseExporter",
    "OTelExporter",
    "PatternSpanEmitter",
    "PostgresJournal",
    "RecordEntry",
    "Recorder",
    "Recording",
    "RecordingError",
    "RunChange",
    "SSEStream",
    "StepRecord",
    "StrettoAttributes",
    "TraceEvent",
    "TraceEventBus",
    "TraceExporter",
    "TraceFileError",
    "drill",
    "event_to_dict",
    "read_events",
    "traced_agent",
    "traced_pattern",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
    return value
