"""Finding one job among many, looking at it, and waiting for some."""

import asyncio
import json
import re
import shlex
import shutil
import subprocess

import pytest

from outlast.clients.demo.scripted import Reply
from outlast.clients.sdk import Budget
from outlast.services.playing import items_in
from tests.support.scripts import bash, call, gated, lines, prompt_of, task
from tests.support.stack import OUTLAST, run_command
from tests.support.waiting import until


async def test_sessions_show_and_wait(lab):
    lab.configure(permission={"bash": "ask"})
    lab.write("lib/f")
    lab.script(Über=[task("work"), "The answer."], work=["Worked."], asks=[bash("touch a")])
    done, asks = await lab.start("Über", directory=lab.folder / "lib"), await lab.start("asks", until="true")

    waited = await lab.cli("wait", done.id[4:12], asks.id)
    assert (waited.code, waited.out) == (3, "The answer.\n") and "outlast approve per_" in waited.err

    async def listed(*options):
        return (await lab.cli("sessions", "--dir", ".", *options)).out

    found = await listed("--search", "üBER lib")
    assert "project/lib  Über · 1 subagent" in found and "work (@" not in found and "asks" not in found
    found = await listed("--state", "failed,waiting")
    assert "Needs approval: bash: touch a" in found and "Über" not in found
    assert [info["id"] for info in (await lab.cli("sessions", "--limit", "1", "--json")).json] == [asks.id]

    shown = " ".join((await lab.cli("show", asks.id)).out.split())
    assert shown.startswith("waiting asks") and "Check true" in shown and "outlast approve per_" in shown
    shown = (await lab.cli("show", done.id, "--json")).json
    assert (shown["text"], shown["children"][0]["state"], shown["recap"]["files"]) == ("The answer.", "done", [])


@pytest.mark.slow
async def test_waits_exit_codes_and_its_options(lab):
    lab.script(slow=[bash(gated())], refused=[Reply("No.", finish="content_filter")], held=[bash("true")])
    slow, refused = await lab.start("slow"), await lab.start("refused")
    held = await lab.start("held", budget=Budget(steps=1))
    assert (await lab.cli("wait", held.id, "zz")).code == 2
    assert (await lab.cli("wait", held.id, refused.id)).code == 1
    first = await lab.cli("wait", slow.id, held.id, "--any", "--json")
    assert (first.code, [info["reasonCode"] for info in json.loads(first.out)]) == (3, ["max_steps"])
    assert (await lab.cli("wait", held.id, "--to-the-end", "--timeout", "0.2")).code == 124

    both = asyncio.create_task(lab.cli("wait", slow.id, held.id, "--to-the-end"))
    await held.resume(budget=Budget(steps=9))
    lab.write("go")
    assert ((await both).code, (await both).out) == (0, "Done.\nDone.\n")


@pytest.mark.slow
async def test_a_playbooks_progress_and_what_its_job_sleeps_for(lab):
    lab.commit_all()
    lab.script(quick=["Fine."], nap=[call("wait", event="deploy")])
    job = await lab.play('phase("Porting")\nawait each(["quick", "nap"], agent, limit=1)', worktree=True)
    await until(lambda: _sleeps(job), "the sleep")
    shown = " ".join((await lab.cli("show", job.id)).out.split())
    assert "Porting · 1 running · 1 done" in shown and "Sleeps nap: Waiting for the event deploy" in shown
    listed = " ".join((await lab.cli("sessions", "--dir", ".")).out.split())
    assert "project book.py · Porting · 1 running · 1 done" in listed and "Waiting for the event deploy" in listed
    await job.suspend()
    await lab.reaches(job, "suspended")
    assert "Porting · 1 stopped · 1 done" in " ".join((await lab.cli("show", job.id)).out.split())


@pytest.mark.parametrize("name", ["naïve.js", 'a"b', "back\\slash", "tab\there", '새 "것"'])
@pytest.mark.parametrize("quote_path", ["true", "false"])
def test_a_name_that_git_has_quoted_is_an_item_as_it_is_on_the_disk(tmp_path, name, quote_path):
    (tmp_path / name).touch()
    line = f"git init --quiet && git -c core.quotePath={quote_path} ls-files --others"
    printed = subprocess.check_output(line, shell=True, cwd=tmp_path, text=True).removesuffix("\n")
    assert items_in(printed, tmp_path) == [name]
    for text in ('"no\\tfile"', '"\\u00e9"', '"\\000"', '".git"', f'"{"x" * 5000}\\t"'):
        assert items_in(text, tmp_path) == [text]


@pytest.mark.slow
async def test_a_map_that_fails_says_what_did_not_land_and_goes_on_with_only_that(lab):
    lab.write("é")
    lab.commit_all()
    lab.model.script = lambda request: lines(bash(prompt_of(request)))(request)
    check = f"test ! -e bad || test -e {lab.user_home}/mended"
    ran = await lab.cli("map", "-j", "1", "--check", check, "echo >> {}", stdin=b'bad\n"\\303\\251"\n' + "é\n".encode())
    assert ran.code == 1 and "done more than once: é\n" in ran.err and "What has landed is on" in ran.err
    (job,) = re.findall(r"outlast resume (\w+)", ran.err)
    shown = " ".join((await lab.cli("show", job)).out.split())
    assert re.search(r"Jobs \w+ done echo >> bad not landed", shown) and f"outlast resume {job}" in shown
    assert shown.count("not landed") == 1

    lab.write(lab.user_home / "mended")
    ran = await lab.cli("resume", job, "--attach")
    assert (ran.out, re.findall(r"(?m)^\[./3\] (.*)", ran.err)) == ("Landed 3 of 3.\n", ["bad: done"])


async def test_run_names_the_model_that_counts_and_does_not_advise_merging_failed_work(lab):
    lab.commit_all()
    lab.script(Reply("No.", finish="content_filter"))
    ran = await lab.cli("run", "go", "--worktree", "-m", "scripted/model", "-m", "scripted/other")
    assert "Only the last model is used: scripted/other" in ran.err and lab.model.requests[0].body["model"] == "other"
    assert ran.code == 1 and "To look at it: outlast diff" in ran.err and "outlast merge" not in ran.err


async def _sleeps(job):
    return (await job.info()).reason_code == "sleeping"


_ASKING = {
    "bash": 'eval "$(outlast completion bash)"; COMP_WORDS=(outlast show {}); COMP_CWORD=2; '
    '_outlast_completion outlast; echo "${{COMPREPLY[@]}}"',
    "fish": "outlast completion fish | source; complete --do-complete 'outlast show {}'",
}


@pytest.mark.slow
@pytest.mark.parametrize("shell", _ASKING)
async def test_a_shell_completes_a_sessions_id(lab, shell):
    if not (program := shutil.which(shell)):
        pytest.skip(f"{shell} is not installed")
    job = await lab.run(prompt="One, two")
    lab.write(lab.user_home / "bin/outlast", f'#!/bin/sh\nexec {shlex.join(OUTLAST)} "$@"\n').chmod(0o755)
    environment = lab.environment | {"PATH": f"{lab.user_home / 'bin'}:{lab.environment['PATH']}"}
    ran = await run_command(program, "-c", _ASKING[shell].format(job.id[:10]), env=environment, cwd=lab.folder)
    assert ran.out.strip() == job.id + "\tdone: One two" * (shell == "fish")


async def test_completion_in_a_new_home_makes_no_store(own_stack):
    asked = {"_OUTLAST_COMPLETE": "bash_complete", "COMP_WORDS": "outlast show ", "COMP_CWORD": "2"}
    ran = await own_stack.cli(env=asked)
    assert (ran.code, ran.out.strip(), ran.err) == (0, "", "") and not list(own_stack.home.glob("*.db"))
