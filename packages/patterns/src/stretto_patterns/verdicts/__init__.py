"""Routes, approvals, scores, votes and plans: decisions that a pattern reads from a model's answer."""

from stretto_patterns.verdicts.approval import Approval, Review
from stretto_patterns.verdicts.choice import Choice
from stretto_patterns.verdicts.entries import Entries
from stretto_patterns.verdicts.plan import Assignment, Plan
from stretto_patterns.verdicts.reader import Verdict, read_verdict
from stretto_patterns.verdicts.score import Rating, Score
from stretto_patterns.verdicts.vote import Vote

__all__ = [
    "Approval",
    "Assignment",
    "Choice",
    "Entries",
    "Plan",
    "Rating",
    "Review",
    "Score",
    "Verdict",
    "Vote",
    "read_verdict",
]
