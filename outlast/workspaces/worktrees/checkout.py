"""A worktree or a clone of ours, and what is noted beside its folder."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from filelock import FileLock

from outlast.base.home import write_private
from outlast.base.text import clean
from outlast.contracts.workspace import Workspace, Worktree
from outlast.workspaces.git import Git, GitError

_MOST_NAMES = 20


def branch_of(name: str) -> str:
    return f"outlast/{name.removeprefix('ses_')[:10]}"


def branch_of_issue(number: int, turn: int = 1) -> str:
    """By this name, any machine can tell that an issue has had an owner."""
    return f"outlast/issue-{number}" + f"-{turn}" * (turn > 1)


def git_at(folder: Path) -> Git:
    """Runs no hook, and never takes a repository further up for the folder's own."""
    return Git(folder, {"GIT_CEILING_DIRECTORIES": str(folder.parent), "GIT_LITERAL_PATHSPECS": "1"}).without_hooks()


@dataclass(frozen=True)
class Start:
    """What a checkout had before the job's first step. None of it is the job's work, so it may go."""

    branch: str = ""
    origin: str = ""
    files: dict[str, str] = field(default_factory=dict)
    """The stamp of each file that no commit holds."""
    commits: list[str] = field(default_factory=list)
    """The tips that came with a clone or a submodule."""
    copied: list[str] = field(default_factory=list)
    """By `worktree.copy`. They are the person's own, so not even the job's edits to them are committed."""


@dataclass(frozen=True)
class Checkout:
    folder: Path
    branch: str
    origin: Path | None = None
    """The checkout that a worktree belongs to. A clone has none."""

    @classmethod
    def of(cls, worktree: Worktree, workspace: Workspace) -> Self:
        return cls(workspace.root, worktree.branch, worktree.origin.root)

    @classmethod
    def clone(cls, folder: Path) -> Self:
        return cls(folder, branch_of(folder.name))

    @classmethod
    def stray(cls, folder: Path) -> Self:
        """A worktree that no session knows of."""
        start, git = cls(folder, "").start(), git_at(folder)
        origin = Path(start.origin) if start.origin else folder
        with suppress(GitError):
            origin = Path(git.fields("worktree", "list", "--porcelain", "-z")[0].removeprefix("worktree "))
        return cls(folder, start.branch or branch_of(folder.name), origin)

    @property
    def git(self) -> Git:
        return git_at(self.folder)

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @property
    def mark(self) -> Path:
        """Holds the base, and says that the folder is whole, so that a late attempt never makes it afresh."""
        return self.folder.with_suffix(".base")

    @property
    def start_file(self) -> Path:
        return self.folder.with_suffix(".start")

    def start(self) -> Start:
        """With no record, everything counts as the job's."""
        with suppress(OSError, ValueError, KeyError):
            stored = json.loads(self.start_file.read_text())  # Pydantic refuses a file name that is not UTF-8.
            return Start(
                stored["branch"], stored["origin"], stored["files"], stored["commits"], stored.get("copied", [])
            )
        return Start()

    def note(self, start: Start) -> None:
        write_private(self.start_file, json.dumps(asdict(start)))

    def untouched(self) -> set[str]:
        """The files that set-up made, and that are still as it left them."""
        return {name for name, was in self.start().files.items() if stamp(self.folder / name) == was}

    def not_its_work(self) -> set[str]:
        """The files that a merge leaves out."""
        return {*self.untouched(), *self.start().copied}

    def turn(self) -> FileLock:
        """Worktrees change their repository one at a time. No hook that may be slow runs under this."""
        self.folder.parent.mkdir(exist_ok=True)
        return FileLock(self.folder.parent / "turn")


def stamp(path: Path) -> str:
    with suppress(OSError):
        status = path.lstat()
        return f"{status.st_mode:o} {status.st_size} {status.st_mtime_ns} {status.st_ino}"
    return ""


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def files_in(folder: Path, prefix: str = "") -> Iterator[str]:
    """Files and links, at any depth. A folder that cannot be read is an error."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from files_in(Path(entry), f"{prefix}{entry.name}/")
            elif entry.is_symlink() or entry.is_file():
                yield prefix + entry.name


def listed(names: Iterable[str]) -> str:
    """For a person. A long list is given by its top folders."""
    found = sorted(names)
    if len(found) > _MOST_NAMES:
        found = sorted({"".join(name.partition("/")[:2]) for name in found})
    more = [f"and {len(found) - _MOST_NAMES} more"] if len(found) > _MOST_NAMES else []
    return clean(", ".join([*found[:_MOST_NAMES], *more]))
