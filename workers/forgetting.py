"""Drops a workflow run from the worker's memory if a query may have taken it past its history.

To answer a query, Temporal's SDK also acts on events that no finished workflow task has covered, and keeps the outcome.
The next task would then take its events in two goes, where every replay takes them in one.
"""

import time
from collections.abc import Callable
from typing import Any

from temporalio.bridge.proto.workflow_activation import WorkflowActivation
from temporalio.bridge.proto.workflow_completion import WorkflowActivationCompletion
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker, WorkflowInstance, WorkflowInstanceDetails

_OUTSIDE_A_TASK = "legacy_query"
"""The SDK's id for a query that does not come with a workflow task."""
_TASK_IS_OVER_SECONDS = 60

_Activate = Callable[[WorkflowActivation], WorkflowActivationCompletion]


class ForgettingWorker(Worker):
    def __init__(self, client: Client, **options: Any) -> None:
        super().__init__(client, workflow_runner=_Runner(self), **options)


# The sandbox would import the workflow anew for each run. The replay tests hold it to the sandbox's rules.
class _Runner(UnsandboxedWorkflowRunner):
    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker = worker

    def create_instance(self, det: WorkflowInstanceDetails) -> WorkflowInstance:
        instance = super().create_instance(det)
        instance.activate = self._watched(instance.activate)  # type: ignore[method-assign, assignment]
        return instance

    def _watched(self, activate: _Activate) -> _Activate:
        task_began, may_be_ahead = 0, False

        def watched(activation: WorkflowActivation) -> WorkflowActivationCompletion:
            nonlocal task_began, may_be_ahead
            if not all(job.HasField("query_workflow") for job in activation.jobs):
                earlier, task_began = task_began, activation.timestamp.ToNanoseconds()
                # Either no task has begun for these events, or one has that may yet be lost.
                is_open = task_began == earlier or activation.timestamp.seconds > time.time() - _TASK_IS_OVER_SECONDS
                may_be_ahead = activation.is_replaying and is_open
            elif may_be_ahead and any(job.query_workflow.query_id == _OUTSIDE_A_TASK for job in activation.jobs):
                self._worker._bridge_worker.request_workflow_eviction(activation.run_id)  # There is no public way.
            return activate(activation)

        return watched
