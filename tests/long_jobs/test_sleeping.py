"""Waiting for a time, a command or an event, and checks that say "not yet"."""

import pytest
from sqlalchemy import func, select
from temporalio.client import WorkflowExecutionStatus

from outlast.clients.sdk import Budget, UsageError
from outlast.store.errors import StoreUnavailable
from outlast.store.schema import metadata
from tests.support.lab import outputs_of
from tests.support.scripts import bash, call, gated, task
from tests.support.waiting import until

DAY = 86400
PENDING = "echo >>$HOME/looks; echo 2 of 3; test -e $HOME/green || exit {}"


def wait(**arguments):
    return call("wait", **arguments)


async def asleep(job):
    async def there():
        info = await job.info()
        assert info.state == "running", info.reason
        return info.reason_code == "sleeping" and info

    return await until(there, "the job to sleep")


def looks(lab):
    return len(lab.read(lab.user_home / "looks") or "")


async def stored_rows(lab):
    def count(tx):
        return sum(
            tx.events._connection.scalar(select(func.count()).select_from(table)) for table in metadata.tables.values()
        )

    return await lab.outlast._store.read(count)


@pytest.fixture
def outside(lab):
    lab.configure(permission={"external_directory": "allow"})


async def test_a_sleep_is_a_timer_that_outlives_the_worker_and_a_steer_ends_it(lab):
    lab.script(wait(seconds=3 * DAY))
    job = await lab.start(budget=Budget(seconds=3600))
    info = await asleep(job)
    (sleep,) = info.sleeps
    assert info.reason.startswith("Waiting for 3 days. Next look: ")
    assert sleep.next_look == pytest.approx(sleep.since + 3 * DAY * 1000, abs=60_000)
    assert not await lab.outlast._store.read(lambda tx: tx.sessions.get(job.id).accounts.clock.ticks)
    workflow = await lab.stack.workflow(job.id)

    async def holds_only_a_timer():
        events = (await workflow.fetch_history()).events
        timers = [event for event in events if event.HasField("timer_started_event_attributes")]
        return timers and not (await workflow.describe()).raw_description.pending_activities

    await until(holds_only_a_timer, "a timer")
    await lab.stack.kill("worker")
    await job.follow_up("later")
    await job.steer("never mind")
    await lab.finish(job)
    assert lab.told == ["The wait was ended early, since there is a message for you."]
    assert lab.model.requests[1].contents("user")[-1] == "never mind" and not (await job.info()).sleeps


@pytest.mark.direct
async def test_each_wait_says_how_it_ended(lab):
    told = await lab.results(
        wait(seconds=0.05),
        wait(event="never", timeout=0.05),
        wait(command="echo >>f; test $(wc -l <f) = 3 && echo ready", every=0.01),
        wait(command="echo red; false", every=DAY, timeout=0.1),
        wait(command="no-such-program"),
        wait(),
        wait(command="true", event="both"),
        wait(seconds=1e12),
    )
    assert told[:2] == ["The time has passed.", "The event has not come."]
    assert told[2].startswith("The command has passed.\nready\nExit code: 0")
    assert told[3].startswith("The time is up, and the command has not passed.\nred\nExit code: 1")
    assert told[4].startswith("Error: The command cannot start")
    assert all("was not run" in text for text in told[5:])


@pytest.mark.direct
async def test_what_its_looks_changed_is_undone_and_its_command_obeys_the_rules(lab):
    lab.configure(permission={"bash": {"rm *": "deny"}})
    job = await lab.run([wait(command="echo >>f; test $(wc -l <f) = 3", every=0.01), wait(command="rm f")])
    assert lab.told[1].startswith("Error: Permission denied") and lab.read("f") == "\n" * 3
    await job.undo()
    assert lab.read("f") is None


@pytest.mark.direct
async def test_a_steer_ends_a_look_that_hangs(lab):
    lab.script(wait(command=f"echo $$ >pid; {gated()}"))
    job = await lab.start()
    await lab.appears("pid")
    await job.steer("stop that")
    await lab.finish(job)
    assert "ended early" in lab.told[0] and not (await job.info()).notice


async def test_an_event_counts_once_whether_it_comes_early_or_late_and_by_any_way(lab):
    root = [bash(gated()), *[wait(event="deployed")] * 2, task("child"), wait(event="deployed", timeout=0)]
    lab.script(go=root, child=[wait(event="Deployed")])
    job = await lab.start()
    for _ in range(2):
        await job.send("deployed", "early", id="one")
    await lab.signal(job, "event", {"name": "deployed", "text": "again", "id": "one"})
    lab.write("go")
    assert (await asleep(job)).reason == "Waiting for the event deployed."
    await lab.signal(job, "event", {"name": "deployed", "text": "by signal"})
    (subagent,) = await until(lambda: lab.children(job), "the subagent")
    await asleep(subagent)
    assert (await lab.cli("send", job.id, "Deployed", "to", "the root")).code == 0
    await lab.finish(job)
    said = [text.split("\n")[:2] for text in [*await outputs_of(job), *await outputs_of(subagent)]]
    assert [lines[1] for lines in said if lines[0].startswith("The event came")] == [
        "early",
        "by signal",
        "to the root",
    ]
    assert said[4] == ["The event has not come."]
    for name, text in (("", ""), ("x" * 101, ""), ("name", "x" * 100_001)):
        with pytest.raises(UsageError, match="characters"):
            await job.send(name, text)


@pytest.mark.slow
async def test_polling_grows_neither_the_store_nor_the_history_and_survives_kills(lab, outside):
    lab.script(wait(command=PENDING.format(1), every=0.01))
    job = await lab.start()
    await until(lambda: looks(lab) >= 3)
    first_run = (await (await lab.stack.workflow(job.id)).describe()).run_id
    await job.suspend()
    await lab.reaches(job, "suspended")
    rows, before = await stored_rows(lab), looks(lab)
    await job.resume()
    await until(lambda: looks(lab) >= before + 20)
    assert await stored_rows(lab) <= rows + 2  # The look that is under way.
    assert (await (await lab.stack.workflow(job.id)).describe()).run_id != first_run
    await lab.stack.kill("worker")
    lab.write(lab.user_home / "green")
    await lab.finish(job)
    assert len(lab.model.requests) == 2 and lab.told[0].startswith("The command has passed.")


@pytest.mark.slow
async def test_a_pending_check_is_run_again_with_no_model_call(lab):
    lab.script()
    job = await lab.start(until=PENDING.format(8), pending_codes=[8])
    info = await asleep(job)
    assert info.reason.startswith("Waiting for the check: echo") and "(2 of 3). Next look" in info.reason
    await until(lambda: looks(lab) >= 2, "its timer")
    await job.suspend()
    await lab.reaches(job, "suspended")
    await lab.stack.kill("worker")
    lab.write(lab.user_home / "green")
    await job.resume()
    await lab.finish(job)
    assert len(lab.model.requests) == 1 and (await job.recap()).check.result == "passed"


@pytest.mark.direct
async def test_a_message_reaches_a_job_whose_check_is_pending_and_it_is_then_checked_anew(lab):
    lab.script("Done.", bash("touch green"))
    job = await lab.start(until="test -e green || exit 75")
    await asleep(job)
    await job.follow_up("make it green")
    await lab.finish(job)
    assert len(lab.model.requests) == 3 and (await job.info()).reason_code == "check_passed"


async def test_an_aborted_sleep_leaves_nothing_and_a_pending_check_is_not_a_pass(lab):
    lab.script()
    job = await lab.start(until="exit 75")
    await asleep(job)
    info = await job.abort()
    assert (info.state, info.sleeps, (await job.recap()).check.result) == ("aborted", (), "not_run")
    workflow = await lab.stack.workflow(job.id)

    async def has_closed():
        return (await workflow.describe()).status == WorkflowExecutionStatus.COMPLETED

    await until(has_closed, "the workflow's end")


async def test_a_playbook_waits_for_several_things_and_an_edit_drops_a_wait(lab):
    script = """
        import asyncio
        got = await asyncio.gather(wait_for("go"), wait_until("cat flag", every=0.05), wait_for("no", timeout=0))
        print(got[0].upper(), got[1].output, got[2])
        await sleep({})
        "woke"
    """
    job = await lab.play(script.format(DAY))
    await asleep(job)
    await job.send("go", "it's on")
    lab.write("flag", "up")

    async def sleeps_a_day():
        return "Waiting for 24 h." in (await job.info()).reason

    await until(sleeps_a_day)
    await lab.play(script.format(0.01), session=job.id)
    await lab.finish(job)
    said = [message.text for message in await job.messages()]
    assert said.count("IT'S ON up None") == 2 and said[-1] == "woke"


@pytest.mark.direct
async def test_a_playbook_whose_check_failed_is_checked_again_when_resumed(lab):
    job = await lab.play("await sleep(0)", until="false")
    assert (await lab.ended(job)).state == "failed"
    await lab.play("await sleep(0)", session=job.id)
    assert (await lab.ended(job)).reason_code == "check_failing"


@pytest.mark.direct
async def test_a_landing_waits_for_a_pending_check(lab):
    lab.commit_all()
    lab.configure(permission={"external_directory": "allow"})
    lab.script(bash("touch made"))
    job = await lab.play(f'await land(await agent("go", worktree=True), check={PENDING.format(75)!r})')
    await asleep(job)
    assert lab.read("made") is None
    lab.write(lab.user_home / "green")
    await job.resume()
    await lab.finish(job)
    assert lab.read("made") == "" and len(lab.model.requests) == 2


@pytest.mark.direct
async def test_an_outage_of_the_store_is_not_the_result_of_a_call(lab, monkeypatch):
    def is_down(*_):
        raise StoreUnavailable("It is down.")

    lab.script(wait(command=f"echo x >>f; {gated()}; echo fin"))
    with monkeypatch.context() as patch:
        patch.setattr("outlast.activities.tools.wait._is_called_away", is_down)
        job = await lab.start()
        assert (await lab.reaches(job, "suspended", "done")).reason == "It is down."
    lab.write("go")
    await job.resume()
    await lab.finish(job)
    assert "fin" in lab.told[0] and lab.read("f") == "x\n"
