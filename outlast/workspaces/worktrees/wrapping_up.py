"""Committing what a job has left in its folder."""

from collections.abc import Collection

from outlast.base import faults
from outlast.base.errors import OutlastError
from outlast.workspaces.git import Git, nul_separated
from outlast.workspaces.worktrees import commits
from outlast.workspaces.worktrees.checkout import Checkout, listed
from outlast.workspaces.worktrees.files import switch_files


def commit_work(git: Git, checkout: Checkout, message: str) -> str:
    """Put the files on the checkout's own branch, wherever the job has left its head. No other branch moves."""
    if doing := commits.operation(git):
        raise OutlastError(f"A {doing} is under way in {checkout.folder}. It must be finished or aborted first.")
    if unmerged := git.fields("diff-files", "-z", "--name-only", "--diff-filter=U"):
        raise OutlastError(f"These files in {checkout.folder} have conflicts to settle first: {listed(unmerged)}.")
    _unstage(git, checkout, not_its_work := checkout.not_its_work())
    tree, head = commits.files_tree(git, not_its_work), commits.resolve(git, "HEAD")
    if commits.current_branch(git) != checkout.branch:
        head = _return_to_its_branch(git, checkout, head)
    if head and commits.only_staged(git, tree):
        commits.keep_staged(git, checkout)
    seen = next(iter(commits.visited(git)), head)
    if head and seen != head and git.line("write-tree") != commits.tree_of(git, head):
        tree = _catch_up(git, checkout, seen, tree)
    if not head or tree != commits.tree_of(git, head):
        head, old = commits.commit_tree(git, tree, [head] if head else [], message), head
        commits.move_branch(git, checkout, head, old)
    faults.reach("work.committed")
    git.run("reset", "--quiet")  # Last, so that a commit that fails stages nothing.
    return head


def _return_to_its_branch(git: Git, checkout: Checkout, head: str) -> str:
    """The branch follows the head, and what that leaves behind is kept. Returns the commit that both are at."""
    if others := [path for path in commits.checkouts_of(git, checkout.branch) if path.exists()]:
        raise OutlastError(f"{checkout.branch} is checked out in {others[0]}. Switch to another branch there.")
    tip = commits.resolve(git, checkout.ref)
    if tip and not head:  # After `git switch --orphan`, nothing says which commit the files came from.
        raise OutlastError(
            f"{checkout.folder} is on a branch with no history, so its files may lack changes that it was given. "
            f"To count every difference as its work, run there: git symbolic-ref HEAD {checkout.ref}"
        )
    if tip and not commits.contains(git, head, tip):
        commits.keep(git, checkout, tip, "left")
    if head:
        git.run("update-ref", checkout.ref, head, tip)
    git.run("symbolic-ref", "-m", "outlast: back on its branch", "HEAD", checkout.ref)
    return head


def _unstage(git: Git, checkout: Checkout, names: set[str]) -> None:
    """The agent's `git commit -a` takes a tracked file that set-up has rewritten, such as a lock file."""
    if names and checkout.origin and checkout.mark.exists():
        base = checkout.mark.read_text()
        _reset(git, base, names.intersection(git.fields("diff-index", "--cached", "-z", "--name-only", base, "--")))


def _reset(git: Git, commit: str, names: Collection[str]) -> None:
    if names:
        paths = nul_separated(sorted(names))
        git.run("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", commit, input=paths)


def _catch_up(git: Git, checkout: Checkout, seen: str, tree: str) -> str:
    """The branch was moved from another checkout, so committing these files as they are would take that back."""
    both, conflicts = commits.merged(git, "HEAD", tree, base=seen)
    if conflicts:
        raise OutlastError(
            f"Someone has added commits to {checkout.branch} that conflict in: {listed(conflicts)}. "
            f"Give those files the same content on that branch and in {checkout.folder}, but do not commit there."
        )
    here = commits.submodules(git, tree)
    for name, commit in commits.submodules(git, both).items():
        if here.get(name, commit) != commit and (checkout.folder / name / ".git").exists():
            raise OutlastError(
                f"Someone has moved the submodule {listed([name])} on {checkout.branch}. "
                f"First fetch {commit} into its folder under {checkout.folder}, and check it out there."
            )
    switch_files(git, tree, both)
    _reset(git, "HEAD", commits.differences(git, seen, "HEAD"))  # Or, after a crash, an ignored one would seem deleted.
    return both
