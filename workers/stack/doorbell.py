"""Lets a short-lived client have the embedded worker signal Temporal for it. Importing Temporal's SDK takes longer."""

import asyncio
import signal
import time
from contextlib import suppress

import psutil

from outlast.base.home import Home
from outlast.store import Store
from outlast.workers.stack.state import read_state

# A worker that is not listening yet ignores this one.
SIGNAL = signal.SIGURG
_PATIENCE_SECONDS = 1


async def ring(home: Home, store: Store, session_id: str) -> bool:
    """True once the session's workflow has looked at the store. After False, the caller must signal it."""
    state = read_state(home)
    if not (worker := state and state.process(state.worker)):
        return False
    with suppress(psutil.Error):
        worker.send_signal(SIGNAL)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        await asyncio.sleep(0.02)
        if not await store.read(lambda tx: tx.sessions.wake_is_owed(session_id)):
            return True
    return False
