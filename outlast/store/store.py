"""Runs functions as transactions, off the event loop."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Concatenate, ParamSpec, Self, TypeVar

from sqlalchemy.exc import InterfaceError, InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from outlast import faults
from outlast.errors import OutlastError
from outlast.store.dialects import Dialect, dialect_for
from outlast.store.migrations import migrate
from outlast.store.records import Session
from outlast.store.transaction import Transaction
from outlast.store.watching import Listener, Watcher

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class StoreUnavailable(OutlastError):
    """The database is down, locked or full. Trying again later may work."""


class Store:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self.url = dialect.engine.url.difference_update_query(["password"]).render_as_string(hide_password=True)
        self.tenant = dialect.tenant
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

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (OperationalError, InterfaceError, InternalError, PoolTimeout) as error:
            cause = getattr(error, "orig", error)
            raise StoreUnavailable(f"The store at {self.url} cannot be used: {cause}") from error
