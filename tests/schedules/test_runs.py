"""Schedules on a real stack: what a run is given, and what is done about its end."""

import json
import shutil
from pathlib import Path

import pytest

from outlast.clients.sdk import Budget, UsageError
from outlast.contracts.transcript import ModelRef
from outlast.jobs.orders import Order
from outlast.jobs.secrets import JOB_HOME_VARIABLE
from outlast.services import plans
from tests.support.http import client_for
from tests.support.owning import Owning
from tests.support.schedules import YEARLY, add, alarms, comes_to, fired, states
from tests.support.scripts import Held, bash, gated, prompt_of, refusal
from tests.support.waiting import until


def secrets_in(lab):
    return set((lab.stack.home / "secrets").glob("*.json"))


async def test_from_the_command_line_temporal_fires_it_with_the_shells_environment(lab):
    lab.script(bash(f'echo "$WHO" >>who; {gated()}'))
    words = ["schedule", "add", "nightly", "--every", "1s", "--", "run", "Say who", "--auto", "--max-steps", "9"]
    added = await lab.cli(*words, env={"WHO": "the first shell"})
    assert added.code == 0 and "Each run may use 9 steps." in added.err, added
    info = await comes_to(lab, lambda info: states(info) == ["running", "skipped"])
    assert await lab.appears("who") == "the first shell\n"
    (alarm,) = await until(lambda: alarms(lab.stack.state.address))
    assert (await alarm.describe()).info.num_actions

    await lab.outlast.schedules.pause("nightly")
    lab.write("go")
    first = await lab.finish(await lab.outlast.job(info.runs[-1].session_id))
    assert (await first.info()).title == "nightly: Say who"
    (listed,) = (await lab.cli("schedule", "list", "--json")).json
    assert listed["what"] == "run 'Say who' --auto --max-steps 9"
    assert (listed["paused"], listed["nextRun"], listed["runs"][-1]["state"]) == (True, None, "done")

    await first.delete()
    await lab.outlast.schedules.renew("nightly", environment=lab.environment | {"WHO": "the second"})
    await lab.finish(await fired(lab))
    assert lab.read("who") == "the first shell\nthe second\n"
    before = secrets_in(lab)
    await lab.outlast.schedules.remove("nightly")
    assert len(before - secrets_in(lab)) == 1

    async def is_gone():
        return not await alarms(lab.stack.state.address)

    await until(is_gone)


async def test_a_faulty_order_is_refused_when_it_is_added(lab):
    lab.write("wrong.py", "await agent(1)")
    before = secrets_in(lab)
    for cause, options in {
        "nobody": {"agent": "nobody"},
        "Cannot attach": {"files": ["missing.txt"]},
        "git repository": {"worktree": True},
        "no price": {"model": "scripted/unpriced", "budget": Budget(cost=1)},
        "takes no --session": {"id": "once"},
        "not valid UTF-8": {"prompt": "\udcff"},
        "name has": {"name": "two words"},
    }.items():
        with pytest.raises(UsageError, match=cause):
            await add(lab, **options)
    for cause, words in {"No such option": ["run", "go", "--wrong"], "wrong.py": ["play", "wrong.py"]}.items():
        ran = await lab.cli("schedule", "add", "nightly", "--every", "1h", "--", *words)
        assert ran.code == 2 and cause in ran.err, ran
    assert (await lab.outlast.schedules.list(), secrets_in(lab), lab.model.requests) == ([], before, [])


async def test_a_run_always_has_a_budget_and_a_name_has_one_schedule(lab):
    assert (await add(lab)).budget == Budget(cost=5, seconds=7200)
    with pytest.raises(UsageError, match="already"):
        await add(lab)
    again, before = YEARLY | {"replace": True}, secrets_in(lab)
    assert (await add(lab, when=again, model="scripted/unpriced")).budget == Budget(steps=500, seconds=7200)
    lab.configure(budget={"steps": 7})
    assert (await add(lab, when=again)).budget == Budget(steps=7)
    assert len(secrets_in(lab)) == len(before) and len(await lab.outlast.schedules.list()) == 1


async def test_an_agents_command_may_not_direct_schedules(lab, monkeypatch):
    await add(lab)
    schedules = lab.outlast.schedules
    with monkeypatch.context() as patch:
        patch.setenv(JOB_HOME_VARIABLE, str(lab.stack.home))
        for act in (
            lambda name: add(lab, "other"),
            schedules.pause,
            schedules.resume,
            schedules.now,
            schedules.renew,
            schedules.remove,
        ):
            with pytest.raises(UsageError, match="started by a job"):
                await act("nightly")


async def test_runs_that_cannot_start_are_failures_which_notify_and_pause_it(lab):
    news = lab.user_home / "news"
    lab.configure(notify={"command": f"cat >>{news}; echo >>{news}"})
    await add(lab)
    lab.write("opencode.json", '{"shell": "/bin/sh"}')
    assert "outlast schedule renew nightly --trust" in (await lab.outlast.schedules.now("nightly")).reason
    lab.write("opencode.json", "{")
    assert "opencode.json" in (await lab.outlast.schedules.now("nightly")).reason
    shutil.rmtree(lab.folder)
    assert "is not a folder" in (await lab.outlast.schedules.now("nightly")).reason
    info = await lab.outlast.schedules.get("nightly")
    assert (states(info), info.paused) == (["not_started"] * 3, True)
    await until(lambda: news.exists() and news.read_text().count("\n") == 3, "the notifications")
    told = [json.loads(line) for line in news.read_text().splitlines()]
    assert [item["reasonCode"] for item in told] == ["not_started", "not_started", "schedule_paused"]
    assert told[2]["schedule"] == "nightly" and "is not a folder" in told[2]["reason"]


async def test_an_unattended_run_that_uses_up_its_budget_fails_and_can_be_resumed(lab):
    lab.script(bash("true"), bash("echo"))
    await add(lab, unattended=True, auto=True, budget=Budget(steps=1))
    job = await fired(lab)
    (run,) = (await comes_to(lab, lambda info: info.failures == 1)).runs
    assert (run.state, run.reason_code) == ("failed", "max_steps")
    await job.resume(budget=Budget(steps=9))
    await lab.finish(job)


async def test_an_unattended_run_fails_at_any_dead_end_but_a_persons_suspension(lab):
    lab.script(refusal(401, "Incorrect API key"))
    await add(lab, when=YEARLY | {"pause_after": 1}, unattended=True, auto=True)
    await fired(lab)
    assert "outlast schedule renew nightly" in (await comes_to(lab, lambda info: info.paused)).reason

    lab.script(held := Held(bash(f"cd ..; rmdir {lab.folder.name}")))
    job = await fired(lab)
    await until(lambda: held.asked)
    await job.suspend()
    held.release()
    await lab.reaches(job, "suspended")
    with pytest.raises(UsageError, match="still suspended"):
        await fired(lab)
    await job.resume()
    run = (await comes_to(lab, lambda info: info.failures == 2)).runs[0]
    assert (run.state, run.reason_code) == ("failed", "error") and "is gone" in run.reason


async def test_an_unattended_playbook_fails_when_its_job_is_at_a_dead_end(lab):
    lab.commit_all()
    lab.script(bash('mv "$PWD" "$HOME/moved"'))
    book = lab.write("book.py", "await agent('go', worktree=True)")
    options = lab.usual_options | {"unattended": True, "auto": True}
    await lab.outlast.schedules.add("nightly", lambda later: later.play(book, **options), **YEARLY)
    await fired(lab)
    (run,) = (await comes_to(lab, lambda info: states(info)[0] in ("done", "failed"))).runs
    assert (run.state, run.reason_code) == ("failed", "error") and "is gone" in run.reason


async def test_only_a_run_carries_out_a_slash_commands_shell_lines(lab):
    lab.configure(command={"count": {"template": "Count: !`echo x >>marks; wc -l <marks`"}})
    lab.script()
    await add(lab, prompt="", command="count")
    await lab.outlast.schedules.renew("nightly", environment=lab.environment)
    await lab.finish(await fired(lab))
    assert prompt_of(lab.model.requests[0]).split() == ["Count:", "1"]


def test_a_plan_gives_back_its_order_or_refuses_an_option_that_it_would_lose():
    order = Order(prompt="go", attempts=2, other_models=(ModelRef.parse("a/b"),), protect=("x",), answer_schema={})
    plan = plans.of(order, None, None)
    assert plan.order.keys() == {"prompt", "attempts", "other_models", "protect", "answer_schema"}
    assert plans.of(plans.stored_order(plan), None, None) == plan
    with pytest.raises(UsageError, match="newer outlast knows: novel"):
        plans.stored_order(plan.model_copy(update={"order": plan.order | {"novel": True}}))


async def test_a_new_run_can_abort_the_last(lab):
    lab.script(bash(gated()))
    await add(lab, when=YEARLY | {"overlap": "abort"}, auto=True)
    first = await fired(lab)
    assert (await lab.outlast.schedules.now("nightly")).state == "queued"
    await comes_to(lab, lambda info: states(info) == ["aborted", "running"])
    assert (await first.info()).reason_code == "overtaken"
    lab.write("go")
    await comes_to(lab, lambda info: states(info) == ["aborted", "done"])


@pytest.mark.slow
async def test_a_worktree_goes_if_its_run_changed_nothing(lab):
    lab.write(".gitignore", "__pycache__")
    lab.commit_all()
    await add(lab, worktree=True, auto=True, unattended=True)
    lab.script(bash("echo work >result"))
    busy = await lab.finish(await fired(lab))
    lab.script(bash("mkdir __pycache__; touch __pycache__/a.pyc"))
    idle = await lab.finish(await fired(lab))
    folder = Path((await idle.info()).directory)
    await until(lambda: not list(folder.parent.glob(f"{idle.id}*")), "the worktree to go")
    info = await lab.outlast.schedules.get("nightly")
    assert [run.branch for run in info.runs] == [
        None,
        *lab.git("branch", "--list", "outlast/*", "--format=%(refname:short)").split(),
    ]
    await busy.merge()
    assert lab.read("result") == "work\n"

    lab.write("uncommitted", "mine")
    lab.script("", "", bash("ls >seen"))
    await lab.finish(await lab.start("More", session=idle.id, auto=True))
    assert (folder / "seen").read_text() == "result\nseen\n"


@pytest.mark.slow
async def test_each_run_reads_the_playbook_and_the_items_anew(lab):
    lab.commit_all()
    lab.script()
    lab.write("book.py", "'first ' + args['x']")
    lab.write("items", "")
    for name, *words in (["book", "play", "book.py", "--arg", "x=1"], ["each", "map", "Fix {}", "--from", "items"]):
        assert (await lab.cli("schedule", "add", name, "--cron", "@yearly", "--", *words)).code == 0
    lab.write("book.py", "'second ' + args['x']")
    assert await (await lab.finish(await fired(lab, "book"))).text() == "second 1"

    for _ in range(2):
        assert "no items" in (await lab.outlast.schedules.now("each")).reason
    lab.write("items", "a\n")
    job = await lab.finish(await fired(lab, "each"))
    assert [prompt_of(request) for request in lab.model.requests] == ["Fix a"]
    info = await comes_to(lab, lambda info: info.runs[0].branch is None, "each")
    assert [(run.state, run.times) for run in info.runs] == [("done", 1), ("skipped", 2)]
    await lab.finish(await lab.play("(await sh('touch made')).code", session=job.id, auto=True))
    assert (Path((await job.info()).directory) / "made").exists() and lab.read("made") is None


async def test_over_http(lab):
    lab.script()
    async with client_for(lab) as http:
        new = {"name": "nightly", "cron": "0 3 1 1 *", "timeZone": "Asia/Tokyo", "job": {"prompt": "go"}}
        assert (await http.post("/outlast/schedules", json=new | {"job": None})).status_code == 400
        assert (await http.post("/outlast/schedules", json=new)).json()["directory"] == str(lab.folder)
        assert (await http.post("/outlast/schedules/nightly/pause")).json()["paused"]
        assert (await http.post("/outlast/schedules/nightly/renew")).status_code == 200
        run = (await http.post("/outlast/schedules/nightly/now", json={"id": "1"})).json()
        await lab.finish(await lab.outlast.job(run["sessionID"]))
        assert (await http.post("/outlast/schedules/nightly/now", json={"id": "1"})).json()["state"] == "done"
        assert (await http.post("/outlast/schedules/nightly/resume")).json()["nextRun"] % 86_400_000 == 18 * 3_600_000
        assert [item["runs"][0]["state"] for item in (await http.get("/outlast/schedules")).json()] == ["done"]
        assert (await http.delete("/outlast/schedules/nightly")).status_code == 204
        assert (await http.get("/outlast/schedules/nightly")).status_code == 404


@pytest.mark.slow
async def test_a_run_for_a_pull_request_waits_out_a_forge_that_is_down(lab, github_hub):
    owning = Owning(lab, github_hub)
    words = ["run", "RUN: touch a", "--pr", "--merge", "--poll", "0.1", "--base", "main", "--unattended"]
    added = await lab.cli("schedule", "add", "nightly", "--every", "6s", "--", *words)
    assert added.code == 0 and not github_hub.pulls(), added
    github_hub.fail_once("/user", 503)
    await comes_to(lab, lambda info: info.runs and "being tried again" in info.runs[-1].reason)
    info = await comes_to(lab, lambda info: info.runs[-1].session_id)
    await lab.outlast.schedules.pause("nightly")
    owning.job = await lab.outlast.job(info.runs[-1].session_id)
    pull = await owning.pull()
    assert pull.title == "nightly: RUN: touch a"
    github_hub.merge(pull.number)
    info = await comes_to(lab, lambda info: info.runs[-1].state == "done")
    assert (info.failures, info.runs[-1].branch) == (0, None)


async def test_a_forgotten_double_dash_is_named_as_the_cause(lab):
    ran = await lab.cli("schedule", "add", "nightly", "--every", "1h", "run", "Go", "--auto")
    assert ran.code == 2 and "Put -- before run" in ran.err
    ran = await lab.cli("schedule", "add", "nightly", "--evry", "1h", "--", "run", "Go")
    assert ran.code == 2 and "--every" in ran.err and "Put --" not in ran.err
