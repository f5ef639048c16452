"""A worktree's submodules: filling them, and bringing back what was done in them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from subprocess import TimeoutExpired

from outlast.base.errors import OutlastError
from outlast.base.text import clean
from outlast.workspaces.git import GitError
from outlast.workspaces.worktrees import commits
from outlast.workspaces.worktrees.checkout import git_at
from outlast.workspaces.worktrees.files import switch_files

_FETCH_SECONDS = 300


def fill(folder: Path, origin: Path, *, uncommitted: bool) -> Iterator[str]:
    """From the origin's own copies, which need no network and may have commits that were never pushed."""
    git = git_at(folder)
    for name, commit in commits.submodules(git, "HEAD").items():
        source, target = origin / name, folder / name
        try:
            if (source / ".git").exists() and commits.resolve(git_at(source), commit):
                _copy(source, target, commit)
                yield from fill(target, source, uncommitted=uncommitted)
                if uncommitted:
                    _copy_edits(source, target)
                continue
            # Without --init, git fetches only what the person has asked for, and not whatever .gitmodules names.
            replace(git, timeout=_FETCH_SECONDS).run("submodule", "update", "--quiet", "--checkout", "--", name)
            if (target / ".git").exists():
                yield from fill(target, source, uncommitted=False)
            else:
                yield clean(f"The submodule {name} is empty here, as {source} lacks it. Initialise it there first.")
        except (OutlastError, TimeoutExpired) as error:
            yield clean(f"The submodule {name} could not be checked out: {error}")


def _copy(source: Path, target: Path, commit: str) -> None:
    git_at(target.parent).run("clone", "--quiet", "--no-checkout", "--origin=origin", "--", source, target)
    git = git_at(target)
    if not commits.resolve(git, commit):
        git.run("fetch", "--quiet", "origin", commit)
    git.run("checkout", "--quiet", "--detach", commit)
    if url := git_at(source).line("config", "remote.origin.url", accept=(0, 1)):
        git.run("config", "remote.origin.url", url)


def conflicts(folder: Path, origin: Path, before: str) -> Iterator[str]:
    """The files in submodules that both sides have changed since `before`, and that do not merge."""
    for name, pinned in commits.submodules(git_at(folder), before).items():
        source, target = folder / name, origin / name
        if not ((source / ".git").exists() and (target / ".git").exists()):
            continue
        git, other = git_at(source), git_at(target)
        if not commits.resolve(git, pinned):
            continue
        if (theirs := commits.files_tree(git)) != commits.tree_of(git, pinned):
            ours = commits.borrow(other, commits.files_tree(other), commits.resolve(other, "HEAD"))
            git.run("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", target, ours)
            yield from (f"{name}/{file}" for file in commits.merged(git, ours, theirs, base=pinned)[1])
        yield from (f"{name}/{file}" for file in conflicts(source, target, pinned))


def bring_back(folder: Path, origin: Path, branch: str, before: str, prefix: str = "") -> Iterator[str]:
    """After a merge, which moved only the pointers. What does not arrive keeps the worktree from being removed."""
    git = git_at(folder)
    pinned = commits.submodules(git, before)
    for name in commits.submodules(git, "HEAD"):
        source, target = folder / name, origin / name
        if name not in pinned or not ((source / ".git").exists() and (target / ".git").exists()):
            continue
        try:
            if _bring_commits(source, target, branch, pinned[name]):
                yield f"The job's commits in the submodule {prefix}{name} are on its branch {branch}, not yet pushed."
            if _copy_edits(source, target):
                yield f"The job's edits in the submodule {prefix}{name} are in your copy of it, uncommitted."
            yield from bring_back(source, target, branch, pinned[name], f"{prefix}{name}/")
        except OutlastError as error:
            yield clean(f"The work in the submodule {prefix}{name} was NOT brought over. {error}")


def _bring_commits(source: Path, target: Path, branch: str, pinned: str) -> bool:
    git, head = git_at(target), commits.resolve(git_at(source), "HEAD")
    if head == pinned:
        return False
    git.run("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", source, f"HEAD:refs/heads/{branch}")
    if (now := commits.resolve(git, "HEAD")) == pinned:
        git.run("checkout", "--quiet", "--no-overwrite-ignore", "--detach", head)
    elif now != head:
        raise GitError(f"Your copy is at another commit. The job's commits are on its branch {branch}.")
    return True


def _copy_edits(source: Path, target: Path) -> bool:
    """Merge one checkout's uncommitted work into the files of another. Returns whether there is any."""
    theirs, git = git_at(source), git_at(target)
    head, tree = commits.resolve(theirs, "HEAD"), commits.files_tree(theirs)
    if tree == commits.tree_of(theirs, head):
        return False
    git.run("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", source, commits.borrow(theirs, tree, head))
    ours = commits.files_tree(git)
    both, conflicts = commits.merged(git, ours, tree, base=head)
    if conflicts:
        raise GitError(f"These files conflict: {', '.join(conflicts)}.")
    switch_files(git, ours, both)
    return True
