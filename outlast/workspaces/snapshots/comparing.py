"""What two snapshots differ by. These functions block, and look at the files as the second one left them."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from outlast.workspaces.snapshots.archive import Archive
from outlast.workspaces.snapshots.permissions import folder_permissions
from outlast.workspaces.snapshots.records import (
    ABSENT,
    Change,
    FolderChange,
    Head,
    Snapshot,
    Version,
    digest_of,
    with_permissions,
)
from outlast.workspaces.snapshots.scanning import STAGING

# From statx(2).
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, _STATX_BYTES, _BTIME_OFFSET = -100, 0x100, 0x800, 256, 80
# File times come from a coarser clock than ours.
_CLOCK_SLACK_SECONDS = 0.02


def files(archive: Archive, before: Snapshot, after: Snapshot) -> list[Change]:
    if not before.tree:
        pairs = ((path, version, after.files[path]) for path, version in before.files.items())
        return [Change(path=path, before=old, after=new) for path, old, new in pairs if old != new or old is None]
    entries: dict[str, tuple[str, str]] = {}
    if before.tree != after.tree:
        fields = archive.git.fields("diff-tree", "-r", "-z", "--no-renames", before.tree, after.tree)
        for header, name in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old, new, _ = header[1:].split()
            entries[name] = f"{old_mode} {old}", f"{new_mode} {new}"
    if before.permissions and after.permissions:
        differing = {name for name in before.permissions.differences(after.permissions) if not name.endswith("/")}
        if differing := differing - entries.keys():
            entries |= {name: (entry, entry) for name, entry in _entries(archive, after).items() if name in differing}
    return [
        Change(path=archive.root / name, before=_seen(before, name, old), after=_seen(after, name, new))
        for name, (old, new) in entries.items()
    ]


def folders(archive: Archive, before: Snapshot, after: Snapshot, changes: Sequence[Change]) -> list[FolderChange]:
    """Those that came or went with their files, and those whose permissions changed."""
    created = _folders_above(archive, (change.path for change in changes if change.before == ABSENT))
    emptied = _folders_above(archive, (change.path for change in changes if change.after == ABSENT))
    gone = {path for path in emptied if folder_permissions(path) is None}
    # Only its age tells a new folder from one that was empty. But a renamed one is as old as it was.
    made = {path for path in created if gone or (_birth(path) or 0) > before.began - _CLOCK_SLACK_SECONDS}
    earlier: dict[Path, int | None] = dict.fromkeys(made)
    if (old := before.permissions) and (new := after.permissions):
        wanted = made | gone | {archive.root / name for name in old.differences(new) if name.endswith("/")}
        unusual = (name.removesuffix("/") for name in old.files if name.endswith("/"))
        names = (*_entries(archive, before, "-d"), *unusual) if wanted else ()
        earlier |= {archive.root / name: old.of_folder(name) for name in names if archive.root / name in wanted}
    found = (FolderChange(path=path, before=bits, after=folder_permissions(path)) for path, bits in earlier.items())
    return [change for change in found if change.before != change.after]


def unseen(archive: Archive, before: Snapshot, after: Snapshot) -> list[Path]:
    """What has changed and is in neither snapshot. Of an ignored folder, only a change at its top shows."""

    def has_changed(name: str) -> bool:
        try:
            return os.lstat(f"{archive.root}/{name}").st_ctime > before.began
        except OSError:
            return True

    paths = (archive.root / name for name in sorted({*before.unseen, *after.unseen}) if has_changed(name))
    return [path for path in paths if not (path.name.startswith(STAGING) or archive.home.path.is_relative_to(path))]


def inner_heads(before: Snapshot, after: Snapshot, changes: Sequence[Change]) -> dict[Path, tuple[Head, Head]]:
    """Of the repositories inside that have moved, come or gone, or whose files have changed."""
    touched = {folder for change in changes for folder in change.path.parents}
    paths = {*before.inner_heads, *after.inner_heads}
    pairs = {path: (before.inner_heads.get(path, Head()), after.inner_heads.get(path, Head())) for path in paths}
    return {path: (old, new) for path, (old, new) in pairs.items() if old != new or path in touched}


def marking_moves(changes: Sequence[Change], began: float, *, says_move: bool) -> list[Change]:
    """`says_move`: the command has `mv` in it. A move from another disk looks like a copy in all else."""
    covered = {digest_of(change.before) for change in changes}
    may_be_renamed = any(change.before and change.after == ABSENT for change in changes)
    began -= _CLOCK_SLACK_SECONDS

    def moved_in(change: Change) -> bool:
        with suppress(OSError):
            if change.after and change.before is not None and digest_of(change.after) not in covered:
                status, born = change.path.lstat(), _birth(change.path)
                if status.st_mtime < began:
                    return says_move or born is None or born < began
                return born is not None and born < began and change.before == ABSENT and not may_be_renamed
        return False

    return [change.model_copy(update={"moved_in": True}) if moved_in(change) else change for change in changes]


def _folders_above(archive: Archive, files: Iterable[Path]) -> set[Path]:
    above = {item for folder in {path.parent for path in files} for item in (folder, *folder.parents)}
    return {path for path in above if archive.root in path.parents}


def _birth(path: Path) -> float | None:
    """When the file was made, under whatever name, if its file system says."""
    if sys.platform == "darwin":
        return path.lstat().st_birthtime
    answer, statx = ctypes.create_string_buffer(_STATX_BYTES), getattr(ctypes.CDLL(None), "statx", None)
    if statx is None or statx(_AT_FDCWD, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, answer):
        return None
    seconds, nanoseconds = struct.unpack_from("qI", answer, _BTIME_OFFSET)
    return seconds + nanoseconds / 1e9 if seconds and struct.unpack_from("I", answer)[0] & _STATX_BTIME else None


def _entries(archive: Archive, snapshot: Snapshot, *options: str) -> dict[str, str]:
    lines = (line.split("\t", 1) for line in archive.git.fields("ls-tree", "-r", "-z", *options, snapshot.tree))
    return {name: " ".join(header.split()[::2]) for header, name in lines}


def _seen(snapshot: Snapshot, name: str, entry: str) -> Version | None:
    """That a file is not in a tree proves its absence only where the snapshot looked."""
    if int(mode := entry.split()[0]):
        return with_permissions(entry, snapshot.permissions.of_file(name, mode) if snapshot.permissions else None)
    hidden = any(name == item or (item.endswith("/") and name.startswith(item)) for item in snapshot.unseen)
    return None if hidden else ABSENT
