"""Jobs and tasks on branches of their own."""

import os
import re
import shutil

import pytest

from outlast.clients.sdk import UsageError
from tests.support.scripts import bash, call, task


def edit(old, new):
    return call("edit", filePath="f", oldString=old, newString=new)


def isolated(prompt):
    return task(prompt, isolation="worktree")


@pytest.fixture
def repository(lab):
    lab.write("f", "one\n2\n3\n4\nfive\n")
    lab.commit_all()


def branches(lab):
    return lab.git("branch", "--format=%(refname:short)").split()


async def test_a_job_works_apart_until_it_is_merged(lab, repository):
    lab.script(edit("one", "ONE"), bash("echo new >made"), "Finished.", bash("pwd"))
    ran = await lab.cli("run", "--worktree", "go")
    job = await lab.outlast.job((await lab.outlast.sessions())[-1].id)
    assert ran.code == 0 and f"outlast merge {job.id}" in ran.err
    assert lab.git("status", "--porcelain") == "" and [item.file for item in await job.diff()] == ["f", "made"]
    with pytest.raises(UsageError, match="not merged"):
        await job.delete()

    lab.write("f", "one\n2\n3\n4\nFIVE\n")
    lab.git("commit", "--all", "--message", "Meanwhile")
    assert (await lab.cli("merge", job.id)).code == 0
    assert (lab.read("f"), lab.read("made"), branches(lab)) == ("ONE\n2\n3\n4\nFIVE\n", "new\n", ["main"])
    await lab.finish(await lab.start("where now?", session=job.id))
    assert lab.told[-1].startswith(f"{lab.folder}\n")


async def test_a_conflict_is_named_and_leaves_the_checkout_as_it_was(lab, repository):
    job = await lab.run(edit("one", "theirs"), worktree=True)
    lab.write("f", "ours\n")
    lab.git("commit", "--all", "--message", "Meanwhile")
    ran = await lab.cli("merge", job.id)
    assert ran.code == 1 and "these files conflict: f." in ran.err
    assert lab.git("status", "--porcelain") == "" and lab.git("show", f"{(await job.info()).branch}:f")[:6] == "theirs"
    await job.delete(force=True)
    assert branches(lab) == ["main"]


async def test_without_a_repository_a_worktree_is_refused(lab):
    with pytest.raises(UsageError, match="needs a git repository"):
        await lab.start(worktree=True)
    assert "needs a git repository" in await lab.result(isolated("work"))


async def test_tasks_see_uncommitted_work_and_are_merged_into_the_files_once_across_a_crash(lab, repository):
    lab.write("draft", "uncommitted\n")
    lab.script(
        go=[[isolated("a"), isolated("b")]], a=[edit("one", "one\nmore"), bash("cp draft copy")], b=[edit("five", "V")]
    )
    for point in (points := ("worktree.merged", "after.activities.isolation._record")):
        lab.stack.arm(point)
    job = await lab.finish(await lab.start())

    assert all(map(lab.stack.fired, points)) and branches(lab) == ["main"]
    assert (lab.read("f"), lab.read("copy")) == ("one\nmore\n2\n3\n4\nV\n", "uncommitted\n")
    assert all("has been merged" in text for text in lab.told) and "copy" in lab.told[0]
    assert (
        lab.git("status", "--porcelain") == " M f\n?? copy\n?? draft\n" and lab.git("log", "--format=%s") == "Begin\n"
    )
    await job.undo()
    assert lab.git("status", "--porcelain") == "?? draft\n"


async def test_a_tasks_conflict_is_named_for_its_parent(lab, repository):
    lab.script(go=[isolated("a")], a=[edit("one", "child"), bash(f"echo parent >{lab.folder}/f")])
    job = await lab.finish(await lab.start(auto=True))
    assert 'state="not merged"' in lab.told[0] and "outlast merge ses_" in (await job.info()).reason
    assert any("outlast merge ses_" in line for line in await job.diff_gaps())
    assert "NOT merged" in lab.told[0] and "since: f." in lab.told[0] and lab.read("f") == "parent\n"
    assert "+child" in lab.git(*lab.told[0].split("`")[1].split()[1:])


@pytest.mark.parametrize(
    "point", ["merge.landed", *(pytest.param(f"merge.{n}", marks=pytest.mark.slow) for n in ("prepared", "recorded"))]
)
async def test_a_merge_that_is_killed_is_finished_by_the_next(lab, repository, point):
    lab.write(".git/info/exclude", "out\n")
    job = await lab.run(bash("echo new >made; echo report >out"), worktree=True)
    lab.git("commit", "--allow-empty", "--message", "Meanwhile")
    lab.stack.arm(point)
    assert (await lab.cli("merge", job.id)).code == -9 and lab.git("status", "--porcelain") == ""

    await job.merge()
    assert (lab.read("made"), lab.read("out"), branches(lab)) == ("new\n", "report\n", ["main"])
    assert lab.git("log", "--merges", "--format=%s").count("Merge") == 1


async def test_a_merged_job_has_its_diff_and_says_that_it_is_merged(lab, repository):
    lab.write(".git/info/exclude", "out\n")
    job = await lab.run([edit("one", "ONE"), call("write", filePath="out", content="report\n")], worktree=True)
    before = await job.diff()
    lab.write(".git/hooks/post-merge", "#!/bin/sh\necho ran >hooked; exit 1\n").chmod(0o755)
    await job.merge()
    assert lab.read("f").startswith("ONE") and lab.read("hooked") == "ran\n"
    again = await lab.cli("merge", job.id)
    assert again.code == 0 and "merged already, into main" in again.err
    assert [(item.file, item.additions) for item in await job.diff()] == [(item.file, 1) for item in before]
    assert [item.file for item in before] == ["f", "out"]
    await lab.outlast.gc(older_than=0)
    assert len(await job.diff()) == 2 and not await job.diff_gaps()
    with pytest.raises(UsageError, match="merged into main"):
        await job.undo()


async def test_a_second_merge_says_when_a_reset_has_dropped_the_first(lab, repository):
    job = await lab.run(edit("one", "ONE"), worktree=True)
    await job.merge()
    lab.git("reset", "--hard", "HEAD~")
    again = await lab.cli("merge", job.id)
    lab.git(*again.err.rpartition(": git ")[2].split())
    assert again.code == 0 and lab.read("f").startswith("ONE")


async def test_a_worktree_stays_while_another_job_works_in_it(lab, repository):
    first = await lab.run(edit("one", "ONE"), worktree=True)
    folder = lab.stack.home / "worktrees" / first.id
    lab.script(guest=[bash("echo yes >begun; sleep 600")])
    second = await lab.start("guest", directory=folder)
    await lab.appears(folder / "begun")
    for removal in (first.merge, lambda: first.delete(force=True)):
        with pytest.raises(UsageError, match=f"{second.id} is running in"):
            await removal()
    await second.abort()
    await lab.ended(second)
    await first.merge()
    assert lab.read("begun") == "yes\n" and not folder.exists()


@pytest.mark.direct
async def test_commits_whose_work_was_all_undone_stay_on_their_branch_and_out_of_the_merge(lab, repository):
    job = await lab.run(
        bash("echo b >f; git -c user.name=a -c user.email=a@example.org commit -qam Own"), worktree=True
    )
    await job.undo()
    (branch,) = set(branches(lab)) - {"main"}
    for _ in range(2):
        merged = await lab.cli("merge", job.id)
        assert merged.code == 0 and f"The branch {branch} is kept" in merged.err
    assert (await lab.cli("gc", "--older-than", "0s")).code == 0
    assert [lab.git("log", "--format=%s", name) for name in ("main", branch)] == ["Begin\n", "Own\nBegin\n"]


@pytest.mark.direct
async def test_an_undone_job_with_no_commits_merges_as_nothing_and_says_where_its_work_is(lab, repository):
    job = await lab.run(edit("one", "ONE"), worktree=True)
    await job.undo()
    merged = await lab.cli("merge", job.id)
    assert (merged.code, lab.git("log", "--format=%s"), branches(lab)) == (0, "Begin\n", ["main"])
    saved = lab.stack.home / "saved" / job.id
    assert "What was undone is left out" in merged.err and str(saved) in merged.err
    assert ["ONE" in copy.read_text() for copy in saved.glob("*/files/f")] == [True]


@pytest.mark.direct
async def test_an_undone_job_does_not_bring_back_a_commit_that_was_dropped_since_it_began(lab, repository):
    lab.write("secret")
    lab.commit_all()
    job = await lab.run(edit("one", "ONE"), worktree=True)
    await job.undo()
    lab.git("reset", "--hard", "HEAD~")
    await job.merge()
    assert lab.git("log", "--format=%s") == "Begin\n" and not (lab.folder / "secret").exists()


@pytest.mark.direct
@pytest.mark.parametrize("commits", [False, True])
async def test_only_a_commit_that_reverts_undone_work_says_so_in_its_subject(lab, repository, commits):
    commit = "; git -c user.name=a -c user.email=a@example.org commit -qam Own" * commits
    job = await lab.run(bash("touch kept"), bash(f"echo b >f{commit}"), worktree=True)
    assert f"outlast redo {job.id}" in (await lab.cli("undo", job.id, "--step", "2")).err
    await job.merge()
    assert ("less what was undone" in lab.git("log", "-1", "--format=%s")) == commits
    assert lab.git("diff", "--name-only", lab.git("rev-list", "--max-parents=0", "HEAD").strip()) == "kept\n"


@pytest.mark.direct
async def test_an_undone_job_says_so_until_it_is_redone(lab, repository):
    job = await lab.run(edit("one", "ONE"), worktree=True)
    await job.undo()
    shown = await lab.cli("show", job.id)
    assert (await job.recap()).undone and "Its latest changes have been undone" in shown.out
    assert f"outlast redo {job.id}" in shown.out + shown.err
    await job.redo()
    assert not (await job.recap()).undone
    await job.merge()
    assert "ONE" in lab.read("f")


async def test_steering_a_merged_job_says_that_it_starts_again_in_the_persons_own_checkout(lab, repository):
    job = await lab.run(edit("one", "ONE"), worktree=True)
    await job.merge()
    assert f"starts it again, in {lab.folder}." in (await lab.cli("steer", job.id, "More", "--id", "1")).err
    await job.abort()
    await job.wait()
    assert "nothing was added" in (await lab.cli("steer", job.id, "More", "--id", "1")).err


async def test_a_merge_names_what_went_with_a_deleted_folder(lab, repository):
    commit = "git add .; git -c user.name=a -c user.email=a@example.org commit -qm Some"
    job = await lab.run(bash(f"echo a >kept; echo b >f; {commit}; echo c >f"), worktree=True)
    shutil.rmtree(lab.stack.home / "worktrees" / job.id)
    assert "NOT merged: changes to f. " in (await lab.cli("merge", job.id)).err
    assert {item.file: item.patch[-3:] for item in await job.diff()} == {"kept": "+a\n", "f": "+c\n"}


async def test_continuing_finds_a_job_in_its_worktree_and_says_when_it_has_left_it(lab, repository):
    lab.script(older=["Done."], go=[bash("pwd"), "Done.", bash("pwd")])
    await lab.finish(await lab.start("older"))
    job = await lab.finish(await lab.start(worktree=True))
    assert (await lab.cli("run", "-c", "again")).code == 0
    assert lab.told[-1].startswith(f"{lab.stack.home / 'worktrees' / job.id}\n")
    await job.merge()
    with pytest.raises(UsageError, match="added no commit"):
        await job.undo()
    assert f"now works in {lab.folder} itself" in (await lab.cli("run", "-c", "more")).err


async def test_delete_and_gc_leave_what_only_a_worktree_has(lab, repository):
    lab.write(".git/info/exclude", "out\n")
    job = await lab.run(bash("echo report >out"), worktree=True)
    with pytest.raises(UsageError, match=r"not merged: .* out\."):
        await job.delete()
    await lab.outlast.gc(older_than=0)
    assert lab.read(lab.stack.home / "worktrees" / job.id / "out") == "report\n"


async def test_gc_keeps_the_work_in_a_worktree_that_no_session_knows(lab, repository):
    empty, used = (lab.stack.home / "worktrees" / f"ses_{name}" for name in ("empty", "used"))
    for folder in (empty, used):
        lab.git("worktree", "add", "-b", f"outlast/{folder.name[4:]}", str(folder))
    lab.write(used / "draft", "work\n")
    for folder in (empty, used):
        os.utime(folder, (0, 0))
    await lab.outlast.gc()
    assert lab.read(used / "draft") == "work\n" and not empty.exists() and branches(lab) == ["main", "outlast/used"]
    lab.git("worktree", "remove", "--force", str(used))


async def test_a_tasks_ignored_files_arrive_or_its_parent_hears_where_they_are(lab, repository):
    lab.write(".git/info/exclude", "*.log\n")
    lab.write("taken.log", "mine\n")
    lab.script(go=[isolated("a")], a=[bash("echo theirs | tee free.log >taken.log")])
    await lab.finish(await lab.start())
    assert (lab.read("free.log"), lab.read("taken.log")) == ("theirs\n", "mine\n")
    kept = re.search(r"Kept in (\S+), since there is no other copy: taken.log", lab.told[0])
    assert lab.read(f"{kept[1]}/taken.log") == "theirs\n"


@pytest.mark.direct
async def test_an_ignored_file_of_an_earlier_prompt_is_merged_though_the_last_was_undone(lab, repository):
    lab.write(".gitignore", "report\n")
    lab.commit_all()
    lab.script(call("write", filePath="report", content="kept"), "Done.", edit("one", "ONE"))
    job = await lab.finish(await lab.start(worktree=True))
    await lab.finish(await lab.start("more", session=job.id))
    await job.undo()
    await job.merge()
    assert lab.read("report") == "kept"


@pytest.mark.direct
async def test_merge_names_what_a_subagent_stashed(lab, repository):
    lab.script(
        go=[isolated("child"), "Done."],
        child=[bash("echo 6 >>f; git -c user.name=a -c user.email=a@example.org stash"), "Did."],
    )
    await lab.finish(job := await lab.start(worktree=True))
    assert lab.git("rev-parse", "refs/stash")[:12] in (await lab.cli("merge", job.id)).err
