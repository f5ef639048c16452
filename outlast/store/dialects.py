"""The little that differs between SQLite and PostgreSQL.

On both, the writers of one session tree take turns, and a reader sees one moment.
"""

import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, Insert, Table, create_engine, event, insert, inspect, make_url, text
from sqlalchemy.exc import ArgumentError
from sqlalchemy.schema import CreateSchema

from outlast.base.errors import ConfigError

READERS = 4
_LOCK_WAIT_SECONDS = 30


class Dialect(ABC):
    engine: Engine
    tenant: str = ""
    file: Path | None = None
    writers: int
    """How many transactions may write at once."""
    largest_group: int | None
    """How many of those that are queued may share one commit."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def writing(self, session_id: str) -> AbstractContextManager[Connection]:
        """A transaction that is alone in changing this session's tree."""

    @abstractmethod
    def migrating(self) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def lock_event_log(self, connection: Connection) -> None:
        """Until the transaction ends. Listeners hear of it then."""

    @abstractmethod
    def insert_if_absent(self, table: Table) -> Insert: ...


class SQLite(Dialect):
    writers, largest_group = 1, None

    def __init__(self, url: URL) -> None:
        self.file = Path(url.database or "")
        options = {"timeout": _LOCK_WAIT_SECONDS, "isolation_level": None}
        # The connection that was used last is the one whose page cache is still valid.
        self.engine = create_engine(url, connect_args=options, max_overflow=-1, pool_use_lifo=True)
        event.listen(self.engine, "connect", self._configure)

    @staticmethod
    def _configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.execute("PRAGMA synchronous = FULL")

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self, session_id: str) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        with FileLock(f"{self.engine.url.database}.lock"), self.engine.begin() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def lock_event_log(self, connection: Connection) -> None:
        """There is only one writer."""

    def insert_if_absent(self, table: Table) -> Insert:
        return insert(table).prefix_with("OR IGNORE")


class PostgreSQL(Dialect):
    # The server itself syncs once for the commits that arrive together.
    writers, largest_group = 8, 1

    _TREES, _EVENT_LOG, _SCHEMA = 0x6F757401, 0x6F757402, 0x6F757403
    _LOCK = text("SELECT pg_advisory_xact_lock(:space, 0)")
    _LOCK_TREE = text(
        "SELECT pg_advisory_xact_lock(:space, hashtext(coalesce((SELECT root_id FROM sessions WHERE id = :id), :id)))"
    )

    _LOCK_AND_NOTIFY = text("SELECT pg_advisory_xact_lock(:space, hashtext(:channel)), pg_notify(:channel, '')")

    def __init__(self, url: URL, tenant: str) -> None:
        self.tenant, self.channel = tenant, f"outlast_{tenant}"
        self.address = url.set(drivername="postgresql").render_as_string(hide_password=False)
        self._schema = f"tenant_{tenant}" if tenant else ""
        # The server ends the transaction of a process that has stalled, so that its locks do not stall the rest.
        options = f"{url.query.get('options', '')} -c idle_in_transaction_session_timeout={_LOCK_WAIT_SECONDS}s"
        options += f" -c search_path={self._schema}" if tenant else ""
        self.engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            pool_size=READERS + self.writers,
            pool_pre_ping=True,
            connect_args={"options": options, "connect_timeout": 10},
        )
        self._snapshots = self.engine.execution_options(isolation_level="REPEATABLE READ")

    def reading(self) -> AbstractContextManager[Connection]:
        return self._snapshots.begin()

    @contextmanager
    def writing(self, session_id: str) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            connection.execute(self._LOCK_TREE, {"space": self._TREES, "id": session_id})
            yield connection

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            connection.execute(self._LOCK, {"space": self._SCHEMA})
            if self._schema and not inspect(connection).has_schema(self._schema):
                connection.execute(CreateSchema(self._schema))
            yield connection

    def lock_event_log(self, connection: Connection) -> None:
        connection.execute(self._LOCK_AND_NOTIFY, {"space": self._EVENT_LOG, "channel": self.channel})

    def insert_if_absent(self, table: Table) -> Insert:
        from sqlalchemy.dialects import postgresql  # Slow to import, and most homes never need it.

        return postgresql.insert(table).on_conflict_do_nothing()


def sqlite_file(address: str) -> Path | None:
    """The rest of the address is a path, whatever characters it holds."""
    return Path(address.removeprefix("sqlite:///")) if address.startswith("sqlite:///") else None


def dialect_for(address: str, tenant: str = "") -> Dialect:
    if tenant and not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", tenant):
        raise ConfigError(
            "A tenant's name has up to 40 small letters, digits and underscores, and begins with a letter."
        )
    if tenant and address.startswith("sqlite"):
        raise ConfigError("Tenants need PostgreSQL. Set OUTLAST_DATABASE_URL.")
    advice = "OUTLAST_DATABASE_URL must look like postgresql://user@host/database or sqlite:////path/to/file."
    if file := sqlite_file(address):
        return SQLite(URL.create("sqlite", database=str(file)))
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        raise ConfigError(advice) from None
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise ConfigError(advice)
    return PostgreSQL(url, tenant)
