"""Attempts whose worker has died.

Temporal finds out only by a heartbeat timeout. The next worker on the host knows at once, and tells it.
This only saves time: nothing here needs to be durable.
"""

import fcntl
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError

from outlast.contracts.session import RPC_TIMEOUT


class AttemptRegister:
    """A folder for each worker, locked while it lives, with the task token of each attempt that it is running."""

    def __init__(self, folder: Path) -> None:
        self._all = folder
        unlocked = Path(tempfile.mkdtemp(prefix="new-", dir=folder))
        self._lock = os.open(unlocked, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self._own = unlocked.rename(folder / f"worker-{unlocked.name}")
        self._numbers = itertools.count()

    @contextmanager
    def running(self, task_token: bytes) -> Iterator[None]:
        entry = self._own / str(next(self._numbers))
        with suppress(OSError):
            entry.write_bytes(task_token)
        try:
            yield
        finally:
            entry.unlink(missing_ok=True)

    async def fail_orphans(self, client: Client) -> None:
        for folder in filter(_is_abandoned, self._all.glob("worker-*")):
            for entry in folder.glob("*"):
                with suppress(RPCError, OSError):  # It has timed out already, or another worker was first.
                    attempt = client.get_async_activity_handle(task_token=entry.read_bytes())
                    await attempt.fail(ApplicationError("The worker died.", type="WorkerDied"), rpc_timeout=RPC_TIMEOUT)
            shutil.rmtree(folder, ignore_errors=True)


def _is_abandoned(folder: Path) -> bool:
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        finally:
            os.close(descriptor)
    return False
