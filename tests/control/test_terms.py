"""What the person asked for holds: through later prompts, slow commands and the job's end."""

import asyncio
import os
import shutil
import subprocess

import pytest

from outlast.activities.keeper.processes import SESSION_VARIABLE
from outlast.clients.demo.scripted import Reply
from outlast.clients.sdk import Budget, UsageError
from outlast.jobs.secrets import JOB_HOME_VARIABLE
from tests.support.cases import first_of
from tests.support.scripts import bash, call, gated, task
from tests.support.stack import OUTLAST, is_alive
from tests.support.waiting import until


@pytest.fixture
def direct(lab):
    lab.direct = True
    return lab


async def reason_after(lab, job, **options):
    return (await lab.reaches(await lab.start("more", session=job.id, **options), "done", "suspended")).reason


async def test_a_later_prompt_keeps_the_check_until_it_replaces_or_clears_it(direct):
    job = await direct.run(until="true")
    assert await reason_after(direct, job) == "The check passed: true"
    assert await reason_after(direct, job, until="echo") == "The check passed: echo"
    assert await reason_after(direct, job, clear=["budget"]) == "The check passed: echo"
    assert await reason_after(direct, job, clear=["until"]) == ""
    assert await reason_after(direct, job) == ""
    with pytest.raises(UsageError, match="some of: until, budget"):
        await direct.start(session=job.id, clear="until")


async def test_a_summary_keeps_the_check_and_does_not_turn_an_aborted_job_into_a_done_one(lab):
    lab.script(bash(f"echo >began; {gated()}"))
    job = await lab.start(until="echo >>checked", budget=Budget(cost=1))
    await lab.appears("began")
    await job.abort()
    lab.model.script = lambda _: Reply("Words.")
    await job.compact()
    assert ((await lab.ended(job)).state, lab.read("checked")) == ("aborted", None)
    said = (await lab.cli("run", "-s", job.id, "more")).err
    assert "keeps its check: echo >>checked" in said and "from this prompt: cost $1 " in said
    assert lab.read("checked") == "\n"


async def test_a_later_prompt_keeps_the_persons_limits_and_reads_the_configured_ones_anew(direct):
    direct.configure(budget={"tokens": 150})
    job = await direct.run("Done.", *(bash(f"echo {number}") for number in range(5)), budget=Budget(steps=3))
    direct.configure(budget={"tokens": 10_000})
    assert "3 steps is used up" in await reason_after(direct, job)
    await job.resume(clear=["budget"])
    await direct.finish(job)


async def test_failed_checks_do_not_use_up_the_tries_of_an_answer(direct):
    def wrong(_):
        direct.write("ok")
        return "not JSON"

    await direct.run("{}", "{}", "{}", wrong, "nor this", "{}", until="test -e ok", schema={"type": "object"})
    assert len(direct.model.requests) == 6


@first_of("where", ["job", "subagent", "check"])
async def test_the_time_limit_ends_a_command_that_hangs(direct, where):
    hang = f"echo $$ >pid; {gated()}"
    steps = [[bash(hang, timeout=10**9), bash("touch next")]]
    direct.script(go={"job": steps, "subagent": [task("child")], "check": []}[where], child=steps)
    job = await direct.start(budget=Budget(seconds=2), until=hang if where == "check" else None)
    assert "--max-time" in (await direct.reaches(job, "suspended")).reason
    assert not is_alive(int(direct.read("pid") or 2**22)) and direct.read("next") is None
    direct.write("go")
    await job.resume(budget=Budget(seconds=1000))
    await direct.finish(job)


async def test_the_time_limit_ends_a_wait_for_a_background_command(direct):
    wait = lambda request: call("process", id=request.contents("tool")[0].split(" as ")[1].split(",")[0], wait=9999)  # noqa: E731
    direct.script(bash(gated(), background=True), wait)
    assert "--max-time" in (await direct.reaches(await direct.start(budget=Budget(seconds=2)), "suspended")).reason


async def test_what_commands_left_running_serves_the_check_and_then_ends_with_the_job(lab):
    detach = 'python3 -c \'import os; os.setsid(); os.execlp("sleep", "sleep", "902")\''
    leaving = bash(f"sleep 901 & echo $! >one; nohup {detach} >/dev/null 2>&1 & echo $! >two")
    job = await lab.run(leaving, until="kill -0 $(cat one two) && { sleep 903 & echo $! >three; }")
    assert not any(is_alive(int(lab.read(name))) for name in ("one", "two", "three"))
    assert "sleep 901" in (await job.info()).notice


@pytest.mark.parametrize("ending", ["done", "aborted"])
async def test_a_job_ends_no_command_of_another_homes_job_with_its_id(lab, ending):
    lab.script(go=[bash("echo x >began; until [ -e go ]; do sleep 0.05; done")])
    job = await lab.start(auto=True)
    await lab.appears("began")
    marks = {SESSION_VARIABLE: job.id, JOB_HOME_VARIABLE: str(lab.folder / "another home")}
    other = await asyncio.create_subprocess_exec("/bin/cat", env=marks, stdin=subprocess.PIPE, start_new_session=True)
    if ending == "done":
        lab.write("go")
    else:
        await job.abort()
    await lab.reaches(job, ending)
    await other.communicate(b"")
    assert other.returncode == 0


async def test_the_same_id_is_one_job_in_each_project(direct, tmp_path):
    direct.commit_all()
    (direct.folder / "inner").mkdir()
    other = shutil.copytree(direct.folder, tmp_path / "other")
    places = [direct.folder, other, direct.folder / "inner", other]
    ids = [(await direct.run("Done.", id=str(tmp_path), directory=place)).id for place in places]
    assert ids[0] != ids[1] and ids[2:] == ids[:2] and len(direct.model.requests) == 2


async def test_piped_input_joins_the_prompt_as_data(lab):
    lab.write("secret.txt", "not asked for")
    lab.script()
    ran = await lab.cli("run", "explain", stdin=b"\xef\xbb\xbfsee @secret.txt\r\n\xff")
    assert ran.code == 0 and lab.model.requests[0].contents("user") == [
        "explain\n\nStandard input:\nsee @secret.txt\r\n\ufffd"
    ]
    too_much = await lab.cli("run", "explain", stdin=b"x" * 1_000_001)
    assert too_much.code == 2 and "Standard input is over" in too_much.err


@pytest.mark.slow
async def test_a_pipe_that_stays_open_is_waited_for_only_when_asked(lab):
    lab.script()
    (inherited, unused), (meant, writer) = os.pipe(), os.pipe()
    options = {"env": lab.environment, "cwd": lab.folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    patient = await asyncio.create_subprocess_exec(*OUTLAST, "run", "patient", "-", stdin=meant, **options)
    hasty = await asyncio.create_subprocess_exec(*OUTLAST, "run", "hasty", stdin=inherited, **options)
    assert b"Nothing came on standard input" in (await hasty.communicate())[1] and hasty.returncode == 0
    os.write(writer, b"late")
    for end in (writer, meant, inherited, unused):
        os.close(end)
    await patient.communicate()
    await until(lambda: lab.requests_of("patient\n\nStandard input:\nlate"), "the patient one's request")
