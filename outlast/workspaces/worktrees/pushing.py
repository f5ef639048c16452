"""A clone's branch in its repository. We only ever add to it: nothing here forces."""

from contextlib import suppress
from dataclasses import replace

from outlast.workspaces.git import Git, GitError
from outlast.workspaces.worktrees import commits
from outlast.workspaces.worktrees.checkout import Checkout
from outlast.workspaces.worktrees.files import fast_forward
from outlast.workspaces.worktrees.merging import Conflict


def remote_tip(git: Git, checkout: Checkout) -> str:
    """Fetches it. Empty if the repository has no such branch."""
    if checkout.ref not in git.line("ls-remote", "origin", checkout.ref).split():
        return ""
    tracking = f"refs/remotes/origin/{checkout.branch}"
    git.run("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "origin", f"+{checkout.ref}:{tracking}")
    return commits.resolve(git, tracking)


def obtain(git: Git, commit: str) -> bool:
    """A commit that was pushed may since have been dropped from the repository."""
    if commit and not commits.resolve(git, commit):
        with suppress(GitError):
            git.run("fetch", "--quiet", "--no-tags", "origin", commit)
    return bool(commit and commits.resolve(git, commit))


def build_on(git: Git, checkout: Checkout, theirs: str, shared: str, message: str) -> str:
    """Bring the clone's branch and files on top of `theirs`. `shared` is the last commit that both sides had."""
    head = commits.resolve(git, "HEAD")
    shared = shared if obtain(git, shared) else ""
    was_dropped = shared and not commits.contains(git, theirs, shared) and commits.contains(git, head, shared)
    if commits.contains(git, head, theirs) and not was_dropped:
        return head
    if shared and not (commits.contains(git, theirs, shared) and commits.contains(git, head, shared)):
        # One side has rewritten history. Only our changes since go on top, so that nothing dropped comes back.
        tree, conflicts = commits.merged(git, theirs, head, base=shared)
        parents = [theirs]
    else:
        tree, conflicts = commits.merged(git, theirs, head)
        parents, message = [theirs, head], f"Merge what was pushed to {checkout.branch}"
    if conflicts:
        raise Conflict(conflicts)
    is_all_there = commits.contains(git, theirs, head) or (len(parents) == 1 and tree == commits.tree_of(git, theirs))
    new = theirs if is_all_there else commits.commit_tree(git, tree, parents, message)
    if commits.contains(git, new, head):
        fast_forward(git, head, new)
        return new
    if set(git.line("rev-list", head, f"^{shared}", f"^{theirs}").split()) - commits.wrap_ups(git, checkout):
        commits.keep(git, checkout, head, "rewritten")
    step = commits.borrow(git, tree, head)
    fast_forward(git, head, step)
    commits.move_branch(git, checkout, new, step)
    return new


def push(git: Git, checkout: Checkout, commit: str) -> None:
    replace(git, settings=()).run("push", "--quiet", "origin", f"{commit}:{checkout.ref}")
