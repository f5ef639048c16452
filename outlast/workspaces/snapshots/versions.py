"""The version that a file is in now. These functions block."""

import hashlib
import os
import stat
from collections.abc import Callable
from pathlib import Path

from outlast.workspaces.snapshots.records import ABSENT, EXECUTABLE, LINK, PLAIN, Version, with_permissions
from outlast.workspaces.snapshots.scanning import can_read


def _digest(path: Path, status: os.stat_result) -> str:
    if stat.S_ISLNK(status.st_mode):
        return hashlib.sha1(b"blob %d\0%b" % (len(target := read(path)), target)).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % status.st_size)).hexdigest()


def version_of(path: Path, hashed: Callable[[Path, os.stat_result], str | None] = _digest) -> Version | None:
    """None for what cannot be kept, such as a pipe, and for what `hashed` declines. A folder is no file."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    if stat.S_ISDIR(status.st_mode):
        return ABSENT
    if not (can_read(path, status) and (digest := hashed(path, status))):
        return None
    mode = LINK if stat.S_ISLNK(status.st_mode) else EXECUTABLE if status.st_mode & stat.S_IXUSR else PLAIN
    return with_permissions(f"{mode} {digest}", stat.S_IMODE(status.st_mode))


def read(path: Path) -> bytes:
    return os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes()  # noqa: PTH115 - it must stay as written.
