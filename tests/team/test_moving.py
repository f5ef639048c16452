"""A job outlives its host."""

import signal

import pytest

from tests.support.scripts import Held, bash, call, gated, task
from tests.support.waiting import until

SOON = ("--move-after", "4s")


def grow(mark):
    """An edit that would show a second landing."""
    return call("edit", filePath="f", oldString="end", newString=f"{mark} end")


def result(team, job, name):
    return team.git("show", f"outlast/{job.id[4:14]}:{name}")


@pytest.mark.slow
async def test_a_host_dies_for_good_and_the_job_finishes_on_the_other(team):
    team.write("f", "end\n")
    team.write("old", "to be deleted\n")
    team.write(".gitignore", "built\n")
    runs = team.outside("runs")
    await team.add_hosts("north", "south", options=SOON)
    team.script(
        go=[grow("a"), bash("echo x >>log; rm old; echo >built; ln -s f link; chmod +x log"), task("child"), grow("d")],
        child=[grow("b"), bash(f"echo lost >>log; echo ran >>{runs}; sleep 600"), grow("c"), bash("ls")],
    )
    job = await team.start(push=True, auto=True)
    await team.appears(runs)
    first = await team.host_of(job)

    first.die()
    await team.finish(job)

    assert await team.host_of(job) is not first
    assert (result(team, job, "f"), result(team, job, "log"), team.read(runs)) == ("a b c d end\n", "x\n", "ran\n")
    modes = [line.split()[::3] for line in team.git("ls-tree", f"outlast/{job.id[4:14]}").splitlines()]
    assert modes == [["100644", ".gitignore"], ["100644", "f"], ["120000", "link"], ["100755", "log"]]
    last = team.requests_of("child")[-1]
    assert "outcome of this call is unknown" in last.contents("tool")[1]
    assert "Not carried over" in last.contents("user")[-1] and "built" not in last.contents("tool")[-1]


@pytest.mark.slow
async def test_a_stalled_worker_that_wakes_up_after_its_job_has_moved_changes_nothing(team):
    team.write("f", "end\n")
    hosts = await team.add_hosts("north", "south", options=SOON)
    first_reply = Held(grow("a"))
    team.script(first_reply, grow("b"))
    job = await team.start(push=True)
    await until(lambda: first_reply.asked, "the first request")
    sleeper = await team.host_of(job)
    sleeper.arm("tool.ran", "STOP")
    first_reply.release()

    await team.finish(job)
    before = await job.export(), team.git("for-each-ref"), len(team.model.requests)
    assert sleeper.fired("tool.ran") and await team.host_of(job) in set(hosts) - {sleeper}
    sleeper.process.send_signal(signal.SIGCONT)
    await until(lambda: not list(sleeper.home.glob("attempts/*/*")), "the woken attempt to end")
    await until(lambda: not list(sleeper.home.glob("clones/*/f")), "the old clone to be removed")

    assert [path.read_text() for path in sleeper.home.glob("kept/*/f")] == ["a end\n"]  # It was never recorded.
    assert (await job.export(), team.git("for-each-ref"), len(team.model.requests)) == before
    assert result(team, job, "f") == "a b end\n"


@pytest.mark.slow
async def test_a_move_on_request_ends_the_old_command_and_carries_a_pending_approval(team):
    team.write("f", "end\n")
    await team.add_hosts("north", "south", permission={"bash": {"touch *": "ask"}})
    began = team.outside("began")
    team.script(grow("a"), bash(f"echo >{began}; {gated()}"), bash("touch made"), grow("b"))
    job = await team.start(push=True, auto=False)
    await team.outlast.approve((await team.request(job)).id)  # It writes outside the project.
    await team.appears(began)
    first = await team.host_of(job)

    assert (await team.cli("move", job.id)).code == 0
    request = await team.request(job)
    await until(lambda: not first.commands(), "the old host to end its command")
    assert await job.move() == first.name
    await team.outlast.approve(request.id)
    await team.finish(job)
    assert (result(team, job, "f"), result(team, job, "made")) == ("a b end\n", "")
