"""A branch and a folder for one session."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from filelock import FileLock

from outlast.base.errors import OutlastError, UsageError
from outlast.base.home import Home, write_private
from outlast.contracts.settings import NewWorktrees
from outlast.contracts.workspace import Workspace, Worktree
from outlast.workspaces.git import Git
from outlast.workspaces.worktrees import commits, copying, hooks, pushing, submodules
from outlast.workspaces.worktrees.checkout import Checkout, Start, branch_of, git_at
from outlast.workspaces.worktrees.removing import remove
from outlast.workspaces.worktrees.surveying import note_start

_PLAIN = NewWorktrees()


def plan(
    home: Home, session_id: str, origin: Workspace, how: NewWorktrees = _PLAIN, earlier: int = 0
) -> tuple[Worktree, Workspace]:
    """The session's `earlier` worktrees may have been kept, so each has a name of its own."""
    suffix = f"-{earlier + 1}" if earlier else ""
    folder = home.worktrees / f"{session_id}{suffix}"
    return Worktree(branch=branch_of(session_id) + suffix, origin=origin, setup_due=bool(how.setup)), origin.copied_to(
        folder
    )


def for_pull(worktree: Worktree, base: str, branch: str = "") -> Worktree:
    """It begins from what the forge has, so that nothing of the person's own is published with it."""
    return worktree.model_copy(update={"starts_from": pushing.tracking(base), "branch": branch or worktree.branch})


def create(
    home: Home,
    worktree: Worktree,
    workspace: Workspace,
    running: hooks.Hooks,
    copied: Sequence[str] = (),
    *,
    uncommitted: bool,
) -> tuple[Worktree, list[str]]:
    """From the origin's last commit, or with `uncommitted`, from its files as they are. Also returns warnings."""
    origin, checkout = git_at(worktree.origin.root), Checkout.of(worktree, workspace)
    head = commits.resolve(origin, worktree.starts_from or "HEAD") if (origin.directory / ".git").exists() else ""
    uncommitted = uncommitted and not worktree.starts_from
    if not (head or uncommitted):
        raise UsageError(
            f"A worktree needs a git repository with a commit, and there is no commit in {origin.directory}."
        )
    home.folder("worktrees")
    again = worktree.is_shelved
    with FileLock(checkout.folder.with_suffix(".lock")):
        checkout, notes = replace(checkout, branch=checkout.start().branch or checkout.branch), []
        if not (checkout.mark.exists() and checkout.folder.exists()):
            if checkout.folder.exists() or checkout.start_file.exists():
                notes = remove(home, checkout, keeps_branch=again)
            if checkout.folder.exists():
                raise OutlastError(f"No worktree was made, since an earlier one is in its place. {' '.join(notes)}")
            checkout = replace(checkout, branch=worktree.branch if again else _free_branch(origin, worktree.branch))
            try:
                base = _reopen(checkout, origin, worktree.base) if again else _add(checkout, origin, head, uncommitted)
                workspace.directory.mkdir(parents=True, exist_ok=True)
                notes += _set_up(checkout, origin, base, running, copied, uncommitted)
                note_start(checkout)
                write_private(checkout.mark, base)
            except BaseException:
                remove(home, checkout, keeps_branch=again)
                raise
    if again:
        return worktree.model_copy(update={"is_shelved": False, "is_discarded": False}), notes
    made = {"branch": checkout.branch, "base": checkout.mark.read_text(), "began_on": commits.current_branch(origin)}
    return worktree.model_copy(update=made), notes


def _free_branch(origin: Git, wanted: str) -> str:
    names = (f"{wanted}.{number}" if number > 1 else wanted for number in count(1))
    return next(name for name in names if not commits.resolve(origin, f"refs/heads/{name}"))


def _add(checkout: Checkout, origin: Git, head: str, uncommitted: bool) -> str:
    checkout.note(Start(checkout.branch, str(origin.directory)))
    with checkout.turn():
        base = commits.borrow(origin, commits.files_tree(origin), head) if uncommitted else head
        _add_worktree(origin, "--no-track", "-b", checkout.branch, checkout.folder, base)
    return base


def _reopen(checkout: Checkout, origin: Git, base: str) -> str:
    checkout.note(Start(checkout.branch, str(origin.directory)))
    with checkout.turn():
        _add_worktree(origin, checkout.folder, checkout.branch)
    return base


def _add_worktree(origin: Git, *arguments: str | Path) -> None:
    """With a reflog, whatever the person has set: it tells where the job has been. git adds to one that exists."""
    origin.setting("core.logAllRefUpdates=true").run("worktree", "add", "--quiet", *arguments)


def _set_up(
    checkout: Checkout, origin: Git, base: str, running: hooks.Hooks, copied: Sequence[str], uncommitted: bool
) -> list[str]:
    """What this makes is not the job's work: it is not merged, and goes with the worktree unless the job changes it."""
    notes = list(submodules.fill(checkout.folder, origin.directory, uncommitted=uncommitted))
    names, warnings = copying.copy_into(checkout.folder, origin.directory, copied)
    checkout.note(replace(checkout.start(), copied=names))
    try:
        running.run(hooks.folder_of(origin.directory), "post-checkout", checkout.folder, "0" * len(base), base, "1")
    except hooks.HookFailed as error:
        if running.interrupted.is_set():
            raise
        notes.append(f"The worktree may not be fully set up. {error}")
    return notes + warnings
