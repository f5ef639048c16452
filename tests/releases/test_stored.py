"""What a release has stored opens whole under today's code, and its jobs go on from where they stood."""

import json

import pytest
from temporalio.client import WorkflowExecutionStatus, WorkflowHistory
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from outlast import __version__
from outlast.workflows.session import SessionWorkflow
from tests.releases import contents
from tests.releases.stories import PROVIDERS
from tests.support.lab import outputs_of
from tests.support.scripts import bash, cast
from tests.support.waiting import until

STORED = "This step is in the store, and is not to be asked for again."


@pytest.fixture(params=["thawed_home", "thawed_team"])
def site(request, release):
    return request.getfixturevalue(request.param)


async def test_it_opens_whole_and_its_jobs_finish(site):
    await everything_reads_as_it_did(site)
    await the_histories_replay(site)

    site.model.script = cast(
        approval=[STORED, "Approved."],
        repository=[STORED, STORED, "Approved."],
        delegation=[STORED, "Delegated.", "Followed up."],
        subagent=[STORED, "The subagent's answer."],
        worktree=[STORED, bash("echo later >later.txt"), "Worked apart."],
        command_lost=[STORED, "Looked into it."],
        command_ended=[STORED, "Saw it end."],
        undone=[STORED, STORED, STORED, "Went on."],
        sleeping=[STORED, "Woke."],
        scheduled=[bash("echo once >>effects")],
    )
    await site.start_worker()
    for story in (approval, repository, delegation, worktree, command_lost, command_ended, undone):
        await story(site, await site.outlast.job(site.ids[story.__name__]), site.project(story.__name__))
    if "playbook" in site.ids:  # Release 0.1.0 had none of these.
        for story in (sleeping, playbook):
            await story(site, await site.outlast.job(site.ids[story.__name__]), site.project(story.__name__))
        await the_schedule_runs(site)
    await the_releases_own_runs_complete(site)
    assert STORED not in json.dumps(await contents.of(site.outlast))


async def everything_reads_as_it_did(site):
    assert site.contents.keys() == set(site.ids.values())
    for provider in PROVIDERS:
        assert f"signed+by+{provider}" in json.dumps(site.contents[site.ids[provider]])
    for session in site.contents.values():
        session["export"]["info"]["version"] = __version__  # That of the code that exports.
    assert contents.within(await contents.of(site.outlast), site.contents) == site.contents


async def the_histories_replay(site):
    runner = UnsandboxedWorkflowRunner()
    replayer = Replayer(workflows=[SessionWorkflow], data_converter=pydantic_data_converter, workflow_runner=runner)
    for session_id in site.ids.values():
        text = site.read(site.place / "histories" / f"{session_id}.json")
        await replayer.replay_workflow(WorkflowHistory.from_json(session_id, text))


async def the_releases_own_runs_complete(site):
    """Had Temporal lost them, the reconciler would have finished the jobs with new runs."""
    assert "subagent" in site.open_runs
    for name, run_id in site.open_runs.items():
        workflow = await site.stack.workflow(site.ids[name])

        async def closed(workflow=workflow):
            return (run := await workflow.describe()).close_time and run

        run = await until(closed, f"the workflow of {name} to close")
        assert (run.run_id, run.status) == (run_id, WorkflowExecutionStatus.COMPLETED)


async def approval(site, job, project):
    assert not (project / "approved").exists()
    await site.signal(job, "approve")
    await site.finish(job)
    assert (project / "approved").is_dir() and await outputs_of(job) == ["(no output)\nExit code: 0"]


async def repository(site, job, _project):
    await site.outlast.approve((await site.request(job)).id)
    await site.finish(job)
    (change,) = await job.diff()
    assert change.file == "notes.txt" and "-before\n+after\n" in change.patch


async def delegation(site, job, project):
    await site.finish(job)
    assert "The subagent's answer." in (await outputs_of(job))[0] and site.read(project / "effects") == "once\n"
    assert [message.text for message in (await job.messages())[-2:]] == ["And then this.", "Followed up."]


async def worktree(site, job, project):
    await site.finish(job)
    assert site.read(project / "notes.txt") == "before\n"
    await job.merge()
    assert (site.read(project / "notes.txt"), site.read(project / "later.txt")) == ("after\n", "later\n")


async def command_lost(site, job, project):
    (output,) = await outputs_of(await site.finish(job))
    assert "unknown" in output and "Begun." in output and site.read(project / "effects") == "once\n"


async def command_ended(site, job, project):
    (output,) = await outputs_of(await site.finish(job))
    assert output.startswith("Ended.\nExit code: 7") and site.read(project / "effects") == "once\n"


async def undone(site, job, project):
    def files():
        return site.read(project / "notes.txt"), site.read(project / "made.txt")

    assert files() == ("before\n", None)
    await job.redo()
    assert files() == ("after\n", "made\n")
    await job.undo()
    assert files() == ("before\n", None)
    await site.finish(await site.start("Go on.", session=job.id, directory=project))
    assert await job.text() == "Went on."


async def sleeping(site, job, _project):
    await job.send("go", "It has come.")
    (output,) = await outputs_of(await site.finish(job))
    assert "It has come." in output and await job.text() == "Woke."


async def playbook(site, job, project):
    await job.send("go", "Both have landed.")
    await site.finish(job)
    files = [site.read(project / name) for name in ("notes.txt", "second.txt", "effects")]
    assert files == ["after\n", "second\n", "once\n"] and await job.text() == "Both have landed."
    assert len(await site.children(job)) == 2


async def the_schedule_runs(site):
    async def started():
        return [run.session_id for run in (await site.outlast.schedules.get("nightly")).runs if run.session_id]

    await site.outlast.schedules.now("nightly")
    (session_id,) = await until(started, "the run")
    await site.finish(await site.outlast.job(session_id))
    assert site.read(site.project("scheduled") / "effects") == "once\n"
