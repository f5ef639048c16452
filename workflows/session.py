"""The session workflow: the loop's steps as activities, and signals carried to the store beside it."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import FailureError, WorkflowAlreadyStartedError

from outlast.contracts.display import summarised
from outlast.contracts.record import Record
from outlast.contracts.session import WAKE, WORKFLOW, Briefing, Delivery, Labels, Outcome, Status
from outlast.contracts.steps import Call, CallRef, Child, Conclusion, Done, Reply, StepRef, Wait
from outlast.workflows import display
from outlast.workflows.loop import run_job
from outlast.workflows.mailbox import Mailbox

# Only the heartbeat decides that an attempt is lost: a healthy command may run as long as it likes.
_HEARTBEAT_TIMEOUT = timedelta(seconds=10)
# About a hundred steps. A new worker replays the whole run before it can go on, so a short run recovers quickly.
_EVENTS_A_RUN = 1200
# A job that sleeps is soon out of the worker's memory, and each look then replays its run.
_EVENTS_ASLEEP = 150
_PATIENCE = timedelta(seconds=10)
_NO_DEADLINE = timedelta(days=365)
# This retries our own machinery. Trouble with a provider or a tool comes back as a result.
_RETRY = RetryPolicy(initial_interval=timedelta(milliseconds=200), maximum_interval=timedelta(seconds=5))


@workflow.defn(name=WORKFLOW)
class SessionWorkflow:
    """All that lasts is in the store, so a run takes no input and hands nothing on to the next."""

    def __init__(self) -> None:
        self._session = workflow.info().workflow_id
        self._mailbox = Mailbox()
        self._title = ""
        self._status = self._status_at_start = Status()
        self._labels: Labels | None = None
        self._queue: str | None = None
        self._driver = "call_model"
        self._drops_steps = False
        self._has_dozed_off = False
        self._outwaiting: asyncio.Task[None] | None = None
        self._first_step = 0
        self._steps_in_flight = 0
        self._waits: list[str] = []
        self._asked: set[str] = set()
        self._parked: set[str] = set()
        self._due: set[str] = set()
        self._delegated: set[str] = set()

    @workflow.run
    async def run(self) -> Outcome:
        deliveries = asyncio.create_task(self._deliver_signals())
        job = asyncio.create_task(self._run_job())
        while True:
            try:
                await workflow.wait_condition(lambda: job.done() or deliveries.done() or self._should_continue_as_new())
                break
            except asyncio.CancelledError:
                self._mailbox.put("abort")
        if deliveries.done():
            deliveries.result()
        if not job.done():
            workflow.continue_as_new()
        return job.result()

    @workflow.signal(dynamic=True)
    def signal(self, name: str, arguments: Sequence[RawValue]) -> None:
        self._mailbox.put(name, arguments)

    @workflow.query(description="State, step, cost and pending requests")
    def status(self) -> Status:
        return self._status.model_copy(update={"reason": self._status.reason or display.listed(self._waits)})

    @workflow.query(description="The calls that wait for a subagent or a person")
    def parked(self) -> list[str]:
        return sorted(filter(None, self._parked))

    async def call_model(self, step: int) -> Reply | Wait:
        async with self._step():
            ref = StepRef(session=self._session, step=step)
            result: Reply | Wait = await _activity(self._driver, ref, Reply | Wait, f"step {step}", self._queue)
            if isinstance(result, Reply):
                news = {"step": result.next_step - 1, "cost": result.cost, "unpriced": result.unpriced}
                self._show(self._status.model_copy(update=news))
            return result

    async def run_tool(self, call: Call) -> Done | Wait:
        if call.parked and call.id not in self._asked:
            self._asked.add(call.id)
            return Wait(
                status=self._status_at_start, reason=f"Waiting for {call.title}", parked=call.id, seconds=call.seconds
            )
        async with self._step():
            self._due.discard(call.id)  # Before it is asked, so that whatever comes later is not missed.
            ref = CallRef(session=self._session, call=call.id)
            result: Done | Wait = await _activity("run_tool", ref, Done | Wait, summarised(call.title), self._queue)
            if result.status:
                self._show(result.status)
            if result.child and call.id not in self._delegated:
                self._delegated.add(call.id)
                await _start_child(result.child)
            return result

    async def conclude(self, step: int) -> Conclusion | Wait:
        async with self._step():
            self._due.clear()  # No call is open, so only a pending check can have been due.
            ref = StepRef(session=self._session, step=step)
            result: Conclusion | Wait = await _activity(
                "conclude", ref, Conclusion | Wait, "is the job done?", self._queue
            )
            self._show(result.status)
            # What arrived while the job was ending is stored before the run closes, and may start it again.
            await workflow.wait_condition(lambda: self._mailbox.settled)
            if self._status.nudges > result.status.nudges:
                return Conclusion(outcome=None, status=self._status)
            return result

    async def wait(self, wait: Wait) -> None:
        self._has_dozed_off |= wait.is_sleep
        self._waits.append(wait.reason)
        self._parked.add(wait.parked)
        self._show(wait.status)
        try:
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: wait.is_over(self._status, self._due),
                    timeout=wait.seconds,
                    timeout_summary=summarised(wait.reason),
                )
        finally:
            self._waits.remove(wait.reason)
            self._parked.discard(wait.parked)
        self._show(self._status)

    async def _run_job(self) -> Outcome:
        await workflow.wait_condition(lambda: self._first_step > 0)
        if self._driver == "run_script":
            self._outwaiting = asyncio.create_task(self._outwait_steps())
        return await run_job(self, self._first_step)

    async def _outwait_steps(self) -> None:
        """A script's other calls must not wait for a long command. The next run takes that over from its keeper."""
        await workflow.wait_condition(lambda: _history_is_full() and self._steps_in_flight > 0)
        await workflow.sleep(_PATIENCE, summary="rolling over")
        self._drops_steps = True

    async def _deliver_signals(self) -> None:
        seconds_left = None
        while True:
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: self._mailbox.has_mail, timeout=seconds_left, timeout_summary="deadline"
                )
            signals = self._mailbox.take()
            summary = summarised(", ".join(dict.fromkeys(signal.name for signal in signals))) or "catch up"
            delivery = Delivery(session=self._session, signals=signals)
            briefing: Briefing = await _activity("sync", delivery, Briefing, summary)
            self._drops_steps |= self._first_step > 0 and briefing.queue != self._queue
            self._queue = briefing.queue
            self._driver = "run_script" if briefing.is_scripted else "call_model"
            if not self._first_step:
                self._first_step, self._status_at_start = briefing.step, briefing.status
            self._due.update(briefing.due)
            self._title, self._labels, seconds_left = briefing.title, briefing.labels, briefing.seconds_left
            self._show(briefing.status)
            self._mailbox.delivered(signals, briefing.signals_stored)

    @asynccontextmanager
    async def _step(self) -> AsyncIterator[None]:
        """A step begins after every earlier signal is stored, and never in a run that is about to roll over."""
        await workflow.wait_condition(lambda: self._mailbox.settled and not (self._drops_steps or _history_is_full()))
        self._steps_in_flight += 1
        self._has_dozed_off = False
        try:
            yield
        finally:
            self._steps_in_flight -= 1

    def _should_continue_as_new(self) -> bool:
        """After a move, the steps in flight are the old host's, and closing the run is what drops them."""
        is_long = self._has_dozed_off and _history_length() >= _EVENTS_ASLEEP + 2 * len(self._waits)
        is_time = (is_long or _history_is_full()) and self._steps_in_flight == 0
        return self._mailbox.settled and (self._drops_steps or is_time)

    def _show(self, status: Status) -> None:
        if status.revision >= self._status.revision:
            self._status = status
        display.show(self._title, self.status(), self._labels)


def _history_is_full() -> bool:
    return workflow.info().is_continue_as_new_suggested() or _history_length() >= _EVENTS_A_RUN


def _history_length() -> int:
    return workflow.info().get_current_history_length()


async def _activity(name: str, argument: Record, result_type: Any, summary: str, queue: str | None = None) -> Any:
    return await workflow.execute_activity(
        name,
        argument,
        result_type=result_type,
        summary=summary,
        task_queue=queue,
        start_to_close_timeout=_NO_DEADLINE,
        heartbeat_timeout=_HEARTBEAT_TIMEOUT,
        retry_policy=_RETRY,
    )


async def _start_child(child: Child) -> None:
    """Start a subagent, or wake it if it is running. It reports through the store, and outlives this run."""
    while True:
        with suppress(WorkflowAlreadyStartedError):
            await workflow.start_child_workflow(
                WORKFLOW,
                id=child.id,
                static_summary=summarised(child.title),
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            )
            return
        with suppress(FailureError):  # It closed between the two requests.
            await workflow.get_external_workflow_handle(child.id).signal(WAKE)
            return
