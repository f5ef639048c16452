"""Brings a database up to the schema that this code expects."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from outlast.base.errors import OutlastError
from outlast.store.dialects import Dialect
from outlast.store.errors import BrokenRecord
from outlast.store.schema import REVISION


def migrate(dialect: Dialect, to: str = REVISION) -> None:
    with dialect.reading() as connection:
        if _revision(connection) == to:
            return
    # Alembic takes longer to import than most commands take to run.
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    with dialect.migrating() as connection:
        if (found := _revision(connection)) > REVISION:
            raise OutlastError(
                f"The store has schema {found}, and this outlast knows only up to {REVISION}. Upgrade outlast."
            )
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        try:
            command.upgrade(config, to)
        except CommandError:
            raise BrokenRecord(f"its schema, {found!r}, is none that outlast ever had") from None


def _revision(connection: Connection) -> str:
    if not inspect(connection).has_table("alembic_version"):
        return ""
    return connection.scalar(text("SELECT version_num FROM alembic_version")) or ""
