"""An owner that is stopped and resumed, and one whose job, reviewer or forge does the unexpected."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from outlast.clients.sdk import Budget, UsageError
from outlast.jobs import control
from outlast.services import submitting
from outlast.store.errors import StoreUnavailable
from outlast.store.schema import notifications
from tests.support import schedules
from tests.support.lab import calls_of
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def gate(folder):
    return f"touch {folder}/began; until [ -e {folder}/go ]; do sleep 0.02; done"


def hook(lab, name, command):
    lab.write(f".git/hooks/{name}", f"#!/bin/sh\n{command}\n").chmod(0o755)


def set_back(owning, branch, commit):
    owning.lab.git("push", "--quiet", "--force", "--no-verify", owning.hub.url_for("owner"), f"{commit}:{branch}")


def files_on(owning):
    return owning.show(owning.branch, "ls-tree", "--name-only", "{}").split()


async def nothing_left_to_tell(lab):
    async def is_empty():
        return not await lab.outlast._store.read(lambda tx: tx.events._connection.scalar(notifications.select()))

    await until(is_empty, "the notifications")


async def test_no_hook_gets_the_token(on_gitea, tmp_path):
    hooks = "$(git rev-parse --git-path hooks)"
    (tmp_path / "hook").write_text(f'#!/bin/sh\n(echo "$0 $1"; cat; env) >>{tmp_path}/seen\n')
    copy = [f"install {tmp_path}/hook {hooks}/{name}" for name in ("pre-push", "reference-transaction")]
    await on_gitea.opened(f"RUN: {'; '.join(copy)}; touch a")
    seen = (tmp_path / "seen").read_text()
    assert "pre-push origin" in seen and f"{on_gitea.head} refs/heads/{on_gitea.branch} {'0' * 40}" in seen
    assert on_gitea.hub.token("bot") not in seen


async def test_a_pre_push_hook_that_fails_runs_once_and_stops_the_push(on_gitea, tmp_path):
    hook(on_gitea.lab, "pre-push", f"echo ran >>{tmp_path}/runs; echo Not on Fridays; exit 1")
    info = await on_gitea.lab.ended(await on_gitea.start())
    assert info.state == "failed" and "Not on Fridays" in info.reason and not on_gitea.hub.tip(info.branch)
    assert (tmp_path / "runs").read_text() == "ran\n"


async def test_the_persons_commits_are_not_published_though_the_job_merges_them(on_gitea):
    lab = on_gitea.lab
    lab.write("private")
    lab.commit_all()
    job = await on_gitea.start("RUN: git merge main; touch a")
    await until(lambda: has_ended_or_opened(on_gitea), "an outcome")
    info = await job.info()
    assert "commits of yours" in info.reason and not on_gitea.hub.tip(info.branch)
    lab.git("push", "--quiet", on_gitea.hub.url_for("owner"), "main")
    await job.resume()
    await on_gitea.pull()


async def has_ended_or_opened(owning):
    return (info := await owning.job.info()).has_ended or info.pull_request


async def test_a_commit_that_is_dropped_during_a_push_does_not_come_back(on_gitea, tmp_path):
    await on_gitea.opened()
    first = on_gitea.head
    on_gitea.hub.push(on_gitea.branch, {"regretted": "\n"})
    hook(on_gitea.lab, "pre-push", gate(tmp_path))
    on_gitea.hub.say(on_gitea.number, "RUN: touch b.txt")
    await on_gitea.sees((tmp_path / "began").exists, "the hook")
    set_back(on_gitea, on_gitea.branch, first)
    (tmp_path / "go").touch()
    await on_gitea.says(1)
    assert files_on(on_gitea) == ["README.md", "a.txt", "b.txt"]


async def test_nor_does_one_whose_push_was_never_noted(on_gitea):
    lab = on_gitea.lab
    await on_gitea.opened()
    first = on_gitea.head
    lab.stack.arm("pull.pushed", "STOP")
    on_gitea.hub.say(on_gitea.number, "RUN: touch unwanted")
    await until(lambda: lab.stack.fired("pull.pushed"), "the push")
    set_back(on_gitea, on_gitea.branch, first)
    await lab.stack.kill("worker")
    await on_gitea.says(1)
    assert files_on(on_gitea) == ["README.md", "a.txt"]


@pytest.mark.parametrize("mishap", ["abort", "commit on top"])
async def test_a_first_push_that_was_never_noted_still_gets_its_pull_request(on_gitea, mishap):
    lab = on_gitea.lab
    lab.stack.arm("pull.pushed", "STOP")
    job = await on_gitea.start()
    await until(lambda: lab.stack.fired("pull.pushed"), "the push")
    if mishap == "abort":
        await lab.outlast._store.write(job.id, control.stop, job.id)
    else:
        on_gitea.hub.push((await job.info()).branch, {"theirs": "\n"})
    await lab.stack.kill("worker")
    if mishap == "abort":
        await lab.ended(job)
        await job.resume()
    await on_gitea.pull()


async def test_a_refused_merge_is_told_once_and_a_resume_repeats_nothing(on_gitea):
    hub, lab = on_gitea.hub, on_gitea.lab
    await on_gitea.opened(merge=True)
    hub.api("POST", "branch_protections", rule_name="main", required_approvals=2, enable_push=True)
    hub.set_check(on_gitea.head, "tests", "passed")
    hub.review(on_gitea.number, "approval")
    assert "could not merge" in (await on_gitea.says(1))[0]
    for count, text in enumerate(["Why?", "How?"], 2):
        hub.say(on_gitea.number, text)
        await on_gitea.says(count)
    await on_gitea.rests("the merge")
    await on_gitea.job.abort()
    await on_gitea.job.resume()
    await on_gitea.rests("the merge")
    assert (len(on_gitea.said()), len(lab.model.requests)) == (3, 4)

    hub.push("main", {"elsewhere": "\n"})

    async def has_tried_again():
        return [call.tool for call in await calls_of(on_gitea.job) if not call.is_open].count("merge_pull") > 1

    await until(has_tried_again, "another try")
    await on_gitea.looks_again()
    assert len(on_gitea.said()) == 3


async def test_a_new_commit_is_not_green_before_its_checks_have_begun(on_gitea):
    hub, job = on_gitea.hub, await on_gitea.start(merge=True)
    await on_gitea.pull()

    def an_hour_passes(tx):
        sleeps = tx.sessions.get(job.id).standing.sleeps
        earlier = tuple(sleep.model_copy(update={"since": sleep.since - 3_600_000}) for sleep in sleeps)
        tx.sessions.set_standing(job.id, sleeps=earlier)

    await on_gitea.lab.outlast._store.write(job.id, an_hour_passes)
    hub.push(on_gitea.branch, {"late": "\n"})
    await on_gitea.sees(lambda: hub.api("GET", f"pulls/{on_gitea.number}")["head"]["sha"] == on_gitea.head, "the head")
    hub.review(on_gitea.number, "approval")
    await on_gitea.rests("the checks")
    assert hub.pulls()[0].state == "open"


async def test_what_was_settled_during_a_suspension_is_not_worked_on(on_gitea):
    hub, lab = on_gitea.hub, on_gitea.lab
    await on_gitea.opened(rounds=1)
    hub.set_check(first := on_gitea.head, "tests", "failed", "RUN: touch b")
    hub.set_check(await on_gitea.pushes_after(first), "tests", "failed", "RUN: touch c")
    await lab.reaches(on_gitea.job, "suspended")
    hub.merge(on_gitea.number)
    await on_gitea.job.resume()
    await lab.finish(on_gitea.job)
    assert (len(on_gitea.said()), len(lab.model.requests)) == (1, 4)


async def test_an_owner_below_a_map_says_once_that_its_rounds_are_used_up(on_gitea):
    hub, lab = on_gitea.hub, on_gitea.lab
    on_gitea.job = await lab.map("RUN: touch {}", ["a"], pr=True, poll=0.1, rounds=1)
    await on_gitea.pull()
    hub.set_check(first := on_gitea.head, "tests", "failed", "RUN: touch b")
    hub.set_check(await on_gitea.pushes_after(first), "tests", "failed", "RUN: touch c")
    await lab.reaches(on_gitea.job, "waiting")
    await nothing_left_to_tell(lab)
    await on_gitea.job.resume()
    await on_gitea.rests("a review")
    (said,) = on_gitea.said()
    assert "rounds" in said


async def test_a_scheduled_run_says_once_that_its_budget_is_used_up(on_gitea):
    lab = on_gitea.lab
    await schedules.add(lab, prompt="RUN: touch a", pr=True, poll=0.1, unattended=True, budget=Budget(steps=3))
    on_gitea.job = await schedules.fired(lab)
    await on_gitea.pull()
    on_gitea.hub.set_check(on_gitea.head, "tests", "failed", "RUN: touch b")
    await lab.ended(on_gitea.job)
    await nothing_left_to_tell(lab)
    (said,) = on_gitea.said()
    assert "budget" in said


async def test_git_that_is_down_while_the_api_answers_is_waited_out(on_gitea, tmp_path):
    class Unavailable(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(503)

    lab = on_gitea.lab
    await on_gitea.start(f"RUN: {gate(tmp_path)}; touch a")
    await on_gitea.sees((tmp_path / "began").exists, "the command")
    with HTTPServer(("127.0.0.1", 0), Unavailable) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        lab.git("remote", "set-url", "origin", f"http://127.0.0.1:{server.server_port}/owner/project.git")
        try:
            (tmp_path / "go").touch()
            await on_gitea.rests("the forge")
            lab.git("remote", "set-url", "origin", on_gitea.hub.clone_url)
            await on_gitea.pull()
        finally:
            server.shutdown()


async def test_a_pull_request_is_still_looked_after_when_its_issue_is_deleted(on_gitea):
    await on_gitea.opened()
    on_gitea.hub.api("DELETE", f"issues/{on_gitea.issue}")
    on_gitea.hub.merge(on_gitea.number)
    await on_gitea.lab.finish(on_gitea.job)
    assert "was merged" in await on_gitea.job.text()


async def test_what_comes_before_a_numbered_line_is_posted_too(on_gitea):
    await on_gitea.opened()
    on_gitea.answer = "The standard demands it [1].\n\n[1] Section 4."
    on_gitea.hub.say(on_gitea.number, "Why?")
    (said,) = await on_gitea.says(1)
    assert "The standard demands it" in said and "Section 4." in said


async def test_a_branch_that_is_in_the_way_is_named_with_its_remedy(on_gitea):
    lab = on_gitea.lab
    info = await lab.ended(await on_gitea.start("Nothing to run."))
    with pytest.raises(UsageError, match=f"outlast delete {info.id}"):
        await lab.outlast.issue(on_gitea.issue, **on_gitea.options)
    await on_gitea.job.delete()
    lab.git("branch", info.branch)  # As a start that was killed leaves it.
    with pytest.raises(UsageError, match=f"no job has it.*git branch -m {info.branch}"):
        await lab.outlast.issue(on_gitea.issue, **on_gitea.options)


async def test_a_start_that_the_store_cut_off_is_taken_over_by_one_with_the_same_id(on_gitea, monkeypatch):
    def is_down(*_):
        raise StoreUnavailable("It is down.")

    with monkeypatch.context() as patch, pytest.raises(StoreUnavailable):
        for name in ("_submit", "remove"):
            patch.setattr(submitting, name, is_down)
        await on_gitea.start(id="once")
    on_gitea.job = await on_gitea.lab.outlast.issue(on_gitea.issue, id="once", **on_gitea.options)
    assert (await on_gitea.pull()).branch == f"outlast/issue-{on_gitea.issue}"


async def test_a_watch_that_is_aborted_and_resumed_keeps_its_owners(on_gitea):
    lab, hub = on_gitea.lab, on_gitea.hub
    for name in "ab":
        hub.open_issue(f"Add {name}", f"RUN: touch {name}", ["bot"])
    on_gitea.job = await lab.outlast.watch("bot", limit=3, **on_gitea.options)
    await on_gitea.sees(lambda: len(hub.pulls()) == 2, "two pull requests")
    await on_gitea.job.abort()
    await on_gitea.job.resume()
    for pull in hub.pulls():
        on_gitea.number = pull.number
        hub.say(pull.number, "RUN: touch c")
        await on_gitea.says(1)
    assert len(hub.pulls()) == 2 and len(lab.model.requests) == 8
