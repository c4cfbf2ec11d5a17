"""Patterns that escalate, converge, act or ask a person."""

from stretto_patterns.advanced.human_in_the_loop import HumanDecision, HumanInTheLoop, RejectedError
from stretto_patterns.advanced.react import ReAct
from stretto_patterns.advanced.swarm import Swarm
from stretto_patterns.advanced.talker_reasoner import TalkerReasoner

__all__ = ["HumanDecision", "HumanInTheLoop", "ReAct", "RejectedError", "Swarm", "TalkerReasoner"]
