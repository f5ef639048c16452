"""A branch and a folder for one session, and the ways back. These functions block, and are safe to repeat."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from outlast.errors import UsageError
from outlast.git import Git, GitError
from outlast.home import Home, write_private
from outlast.workspace import Workspace, Worktree

_OURSELVES = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "outlast"), ("EMAIL", "outlast@localhost"))
}


def plan(home: Home, session_id: str, origin: Workspace) -> tuple[Worktree, Workspace]:
    branch = f"outlast/{session_id.removeprefix('ses_')[:10]}"
    return Worktree(branch=branch, origin=origin), origin.copied_to(home.worktrees / session_id)


def create(worktree: Worktree, workspace: Workspace, *, uncommitted: bool) -> Worktree:
    """From the origin's last commit, or with `uncommitted`, from its files as they are."""
    origin = Git(worktree.origin.root)
    head = _head(origin) if (origin.directory / ".git").exists() else ""
    if not (head or uncommitted):
        raise UsageError(f"A worktree needs a git repository with a commit, and {origin.directory} is not one.")
    with _turn(workspace), tempfile.TemporaryDirectory() as scratch:
        if not _mark(workspace.root).exists():
            base = _capture(origin, Path(scratch), head) if uncommitted else head
            _remove_folder(origin, workspace.root)
            origin.run("worktree", "add", "--quiet", "--force", "--force", "-B", worktree.branch, workspace.root, base)
            workspace.directory.mkdir(parents=True, exist_ok=True)
            write_private(_mark(workspace.root), base)
        return worktree.model_copy(update={"base": _mark(workspace.root).read_text()})


def merge_into_files(worktree: Worktree, workspace: Workspace, message: str) -> list[str]:
    """Change the origin's files, and neither its index nor its branch. With conflicts, returned, nothing changes."""
    origin = Git(worktree.origin.root)
    with _turn(workspace), tempfile.TemporaryDirectory() as scratch:
        theirs, ours = commit(workspace, message), _capture(origin, Path(scratch), worktree.base)
        merged, conflicts = _merged(origin, ours, theirs)
        if not conflicts:  # This refuses a file that has changed since it was captured.
            origin.having(GIT_INDEX_FILE=Path(scratch, "index")).run("read-tree", "-m", "-u", ours, merged)
        return conflicts


def merge_into_branch(worktree: Worktree, workspace: Workspace, message: str) -> list[str]:
    """An ordinary `git merge` in the origin. With conflicts, returned, nothing changes there."""
    origin = Git(worktree.origin.root)
    with _turn(workspace):
        theirs = commit(workspace, message)
        if not (conflicts := _merged(origin, "HEAD", theirs)[1]):
            _signed(origin).run("merge", "--no-edit", "--message", f"Merge {worktree.branch}", theirs)
        return conflicts


def commit(workspace: Workspace, message: str) -> str:
    git = _signed(Git(workspace.root))
    git.run("add", "--all")
    if git.run("diff", "--cached", "--name-only"):
        git.run(
            "update-ref", "HEAD", git.line("commit-tree", git.line("write-tree"), "-p", "HEAD", input=message.encode())
        )
    return _head(git)


def has_work(worktree: Worktree, workspace: Workspace) -> bool:
    git = Git(workspace.root)
    return workspace.root.exists() and bool(git.run("status", "--porcelain") or _head(git) != worktree.base)


def remove(worktree: Worktree, workspace: Workspace) -> None:
    origin = Git(worktree.origin.root)
    _remove_folder(origin, workspace.root)
    with suppress(GitError):
        origin.run("branch", "--quiet", "-D", worktree.branch)


def _mark(folder: Path) -> Path:
    """Says that the folder is whole, so that a late attempt never makes it afresh."""
    return folder.with_suffix(".base")


def _remove_folder(origin: Git, folder: Path) -> None:
    _mark(folder).unlink(missing_ok=True)
    with suppress(GitError):
        origin.run("worktree", "remove", "--force", "--force", folder)
    shutil.rmtree(folder, ignore_errors=True)


def _capture(git: Git, scratch: Path, parent: str) -> str:
    """The files as a commit, by way of a copy of the index."""
    with suppress(FileNotFoundError):
        shutil.copy2(git.directory / git.line("rev-parse", "--git-path", "index"), scratch / "index")
    git = git.having(GIT_INDEX_FILE=scratch / "index", **_OURSELVES)
    git.run("add", "--all")
    parents = ["-p", parent] if parent else []
    return git.line("commit-tree", "--no-gpg-sign", git.line("write-tree"), *parents, input=b"Uncommitted work")


def _merged(git: Git, ours: str, theirs: str) -> tuple[str, list[str]]:
    options = ("--write-tree", "-z", "--name-only", "--no-messages")
    tree, *conflicts = git.fields("merge-tree", *options, ours, theirs, accept=(0, 1))
    return tree, conflicts


def _head(git: Git) -> str:
    return git.line("rev-parse", "--quiet", "--verify", "HEAD", accept=(0, 1))


def _signed(git: Git) -> Git:
    """With the person's name if git has one."""
    return git if git.run("config", "user.email", accept=(0, 1)) else git.having(**_OURSELVES)


def _turn(workspace: Workspace) -> FileLock:
    workspace.root.parent.mkdir(exist_ok=True)
    return FileLock(workspace.root.parent / "turn")
