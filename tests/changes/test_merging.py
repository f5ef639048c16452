"""A merge happens whole or not at all, and on the right branch."""

import asyncio
import os
import shutil
from types import SimpleNamespace

import pytest

from outlast.base.errors import OutlastError
from outlast.workspaces.worktrees import hooks
from outlast.workspaces.worktrees.merging import Conflict, WhichBranch
from tests.support.stack import is_alive
from tests.support.trees import sample
from tests.support.waiting import until

WORK = "echo two >f; echo new >made"
MEANWHILE = "echo >other; git add other; git commit -qm Meanwhile"


@pytest.mark.parametrize(
    "name", sample(["commit-msg", "prepare-commit-msg", "reference-transaction", "pre-merge-commit"])
)
def test_a_hook_that_refuses_leaves_the_checkout_as_it_was(trees, name):
    trees.start(WORK)
    trees.person(f"{MEANWHILE}; echo staged >s; git add s; echo edited >other")
    litter = "" if name == "reference-transaction" else "echo litter >f; git add f;"
    trees.hook(name, f"{litter} echo Not today; exit 1")
    before = trees.state()
    with pytest.raises(hooks.HookFailed, match="Not today"):
        trees.land()
    assert trees.state() == before

    trees.land(verify=False)
    assert trees.person("cat f; git status --short") == "two\n M other\nA  s"


def test_a_hook_that_hangs_is_stopped(trees, monkeypatch):
    monkeypatch.setattr(hooks, "SECONDS", 0.2)
    trees.start(WORK)
    trees.person(MEANWHILE)
    trees.hook("pre-merge-commit", "sleep 600")
    before = trees.state()
    with pytest.raises(hooks.HookFailed, match="was stopped"):
        trees.land()
    assert trees.state() == before


async def test_an_interrupted_merge_ends_its_hook(trees):
    trees.start(WORK)
    trees.person(MEANWHILE)
    (pid := trees.root / "pid").touch()
    trees.hook("commit-msg", f"trap '' TERM; echo $$ >{pid}; exec sleep 600")
    before, running = trees.state(), hooks.Hooks()
    merge = asyncio.create_task(running.during(lambda: trees.land(running=running)))
    hook = int(await until(pid.read_text, "the hook"))
    merge.cancel()
    await until(lambda: not is_alive(hook), "the hook to end")
    assert trees.state() == before


def test_hooks_see_the_merged_files_and_may_word_the_message(trees):
    trees.start(WORK)
    trees.person(MEANWHILE)
    trees.hook("pre-merge-commit", "test -e made -a -e other && git diff --cached --name-only | grep -q made")
    trees.hook("commit-msg", 'echo "T-1 $(cat "$1")" >"$1"')
    trees.land()
    assert trees.person("git log -1 --format=%s; git status --short").startswith("T-1 Merge outlast/")


def test_a_commit_made_during_a_hook_is_not_run_over(trees):
    trees.start(WORK)
    trees.person(MEANWHILE)
    commit = f"env -i PATH=$PATH HOME=$HOME git -C {trees.project} commit -qn --allow-empty -m Late"
    trees.hook("pre-merge-commit", commit)
    with pytest.raises(OutlastError, match="changed or checked out meanwhile"):
        trees.land()
    assert trees.person("git log -1 --format=%s; git status --short") == "Late"


@pytest.mark.parametrize(
    "line",
    sample(
        [
            "echo mine >f",
            "echo mine >f; git add f; git show HEAD:f >f",
            "mkdir -p .git/info; echo made >.git/info/exclude; echo mine >made",
            "echo mine >made",
            "mkdir made; echo mine >made/inner",
            "git update-index --assume-unchanged f; echo mine >f",
            f"git checkout -qb side; {MEANWHILE}; git checkout -q main; git merge -q --no-ff --no-commit side 2>&1",
        ]
    ),
)
def test_what_only_the_checkout_has_is_never_overwritten(trees, line):
    trees.start(f"{WORK}; git add made")
    trees.person(line)
    before = trees.state()
    with pytest.raises(OutlastError, match=r"would overwrite|under way"):
        trees.land()
    assert trees.state() == before


def test_a_subagent_does_not_overwrite_an_ignored_file(trees):
    trees.start("echo two >f; mkdir out; echo theirs >out/x; git add -f out/x", uncommitted=True)
    trees.person("mkdir out; echo mine >out/x")
    before = trees.state()
    with pytest.raises(OutlastError, match="out/x"):
        trees.merge(as_subagent=True)
    assert trees.state() == before


def test_files_that_git_fails_to_write_halfway_are_put_back(trees):
    trees.person("echo 'z filter=broken' >.gitattributes; git add .; git commit -qm Filter")
    trees.start(f"{WORK}; echo z >z")
    trees.person("for pair in 'clean cat' 'smudge false' 'required true'; do git config filter.broken.$pair; done")
    before = trees.state()
    with pytest.raises(OutlastError, match="filter"):
        trees.land()
    assert trees.state() == before


LARGE = "yes one | head -200000 >f; echo new >made"


def let_git_write_only_small_files(trees, monkeypatch):
    (wrapper := trees.root / "bin/git").parent.mkdir()
    wrapper.write_text(f"#!/bin/sh\ntrap '' XFSZ; ulimit -f 200; exec {shutil.which('git')} \"$@\"\n")
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}:{os.environ['PATH']}")
    return wrapper


@pytest.mark.parametrize("as_subagent", [False, True])
def test_a_file_whose_writing_is_cut_off_is_put_back(trees, monkeypatch, as_subagent):
    trees.start(LARGE)
    before, wrapper = trees.state(), let_git_write_only_small_files(trees, monkeypatch)
    with pytest.raises(OutlastError, match="unable to write"):
        trees.merge(as_subagent=as_subagent)
    wrapper.unlink()
    assert trees.state() == before
    trees.merge(as_subagent=as_subagent)
    assert trees.person("wc -l <f; cat made") == "200000\nnew"


def test_files_that_cannot_be_put_back_are_named_and_the_next_merge_mends_them(trees, monkeypatch):
    trees.person("yes old | head -200000 >f; git commit -qam Large")
    trees.start(LARGE)
    wrapper = let_git_write_only_small_files(trees, monkeypatch)
    with pytest.raises(OutlastError, match=r"could not be put back.*: f, made"):
        trees.land()
    wrapper.unlink()
    assert trees.land().is_new and trees.person("git status --short; sort -u f") == "one"


def test_an_uncommitted_edit_that_cannot_be_put_back_comes_back_with_the_command_in_the_error(trees, monkeypatch):
    trees.person("yes 1 | head -200000 >'f *'; git add .; git commit -qm Large")
    trees.start("sed -i 1s/1/first/ 'f *'")
    trees.person("echo mine >>'f *'")
    before, wrapper = trees.state(), let_git_write_only_small_files(trees, monkeypatch)
    with pytest.raises(OutlastError, match="could not be put back") as failure:
        trees.merge(as_subagent=True)
    wrapper.unlink()
    trees.person(str(failure.value).splitlines()[-1])
    assert trees.state() == before
    trees.merge(as_subagent=True)
    assert trees.person("sed -n '1p;$p' 'f *'") == "first\nmine"


def test_clearing_up_after_a_cut_off_write_does_not_follow_a_link_out_of_the_checkout(trees, monkeypatch):
    (outside := trees.root / "outside/x").parent.mkdir()
    outside.write_text("one\n")
    trees.person("mkdir a; printf 'one\\ntwo\\n' >a/x; git add a; git commit -qm Folder")
    trees.start(f"rm -r a; ln -s {outside.parent} a; {LARGE}")
    wrapper = let_git_write_only_small_files(trees, monkeypatch)
    wrapper.write_text(wrapper.read_text().replace("trap", 'case "$*" in *"read-tree -m -u"*) exit 128; esac; trap'))
    with pytest.raises(OutlastError, match="could not be put back"):
        trees.land()
    assert outside.read_text() == "one\n"


def test_a_file_that_is_only_renamed_needs_no_room_of_its_own(trees, monkeypatch):
    trees.person(f"{LARGE}; git add .; git commit -qm Large")
    trees.start("mv f moved")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**9, free=1_500_000))
    assert trees.land().is_new and trees.person("wc -l <moved") == "200000"


def test_without_room_for_the_files_nothing_is_written(trees, monkeypatch):
    trees.start(LARGE)
    before = trees.state()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**9, free=1_500_000))
    with pytest.raises(OutlastError, match=r"no room in .* 1,500,000 are free"):
        trees.land()
    assert trees.state() == before


def test_a_merge_that_lost_power_between_two_files_is_finished(trees):
    trees.start(WORK)
    trees.person("echo two >f")
    assert trees.land().is_new and not trees.land().is_new
    assert trees.person("cat f made; git status --short") == "two\nnew"


@pytest.mark.parametrize(
    ("line", "choices"),
    [
        ("git checkout -qb other", ["main", "other"]),
        ("git checkout -q --detach", ["main", "HEAD"]),
        ("git branch -m renamed", ["renamed"]),
    ],
)
def test_it_asks_if_the_checkout_is_no_longer_where_the_job_began(trees, line, choices):
    trees.start(WORK)
    trees.person(line)
    with pytest.raises(WhichBranch) as asked:
        trees.land()
    assert asked.value.choices == choices

    trees.merge(choices[0])
    assert trees.person(f"git show {choices[0]}:f; git status --short") == "two"
    assert trees.person("cat f") == ("one" if choices[0] == "main" else "two")


def test_a_branch_that_is_checked_out_elsewhere_gets_the_files_there(trees):
    trees.start(WORK)
    trees.person("git checkout -qb other; git worktree add -q ../second main")
    trees.merge("main")
    assert trees.person("cat f ../second/f; git -C ../second status --short") == "one\ntwo"


def test_a_job_begun_in_a_worktree_that_is_gone_is_told_the_way_back(trees):
    main = trees.project
    trees.person("git worktree add -qb side ../side")
    trees.project = trees.root / "side"
    trees.start(WORK)
    trees.person("git worktree remove ../side", main)
    with pytest.raises(OutlastError, match="a worktree that is gone") as refusal:
        trees.land()
    trees.person(str(refusal.value).rpartition(": ")[2], main)
    trees.merge("main")
    assert (main / "made").exists()


def test_a_conflict_that_is_in_no_file_is_still_one(trees):
    trees.person("mkdir old; seq 9 >old/a; seq 20 29 >old/b; git add old; git commit -qm Folder")
    trees.start("echo new >old/c")
    trees.person("mkdir one two; git mv old/a one; git mv old/b two; git commit -qm Split")
    before = trees.state()
    with pytest.raises(Conflict) as raised:
        trees.land()
    assert raised.value.names == ["old"] and trees.state() == before
