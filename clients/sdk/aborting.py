"""An abort ends a job, even if the stack cannot, or a record of the job is damaged."""

import logging
import time

from outlast.base.errors import OutlastError
from outlast.base.home import Home, is_team
from outlast.clients.sdk.connection import Connection
from outlast.jobs import control, trail
from outlast.services.caller import refuse_agents
from outlast.store import Transaction
from outlast.store.errors import StoreDamaged, StoreUnavailable

_PATIENCE_SECONDS = 12

logger = logging.getLogger(__name__)


async def abort(connection: Connection, session_id: str) -> None:
    connection.refuse_agents()
    store, patience = connection.store, _PATIENCE_SECONDS
    try:
        await connection.need_stack(session_id)
    except StoreUnavailable:
        raise
    except OutlastError as error:
        if not isinstance(error, StoreDamaged):
            connection.progress(f"Ending the job without the stack. {error}")
        patience = 0
    try:
        await store.write(session_id, control.stop, session_id)
        if not await _has_ended(connection, session_id, patience):
            await _close_out_here(connection, session_id)
        if await store.read(_has_wrecks, session_id):
            await _write_off(connection, session_id, "")
    except StoreDamaged:
        await _write_off(connection, session_id, "The store is damaged: see `outlast doctor`.")


def abort_lost(home: Home, prefix: str) -> str | None:
    """For a job that the store lacks or cannot show. Returns what to tell the person, if the job has a trail."""
    from outlast.activities.ending.writing_off import end_commands

    refuse_agents(home)
    start = prefix if prefix.startswith("ses_") else f"ses_{prefix}"
    found = [root_id for root_id in trail.root_ids(home) if prefix and root_id.startswith(start)]
    if len(found) != 1:
        return None
    had_some = end_commands(home, {entry.session_id for entry in trail.read(home, found[0]) if entry.session_id})
    outcome = "Its commands have been ended." if had_some else "None of its commands is running."
    return f"The store has no usable record of {found[0]}. {outcome}"


def _has_wrecks(tx: Transaction, session_id: str) -> bool:
    """They would stop its next job too."""
    root = tx.sessions.get(tx.sessions.get(session_id).root_id)
    return not root.active and bool(tx.wreckage.find(root.id))


async def _has_ended(connection: Connection, session_id: str, patience: float) -> bool:
    """A team's job can only be ended by the host that has its commands, however long that takes."""

    def is_stopping(tx: Transaction) -> bool:
        return tx.sessions.get(session_id).standing.stop is not None

    deadline, watcher = time.monotonic() + patience, connection.store.watcher()
    while is_team() or time.monotonic() < deadline:
        try:
            if not await connection.store.read(is_stopping):
                return True
        except StoreUnavailable:
            await connection.store.check_movable()
        await watcher.wait(found_some=False)
    return False


async def _close_out_here(connection: Connection, session_id: str) -> None:
    """It is safe beside a worker that is doing the same."""
    from outlast.activities.ending.close_out import close_out  # Slow to import.
    from outlast.activities.host import Host

    try:
        await close_out(Host(connection.home, connection.store), session_id)
    except StoreUnavailable:
        raise
    except Exception as error:
        logger.debug("Could not close out %s", session_id, exc_info=True)
        await _write_off(connection, session_id, f"It could not be closed in the usual way ({type(error).__name__}).")


async def _write_off(connection: Connection, session_id: str, cause: str) -> None:
    from outlast.activities.ending.writing_off import write_off
    from outlast.activities.host import Host

    await write_off(Host(connection.home, connection.store), session_id, cause)
