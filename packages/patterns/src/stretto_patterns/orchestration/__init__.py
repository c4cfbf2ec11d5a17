"""Patterns that divide work."""

from stretto_patterns.orchestration.fan_out_fan_in import FanOutFanIn
from stretto_patterns.orchestration.pipeline import Pipeline
from stretto_patterns.orchestration.supervisor import Supervisor

__all__ = ["FanOutFanIn", "Pipeline", "Supervisor"]
