"""Alembic migrations, applied whenever the database is opened."""

from __future__ import annotations

from pathlib import Path

import sqlalchemy as sa

from stretto_protocols import ConfigError
from stretto_studio.storage import metadata

_FOLDER = Path(__file__).parent
#: Any number that no other program locks.
_MIGRATION_LOCK = 0x5374_7274_5374


def migrate(connection: sa.Connection) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        if not sa.inspect(connection).has_schema("stretto_studio"):
            connection.execute(sa.schema.CreateSchema("stretto_studio"))
    # Revisions are numbered, so the usual start needs no import of Alembic.
    newest = max(path.name.partition("_")[0] for path in _FOLDER.glob("versions/[0-9]*.py"))
    current = ""
    if sa.inspect(connection).has_table("alembic_version"):
        current = connection.scalar(sa.text("SELECT version_num FROM alembic_version")) or ""
    if current > newest:
        raise ConfigError(f"A newer Stretto made this database (format {current}). Upgrade to open it.")
    if not current:
        _create(connection, newest)
    elif current < newest:
        upgrade(connection)


def _create(connection: sa.Connection, revision: str) -> None:
    """The same as all migrations, without keeping Alembic in a server's memory."""
    metadata.create_all(connection)
    number = sa.Column("version_num", sa.String(32), primary_key=True)
    version = sa.Table("alembic_version", sa.MetaData(), number)
    version.create(connection, checkfirst=True)
    connection.execute(version.insert().values(version_num=revision))


def upgrade(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
