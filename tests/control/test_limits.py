"""Budgets, and the check that a job must pass."""

import pytest

from outlast.clients.sdk import Budget, ConfigError, UsageError
from tests.support.cases import first_of
from tests.support.scripts import bash, call, gated, task

FOUR_STEPS = [bash(f"sleep 0.3; echo {number}") for number in range(4)]


@first_of(
    ("limit", "flag"),
    [
        (Budget(cost=0.005), "--max-cost"),
        (Budget(steps=3), "--max-steps"),
        (Budget(tokens=300), "--max-tokens"),
        (Budget(seconds=0.5), "--max-time"),
    ],
)
async def test_a_budget_binds_the_whole_tree_and_resume_raises_it(lab, limit, flag):
    lab.script(go=[task("work")], work=FOUR_STEPS)
    job = await lab.start(budget=limit)
    info = await lab.reaches(job, "suspended")
    assert flag in info.reason and len(lab.model.requests) <= 3
    with pytest.raises(UsageError, match="used up"):
        await job.resume()
    assert f"outlast resume {job.id} {flag} MORE --attach" in (await lab.cli("attach", job.id)).err
    assert (await lab.cli("resume", job.id, flag, "100000", "--attach")).code == 0
    assert len(lab.model.requests) == 7


@pytest.mark.direct
async def test_a_cost_limit_on_a_model_with_no_price_is_refused(lab):
    with pytest.raises(ConfigError, match="no price is known for scripted/unpriced"):
        await lab.start(model="scripted/unpriced", budget=Budget(cost=1))
    assert "no price is known" in await lab.result(task("work", model="scripted/unpriced"), budget=Budget(cost=1))


@pytest.mark.direct
async def test_a_failing_check_goes_back_to_the_agent(lab):
    job = await lab.run("Done, I think.", call("write", filePath="made", content="x"), "Now really.", until="cat made")
    assert "cat: made: No such file" in lab.model.requests[1].contents("user")[-1]
    assert (await job.text(), (await job.info()).reason) == ("Now really.", "The check passed: cat made")


@pytest.mark.direct
async def test_a_check_that_never_passes_stays_within_the_budget(lab):
    lab.script()
    job = await lab.start(until="false", budget=Budget(steps=3))
    await lab.reaches(job, "suspended")
    assert len(lab.model.requests) == 3


async def test_a_check_runs_once_across_a_crash(lab):
    lab.script()
    job = await lab.start(until=f"echo x >>f; {gated()}")
    await lab.appears("f")
    await lab.stack.kill("worker")
    lab.write("go")
    await lab.finish(job)
    assert lab.read("f") == "x\n"
