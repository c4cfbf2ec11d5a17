"""Agents that a model designs, and a planner that puts them to work."""

from stretto_patterns.factory.agents import AgentFactory
from stretto_patterns.factory.cache import PlanCache
from stretto_patterns.factory.meta import MetaOrchestrator
from stretto_patterns.factory.registry import ToolRegistry
from stretto_patterns.factory.specs import AgentSpec, Subtask, TeamPlan

__all__ = [
    "AgentFactory",
    "AgentSpec",
    "MetaOrchestrator",
    "PlanCache",
    "Subtask",
    "TeamPlan",
    "ToolRegistry",
]
