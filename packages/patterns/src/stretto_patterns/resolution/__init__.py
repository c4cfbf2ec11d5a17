"""Patterns that improve an answer, or settle on one."""

from stretto_patterns.resolution.cross_reflection import CrossReflection
from stretto_patterns.resolution.debate import Debate
from stretto_patterns.resolution.evaluator_optimizer import EvaluatorOptimizer
from stretto_patterns.resolution.self_reflection import SelfReflection
from stretto_patterns.resolution.voting import Voting, VotingStrategy

__all__ = ["CrossReflection", "Debate", "EvaluatorOptimizer", "SelfReflection", "Voting", "VotingStrategy"]
