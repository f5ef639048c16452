"""The merge queue, and the playbooks that come with outlast."""

import json
import re

import pytest

from outlast.activities.calls import tracking
from tests.support.scripts import as_answer, bash, call, prompt_of
from tests.support.waiting import until

pytestmark = pytest.mark.direct

SETTLE = "sed -i '/^[<=>]\\{7\\}/d' shared"
ALL_AT_ONCE = """
    import asyncio
    async def make(command: str):
        return await agent(command, worktree=True)
    async def bring(job: Job):
        await land(job, check=args["check"])
    jobs = await each(args["commands"].split(","), make)
    await each(jobs, bring, limit=100)
    """


def obey(lab, mend="true"):
    """A job's prompt is a command. Sent back, it runs `mend`."""

    def script(request):
        if request.body["messages"][-1]["role"] == "tool":
            return as_answer("Done.", request)
        return as_answer(bash(prompt_of(request) if len(request.contents("user")) == 1 else mend), request)

    lab.model.script = script


def folders(lab, job):
    return [path for path in (lab.stack.home / "worktrees").glob("ses_*") if path.is_dir() and belongs(lab, path)]


def belongs(lab, folder):
    return str(lab.folder) in (folder / ".git").read_text()


def branches(lab):
    return lab.git("branch", "--format=%(refname:short)").split()


def sent_back(lab):
    return {text for request in lab.model.requests for text in request.contents("user")[1:]}


@pytest.fixture
def repository(lab):
    lab.write("shared", "start\n")
    lab.commit_all()


@pytest.mark.usefixtures("repository")
async def test_what_lands_long_after_its_check_is_still_the_maps_own_change(lab, monkeypatch):
    monkeypatch.setattr(tracking, "_SLACK_SECONDS", -60)
    lab.script(call("write", filePath="made", content="1"))
    await lab.finish(job := await lab.map("{}", ["a"], check="true"))
    assert [item.file for item in await job.diff()] == ["made"]


@pytest.mark.usefixtures("repository")
async def test_a_map_lands_a_commit_for_each_item_and_settles_conflicts(lab):
    obey(lab, SETTLE)
    items = ["a", "it's b", "c", "d"]
    job = await lab.map('echo "{}" >>shared; touch "{}"', items, until="test -e {}", check="! grep '<<' shared")
    await lab.finish(job)
    assert await job.text() == "Landed 4 of 4." and lab.read("shared") == "start\n"
    assert len(folders(lab, job)) == 1 and len(branches(lab)) == 2
    assert sum(len(request.contents("user")) > 2 for request in lab.model.requests) == 0
    assert "conflicts with what has landed since, in: shared" in sent_back(lab).pop()
    assert len(await job.diff()) == 5 and not lab.git("for-each-ref", "refs/outlast")

    await job.merge()
    assert sorted(lab.read("shared").splitlines()) == sorted([*items, "start"])
    assert len(lab.git("log", "--oneline").splitlines()) == 5 and branches(lab) == ["main"] and not folders(lab, job)


@pytest.mark.usefixtures("repository")
async def test_a_job_that_goes_to_an_older_branch_takes_back_nothing_that_has_landed(lab):
    obey(lab)
    lab.git("branch", "old")
    job = await lab.map("{}", ["touch one", "git switch old; touch two", "touch three"], limit=1)
    reason = (await lab.ended(job)).reason
    assert "1 of 3 failed" in reason and "could take back changes to: one." in reason
    await job.merge()
    assert lab.git("ls-files").split() == ["one", "shared", "three"]
    assert lab.git("log", "--all", "--format=%h", "--", "two")


@pytest.mark.usefixtures("repository")
async def test_merging_a_map_names_what_its_jobs_stashed_or_left_on_a_branch(lab):
    obey(lab)
    lab.git("config", "user.name", "Test")
    lab.git("config", "user.email", "test@example.com")
    items = ["echo 2 >>shared; git stash", "git switch -c side; echo 3 >>shared; git commit -am Side; git switch -"]
    await lab.finish(job := await lab.map("{}", items))
    said = (await lab.cli("merge", job.id)).err
    assert "NOT merged: the job's commits on side." in said and lab.git("rev-parse", "refs/stash")[:12] in said


@pytest.mark.usefixtures("repository")
async def test_jobs_that_wait_together_are_checked_together_and_split_when_that_is_red(lab, tmp_path):
    obey(lab, "rm bad; touch mended")
    lab.configure(worktree={"setup": f"echo $PWD >>{tmp_path}/set-up"}, permission={"external_directory": "allow"})
    lab.write("mine", "uncommitted")
    check = f"echo x >>{tmp_path}/checks; test -e mine && ! ls bad"
    job = await lab.play(ALL_AT_ONCE, {"commands": "touch a,touch bad,touch c,touch d", "check": check})
    await lab.finish(job)
    assert lab.git("status", "--short").split()[1::2] == ["a", "c", "d", "mended", "mine"]
    assert (tmp_path / "checks").read_text().count("x") < 8 and (tmp_path / "set-up").read_text().count("-checks") == 1
    (told,) = sent_back(lab)
    assert "the check fails" in told and "\nbad\nExit code: 1" in told
    assert branches(lab) == ["main"] and not folders(lab, job)


@pytest.mark.usefixtures("repository")
@pytest.mark.direct(False)
@pytest.mark.slow
async def test_after_three_rounds_the_branch_is_kept_and_resume_goes_on_from_it(lab):
    obey(lab)
    job = await lab.play(ALL_AT_ONCE, {"commands": "echo a >>shared,echo b >>shared", "check": ""})
    info = await lab.reaches(job, "failed")
    (kept,) = re.findall(r"its work stays on (\S+)\. It was sent back 3 times", info.reason)
    assert (
        lab.read("shared") in ("start\na\n", "start\nb\n") and branches(lab) == ["main", kept] and not folders(lab, job)
    )
    assert max(len(request.contents("user")) for request in lab.model.requests) == 4

    obey(lab, SETTLE)
    await job.resume()
    await lab.finish(job)
    assert sorted(lab.read("shared").split()) == ["a", "b", "start"] and branches(lab) == ["main"]


@pytest.mark.usefixtures("repository")
async def test_work_that_is_never_landed_is_named_and_a_command_can_still_reach_it(lab):
    obey(lab)
    job = await lab.play(
        'job = await agent("echo x >new", worktree=True)\nawait sh("true")\n(await sh("cat new", job=job)).output'
    )
    await lab.finish(job)
    (child,) = await lab.children(job)
    assert await job.text() == "x\n" and f"outlast merge {child.id}" in (await job.info()).reason
    assert not folders(lab, job)
    await child.merge()
    assert lab.read("new") == "x\n"


@pytest.mark.usefixtures("repository")
async def test_a_jobs_own_commits_become_one_and_stay_within_reach(lab):
    obey(lab)
    commit = "git add -A; git -c user.name=A -c user.email=a@example.com commit -qm"
    job = await lab.finish(await lab.map(f"touch a; {commit} one; git mv a {{}}; {commit} two", ["b"]))
    await job.merge()
    assert lab.git("ls-files").split() == ["b", "shared"] and branches(lab) == ["main"]
    assert len(lab.git("log", "--oneline").splitlines()) == 2
    assert {"one", "two"} <= set(lab.git("log", "--glob=refs/outlast/landed/*", "--format=%s").split())


@pytest.mark.usefixtures("repository")
async def test_a_change_during_the_check_is_checked_too_and_kept(lab, tmp_path):
    obey(lab)
    lab.configure(permission={"external_directory": "allow"})
    check = f"cat shared >>{tmp_path}/seen; until [ -e {tmp_path}/go ]; do sleep 0.02; done"
    job = await lab.play(ALL_AT_ONCE, {"commands": "touch a", "check": check})
    await until((tmp_path / "seen").exists, "the check")
    lab.write("shared", "edited\n")
    (tmp_path / "go").touch()
    await lab.finish(job)
    assert (tmp_path / "seen").read_text() == "start\nedited\n" and (lab.read("a"), lab.read("shared")) == (
        "",
        "edited\n",
    )


@pytest.mark.usefixtures("repository")
@pytest.mark.direct(False)
@pytest.mark.parametrize(
    "point",
    [
        "landing.moved",
        *(
            pytest.param(point, marks=pytest.mark.slow)
            for point in (
                *(
                    "script.played",
                    "after.activities.playbooks.step._commit_script",
                    "landing.prepared",
                    "landing.checked",
                ),
                *("landing.sent_back", "landing.recorded"),
            )
        ),
    ],
)
async def test_a_kill_lands_nothing_twice(lab, tmp_path, point):
    obey(lab, SETTLE)
    lab.stack.arm(point)
    job = await lab.map("echo {} >>shared", ["a", "b"], check=f"git rev-parse HEAD >>{tmp_path}/checked")
    await lab.finish(job)
    assert lab.stack.fired(point)
    await job.merge()
    assert sorted(lab.read("shared").split()) == ["a", "b", "start"] and branches(lab) == ["main"]
    assert sorted((tmp_path / "checked").read_text().split()) == sorted(lab.git("rev-list", "HEAD~2..").split())


@pytest.mark.usefixtures("repository")
async def test_the_best_attempt_that_passes_lands_and_the_others_stay_until_the_merge(lab):
    def script(request):
        if prompt_of(request) != "go":
            return as_answer('{"winner": 2, "why": "Shorter."}', request)
        model = request.body["model"]
        return as_answer("Done." if request.step else call("write", filePath="by", content=model), request)

    lab.model.script = script
    job = await lab.start(attempts=3, model="scripted/model", other_models=["scripted/other", "scripted/unpriced"],
                          until="grep -qv unpriced by")  # fmt: skip
    await lab.finish(job)
    judge = lab.model.requests[-1]
    assert re.findall(r'<attempt number="(\d)">.*?\n\+(\w+)', prompt_of(judge), re.S) == [
        ("1", "model"),
        ("2", "other"),
    ]
    assert lab.read("by") is None and len(branches(lab)) == 4 and len(folders(lab, job)) == 1
    assert (await job.info()).reason_code != "not_merged"
    await job.merge()
    assert lab.read("by") == "other" and branches(lab) == ["main"] and lab.git("log", "-1", "--format=%s") == "go\n"


@pytest.mark.usefixtures("repository")
async def test_a_map_that_was_undone_merges_as_nothing_and_keeps_its_branch(lab):
    obey(lab)
    job = await lab.finish(await lab.map("touch {}", ["a"]))
    await job.undo()
    await job.merge()
    assert [lab.git("log", "--format=%s", name) for name in branches(lab)] == ["Begin\n", "touch a\nBegin\n"]


@pytest.mark.parametrize(("verdicts", "state"), [([False, True], "done"), ([False] * 3, "failed")])
async def test_a_reviewer_who_cannot_edit_must_accept_the_work(lab, verdicts, state):
    left = list(verdicts)

    def script(request):
        if prompt_of(request) == "go":
            return as_answer("Done." if request.step else call("write", filePath="a", content="one\n"), request)
        assert {tool["function"]["name"] for tool in request.body["tools"]} == {"read", "list", "glob", "grep"}
        assert "+one" in prompt_of(request) and not request.step
        return as_answer(json.dumps({"accepted": left.pop(0), "findings": ["a:1 is wrong"]}), request)

    lab.model.script = script
    info = await lab.ended(await lab.start(review=True))
    assert (info.state, left) == (state, [])
    assert sum("- a:1 is wrong" in text for text in lab.requests_of("go")[-1].contents("user")) == len(verdicts) - 1
