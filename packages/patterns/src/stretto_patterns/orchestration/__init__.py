"""Patterns that divide work."""

from stretto_patterns.orchestration.fan_out_fan_in import FanOutFanIn
from stretto_patterns.orchestration.hierarchical import Hierarchical, Team
from stretto_patterns.orchestration.orchestrator_workers import OrchestratorWorkers
from stretto_patterns.orchestration.pipeline import Pipeline
from stretto_patterns.orchestration.supervisor import Supervisor

__all__ = ["FanOutFanIn", "Hierarchical", "OrchestratorWorkers", "Pipeline", "Supervisor", "Team"]
