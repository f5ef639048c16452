"""Committing a job's files can be cut off anywhere, and then ends as if it had not been."""

import itertools
import shutil
from contextlib import suppress

import pytest

from outlast.base.errors import OutlastError
from outlast.workspaces.git import Git, GitError
from outlast.workspaces.worktrees.wrapping_up import commit_work
from tests.support.trees import BRANCH, sample

EDIT = "echo two >f; echo new >made"
COMMIT_ELSEWHERE = (
    "echo more/ >>.gitignore; mkdir out; echo tracked >out/ignored; git add -f .gitignore out; "
    f"git update-ref refs/heads/{BRANCH} $(git commit-tree -p HEAD -m Other $(git write-tree)); git reset -q --hard"
)
# What the job did, what a person did then, and the branches that keep something.
CASES = {
    "edits": (EDIT, ":", []),
    "staged and changed again": (f"echo staged >f; git add f; {EDIT}", ":", ["staged"]),
    "on another branch": (f"git switch -qc aside; git commit -q --allow-empty -m Aside; {EDIT}", ":", []),
    "behind its branch": (f"git commit -q --allow-empty -m Left; git checkout -q HEAD~; {EDIT}", ":", ["left"]),
    "moved from elsewhere": (EDIT, COMMIT_ELSEWHERE, []),
    "staged by a dropped commit": (
        f"echo dropped >f; git commit -qam Dropped; git reset -q --soft HEAD~; {EDIT}",
        ":",
        ["staged"],
    ),
    "all deleted": ("rm f .gitignore", ":", []),
}


class CutOff(BaseException):
    pass


def outcome(trees):
    """Without the names of commits, which depend on the time."""
    return trees.job("git status --short --branch; git log --format='%T %s'; git branch --format='%(refname) %(tree)'")


@pytest.mark.parametrize("case", sample(CASES))
def test_a_cut_before_any_git_command_changes_nothing(trees, monkeypatch, tmp_path_factory, case):
    job, person, kept = CASES[case]
    trees.start(job)
    trees.person(person)
    folders = {path: tmp_path_factory.mktemp("copy") / "it" for path in (trees.project, trees.checkout.folder)}
    for path, copy in folders.items():
        shutil.copytree(path, copy)
    run, calls, cut = Git.run, itertools.count(), None

    def run_until_the_cut(*arguments, **options):
        if next(calls) == cut:
            raise CutOff
        return run(*arguments, **options)

    monkeypatch.setattr(Git, "run", run_until_the_cut)
    commit_work(trees.checkout.git, trees.checkout, "Work")
    count, expected = next(calls), outcome(trees)
    assert trees.job("git status --short --branch") == f"## {BRANCH}"
    assert trees.job("git branch --list 'outlast-kept/*' | sed 's|.*/||; s/-.*//'").split() == kept

    for cut in range(count):
        for path, copy in folders.items():
            shutil.rmtree(path)
            shutil.copytree(copy, path)
        calls = itertools.count()
        with suppress(CutOff):
            commit_work(trees.checkout.git, trees.checkout, "Work")
        commit_work(trees.checkout.git, trees.checkout, "Work")
        assert outcome(trees) == expected, f"cut before command {cut} of {count}"


def test_a_commit_that_fails_stages_nothing(trees):
    trees.start(f"{EDIT}; echo secret >.env")
    (lock := trees.project / f".git/refs/heads/{BRANCH}.lock").touch()
    with pytest.raises(GitError):
        commit_work(trees.checkout.git, trees.checkout, "Work")
    lock.unlink()
    trees.job("echo .env >>.gitignore; echo three >f")
    commit_work(trees.checkout.git, trees.checkout, "Work")
    assert trees.job("git log --all -Ssecret; git branch --list 'outlast-kept/*'; git show HEAD:f") == "three"


def test_a_commit_from_another_checkout_is_taken_in_only_once(trees):
    trees.start()
    trees.person(COMMIT_ELSEWHERE)
    commit_work(trees.checkout.git, trees.checkout, "Nothing")
    trees.job("echo out/ >.gitignore; git add -u")
    commit_work(trees.checkout.git, trees.checkout, "Take it back")
    assert trees.job("git show HEAD:.gitignore") == "out/"


def test_a_commit_from_another_checkout_stays_in_a_repository_without_reflogs(trees):
    trees.person("git config core.logAllRefUpdates false")
    trees.start(EDIT)
    trees.person(COMMIT_ELSEWHERE)
    commit_work(trees.checkout.git, trees.checkout, "Work")
    assert trees.job("git show HEAD:out/ignored HEAD:f").split() == ["tracked", "two"]


def test_a_submodule_that_was_moved_from_another_checkout_is_not_moved_back(trees):
    trees.add_submodule()
    trees.start(EDIT)
    trees.person(f"git -C lib commit -q --allow-empty -m Newer; git add lib; {COMMIT_ELSEWHERE}")
    newer = trees.person(f"git rev-parse {BRANCH}:lib")
    with pytest.raises(OutlastError, match=f"submodule lib .* fetch {newer}"):
        commit_work(trees.checkout.git, trees.checkout, "Work")
    trees.job(f"git -C lib fetch -q {trees.project}/lib HEAD; git -C lib checkout -q {newer}")
    for _ in range(2):
        commit_work(trees.checkout.git, trees.checkout, "Work")
        assert trees.job("git rev-parse HEAD:lib; git show HEAD:f").split() == [newer, "two"]


def test_a_conflict_with_a_commit_from_another_checkout_ends_when_its_advice_is_followed(trees):
    trees.start("echo mine/ >>.gitignore; echo two >f")
    trees.person(COMMIT_ELSEWHERE)
    with pytest.raises(OutlastError, match=r"conflict in: \.gitignore\. Give those files the same content"):
        commit_work(trees.checkout.git, trees.checkout, "Work")
    trees.job("git show HEAD:.gitignore >.gitignore")
    commit_work(trees.checkout.git, trees.checkout, "Work")
    assert trees.job("git show HEAD:out/ignored HEAD:f").split() == ["tracked", "two"]


@pytest.mark.parametrize(
    ("moves", "is_named"),
    [
        ("git checkout -q wip", True),
        ("git checkout -qb mine wip; git commit -q --allow-empty -m Own", True),
        ("git merge -q wip", True),
        ("git commit -q --allow-empty -m Own; git merge -q --no-edit wip", True),
        ("echo own >o; git add o; git commit -qm Own; git rebase -q wip", True),
        ("echo own >o; git add o; git commit -qm Own; git revert --no-edit HEAD; git checkout -qb own", False),
        (f"git checkout -q wip; git checkout -q {BRANCH}", False),
        ("git checkout -qb own; git commit -q --allow-empty -m Own; git checkout -qb more", False),
    ],
)
def test_a_merge_names_a_persons_branch_that_the_job_has_built_on(trees, moves, is_named):
    trees.person("git switch -qc wip; echo unfinished >w; git add w; git commit -qm Unfinished; git switch -q -")
    trees.start(f"{moves}; {EDIT}")
    assert ("The job built on wip, so" in (said := trees.merge())) == is_named
    assert (trees.project / "w").exists() == is_named and said.count("built on") == is_named


@pytest.mark.parametrize("moves", ["git checkout -qb own done", "git rebase -q done; git checkout -qb own"])
def test_a_merge_does_not_name_a_branch_whose_commits_were_there_already(trees, moves):
    trees.start("echo own >o; git add o; git commit -qm Own")
    trees.person("echo more >w; git add w; git commit -qm More; git branch done")
    trees.job(f"{moves}; {EDIT}")
    assert "built on" not in trees.merge()


LATER_WORK = "git branch old; echo later >l; git add l; git commit -qm Later; echo unsaved >>f; echo mine >m"


@pytest.mark.parametrize(
    ("moves", "names"),
    [
        ("git switch -q old", "f, l, m"),
        ("git switch -qc new old", "f, l, m"),
        (f"git switch -qC {BRANCH} old", "f, l, m"),
        ("git switch -q --orphan pages; git commit -q --allow-empty -m Pages", ".gitignore, f, l, m"),
        ("git reset -q --hard old", "f, l, m"),
        ("git rebase -q --onto old HEAD~", "l"),
        (f"git switch -q old; git branch -qD {BRANCH}; git switch -qc {BRANCH}", "f, l, m"),
        ("git commit -q --amend -m Amended; git reset -q --hard HEAD~", "f, m"),
        ("git reset -q HEAD~; rm m", "m"),
    ],
)
def test_a_subagent_that_leaves_its_first_commit_takes_back_nothing_and_keeps_its_work(trees, moves, names):
    trees.person(LATER_WORK)
    trees.start(f"{moves}; echo new >n", uncommitted=True)
    before = trees.state()
    for _ in range(2):
        with pytest.raises(OutlastError, match=f"could take back changes to: {names}[.] "):
            trees.merge(as_subagent=True)
    assert trees.state() == before and trees.person(f"git show {BRANCH}:n") == "new"


@pytest.mark.parametrize(
    "moves",
    [
        "git reset -q HEAD~",
        "git reset -q --soft old",
        "git checkout -q --orphan one; git commit -qm One",
        "git rebase -qf old",
    ],
)
def test_a_subagent_that_rewrites_history_and_keeps_its_changes_is_merged(trees, moves):
    trees.person(LATER_WORK)
    trees.start(f"{moves}; echo new >n", uncommitted=True)
    trees.merge(as_subagent=True)
    assert trees.person("cat l f m n").split() == ["later", "one", "unsaved", "mine", "new"]


@pytest.mark.parametrize("moves", [":", "git switch -q old; git switch -q -", "git stash -q; git reset -q"])
def test_a_subagent_that_amends_the_commit_it_began_with_changes_those_files_as_it_meant(trees, moves):
    trees.person(LATER_WORK)
    trees.start(f"{moves}; echo new >f; rm m; git commit -qa --amend -m Amended", uncommitted=True)
    trees.merge(as_subagent=True)
    assert trees.person("cat f; ls").split() == ["new", "f", "l"]


def test_a_branch_of_the_jobs_that_ends_in_a_revert_is_named(trees):
    trees.start(
        f"git switch -qc side; {EDIT}; git add .; git commit -qm Side; git revert HEAD --no-edit; git switch -q -"
    )
    assert "NOT merged: the job's commits on side." in trees.merge()


def test_a_merge_driver_does_not_hide_that_a_subagent_would_take_back_an_edit(trees):
    trees.person("echo 'f merge=ours' >.git/attributes; git config core.attributesFile $PWD/.git/attributes")
    trees.person("git config merge.ours.driver true; git branch old; echo unsaved >>f")
    trees.start("git switch -q old; echo job >>f", uncommitted=True)
    with pytest.raises(OutlastError, match="could take back changes to: f"):
        trees.merge(as_subagent=True)


def test_a_refused_subagent_is_merged_once_it_is_back_on_its_first_commit(trees):
    trees.person(LATER_WORK)
    trees.start("git reset -q HEAD~; echo more >>f", uncommitted=True)
    with pytest.raises(OutlastError, match="could take back"):
        trees.merge(as_subagent=True)
    trees.job(f"git reset -q --soft {trees.worktree.base}")
    trees.merge(as_subagent=True)
    assert trees.person("cat f").split() == ["one", "unsaved", "more"]


@pytest.mark.parametrize("as_subagent", [False, True])
@pytest.mark.parametrize(
    ("moves", "left"),
    [("git switch -q --orphan pages", ["n"]), ("git switch -q old; git checkout -q --orphan pages", ["f", "n"])],
)
def test_a_job_on_a_branch_with_no_history_is_merged_only_on_request(trees, moves, left, as_subagent):
    trees.person("git branch old; echo two >f; git commit -qam Later")
    trees.start(f"{moves}; echo new >n")
    before = trees.state()
    with pytest.raises(OutlastError, match="a branch with no history") as refusal:
        trees.merge(as_subagent=as_subagent)
    assert trees.state() == before
    trees.job(str(refusal.value).partition("run there: ")[2])
    trees.merge(as_subagent=as_subagent)
    assert trees.person("ls").split() == left
