"""The least that a step can cost on Temporal: two activities that do nothing."""

import asyncio
import time
import uuid
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.bench import gaps


@workflow.defn
class Floor:
    @workflow.run
    async def run(self, steps: int) -> None:
        for _ in range(steps):
            for name in ("first", "second"):
                await workflow.execute_activity(name, start_to_close_timeout=timedelta(minutes=1))


async def step_seconds(address, steps):
    return gaps(await moments_of(address, steps, 1))


async def moments_of(address, steps, workflows):
    """When each step began, in so many workflows at once."""
    moments, name = [], uuid.uuid4().hex

    @activity.defn
    async def first() -> None:
        moments.append(time.perf_counter())

    @activity.defn
    async def second() -> None:
        pass

    client, runner = await Client.connect(address), UnsandboxedWorkflowRunner()
    async with Worker(client, task_queue=name, workflows=[Floor], activities=[first, second], workflow_runner=runner):
        runs = (client.execute_workflow(Floor.run, steps, id=f"{name}-{n}", task_queue=name) for n in range(workflows))
        await asyncio.gather(*runs)
    return moments
