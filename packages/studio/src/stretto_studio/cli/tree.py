"""A run as a tree of patterns, agents and tools, built from its events and its stream."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from rich.console import Console, ConsoleOptions, RenderResult
from rich.spinner import Spinner
from rich.text import Text

from stretto_protocols import StreamChunk, TraceEvent
from stretto_studio.cli.terminal import one_line, printable, say

_SHOWN = ("pattern", "agent", "tool", "function")
_MARKS = {"ok": ("✓", "green"), "error": ("✗", "red"), "paused": ("‖", "yellow"), "cancelled": ("-", "dim")}
_WORDS = {"ok": "done", "error": "failed", "paused": "waiting", "cancelled": "stopped"}
_KEPT_CHARS = 2_000
_STREAMED_LINES = 6


@dataclass
class Node:
    kind: str
    name: str
    detail: str = ""
    status: str = "running"
    text: str = ""
    tokens: int = 0
    seconds: float = 0.0
    #: Whether its outcome came from the journal.
    replayed: bool = False
    children: dict[str, Node] = field(default_factory=dict)

    def facts(self) -> str:
        if self.status in ("paused", "cancelled", "error"):
            return _WORDS[self.status]
        if self.replayed and not self.tokens:
            return "from the journal"
        tokens = [f"{self.tokens:,} tokens"] if self.tokens else []
        return " · ".join(tokens + ([f"{self.seconds:.1f} s"] if self.seconds >= 0.05 else []))


class RunTree:
    """A trace bus and a Rich renderable. Content comes only from the stream, which guardrails filter."""

    def __init__(self, log: bool = False) -> None:
        #: Whether to print a line as each agent and tool ends, for where nothing can be redrawn.
        self.log = log
        self.root = Node("run", "")
        self._nodes: dict[str | None, Node] = {}
        self._spinner = Spinner("dots", style="cyan")

    def emit(self, event: TraceEvent) -> None:
        kind, _, edge = event.event_type.rpartition("_")
        payload, parent = event.payload, self._nodes.get(event.parent_id, self.root)
        if kind in _SHOWN and edge == "start":
            name = payload.get("tool") or payload.get("name") or event.agent_name
            node = Node(kind, name, payload.get("pattern_type", ""))
            key = payload.get("call_id") or event.step_id or ""
            parent.children[key] = self._nodes[event.step_id] = node
        elif kind in _SHOWN and edge == "end" and event.step_id in self._nodes:
            node = self._nodes[event.step_id]
            node.status = "error" if payload.get("is_error") else payload["status"]
            node.seconds = payload["duration_seconds"]
            if self.log and kind != "pattern":
                facts = f" ({node.facts()})" if node.status == "ok" and node.facts() else ""
                say(f"{kind} {one_line(node.name, 80)}: {_WORDS[node.status]}{facts}")
        elif kind == "model" and edge == "start":
            self._nodes[event.step_id] = parent
        elif kind == "model" and payload.get("usage"):
            parent.tokens += payload["usage"].total_tokens

    def hear(self, chunk: StreamChunk) -> None:
        node, kind = self._nodes.get(chunk.step_id), chunk.chunk_type
        if node is None:
            return
        if kind in ("text", "reasoning"):
            node.text = (node.text + chunk.content)[-_KEPT_CHARS:]
            node.replayed = node.replayed or bool(chunk.metadata.get("replayed"))
        elif kind == "stage_complete":
            node.text = chunk.content[:_KEPT_CHARS]
        elif kind == "restart":
            node.text = ""
        elif kind in ("tool_call", "tool_result"):
            status = "error" if chunk.metadata.get("is_error") else "ok"
            earlier = Node("tool", chunk.metadata["tool"], status=status, replayed=True)
            tool = node.children.setdefault(chunk.metadata["call_id"], earlier)
            if kind == "tool_call":
                tool.detail, node.text = chunk.content[:_KEPT_CHARS], ""
            else:
                tool.text = chunk.content[:_KEPT_CHARS]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """As much as fits on the screen: finished rows go first."""
        rows = list(self.rows(console))
        room = max(console.height - 3, 3)
        if len(rows) > room:
            finished = [index for index, (node, _) in enumerate(rows) if node.status != "running"]
            dropped = set(finished[: len(rows) - room])
            yield Text(f"… {len(rows) - room} more", "dim")
            rows = [row for index, row in enumerate(rows) if index not in dropped][-room:]
        yield from (line for _, line in rows)

    def rows(self, console: Console) -> Iterator[tuple[Node, Text]]:
        for node in list(self.root.children.values()):
            for owner, line in self._rows(console, node, "", ""):
                line.truncate(console.width, overflow="ellipsis")
                yield owner, line

    def _rows(self, console: Console, node: Node, branch: str, indent: str) -> Iterator[tuple[Node, Text]]:
        running = node.status == "running"
        mark = self._spinner.render(console.get_time()) if running else _MARKS[node.status]
        assert isinstance(mark, Text | tuple)
        line = Text.assemble((branch, "dim"), mark, " ", (one_line(node.name, 60), "bold"))
        if node.detail:
            line.append(" " + one_line(node.detail, 60), "cyan" if node.kind == "tool" else "dim")
        if node.facts() and not running:
            line.append(f" ({node.facts()})", "dim")
        if node.text and not running:
            line.append("  " + one_line(node.text, console.width))
        yield node, line
        children = list(node.children.values())
        for number, child in enumerate(children, 1):
            own, below = ("└─ ", "   ") if number == len(children) else ("├─ ", "│  ")
            yield from self._rows(console, child, indent + own, indent + below)
        if node.text and running:
            text = Text(" ".join(printable(node.text).split()))
            for part in text.wrap(console, max(console.width - len(indent) - 2, 10))[-_STREAMED_LINES:]:
                yield node, Text.assemble((indent + "  ", "dim"), part)
