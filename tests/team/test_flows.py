"""The main flows, on PostgreSQL and workers of their own."""

import pytest

from outlast.clients.sdk import UsageError
from tests.support.scripts import bash, call, gated, task
from tests.support.stack import is_alive
from tests.support.waiting import until


async def test_the_main_flows(team):
    team.write("a.txt", "one\n")
    team.commit_all()
    with pytest.raises(UsageError, match="No host is up"):
        await team.start()
    assert "No worker serves" in (await team.cli("run", "go")).err
    await team.add_hosts("north", "south", permission={"bash": {"touch *": "ask"}})
    listed = (await team.cli("hosts", "--json")).json
    assert [(host["name"], host["state"]) for host in listed] == [("north", "up"), ("south", "up")]

    for flow in (a_pushed_branch, delegation_and_approval, control, a_hosts_own_folder, a_missing_repository):
        await flow(team)


async def a_pushed_branch(team):
    team.git("tag", "v1")
    team.write("a.txt", "later\n")
    team.commit_all()
    team.script(call("edit", filePath="a.txt", oldString="one", newString="two"), bash("echo b >b.txt"), "Edited.")
    ran = await team.cli("run", "go", "--repo", team.folder, "--ref", "v1", "--push")
    assert ran.code == 0 and "Edited." in ran.out, ran
    job = await team.outlast.job((await team.outlast.sessions())[-1].id)
    branch = f"outlast/{job.id[4:14]}"
    assert (team.git("show", f"{branch}:a.txt"), team.git("show", f"{branch}:b.txt")) == ("two\n", "b\n")
    assert [item.file for item in await job.diff()] == ["a.txt", "b.txt"]
    assert team.read("a.txt") == "later\n"

    team.script("", "", "", bash("cat b.txt"), "Still there.")
    await team.finish(await team.start("again", session=job.id))
    assert team.told[-1] == "b\nExit code: 0"


async def delegation_and_approval(team):
    team.script(go=[task("child")], child=[bash("touch made"), "The child's answer."])
    job = await team.start()
    request = await team.request(job)
    assert (await team.cli("approve", request.id)).code == 0
    await team.finish(job)
    assert "The child's answer." in team.told[0] and [item.file for item in await job.diff()] == ["made"]


async def control(team):
    pid, go = team.outside("pid"), team.outside("go")
    team.script(bash(f"echo $$ >{pid}; {gated(go)}"), bash(f"echo $$ >{pid}; sleep 600"))
    job = await team.start(auto=True)
    first = await team.appears(pid)
    await job.suspend()
    await team.signal(job, "steer", "use pathlib")
    go.touch()
    await team.reaches(job, "suspended")
    await job.resume()
    await until(lambda: team.read(pid) not in ("", first), "the second command")
    assert team.model.requests[-1].contents("user") == ["go", "use pathlib"]
    assert (await job.abort()).state == "aborted" and not is_alive(int(team.read(pid)))


async def a_hosts_own_folder(team):
    host = team.stack.hosts["south"]
    team.script(bash("echo here >c.txt"))
    ran = await host.cli("run", "go", "--dir", team.folder)
    assert (ran.code, team.read("c.txt")) == (0, "here\n"), ran
    info = (await team.outlast.sessions())[-1]
    assert "Only a job that was started with --repo" in (await team.cli("move", info.id)).err
    assert (await host.cli("undo", info.id)).code == 0 and team.read("c.txt") is None


async def a_missing_repository(team):
    job = await team.start(repo=str(team.outside("none")))
    assert "does not exist" in (await team.reaches(job, "suspended")).reason
    assert (await job.abort()).state == "aborted"


async def test_the_embedded_stack_takes_a_repository_too(lab):
    lab.commit_all()
    job = await lab.run(bash("echo x >f"), directory=None, repo=str(lab.folder))
    assert [item.file for item in await job.diff()] == ["f"] and lab.read("f") is None


@pytest.mark.parametrize("address", ["--upload-pack=x", "https://me:secret@example.invalid/a.git", " "])
async def test_an_address_that_is_an_option_or_holds_a_credential_is_refused(lab, address):
    with pytest.raises(UsageError):
        await lab.start(directory=None, repo=address)
