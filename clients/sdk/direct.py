"""Jobs that run in the client's own process."""

import asyncio
import importlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from filelock import FileLock, Timeout

from outlast.base.errors import UsageError
from outlast.base.home import Home
from outlast.contracts.reasons import Why
from outlast.jobs import control, direct
from outlast.store import Store
from outlast.store.records import Stop

_LEFT = Stop(state="aborted", reason=Why.PROCESS_ENDED.because("It ran with --direct, and its process has left it."))


class DirectJobs:
    def __init__(self, home: Home, store: Store) -> None:
        self._home = home
        self._store = store
        self._running: dict[str, asyncio.Task[None]] = {}

    @asynccontextmanager
    async def starting(self, session_id: str) -> AsyncIterator[None]:
        """Store the job inside this. The lock comes first, or a worker could take the job for an abandoned one."""
        await asyncio.to_thread(importlib.import_module, "outlast.workers.direct")
        if earlier := self._running.get(session_id):
            await asyncio.wait([earlier], timeout=10)
        try:
            lock = direct.lock(self._home, session_id)
            lock.acquire(timeout=1)
        except Timeout:
            raise UsageError(f"{session_id} is running directly already. Steer it instead.") from None
        try:
            yield
        except BaseException:
            lock.release()
            raise
        self._running[session_id] = asyncio.create_task(self._run(session_id, lock))

    async def close(self) -> None:
        for session_id, task in self._running.items():
            if not task.done():
                await self._store.write(session_id, control.stop, session_id, _LEFT)
        await asyncio.gather(*self._running.values())

    async def _run(self, session_id: str, lock: FileLock) -> None:
        from outlast.activities.host import Host
        from outlast.workers.direct import run_tree

        try:
            await run_tree(Host(self._home, self._store), session_id)
        finally:
            lock.release()
