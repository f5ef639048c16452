"""Whoever asks a service for something: a client, or an activity."""

import os
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

from outlast.base.errors import UsageError
from outlast.base.home import Home
from outlast.config import Loaded
from outlast.contracts.workspace import Workspace
from outlast.jobs.secrets import JOB_HOME_VARIABLE
from outlast.store import Store
from outlast.store.session import Session


@dataclass(frozen=True)
class Expanded:
    """A slash command, as a prompt."""

    text: str
    agent: str | None = None
    model: str | None = None
    files: tuple[Path, ...] = ()
    """Those that it mentions."""


def refuse_agents(home: Home) -> None:
    """An agent that could run `outlast approve` would approve its own calls."""
    inside = os.environ.get(JOB_HOME_VARIABLE)
    if inside and Path(inside) == home.path:
        raise UsageError("This command was started by a job, and may not control the stack that runs it.")


class Caller:
    """As it is, it serves an activity. A client adds what needs a process of its own: see the last three methods."""

    def __init__(self, home: Home, store: Store, progress: Callable[[str], None] = lambda _: None) -> None:
        self.home = home
        self.store = store
        self.progress = progress
        self.is_guest = False
        """A tenant on a shared server, who may touch nothing of that machine."""

    def refuse_agents(self) -> None:
        refuse_agents(self.home)

    def refuse_guests(self) -> None:
        if self.is_guest:
            raise UsageError("A tenant's token gives no access to this machine's folders. Start a job with a repo.")

    def is_elsewhere(self, root: Session) -> bool:
        """Whether its workspace and its configuration are a worker's, and not at hand."""
        return root.origin is not None or root.host not in ("", self.home.host) or self.is_guest

    async def need_files_of(self, session_id: str) -> None:
        if self.is_elsewhere(await self.store.read(lambda tx: tx.sessions.lineage(session_id)[-1])):
            raise UsageError("That needs the job's files, and they are a worker's.")

    async def take_control(self, session_id: str | None) -> None:
        """Comes before every change to a job."""
        self.refuse_agents()
        await self.need_stack(session_id)

    async def need_stack(self, session_id: str | None = None) -> None:
        """Return once there is a worker to go on with the session."""

    async def expand(self, command: str, arguments: str, loaded: Loaded, workspace: Workspace) -> Expanded:
        raise UsageError("A slash command can only be given from a client.")

    def running_directly(self, session_id: str) -> AbstractAsyncContextManager[None]:
        """Run in this process the job that is stored inside the block."""
        raise UsageError("Only a client can run a job directly.")
