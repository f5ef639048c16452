"""The steps that this worker is taking.

When heartbeats come late, Temporal gives up on a step that is alive and well. Starting over would pay for a
model's reply twice, or lose a call's result. So the step goes on, and Temporal's next try waits for it.
"""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

from temporalio import activity

from outlast.contracts.record import Record

Result = TypeVar("Result")


class Underway:
    """A step that nobody comes back for ends as any other does: with its result stored, or its claim lost."""

    def __init__(self) -> None:
        self._steps: dict[str, asyncio.Task[Any]] = {}

    async def join_or_start(self, ref: Record, start: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
        info = activity.info()
        key = f"{info.workflow_run_id} {info.activity_id} {info.activity_type} {ref.model_dump_json()}"
        if key not in self._steps:
            self._steps[key] = asyncio.create_task(start())
            self._steps[key].add_done_callback(partial(self._forget, key))
        step: asyncio.Task[Result] = self._steps[key]
        try:
            return await asyncio.shield(step)
        except asyncio.CancelledError:
            if not was_given_up_on():
                step.cancel()
                await asyncio.wait([step])
            raise

    async def stop(self) -> None:
        for step in (steps := list(self._steps.values())):
            step.cancel()
        await asyncio.gather(*steps, return_exceptions=True)

    def _forget(self, key: str, step: asyncio.Task[Any]) -> None:
        del self._steps[key]
        if not step.cancelled():
            step.exception()  # It is in the log already, and nobody may be waiting for it.


def was_given_up_on() -> bool:
    why = activity.cancellation_details()
    return why is not None and (why.timed_out or why.not_found) and not why.worker_shutdown
