"""Kills, outages, and a Temporal that disagrees with the store."""

import os
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from unittest.mock import patch

import pytest
from temporalio.client import ScheduleIntervalSpec, ScheduleSpec, ScheduleUpdate

from outlast.base.ids import now_ms
from outlast.clients.sdk import Outlast, UsageError
from outlast.clients.sdk.connection import Connection
from outlast.workers import temporal
from outlast.workers.alarms import Alarms
from tests.support.cases import first_of
from tests.support.lab import lab_on
from tests.support.schedules import YEARLY, add, alarms, comes_to, fired, states
from tests.support.scripts import bash, gated
from tests.support.stack import OUTLAST
from tests.support.waiting import until

slow = pytest.mark.slow


OTHER_POINTS = ("schedule.alarm_set", "schedule.rung", "schedule.fired", "schedule.starting", "schedule.tidying")


async def jobs_of(lab):
    return [info for info in await lab.outlast.sessions(directory=lab.folder) if not info.parent_id]


async def count_of_alarms(lab, count):
    async def there():
        return len(await alarms(lab.stack.state.address)) == count

    await until(there, f"{count} Temporal Schedules")


@first_of("point", ["schedule.submitted", *OTHER_POINTS])
async def test_a_firing_gives_one_job_wherever_the_worker_dies(lab, point):
    lab.commit_all()
    lab.script(bash(gated(lab.user_home / "go")))
    lab.stack.arm(point)
    first = (await add(lab, when={"every": 1}, worktree=True, auto=True)).next_run
    await comes_to(lab, lambda info: "running" in states(info))
    await lab.outlast.schedules.pause("nightly")
    lab.write(lab.user_home / "go")
    info = await comes_to(lab, lambda info: states(info)[0] == "done" and not info.runs[-1].branch)
    (job,) = [item for item in await lab.outlast.sessions() if item.time.created >= info.created]
    await until(lambda: not list((lab.stack.home / "worktrees").glob(f"{job.id}*")), "the worktree to go")
    assert lab.stack.fired(point) and job.id == info.runs[-1].session_id
    assert sum(run.times for run in info.runs) == (info.runs[0].time - first) // 1000 + 1  # No time is unaccounted for.


@slow
async def test_a_job_is_found_though_its_order_can_no_longer_be_given(lab):
    book = lab.write("book.py", "1")
    await lab.outlast.schedules.add("nightly", lambda later: later.play(book, **lab.usual_options), **YEARLY)
    lab.stack.arm("schedule.submitted", "STOP")
    with lab.in_the_background(*OUTLAST, "schedule", "now", "nightly"):
        await until(lambda: lab.stack.fired("schedule.submitted"))
        book.unlink()
        await lab.stack.kill("worker")
        info = await comes_to(lab, lambda info: states(info) == ["done"])
    assert [job.id for job in await jobs_of(lab)] == [info.runs[0].session_id]


@slow
async def test_a_client_that_dies_adds_or_removes_all_or_nothing(lab):
    adding = ["schedule", "add", "nightly", "--cron", "@yearly", "--", "run", "go"]
    lab.stack.arm("schedule.secrets_kept")
    assert (await lab.cli(*adding)).code == -9 and not await lab.outlast.schedules.list()
    assert (await lab.cli(*adding)).code == 0
    await count_of_alarms(lab, 1)
    lab.stack.arm("schedule.removed")
    assert (await lab.cli("schedule", "remove", "nightly")).code == -9 and not await lab.outlast.schedules.list()
    await count_of_alarms(lab, 0)


@pytest.mark.slow
async def test_a_stack_that_was_down_runs_once_and_mends_temporal(own_stack, model, tmp_path):
    async with lab_on(own_stack, model, tmp_path) as lab:
        lab.script(bash(gated()))
        for name in ("lost", "changed", "nightly"):
            await add(lab, name)
        await count_of_alarms(lab, 3)
        handles = {
            (await handle.describe()).schedule.action.id: handle for handle in await alarms(own_stack.state.address)
        }
        lost, changed = handles["outlast:firing:lost"], handles["outlast:firing:changed"]
        right = (await changed.describe()).schedule
        await lost.delete()
        wrong = replace(right, spec=ScheduleSpec(intervals=[ScheduleIntervalSpec(timedelta(days=300))]))
        await changed.update(lambda _: ScheduleUpdate(wrong))
        await (await temporal.connect(own_stack.state.address)).create_schedule("outlast:schedule:orphan", right)

        async def listed_so():
            listed = await Alarms(await temporal.connect(own_stack.state.address), "").listed()
            return (
                "orphan" in listed
                and len(listed) == 3
                and any(item.schedule.spec.intervals for item in listed.values())
            )

        await until(listed_so)
        await own_stack.down()
        await lab.outlast.schedules.pause("nightly")
        # As `add` would store it, were it not to start the stack.
        with patch.object(Connection, "need_stack"):
            first = (await add(lab, when={"every": 1, "replace": True}, auto=True)).next_run
        await until(lambda: now_ms() > first + 2000, "three of its times")
        assert "The stack is down" in (await lab.cli("schedule", "list")).err

        await own_stack.up()
        info = await comes_to(lab, lambda info: states(info) == ["running", "skipped"])
        assert info.runs[-1].times >= 3 and len(await jobs_of(lab)) == 1

        async def is_mended():
            found = {handle.id: handle for handle in await alarms(own_stack.state.address)}
            return found.keys() == {handle.id for handle in handles.values()} and (
                (await found[changed.id].describe()).schedule.spec == right.spec
            )

        await until(is_mended)
        await lab.outlast.schedules.pause("nightly")

        for file in (own_stack.home / "secrets").iterdir():
            os.utime(file, (0, 0))
        await lab.outlast.gc(older_than=0)
        assert await fired(lab, "lost")
        lab.write("go")


@slow
async def test_a_firing_that_temporal_leaves_out_is_made_up_for(lab):
    lab.script()
    await add(lab, when={"every": 8})
    await count_of_alarms(lab, 1)
    await (await alarms(lab.stack.state.address))[0].delete()
    await comes_to(lab, lambda info: "done" in states(info))
    await count_of_alarms(lab, 1)


@slow
async def test_a_backup_brings_it_back_with_its_keys(own_stack, model, tmp_path):
    async with lab_on(own_stack, model, tmp_path) as lab:
        lab.script(bash("echo $WHO >who"))
        await add(lab, auto=True, environment=lab.environment | {"WHO": "me"})
        assert (await lab.cli("backup", str(tmp_path / "backup.tar.gz"))).code == 0
        await lab.outlast.schedules.remove("nightly")
    restored = await lab.cli("restore", str(tmp_path / "backup.tar.gz"))
    assert "fire unless you pause them: nightly" in restored.err + restored.out, restored
    await count_of_alarms(lab, 1)
    async with Outlast.open(own_stack.home) as lab.outlast:
        await lab.finish(await fired(lab))
    assert lab.read("who") == "me\n"


@slow
async def test_a_damaged_record_hides_no_other_and_can_be_removed(own_stack, model, tmp_path):
    async with lab_on(own_stack, model, tmp_path) as lab:
        for name in ("damaged", "nightly"):
            await add(lab, name)
        await count_of_alarms(lab, 2)
        with closing(sqlite3.connect(own_stack.home / "outlast.db")) as database, database:
            database.execute("UPDATE schedules SET data = x'00' WHERE name = 'damaged'")
        listed = await lab.cli("schedule", "list")
        assert "nightly" in listed.out and "the schedule damaged is damaged" in listed.err
        await lab.outlast.schedules.remove("damaged")
        await count_of_alarms(lab, 1)


@slow
async def test_in_a_team_any_host_starts_a_repos_run_and_tenants_are_apart(team):
    team.commit_all()
    team.script()
    await team.outlast.team.issue_token("red")
    one, _ = await team.add_hosts("one", "two", variables={"OUTLAST_TENANT": "red"})
    async with Outlast.open(team.stack.home, tenant="red") as red:
        operator, team.outlast = team.outlast, red
        red.team.confine()
        with pytest.raises(UsageError, match="no access"):
            await add(team, "local")
        await red.schedules.add("nightly", lambda later: later.run("go", repo=str(team.folder)), every=2)
        await comes_to(team, lambda info: "done" in states(info))
        assert await operator.schedules.list() == [] and not await alarms(team.stack.address)
        assert len(await alarms(team.stack.address, "red")) == 1
        await red.schedules.pause("nightly")
        info = await comes_to(team, lambda info: set(states(info)) <= {"done", "skipped"})
        assert {job.id for job in await red.sessions()} == {run.session_id for run in info.runs} - {None}
        with pytest.raises(UsageError, match="nothing to renew"):
            await red.schedules.renew("nightly")

        adding = ["schedule", "add", "local", "--cron", "@yearly", "--", "run", "go"]
        assert (await one.cli(*adding, cwd=team.folder)).code == 0
        job = await team.finish(await fired(team, "local"))
        assert (await job.info()).host == "one"
