"""The tables. A record is stored as JSON, mostly in `data`; other columns exist to be searched by.

A change here needs a migration in `migrations/versions`, and `REVISION` must name the last one.
"""

import zlib
from contextlib import suppress

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

from outlast.store.errors import BrokenRecord

REVISION = "0006"

_COMPRESS_OVER = 512
_PLAIN, _DEFLATED = b"t", b"z"


class Packed(TypeDecorator[str]):
    """Text, compressed when large. The first byte tells which."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        if value is None:
            return None
        data = value.encode()
        return _DEFLATED + zlib.compress(data) if len(data) > _COMPRESS_OVER else _PLAIN + data

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        return None if value is None else unpack(value)


def unpack(value: bytes) -> str:
    with suppress(zlib.error, UnicodeDecodeError):
        if isinstance(value, bytes) and value[:1] in (_PLAIN, _DEFLATED):
            return (zlib.decompress(value[1:]) if value[:1] == _DEFLATED else value[1:]).decode()
    raise BrokenRecord("a record cannot be unpacked")


def _sequence() -> Column[int]:
    return Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


metadata = MetaData()

sessions = Table(
    "sessions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("root_id", Text, nullable=False, index=True),
    Column("active", Boolean, nullable=False, index=True),
    Column("host", Text, nullable=False),
    Column("wake_at", BigInteger, index=True),
    Column("parent_id", Text, index=True),
    Column("state", Text, nullable=False),
    Column("hindered", Boolean, nullable=False),
    Column("directory", Text, nullable=False, index=True),
    Column("created", BigInteger, nullable=False, index=True),
    Column("updated", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),
    # A session's parts, each as JSON, so that a change writes only its own.
    *(Column(part, Text, nullable=False) for part in ("identity", "terms", "standing", "notes", "accounts")),
    Index("ix_sessions_hindered", "root_id", "hindered"),
)

messages = Table(
    "messages",
    metadata,
    _sequence(),
    Column("id", Text, nullable=False, unique=True),
    Column("session_id", Text, nullable=False),
    Column("data", Packed, nullable=False),
    Index("ix_messages_session", "session_id", "seq"),
)

parts = Table(
    "parts",
    metadata,
    _sequence(),
    Column("id", Text, nullable=False, unique=True),
    Column("message_id", Text, nullable=False, index=True),
    Column("data", Packed, nullable=False),
)

inbox = Table(
    "inbox",
    metadata,
    _sequence(),
    Column("session_id", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("waiting", Boolean, nullable=False),
    Column("data", Packed),
    UniqueConstraint("session_id", "key"),
    Index("ix_inbox_waiting", "session_id", "waiting"),
)

ledger = Table(
    "ledger",
    metadata,
    _sequence(),
    Column("key", Text, nullable=False, unique=True),
    # The session's id until the effect is done: the index holds only what is unfinished.
    Column("open_in", Text, index=True),
    Column("session_id", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("token", Integer, nullable=False),
    Column("claimed_as_of", BigInteger, nullable=False),
    Column("note", Packed),
    Column("awaits", Text),
)

requests = Table(
    "requests",
    metadata,
    _sequence(),
    Column("id", Text, nullable=False, unique=True),
    Column("root_id", Text, nullable=False),
    Column("effect_key", Text, nullable=False, index=True),
    Column("pending", Boolean, nullable=False, index=True),
    Column("data", Packed, nullable=False),
)

footprints = Table(
    "footprints",
    metadata,
    _sequence(),
    Column("key", Text, nullable=False, unique=True),
    Column("root_id", Text, nullable=False, index=True),
    Column("workspace", Text, nullable=False),
    Column("data", Packed, nullable=False),
    sqlite_autoincrement=True,
)

grants = Table(
    "grants",
    metadata,
    _sequence(),
    Column("project", Text, nullable=False, index=True),
    Column("permission", Text, nullable=False),
    Column("pattern", Text, nullable=False),
)

events = Table(
    "events",
    metadata,
    _sequence(),
    Column("root_id", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("ref", Text, nullable=False),
    Column("text", Text),
    Index("ix_events_root", "root_id", "seq"),
    # Deltas are deleted, and a number that a client has seen must never be given out again.
    sqlite_autoincrement=True,
)
# The migration gives PostgreSQL the same condition. Naming it here would load that dialect in every command.
Index("ix_events_deltas", events.c.ref, sqlite_where=events.c.text.is_not(None))

notifications = Table(
    "notifications",
    metadata,
    _sequence(),
    Column("due", BigInteger, nullable=False),
    Column("data", Packed, nullable=False),
    sqlite_autoincrement=True,
)

blobs = Table(
    "blobs",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("data", Packed, nullable=False),
)

hosts = Table(
    "hosts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("capacity", Integer, nullable=False),
    Column("version", Text, nullable=False),
    Column("seen", BigInteger, nullable=False),
    Column("open", Boolean, nullable=False),
)

carried = Table(
    "carried",
    metadata,
    Column("root_id", Text, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("version", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
)

# What a tenant has spent is the sum of all rows. The first has its limit.
account = Table(
    "account",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("spent", Double, nullable=False),
    Column("spending_limit", Double),
)

endpoints = Table(
    "endpoints",
    metadata,
    Column("name", Text, primary_key=True),
    Column("data", Text),
)

script_calls = Table(
    "script_calls",
    metadata,
    Column("session_id", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("run", Text, nullable=False),
    Column("part_id", Text),
    Column("turn", BigInteger),
    Column("reading", Text),
    Column("spot", Text),
    Column("strand", Text),
)

schedules = Table(
    "schedules",
    metadata,
    Column("id", Text, primary_key=True),
    # Null once it has been removed, until a worker has cleared up after it.
    Column("name", Text, unique=True),
    Column("host", Text, nullable=False),
    Column("due", BigInteger, index=True),
    # Temporal has yet to hear of a change.
    Column("stale", Boolean, nullable=False, index=True),
    Column("secrets_id", Text),
    Column("data", Packed, nullable=False),
    Column("plan", Packed, nullable=False),
)

schedule_runs = Table(
    "schedule_runs",
    metadata,
    _sequence(),
    Column("schedule_id", Text, nullable=False, index=True),
    Column("session_id", Text),
    # The run needs a look when its session's state is not this. Null if it needs no more.
    Column("watched", Text, index=True),
    Column("data", Packed, nullable=False),
    sqlite_autoincrement=True,
)
