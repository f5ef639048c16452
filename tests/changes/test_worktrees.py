"""Jobs and tasks on branches of their own."""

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
    lab.stack.arm("worktree.merged")
    job = await lab.finish(await lab.start())

    assert lab.stack.fired("worktree.merged")
    assert (lab.read("f"), lab.read("copy")) == ("one\nmore\n2\n3\n4\nV\n", "uncommitted\n")
    assert all("has been merged" in text for text in lab.told) and "copy" in lab.told[0]
    assert (
        lab.git("status", "--porcelain") == " M f\n?? copy\n?? draft\n" and lab.git("log", "--format=%s") == "Begin\n"
    )
    await job.undo()
    assert lab.git("status", "--porcelain") == "?? draft\n"


async def test_a_tasks_conflict_is_named_for_its_parent(lab, repository):
    lab.script(go=[isolated("a")], a=[edit("one", "child"), bash(f"echo parent >{lab.folder}/f")])
    await lab.finish(await lab.start(auto=True))
    assert "NOT merged" in lab.told[0] and "since: f." in lab.told[0] and lab.read("f") == "parent\n"
    assert "+child" in lab.git(*lab.told[0].split("`")[1].split()[1:])
