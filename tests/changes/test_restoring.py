"""Undo and redo against awkward files, ground that has shifted, and failures halfway."""

import errno
import json
import os
import shutil
from functools import partial
from pathlib import Path

import pytest

from outlast.base import faults
from outlast.base.home import Home
from outlast.clients.sdk import UsageError
from outlast.store.errors import StoreUnavailable
from outlast.store.store import Store
from outlast.workspaces.snapshots import Archive, scanning
from tests.support.changes import run, saved, sh, state
from tests.support.http import client_for
from tests.support.scripts import bash, call, gated, task

pytestmark = pytest.mark.direct


ROUND_TRIPS = {
    "names and permissions": (
        r"""mkdir -m 700 keys; mkdir open; echo k >keys/id; echo o >open/o; echo m >mode; echo l >$'caf\xe9'
        chmod 600 keys/id $'caf\xe9'; echo s >shared; chmod 664 shared""",
        r"rm -r keys; chmod 600 mode; chmod 500 open; mv caf* $'th\xe9'; echo t >>shared; mkdir -p a/b; echo >a/b/c",
    ),
    "changes of kind": (
        "mkdir real folder moved; echo r >real/f; echo f >folder/f; echo m >moved/f; echo >file; ln -s real link",
        "rm -r folder file link; ln -s real folder; mkdir file link; echo x >file/f; echo y >link/f; mv moved there",
    ),
    "all that git tracks": (
        r"""git init -q ../lib; (cd ../lib; echo '*.gen' >.gitignore; echo g >a.gen; git add -f .; git commit -qm x)
        git init -q; printf '*.lock\nbuild/\nvendor/\n' >.gitignore; echo '* text eol=crlf' >.gitattributes
        mkdir build; echo b >build/kept; echo j >build/junk; echo l >deps.lock; head -c 10000001 /dev/zero >big
        git submodule add -f ../lib vendor/lib; git add -f deps.lock build/kept big""",
        "echo new | tee deps.lock vendor/lib/a.gen big; rm build/kept; echo big >>.gitignore",
    ),
    "hard links": (
        "echo a >a; echo b >b; echo c >c; ln c ../twin",
        "ln -f a b; echo more >>c",
    ),
    "copies that keep their times": (
        "echo old >../old; touch -d 2001-01-01 ../old; echo a >a",
        'cp -p ../old copy; python3 -c \'import os; os.rename("a", "b")\'; echo more >>b',
    ),
}


@pytest.mark.parametrize("kind", ROUND_TRIPS)
async def test_undo_and_redo_are_exact(lab, kind):
    setup, command = ROUND_TRIPS[kind]
    sh(lab, setup)
    before = state(lab.folder)
    job = await run(lab, command)
    after = state(lab.folder)
    assert await job.diff() and before != after
    assert (await job.undo()).left == () and state(lab.folder) == before
    assert lab.read("../twin") in (None, "c\n")
    await job.redo()
    assert state(lab.folder) == after


async def test_what_was_moved_in_stays_or_is_saved_and_is_named(lab):
    sh(lab, "echo data/ >.gitignore; mkdir data; echo 1 >data/one; echo 2 >../two; echo 3 >../three; echo t >target")
    sh(lab, "touch -d 2001-01-01 data/one ../t*")
    job = await run(lab, "mv data results; mv ../two .; mv ../three target", "mv two renamed; touch made")
    restored = await job.undo()
    assert restored.left == ("renamed", "results/one") and lab.read("made") is None
    assert (lab.read("target"), lab.read("renamed")) == ("t\n", "2\n") and b"3\n" in saved(lab, job)
    assert "only saved: target" in str(restored.notes) and "unreadable): data" in str(restored.notes)
    assert [item.file for item in await job.diff()] == ["renamed", "results/one"]


async def test_an_edit_during_a_command_outlives_undo_the_next_step_and_delete(lab):
    lab.script(bash(f"echo >began; {gated('../go')}"))
    job = await lab.start()
    await lab.appears("began")
    lab.write("mine", "a person's")
    lab.write("../go")
    await lab.finish(job)
    assert "an edit of yours at the same time: began, mine." in str((await job.undo()).notes)
    await lab.finish(await lab.start("more", session=job.id))
    with pytest.raises(UsageError, match=r"nothing to redo.*is kept in"):
        await job.redo()
    assert f"saved/{job.id}" in (await lab.cli("delete", job.id)).err and b"a person's" in saved(lab, job)


async def test_redo_spares_an_edit_made_since_and_needs_no_snapshots(lab):
    job = await run(lab, "echo job | tee a b")
    await job.undo()
    shutil.rmtree(Archive(Home.open(lab.stack.home), lab.folder).folder)
    lab.write("a", "a person's")
    with pytest.raises(UsageError, match=r"(?s)since: a\..*redo --partial"):
        await job.redo()
    assert lab.read("b") is None and (await job.redo(partial=True)).left == ("a",)
    assert (lab.read("a"), lab.read("b")) == ("a person's", "job\n") and b"job\n" in saved(lab, job)


async def test_undo_checks_the_folder_and_the_branch(lab):
    lab.write("f", "old")
    lab.commit_all()
    job = await run(lab, "echo new >f; git commit -qam new")
    lab.folder.rename(lab.folder.with_name("away"))
    with pytest.raises(UsageError, match="moved or removed"):
        await job.undo()
    lab.folder.with_name("away").rename(lab.folder)
    lab.git("switch", "-c", "other")
    with pytest.raises(UsageError, match=r"on the branch other.*on the branch main"):
        await job.undo()
    lab.git("switch", "main")
    assert "The job moved HEAD" in (await job.undo()).notes[0] and lab.read("f") == "old"
    lab.git("switch", "other")
    with pytest.raises(UsageError, match="on the branch other"):
        await job.redo()


MIXED = (
    "mkdir -m 700 d; echo f >d/f; echo e >edited; echo h >hard; ln hard ../twin; echo w >was-file",
    "rm -r d was-file; mkdir -p was-file/empty; echo i >was-file/i; echo x >>edited; echo x >>hard; echo n >new",
)


async def test_a_failure_at_any_point_changes_nothing(lab, monkeypatch):
    sh(lab, MIXED[0])
    before = state(lab.folder)
    job = await run(lab, MIXED[1])
    after, countdown = state(lab.folder), [0]

    def reach(point):
        countdown[0] -= point.startswith("undo.") and point != "undo.recorded"
        if countdown[0] == 0:
            countdown[0] = -1
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(faults, "reach", reach)
    for number in range(1, 13):
        countdown[0] = number
        with pytest.raises(UsageError, match=r"No space left.*Nothing was changed"):
            await job.undo()
        assert state(lab.folder) == after and not saved(lab, job)
    countdown[0] = -1
    await job.undo()
    assert state(lab.folder) == before


@pytest.mark.parametrize(
    "point",
    ["torn", "recorded", *(pytest.param(name, marks=pytest.mark.slow) for name in ("staged", "removed", "done"))],
)
async def test_after_kill_9_running_it_again_takes_back_just_that_prompt(lab, tmp_path, point):
    job = await run(lab, MIXED[0])
    before = state(lab.folder)
    lab.script(bash(MIXED[0]), "First.", bash(MIXED[1]))
    await lab.finish(await lab.start("again", session=job.id, auto=True))
    assert state(lab.folder) != before
    (tmp_path / f"undo.{point}").write_text("KILL")
    assert (await lab.cli("undo", job.id, env={"OUTLAST_FAULTS": str(tmp_path)})).code == -9
    assert "run it again" in (await job.diff_gaps())[-1]
    for going_on in (job.merge, job.delete, lambda: lab.start("more", session=job.id), lambda: job.steer("more")):
        with pytest.raises(UsageError, match=f"outlast undo {job.id}"):
            await going_on()
    await job.undo()
    assert state(lab.folder) == before and await job.diff_gaps() == []


async def test_unrevert_finishes_a_redo_that_was_killed_after_its_record(lab, tmp_path):
    lab.write("f", "0\n")
    job = await run(lab, "echo 1 >f")
    after = state(lab.folder)
    await job.undo()
    (tmp_path / "undo.recorded").write_text("KILL")
    assert (await lab.cli("redo", job.id, env={"OUTLAST_FAULTS": str(tmp_path)})).code == -9
    async with client_for(lab) as http:
        assert (await http.post(f"/session/{job.id}/unrevert")).is_success
    assert state(lab.folder) == after


async def test_unrevert_does_not_pass_off_a_torn_undo_as_nothing_to_do(lab, tmp_path):
    sh(lab, MIXED[0])
    job = await run(lab, MIXED[1])
    (tmp_path / "undo.torn").write_text("KILL")
    assert (await lab.cli("undo", job.id, env={"OUTLAST_FAULTS": str(tmp_path)})).code == -9
    async with client_for(lab) as http:
        refused = await http.post(f"/session/{job.id}/unrevert")
    assert refused.is_client_error and f"outlast undo {job.id}" in refused.text
    await job.delete(force=True)
    assert not list(lab.stack.home.glob(f"saved/{job.id}/*/pending")) and saved(lab, job)


async def test_subagents_that_share_a_file_are_not_someone_else(lab):
    lab.write("f", "0\n")
    edit = call("write", filePath="g", content="g")
    lab.script(go=[[task("work") for _ in range(5)]], work=[bash("echo x >>f"), edit, bash("echo y | tee -a f g")])
    job = await lab.finish(await lab.start())
    assert (await job.undo()).left == () and lab.read("f") == "0\n" and lab.read("g") is None


async def test_a_record_that_is_gone_or_partial_is_never_nothing(lab, tmp_path, monkeypatch):
    job = await run(lab, "echo >f")
    export = (await job.export()).model_dump(mode="json", by_alias=True)
    export["info"]["id"] = "ses_imported" + job.id[-8:]
    Path(tmp_path, "export.json").write_text(json.dumps(export))
    copies = [await job.fork(), await lab.outlast.import_file(tmp_path / "export.json")]
    await lab.outlast._store.write(job.id, lambda tx: tx.removal.drop_working_data(job.id))
    lab.configure(snapshot=False)
    off = await run(lab, "echo >g")
    for blind, why in [(job, "gc"), (off, "Snapshots are off"), *((copy, "fork") for copy in copies)]:
        for command in (blind.diff, blind.undo, partial(blind.undo, partial=True)):
            with pytest.raises(UsageError, match=why):
                await command()

    lab.configure()
    lab.script(bash("echo >f"), "First.", call("diff"))
    await lab.finish(await lab.start("look", session=job.id))
    assert "`outlast gc` has removed it" in lab.told[-1] and "Nothing" not in lab.told[-1]

    lab.write(".gitignore", ".env\n")
    monkeypatch.setattr(scanning, "FILE_BYTES", 100)
    unseen = await run(lab, "echo >.env; seq 100 >large; chmod 600 f")
    assert await unseen.diff() == []
    assert [gap.rpartition(": ")[2] for gap in await unseen.diff_gaps()] == ["f.", ".env, large."]


def test_what_is_tracked_is_known_with_a_git_from_before_the_sparse_index(lab, monkeypatch):
    sh(lab, "git init -q; echo out >.gitignore; mkdir out; echo >out/kept; git add -f out")
    older = f'#!/bin/sh\ncase "$*" in *--sparse*) exit 129;; esac\nexec {shutil.which("git")} "$@"\n'
    lab.write(lab.user_home / "bin/git", older).chmod(0o755)
    monkeypatch.setenv("PATH", f"{lab.user_home / 'bin'}:{os.environ['PATH']}")
    assert list(scanning.tracked_among(lab.folder, ["out/"])) == ["out/kept"]


def test_many_files_go_into_packs_beside_links_and_empty_files(tmp_path, monkeypatch):
    monkeypatch.setattr(scanning, "_MOST_IN_A_PACK", 40)
    (root := tmp_path / "project").mkdir()
    (root / "00-empty").touch()
    for number in range(1, 80):
        (root / f"{number:02}").write_text(f"file {number}\n")
    (root / "39-link").symlink_to("01")
    archive = Archive(Home.open(tmp_path / "home"), root)
    tree = archive.snapshot().tree
    stored = [archive.git.line("cat-file", "blob", f"{tree}:{name}") for name in ("00-empty", "01", "39-link", "79")]
    assert stored == ["", "file 1", "01", "file 79"]
    assert len(list(archive.folder.glob("objects/pack/*.pack"))) == 3
    assert not list(archive.folder.glob("objects/**/tmp_*"))


@pytest.mark.parametrize("is_committed", [False, True])
@pytest.mark.parametrize("stays_away", [False, True])
async def test_files_and_record_agree_after_an_undo_loses_its_database(lab, monkeypatch, is_committed, stays_away):
    job, write = await run(lab, "echo new >made"), Store.write

    async def away(*_, **__):
        raise StoreUnavailable("The connection was lost.")

    async def losing_the_connection(*arguments):
        if is_committed:
            await write(*arguments)
        outage.setattr(Store, "write", away if stays_away else write)
        await away()

    with monkeypatch.context() as outage:
        outage.setattr(Store, "write", losing_the_connection)
        if is_committed and not stays_away:
            await job.undo()
        else:
            with pytest.raises(StoreUnavailable, match="run it again" if stays_away else "Nothing was changed"):
                await job.undo()
    if stays_away or not is_committed:
        assert stays_away or lab.read("made") == "new\n"
        await job.undo()
    assert lab.read("made") is None and (await job.recap()).undone
    await job.redo()
    assert lab.read("made") == "new\n" and not (await job.recap()).undone
