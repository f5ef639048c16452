"""A history that its workflow would not have written: the job goes on, and its signals count once each."""

import os
import signal
from contextlib import asynccontextmanager

import pytest
from temporalio.api.command.v1 import Command, ScheduleActivityTaskCommandAttributes, StartTimerCommandAttributes
from temporalio.api.enums.v1 import CommandType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import PollWorkflowTaskQueueRequest, RespondWorkflowTaskCompletedRequest

from outlast.contracts.session import Delivery, Signal
from outlast.workers import temporal
from tests.support.scripts import bash, gated
from tests.support.stack import is_alive
from tests.support.waiting import until


@asynccontextmanager
async def in_the_workers_place(lab, job):
    """While no worker runs. Gives the ways to take a workflow task, and to answer it with one command."""
    state, run = lab.stack.state, await (await lab.stack.workflow(job.id)).describe()
    service = (await temporal.connect(state.address)).workflow_service

    async def take():
        asking = PollWorkflowTaskQueueRequest(namespace="default", task_queue=TaskQueue(name=run.task_queue))
        task = await service.poll_workflow_task_queue(asking)
        assert task.workflow_execution.workflow_id == job.id
        return task

    async def answer(task, command):
        await service.respond_workflow_task_completed(
            RespondWorkflowTaskCompletedRequest(namespace="default", task_token=task.task_token, commands=[command])
        )

    os.kill(state.supervisor, signal.SIGSTOP)
    try:
        os.kill(state.worker, signal.SIGKILL)
        await until(lambda: not is_alive(state.worker), "the worker to be gone")
        yield take, answer
    finally:
        os.kill(state.supervisor, signal.SIGCONT)


async def spoil_the_history(lab, job, *last_signal, is_first_try_lost=False):
    """With a command that the workflow would never give."""
    async with in_the_workers_place(lab, job) as (take, answer):
        await lab.signal(job, "steer", "in the spoilt task")
        task, timer = await take(), StartTimerCommandAttributes(timer_id="999", start_to_fire_timeout={"seconds": 9999})
        command = Command(command_type=CommandType.COMMAND_TYPE_START_TIMER, start_timer_command_attributes=timer)
        await answer(task, command)
        await lab.signal(job, *last_signal)
        if is_first_try_lost:
            await take()
    return task.workflow_execution.run_id


async def is_replaced(lab, job, run_id):
    return (await (await lab.stack.workflow(job.id)).describe()).run_id != run_id


@pytest.mark.parametrize("is_first_try_lost", [False, pytest.param(True, marks=pytest.mark.slow)])
async def test_a_running_job_goes_on_in_a_new_run(lab, is_first_try_lost):
    lab.script(bash(f"echo x >>began; {gated()}"), "Done.")
    job = await lab.start()
    await lab.appears("began")
    await lab.signal(job, "steer", "twice")

    async def is_stored():
        return "twice" in (await lab.cli("show", job.id)).out

    await until(is_stored, "the first steer to be stored")
    run_id = await spoil_the_history(lab, job, "steer", "twice", is_first_try_lost=is_first_try_lost)
    await until(lambda: is_replaced(lab, job, run_id), "a new run", timeout=400)
    lab.write("go")
    await lab.finish(job)
    assert lab.read("began") == "x\n"
    assert lab.model.requests[-1].contents("user")[1:] == ["twice", "in the spoilt task", "twice"]


@pytest.mark.slow
async def test_a_suspended_job_hears_the_resume_that_its_stuck_run_got(lab):
    lab.script(bash(f"echo x >>began; {gated()}"), "Done.")
    job = await lab.start()
    await lab.appears("began")
    await job.suspend()
    lab.write("go")
    await lab.reaches(job, "suspended")
    run_id = await spoil_the_history(lab, job, "resume")
    await until(lambda: is_replaced(lab, job, run_id), "a new run", timeout=400)
    await lab.finish(job)
    assert lab.model.requests[-1].contents("user")[1:] == ["in the spoilt task"]


async def test_signals_that_a_task_left_out_of_its_delivery_are_delivered_after_a_replay(lab):
    lab.script(bash(f"echo x >>began; {gated()}"), "Done.")
    job = await lab.start()
    await lab.appears("began")
    async with in_the_workers_place(lab, job) as (take, answer):
        for text in ("first", "second", "third"):
            await lab.signal(job, "steer", text)
        task = await take()
        steps = [event for event in task.history.events if event.HasField("activity_task_scheduled_event_attributes")]
        delivery = Delivery(session=job.id, signals=(Signal.of("key", "steer", b'"first"'),))
        sync = ScheduleActivityTaskCommandAttributes(
            activity_id=str(len(steps) + 1),
            activity_type={"name": "sync"},
            task_queue=steps[0].activity_task_scheduled_event_attributes.task_queue,
            input={
                "payloads": [{"metadata": {"encoding": b"json/plain"}, "data": delivery.model_dump_json().encode()}]
            },
            start_to_close_timeout={"seconds": 60},
        )
        kind = CommandType.COMMAND_TYPE_SCHEDULE_ACTIVITY_TASK
        await answer(task, Command(command_type=kind, schedule_activity_task_command_attributes=sync))
    lab.write("go")
    await lab.finish(job)
    assert lab.model.requests[-1].contents("user")[1:] == ["first", "second", "third"]
    assert not await is_replaced(lab, job, task.workflow_execution.run_id)
