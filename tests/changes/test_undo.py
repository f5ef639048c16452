"""Seeing a job's changes, and taking them back."""

import os
import shutil
import subprocess

import pytest

from outlast.base.home import Home
from outlast.clients.sdk import UsageError
from outlast.workspaces.snapshots import Archive
from tests.support.scripts import Held, bash, call, gated, task
from tests.support.waiting import until


def write(path, content):
    return call("write", filePath=path, content=content)


def read(path):
    return call("read", filePath=path)


def tree(folder):
    def describe(path):
        return path.readlink() if path.is_symlink() else (path.read_bytes(), os.access(path, os.X_OK))

    paths = (path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return {str(path.relative_to(folder)): describe(path) for path in paths}


def archive_of(lab):
    return Archive(Home.open(lab.stack.home), lab.folder)


@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.direct
async def test_undo_and_redo_restore_every_kind_of_change_exactly(lab, in_git):
    lab.write(".gitattributes", "* text=auto\n")
    for name in ("한글.txt", "漢字 'quoted'\n.txt", "script", "gone", "was-file", "was-folder/inner"):
        lab.write(name, "old\r\n")
    if in_git:
        lab.commit_all()
    before = tree(lab.folder)
    command = """echo new | tee 한글.txt 漢字*; chmod +x script; rm -r gone was-*; mkdir was-file
        echo x >was-file/inner; echo x >was-folder; ln -s script link; head -c 99 /dev/urandom >binary"""
    job = await lab.run(
        bash(command), [write("deep/made.py", "x = 1\n"), read("한글.txt")], write("한글.txt", "newer\n")
    )
    after = tree(lab.folder)

    assert (await lab.cli("undo", job.id)).code == 0
    assert tree(lab.folder) == before and await job.diff() == []
    assert (await lab.cli("redo", job.id)).code == 0
    assert tree(lab.folder) == after


@pytest.mark.direct
async def test_diff_prints_a_patch_that_git_applies(lab, tmp_path):
    lab.write("a.txt", "one\ntwo")
    lab.write("b.txt", "gone\n")
    copy = shutil.copytree(lab.folder, tmp_path / "copy")
    job = await lab.run(read("a.txt"), write("a.txt", "one\n둘"), bash("rm b.txt; echo new >'c d.txt'"))
    subprocess.run(["git", "apply"], input=(await lab.cli("diff", job.id)).out.encode(), cwd=copy, check=True)
    assert tree(copy) == tree(lab.folder)
    assert [(item.file, item.status) for item in await job.diff()] == [
        ("a.txt", "modified"),
        ("b.txt", "deleted"),
        ("c d.txt", "added"),
    ]


async def test_undo_goes_back_by_prompts_or_to_a_step_and_the_model_is_told(lab):
    job = await lab.run(write("f", "1"), write("f", "2"), "First.", write("f", "3"))
    await lab.finish(await lab.start("again", session=job.id))
    seen = []
    for move in (job.undo, job.undo, job.redo, lambda: job.undo(step=2)):
        await move()
        seen.append(lab.read("f"))
    assert seen == ["2", None, "2", "1"]

    await lab.finish(await lab.start("once more", session=job.id))
    assert lab.model.requests[-1].contents("user")[-1].endswith("as they were before: f.")
    with pytest.raises(UsageError, match="nothing to redo"):
        await job.redo()


async def test_undo_leaves_another_sessions_work_even_if_it_was_done_during_our_command(lab):
    lab.script(a=[bash(f"echo a >a; {gated('../go')}")], b=[write("b", "b"), bash("echo c >c")])
    first = await lab.start("a")
    await lab.appears("a")
    await lab.finish(await lab.start("b"))
    lab.write("../go")
    await lab.finish(first)
    lab.write("mine", "a person's")
    assert (await first.undo()).files == ("a",)
    assert sorted(tree(lab.folder)) == ["b", "c", "mine"]


async def test_a_command_is_not_credited_with_the_work_of_one_that_began_before_it(lab):
    lab.script(
        a=[bash(f"echo >../a; {gated('../first')}; echo a >a")],
        b=[bash(f"echo >../b; {gated('../second')}; echo b >b")],
    )
    first = await lab.start("a", auto=True)
    await lab.appears("../a")
    second = await lab.start("b", auto=True)
    await lab.appears("../b")
    for gate, job in (("../first", first), ("../second", second)):
        lab.write(gate)
        await lab.finish(job)
    assert [(await job.undo()).files for job in (second, first)] == [("b",), ("a",)]


async def test_undo_stops_at_a_file_that_has_changed_since_or_in_between(lab):
    held = Held(call("edit", filePath="between", oldString="person", newString="agent again"))
    lab.script([write(name, "agent") for name in ("since", "between", "calm")], held)
    job = await lab.start()
    await until(lambda: held.asked, "the second step")
    with pytest.raises(UsageError, match="Suspend or abort it first"):
        await job.undo()
    lab.write("between", "person")
    held.release()
    await lab.finish(job)
    lab.write("since", "person")

    refused = await lab.cli("undo", job.id)
    assert refused.code == 2 and "between, since" in refused.err and lab.read("calm") == "agent"
    assert (await job.undo(partial=True)).left == ("between", "since")
    assert (lab.read("since"), lab.read("calm")) == ("person", None)


@pytest.mark.direct
async def test_a_file_is_deleted_only_on_proof_that_it_was_not_there(lab):
    lab.write(".gitignore", "secret\nbuild/\n")
    lab.write("secret", "kept")
    lab.write("build/out", "kept")
    lab.write("huge", "x" * 11_000_000)
    job = await lab.run(bash("rm .gitignore; echo small >huge; touch new"))
    restored = await job.undo()
    assert (restored.files, restored.left) == ((".gitignore", "new"), ("build/out", "huge", "secret"))
    assert (lab.read("secret"), lab.read("build/out"), lab.read("huge")) == ("kept", "kept", "small\n")


@pytest.mark.direct
async def test_with_the_snapshots_gone_undo_changes_nothing(lab):
    lab.write("old", "before")
    job = await lab.run(read("old"), write("old", "after"), write("new", "made"))
    shutil.rmtree(archive_of(lab).folder)
    with pytest.raises(UsageError, match="gone or damaged"):
        await job.undo()
    assert (lab.read("old"), lab.read("new")) == ("after", "made")


async def test_a_step_whose_snapshot_failed_says_so_and_is_not_restored_from(lab):
    lab.write("f", "before")
    lab.script(bash(f"echo after >f; echo >began; {gated('../go')}"))
    job = await lab.start()
    await lab.appears("began")
    shutil.rmtree(archive_of(lab).folder)
    lab.write("../go")
    await lab.finish(job)
    assert (await job.info()).notice.startswith("This step cannot be undone. git diff-tree failed")
    with pytest.raises(UsageError, match=r"Step 1 .* has no snapshot"):
        await job.undo()
    assert lab.read("f") == "after\n"


async def test_a_huge_folder_turns_snapshots_off_visibly_and_file_tools_are_still_covered(lab):
    for number in range(120):
        os.truncate(lab.write(f"sparse/{number}"), 9_000_000)
    lab.script(bash("touch made"), write("f", "x"))
    ran = await lab.cli("run", "go")
    assert ran.code == 0 and "are off: it has over 1,000,000,000 bytes" in ran.err
    assert sum(path.stat().st_size for path in archive_of(lab).folder.rglob("*")) < 100_000
    job = await lab.outlast.job((await lab.outlast.sessions())[-1].id)
    assert (await job.undo(partial=True)).files == ("f",)


@pytest.mark.direct
async def test_nested_repositories_are_covered_and_no_git_metadata_is_touched(lab):
    lab.write("empty/f", "before")
    lab.git("init", "--quiet", cwd=lab.folder / "empty")
    lab.git("init", "--quiet")
    before = tree(lab.folder)
    job = await lab.run(bash("echo after >empty/f; echo x >empty/g"))
    from_a_hook = {"GIT_DIR": str(lab.folder / ".git"), "GIT_INDEX_FILE": str(lab.folder / ".git/index")}
    assert "empty/f" in (await lab.cli("diff", job.id, env=from_a_hook)).out
    assert (await lab.cli("undo", job.id, env=from_a_hook)).code == 0
    assert tree(lab.folder) == before


async def test_what_a_crash_leaves_in_the_store_does_not_stop_later_snapshots(lab):
    await lab.run(bash("touch first"))
    (archive_of(lab).folder / "index.lock").touch()
    (archive_of(lab).folder / "index").write_bytes(b"torn")
    lab.stack.arm("snapshot.taken")
    job = await lab.run(bash("touch second"))
    assert lab.stack.fired("snapshot.taken") and (await job.undo()).files == ("second",)


async def test_the_snapshot_from_before_a_crash_or_an_abort_is_the_one_that_counts(lab):
    lab.script(bash(f"echo x >f; {gated()}"))
    job = await lab.start()
    await lab.appears("f")
    await lab.stack.kill("worker")
    await job.abort()
    assert (await job.undo()).files == ("f",)


@pytest.mark.direct
async def test_steps_that_only_read_take_no_snapshot(lab):
    lab.write("f", "text")
    await lab.run(call("read", filePath="f"), call("grep", pattern="t"), bash("cat f | wc -l 2>/dev/null"))
    assert not archive_of(lab).folder.exists()


@pytest.mark.direct
async def test_a_reviewer_with_no_shell_sees_the_changes_and_a_task_lists_its_files(lab):
    lab.configure(agent={"reviewer": {"mode": "subagent", "tools": {"bash": False, "edit": False}}})
    lab.script(
        go=[write("own", "lead\n"), task("work"), task("review", "reviewer")],
        work=[write("src/a.py", "x = 1\n"), bash("echo TOKEN=hunter2 >.env")],
        review=[call("diff")],
    )
    job = await lab.finish(await lab.start())
    (seen,) = lab.requests_of("review")[-1].contents("tool")
    assert "+x = 1" in seen and "+lead" in seen and ".env: not shown" in seen and "hunter2" not in seen
    assert "Files changed: .env, src/a.py\n" in lab.told[1] and "Files changed" not in lab.told[2]
    await job.undo()
    assert tree(lab.folder) == {}


async def test_undo_says_when_there_was_nothing_left_for_it_to_do(lab):
    job = await lab.run(bash("echo a >one; echo b >two"))
    (lab.folder / "one").unlink()
    assert "These were that way already: one." in (await job.undo()).notes
    with pytest.raises(UsageError, match="taken back already"):
        await job.undo()
