"""A committed reply is never asked for again, and one that was cut off leaves only a record and its cost."""

import os
import signal
import threading
import time

import pytest

from outlast.clients.demo.scripted import Raw, Reply, chunk, events
from outlast.clients.sdk import Delta, Retraction
from tests.support.lab import parts_of
from tests.support.scripts import attempts, bash
from tests.support.waiting import until


@pytest.fixture
def half_a_reply():
    over = threading.Event()

    def pieces():
        yield chunk({"content": "Half of a reply, " * 20})
        over.wait(200)

    yield Raw(pieces())
    over.set()


@pytest.mark.parametrize(("point", "asked"), [("model.claimed", 1), ("model.answered", 2), ("model.committed", 1)])
async def test_the_model_is_asked_again_only_if_its_reply_was_lost(lab, point, asked):
    lab.stack.arm(point)
    job = await lab.run(bash("echo x >>f"))
    assert lab.stack.fired(point) and lab.read("f") == "x\n"
    assert [request.step for request in lab.model.requests] == [0] * asked + [1]
    assert len(await parts_of(job, "retry")) == asked - 1


async def test_a_reply_cut_off_in_mid_stream_is_retracted_and_its_cost_estimated(lab, half_a_reply):
    lab.script(attempts(half_a_reply, bash("true")))
    job = await lab.start()
    retracted = False
    async for update in job.follow():
        if isinstance(update, Delta) and update.text.startswith("Half"):
            await lab.stack.kill("worker")
        retracted |= isinstance(update, Retraction)

    assert retracted and await job.text() == "Done."
    assert "Half" not in (await job.export()).to_json() + str(lab.model.requests[-1].body)
    assert lab.model.requests[0].body == lab.model.requests[1].body
    two_whole_replies = 2 * 0.002
    assert (await job.info()).cost > two_whole_replies + 85 * 100e-6


async def test_a_reply_outlasts_heartbeats_that_come_too_late(lab):
    may_end = threading.Event()

    def pieces():
        yield chunk({"content": "Slow, "})
        may_end.wait(200)
        yield from events(Reply("but whole."))

    lab.script(Raw(pieces()))
    job = await lab.start()
    await until(lambda: lab.model.requests, "the request")
    workflow, worker = await lab.stack.workflow(job.id), lab.stack.state.worker

    async def is_on_its_second_try(beating_after=None):
        (activity,) = (await workflow.describe()).raw_description.pending_activities
        return activity.attempt > 1 and (beating_after is None or activity.last_heartbeat_time.seconds > beating_after)

    os.kill(worker, signal.SIGSTOP)
    try:
        await until(is_on_its_second_try, "Temporal to give up")
    finally:
        os.kill(worker, signal.SIGCONT)
    first_try_is_cancelled_by = time.time() + 2
    await until(lambda: is_on_its_second_try(first_try_is_cancelled_by), "the second try's heartbeat")
    may_end.set()
    await lab.finish(job)
    assert await job.text() == "Slow, but whole."
    assert len(lab.model.requests) == 1 and not await parts_of(job, "retry")


async def test_with_on_unknown_suspend_a_cut_call_is_not_billed_again_unasked(lab):
    lab.configure(durability={"on_unknown": "suspend"})
    lab.stack.arm("model.answered")
    lab.script("The answer.")
    job = await lab.start()
    await lab.reaches(job, "suspended")
    assert len(lab.model.requests) == 1
    await lab.signal(job, "resolve")
    await lab.finish(job)
    assert (len(lab.model.requests), await job.text()) == (2, "The answer.")


async def test_a_failure_before_the_first_chunk_is_retried_and_then_falls_back_across_a_crash(lab):
    lab.configure(fallback=["scripted/other"], retries={"attempts": 2, "first_delay_seconds": 0.01})

    def script(request):
        if len(lab.model.requests) == 1:
            lab.stack.arm("model.claimed")
        return Raw(['{"error": {"message": "boom"}}'], 500) if request.body["model"] == "model" else "From the other."

    job = await lab.run(script)
    assert lab.stack.fired("model.claimed")
    assert [request.body["model"] for request in lab.model.requests] == ["model", "model", "other"]
    assert (await job.messages())[-1].info.model_id == "other"


async def test_a_job_ends_once_when_the_worker_dies_as_it_concludes(lab):
    lab.stack.arm("job.concluded")
    job = await lab.run("The answer.")
    assert (await (await lab.stack.workflow(job.id)).result())["preview"] == "The answer."
    assert lab.stack.fired("job.concluded") and len(lab.model.requests) == 1
