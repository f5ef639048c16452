"""A run whose history does not replay is replaced, and its signals count once each."""

import os
import signal

import pytest
from temporalio.api.command.v1 import Command, StartTimerCommandAttributes
from temporalio.api.enums.v1 import CommandType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import PollWorkflowTaskQueueRequest, RespondWorkflowTaskCompletedRequest

from outlast.workers import temporal
from tests.support.scripts import bash, gated
from tests.support.stack import is_alive
from tests.support.waiting import until


async def spoil_the_history(lab, job, *last_signal, is_first_try_lost=False):
    """While no worker runs, answer a workflow task with a command that the workflow would never give."""
    state, run = lab.stack.state, await (await lab.stack.workflow(job.id)).describe()
    service = (await temporal.connect(state.address)).workflow_service
    os.kill(state.supervisor, signal.SIGSTOP)
    try:
        os.kill(state.worker, signal.SIGKILL)
        await until(lambda: not is_alive(state.worker), "the worker to be gone")
        await lab.signal(job, "steer", "in the spoilt task")
        asking = PollWorkflowTaskQueueRequest(namespace="default", task_queue=TaskQueue(name=run.task_queue))
        task = await service.poll_workflow_task_queue(asking)
        assert task.workflow_execution.workflow_id == job.id
        timer = StartTimerCommandAttributes(timer_id="999", start_to_fire_timeout={"seconds": 9999})
        command = Command(command_type=CommandType.COMMAND_TYPE_START_TIMER, start_timer_command_attributes=timer)
        await service.respond_workflow_task_completed(
            RespondWorkflowTaskCompletedRequest(namespace="default", task_token=task.task_token, commands=[command])
        )
        await lab.signal(job, *last_signal)
        if is_first_try_lost:
            await service.poll_workflow_task_queue(asking)
    finally:
        os.kill(state.supervisor, signal.SIGCONT)
    return run.run_id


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
