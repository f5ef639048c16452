"""Brings the private index up to date with the workspace, within limits."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from outlast.errors import OutlastError
from outlast.git import Git, nul_separated
from outlast.text import clean

FILE_BYTES = 10_000_000
TOTAL_BYTES = 1_000_000_000
MOST_FILES = 200_000


class TooLarge(OutlastError):
    pass


def update_index(git: Git, leave_out: Path) -> list[str]:
    """Returns what is there and was left out."""
    root = git.directory
    ignoring = ["--exclude-standard", "--exclude=.outlast-prt_*"]
    ignoring += [f"--exclude-from={file}" for file in [root / ".git/info/exclude"] if file.is_file()]
    ignoring += [f"--exclude=/{leave_out.relative_to(root)}"] if leave_out.is_relative_to(root) else []
    unseen = git.fields("ls-files", "-z", "--others", "--ignored", "--directory", *ignoring)
    names = list(_descend(git, git.fields("ls-files", "-z", "--modified", "--others", *ignoring)))
    if len(names) > MOST_FILES:
        raise TooLarge(f"it has over {MOST_FILES:,} files that are not ignored")
    added, removed, total = [], [], 0
    for name in dict.fromkeys(names):
        status = _file_status(root, name)
        if status and clean(name) == name and can_keep(root / name, status):
            added.append(name)
            total += status.st_size
        else:
            removed.append(name)
            unseen += [name] if status else []
    if total > TOTAL_BYTES:
        raise TooLarge(f"it has over {TOTAL_BYTES:,} bytes that are not ignored")
    if removed:
        git.run("update-index", "-z", "--force-remove", "--stdin", input=nul_separated(removed))
    if added:
        git.run("update-index", "-z", "--add", "--remove", "--replace", "--stdin", input=nul_separated(added))
    return list(map(clean, unseen))


def can_keep(path: Path, status: os.stat_result) -> bool:
    is_plain = stat.S_ISREG(status.st_mode) and status.st_size <= FILE_BYTES and os.access(path, os.R_OK)
    return is_plain or stat.S_ISLNK(status.st_mode)


def _file_status(root: Path, name: str) -> os.stat_result | None:
    try:
        status = (root / name).lstat()
    except OSError:
        return None
    return None if stat.S_ISDIR(status.st_mode) else status


def _descend(git: Git, names: list[str]) -> Iterator[str]:
    """git stops at a nested repository. Once the index has a file in there, it treats it as any other folder."""
    for name in names:
        if name.endswith("/"):
            folder, empty = git.directory / name, Path(git.variables["GIT_DIR"], "no-index")
            inside = Git(folder, git.variables, git.timeout).having(GIT_WORK_TREE=folder, GIT_INDEX_FILE=empty)
            yield from (
                name + item for item in _descend(inside, inside.fields("ls-files", "-zo", "--exclude-standard"))
            )
        else:
            yield name
