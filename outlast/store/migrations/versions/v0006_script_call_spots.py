"""Adds where a playbook made each call. A running older worker leaves that null."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("script_calls", Column("spot", Text))
    op.add_column("script_calls", Column("strand", Text))
