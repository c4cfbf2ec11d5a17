"""The journal: runs, their steps and their threads, in an SQLite file or in PostgreSQL."""

from stretto_trace.journal.base import BaseJournal
from stretto_trace.journal.postgres.journal import PostgresJournal
from stretto_trace.journal.sqlite.journal import Journal
from stretto_trace.journal.views import RunChange, StepRecord

__all__ = ["BaseJournal", "Journal", "PostgresJournal", "RunChange", "StepRecord"]
