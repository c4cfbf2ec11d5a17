"""What a run tells its observers: trace events, and the chunks of a stream."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class TraceEvent:
    """One fact about a run. A `KIND_start` and its `KIND_end` share a `step_id`."""

    event_type: str
    agent_name: str = ""
    pattern_type: str = ""
    payload: dict[str, Any] = field(default_factory=dict)
    timestamp: float = field(default_factory=time.time)
    run_id: str | None = None
    step_id: str | None = None
    parent_id: str | None = None


@dataclass(slots=True)
class StreamChunk:
    """One piece of a streamed run.

    `chunk_type` is `text`, `reasoning`, `tool_call`, `tool_result`, `stage_complete`,
    `round_complete`, `restart` (discard what this `step_id` sent since its last tool result) or
    `final`, which alone has the `result`. `step_id` tells apart agents that speak at once.
    """

    content: str
    agent_name: str = ""
    chunk_type: str = "text"
    metadata: dict[str, Any] = field(default_factory=dict)
    step_id: str = ""
    result: Any = None

    def __str__(self) -> str:
        return self.content
