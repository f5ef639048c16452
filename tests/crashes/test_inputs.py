"""What has been acknowledged reaches the model once, and in order."""

import os
import random
import signal

from outlast.jobs import control
from outlast.store import Store
from outlast.store.inbox import Input
from tests.support.scripts import Held, as_answer, bash, call, gated
from tests.support.waiting import until


async def test_a_prompt_whose_client_died_before_it_could_signal_is_picked_up(lab):
    job = await lab.run("One.", "Two.")
    await (await lab.stack.workflow(job.id)).result()
    unconnected = await Store.open(lab.outlast.status().store.url)
    await unconnected.write(job.id, control.steer, job.id, Input(key="k", text="again"))
    unconnected.close()
    await lab.finish(job)
    assert await job.text() == "Two."


async def test_a_signal_counts_once_when_the_worker_dies_having_stored_it(lab):
    lab.script(bash(f"echo >began; {gated()}"))
    job = await lab.start()
    await lab.appears("began")
    lab.stack.arm("signals.stored")
    await lab.signal(job, "steer", "use pathlib")
    await until(lambda: lab.stack.fired("signals.stored"), "the crash")
    lab.write("go")
    await lab.finish(job)
    assert lab.model.requests[-1].contents("user") == ["go", "use pathlib"]


async def test_a_hundred_steers_with_duplicates_and_kills_each_arrive_once_and_in_order(lab):
    chance = random.Random(3)
    lab.model.script = lambda request: as_answer(
        "Done." if "steer 99" in request.contents("user") else bash(f"sleep 0.05; echo {request.step}"), request
    )
    job = await lab.start()

    async def by_signal(number):
        await lab.signal(job, "steer", {"id": f"s{number}", "text": f"steer {number}"})

    async def by_sdk(number):
        await job.steer(f"steer {number}", id=f"s{number}")

    for number in range(100):
        # Order holds among signals, and among our own client's inputs; between the two, once the first is stored.
        send = by_signal if number >= 50 else by_sdk
        await send(number)
        if chance.random() < 0.3 and number < 99:
            await send(chance.randrange(number + 1))
        if number in (15, 40, 65, 90):
            await lab.stack.kill("temporal" if number == 40 else "worker")
    await lab.finish(job)

    expected = ["go", *(f"steer {number}" for number in range(100))]
    assert lab.model.requests[-1].contents("user") == expected
    for request in lab.model.requests:
        assert request.contents("user") == expected[: len(request.contents("user"))]


async def test_a_steer_sent_during_the_last_reply_is_answered(lab):
    last = Held("Finished.")
    lab.script(last, "Noted.")
    job = await lab.start()
    await until(lambda: last.asked, "the request")
    await lab.signal(job, "steer", "one more thing")
    last.release()
    await lab.finish(job)
    assert [message.text for message in await job.messages()] == ["go", "Finished.", "one more thing", "Noted."]


async def test_a_signal_that_arrives_after_the_job_has_concluded_but_before_its_run_closes_is_answered(lab):
    lab.script("Finished.", "Noted.")
    lab.stack.arm("job.concluded", "STOP")
    job = await lab.start()
    await until(lambda: lab.stack.fired("job.concluded"), "the job to conclude")
    assert (await job.info()).state == "done"
    await lab.signal(job, "steer", "one more thing")
    os.kill(lab.stack.state.worker, signal.SIGCONT)
    assert (await (await lab.stack.workflow(job.id)).result())["preview"] == "Noted."


async def test_an_approval_and_a_question_wait_through_a_crash(lab):
    lab.configure(permission={"bash": "ask"})
    lab.script(bash("echo x >>f"), call("question", questions=[{"question": "Which colour?"}]))
    job = await lab.start()
    approval = await lab.request(job)
    await lab.stack.kill("worker")
    await lab.outlast.approve(approval.id)
    question = await lab.request(job)
    await lab.stack.kill("worker")
    await lab.outlast.answer(question.id, "Blue.")
    await lab.finish(job)
    assert lab.read("f") == "x\n" and lab.told[1].endswith("Blue.")
