"""What the stores share, so that each has one set of SQL for SQLite and PostgreSQL."""
