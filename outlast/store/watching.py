"""Waiting for the event log to grow: by looking again soon on SQLite, and by LISTEN on PostgreSQL."""

import asyncio
from contextlib import suppress

from outlast.store.dialects import Dialect, PostgreSQL

_POLL_SECONDS = (0.03, 0.25)
# In case a notification was missed while the connection was down, or its writer died just after the commit.
_LISTENING_SECONDS = 5


class Listener:
    """One connection, for all the watchers of a store."""

    def __init__(self, dialect: Dialect) -> None:
        self.news = asyncio.Event()
        self.is_listening = False
        self._dialect = dialect
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        if isinstance(self._dialect, PostgreSQL) and self._task is None:
            self._task = asyncio.create_task(self._listen(self._dialect))

    def stop(self) -> None:
        if self._task:
            self._task.cancel()

    async def _listen(self, dialect: PostgreSQL) -> None:
        import psycopg

        while True:
            with suppress(psycopg.Error):
                async with await psycopg.AsyncConnection.connect(dialect.address, autocommit=True) as connection:
                    await connection.execute(f"LISTEN {dialect.channel}")
                    self._tell(listening=True)
                    async for _ in connection.notifies():
                        self._tell(listening=True)
            self._tell(listening=False)
            await asyncio.sleep(1)

    def _tell(self, *, listening: bool) -> None:
        self.is_listening = listening
        self.news.set()
        self.news = asyncio.Event()


class Watcher:
    """Make it before the first read, so that nothing falls between a read and the wait after it."""

    def __init__(self, listener: Listener) -> None:
        listener.start()
        self._listener, self._news, self._pause = listener, listener.news, _POLL_SECONDS[0]

    async def wait(self, *, found_some: bool) -> None:
        self._pause = _POLL_SECONDS[0] if found_some else min(self._pause * 1.2, _POLL_SECONDS[1])
        await asyncio.sleep(_POLL_SECONDS[0] if self._listener.is_listening else self._pause)
        if self._listener.is_listening and not found_some:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), _LISTENING_SECONDS)
        self._news = self._listener.news
