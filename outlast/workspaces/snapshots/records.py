"""What a snapshot is, and what two of them differ by."""

import os
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote, unquote_to_bytes

from pydantic import Field, PlainSerializer, PlainValidator

from outlast.base.text import clean
from outlast.contracts.record import Record
from outlast.contracts.transcript import Shape

Version = str
"""A file's mode and hash as git writes them, then its permissions in octal, with spaces between.

A link has no permissions, and neither has a version that release 0.1.0 stored.
"""
ABSENT: Version = ""
"""There was seen to be no file."""
LINK, EXECUTABLE, PLAIN = "120000", "100755", "100644"

_ESCAPED = "//"


def _escape(name: str | Path) -> str:
    return str(name) if clean(str(name)) == str(name) else _ESCAPED + quote(os.fsencode(name))


def _unescape(stored: str | Path) -> str:
    text = str(stored)
    return os.fsdecode(unquote_to_bytes(text.removeprefix(_ESCAPED))) if text.startswith(_ESCAPED) else text


# A file's name is any bytes, and JSON holds only Unicode.
AnyName = Annotated[str, PlainValidator(_unescape), PlainSerializer(_escape, when_used="json")]
AnyPath = Annotated[
    Path, PlainValidator(lambda stored: Path(_unescape(stored))), PlainSerializer(_escape, when_used="json")
]


def in_git(version: Version | None) -> Version | None:
    """Without the permissions."""
    return version and " ".join(version.split()[:2])


def digest_of(version: Version | None) -> str:
    return version.split()[1] if version else ""


def permissions_of(version: Version | None) -> int | None:
    fields = (version or "").split()
    return int(fields[2], 8) if len(fields) > 2 else None


def with_permissions(version: Version, bits: int | None) -> Version:
    return version if bits is None or version.startswith(LINK) else f"{in_git(version)} {bits:o}"


def searchable(bits: int) -> int:
    """With leave to execute for whoever may read."""
    return bits | (bits & 0o444) >> 2


class Permissions(Record):
    """Those of a tree, which git does not keep. Only the unusual ones are listed."""

    usual: int
    files: dict[AnyName, int] = Field(default_factory=dict)
    """A folder ends with a slash."""

    def differences(self, other: "Permissions") -> set[str]:
        return {name for name, _ in self.files.items() ^ other.files.items()}

    def of_file(self, name: str, mode: str) -> int:
        return self.files.get(name, searchable(self.usual) if mode == EXECUTABLE else self.usual)

    def of_folder(self, name: str) -> int:
        return self.files.get(f"{name}/", searchable(self.usual))


class Head(Record):
    """Where a checkout stands."""

    branch: str = ""
    """Empty on a detached head, and outside a repository."""
    commit: str = ""

    def __str__(self) -> str:
        if self.branch:
            return f"the branch {self.branch}"
        return f"the detached HEAD {self.commit[:10]}" if self.commit else "no branch"


class Snapshot(Record):
    """Of the whole workspace, or of some files."""

    tree: str = ""
    unseen: tuple[AnyName, ...] = ()
    """What is there but not in the tree: ignored, too large or unreadable. A folder ends with a slash."""
    permissions: Permissions | None = None
    files: dict[AnyPath, Version | None] = Field(default_factory=dict)
    head: Head | None = None
    inner_heads: dict[AnyPath, Head] = Field(default_factory=dict)
    """Those of its submodules and nested repositories."""
    began: float = 0
    ended: float = 0


class Change(Record):
    path: AnyPath
    before: Version | None
    after: Version | None
    """None where the version is not known."""
    moved_in: bool = False
    """The new content is older than the call, and came from where no snapshot looks."""

    @property
    def is_known(self) -> bool:
        return self.before is not None and self.after is not None

    def reversed(self) -> "Change":
        return Change(path=self.path, before=self.after, after=self.before)


class FolderChange(Record):
    """Of its permissions. None where there is no folder."""

    path: AnyPath
    before: int | None
    after: int | None

    def reversed(self) -> "FolderChange":
        return FolderChange(path=self.path, before=self.after, after=self.before)


class FileDiff(Shape):
    file: str
    status: Literal["added", "deleted", "modified"]
    additions: int
    deletions: int
    patch: str
