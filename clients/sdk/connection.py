"""A client's way to the store and, only once it needs them, to the stack and Temporal."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from outlast.errors import UsageError
from outlast.home import Home, is_team
from outlast.jobs import direct
from outlast.jobs.secrets import JOB_HOME_VARIABLE
from outlast.store import Store
from outlast.store.records import Session
from outlast.workers.stack import doorbell, launch

if TYPE_CHECKING:
    from temporalio.client import Client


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
        """An agent that could run `outlast approve` would approve its own calls."""
        inside = os.environ.get(JOB_HOME_VARIABLE)
        if inside and Path(inside) == self.home.path:
            raise UsageError("This command was started by a job, and may not control the stack that runs it.")

    def refuse_guests(self) -> None:
        if self.is_guest:
            raise UsageError("A tenant's token gives no access to this machine's folders. Start a job with a repo.")

    def is_elsewhere(self, root: Session) -> bool:
        """Whether its workspace and its configuration are a worker's, and not at hand."""
        return root.origin is not None or root.host not in ("", self.home.host) or self.is_guest

    async def need_stack(self, session_id: str | None = None) -> None:
        """Unless the session is a direct one whose process lives."""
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
