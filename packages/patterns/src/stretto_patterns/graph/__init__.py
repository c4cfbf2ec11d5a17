"""Graphs of nodes over a typed state."""

from stretto_patterns.graph.commands import END, START, Command, MessagesState, Overwrite, RejectedError, Send
from stretto_patterns.graph.graph import Graph
from stretto_patterns.graph.snapshots import Snapshot

__all__ = [
    "END",
    "START",
    "Command",
    "Graph",
    "MessagesState",
    "Overwrite",
    "RejectedError",
    "Send",
    "Snapshot",
]
