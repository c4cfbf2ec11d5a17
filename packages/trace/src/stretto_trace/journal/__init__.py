"""The journal: runs, their steps and their threads, in one SQLite file."""

from stretto_trace.journal.journal import Journal
from stretto_trace.journal.views import StepRecord

__all__ = ["Journal", "StepRecord"]
