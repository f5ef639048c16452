"""A long job is a chain of short workflow runs."""

import pytest

from outlast.clients.sdk import Budget
from outlast.workers import temporal
from tests.support.lab import parts_of
from tests.support.scripts import asks_for_a_summary, bash, call, gated, in_turn, lines, task, tokens_in
from tests.support.waiting import until

STEPS, WINDOW = 100, 32_000


async def runs_of(lab, job):
    client = await temporal.connect(lab.stack.state.address)
    return [run async for run in client.list_workflows(f"WorkflowId = '{job.id}'")]


@pytest.mark.slow
async def test_steers_a_budget_and_background_children_are_carried_across_several_runs(lab):
    lab.configure(limit={"context": WINDOW}, permission={"bash": {"touch *": "ask"}})
    for number in range(10):
        lab.write(f"{number}.txt", f"line of file {number} with some words to fill it up\n" * 450)
    children = [task("slow", background=True), task("asking", background=True)]

    def reads(number):
        return [call("read", filePath=f"{number % 10}.txt", offset=offset + number) for offset in range(4)]

    lead = in_turn(lambda number: children if number == 1 else reads(number) if number < STEPS else "Done.")
    roles = {"slow": lines(bash(gated()), "Slow is done."), "asking": lines(bash("touch asked"), "Asking is done.")}
    lab.model.script = lambda request: roles.get(request.contents("user")[0], lead)(request)
    job = await lab.start(budget=Budget(steps=STEPS - 20), title="The long one")

    steers = []
    while "--max-steps" not in (info := await job.info()).reason:
        steers.append(f"steer {len(steers)}")
        for _ in range(2):
            await lab.signal(job, "steer", {"id": steers[-1], "text": steers[-1]})

        async def moved_on(steps=info.steps):
            now = await job.info()
            return now.steps > steps + 2 or "--max-steps" in now.reason

        await until(moved_on, "two more steps")
    await job.resume(budget=Budget(steps=1000))
    await lab.outlast.approve((await lab.request(job)).id)
    lab.write("go")
    await lab.finish(job)

    said = [message.text for message in await job.messages() if message.info.role == "user"]
    assert [text for text in said if text.startswith("steer")] == steers
    assert [sum(f"{name} is done." in text for text in said) for name in ("Slow", "Asking")] == [1, 1]
    assert max(map(tokens_in, lab.model.requests)) <= WINDOW
    assert len(await parts_of(job, "compaction")) == sum(map(asks_for_a_summary, lab.model.requests)) > 0
    runs = await runs_of(lab, job)
    assert len(runs) >= 3 and max(run.history_length for run in runs) < 1500
