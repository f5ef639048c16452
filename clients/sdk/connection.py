"""A client's way to the store and, only once it needs them, to the stack and Temporal."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import filelock  # Its async lock is slow to load, and loads only when named.

from outlast.errors import UsageError
from outlast.home import Home, is_team
from outlast.jobs import direct
from outlast.jobs.secrets import JOB_HOME_VARIABLE
from outlast.store import Store, files
from outlast.store.dialects import sqlite_file
from outlast.store.errors import WAYS_BACK, StoreDamaged
from outlast.store.records import Session
from outlast.workers.stack import doorbell, launch

if TYPE_CHECKING:
    from temporalio.client import Client


def refuse_agents(home: Home) -> None:
    """An agent that could run `outlast approve` would approve its own calls."""
    inside = os.environ.get(JOB_HOME_VARIABLE)
    if inside and Path(inside) == home.path:
        raise UsageError("This command was started by a job, and may not control the stack that runs it.")


def has_had_jobs(home: Home) -> bool:
    return any(any((home.path / name).glob("*")) for name in ("secrets", "trails"))


async def open_store(home: Home, tenant: str, progress: Callable[[str], None] = lambda _: None) -> Store:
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


class Connection:
    def __init__(self, home: Home, store: Store, progress: Callable[[str], None]) -> None:
        self.home = home
        self.store = store
        self.progress = progress
        self.is_guest = False
        """A tenant on a shared server, who may touch nothing of that machine."""
        self._address: str | None = ""
        """None for a team's Temporal, and empty until the stack is needed."""
        self._clients: dict[str | None, Client] = {}
        store.wake = self._wake

    def refuse_agents(self) -> None:
        refuse_agents(self.home)

    def refuse_guests(self) -> None:
        if self.is_guest:
            raise UsageError("A tenant's token gives no access to this machine's folders. Start a job with a repo.")

    def is_elsewhere(self, root: Session) -> bool:
        """Whether its workspace and its configuration are a worker's, and not at hand."""
        return root.origin is not None or root.host not in ("", self.home.host) or self.is_guest

    async def need_stack(self, session_id: str | None = None) -> None:
        """Unless the session is a direct one whose process lives."""
        self.store.check_writable()
        session = await self.store.read(lambda tx: tx.sessions.find(session_id)) if session_id else None
        if session and session.direct and direct.is_attended(self.home, session.root_id):
            return
        self._address = None if is_team() else (await launch.up(self.home, self.progress)).address

    async def take_control(self, session_id: str | None) -> None:
        """Comes before every change to a job."""
        self.refuse_agents()
        await self.need_stack(session_id)

    async def _wake(self, session: Session) -> None:
        if session.direct or self._address == "":
            return
        if self._address and "temporalio" not in sys.modules and await doorbell.ring(self.home, self.store, session.id):
            return
        from outlast import temporal  # Slow to import.

        with suppress(RuntimeError):  # Temporal has just died. The reconciler will do this.
            if self._address not in self._clients:
                self._clients[self._address] = await temporal.connect(self._address)
            await temporal.wake(self._clients[self._address], self.store.tenant, session)
