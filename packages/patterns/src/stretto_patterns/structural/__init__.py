"""Patterns that fix who hears whom."""

from stretto_patterns.structural.blackboard import (
    Blackboard,
    BlackboardAgent,
    BlackboardEntry,
    BlackboardState,
)
from stretto_patterns.structural.layered import Layer, Layered
from stretto_patterns.structural.role_based import RoleBased
from stretto_patterns.structural.topology import Topology, TopologyType

__all__ = [
    "Blackboard",
    "BlackboardAgent",
    "BlackboardEntry",
    "BlackboardState",
    "Layer",
    "Layered",
    "RoleBased",
    "Topology",
    "TopologyType",
]
