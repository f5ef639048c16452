"""What an owner hears, what it says, and when it stops."""

import pytest

from outlast.clients.sdk import Budget
from outlast.clients.tui.app import OutlastApp
from tests.support.cases import first_of
from tests.support.hub import git, usually_only_on
from tests.support.lab import outputs_of
from tests.support.screen import shows
from tests.support.scripts import gated
from tests.support.waiting import until


@usually_only_on("github")
async def test_only_writers_are_heard_and_each_comment_gets_its_own_answer(owning):
    hub, lab = owning.hub, owning.lab
    await owning.opened("RUN: seq 3 > a.txt\n<!-- RUN: touch hidden -->")
    for user in ("stranger", "reader"):
        hub.say(owning.number, "RUN: touch outsider", by=user)
    await owning.looks_again()
    assert len(lab.model.requests) == 2 and "hidden" not in owning.prompts[0]
    owning.answer = "**[1]** First, @owner.\n[2] Second fixes #7 and closes GH-8.\n/approve"
    await owning.job.suspend()
    await lab.reaches(owning.job, "suspended")
    hub.review(owning.number, "comment", lines=[("a.txt", 1, "Why `$(id)`?"), ("a.txt", 3, "And this?")])
    await owning.job.resume()
    first, second = await owning.says(2)
    assert "First, @\u2060owner." in first and "Second" not in first and "I pushed no change." in first
    assert "fixes\u2060 #7 and closes\u2060 GH-8" in second and "\n\u2060/approve" in second
    await owning.looks_again()
    assert len(lab.model.requests) == 3 and len(owning.said()) == 2


@pytest.mark.slow
async def test_the_person_whose_token_it_is_is_heard_too(on_gitea):
    await on_gitea.opened()
    on_gitea.hub.say(on_gitea.number, "RUN: touch b.txt", by="bot")
    await on_gitea.says(2)
    await on_gitea.looks_again()
    assert len(on_gitea.said()) == 2 and "b.txt" in on_gitea.show(on_gitea.branch, "ls-tree", "{}")


async def test_the_token_is_kept_from_the_agents_commands(on_gitea):
    token = on_gitea.hub.token("bot")
    on_gitea.lab.environment |= {"GH_TOKEN": "for-another-forge", "COPY": token}
    await on_gitea.opened("RUN: env; git config --list; touch a")
    (worker,) = await on_gitea.lab.children(on_gitea.job)
    (output,) = await outputs_of(worker)
    assert "PATH=" in output and not any(word in output for word in (token, "_TOKEN", "COPY"))


@pytest.mark.parametrize("ending", ["pull", "issue", "merge"])
@pytest.mark.slow
async def test_it_ends_with_the_pull_request_or_the_issue(on_gitea, ending):
    hub = on_gitea.hub
    await on_gitea.opened(poll=3600)
    hub.close_issue(on_gitea.issue) if ending == "issue" else (hub.close if ending == "pull" else hub.merge)(
        on_gitea.number
    )
    await on_gitea.job.send("forge")
    await on_gitea.lab.finish(on_gitea.job)
    expected = {"pull": "was closed", "issue": "The issue was closed", "merge": "was merged"}
    assert expected[ending] in await on_gitea.job.text() and not on_gitea.said()
    assert bool((await on_gitea.job.info()).branch) == (ending != "merge")


@usually_only_on("github")
async def test_it_merges_only_the_approved_green_commit(owning):
    hub = owning.hub
    await owning.opened(merge=True)
    hub.review(owning.number, "approval")
    await owning.rests("the checks")
    newer = hub.push(owning.branch, {"late.txt": "after the approval\n"})
    hub.set_check(newer, "tests", "passed")
    await owning.rests("a review")
    hub.review(owning.number, "approval", by="reader")
    await owning.looks_again()
    assert hub.pulls()[0].state == "open"
    hub.review(owning.number, "approval")
    await owning.lab.finish(owning.job)
    assert hub.pulls()[0].state == "merged" and len(owning.lab.model.requests) == 2


@usually_only_on("github")
async def test_without_being_told_to_it_never_merges(owning):
    await owning.opened()
    owning.hub.set_check(owning.head, "tests", "passed")
    owning.hub.review(owning.number, "approval")
    await owning.rests("the merge")
    await owning.looks_again()
    assert owning.hub.pulls()[0].state == "open"


@pytest.mark.slow
async def test_when_its_rounds_run_out_it_says_so_and_suspends(on_gitea):
    hub, lab = on_gitea.hub, on_gitea.lab
    await on_gitea.opened(rounds=1)
    hub.set_check(first := on_gitea.head, "tests", "failed", "RUN: echo 1 >> b")
    hub.set_check(second := await on_gitea.pushes_after(first), "tests", "failed", "RUN: echo 2 >> b")
    assert (await lab.reaches(on_gitea.job, "suspended")).reason_code == "script_suspended"
    assert len(on_gitea.said()) == 1 and "used up" in on_gitea.said()[0]
    await on_gitea.job.resume()
    await on_gitea.pushes_after(second)
    assert len(on_gitea.said()) == 1


@pytest.mark.slow
async def test_when_its_budget_runs_out_it_says_so_and_suspends(on_gitea):
    await on_gitea.opened(budget=Budget(steps=3))
    on_gitea.hub.set_check(first := on_gitea.head, "tests", "failed", "RUN: touch b")
    assert (await on_gitea.lab.reaches(on_gitea.job, "suspended")).reason_code == "max_steps"
    (said,) = await until(on_gitea.said, "a comment")
    assert "My budget is used up" in said
    await on_gitea.job.resume(budget=Budget(steps=10))
    await on_gitea.pushes_after(first)


@pytest.mark.slow
async def test_a_reviewers_commit_that_conflicts_with_work_under_way_is_kept(on_gitea, tmp_path):
    hub = on_gitea.hub
    await on_gitea.opened()
    gate = f"touch {tmp_path}/began; until [ -e {tmp_path}/go ]; do sleep 0.02; done"
    hub.say(on_gitea.number, f"RUN: {gate}; echo mine >> a.txt")
    await on_gitea.sees((tmp_path / "began").exists, "the command")
    theirs = hub.push(on_gitea.branch, {"a.txt": "ours\ntheirs\n"})
    (tmp_path / "go").touch()
    await on_gitea.says(1)
    assert on_gitea.show(on_gitea.branch, "show", "{}:a.txt") == "ours\ntheirs\nmine\n"
    history = on_gitea.show(on_gitea.branch, "log", "--patch", "-m", "{}")
    assert theirs in history and "<<<<" not in history and "Unsettled" not in history


@pytest.mark.slow
async def test_markers_that_the_job_leaves_are_never_pushed(on_gitea):
    await on_gitea.opened()
    head, on_gitea.settle = on_gitea.head, "true"
    on_gitea.hub.push("main", {"a.txt": "main's\n"})
    info = await on_gitea.lab.reaches(on_gitea.job, "suspended")
    assert "still have conflicts: a.txt" in info.reason and on_gitea.head == head
    assert "the conflict in a.txt" in on_gitea.said()[0]
    assert ["still conflict markers" in prompt for prompt in on_gitea.prompts[1:]] == [False, True, True]
    assert "conflict" in on_gitea.said()[0]


@pytest.mark.slow
async def test_commits_that_a_reviewer_dropped_do_not_come_back(on_gitea, tmp_path):
    hub = on_gitea.hub
    await on_gitea.opened()
    git(tmp_path, "clone", "--quiet", hub.url_for("owner"), "theirs")
    (tmp_path / "theirs/other.txt").write_text("instead\n")
    git(tmp_path / "theirs", "add", "--all")
    git(tmp_path / "theirs", "commit", "--message", "Instead")
    git(tmp_path / "theirs", "push", "--force", "origin", f"HEAD:{on_gitea.branch}")
    hub.say(on_gitea.number, "RUN: touch b.txt")
    await on_gitea.says(1)
    assert on_gitea.show(on_gitea.branch, "ls-tree", "--name-only", "{}").split() == ["README.md", "b.txt", "other.txt"]


@pytest.mark.slow
async def test_work_that_came_too_late_for_the_merge_is_kept(on_gitea, tmp_path):
    await on_gitea.opened()
    gate = f"touch {tmp_path}/began; until [ -e {tmp_path}/go ]; do sleep 0.02; done"
    on_gitea.hub.say(on_gitea.number, f"RUN: {gate}; touch late")
    await on_gitea.sees((tmp_path / "began").exists, "the command")
    head = on_gitea.head
    on_gitea.hub.merge(on_gitea.number)
    (tmp_path / "go").touch()
    await on_gitea.lab.finish(on_gitea.job)
    assert on_gitea.head in (head, "") and "late" in on_gitea.lab.git("ls-tree", on_gitea.branch)


@pytest.mark.slow
async def test_a_forge_that_is_down_is_waited_out(owning, tmp_path):
    await owning.start(f"RUN: touch {tmp_path}/began; until [ -e {tmp_path}/go ]; do sleep 0.02; done; touch a")
    await owning.sees((tmp_path / "began").exists, "the command")
    owning.hub.down()
    try:
        (tmp_path / "go").touch()
        await owning.rests("the forge")
    finally:
        owning.hub.up()
    await owning.pull()
    assert len(owning.lab.model.requests) == 2


@pytest.mark.slow
async def test_show_sessions_and_the_terminal_ui_name_the_pull_request(on_gitea):
    await on_gitea.opened(poll=3600)
    lab, job = on_gitea.lab, on_gitea.job
    await until(lambda: _asleep(job), "the owner to sleep")
    url = (await job.info()).pull_request
    assert f"Pull request {url}" in " ".join((await lab.cli("show", job.id)).out.split())
    listed = (await lab.cli("sessions", "--search", url)).out
    assert job.id[:12] in listed and url in listed
    app = OutlastApp(lab.outlast, lab.folder, lab.environment, first=job.id)
    async with app.run_test(size=(120, 30)):
        await shows(app, f"Pull request  {url}")
        await shows(app, "so far")


async def _asleep(job):
    return (await job.info()).sleeps


@pytest.mark.slow
async def test_what_writers_add_to_the_issue_during_the_work_is_in_the_first_push(on_gitea):
    lab, hub = on_gitea.lab, on_gitea.hub
    await on_gitea.start(f"RUN: touch a; {gated(lab.user_home / 'go')}")
    await until(lambda: lab.model.requests)
    hub.say(on_gitea.issue, "RUN: touch b")
    hub.say(on_gitea.issue, "RUN: touch outsider", by="stranger")
    hub.api("PATCH", f"issues/{on_gitea.issue}", body="RUN: touch edited")
    lab.write(lab.user_home / "go")
    pull = await on_gitea.pull()
    assert on_gitea.show(pull.branch, "ls-tree", "--name-only", "{}").split() == ["README.md", "a", "b"]
    assert len(on_gitea.prompts) == 2 and "owner has added to the issue" in on_gitea.prompts[1]


@pytest.mark.slow
async def test_a_failed_check_with_no_log_is_told_with_its_page_and_named_in_the_answer(on_gitea):
    await on_gitea.opened()
    page = f"{on_gitea.hub.repository.site}/builds/7"
    on_gitea.hub.api("POST", f"statuses/{on_gitea.head}", context="ci/lint", state="failure", target_url=page)
    (answer,) = await on_gitea.says(1)
    assert (
        answer.startswith("> Failed: ci/lint\n") and f"no log. The check's own page is {page}" in on_gitea.prompts[-1]
    )
    on_gitea.hub.close(on_gitea.number)
    assert "I pushed no change." in (await on_gitea.lab.cli("attach", on_gitea.job.id)).err


@pytest.mark.parametrize("is_blocked", [False, True], ids=["free issue", "issue with a dependency"])
@first_of("landing", [("merge", "--no-edit"), ("cherry-pick",)])
async def test_a_merge_that_moved_the_base_and_that_gitea_did_not_record_ends_as_merged(
    on_gitea, tmp_path, landing, is_blocked
):
    hub = on_gitea.hub
    await on_gitea.opened(merge=True)
    if is_blocked:
        owner, repo = hub.api("GET")["full_name"].split("/")
        hub.api("POST", f"issues/{on_gitea.issue}/dependencies", index=hub.open_issue("First"), owner=owner, repo=repo)
    hub.push("main", {"b.txt": "theirs"})
    git(tmp_path, "clone", "--quiet", hub.url_for("owner"), "elsewhere")
    git(tmp_path / "elsewhere", *landing, on_gitea.head)
    git(tmp_path / "elsewhere", "push", "origin", "main")
    landed = hub.tip("main")
    hub.set_check(on_gitea.head, "tests", "passed")
    hub.review(on_gitea.number, "approval")
    await on_gitea.lab.finish(on_gitea.job)
    assert (await on_gitea.job.text()).endswith("was merged.") and hub.tip("main") == landed
    assert [pull.state for pull in hub.pulls()] == ["closed"] and on_gitea.lab.git("branch") == "* main\n"
    assert hub.api("GET", f"issues/{on_gitea.issue}")["state"] == ("open" if is_blocked else "closed")
