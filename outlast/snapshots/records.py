"""What a snapshot is, and what two of them differ by."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from outlast.contracts.base import Record
from outlast.transcript import Shape

Version = str
"""A file's mode and hash as git writes them, with a space between."""
ABSENT: Version = ""
"""There was seen to be no file."""


class Snapshot(Record):
    """Of the whole workspace, or of some files."""

    tree: str = ""
    unseen: tuple[str, ...] = ()
    """What is there but not in the tree: ignored, too large or unreadable. A folder ends with a slash."""
    files: dict[Path, Version | None] = Field(default_factory=dict)


class Change(Record):
    path: Path
    before: Version | None
    after: Version | None
    """None where the version is not known."""

    @property
    def is_known(self) -> bool:
        return self.before is not None and self.after is not None

    def reversed(self) -> "Change":
        return Change(path=self.path, before=self.after, after=self.before)


class FileDiff(Shape):
    file: str
    status: Literal["added", "deleted", "modified"]
    additions: int
    deletions: int
    patch: str
