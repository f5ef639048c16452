"""Runs functions as transactions, on threads that nothing else can keep busy."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from copy import copy
from functools import partial
from typing import Concatenate, ParamSpec, Self, TypeVar

from sqlalchemy import Connection

from outlast.store.dialects import READERS, Dialect, dialect_for
from outlast.store.errors import StoreUnavailable as StoreUnavailable
from outlast.store.health import Health
from outlast.store.migrations import migrate
from outlast.store.session import Session
from outlast.store.transaction import Transaction
from outlast.store.watching import Listener, Watcher
from outlast.store.writer import Write, Writer

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_MOST_ROOTS = 10_000


class Store:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self.url = dialect.engine.url.difference_update_query(["password"]).render_as_string(hide_password=True)
        self.tenant = dialect.tenant
        self.file = dialect.file
        self._health = Health(self.url, self.file)
        self._readers = ThreadPoolExecutor(READERS, "store-read")
        self._writer = Writer(dialect)
        self._roots: dict[str, str] = {}
        self._listener = Listener(dialect)
        self._guard: Callable[[Transaction, str], None] | None = None
        self.wake: Callable[[Session], Awaitable[None]] | None = None
        """Called after a commit for each session that it woke. If that is missed, the reconciler makes up for it."""

    @classmethod
    async def open(cls, url: str, tenant: str = "") -> Self:
        """Connect, and bring the schema up to date."""
        store = cls(dialect_for(url, tenant))
        await store._in_reader(partial(migrate, store._dialect))
        store._health.note_identity()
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
            with self._dialect.reading() as connection:
                return work(Transaction(connection, self._dialect), *args, **kwargs)

        return await self._in_reader(run)

    async def read_log(
        self,
        work: Callable[Concatenate[Transaction, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """As `read`, for whoever follows the events of all trees, or gives out a position to follow them from."""

        def run() -> Result:
            horizon = self._dialect.horizon()  # Before the snapshot, which then has all that is below it.
            with self._dialect.reading() as connection:
                return work(Transaction(connection, self._dialect, horizon), *args, **kwargs)

        return await self._in_reader(run)

    async def write(
        self,
        session_id: str,
        work: Callable[Concatenate[Transaction, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Run `work` as the only writer of this session's tree. If it raises, nothing is changed."""

        def run(connection: Connection) -> tuple[Result, list[Session]]:
            tx = Transaction(connection, self._dialect)
            if self._guard:
                self._guard(tx, session_id)
            result = work(tx, *args, **kwargs)
            woken = [tx.sessions.get(woken_id) for woken_id in tx.sessions.woken]
            tx.flush()
            return result, woken

        context = copy_context()
        name = f"{work.__module__.removeprefix('outlast.')}.{work.__qualname__}"
        write = Write(name, session_id, lambda connection: context.run(run, connection))
        with self._health.plain_errors():
            result, woken = await asyncio.wrap_future(self._writer.submit(await self._lane_of(session_id), write))
        if woken and self.wake:
            await asyncio.gather(*map(self.wake, woken))
        return result

    def check_writable(self) -> None:
        self._health.check_writable()

    async def check_movable(self) -> None:
        await self._health.check_movable()

    async def _lane_of(self, session_id: str) -> str:
        """Its tree, if the database lets several be written at once."""
        if self._dialect.writers == 1:
            return ""
        if session_id not in self._roots and (root_id := await self.read(lambda tx: tx.wreckage.root_of(session_id))):
            if len(self._roots) > _MOST_ROOTS:
                self._roots.clear()
            self._roots[session_id] = root_id
        return self._roots.get(session_id, session_id)

    async def _in_reader(self, function: Callable[[], Result]) -> Result:
        with self._health.plain_errors():
            return await asyncio.wrap_future(self._readers.submit(copy_context().run, function))
