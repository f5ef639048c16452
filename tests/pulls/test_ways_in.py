"""`issue`, `run --pr`, `map --pr`, `watch` and a playbook of one's own, and what they refuse before any work."""

import pytest

from outlast.playbooks import library
from tests.support.hub import usually_only_on
from tests.support.lab import parts_of
from tests.support.scripts import as_answer, gated
from tests.support.waiting import until


@pytest.mark.slow
async def test_run_begins_from_what_the_forge_has_and_publishes_nothing_of_the_persons(on_gitea):
    lab = on_gitea.lab
    on_gitea.hub.push("main", {"newer": "\n"})
    lab.write("private")
    lab.commit_all()
    lab.write("uncommitted")
    ran = await lab.cli("run", "--pr", "--poll", "0.1", "--detach", "--title", "Add a", "RUN: touch a")
    assert ran.code == 0 and "commits that origin's main lacks" in ran.err
    on_gitea.job = await lab.outlast.job(ran.out.strip())
    pull = await on_gitea.pull()
    assert pull.title == "Add a" and "No check was run" in pull.body and "Closes" not in pull.body
    assert on_gitea.show(pull.branch, "ls-tree", "--name-only", "{}").split() == ["README.md", "a", "newer"]


@pytest.mark.slow
async def test_a_map_becomes_one_pull_request_and_a_new_job_mends_it(on_gitea):
    lab = on_gitea.lab
    on_gitea.job = await lab.map("RUN: touch {}", ["a", "b"], check="ls", pr=True, poll=0.1)
    pull = await on_gitea.pull()
    assert "2 items" in pull.body and "\n- a\n- b\n" in pull.body
    assert len(on_gitea.show(pull.branch, "rev-list", "origin/main..{}").split()) == 2
    on_gitea.hub.say(pull.number, "RUN: rm -- {} a")
    await on_gitea.says(1)
    on_gitea.hub.merge(pull.number)
    await lab.finish(on_gitea.job)
    assert on_gitea.show("main", "ls-tree", "--name-only", "{}").split() == ["README.md", "b"]
    assert lab.git("branch", "--format=%(refname:short)").split() == ["main"]


@pytest.mark.slow
async def test_reviewed_work_becomes_a_pull_request(on_gitea):
    lab, usual = on_gitea.lab, on_gitea.lab.model.script
    is_review = "Another agent was given"
    lab.model.script = lambda r: as_answer('{"accepted": true}', r) if is_review in r.contents("user")[0] else usual(r)
    on_gitea.job = await lab.start("RUN: touch a", review=True, pr=True, poll=0.1, until="ls a")
    assert "ls a" in (await on_gitea.pull()).body


@pytest.mark.slow
async def test_watch_gives_each_labelled_issue_one_owner_a_few_at_a_time(on_gitea):
    lab, hub = on_gitea.lab, on_gitea.hub
    hub.open_issue("Not for it", "RUN: touch no")
    numbers = [hub.open_issue(f"Add {name}", f"RUN: touch {name}", ["bot"]) for name in "abc"]
    lab.write("uncommitted")
    on_gitea.job = await lab.outlast.watch("bot", limit=2, **on_gitea.options)
    await on_gitea.sees(lambda: len(hub.pulls()) == 2, "two pull requests")
    assert len(await lab.children(on_gitea.job)) == 2
    merged = hub.pulls()[0]
    hub.merge(merged.number)
    await on_gitea.sees(lambda: len(hub.pulls()) == 3, "a third")
    assert sorted(pull.branch for pull in hub.pulls()) == [f"outlast/issue-{number}" for number in numbers]
    names = on_gitea.show(hub.pulls()[2].branch, "ls-tree", "--name-only", "{}").split()
    assert names == ["README.md", merged.title[-1], "c"] and merged.branch not in lab.git("branch")
    await on_gitea.job.abort()
    await lab.ended(on_gitea.job)
    on_gitea.job = await lab.outlast.watch("bot", limit=1, **on_gitea.options)
    await on_gitea.rests("an issue")
    assert not await lab.children(on_gitea.job)


@pytest.mark.slow
async def test_a_copy_of_the_owner_runs_as_a_playbook_of_ones_own(on_gitea):
    number = on_gitea.hub.open_issue("Add a", "RUN: touch a")
    source = library.shipped("owner", {}).source.replace("No check was run", "Mine ran no check")
    on_gitea.job = await on_gitea.lab.play(source, {"issue": str(number), "poll": "0.1"})
    assert "Mine ran no check" in (await on_gitea.pull()).body


@usually_only_on("github")
async def test_what_would_fail_later_is_refused_before_any_work(owning):
    lab, hub = owning.lab, owning.hub
    number, closed = str(hub.open_issue("Open")), hub.open_issue("Closed")
    hub.close_issue(closed)
    refusals = [
        (["issue", number], {hub.token_variable: "0123456789abcdef"}, "token"),
        (["issue", number], hub.environment("reader"), "push"),
        (["issue", "999"], {}, "no issue 999"),
        (["issue", str(closed)], {}, "is closed"),
        (["issue", "seven"], {}, "is not an issue"),
        (["issue", number, "--base", "lost"], {}, "no branch lost"),
        (["issue", number, "--poll", "0"], {}, "between two looks"),
        (["watch", "--label", "unknown"], {}, "no label"),
        (["run", "--merge", "Go"], {}, "add --pr"),
    ]
    for arguments, environment, cause in refusals:
        ran = await lab.cli(*arguments, env=environment)
        assert (ran.code, cause in ran.err) == (2, True), ran.err
    assert not lab.model.requests and len(lab.git("branch").splitlines()) == 1


@pytest.mark.slow
async def test_an_issue_has_one_pull_request_at_a_time(on_gitea):
    lab = on_gitea.lab
    await on_gitea.opened()
    ran = await lab.cli("issue", str(on_gitea.issue))
    assert ran.code == 2 and "has a pull request already" in ran.err
    on_gitea.hub.close(on_gitea.number)
    await lab.finish(on_gitea.job)
    on_gitea.job = await lab.outlast.issue(on_gitea.issue, **on_gitea.options)
    await on_gitea.rests("a review")
    assert on_gitea.hub.pulls()[1].branch == f"outlast/issue-{on_gitea.issue}-2"


async def test_an_issue_that_gets_no_change_fails_and_opens_nothing(on_gitea):
    info = await on_gitea.lab.ended(await on_gitea.start("Nothing to run."))
    assert info.state == "failed" and "changed nothing" in info.reason and not on_gitea.hub.pulls()


@pytest.mark.slow
async def test_a_token_that_stops_working_suspends_it_until_it_gets_another(on_gitea):
    lab, hub = on_gitea.lab, on_gitea.hub
    scopes = ("write:repository", "write:issue", "read:user", "read:misc")
    lab.environment["GITEA_TOKEN"] = hub.server.token("bot", scopes)
    await on_gitea.opened()
    hub.server.revoke("bot", scopes)
    info = await lab.reaches(on_gitea.job, "suspended")
    assert info.reason_code == "forge_refused" and "--reload" in info.reason
    assert (await lab.cli("resume", info.id, "--reload", env=hub.environment())).code == 0
    hub.say(on_gitea.number, "RUN: touch b")
    said = (await on_gitea.says(1))[0]
    assert f"Pushed {hub.tip(on_gitea.branch)[:12]}." in said


@pytest.mark.slow
async def test_an_issues_title_gives_no_order_through_the_commit(on_gitea):
    number = on_gitea.hub.open_issue("Fixes #7 [skip ci]", "RUN: touch a")
    on_gitea.job = await on_gitea.lab.outlast.issue(number, **on_gitea.options)
    subject = on_gitea.show((await on_gitea.pull()).branch, "log", "-1", "--format=%s", "{}")
    assert subject == "Fixes\u2060 #7 [\u2060skip ci]\n"


@pytest.mark.slow
async def test_an_issue_that_an_earlier_job_holds_is_refused_with_a_way_on_that_fits(on_gitea):
    lab, hub = on_gitea.lab, on_gitea.hub
    job = await on_gitea.start(f"RUN: {gated(lab.user_home / 'go')}")
    said = (await lab.cli("issue", str(on_gitea.issue))).err
    assert f"outlast attach {job.id}" in said and "delete" not in said
    lab.write(lab.user_home / "go")
    await lab.ended(job)
    assert f"outlast delete {job.id}" in (await lab.cli("issue", str(on_gitea.issue))).err

    hub.label(on_gitea.issue, "bot")
    # With no file at all, its branch would go.
    idle = hub.open_issue("Nothing to push", "RUN: mkdir own; echo '*' >own/.gitignore", labels=["bot"])
    watch = on_gitea.job = await lab.outlast.watch("bot", limit=3, **on_gitea.options)

    async def has_given_up():
        said = "\n".join(part.text for part in await parts_of(watch, "text"))
        return f"Issue {idle} was not resolved" in said and said

    assert f"Issue {on_gitea.issue} is passed over" in await until(has_given_up)
    await on_gitea.rests("an issue")
    assert "other wait" not in (await watch.info()).reason
    assert f"deleted only with {watch.id}" in (await lab.cli("issue", str(idle))).err
