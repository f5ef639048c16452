"""Finds where the store and Temporal are at different points in time, because one of them is an older copy.

The store is the truth, and a stir brings any workflow to it.
"""

import time
from collections.abc import Collection
from contextlib import suppress

from temporalio.client import Client, WorkflowExecutionStatus, WorkflowQueryFailedError
from temporalio.service import RPCError

from outlast.activities import setbacks
from outlast.activities.host import Host
from outlast.base.ids import now_ms
from outlast.contracts.reasons import Why
from outlast.contracts.session import RPC_TIMEOUT, WAKE, Status, task_queue
from outlast.jobs import states
from outlast.store import Fenced, Transaction
from outlast.store.errors import StoreDamaged
from outlast.store.session import Session
from outlast.workers import replacing
from outlast.workers.reconciler import RUNNING, describe

_QUIET_MS = 4000
_AGAIN_SECONDS = 60
_AT_REST_SECONDS = 1800
_MOST_A_ROUND = 50


class Audit:
    def __init__(self, host: Host, client: Client) -> None:
        self._host = host
        self._client = client
        self._due: dict[str, float] = {}
        self._at_rest: dict[str, int] = {}
        """The revision at which each was found resting. It is due early only if that changes, in either direction."""
        self._strays_due = 0.0

    async def look(self) -> None:
        active = await self._host.store.read(lambda tx: tx.sessions.active_revisions(self._host.name))
        for session_id in [key for key, revision in self._at_rest.items() if active.get(key) != revision]:
            del self._at_rest[session_id], self._due[session_id]
        self._due = {session_id: self._due.get(session_id, 0) for session_id in active}
        due = sorted((when, session_id) for session_id, when in self._due.items() if when <= time.monotonic())
        for _, session_id in due[:_MOST_A_ROUND]:
            self._due[session_id] = time.monotonic() + _AGAIN_SECONDS
            with suppress(StoreDamaged, Fenced, RPCError):
                await self._compare(session_id)
        if self._strays_due <= time.monotonic():
            await self._end_strays(active)
            await self._replace_reported(active)
            self._strays_due = time.monotonic() + _AGAIN_SECONDS

    async def _compare(self, session_id: str) -> None:
        """Only a job that should be moving. One that waits for a person is nudged when they act."""
        session = await self._host.store.read(lambda tx: tx.sessions.find(session_id))
        if session is None or session.direct:
            return
        await setbacks.check(self._host, session_id)
        if seconds := _rests_for(session):
            self._due[session_id], self._at_rest[session_id] = time.monotonic() + seconds, session.revision
            return
        if session.updated > now_ms() - _QUIET_MS:
            self._due[session_id] = time.monotonic()
            return
        handle = self._client.get_workflow_handle(session_id)
        try:
            status: Status = await handle.query("status", result_type=Status, rpc_timeout=RPC_TIMEOUT)
            parked: list[str] = await handle.query("parked", rpc_timeout=RPC_TIMEOUT)
        except (RPCError, WorkflowQueryFailedError):
            await replacing.replace_if_stuck(self._host.store, self._client, session_id)
            return
        # Read after the answer, so that a workflow that knows more has it from another store.
        session, effects = await self._host.store.read(
            lambda tx: (tx.sessions.get(session_id), tx.ledger.open(session_id))
        )
        waits_in_vain = set(parked) - {effect.key for effect in effects if effect.awaits}
        if status.revision > session.revision:
            await setbacks.behind_its_workflow(self._host, session)
        elif status.nudges != session.standing.nudges or waits_in_vain:
            await self._host.store.write(session_id, _stir, session)

    async def _replace_reported(self, active: Collection[str]) -> None:
        """This finds the stuck runs of jobs that wait, which are never asked."""
        if not active:
            return
        query = f"{RUNNING.format(task_queue(self._host.store.tenant))} AND {replacing.REPORTED}"
        with suppress(RPCError):  # An older Temporal refuses the query.
            async for run in self._client.list_workflows(query, rpc_timeout=RPC_TIMEOUT):
                if run.id in active:
                    with suppress(StoreDamaged, Fenced):
                        await replacing.replace_if_stuck(self._host.store, self._client, run.id)

    async def _end_strays(self, active: Collection[str]) -> None:
        """Workflows that wait on behalf of a session that has ended, or that the store lacks."""
        query = RUNNING.format(task_queue(self._host.store.tenant))
        on_all_hosts = await self._host.store.read(lambda tx: tx.sessions.active_count())
        if (await self._client.count_workflows(query, rpc_timeout=RPC_TIMEOUT)).count == on_all_hosts > _MOST_A_ROUND:
            return  # A long list is costly, and most likely holds none.
        async for run in self._client.list_workflows(query, rpc_timeout=RPC_TIMEOUT):
            if run.id not in active:
                with suppress(StoreDamaged, Fenced, RPCError):
                    await self._end_stray(run.id)

    async def _end_stray(self, session_id: str) -> None:
        session = await self._host.store.read(lambda tx: tx.sessions.find(session_id))
        if session is None:
            await self._client.get_workflow_handle(session_id).signal(WAKE, rpc_timeout=RPC_TIMEOUT)
        elif not session.active and session.updated < now_ms() - _QUIET_MS:
            run = await describe(self._client, session_id)  # The list may be out of date.
            if run and run.status == WorkflowExecutionStatus.RUNNING:
                await replacing.replace_if_stuck(self._host.store, self._client, session_id)
                await self._host.store.write(session_id, _stir, session)


def _rests_for(session: Session) -> float:
    """Seconds to leave it alone. Asking a sleeper's workflow costs more than its sleep, so it must oversleep first."""
    if session.standing.state != "running":
        return _AT_REST_SECONDS
    if session.standing.reason.code != Why.SLEEPING or session.accounts.clock.ticks:
        return 0
    looks = ((sleep.next_look - now_ms()) / 1000 for sleep in session.standing.sleeps if sleep.next_look)
    return max(0, min(_AT_REST_SECONDS, min(looks, default=_AT_REST_SECONDS) + _AGAIN_SECONDS))


def _stir(tx: Transaction, seen: Session) -> None:
    if tx.sessions.get(seen.id).revision == seen.revision:
        states.stir(tx, seen.id)
