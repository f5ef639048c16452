"""Brings the private index up to date with the workspace, within limits."""

import os
import stat
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

from outlast.base.errors import OutlastError
from outlast.workspaces.git import Git, nul_separated, version
from outlast.workspaces.snapshots.checkouts import tracked_among
from outlast.workspaces.snapshots.permissions import PermissionIndex, folder_permissions
from outlast.workspaces.snapshots.records import Permissions

FILE_BYTES = 10_000_000
TOTAL_BYTES = 1_000_000_000
MOST_FILES = 200_000
STAGING = ".outlast-prt_"
"""How the names begin of the folders in which outlast stages files."""

# With syncs in a batch, git would move the unfinished pack away when it stores a link or an empty file.
_PACKING = ("core.bigFileThreshold=1", "pack.compression=1", "core.fsyncMethod=fsync")
_FEWEST_IN_A_PACK = 50
# git compares each file with all that came before it in the pack.
_MOST_IN_A_PACK = 10_000


class TooLarge(OutlastError):
    pass


def update_index(git: Git, leave_out: Path) -> tuple[list[str], Permissions, list[str]]:
    """Returns what is there and was left out, the permissions of the rest, and the folders that hold it."""
    root, began, file = git.directory, time.time(), Path(git.variables["GIT_DIR"], "permissions.json")
    _copy_own_rules(root, file.parent)
    ours = [f":(exclude,literal){leave_out.relative_to(root)}"] if leave_out.is_relative_to(root) else []
    with ThreadPoolExecutor(2) as beside:  # None of them writes.
        differing = beside.submit(git.fields, "diff-files", "-z", "--name-only")
        new, unseen = _others(git, beside, *ours)
        stale = differing.result()
    if len(new) > MOST_FILES:
        raise TooLarge(f"it has over {MOST_FILES:,} files that are not ignored")
    statuses = _statuses(root, [*stale, *new, *tracked_among(root, unseen)])
    kept = _to_keep(root, statuses)
    unseen += [name for name, status in statuses.items() if status and name not in kept]

    index = PermissionIndex.load(file)
    again = git.fields("ls-files", "-z") if index.usual is None else index.recent
    looked_at = _statuses(root, (name for name in again if name not in statuses))
    permissions = index.update(root, looked_at | {name: kept.get(name) for name in statuses}, began)
    index.save(file)  # First: until git's index is written too, the next scan looks at the same files.
    if removed := [name for name in stale if name not in kept]:
        git.run("update-index", "-z", "--force-remove", "--stdin", input=nul_separated(removed))
    _add(git, list(kept))
    return [name for name in unseen if name not in kept], permissions, index.folders


def _add(git: Git, names: list[str]) -> None:
    """Many files go into a pack, as git puts large ones. That is four times as quick as a loose object for each."""
    if len(names) >= _FEWEST_IN_A_PACK and version() >= (2, 38):  # An older one makes a pack of each file.
        git = git.setting(*_PACKING)
    deadline = git.timeout and time.monotonic() + git.timeout
    for at in range(0, len(names), _MOST_IN_A_PACK):
        git = replace(git, timeout=deadline and deadline - time.monotonic())
        some = nul_separated(names[at : at + _MOST_IN_A_PACK])
        git.run("update-index", "-z", "--add", "--remove", "--replace", "--stdin", input=some)


def can_read(path: Path, status: os.stat_result) -> bool:
    return stat.S_ISLNK(status.st_mode) or (stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK))


def _to_keep(root: Path, statuses: Mapping[str, os.stat_result | None]) -> dict[str, os.stat_result]:
    readable = {name: status for name, status in statuses.items() if status and can_read(root / name, status)}
    kept = {name: status for name, status in readable.items() if status.st_size <= FILE_BYTES}
    if sum(status.st_size for status in kept.values()) > TOTAL_BYTES:
        raise TooLarge(f"it has over {TOTAL_BYTES:,} bytes that are not ignored")
    # Large files have an allowance of their own, so that they never cost the small ones their snapshots.
    room = TOTAL_BYTES
    for name in tracked_among(root, sorted(readable.keys() - kept.keys())):
        if name in readable and readable[name].st_size <= room:
            kept[name] = readable[name]
            room -= readable[name].st_size
    return kept


def _statuses(root: Path, names: Iterable[str]) -> dict[str, os.stat_result | None]:
    """None where there is no file. What lies beyond a link is not at that name."""

    @cache
    def is_folder(name: str) -> bool:
        return not name or (is_folder(name.rpartition("/")[0]) and folder_permissions(root / name) is not None)

    def status_of(name: str) -> os.stat_result | None:
        try:
            status = os.lstat(f"{root}/{name}")
        except OSError:
            return None
        return status if is_folder(name.rpartition("/")[0]) and not stat.S_ISDIR(status.st_mode) else None

    return {name: status_of(name) for name in names}


def _others(git: Git, beside: Executor, *paths: str) -> tuple[list[str], list[str]]:
    """What is not in the index: the new files, and what is ignored."""
    # `git status` gives both lists at once, but looks at every file to do so.
    listing = ("ls-files", "-z", "--others", "--exclude-standard")
    left_out = beside.submit(git.fields, *listing, "--ignored", "--directory", "--", *paths)
    new, found = [], [name for name in git.fields(*listing, "--", *paths) if STAGING not in name]
    ignored = _innermost([name for name in left_out.result() if STAGING not in name])
    for name in found:
        # git stops at a nested repository. Once the index has a file in there, it treats it as any other folder.
        if name.endswith("/"):
            folder, empty = git.directory / name, Path(git.variables["GIT_DIR"], "no-index")
            inside = Git(folder, git.variables, git.timeout).having(GIT_WORK_TREE=folder, GIT_INDEX_FILE=empty)
            inner_new, inner_ignored = _others(inside, beside)
            new += [name + item for item in inner_new]
            ignored += [name + item for item in inner_ignored]
        else:
            new.append(name)
    return new, ignored


def _innermost(names: list[str]) -> list[str]:
    """git also names a folder that no rule matches, if all that it holds is ignored."""
    pairs = pairwise([*sorted(names), ""])
    return [name for name, following in pairs if not (name.endswith("/") and following.startswith(name))]


def _copy_own_rules(root: Path, store: Path) -> None:
    own, copy = root / ".git/info/exclude", store / "info/exclude"
    rules = own.read_bytes() if own.is_file() else b""
    if not copy.exists() or copy.read_bytes() != rules:
        copy.write_bytes(rules)
