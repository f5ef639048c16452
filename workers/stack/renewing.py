"""Restarts the stack when outlast has been installed anew beneath it."""

import asyncio
import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import outlast
from outlast.base.home import Home
from outlast.store import Store, Transaction
from outlast.workers.stack.state import read_state

_PATIENCE_SECONDS = 600
_UNDER_A_KEEPER = ("bash", "process", "sh", "wait")
# These words go to the next release, so they are only those that every release has.
_TRY = (sys.executable, "-P", "-c", "import outlast.workers.worker, outlast.clients.cli.main")
_DOWN_AND_UP = '"$@" down; for pause in 0 1 5 15 60 300 900; do sleep $pause; "$@" up && break; done'
_RESTART = ("/bin/sh", "-c", _DOWN_AND_UP, "sh", sys.executable, "-P", "-m", "outlast.clients.cli")

logger = logging.getLogger(__name__)


def _stamp() -> tuple[int, int] | None:
    """Any installer writes the file anew. None while it is at work."""
    with suppress(OSError):
        return (status := Path(outlast.__file__).stat()).st_ino, status.st_mtime_ns
    return None


_RUNNING = _stamp()
"""The supervisor imports this, so each worker that it forks knows which code it has."""


async def renew_if_upgraded(home: Home, store: Store) -> None:
    if (found := _stamp()) in (None, _RUNNING):
        return
    trial = await asyncio.create_subprocess_exec(*_TRY, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    if await trial.wait():  # Half installed, or broken. What is in memory still works.
        await asyncio.sleep(30)
        return
    logger.warning("outlast was installed anew. The stack waits for a safe moment, and starts again")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while await store.read(_would_lose_work) and time.monotonic() < deadline:
        await asyncio.sleep(0.2)
    if _stamp() == found and (state := read_state(home)) and state.worker == os.getpid():
        subprocess.Popen(_RESTART, env=os.environ | {"OUTLAST_HOME": str(home.path)}, start_new_session=True)
        os.kill(state.supervisor, signal.SIGTERM)
        os.kill(os.getpid(), signal.SIGTERM)
        await asyncio.Event().wait()


def _would_lose_work(tx: Transaction) -> bool:
    """A model's reply would be paid for again, and an MCP call's outcome be unknown. A command just runs on."""
    return any(
        effect.kind == "model"
        or (effect.kind == "tool" and tx.transcripts.call(effect.key).tool not in _UNDER_A_KEEPER)
        for effect in tx.ledger.in_flight()
    )
