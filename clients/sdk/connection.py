"""A client's way to the store and, only once it needs them, to the stack and Temporal."""

import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import TYPE_CHECKING

import filelock  # Its async lock is slow to load, and loads only when named.

from outlast.base.home import Home, is_team
from outlast.clients.sdk.direct import DirectJobs
from outlast.config import Loaded
from outlast.contracts.workspace import Workspace
from outlast.jobs import direct
from outlast.services.caller import Caller, Expanded
from outlast.store import Store, files
from outlast.store.dialects import sqlite_file
from outlast.store.errors import WAYS_BACK, StoreDamaged
from outlast.store.session import Session
from outlast.workers.stack import doorbell, launch

if TYPE_CHECKING:
    from temporalio.client import Client


def has_had_jobs(home: Home) -> bool:
    return any(any((home.path / name).glob("*")) for name in ("secrets", "trails"))


async def open_store(home: Home, tenant: str, progress: Callable[[str], None] = lambda _: None) -> Store:
    was_outdated = await launch.end_if_outdated(home)
    store = await _open(home, tenant, progress)
    if was_outdated:
        progress("The stack was of an earlier release, and starts again. Its jobs go on.")
        await launch.up(home, progress)
    return store


async def _open(home: Home, tenant: str, progress: Callable[[str], None]) -> Store:
    """SQLite takes a file that is missing or empty for a new database, and deletes the log beside it."""
    file = sqlite_file(home.database_url)
    if file and not (file.exists() and file.stat().st_size) and has_had_jobs(home):
        # Another client may be making the new one just now.
        async with filelock.AsyncFileLock(home.path / "new-store.lock"):
            if file.exists() and not file.stat().st_size:
                raise StoreDamaged(f"The store {file} is damaged: the file is empty. {WAYS_BACK}")
            if not file.exists():
                progress(f"The store {file} was missing, so this is a new one. `outlast restore` brings back a backup.")
                if files.companions(file):
                    progress(f"Its log is now in {files.set_aside(file, files.new_shelf(home.path)).parent}")
            return await Store.open(home.database_url, tenant)
    return await Store.open(home.database_url, tenant)


class Connection(Caller):
    def __init__(self, home: Home, store: Store, progress: Callable[[str], None]) -> None:
        super().__init__(home, store, progress)
        self.direct_jobs = DirectJobs(home, store)
        self._address: str | None = ""
        """None for a team's Temporal, and empty until the stack is needed."""
        self._clients: dict[str | None, Client] = {}
        store.wake = self._wake

    async def need_stack(self, session_id: str | None = None) -> None:
        """Unless the session is a direct one whose process lives."""
        self.store.check_writable()
        session = await self.store.read(lambda tx: tx.sessions.find(session_id)) if session_id else None
        if session and session.direct and direct.is_attended(self.home, session.root_id):
            return
        self._address = None if is_team() else (await launch.up(self.home, self.progress)).address

    async def expand(self, command: str, arguments: str, loaded: Loaded, workspace: Workspace) -> Expanded:
        from outlast.activities import commands  # It brings the worker's code with it.

        return await commands.expand(command, arguments, loaded, workspace, self.home)

    def running_directly(self, session_id: str) -> AbstractAsyncContextManager[None]:
        return self.direct_jobs.starting(session_id)

    async def _wake(self, session: Session) -> None:
        if session.direct or self._address == "":
            return
        if self._address and "temporalio" not in sys.modules and await doorbell.ring(self.home, self.store, session.id):
            return
        from outlast.workers import temporal  # Slow to import.

        with suppress(RuntimeError):  # Temporal has just died. The reconciler will do this.
            if self._address not in self._clients:
                self._clients[self._address] = await temporal.connect(self._address)
            await temporal.wake(self._clients[self._address], self.store.tenant, session)
