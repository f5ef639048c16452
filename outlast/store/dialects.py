"""The little that differs between SQLite and PostgreSQL.

On both, the writers of one session tree take turns, and a reader sees one moment. On PostgreSQL, the writers of
different trees do not wait for each other.
"""

import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, insert, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.schema import CreateSchema

from outlast.base.errors import ConfigError
from outlast.store.prepared import Prepared

READERS = 4
_LOCK_WAIT_SECONDS = 30
_BEGIN, _BEGIN_WRITING = Prepared(text("BEGIN")), Prepared(text("BEGIN IMMEDIATE"))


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
    def enter_event_log(self, connection: Connection, root_ids: Collection[str]) -> None:
        """Before a transaction takes numbers for the events of these trees."""

    @abstractmethod
    def horizon(self) -> int | None:
        """No event up to this number is still to be committed. None if they commit in the order of their numbers."""

    @abstractmethod
    def add_for_all(self, connection: Connection, table: Table, row: Mapping[str, object]) -> None:
        """A row that any tree may add, unless its key is there already. It may stay even if the transaction fails."""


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
            _BEGIN.run(connection)
            yield connection

    @contextmanager
    def writing(self, session_id: str) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            _BEGIN_WRITING.run(connection)
            yield connection

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        with FileLock(f"{self.engine.url.database}.lock"), self.engine.begin() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            _BEGIN_WRITING.run(connection)
            yield connection

    def enter_event_log(self, connection: Connection, root_ids: Collection[str]) -> None:
        """There is only one writer."""

    def horizon(self) -> None:
        return None

    def add_for_all(self, connection: Connection, table: Table, row: Mapping[str, object]) -> None:
        connection.execute(insert(table).prefix_with("OR IGNORE"), row)


class PostgreSQL(Dialect):
    # The server itself syncs once for the commits that arrive together.
    writers, largest_group = 8, 1

    _TREES, _SCHEMA = 0x6F757401, 0x6F757403
    _LOCK = text("SELECT pg_advisory_xact_lock(:space, 0)")
    _ROOT = "coalesce((SELECT root_id FROM sessions WHERE id = :id), :id)"
    _LOCK_TREE = Prepared(text(f"SELECT pg_advisory_xact_lock(:space, hashtext({_ROOT}))"))
    # Trees commit their events out of order. So each writer shows which numbers it may yet commit: those above the
    # key of a shared lock, which blocks nobody. A key has room for the lower 32 bits of a number.
    _LAST_NUMBER = "SELECT last_value - (NOT is_called)::int FROM events_seq_seq"
    _LOG = "'events_seq_seq'::regclass::oid"
    _ENTER_LOG = Prepared(
        text(
            "SELECT pg_advisory_xact_lock(:space, hashtext(root)),"
            f" pg_advisory_xact_lock_shared({_LOG}::int, ({_LAST_NUMBER})::bit(32)::int)"
            " FROM unnest(CAST(:roots AS text[])) AS root"
        )
    )
    _FURTHEST_BEHIND = text(
        "SELECT greatest(0, max((:last - objid::bigint)::bit(32)::int)) FROM pg_locks"
        f" WHERE locktype = 'advisory' AND classid = {_LOG} AND objsubid = 2 AND mode = 'ShareLock'"
        " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    )

    def __init__(self, url: URL, tenant: str) -> None:
        self.tenant, self.channel = tenant, f"outlast_{tenant}"
        self.address = url.set(drivername="postgresql").render_as_string(hide_password=False)
        self._schema = f"tenant_{tenant}" if tenant else ""
        # The server ends the transaction of a process that has stalled, so that its locks do not stall the rest.
        options = f"{url.query.get('options', '')} -c idle_in_transaction_session_timeout={_LOCK_WAIT_SECONDS}s"
        options += f" -c search_path={self._schema}" if tenant else ""
        self.engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            pool_size=READERS + self.writers + 1,  # The last is for `add_for_all`.
            max_overflow=0,
            pool_pre_ping=True,
            connect_args={"options": options, "connect_timeout": 10},
        )
        self._snapshots = self.engine.execution_options(isolation_level="REPEATABLE READ")
        self._at_once = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        self._horizon = 0

    def reading(self) -> AbstractContextManager[Connection]:
        return self._snapshots.begin()

    @contextmanager
    def writing(self, session_id: str) -> Iterator[Connection]:
        with self.engine.connect() as connection:
            connection.info["has_news"] = False
            with connection.begin():
                self._LOCK_TREE.run(connection, space=self._TREES, id=session_id)
                yield connection
            # Only now, since the server lets one transaction that notifies commit at a time, and holds the others
            # through its sync. This one has nothing to sync. If it is lost, listeners look again by themselves.
            if connection.info["has_news"]:
                with suppress(DBAPIError):
                    connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(f"NOTIFY {self.channel}")

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            connection.execute(self._LOCK, {"space": self._SCHEMA})
            if self._schema and not inspect(connection).has_schema(self._schema):
                connection.execute(CreateSchema(self._schema))
            yield connection

    def enter_event_log(self, connection: Connection, root_ids: Collection[str]) -> None:
        self._ENTER_LOG.run(connection, space=self._TREES, roots=sorted(root_ids))
        connection.info["has_news"] = True

    def horizon(self) -> int:
        """In this order: whoever has taken a number up to `last` either shows its lock after that, or has ended."""
        with self._at_once.connect() as connection:
            last: int = connection.exec_driver_sql(self._LAST_NUMBER).scalar_one()
            behind: int = connection.execute(self._FURTHEST_BEHIND, {"last": last}).scalar_one()
        # A writer's key can be out of date by the time that it shows, and a page must not fall behind a stream.
        self._horizon = horizon = min(last, max(self._horizon, last - behind))
        return horizon

    def add_for_all(self, connection: Connection, table: Table, row: Mapping[str, object]) -> None:
        """Committed at once, or another tree that adds the same row would wait for this transaction."""
        from sqlalchemy.dialects import postgresql  # Slow to import, and most homes never need it.

        with self._at_once.connect() as aside:
            aside.execute(postgresql.insert(table).on_conflict_do_nothing(), row)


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
