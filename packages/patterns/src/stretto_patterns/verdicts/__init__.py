"""Routes, votes, scores and plans: decisions that a pattern reads from a model's answer."""

from stretto_patterns.verdicts.choice import Choice
from stretto_patterns.verdicts.reader import Verdict, read_verdict

__all__ = ["Choice", "Verdict", "read_verdict"]
