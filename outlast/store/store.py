"""Runs functions as transactions, off the event loop."""

import asyncio
import os
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

from pydantic import ValidationError
from sqlalchemy.exc import DatabaseError, DBAPIError, InterfaceError, InternalError, NoResultFound, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from outlast.base import faults
from outlast.store import files
from outlast.store.dialects import Dialect, dialect_for
from outlast.store.errors import WAYS_BACK, BrokenRecord, StoreDamaged
from outlast.store.errors import StoreUnavailable as StoreUnavailable
from outlast.store.migrations import migrate
from outlast.store.session import Session
from outlast.store.transaction import Transaction
from outlast.store.watching import Listener, Watcher

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


_OF_A_RECORD = ("Could not decode to UTF-8",)
_OF_THE_SCHEMA = ("no such table", "no such column", "already exists", "unsupported file format", "malformed")
# PostgreSQL's: data or an index is corrupt, a table or a column is missing, a table exists already.
_DAMAGE_STATES = ("XX001", "XX002", "42P01", "42703", "42P07")


class Store:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self.url = dialect.engine.url.difference_update_query(["password"]).render_as_string(hide_password=True)
        self.tenant = dialect.tenant
        self.file = dialect.file
        self._identity: int | None = None
        self._listener = Listener(dialect)
        self._guard: Callable[[Transaction, str], None] | None = None
        self.wake: Callable[[Session], Awaitable[None]] | None = None
        """Called after a commit for each session that it woke. If that is missed, the reconciler makes up for it."""

    @classmethod
    async def open(cls, url: str, tenant: str = "") -> Self:
        """Connect, and bring the schema up to date."""
        store = cls(dialect_for(url, tenant))
        with store._plain_errors():
            await asyncio.to_thread(migrate, store._dialect)
        store._identity = files.identity(store.file) if store.file else None
        return store

    def close(self) -> None:
        self._listener.stop()
        self._dialect.engine.dispose()

    def watcher(self) -> Watcher:
        return Watcher(self._listener)

    def guarded(self, guard: Callable[[Transaction, str], None]) -> Self:
        """The same store, but each write begins with `guard`, which is given its session's id and may raise."""
        view = copy(self)
        view._guard = guard
        return view

    async def read(
        self,
        work: Callable[Concatenate[Transaction, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        def run() -> Result:
            with self._plain_errors(), self._dialect.reading() as connection:
                return work(Transaction(connection, self._dialect), *args, **kwargs)

        return await asyncio.to_thread(run)

    async def write(
        self,
        session_id: str,
        work: Callable[Concatenate[Transaction, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Run `work` as the only writer of this session's tree. If it raises, nothing is changed."""

        def run() -> tuple[Result, list[Session]]:
            with self._plain_errors(), self._dialect.writing(session_id) as connection:
                tx = Transaction(connection, self._dialect)
                if self._guard:
                    self._guard(tx, session_id)
                result = work(tx, *args, **kwargs)
                woken = [tx.sessions.get(woken_id) for woken_id in tx.sessions.woken]
                tx.flush()
                faults.reach(f"before.{work.__qualname__}")
            faults.reach(f"after.{work.__qualname__}")
            return result, woken

        result, woken = await asyncio.to_thread(run)
        if woken and self.wake:
            await asyncio.gather(*map(self.wake, woken))
        return result

    def check_writable(self) -> None:
        self._check_identity()
        if self.file and not os.access(self.file, os.W_OK):
            raise StoreUnavailable(f"The store {self.file} is read-only, so no job can go on.")

    async def check_movable(self) -> None:
        """For whoever waits on a worker: raises if what is wrong with the file may keep a job standing for ever."""
        if self.file is None:
            return
        self.check_writable()
        if (mark := _mark_of(self.file)).exists():
            if cause := await asyncio.to_thread(files.damage_in, self.file, thorough=True):
                raise self._damaged(cause)
            mark.unlink(missing_ok=True)

    def _check_identity(self) -> None:
        """Open connections would go on with the old file, which nobody else sees."""
        if self.file and self._identity and files.identity(self.file) != self._identity:
            raise StoreUnavailable(f"The store {self.file} was removed or replaced while it was open.")

    def _damaged(self, cause: object, *, in_a_record: bool = False) -> StoreDamaged:
        advice = WAYS_BACK if self.file else "Restore the database from a dump."
        if in_a_record:
            advice = "`outlast doctor` names the job, and `outlast abort` ends it and sets the record aside."
        return StoreDamaged(f"The store {self.file or self.url} is damaged: {cause}. {advice}")

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        self._check_identity()
        try:
            yield
        except BrokenRecord as error:
            raise self._damaged(error, in_a_record=True) from error
        except NoResultFound as error:
            raise self._damaged("a record is missing", in_a_record=True) from error
        except ValidationError as error:
            if not _arose_here(error):
                raise
            raise self._damaged("a record cannot be read", in_a_record=True) from error
        except (DBAPIError, PoolTimeout, UnicodeDecodeError) as error:
            cause = getattr(error, "orig", error)
            if str(cause).startswith(_OF_A_RECORD):
                raise self._damaged("a record is not text", in_a_record=True) from error
            if self._is_damage(error, cause):
                with suppress(OSError):
                    if self.file:
                        _mark_of(self.file).touch()
                raise self._damaged(str(cause).partition("\n")[0]) from error
            if isinstance(error, OperationalError | InterfaceError | InternalError | PoolTimeout):
                raise StoreUnavailable(f"The store at {self.url} cannot be used: {cause}") from error
            raise

    def _is_damage(self, error: Exception, cause: Exception) -> bool:
        if self.file is None:
            return getattr(cause, "sqlstate", None) in _DAMAGE_STATES
        if isinstance(error, UnicodeDecodeError):  # SQLite's message quotes a schema that is garbage.
            return _arose_here(error)
        return type(error) is DatabaseError or any(words in str(cause) for words in _OF_THE_SCHEMA)


def _mark_of(file: Path) -> Path:
    """Left by the process that met the damage, which may be a worker that can record nothing."""
    return file.with_name(f"{file.name}.suspect")


def _arose_here(error: Exception) -> bool:
    """In reading a row, and not in the caller's own work."""
    here = Path(__file__).parent
    places = [Path(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(error.__traceback__)]
    ours = [place for place in places if place.is_relative_to(here.parent)]
    return bool(ours) and ours[-1].is_relative_to(here) and ours[-1] != Path(__file__)
