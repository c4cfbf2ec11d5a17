"""The studio's database: its connection, tables and migrations. Importing this registers every table."""

from stretto_studio.storage import accounts, definitions, jobs, measuring, runs
from stretto_studio.storage.columns import metadata

__all__ = ["accounts", "definitions", "jobs", "measuring", "metadata", "runs"]
