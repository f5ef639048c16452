"""A call that waits is asked again only when its own subagent or request has ended."""

from outlast.clients.sdk import Budget
from tests.support.histories import activities_of
from tests.support.lab import outputs_of
from tests.support.scripts import Held, bash, call, task
from tests.support.waiting import until


async def _results(job):
    return sum(not item.is_open for message in await job.messages() for item in message.calls)


async def _has_results(job, count):
    async def so_many():
        return await _results(job) == count

    await until(so_many, f"{count} results")


async def test_neither_a_sibling_that_ends_nor_a_steer_asks_a_task_again(lab):
    held = {f"part {number}": Held(f"Did {number}.") for number in range(5)}
    lab.script(go=[list(map(task, held))], **{name: [line] for name, line in held.items()})
    job = await lab.start()
    await until(lambda: all(line.asked for line in held.values()), "all five to be at work")
    for count, line in enumerate(held.values(), 1):
        await job.steer(f"Remark {count}.")
        line.release()
        await _has_results(job, count)
    await lab.finish(job)
    assert (await activities_of(lab, job))["run_tool"] == 2 * len(held)
    assert all(f"Did {number}." in output for number, output in enumerate(await outputs_of(job)))


async def test_a_decision_asks_only_its_own_call_again(lab):
    lab.configure(permission={"read": "ask"})
    lab.script([call("read", filePath=str(lab.write(name, name))) for name in "abcd"])
    job = await lab.start()

    async def all_asked():
        return len(requests := await job.pending()) == 4 and requests

    for count, request in enumerate(await until(all_asked, "four requests"), 1):
        await lab.outlast.approve(request.id)
        await _has_results(job, count)
    await lab.finish(job)
    assert (await activities_of(lab, job))["run_tool"] == 8


async def test_a_new_run_leaves_a_parked_call_alone_and_an_abort_still_reaches_it(lab):
    lab.script(go=[[task("first"), task("second")]], first=[first := Held("One.")], second=[second := Held("Two.")])
    job = await lab.start()
    await until(lambda: first.asked and second.asked, "both to be at work")

    async def has_rolled_over():
        await workflow.signal("wake", "x" * 250_000)  # A history is full by its size long before by its length.
        return (await workflow.describe()).run_id != first_run

    workflow = await lab.stack.workflow(job.id)
    first_run = (await workflow.describe()).run_id
    await until(has_rolled_over, "a new run")
    first.release()
    await _has_results(job, 1)
    assert (await activities_of(lab, job))["run_tool"] == 3
    assert (await job.abort()).state == "aborted"
    assert (await workflow.result())["reason_code"] == "requested"
    second.release()


async def test_a_subagent_has_a_check_and_limits_of_its_own(lab):
    lab.script(go=[task("work")], work=["First.", "Again.", bash("touch made"), "Made."])
    job = await lab.finish(await lab.start())
    (child,) = await lab.children(job)
    await lab.start("more", session=child.id, until="test -e made", budget=Budget(steps=2))
    assert (await lab.reaches(child, "suspended")).reason_code == "max_steps"
    await child.resume(budget=Budget(steps=9))
    assert (await lab.ended(child)).reason_code == "check_passed"

    (lab.folder / "made").unlink()
    await lab.finish(await lab.start("again", session=job.id))
    assert (await job.info()).reason_code == ""
