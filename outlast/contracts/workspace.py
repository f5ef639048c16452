"""The folders that a job works in."""

import os
import re
from pathlib import Path
from typing import Self

from pydantic import Field

from outlast.contracts.forge import PullRequest
from outlast.contracts.record import Record

IN_SCRATCH = re.compile(r"\$(TMPDIR|\{TMPDIR\})(?=/|$)")


class Workspace(Record):
    directory: Path
    """Where the job was started. Relative paths begin here."""
    root: Path
    """The top of the git checkout, or `directory` outside of one. Anything else is an outside directory."""
    user_home: Path
    """What `~` means to the person who started the job."""

    copy_of: Path | None = None
    """For a worktree of ours, the root of the checkout that it came from."""
    scratch: Path | None = Field(None, exclude=True)
    """What `$TMPDIR` means to a call. It depends on the host, so it is not stored."""

    @property
    def project(self) -> Path:
        return self.copy_of or self.root

    def copied_to(self, root: Path) -> "Workspace":
        directory = root / self.directory.relative_to(self.root)
        return Workspace(directory=directory, root=root, user_home=self.user_home, copy_of=self.project)

    @classmethod
    def at(cls, directory: Path, user_home: Path) -> Self:
        directory = directory.resolve()
        root = next((folder for folder in (directory, *directory.parents) if (folder / ".git").exists()), directory)
        return cls(directory=directory, root=root, user_home=user_home.resolve())

    def resolve(self, path: str) -> Path:
        """The real location of a path as a person or a model writes it. It need not exist."""
        if path == "~" or path.startswith("~/"):
            path = str(self.user_home) + path[1:]
        elif self.scratch and (variable := IN_SCRATCH.match(path)):
            path = str(self.scratch) + path[variable.end() :]
        return Path(os.path.realpath(self.directory / path))

    def with_scratch(self, scratch: Path) -> Self:
        return self.model_copy(update={"scratch": scratch})

    def is_scratch(self, path: Path) -> bool:
        return self.scratch is not None and path.is_relative_to(self.scratch)

    def display(self, path: Path) -> str:
        """Relative inside the working directory, absolute elsewhere."""
        return str(path.relative_to(self.directory) if path.is_relative_to(self.directory) else path)


class Worktree(Record):
    """A session's own branch and folder."""

    branch: str
    origin: Workspace
    """Where the work goes back to."""
    base: str = ""
    """The commit that it began from. Empty until the folder is there."""
    began_on: str | None = None
    """The origin's branch at that time. Empty for a detached head, and None if it was not noted."""
    setup_due: bool = False
    """The command of `worktree.setup` has yet to succeed there."""
    is_shelved: bool = False
    """Its folder has been removed until it is needed again. The work is on the branch."""
    is_discarded: bool = False
    """A playbook has given it up, so its branch goes when that is merged or deleted."""
    starts_from: str = ""
    """A ref, if it is not to begin from what the origin has checked out."""
    shared: str = ""
    """The last commit that both its branch and the forge's had."""
    pull: PullRequest | None = None


class Merged(Record):
    """A worktree whose work has gone back. Its folder or its branch may have been kept."""

    worktree: Worktree
    workspace: Workspace
    commit: str
    """The last one of the work."""
    into: str = ""
    """The branch. Empty if it went into the files."""
    step: int = 0
    """The session's last step in the worktree."""
    patch_id: str = ""
    """What it changed, unless the session's footprints tell that."""
    left_aside: tuple[str, ...] = ()
    """Sentences about work that did not go back. Only a playbook's jobs have them: others are told at once."""
