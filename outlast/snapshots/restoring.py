"""Putting earlier versions of files back. These functions block."""

import os
import secrets
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from outlast.errors import UsageError
from outlast.git import GitError
from outlast.snapshots.archive import Archive
from outlast.snapshots.records import ABSENT, Change


def obstructed(archive: Archive, changes: Sequence[Change]) -> list[Change]:
    """Those whose file is in neither of their versions, or is now reached through a link."""
    now = archive.snapshot_files(change.path for change in changes).files
    leaving = {change.path for change in changes if change.after == ABSENT}

    def in_the_way(change: Change) -> bool:
        path = change.path
        holds_more = (
            path.is_dir()
            and not path.is_symlink()
            and not all(item in leaving or item.is_dir() for item in path.rglob("*"))
        )
        blocked = any(not (item in leaving or _is_folder_or_nothing(item)) for item in path.parents)
        return now[path] not in (change.before, change.after) or blocked or bool(change.after and holds_more)

    return list(filter(in_the_way, changes))


def apply(archive: Archive, changes: Sequence[Change]) -> None:
    """Nothing is changed unless every version is at hand. If this is cut off, doing it again completes it."""
    try:
        contents = {change.path: archive.content(change.after) for change in changes if change.after}
    except GitError:
        raise UsageError(f"The snapshots in {archive.folder} are gone or damaged. Nothing was changed.") from None
    write(changes, contents)


def write(changes: Sequence[Change], contents: Mapping[Path, bytes]) -> None:
    for change in changes:
        if change.after == ABSENT and (change.path.is_symlink() or change.path.is_file()):
            change.path.unlink()
    for change in changes:
        if change.after:
            _put(change.path, change.after.split()[0], contents[change.path])


def _is_folder_or_nothing(path: Path) -> bool:
    return not path.is_symlink() and (path.is_dir() or not path.exists())


def _put(path: Path, mode: str, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".outlast-{secrets.token_hex(6)}")
    if mode == "120000":
        staged.symlink_to(os.fsdecode(content))
    else:
        is_plain = path.is_file() and not path.is_symlink()
        # A rename would part a file from its other hard links.
        staged = path if is_plain and path.stat().st_nlink > 1 else staged
        staged.write_bytes(content)
        bits = (path if is_plain else staged).stat().st_mode & 0o7666
        staged.chmod(bits | (bits & 0o444) >> 2 if mode == "100755" else bits)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)  # It holds only folders by now.
    staged.replace(path)
