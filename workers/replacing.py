"""Replaces a workflow run whose history no longer replays. Temporal would try its task for ever.

Correct code can leave such a history: see `forgetting`, which an earlier release's worker lacks. All that lasts is in
the store, so a new run goes on from there. Only the signals have to be carried over.
"""

import logging

from temporalio.api.enums.v1 import WorkflowTaskFailedCause
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import Client, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy

from outlast.activities import signals
from outlast.contracts.session import RPC_TIMEOUT, WAKE, Delivery, Signal
from outlast.store import Store, Transaction
from outlast.workers.reconciler import describe
from outlast.workers.temporal import wake

REPORTED = "TemporalReportedProblems = 'cause=WorkflowTaskFailedCauseNonDeterministicError'"
"""Temporal marks a run with this once its task has failed several times."""

logger = logging.getLogger(__name__)


async def replace_if_stuck(store: Store, client: Client, session_id: str) -> None:
    run = await describe(client, session_id)
    if not run or run.close_time or not run.raw_description.HasField("pending_workflow_task"):
        return
    handle = client.get_workflow_handle(session_id, run_id=run.run_id)
    if not _is_stuck(events := await _events(handle)):
        if run.raw_description.pending_workflow_task.attempt > 1:
            # Only a task's first failure is recorded, and that may have been a kill. News makes the next one a first.
            await handle.signal(WAKE, rpc_timeout=RPC_TIMEOUT)
        return
    logger.warning("The history of %s does not replay, so a new run takes over from %s", session_id, run.run_id)
    await store.write(session_id, _take, session_id, _signals(run.run_id, events))
    session = await store.read(lambda tx: tx.sessions.get(session_id))
    await wake(client, store.tenant, session, WorkflowIDConflictPolicy.TERMINATE_EXISTING)
    await store.write(session_id, _take, session_id, _signals(run.run_id, await _events(handle)))  # Any latecomers.


async def _events(handle: WorkflowHandle[object, object]) -> list[HistoryEvent]:
    return [event async for event in handle.fetch_history_events(rpc_timeout=RPC_TIMEOUT)]


def _is_stuck(events: list[HistoryEvent]) -> bool:
    for event in reversed(events):
        if event.HasField("workflow_task_completed_event_attributes"):
            return False
        cause = event.workflow_task_failed_event_attributes.cause
        if cause == WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_NON_DETERMINISTIC_ERROR:
            return True
    return False


def _signals(run_id: str, events: list[HistoryEvent]) -> list[Signal]:
    """Those that may not be stored yet. Any that the run was passing on keep their keys, so that none counts twice."""
    waiting: list[Signal] = []
    under_way: dict[int, tuple[Signal, ...]] = {}
    for event in events:
        key = f"{run_id}.{event.event_id}"
        sent, step = event.workflow_execution_signaled_event_attributes, event.activity_task_scheduled_event_attributes
        if event.HasField("workflow_execution_signaled_event_attributes") and sent.signal_name != WAKE:
            data = sent.input.payloads[0].data if sent.input.payloads else b""
            waiting.append(Signal.of(key, sent.signal_name, data))
        elif event.HasField("workflow_execution_cancel_requested_event_attributes"):
            waiting.append(Signal.of(key, "abort", b""))
        elif step.activity_type.name == "sync":
            under_way[event.event_id] = Delivery.model_validate_json(step.input.payloads[0].data).signals
            for taken in under_way[event.event_id]:  # Not by position: a cancel joins the mailbox last.
                if alike := [one for one in waiting if (one.name, one.argument) == (taken.name, taken.argument)]:
                    waiting.remove(alike[0])
        elif event.HasField("activity_task_completed_event_attributes"):
            under_way.pop(event.activity_task_completed_event_attributes.scheduled_event_id, None)
    return [*(signal for batch in under_way.values() for signal in batch), *waiting]


def _take(tx: Transaction, session_id: str, found: list[Signal]) -> None:
    for signal in found:
        signals.take(tx, session_id, signal)
    tx.sessions.wake(session_id)
