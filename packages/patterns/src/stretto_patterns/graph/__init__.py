"""Graphs of nodes over a typed state."""

from stretto_patterns.graph.commands import END, START, Command, MessagesState, Overwrite, Send
from stretto_patterns.graph.graph import Graph
from stretto_patterns.graph.interrupts import NodeRejectedError
from stretto_patterns.graph.snapshots import Snapshot

__all__ = [
    "END",
    "START",
    "Command",
    "Graph",
    "MessagesState",
    "NodeRejectedError",
    "Overwrite",
    "Send",
    "Snapshot",
]
