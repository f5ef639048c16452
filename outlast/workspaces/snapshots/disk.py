"""Single operations on files and links, for whoever puts versions back. These functions block, and guard nothing."""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from outlast.base import durable, faults
from outlast.workspaces.snapshots.records import EXECUTABLE, LINK, Change, Version, permissions_of, searchable


def write_all(changes: Sequence[Change], contents: Mapping[Path, bytes]) -> None:
    """Onto a clone or a folder that has just been made, where nothing exists only once."""
    for change in changes:
        if is_reached_directly(change.path) and (change.path.is_symlink() or change.path.is_file()):
            change.path.unlink()
    for change in changes:
        if change.after:
            if change.path.is_dir():
                shutil.rmtree(change.path)
            change.path.parent.mkdir(parents=True, exist_ok=True)
            create(change.path, change.after, contents[change.path])
            set_permissions(change.path, change.after)


def is_reached_directly(path: Path) -> bool:
    return not any(item.is_symlink() or item.is_file() for item in path.parents)


def stamp(path: Path) -> tuple[int, ...]:
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode


def create(path: Path, version: Version, content: bytes) -> None:
    if version.startswith(LINK):
        path.symlink_to(os.fsdecode(content))
    else:
        path.write_bytes(content)


def copy(source: Path, target: Path) -> None:
    """With the time of now, or a build would take a restored file for an old one."""
    shutil.copy(source, target, follow_symlinks=False)
    sync(target)


def overwrite(path: Path, source: Path, version: Version) -> None:
    if not os.access(path, os.W_OK):
        path.chmod(path.stat().st_mode | 0o200)
    with source.open("rb") as new, path.open("r+b") as file:
        shutil.copyfileobj(new, file)
        faults.reach("undo.torn")
        file.truncate()
    sync(path)
    set_permissions(path, version)


def set_permissions(path: Path, version: Version) -> None:
    if not version.startswith(LINK):
        present, bits = path.stat().st_mode & 0o7777, permissions_of(version)
        if bits is None:
            bits = searchable(present) if version.startswith(EXECUTABLE) else present
        if bits != present:
            path.chmod(bits)


def sync(path: Path) -> None:
    if not path.is_symlink():
        durable.sync(path)


def sync_folders(files: Iterable[Path], up_to: Path | None = None) -> None:
    folders = {file.parent for file in files}
    above = {item for folder in folders for item in folder.parents if up_to and item.is_relative_to(up_to)}
    for folder in folders | above:
        sync(folder)
