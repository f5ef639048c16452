"""Mends the gaps between the store and Temporal, which share no transaction."""

import asyncio
import logging
from contextlib import suppress

from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus, WorkflowFailureError
from temporalio.service import RPCError, RPCStatusCode

from outlast.activities import setbacks
from outlast.activities.ending.close_out import close_out
from outlast.activities.host import Host
from outlast.contracts.reasons import Why
from outlast.contracts.session import RPC_TIMEOUT, WORKFLOW, task_queue
from outlast.jobs import control, direct
from outlast.store import Store, Transaction
from outlast.store.errors import StoreDamaged
from outlast.store.records import Stop
from outlast.store.session import Session
from outlast.store.sessions import NoSuchSession
from outlast.workers.temporal import wake

_ROUND_SECONDS = 1
RUNNING = f"WorkflowType = '{WORKFLOW}' AND ExecutionStatus = 'Running' AND TaskQueue = '{{}}'"
_ENDED_FROM_OUTSIDE = {
    WorkflowExecutionStatus.TERMINATED: Stop(
        state="aborted", reason=Why.WORKFLOW_ENDED.because("Its workflow was terminated.")
    ),
    WorkflowExecutionStatus.CANCELED: Stop(
        state="aborted", reason=Why.WORKFLOW_ENDED.because("Its workflow was cancelled.")
    ),
    WorkflowExecutionStatus.TIMED_OUT: Stop(
        state="failed", reason=Why.WORKFLOW_ENDED.because("Its workflow timed out.")
    ),
    WorkflowExecutionStatus.FAILED: Stop(state="failed", reason=Why.WORKFLOW_ENDED.because("Its workflow failed.")),
}
_PROCESS_ENDED = Stop(
    state="aborted", reason=Why.PROCESS_ENDED.because("It ran with --direct, and its process has ended.")
)

logger = logging.getLogger(__name__)


async def wake_overdue(store: Store, client: Client, doorbell: asyncio.Event) -> None:
    """Wake the sessions whose client died between storing an input and signalling, or has left that to us."""
    with suppress(TimeoutError):
        await asyncio.wait_for(doorbell.wait(), _ROUND_SECONDS)
    has_rung = doorbell.is_set()
    doorbell.clear()
    for session_id in await store.read(lambda tx: tx.sessions.overdue_ids(with_grace=not has_rung)):
        try:
            if session := await store.write(session_id, _wake_again, session_id):
                await wake(client, store.tenant, session)
        except StoreDamaged as error:  # One job's damage must not keep the others waiting.
            logger.warning("Cannot wake %s: %s", session_id, error)
            await store.write(session_id, _forget_wake, session_id)


def _forget_wake(tx: Transaction, session_id: str) -> None:
    tx.sessions.heard_from_workflow(session_id)


def _wake_again(tx: Transaction, session_id: str) -> Session | None:
    session = tx.sessions.get(session_id)
    if not session.active or session.direct:
        tx.sessions.heard_from_workflow(session_id)
        return None
    tx.sessions.expect_workflow(session_id)
    return session


async def check_workflows(host: Host, client: Client) -> None:
    """Find the sessions that count as under way, and have no workflow."""
    count, query = (
        await host.store.read(lambda tx: tx.sessions.active_count()),
        RUNNING.format(task_queue(host.store.tenant)),
    )
    # A count is cheap however many sessions wait. Two errors that cancel out are found in a later round.
    if not count or (await client.count_workflows(query, rpc_timeout=RPC_TIMEOUT)).count == count:
        return
    active = await host.store.read(lambda tx: tx.sessions.active_revisions(host.name))
    running = {execution.id async for execution in client.list_workflows(query, rpc_timeout=RPC_TIMEOUT)}
    for session_id in sorted(active.keys() - running):
        with suppress(StoreDamaged):
            await _check(host, client, session_id)


async def _check(host: Host, client: Client, session_id: str) -> None:
    seen, owed = await host.store.read(lambda tx: (tx.sessions.get(session_id), tx.sessions.wake_is_owed(session_id)))
    if direct.is_attended(host.home, seen.root_id) if seen.direct else owed:
        return
    run = await describe(client, session_id)
    status = run.status if run else None
    if status in (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW):
        return
    ended = run.close_time if run and status == WorkflowExecutionStatus.COMPLETED else None
    if ended and ended.timestamp() * 1000 > seen.updated and not (seen.direct or seen.parent_id):
        await setbacks.after_its_end(host, seen)
    why = _PROCESS_ENDED if seen.direct else _ENDED_FROM_OUTSIDE.get(status) if status else None
    if status == WorkflowExecutionStatus.FAILED and run and await _failed_for_want_of_it(client, run):
        why = None
    if await host.store.write(session_id, _mend, seen, why):
        logger.warning("Closing out %s: %s", session_id, why)
        await close_out(host, session_id)


async def describe(client: Client, session_id: str) -> WorkflowExecutionDescription | None:
    try:
        return await client.get_workflow_handle(session_id).describe(rpc_timeout=RPC_TIMEOUT)
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            return None
        raise


async def _failed_for_want_of_it(client: Client, run: WorkflowExecutionDescription) -> bool:
    """For a time the store was one that lacked the session. That is no reason to end its job."""
    try:
        await client.get_workflow_handle(run.id, run_id=run.run_id).result(rpc_timeout=RPC_TIMEOUT)
    except WorkflowFailureError as failure:
        return getattr(failure.cause.__cause__, "type", None) == NoSuchSession.__name__
    return False


def _mend(tx: Transaction, seen: Session, why: Stop | None) -> bool:
    """True if the session is now stopped. One that Temporal has merely lost goes on from the store."""
    session = tx.sessions.get(seen.id)
    if not session.active or session.standing.nudges != seen.standing.nudges:
        return False
    if why is None:
        tx.sessions.wake(session.id)
        return False
    control.stop(tx, session.id, why)
    tx.sessions.heard_from_workflow(session.id)  # It needs no new run just to end.
    return True
