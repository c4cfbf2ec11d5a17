"""The studio's database: its connection, tables and migrations. Importing this registers every table."""

from stretto_studio.storage import accounts, jobs
from stretto_studio.storage.columns import metadata

__all__ = ["accounts", "jobs", "metadata"]
