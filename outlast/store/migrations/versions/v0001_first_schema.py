"""The first schema."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text, UniqueConstraint, text

revision = "0001"
down_revision = None


def _sequence() -> Column[int]:
    return Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def upgrade() -> None:
    op.create_table(
        "sessions",
        Column("id", Text, primary_key=True),
        Column("root_id", Text, nullable=False, index=True),
        Column("active", Boolean, nullable=False, index=True),
        Column("host", Text, nullable=False),
        Column("wake_at", BigInteger, index=True),
        Column("data", Text, nullable=False),
    )
    op.create_table(
        "messages",
        _sequence(),
        Column("id", Text, nullable=False, unique=True),
        Column("session_id", Text, nullable=False),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_index("ix_messages_session", "messages", ["session_id", "seq"])
    op.create_table(
        "parts",
        _sequence(),
        Column("id", Text, nullable=False, unique=True),
        Column("message_id", Text, nullable=False, index=True),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_table(
        "inbox",
        _sequence(),
        Column("session_id", Text, nullable=False),
        Column("key", Text, nullable=False),
        Column("waiting", Boolean, nullable=False),
        Column("data", LargeBinary),
        UniqueConstraint("session_id", "key"),
    )
    op.create_index("ix_inbox_waiting", "inbox", ["session_id", "waiting"])
    op.create_table(
        "ledger",
        _sequence(),
        Column("key", Text, nullable=False, unique=True),
        Column("open_in", Text, index=True),
        Column("session_id", Text, nullable=False),
        Column("kind", Text, nullable=False),
        Column("request_hash", Text, nullable=False),
        Column("state", Text, nullable=False),
        Column("token", Integer, nullable=False),
        Column("claimed_as_of", BigInteger, nullable=False),
        Column("note", LargeBinary),
    )
    op.create_table(
        "requests",
        _sequence(),
        Column("id", Text, nullable=False, unique=True),
        Column("root_id", Text, nullable=False),
        Column("effect_key", Text, nullable=False, index=True),
        Column("pending", Boolean, nullable=False, index=True),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_table(
        "footprints",
        _sequence(),
        Column("key", Text, nullable=False, unique=True),
        Column("root_id", Text, nullable=False, index=True),
        Column("workspace", Text, nullable=False),
        Column("data", LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "grants",
        _sequence(),
        Column("project", Text, nullable=False, index=True),
        Column("permission", Text, nullable=False),
        Column("pattern", Text, nullable=False),
    )
    op.create_table(
        "events",
        _sequence(),
        Column("root_id", Text, nullable=False),
        Column("type", Text, nullable=False),
        Column("ref", Text, nullable=False),
        Column("text", Text),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_events_root", "events", ["root_id", "seq"])
    is_delta = text("text IS NOT NULL")
    op.create_index("ix_events_deltas", "events", ["ref"], sqlite_where=is_delta, postgresql_where=is_delta)
    op.create_table(
        "notifications",
        _sequence(),
        Column("due", BigInteger, nullable=False),
        Column("data", LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "blobs",
        Column("hash", Text, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_table(
        "hosts",
        Column("name", Text, primary_key=True),
        Column("capacity", Integer, nullable=False),
        Column("version", Text, nullable=False),
        Column("seen", BigInteger, nullable=False),
        Column("open", Boolean, nullable=False),
    )
    op.create_table(
        "carried",
        Column("root_id", Text, primary_key=True),
        Column("path", Text, primary_key=True),
        Column("version", Text, nullable=False),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "tokens",
        Column("hash", Text, primary_key=True),
        Column("tenant", Text, nullable=False),
    )
    op.create_table(
        "account",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("spent", Double, nullable=False),
        Column("spending_limit", Double),
    )
    op.execute("INSERT INTO account (id, spent) VALUES (1, 0)")
