"""The drill: crash a flow at every commit, resume it, and see whether anything changed."""

from stretto_trace.drills.drill import drill
from stretto_trace.drills.report import DrillProblem, DrillReport

__all__ = ["DrillProblem", "DrillReport", "drill"]
