"""Adds what jobs share about the models' endpoints. No other table changes, so a running older worker is unharmed."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table("endpoints", Column("name", Text, primary_key=True), Column("data", Text))
